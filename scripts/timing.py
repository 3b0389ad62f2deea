"""Time what users call, each beside a floor or a peer.

python scripts/timing.py DATA [--only detectors|exports|engine|commands]... [--write]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import torch
from benchmark import workloads
from markdown_pages import DOCS, fill, hardware, table
from onnx import ModelProto
from peer_detectors import best_pass
from peers import time_peer
from PIL import Image
from torch.nn import functional as F

import fdtrain
from fdtrain import registry
from fdtrain.data.splits import is_held_out
from fdtrain.engine.detector import Search
from fdtrain.engine.pyramid import Pyramid
from fdtrain.engine.scanner import WindowDetector
from fdtrain.export.scorer import scorer_model
from fdtrain.export.whole import exports_whole, whole_model
from fdtrain.folders import find_images
from fdtrain.images import load_grey, load_image, save_image
from fdtrain.video import writing_video

Images = dict[str, np.ndarray]
FILES, FRAMES, PHOTOS = 2000, 200, 100
ENOUGH_SECONDS = 0.1
READ = "import sys, torch; from PIL import Image; [Image.open(path).load() for path in sys.argv[1:]]"
READ_VIDEO = "import sys, torch, cv2\nvideo = cv2.VideoCapture(sys.argv[1])\nwhile video.read()[0]: pass"
# A child's peak memory starts from its parent's, so a small process must start it.
MEASURE = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
RUN_ONNX = """import sys, numpy, onnxruntime; from PIL import Image
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"image": numpy.asarray(Image.open(sys.argv[2]))})"""


def seconds(call: Callable[..., object], *arguments: object) -> float:
    return best_pass(lambda: call(*arguments), ENOUGH_SECONDS)[0]


def milliseconds(call: Callable[[np.ndarray], object], images: Images) -> list[str]:
    call(images["160x120"])  # the first call compiles
    return [f"{1000 * seconds(call, image):,.1f}" for image in images.values()]


def detectors(images: Images, data: Path, folder: Path) -> str:
    save_image(images["640x480"], photo := folder / "photo.jpg")
    with writing_video(video := folder / "video.mp4", 25, (480, 640)) as write:
        write(images["640x480"])
    haar = (time_peer("haar", [each], torch.get_num_threads()) for each in images.values())
    rows = [["OpenCV Haar alt2", *(f"{1000 * each:,.1f}" for each in haar), "-"]]
    floor = min(process("-c", READ, photo)[0] for _ in range(3))
    for name in registry.detector_names():
        detector = fdtrain.load(name)
        times = milliseconds(lambda image, detector=detector: list(detector.detect_video([image])), images)
        whole = process("-m", "fdtrain", "detect", name, video if detector.needs_video else photo)[0]
        rows.append([f"`{name}`", *times, f"{whole - floor:.2f}"])
    return table(["Detector", *images, "Command, s over its floor"], rows)


def _session(model: ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def exports(images: Images, data: Path, folder: Path) -> str:
    detector = fdtrain.load(device="cpu")
    session = _session(whole_model(detector, False))

    def run(image: np.ndarray) -> list[np.ndarray]:
        return session.run(None, {"image": image})

    rows = [["`detect`", *milliseconds(detector.detect, images)], ["The file", *milliseconds(run, images)]]
    errors = []
    for record in filter(is_held_out, fdtrain.read_dataset(data / "wider_sample")):
        image = np.array(Image.fromarray(load_image(record.image)).convert("RGB"))
        found, (boxes, scores) = detector.detect(image), run(image)
        for box, score in zip(found.boxes, found.scores, strict=True):
            apart = np.column_stack([abs(boxes - box).max(axis=1), abs(scores - score)])
            errors.append(min(apart.tolist(), default=[np.inf] * 2))
    close = (np.array(errors) <= (1, 0.02)).all(axis=1).mean()
    agreement = (
        f"Of the {len(errors)} boxes that `detect` finds in the held-out WIDER photos, the file gives "
        f"{close:.1%} within 1 px and 0.02 in score. The median distance is {np.median(errors, 0)[0]:.2f} px."
    )
    return f"{table([f'`{detector.name}`, ms', *images], rows)}\n\n{agreement}\n\n{_scorers(images)}"


def _scorers(images: Images) -> str:
    rows, grey = [], torch.from_numpy(load_grey(images["640x480"])).float()
    for detector in (fdtrain.load(name, "cpu") for name in registry.detector_names()):
        if isinstance(detector, WindowDetector) and not exports_whole(detector):
            stage = detector.stages[-1]
            height, width = stage.window
            windows = grey.unfold(0, height, 16).unfold(1, width, 16).reshape(-1, 1, height, width)
            session = _session(scorer_model(detector, stage))
            with torch.inference_mode():
                times = seconds(session.run, None, {"windows": windows.numpy()}), seconds(stage, windows)
            rows.append([f"`{detector.name}`", *(f"{1e6 * each / len(windows):.1f}" for each in times)])
    return table(["Last stage's scorer", "Its file, µs a window", "In torch"], rows)


def unfold_scan(detector: fdtrain.Detector, image: np.ndarray) -> None:
    """What a first attempt in plain torch would do: unfold each level, normalise and score every window."""
    stage = detector.stages[0]
    with torch.inference_mode():
        pyramid = Pyramid([image], detector.scales(Search()), detector.device)
        for level in pyramid.layout.levels:
            if min(level.height, level.width) >= max(stage.window):
                windows = F.unfold(pyramid.canvas[level.region][None, None].float(), stage.window)[0].T
                stage.scorer(stage.normaliser.in_torch(windows.unflatten(1, (1, *stage.window))))


def engine(images: Images, data: Path, folder: Path) -> str:
    rows, image = [], load_grey(images["640x480"])
    for name in ("rowley", "rowley-dense"):
        detector = fdtrain.load(name, "cpu")
        own, plain = seconds(detector.detect, image), seconds(unfold_scan, detector, image)
        save_image(cv2.resize(image, (6400, 4800)), large := folder / "large.png")
        save_image(image[:40, :40], small := folder / "small.png")
        idle, busy = (process("-m", "fdtrain", "detect", name, path)[1] for path in (small, large))
        rows.append(
            [
                f"`{name}`",
                f"{1000 * own:,.0f}",
                f"{1000 * plain:,.0f} ({plain / own:.1f}x)",
                f"{busy - idle:.2f}",
            ]
        )
    return table(["Detector", "640x480, ms", "Plain `unfold` scan, ms", "30 megapixels, GB above idle"], rows)


def process(*words: object, **environment: str) -> tuple[float, float]:
    """The seconds and peak gigabytes of Python run with these arguments."""
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, words)]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment, check=True
    )
    elapsed, peak = map(float, done.stdout.split())
    return elapsed, peak / (1e9 if sys.platform == "darwin" else 1e6)


def copies(paths: Sequence[Path], count: int, folder: Path) -> list[Path]:
    """A labelled set of so many photos, with one box in each."""
    folder.mkdir()
    made = [shutil.copy(paths[n % len(paths)], folder / f"{n}.jpg") for n in range(count)]
    lines = ["image,x1,y1,x2,y2", *(f"{path.name},20,20,60,70" for path in made)]
    (folder / "labels.csv").write_text("\n".join(lines))
    return made


def commands(images: Images, data: Path, folder: Path) -> str:
    rows = []

    def row(
        title: str, words: Sequence[object], floor: str, *floor_words: object, **environment: str
    ) -> None:
        own, memory = process(*words, **environment)
        rows.append([title, f"{own:.2f}", f"{memory:.2f}", floor, f"{process('-c', *floor_words)[0]:.2f}"])

    def command(title: str, words: Sequence[object], paths: Sequence[Path], **environment: str) -> None:
        floor = "`import torch`, decode" if paths else "`import torch`"
        row(title, ["-m", "fdtrain", *words], floor, READ, *paths, **environment)

    save_image(images["640x480"], photo := folder / "photo.jpg")
    save_image(images["24 megapixels"], large := folder / "large.jpg")
    with writing_video(video := folder / "video.mp4", 25, (480, 640)) as write:
        for frame in range(FRAMES):
            write(np.roll(images["640x480"], frame, axis=1))
    scenery, onnx = find_images(data / "scenery" / "sun"), folder / "cascade.onnx"
    row("`--help`", ["-m", "fdtrain", "--help"], "Python", "pass")
    for title in ("`detect cascade`, first run ever", "`detect cascade`, 640x480"):
        command(title, ["detect", "cascade", photo], [photo], NUMBA_CACHE_DIR=str(folder / "compiled"))
    command("`detect cascade`, 24 megapixels", ["detect", "cascade", large], [large])
    files = copies(scenery, FILES, folder / "files")
    command(f"`detect cascade`, {FILES:,} files", ["detect", "cascade", folder / "files"], files)
    words = ["-m", "fdtrain", "detect", "cascade", video]
    row(f"`detect cascade`, {FRAMES} frames", words, "`import torch`, decode", READ_VIDEO, video)
    command("`skin`, 24 megapixels", ["skin", large, "--out", folder / "masks"], [large])
    command("`export cascade`, ONNX", ["export", "cascade", "--out", onnx], [])
    for title, path in (("640x480", photo), ("24 megapixels", large)):
        row(f"The ONNX file, {title}", ["-c", RUN_ONNX, onnx, path], "`import torch`, decode", READ, path)
    for count in (PHOTOS, 10 * PHOTOS):
        paths = copies(scenery, count, photos := folder / str(count))
        for words in (
            ["data", "check", photos, "--sheet", folder / "sheet.png"],
            ["evaluate", "cascade", "--data", photos],
            ["mine", "cascade", "--data", photos, "--out", folder / f"mined-{count}"],
            [
                "train",
                "rowley",
                "--data",
                photos,
                "--out",
                folder / f"run-{count}",
                "rounds=1",
                "rule.steps=50",
            ],
        ):
            command(f"`{words[0]} {words[1]}`, {count:,} photos", words, paths)
    return table(["Command", "Seconds", "Peak GB", "Floor", "Its seconds"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (detectors, exports, engine, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA", help="the folder of public data sets")
    parser.add_argument("--only", action="append", choices=parts, help="time only this part")
    parser.add_argument("--write", action="store_true", help="update docs/timing.md")
    arguments = parser.parse_args()
    jobs = workloads(
        [each for each in fdtrain.read_dataset(arguments.data / "wider_sample") if is_held_out(each)]
    )
    images = {name: jobs[name][1] for name in ("160x120", "640x480")} | {"Crowd": jobs["Crowds"][0]}
    images["Noise, 640x480"] = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
    images["24 megapixels"] = cv2.resize(jobs["12 megapixels"][0], (6000, 4000))
    for name in arguments.only or parts:
        with tempfile.TemporaryDirectory() as folder:
            section = parts[name](images, arguments.data, Path(folder))
        print(section := f"{section}\n\nMeasured on {hardware(fdtrain.load().device)}.", flush=True)
        if arguments.write:
            fill(DOCS / "timing.md", {name: section})


if __name__ == "__main__":
    main()
