"""Applying a scorer's answer to the candidates that it judged."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fdtrain.engine.hits import COS, EXTRA, HEIGHT, SCORE, SIN, WIDTH, X, Y, sizes, turned
from fdtrain.kernels import kernel

MOST_CORRECTION = 1.5


class Reading(NamedTuple):
    """How to read a stage's outputs. A prediction is named by its first column, or by 0 if there is none."""

    box: int
    angle: int
    landmarks: int
    votes: int
    points: int
    members: int
    width: float
    height: float
    """The stage's box, in box sizes."""


def refine(hits: Tensor, outputs: Tensor, reading: Reading, floor: float, carry: float) -> Tensor:
    """The candidates above `floor`, with their margins, `carry` of their old scores, and predictions."""
    if not hits.is_cpu:
        return refine_in_torch(hits, outputs, reading, floor, carry)
    refined = np.empty((hits.shape[0], EXTRA + 2 * reading.points + reading.members), np.float32)
    tables = np.ascontiguousarray(hits.numpy()), np.ascontiguousarray(outputs.numpy(), np.float32)
    return torch.from_numpy(refined[: _refine(*tables, *reading, floor, float(carry), refined)])


def refine_in_torch(hits: Tensor, outputs: Tensor, reading: Reading, floor: float, carry: float) -> Tensor:
    rows = (outputs[:, 0] > floor).nonzero()[:, 0]
    hits, outputs = hits[rows], outputs[rows]
    image, score, centre, extent, turn = hits[:, :EXTRA].split_with_sizes([1, 1, 2, 2, 2], dim=1)
    size = sizes(hits)
    # A stage's predictions are in its own frame, which only a router before it can have turned.
    points = outputs.narrow(1, reading.landmarks, 2 * reading.points).unflatten(1, (reading.points, 2))
    points = (turned(points, turn * size) + centre[:, None]).flatten(1)
    if reading.box:
        box = outputs.narrow(1, reading.box, 4).clamp(-MOST_CORRECTION, MOST_CORRECTION)
        centre = centre + turned(box[:, None, :2], turn * size)[:, 0]
        extent = box[:, 2:].exp() * size * size.new_tensor([reading.width, reading.height])
    if reading.angle:
        further = F.normalize(outputs.narrow(1, reading.angle, 2))
        turn = turned(further[:, None], turn * turn.new_tensor([1, -1]))[:, 0]
    margin, votes = outputs[:, :1] - floor + carry * score, outputs.narrow(1, reading.votes, reading.members)
    return torch.cat([image, margin, centre, extent, turn, points, votes], dim=1)


@kernel
def _limited(correction: float) -> float:
    return min(max(correction, -MOST_CORRECTION), MOST_CORRECTION)


@kernel
def _refine(
    hits: np.ndarray,
    outputs: np.ndarray,
    box: int,
    angle: int,
    landmarks: int,
    votes: int,
    points: int,
    members: int,
    width: float,
    height: float,
    floor: float,
    carry: float,
    refined: np.ndarray,
) -> int:
    kept = 0
    for n in range(len(hits)):
        if not outputs[n, 0] > floor:
            continue
        old, said, new = hits[n], outputs[n], refined[kept]
        kept += 1
        for column in range(EXTRA):
            new[column] = old[column]
        new[SCORE] = said[0] - floor + carry * old[SCORE]
        size, cos, sin = math.sqrt(old[WIDTH] * old[HEIGHT]), old[COS], old[SIN]
        for k in range(0, 2 * points, 2):
            across, down = said[landmarks + k] * size, said[landmarks + k + 1] * size
            new[EXTRA + k] = old[X] + across * cos + down * sin
            new[EXTRA + k + 1] = old[Y] + down * cos - across * sin
        for k in range(members):
            new[EXTRA + 2 * points + k] = said[votes + k]
        if box:
            across, down = _limited(said[box]) * size, _limited(said[box + 1]) * size
            new[X], new[Y] = old[X] + across * cos + down * sin, old[Y] + down * cos - across * sin
            new[WIDTH] = math.exp(_limited(said[box + 2])) * size * width
            new[HEIGHT] = math.exp(_limited(said[box + 3])) * size * height
        if angle:
            length = math.hypot(said[angle], said[angle + 1]) + 1e-12
            further_cos, further_sin = said[angle] / length, said[angle + 1] / length
            new[COS], new[SIN] = further_cos * cos - further_sin * sin, further_sin * cos + further_cos * sin
    return kept
