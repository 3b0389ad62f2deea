"""Train and score the papers' own experiments, which are the configs in configs/experiments.

python scripts/comparisons.py DATA [--only PART]... [--cache DIR] [--write]
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from markdown_pages import DOCS, fill, hardware, table

import fdtrain
from fdtrain.data.splits import is_held_out
from fdtrain.engine.detector import Search
from fdtrain.engine.layout import plan
from fdtrain.evaluation.curves import detection_curve
from fdtrain.evaluation.matching import only_clear
from fdtrain.evaluation.scoring import scan_set
from fdtrain.images import image_size

SETS = ("caltech_webfaces", "mtfl", "wider_sample")
COUNTS = (0, 10, 31, 167)
Train = Callable[..., fdtrain.Detector]


def _on_cmu(title: str, detectors: dict[str, fdtrain.Detector], data: Path) -> str:
    records, rows = fdtrain.read_dataset(data / "cmu_mit"), []
    for name, detector in detectors.items():
        curve = scan_set(detector, records).curve()
        found, false = curve.counts_at(0)
        rates = (f"{100 * curve.rate_at(count):.1f}" for count in COUNTS)
        rows.append([name, *rates, f"{100 * found / curve.faces:.1f}@{false:,}"])
    return table([title, *(f"@{count}" for count in COUNTS), "At threshold 0"], rows)


def hits(train: Train, data: Path) -> str:
    names = {"raw": "raw windows", "merged": "merged, scored by their count", "or": "OR"}
    names |= {"vote": "vote, two of three", "and": "AND"}
    # Only the threshold is set anew, and no figure here uses it.
    quick = "calibration_megapixels=1"
    return _on_cmu("Hits", {title: train(f"hits-{name}", quick) for name, title in names.items()}, data)


def cost(train: Train, data: Path) -> str:
    records, rows = fdtrain.read_dataset(data / "cmu_mit" / "test-low"), []
    for name in ("rowley", "svm", "sung-poggio", "svm-unfolded"):
        detector = train(f"cost-{name}")
        windows = plan(tuple(image_size(r.image) for r in records), detector.scales(Search())).windows
        rows.append([f"`cost-{name}`", f"{1e6 * scan_set(detector, records).seconds / windows:.1f}"])
    return table(["Config", "µs a window"], rows)


def truncation(train: Train, data: Path) -> str:
    detector = train("svm-truncation")
    stage, rows = detector.stages[0], []
    records = [only_clear(r) for r in fdtrain.read_dataset(data / "wider_sample") if is_held_out(r)]
    for rank in (128, 64, 32, 16):
        stage.scorer.rank = rank
        stage.scorer.truncate()
        scan = scan_set(detector.eval(), records)
        rate = detection_curve(scan.found, records).rate_at(len(records))
        rows.append([str(rank), f"{100 * rate:.1f}", f"{1000 * scan.seconds / len(records):.0f}"])
    return table(["Rank", "Clear faces, %", "ms a photo"], rows)


def negatives(train: Train, data: Path) -> str:
    names = {"bootstrap": "false alarms", "random": "random windows"}
    return _on_cmu("Negatives", {title: train(f"negatives-{name}") for name, title in names.items()}, data)


def main() -> None:
    parts = {part.__name__: part for part in (hits, cost, truncation, negatives)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA", help="the folder of public data sets")
    parser.add_argument("--only", action="append", choices=parts, help="run only this part")
    parser.add_argument("--cache", type=Path, help="where runs share their cut patches")
    parser.add_argument("--write", action="store_true", help="update docs/comparisons.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def train(name: str, *overrides: str) -> fdtrain.Detector:
            sets, scenery = [arguments.data / each for each in SETS], arguments.data / "scenery"
            settings = ["device=cpu", f"cache={arguments.cache or Path(folder, 'cache')}", *overrides]
            return fdtrain.train(f"experiments/{name}", sets, scenery, Path(folder, name), overrides=settings)

        for name in arguments.only or parts:
            section = f"{parts[name](train, arguments.data)}\n\nMeasured on {hardware(torch.device('cpu'))}."
            print(section, flush=True)
            if arguments.write:
                fill(DOCS / "comparisons.md", {name: section})


if __name__ == "__main__":
    main()
