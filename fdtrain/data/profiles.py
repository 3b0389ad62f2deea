"""Turning frontal faces to one side, since the sets with landmarks hold almost no profiles.

The patch is draped over one generic head and seen from the side, after the face profiling of Zhu et al.,
"Face Alignment Across Large Poses: A 3D Solution", CVPR 2016. Lengths are in millimetres: x from between the
eyes, y down from them, and depth forward from the ears.
"""

from functools import cache

import cv2
import numpy as np

from fdtrain.geometry import BOX_SIZE

EYES_APART, EYES_TO_MOUTH, BOX_HEIGHT, BOX_MIDDLE = 63.0, 70.0, 183.0, 24.0
YAWS = np.radians(np.linspace(35, 85, 11))
NOSES = (18.0, 24.0, 30.0)
# For heights from the crown to the chest: half the head's width, the face's depth, and the skull's behind.
_HEIGHTS = (-125, -100, -60, -18, 0, 30, 70, 88, 105, 116, 126, 170, 200)
_WIDTHS = (5, 45, 68, 72, 72, 70, 62, 58, 55, 52, 52, 90, 180)
_FRONTS = (0, 52, 86, 97, 88, 92, 101, 92, 95, 85, 35, 25, 30)
_BACKS = (0, 55, 88, 98, 98, 88, 62, 55, 52, 52, 52, 80, 110)
_HAIR, _NAPE = 14.0, 55.0


@cache
def _view(yaw: float, nose: float, side: int, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each turned pixel's x, y, 1 on the frontal head; how much of it is head; and the box's extent."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    # The widest row is the shoulders', so at a small yaw the box reaches well behind the ear.
    left, right = 15 * sin - max(_WIDTHS) * cos, max(62 * cos + 45 * sin, (_FRONTS[5] + nose) * sin)
    extent = np.array([right - left, BOX_HEIGHT])
    pixel = np.sqrt(extent.prod()) / size
    steps = (np.arange(side) - (side - 1) / 2) * pixel
    across = steps + (left + right) / 2
    places, cover = np.ones((side, side, 3), np.float32), np.empty((side, side), np.float32)
    for row, y in enumerate(steps + BOX_MIDDLE):
        width, front, back = (np.interp(y, _HEIGHTS, each) for each in (_WIDTHS, _FRONTS, _BACKS))
        x = -width * np.cos(np.linspace(0, np.pi, 120))
        depth = front * np.maximum(1 - abs(x / width) ** 2.2, 0) ** (1 / 2.2)
        depth += np.interp(y, (-12, 40, 48, 56), (0, nose, 0.8 * nose, 0)) * np.exp(-((x / 13) ** 2))
        # From the near side to the far one, whatever does not pass the horizon is hidden.
        seen = np.maximum.accumulate(x * cos + depth * sin)
        nape, last = -np.hypot(width * cos, back * sin) - _HAIR, seen.argmax()
        places[row, :, 0] = np.interp(across, [nape, *seen[:last]], [-width - _HAIR, *x[:last]])
        places[row, :, 1] = y
        # The photo does not show the back of the head, so the hair above the brow stands in for it.
        behind = (across < seen[0] - _HAIR) & (y < _NAPE)
        places[row, behind, 0], places[row, behind, 1] = (across[behind] - seen[0]) / 2, 0.15 * y - 85
        inside = np.minimum(across - nape, seen[last] - across).clip(max=y - _HEIGHTS[0])
        cover[row] = (inside / pixel + 0.5).clip(0, 1)
    return places, cover, extent / (size * pixel)


def turn_aside(
    patch: np.ndarray, points: np.ndarray, size: float, scenery: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Turn the face in place, before a part of the photo `scenery`, and return its new box's extent.

    `points` are its eyes and nose from the patch's centre. Lengths are in box sizes, of `size` pixels.
    """
    places, cover, extent = _view(rng.choice(YAWS), rng.choice(NOSES), len(patch), size)
    left, right, nose = points[:3] * size
    eyes, apart = (left + right) / 2, np.linalg.norm(right - left)
    across = (right - left) / EYES_APART
    to_mouth = size / BOX_SIZE - apart
    down = np.array([-across[1], across[0]]) * (EYES_APART / apart) * (to_mouth / EYES_TO_MOUTH)
    # The cheek that shows more is the one to stretch.
    across *= 1 if (nose - eyes) @ across > 0 else -1
    source = cv2.transform(places, np.column_stack([across, down, eyes + (len(patch) - 1) / 2]))
    head = cv2.remap(patch, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    behind = cv2.getRectSubPix(
        scenery, patch.shape, (rng.uniform(0.1, 0.9, 2) * scenery.shape[::-1]).tolist()
    )
    patch[:] = cv2.blendLinear(head, behind, cover, 1 - cover)
    return extent
