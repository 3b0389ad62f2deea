"""Rebuild a shipped detector from the public sets, and record what the training cost.

python scripts/retrain.py DATA NAME   trains on the folders of DATA that the config's `about.trained_on` lists
"""

import argparse
import json
import resource
import sys
import time
from pathlib import Path

import torch

import fdtrain
from fdtrain import loading, registry

SCENERY = "scenery"


def retrain(data: Path, name: str, out: Path | None, resume: bool, overrides: list[str]) -> None:
    sets = registry.about(name).get("trained_on") or []
    labelled = [data / each for each in sets if each != SCENERY]
    scenery = [data / SCENERY] if SCENERY in sets else []
    started = time.monotonic()
    detector = fdtrain.train(name, labelled, scenery, out, resume, overrides)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    cost = {
        "minutes": round((time.monotonic() - started) / 60, 1),
        "cpu_minutes": round((usage.ru_utime + usage.ru_stime) / 60, 1),
        "gigabytes": round(usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6), 1),
        "threads": torch.get_num_threads(),
    }
    loading.save(detector, registry.WEIGHTS / f"{name}.pt", refer_to_shipped=True)
    # This process saw only the end of a resumed run, so its cost would understate the whole.
    figures = {} if resume else {"training": cost}
    (registry.WEIGHTS / f"{name}.json").write_text(json.dumps(figures) + "\n", "utf-8")
    print(name, cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA", help="the folder of public data sets")
    parser.add_argument("name", metavar="NAME", choices=registry.config_names(), help="a shipped config")
    parser.add_argument("--out", type=Path, help="the run's folder")
    parser.add_argument("--cache", type=Path, help="where runs share their cut patches")
    parser.add_argument("--resume", action="store_true", help="continue the run in --out")
    arguments = parser.parse_args()
    overrides = [f"cache={arguments.cache}"] if arguments.cache else []
    try:
        retrain(arguments.data, arguments.name, arguments.out, arguments.resume, overrides)
    except fdtrain.InputError as error:
        sys.exit(f"retrain.py: {error}")


if __name__ == "__main__":
    main()
