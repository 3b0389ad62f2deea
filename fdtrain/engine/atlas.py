"""Going between the canvas and the images on it, for many windows at once."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fdtrain.engine.hits import COS, EXTRA, HEIGHT, IMAGE, SCORE, SIN, WIDTH, X, Y, frames, sizes
from fdtrain.engine.layout import Scales, plan
from fdtrain.kernels import kernel

# Keeps the levels of different images apart in one sorted list of log scales.
_IMAGE_SPACING = 64.0
# A level may be this much coarser than a window and still serve it, so rounding cannot change the choice.
SCALE_SLACK = 1.05


class Atlas:
    """The layout of images of these (height, width), as tables.

    A row of `levels` is the image, then the left, top, width and height on the canvas, then the zoom in x, y.
    """

    def __init__(self, shapes: tuple[tuple[int, int], ...], scales: Scales, device: torch.device) -> None:
        self.layout, self.device = plan(shapes, scales), device
        self.overhang = scales.pad - scales.window[1], scales.pad - scales.window[0]
        rows, octaves, keyed, width = [], [], [], self.layout.width
        for n, level in enumerate(self.layout.levels):
            image, shape = level.image, shapes[level.image]
            rows.append(
                (
                    image,
                    level.left,
                    level.top,
                    level.width,
                    level.height,
                    level.width / shape[1],
                    level.height / shape[0],
                )
            )
            # The finest level of an image serves whatever is finer still.
            finest = not n or image != rows[-2][0]
            octaves.append(
                image * _IMAGE_SPACING
                - (_IMAGE_SPACING / 2 if finest else math.log2(level.scale * SCALE_SLACK))
            )
            if level.scanned:
                keyed.append(((level.top - scales.pad) * width + level.left - scales.pad, n))
        shelves = np.array(self.layout.shelves, np.int64).reshape(-1, 3)
        self.levels, self.octaves = np.array(rows, np.float32).reshape(-1, 7), np.array(octaves[1:], float)
        self.row_keys = np.repeat(shelves[:, 0] * width, shelves[:, 1])
        self.keys, self.keyed_levels = np.array(sorted(keyed), np.int64).reshape(-1, 2).T.copy()

    @cached_property
    def _tensors(self) -> list[Tensor]:
        tables = self.levels, self.octaves, self.row_keys, self.keys, self.keyed_levels
        return [torch.as_tensor(table, device=self.device) for table in tables]

    def locate(self, places: Tensor, box: Sequence[float]) -> tuple[Tensor, Tensor]:
        """Which windows at canvas `places` (N, 2: x, y) lie within one level, and their candidates.

        `box` is the object's centre x, y from a window's corner, then its width and height.
        """
        if places.is_cpu:
            inside, hits = np.empty(places.shape[0], np.int64), np.empty((places.shape[0], EXTRA), np.float32)
            tables = self.levels, self.row_keys, self.keys[1:], self.keyed_levels
            count = _locate(places.numpy(), *tables, *self.overhang, *box, inside, hits)
            return torch.from_numpy(inside[:count]), torch.from_numpy(hits[:count])
        levels, _, row_keys, keys, keyed_levels = self._tensors
        found = keyed_levels[torch.bucketize(row_keys[places[:, 1]] + places[:, 0], keys[1:], right=True)]
        image, origin, extent, zoom = levels[found].split_with_sizes([1, 2, 2, 2], dim=1)
        rows = (places - origin <= extent + places.new_tensor(self.overhang)).all(dim=1).nonzero()[:, 0]
        centre, shape = zoom.new_tensor(box).split(2)
        zeros = torch.zeros_like(image)
        columns = [image, zeros, (places - origin + centre) / zoom, shape / zoom, zeros + 1, zeros]
        return rows, torch.cat(columns, dim=1)[rows]

    def aim(self, hits: Tensor, size: float, offset: tuple[float, float]) -> tuple[Tensor, Tensor]:
        """The frames and cells that `crop` takes, each on the coarsest level that is sharp enough.

        In its window, a candidate has this `size` and its centre this `offset`.
        """
        if hits.is_cpu:
            placed, cells = np.empty((hits.shape[0], 4), np.float32), np.empty((hits.shape[0], 4), np.int64)
            _aim(np.ascontiguousarray(hits.numpy()), self.levels, self.octaves, size, *offset, placed, cells)
            return torch.from_numpy(placed), torch.from_numpy(cells)
        levels, octaves = self._tensors[:2]
        wanted = (sizes(hits)[:, 0] / size).log2() + hits[:, IMAGE].double() * _IMAGE_SPACING
        _, cell, zoom = levels[torch.bucketize(wanted, octaves, right=True)].split_with_sizes(
            [1, 4, 2], dim=1
        )
        zooms = torch.cat([zoom, zoom.mean(dim=1, keepdim=True).expand(-1, 2)], dim=1)
        return frames(hits, size, offset) * zooms, cell.long()


@kernel(no_cpython_wrapper=True)
def count_up_to(ascending: np.ndarray, limit: float) -> int:
    """As `np.searchsorted` from the right, which takes Numba a second to compile."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] <= limit else (low, middle)
    return low


@kernel
def _locate(
    places: np.ndarray,
    levels: np.ndarray,
    row_keys: np.ndarray,
    keys: np.ndarray,
    keyed_levels: np.ndarray,
    overhang_x: int,
    overhang_y: int,
    centre_x: float,
    centre_y: float,
    box_width: float,
    box_height: float,
    inside: np.ndarray,
    hits: np.ndarray,
) -> int:
    count = 0
    for n in range(len(places)):
        x, y = places[n, 0], places[n, 1]
        image, left, top, width, height, zoom_x, zoom_y = levels[
            keyed_levels[count_up_to(keys, row_keys[y] + x)]
        ]
        if x - left <= width + overhang_x and y - top <= height + overhang_y:
            hit, inside[count] = hits[count], n
            hit[IMAGE], hit[SCORE], hit[COS], hit[SIN] = image, 0, 1, 0
            hit[X], hit[Y] = (x - left + centre_x) / zoom_x, (y - top + centre_y) / zoom_y
            hit[WIDTH], hit[HEIGHT] = box_width / zoom_x, box_height / zoom_y
            count += 1
    return count


@kernel
def _aim(
    hits: np.ndarray,
    levels: np.ndarray,
    octaves: np.ndarray,
    size: float,
    across: float,
    down: float,
    placed: np.ndarray,
    cells: np.ndarray,
) -> None:
    for n in range(len(hits)):
        hit = hits[n]
        reach = math.sqrt(hit[WIDTH] * hit[HEIGHT]) / size
        level = levels[count_up_to(octaves, math.log2(reach) + hit[IMAGE] * _IMAGE_SPACING)]
        cos, sin, zoom = hit[COS] * reach, hit[SIN] * reach, (level[5] + level[6]) / 2
        placed[n, 0] = (hit[X] - across * cos - down * sin) * level[5]
        placed[n, 1] = (hit[Y] - down * cos + across * sin) * level[6]
        placed[n, 2], placed[n, 3] = cos * zoom, sin * zoom
        for k in range(4):
            cells[n, k] = level[1 + k]
