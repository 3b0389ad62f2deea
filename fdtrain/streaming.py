"""Scanning many files, with the next ones decoded while the last are scanned, in bounded memory."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fdtrain.engine.detections import Detections
from fdtrain.engine.detector import Detector
from fdtrain.engine.threads import thread_count
from fdtrain.errors import InputError
from fdtrain.folders import is_image_name, walk
from fdtrain.images import load_image
from fdtrain.video import is_video, read_frames

# Small images share a call. A thread gains nothing from more, and results should not wait for a batch.
PIXELS_A_THREAD, GPU_BATCH_PIXELS, BATCH_IMAGES = 300_000, 30_000_000, 128
# Decoding costs about an eighth of the fastest scan.
THREADS_A_DECODER, MOST_DECODERS = 4, 8
Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Scanned:
    """One image or video frame, and what was found in it."""

    path: Path
    pixels: np.ndarray
    found: Detections
    frame: int | None = None


def find_inputs(paths: Iterable[Path]) -> dict[Path, Path]:
    """The named files, and the images and videos under the named folders, each with its name from there."""
    found: dict[Path, Path] = {}
    for path in paths:
        if path.is_dir():
            files = (parent / name for parent, names in walk(path) for name in names)
            inside = {f: f.relative_to(path) for f in files if is_image_name(f.name) or is_video(f)}
            if not inside:
                raise InputError(f"{path} holds no images or videos; give a folder of JPEG, PNG or MP4 files")
            found |= inside
        elif path.exists():
            found[path] = Path(path.name)
        else:
            raise InputError(f"{path} does not exist; check the path")
    return found


def scan_files(
    detector: Detector, paths: Iterable[Path], keep_colour: bool = False, **options: Any
) -> Iterator[Scanned | InputError]:
    """Each image and each video's frames in turn, or why a file could not be read. Takes `detect`'s options.

    An image's pixels are those the detector saw, which may be grey, unless `keep_colour` is set.
    """
    for videos, group in groupby(paths, is_video):
        if videos:
            for path in group:
                yield from _scan_video(detector, path, options)
        else:
            yield from _scan_images(detector, group, keep_colour, options)


def prefetch(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made on another thread while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = pool.submit(next, items, None)
            yield item


def _scan_images(
    detector: Detector, paths: Iterable[Path], keep_colour: bool, options: dict[str, Any]
) -> Iterator[Scanned | InputError]:
    for batch in prefetch(_read_batches(detector, paths, keep_colour)):
        if isinstance(batch, InputError):
            yield batch
            continue
        images = list(batch.values())
        if "boxes" in options:  # the same boxes in every image
            results = [detector.detect(image, **options) for image in images]
        else:
            results = detector.detect(images, **options)
        yield from map(Scanned, batch, images, results)


def _read_batches(
    detector: Detector, paths: Iterable[Path], keep_colour: bool
) -> Iterator[dict[Path, np.ndarray] | InputError]:
    on_gpu, threads = detector.device.type == "cuda", thread_count()
    room = GPU_BATCH_PIXELS if on_gpu else PIXELS_A_THREAD * threads
    decoders = min(threads if on_gpu else math.ceil(threads / THREADS_A_DECODER), MOST_DECODERS)
    read = load_image if keep_colour and not detector.needs_colour else detector.read
    batch: dict[Path, np.ndarray] = {}
    for path, reading in _start_reading(read, paths, decoders):
        try:
            if detector.needs_video:
                raise InputError(
                    f"{path} is a still image, and {detector.name} needs a video; give a video file"
                )
            pixels = reading.result()
        except InputError as error:
            if batch:
                yield batch
            yield error
            batch = {}
            continue
        batch[path] = pixels
        if len(batch) >= BATCH_IMAGES or sum(p.shape[0] * p.shape[1] for p in batch.values()) >= room:
            yield batch
            batch = {}
    if batch:
        yield batch


def _start_reading(
    read: Callable[[Path], np.ndarray], paths: Iterable[Path], threads: int
) -> Iterator[tuple[Path, Future[np.ndarray]]]:
    """Unlike `Executor.map`, this runs only as far ahead as it has threads."""
    with ThreadPoolExecutor(threads) as pool:
        started: deque[tuple[Path, Future[np.ndarray]]] = deque()
        for path in paths:
            started.append((path, pool.submit(read, path)))
            if len(started) == threads:
                yield started.popleft()
        yield from started


def _scan_video(detector: Detector, path: Path, options: dict[str, Any]) -> Iterator[Scanned | InputError]:
    waiting: deque[np.ndarray] = deque()

    def frames() -> Iterator[np.ndarray]:
        for frame in prefetch(read_frames(path)):
            waiting.append(frame)
            yield frame

    try:
        for number, found in enumerate(detector.detect_video(frames(), **options)):
            yield Scanned(path, waiting.popleft(), found, number)
    except InputError as error:
        yield error if str(path) in str(error) else InputError(f"{path}: {error}")
