"""The packed pyramid: every level of every image of a batch on one canvas."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fdtrain.engine.atlas import Atlas
from fdtrain.engine.crop import FILL, crop
from fdtrain.engine.layout import Scales

_atlas = lru_cache(maxsize=64)(Atlas)


def resize(source: Any, target: Any) -> None:
    """Bilinear, uint8 (H, W), into a view of the canvas: both arrays, or both tensors."""
    if isinstance(source, np.ndarray):
        cv2.resize(source, target.shape[::-1], dst=target, interpolation=cv2.INTER_LINEAR)
    else:
        target.copy_(F.interpolate(source[None, None].float(), target.shape, mode="bilinear")[0, 0].add_(0.5))


class Pyramid:
    def __init__(self, images: Sequence[np.ndarray | Tensor], scales: Scales, device: torch.device) -> None:
        self.scales = scales
        self._atlas = _atlas(tuple((image.shape[0], image.shape[1]) for image in images), scales, device)
        self.layout = self._atlas.layout
        shape = (self.layout.height, self.layout.width)
        canvas: Any
        if device.type == "cpu":  # torch would wake its own threads, which then spin beside the engine's
            canvas = np.full(shape, FILL, np.uint8)
        else:
            canvas = torch.full(shape, FILL, dtype=torch.uint8, device=device)
            images = [torch.as_tensor(image, device=device) for image in images]
        for level in sorted(self.layout.levels, key=lambda each: each.parent is not None):
            if level.parent is None:
                canvas[level.region] = images[level.image]
            else:
                resize(canvas[level.parent.region], canvas[level.region])
        self.canvas = torch.as_tensor(canvas)

    def locate(self, places: Tensor, box: Sequence[float]) -> tuple[Tensor, Tensor]:
        return self._atlas.locate(places, box)

    def cut(self, hits: Tensor, size: float, offset: tuple[float, float], window: tuple[int, int]) -> Tensor:
        """Windows of grey levels (N, 1, h, w), in which each candidate has this `size` and `offset`."""
        return crop(self.canvas, *self._atlas.aim(hits, size, offset), window)
