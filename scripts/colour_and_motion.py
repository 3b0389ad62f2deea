"""Print the tables of docs/colour-and-motion.md. Times are CPU time on one thread, on decoded images.

python scripts/colour_and_motion.py DATA [--gated NAME]... [--every N]
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

import fdtrain
from fdtrain import registry
from fdtrain.data.records import Record
from fdtrain.data.splits import is_held_out
from fdtrain.evaluation import clips
from fdtrain.evaluation.landmarks import shape_errors
from fdtrain.evaluation.matching import FALSE, match
from fdtrain.evaluation.portraits import Portrait, plain_portraits
from fdtrain.folders import find_images
from fdtrain.geometry import boxes_from_keypoints
from fdtrain.images import load_grey, load_image
from fdtrain.training.recipes.skin_samples import colour_photos

TILT = 10
Video = Sequence[Portrait]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def run(detector: fdtrain.Detector, video: Video) -> tuple[list[fdtrain.Detections], float]:
    """The detections in each frame, and the seconds that they took."""
    start = time.process_time()
    found = list(detector.detect_video(pixels for pixels, _ in video))
    return found, time.process_time() - start


def matches(found: list[fdtrain.Detections], video: Video) -> list[np.ndarray]:
    return [match(one.boxes, one.scores, truth) for one, (_, truth) in zip(found, video, strict=True)]


def made_clips(people: list[Record], scenes: list[Path], blinks: bool = True) -> Iterator[Video]:
    rng = np.random.default_rng(0)
    return (list(clips.clip(person, load_grey(rng.choice(scenes)), rng, blinks)) for person in people)


def gate_row(name: str, gate: str, label: str, videos: Iterator[Video]) -> None:
    detectors = fdtrain.load(name, "cpu"), fdtrain.load(name, "cpu", gate=gate)
    seconds, false, frames, faces, lost = np.zeros(2), np.zeros(2, int), 0, 0, 0
    for video in videos:
        hits = []
        for side, detector in enumerate(detectors):
            if not frames:
                run(detector, video[:1])  # the first call compiles
            found, took = run(detector, video)
            hits.append(matches(found, video))
            seconds[side] += took
            false[side] += sum((each == FALSE).sum() for each in hits[side])
        frames += len(video)
        faces += sum((whole >= 0).sum() for whole in hits[0])
        lost += sum(len(np.setdiff1d(whole[whole >= 0], gated)) for whole, gated in zip(*hits, strict=True))
    times = " → ".join(f"{1000 * each / frames:.1f}" for each in seconds)
    saved = f"{1 - seconds[1] / seconds[0]:.0%}"
    row(
        f"`{name}`", gate, f"{frames} {label}", times, saved, f"{lost} of {faces}", f"{false[0]} → {false[1]}"
    )


def motion_row(label: str, videos: Iterator[Video]) -> None:
    detector, table = fdtrain.load("motion", "cpu"), []
    for video in videos:
        found, seconds = run(detector, video)
        outcomes = matches(found, video)
        hits = np.array([(each >= 0).any() for each in outcomes])
        false = np.mean([(each == FALSE).sum() for each in outcomes])
        confirmed = (found[-1].scores[outcomes[-1] >= 0] > 0.5).any()
        moving, still = hits[1 : clips.MOVING_FRAMES].mean(), hits[clips.MOVING_FRAMES :].mean()
        table.append((moving, still, confirmed, false, 1000 * seconds / len(video)))
    *shares, false, milliseconds = np.mean(table, axis=0)
    row(f"{len(table)} {label}", *(f"{share:.0%}" for share in shares), f"{false:.2f}", f"{milliseconds:.1f}")


def tilted(record: Record, degrees: float) -> Portrait:
    pixels = load_image(record.image)
    turn = cv2.getRotationMatrix2D((pixels.shape[1] / 2, pixels.shape[0] / 2), degrees, 1)
    landmarks, keypoints = (
        (p - 0.5) @ turn[:, :2].T + turn[:, 2] + 0.5 for p in (record.landmarks, record.keypoints)
    )
    truth = Record(record.image, boxes_from_keypoints(keypoints), landmarks=landmarks, keypoints=keypoints)
    return cv2.warpAffine(pixels, turn, pixels.shape[1::-1], borderMode=cv2.BORDER_REPLICATE), truth


def tilt_table(people: list[Record]) -> None:
    header("Tilt", "Found", "Iris", "Lips", "Jaw", "ms a photo")
    detector, photos = fdtrain.load("tin", "cpu"), [tilted(r, way * TILT) for r in people for way in (-1, 1)]
    run(detector, photos[:1])
    found, seconds = run(detector, photos)
    errors = shape_errors(found, [truth for _, truth in photos])
    means = (f"{errors[name].mean:.1%}" for name in ("iris", "lips", "jaw"))
    count = f"{len(errors['iris'].errors)} of {len(photos)}"
    row(f"±{TILT}°", count, *means, f"{1000 * seconds / len(photos):.0f}")


def mask_table(portraits: Video) -> None:
    header("Model", "ms for 640x480")
    for name in registry.detector_names():
        if registry.about(name)["category"] == "skin model":
            name = name.removeprefix("skin-")
            fdtrain.skin_mask(portraits[0][0], name)
            start = time.process_time()
            for pixels, _ in portraits:
                fdtrain.skin_mask(pixels, name)
            row(f"`{name}`", f"{1000 * (time.process_time() - start) / len(portraits):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA", help="the folder of public data sets")
    parser.add_argument("--gated", action="append", metavar="NAME", help="measure only this detector's gates")
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="gate only every Nth photo and clip"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    people = [record for record in fdtrain.read_dataset(arguments.data / "london") if record.role == "test"]
    scenes = [path for path in find_images(arguments.data / "scenery" / "sun") if is_held_out(Record(path))]
    wider = [
        record for record in fdtrain.read_dataset(arguments.data / "wider_sample") if is_held_out(record)
    ]
    portraits, every = list(plain_portraits(people, repeats=1)), arguments.every
    if not arguments.gated:
        mask_table(portraits)
        tilt_table(people)
        header("Clips", "Found moving", "Found still", "Confirmed", "False boxes a frame", "ms a frame")
        motion_row("with blinks", made_clips(people, scenes))
        motion_row("without", made_clips(people, scenes, blinks=False))
    header("Detector", "Gate", "Images", "ms an image", "Time saved", "Faces lost", "False boxes")
    for name in arguments.gated or [registry.DEFAULT_DETECTOR]:
        photos = colour_photos(wider[::every], np.random.default_rng(0))
        gate_row(name, "skin", "WIDER photos", ([photo] for photo in photos))
        gate_row(name, "skin", "plain portraits", ([portrait] for portrait in portraits[::every]))
        gate_row(name, "motion", "frames of clips", made_clips(people[::every], scenes))


if __name__ == "__main__":
    main()
