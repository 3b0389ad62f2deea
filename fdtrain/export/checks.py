"""Running what is about to be exported, and comparing it with the detector."""

from copy import deepcopy
from pathlib import Path
from typing import cast

import numpy as np
import onnxruntime
import skimage.data
import torch
from onnx import ModelProto

from fdtrain import loading
from fdtrain.engine.detections import Detections
from fdtrain.engine.detector import Detector
from fdtrain.engine.paths import ConvolutionalPath
from fdtrain.engine.scanner import WindowDetector
from fdtrain.engine.stage import Stage
from fdtrain.errors import InputError, first_line
from fdtrain.export.scorer import NamedOutputs
from fdtrain.export.whole import whole_model
from fdtrain.images import load_grey

PIXEL_TOLERANCE, SCORE_TOLERANCE = 0.1, 2e-3
# Rounding can tip a window over a floor, a bin's edge or a tree's split.
SHARE_TIPPED = 0.03
FLOOR_DROP, MOST_DROPS, LEAST_BOXES = 10.0, 30, 10


def check_file(detector: Detector, path: Path) -> None:
    loaded = loading.load(path, "cpu", trust=loading.classes_in(loading.pack(detector)))
    photo = skimage.data.astronaut()[:256, 96:352]
    frames = [np.roll(photo, 4 * n, axis=1) for n in range(3 if detector.needs_video else 1)]
    for pair in zip(*(each.detect_video(frames, threshold=0) for each in (detector, loaded)), strict=True):
        if unmatched(*pair):
            raise InputError(f"{detector.name} finds other boxes once saved; keep all it learns in buffers")


def check_whole(detector: WindowDetector, model: ModelProto, landmarks: bool) -> int:
    """Compare at odd, minimal and large sizes, and return the number of boxes compared.

    The photo may hold nothing that this detector seeks, so a copy with lowered floors is compared too.
    """
    detector = deepcopy(detector)
    photo, (height, width) = skimage.data.astronaut(), detector.stages[0].window
    eager = _eager(detector, photo)
    images = [
        photo[:1, :1],
        photo[:height, :width],
        photo[:9],
        photo[:301, 50:377],
        np.tile(photo, (2, 3, 1)),
    ]
    compared = 0
    for each, graph in ((detector, model), (eager, whole_model(eager, landmarks))):
        session, expected = _open(detector.name, graph), in_floats(each).detect(images)
        results = [session.run(None, {"image": np.ascontiguousarray(image)}) for image in images]
        found = [Detections(boxes, scores, None, *points) for boxes, scores, *points in results]
        wrong, total = sum(map(unmatched, expected, found)), sum(map(len, expected))
        if wrong > SHARE_TIPPED * total:
            raise InputError(
                f"as ONNX, {detector.name} differs on {wrong} of {total} boxes; export it as .pt"
            )
        compared += total
    return compared


def in_floats(detector: WindowDetector) -> WindowDetector:
    """Make the detector compute as its ONNX file does, and not in the 16-bit integers that a CPU may use."""
    for stage in detector.stages:
        cast(ConvolutionalPath, stage.path).integers = None
    return detector


def _eager(detector: WindowDetector, photo: np.ndarray) -> WindowDetector:
    """A copy that finds some boxes in the photo, whatever it was trained on."""
    eager = deepcopy(detector)
    eager.threshold = 0.0
    for stage in eager.stages[1:]:
        stage.floor.sub_(FLOOR_DROP)
    for _ in range(MOST_DROPS):
        if len(eager.detect(photo)) >= LEAST_BOXES:
            break
        for stage in eager.stages:
            stage.floor.sub_(1)
    return eager


def check_scorer(name: str, stage: Stage, model: ModelProto) -> None:
    height, width = stage.window
    photo = torch.from_numpy(load_grey(skimage.data.astronaut()[::2, ::2])).float()
    windows = photo.unfold(0, height, 12).unfold(1, width, 12).reshape(-1, 1, height, width)
    session = _open(name, model)
    with torch.inference_mode():
        expected = np.column_stack(NamedOutputs(stage)(windows))
    batches = windows[:1], windows[1:]
    found = np.vstack([np.column_stack(session.run(None, {"windows": each.numpy()})) for each in batches])
    close = np.isclose(found, expected, SCORE_TOLERANCE, SCORE_TOLERANCE * expected.std(axis=0) + 1e-6)
    if (wrong := 1 - close.all(axis=1).mean()) > SHARE_TIPPED:
        raise InputError(f"as ONNX, {name} scores {wrong:.0%} of windows differently; export it as .pt")


def _open(name: str, model: ModelProto) -> onnxruntime.InferenceSession:
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise InputError(f"ONNX Runtime cannot run {name} ({first_line(error)}); export it as .pt") from error


def unmatched(expected: Detections, found: Detections) -> int:
    """How many boxes of either have no equal in the other."""
    same = abs(expected.scores[:, None] - found.scores) <= SCORE_TOLERANCE
    first, second = same.nonzero()
    for mine, theirs in ((expected.boxes, found.boxes), (expected.landmarks, found.landmarks)):
        if mine is not None and theirs is not None:
            errors = abs(mine[first] - theirs[second])
            same[first, second] &= (errors <= PIXEL_TOLERANCE).all(axis=tuple(range(1, errors.ndim)))
    return int(max((~same.any(axis=1)).sum(), (~same.any(axis=0)).sum(), abs(len(expected) - len(found))))
