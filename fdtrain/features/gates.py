"""Restricting a window detector to skin, or to what moves."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import torch

from fdtrain.engine.detections import Detections
from fdtrain.engine.detector import Detector, Search, finish
from fdtrain.engine.pyramid import Pyramid
from fdtrain.engine.scanner import WindowDetector
from fdtrain.errors import InputError, suggest
from fdtrain.features.differences import accumulate, needs_video
from fdtrain.features.gated_pyramid import GatedPyramid
from fdtrain.features.skin import SkinModel
from fdtrain.images import ImageLike

GATES = ("skin", "motion")
# A skin gate must pass odd light, so it asks for far less than even odds (128).
SKIN_PROBABILITY, SKIN_SHARE = 64, 0.4
MOVING_SHARE, FRAMES_KEPT = 0.1, 50


def gated(detector: Detector, gate: str, skin_model: Callable[[str], SkinModel]) -> Detector:
    """`detector`, scanning only where `gate` lets it. `skin_model` opens a shipped one by name."""
    if gate not in GATES:
        raise InputError(f"there is no gate '{gate}'; {suggest(str(gate), GATES)}")
    if not isinstance(detector, WindowDetector):
        raise InputError(f"{detector.name} scans no windows, so it takes no gate; drop it, or use cascade")
    return SkinGate(detector, skin_model("gmm")) if gate == "skin" else MotionGate(detector)


class Gate(Detector):
    def __init__(self, inner: WindowDetector, kind: str) -> None:
        super().__init__()
        self.inner, self.threshold, self.name = inner, inner.threshold, f"{inner.name} with the {kind} gate"

    def within(
        self, images: Sequence[np.ndarray], masks: Sequence[np.ndarray], share: float, search: Search
    ) -> list[Detections]:
        pyramid = GatedPyramid(Pyramid(images, self.inner.scales(search), self.inner.device), masks, share)
        return self.inner.search_pyramid(pyramid, len(images))


class SkinGate(Gate):
    needs_colour = True

    def __init__(self, inner: WindowDetector, skin: SkinModel) -> None:
        super().__init__(inner, "skin")
        # Only the method is kept: the model is shared, and must not follow this detector to another device.
        self.probability = skin.probability

    def find(self, images: Sequence[np.ndarray], search: Search) -> list[Detections]:
        halves = (
            cv2.resize(i, [-(-side // 2) for side in i.shape[1::-1]], interpolation=cv2.INTER_NEAREST)
            for i in images
        )
        masks = [self.probability(half) >= SKIN_PROBABILITY for half in halves]
        return self.within(
            [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images], masks, SKIN_SHARE, search
        )


class MotionGate(Gate):
    """Scans all of the first frame; then what moves, and where a face was in the last FRAMES_KEPT frames."""

    needs_video = True

    def __init__(self, inner: WindowDetector) -> None:
        super().__init__(inner, "motion")

    def find(self, images: Sequence[np.ndarray], search: Search) -> list[Detections]:
        raise needs_video(self)

    def detect_video(self, frames: Iterable[ImageLike], **options: Any) -> Iterator[Detections]:
        threshold, search = self.parse_options(**options)
        for frame, small, moving in accumulate(map(self.read, frames)):
            if moving is None:
                moving, frames_left = np.ones(small.shape, bool), np.zeros(small.shape, np.uint8)
            with torch.inference_mode():
                found = self.within([frame], [moving | (frames_left > 0)], MOVING_SHARE, search)[0]
            frames_left -= frames_left > 0
            # Weak detections are watched too, so that noise cannot make a face flicker out for good.
            watched = (
                found.boxes[found.scores >= min(threshold, self.threshold / 2)] * len(small) / len(frame)
            )
            for left, top, right, bottom in watched.clip(min=0).astype(int):
                frames_left[top : bottom + 1, left : right + 1] = FRAMES_KEPT
            yield finish(found, frame.shape, threshold, search)
