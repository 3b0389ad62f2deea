"""Measure shipped detectors, and write the pages that show the figures.

python scripts/results.py DATA NAME... [--only PART]...   figures go to fdtrain/weights/NAME.json
python scripts/results.py --render                        fills docs/results.md and docs/methods.md
"""

import argparse
import copy
import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from markdown_pages import DOCS, hardware
from results_pages import SET_NAMES, render, weights_hash

import fdtrain
from fdtrain import registry
from fdtrain.data.records import Record
from fdtrain.data.splits import is_held_out
from fdtrain.engine.scanner import WindowDetector
from fdtrain.errors import InputError, suggest
from fdtrain.evaluation import portraits, scoring, skin
from fdtrain.evaluation.curves import FALSE_COUNTS
from fdtrain.evaluation.matching import match
from fdtrain.evaluation.plots import thinned
from fdtrain.features.toolkit.fitter import ShapeFitter
from fdtrain.files import atomic_path
from fdtrain.geometry import FIVE_POINTS
from fdtrain.images import load_grey

PARTS = ("cmu_mit", "rotated", "plain", "cluttered", "wider", "mtfl", "london", "skin", "speed")
SPEED_EVERY, SPEED_REPEATS = 5, 2


class Bench:
    """Each part is a method that takes a detector and returns its figures."""

    def __init__(self, data: Path) -> None:
        self.data = data
        self.records = cache(lambda name: fdtrain.read_dataset(data / name))

    def parts_for(self, detector: fdtrain.Detector) -> list[str]:
        if registry.about(detector.name)["category"] == "skin model":
            return ["skin"]
        if detector.needs_video:
            return []
        sample = detector.detect(self.records("london")[0].image, threshold=0)
        # A shape model's boxes are those of the detector that it starts from.
        finds_faces = not isinstance(detector, ShapeFitter)
        windows = finds_faces and any(isinstance(module, WindowDetector) for module in detector.modules())
        grey_windows = windows and not detector.needs_colour
        five_points = sample.landmarks is not None and sample.landmarks.shape[1] == len(FIVE_POINTS)
        applies = {
            "cmu_mit": grey_windows,
            "rotated": grey_windows and sample.angles is not None,
            "plain": finds_faces,
            "cluttered": finds_faces,
            "wider": windows,
            "mtfl": grey_windows and five_points,
            "london": sample.landmarks is not None or sample.contours is not None,
            "speed": grey_windows,
        }
        return [part for part, wanted in applies.items() if wanted]

    def cmu_mit(self, detector: fdtrain.Detector, folder: str = "cmu_mit") -> dict[str, Any]:
        counts = {int(count) for part in SET_NAMES for count in registry.published(detector.name, part)}
        scan = _scan(detector, self.records(folder))
        return scoring.figures(scan, sorted({*FALSE_COUNTS, *counts})) | {"curve": thinned(scan.curve())}

    def rotated(self, detector: fdtrain.Detector) -> dict[str, Any]:
        return self.cmu_mit(detector, "cmu_mit/rotated")

    def plain(self, detector: fdtrain.Detector) -> dict[str, Any]:
        # Darkest skin first, so that the same scan also gives the rate by thirds.
        thirds = skin.thirds_by_lightness(self._london_test())
        scores = [portraits.score_portraits(detector, portraits.plain_portraits(third)) for third in thirds]
        whole = portraits.PortraitScore(
            np.concatenate([s.hits for s in scores]), sum(s.seconds for s in scores)
        )
        return scoring.portrait_figures(whole) | {"thirds": [100 * score.rate for score in scores]}

    def cluttered(self, detector: fdtrain.Detector) -> dict[str, Any]:
        made = portraits.cluttered_portraits(self._wider_held_out())
        return scoring.portrait_figures(portraits.score_portraits(detector, made))

    def wider(self, detector: fdtrain.Detector) -> dict[str, Any]:
        return scoring.figures(_scan(detector, self._wider_held_out()))

    def mtfl(self, detector: fdtrain.Detector) -> dict[str, Any]:
        scan = _scan(detector, self.records("mtfl/testing.txt"))
        offsets = []
        for found, record in zip(scan.found, scan.records, strict=True):
            labelled = record.keypoints[0, FIVE_POINTS]
            for hit in np.flatnonzero(match(found.boxes, found.scores, record) >= 0):
                offsets.append((labelled - found.landmarks[hit]) / np.linalg.norm(labelled[1] - labelled[0]))
        shift = np.mean(offsets, axis=(0, 1))
        rest = np.linalg.norm(offsets - shift, axis=2).mean()
        return scoring.figures(scan, ()) | {
            "label_shift": (100 * shift).tolist(),
            "error_without_shift": 100 * float(rest),
        }

    def london(self, detector: fdtrain.Detector) -> dict[str, Any]:
        figures = scoring.figures(_scan(detector, self._london_test()), ())
        if isinstance(detector, ShapeFitter):
            unfitted = copy.copy(detector)
            unfitted.iterations = 0
            for name, start in scoring.figures(_scan(unfitted, self._london_test()), ())["shapes"].items():
                figures["shapes"][name]["start"] = start["error"]
        return figures

    def skin(self, detector: fdtrain.Detector) -> dict[str, Any]:
        return skin.measure(detector, self.data / "skin" / "pratheepan", self._london_test())

    def speed(self, detector: fdtrain.Detector) -> dict[str, Any]:
        from peers import time_peer

        records, threads = self.records("cmu_mit")[::SPEED_EVERY], torch.get_num_threads()
        images = [load_grey(record.image) for record in records]
        # In turns, and the best of each, so that a busy moment weighs on neither side.
        turns = [
            (time_peer("haar", images, threads), _scan(detector, records).seconds)
            for _ in range(SPEED_REPEATS)
        ]
        haar, ours = map(min, zip(*turns, strict=True))
        return {"ratio": ours / haar, "seconds": ours, "haar_seconds": haar, "images": len(images)}

    def _london_test(self) -> list[Record]:
        return [record for record in self.records("london") if record.role == "test"]

    def _wider_held_out(self) -> list[Record]:
        return [record for record in self.records("wider_sample") if is_held_out(record)]


def _scan(detector: fdtrain.Detector, records: list[Record]) -> scoring.Scan:
    scan = scoring.scan_set(detector, records)
    if scan.broken:
        raise scan.broken[0]
    return scan


def store(name: str, weights: str, part: str, figures: dict[str, Any]) -> None:
    """Add one part to the model's file. Figures of other weights go; the cost of training stays."""
    kept = registry.measured(name)
    if kept.get("weights") != weights:
        kept = {"weights": weights} | {key: kept[key] for key in kept.keys() & {"training"}}
    kept[part] = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.5g}"))
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in kept.items())
    with atomic_path(registry.WEIGHTS / f"{name}.json") as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def measure(bench: Bench, name: str, only: list[str], skip: list[str]) -> None:
    if name not in (names := registry.detector_names()):
        raise InputError(f"{name} is not a shipped detector; {suggest(name, names)}")
    weights, detector = weights_hash(name), fdtrain.load(name, "cpu")
    for part in bench.parts_for(detector):
        if part in (only or PARTS) and part not in skip:
            figures = getattr(bench, part)(detector) | {"hardware": hardware(detector.device)}
            store(name, weights, part, figures)
            shown = {k: v for k, v in registry.measured(name)[part].items() if k not in ("curve", "hardware")}
            print(name, part, json.dumps(shown), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, metavar="DATA", help="the folder of public data sets")
    parser.add_argument("names", nargs="*", metavar="NAME", help="shipped detectors (default: all)")
    parser.add_argument("--only", action="append", default=[], choices=PARTS, help="measure only this part")
    parser.add_argument("--skip", action="append", default=[], choices=PARTS, help="leave out this part")
    parser.add_argument("--render", action="store_true", help="write the pages from the stored figures")
    arguments = parser.parse_intermixed_args()
    if not (arguments.data or arguments.render):
        parser.error("give DATA, or --render")
    try:
        if arguments.data:
            bench = Bench(arguments.data)
            for name in arguments.names or registry.detector_names():
                measure(bench, name, arguments.only, arguments.skip)
        if arguments.render:
            render(DOCS)
    except InputError as error:
        sys.exit(f"results.py: {error}")


if __name__ == "__main__":
    main()
