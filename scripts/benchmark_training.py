"""Train `cascade` and dlib's HOG detector on the same 200 photos, and count their misses on others.

python scripts/benchmark_training.py DATA [--only faces|signs] [--write]
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from markdown_pages import DOCS, fill, hardware, table
from peers import run_peer

import fdtrain
from fdtrain.data.records import Record
from fdtrain.evaluation.curves import detection_curve
from fdtrain.evaluation.scoring import PHOTOS_PER_FALSE_BOX
from fdtrain.folders import find_images
from fdtrain.geometry import box_centres, box_extents, box_sizes, boxes_around
from fdtrain.images import load_grey, save_image

TRAINING_PHOTOS, TEST_PHOTOS, LEAST_SIZE = 200, 140, 45


def faces(data: Path, folder: Path) -> list[Record]:
    """The WIDER photos in which every face is large enough for both detectors."""
    records = fdtrain.read_dataset(data / "wider_sample")
    return [
        r for r in records if len(r.boxes) and not len(r.ignored) and box_sizes(r.boxes).min() >= LEAST_SIZE
    ]


def signs(data: Path, folder: Path) -> list[Record]:
    """Synthetic arrow signs in real scenery: tilted, dim or blurred, and often partly hidden."""
    rng, records = np.random.default_rng(0), []
    outline = np.array([[0, 0], [160, 0], [160, 100], [0, 100]], np.float32)
    for n, path in enumerate(
        find_images(data / "scenery" / "sun") + find_images(data / "scenery" / "imagenet")
    ):
        photo = load_grey(path).astype(np.float32)
        if min(photo.shape) < 200 or len(records) == TRAINING_PHOTOS + TEST_PHOTOS:
            continue
        ground, ink = rng.uniform(20, 130), rng.uniform(150, 250)
        sign = np.full((100, 160), ground, np.float32)
        cv2.rectangle(sign, (6, 6), (153, 93), (ink,), int(rng.integers(2, 8)))
        cv2.arrowedLine(
            sign, (25, 50), (135, 50), (ink,), int(rng.integers(8, 18)), tipLength=rng.uniform(0.2, 0.4)
        )
        sign = cv2.GaussianBlur(sign[:, :: rng.choice([-1, 1])], (0, 0), rng.uniform(1, 4))
        cover = np.ones_like(sign)
        cv2.circle(cover, rng.integers((160, 100)).tolist(), int(rng.integers(40)), (0,), -1)
        turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 8), rng.uniform(0.27, 0.7))[:, :2]
        corners = (outline - (80, 50) + rng.normal(0, 6, (4, 2))) @ turn.T + rng.uniform(
            70, np.array(photo.shape[::-1]) - 70
        )
        view = cv2.getPerspectiveTransform(outline, corners.astype(np.float32))
        sign, cover = (cv2.warpPerspective(each, view, photo.shape[::-1]) for each in (sign, cover))
        photo += cover * (sign * rng.uniform(0.4, 1) - photo)
        save_image(photo.clip(0, 255).astype(np.uint8), folder / f"{n}.jpg")
        records.append(
            Record(folder / f"{n}.jpg", np.array([[*corners.min(0), *corners.max(0)]], np.float32))
        )
    return records


def train_own(
    train: Sequence[Record], test: Sequence[np.ndarray], folder: Path
) -> tuple[float, list[fdtrain.Detections]]:
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [[record.image.absolute(), *box] for record in train for box in record.boxes]
        csv.writer(file).writerows([["image", "x1", "y1", "x2", "y2"], *rows])
    started = time.perf_counter()
    detector = fdtrain.train(
        "cascade", data=folder / "labels.csv", out=folder / "run", overrides=["device=cpu"]
    )
    return time.perf_counter() - started, detector.detect(list(test), threshold=0)


def train_dlib(
    train: Sequence[Record], test: Sequence[np.ndarray], folder: Path
) -> tuple[float, list[fdtrain.Detections]]:
    # dlib refuses boxes whose shape is far from its window's, so all get the typical one.
    extents = box_extents(np.concatenate([record.boxes for record in train]))
    shape = np.median(extents[:, 0] / extents[:, 1]) ** np.array([0.5, -0.5])
    boxes = [boxes_around(box_centres(r.boxes), box_sizes(r.boxes)[:, None] * shape) for r in train]
    photos = [load_grey(record.image) for record in train]
    run = run_peer("dlib_trained", test, torch.get_num_threads(), photos=photos, boxes=boxes)
    return run.training_seconds, [fdtrain.Detections(*each) for each in run.found]


def main() -> None:
    sets = {"faces": faces, "signs": signs}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA", help="the folder of public data sets")
    parser.add_argument("--only", choices=sets, help="one of the two objects")
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks.md")
    arguments = parser.parse_args()
    header = ["Trainer", "Training, s", "Test objects", "Missed", "Missed at any score"]
    for name in [arguments.only] if arguments.only else sets:
        with tempfile.TemporaryDirectory() as scratch:
            records = sets[name](arguments.data, Path(scratch))
            records = [records[n] for n in np.random.default_rng(0).permutation(len(records))]
            train, test, rows = records[:TRAINING_PHOTOS], records[TRAINING_PHOTOS:], []
            for trainer, run in (("dlib HOG", train_dlib), ("fdtrain cascade", train_own)):
                seconds, found = run(train, [load_grey(record.image) for record in test], Path(scratch))
                curve = detection_curve(found, test)
                missed = [
                    curve.faces * (1 - curve.rate_at(n)) for n in (len(test) // PHOTOS_PER_FALSE_BOX, np.inf)
                ]
                rows.append([trainer, *(f"{value:.0f}" for value in (seconds, curve.faces, *missed))])
        print(section := f"{table(header, rows)}\n\nMeasured on {hardware(torch.device('cpu'))}.", flush=True)
        if arguments.write:
            fill(DOCS / "benchmarks.md", {name: section})


if __name__ == "__main__":
    main()
