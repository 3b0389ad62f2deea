"""A pyramid of only the windows that lie within a mask."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fdtrain.engine.layout import Layout
from fdtrain.engine.pyramid import Pyramid
from fdtrain.kernels import kernel

MIDDLE = 0.6  # the part of a window's side over which its share of the mask is taken
BAND = 6  # the strip's height, in cells


class GatedPyramid(Pyramid):
    """The windows of `whole` whose middle is `share` or more within their image's mask, of any resolution.

    Many small scans would cost as much as they save. So the wanted pieces of `whole` are laid side by side
    in one long strip, which stands in for its canvas.
    """

    def __init__(self, whole: Pyramid, masks: Sequence[np.ndarray], share: float) -> None:
        self.whole, self.scales = whole, whole.scales
        (height, width), stride = self.scales.window, self.scales.stride
        # Windows are let through in square cells, about a fifth of a window wide.
        self.cell = cell = stride * math.ceil(min(height, width) / 5 / stride)
        band = cell * BAND
        # The last window of a run reaches this many cells further.
        reach = math.ceil((width - stride) / cell)
        rows, columns = (
            math.ceil(whole.layout.height / band),
            math.ceil(whole.layout.width / cell) + reach + 1,
        )
        wanted = np.zeros(((rows + 1) * band // cell, columns), np.uint8)
        for image, mask in enumerate(masks):
            own = [each for each in whole.layout.levels if each.scanned and each.image == image]
            levels = np.array([(each.top, each.left, each.height, each.width) for each in own], np.int64)
            _mark(
                wanted,
                levels.reshape(-1, 4),
                cv2.integral(mask.view(np.uint8)),
                height,
                width,
                self.scales.pad,
                cell,
                stride,
                share,
            )
        needed = wanted.reshape(rows + 1, -1, columns).max(axis=1)
        needed = cv2.dilate(needed, np.ones((1, reach + 1), np.uint8), anchor=(reach, 0))
        bands, edges = np.nonzero(np.diff(needed, prepend=np.uint8(0)))
        tops, lefts, rights = bands[::2] * band, edges[::2] * cell, edges[1::2] * cell
        tall = band - stride + height
        padded = F.pad(whole.canvas, (0, columns * cell - whole.layout.width, 0, tall))
        runs = zip(tops.tolist(), lefts.tolist(), rights.tolist(), strict=True)
        self.canvas = torch.cat(
            [padded.new_zeros(tall, 0), *(padded[y : y + tall, a:b] for y, a, b in runs)], dim=1
        )
        long = self.canvas.shape[1]
        self.layout = Layout([], tall, long, [(0, tall, long)] if long else [], band * long // stride**2)
        starts = np.cumsum(rights - lefts) - (rights - lefts)
        tables = (wanted.view(bool), starts[1:], np.column_stack([lefts - starts, tops]))
        self.wanted, self.starts, self.shifts = (
            torch.from_numpy(table).to(padded.device) for table in tables
        )

    def locate(self, places: Tensor, box: Sequence[float]) -> tuple[Tensor, Tensor]:
        places = places + self.shifts[torch.bucketize(places[:, 0].contiguous(), self.starts, right=True)]
        # A window across two pieces starts in a cell that is not wanted, and may lie below the last level.
        wanted = self.wanted[places[:, 1] // self.cell, places[:, 0] // self.cell]
        wanted &= places[:, 1] < sum(height for _, height, _ in self.whole.layout.shelves)
        wanted &= places[:, 0] < self.whole.layout.width
        rows = wanted.nonzero()[:, 0]
        inside, hits = self.whole.locate(places[rows], box)
        return rows[inside], hits

    def cut(self, hits: Tensor, size: float, offset: tuple[float, float], window: tuple[int, int]) -> Tensor:
        return self.whole.cut(hits, size, offset, window)


@kernel
def _mark(
    wanted: np.ndarray,
    levels: np.ndarray,
    sums: np.ndarray,
    height: int,
    width: int,
    pad: int,
    cell: int,
    stride: int,
    share: float,
) -> None:
    """Set the cells of each level (top, left, height, width) by the integral image of its mask."""

    def spans(start: int, length: int, window: int, extent: int) -> tuple[int, np.ndarray, np.ndarray]:
        first = (start - pad) // cell
        cells = np.arange(first, (start + length + pad - window) // cell + 1)
        middles, zoom = cells * cell + (cell - stride + window) / 2 - start, extent / length
        low = np.clip(((middles - MIDDLE * window / 2) * zoom + 0.5).astype(np.int64), 0, extent - 1)
        high = np.clip(((middles + MIDDLE * window / 2) * zoom + 0.5).astype(np.int64), 0, extent)
        return first, low, np.maximum(high, low + 1)

    for level in levels:
        row, tops, bottoms = spans(level[0], level[2], height, sums.shape[0] - 1)
        column, lefts, rights = spans(level[1], level[3], width, sums.shape[1] - 1)
        for y in range(len(tops)):
            above, below, least = sums[tops[y]], sums[bottoms[y]], share * (bottoms[y] - tops[y])
            for x in range(len(lefts)):
                held = below[rights[x]] - below[lefts[x]] - above[rights[x]] + above[lefts[x]]
                wanted[row + y, column + x] |= held >= least * (rights[x] - lefts[x])
