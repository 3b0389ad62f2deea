"""Running one stage: over every window of a pyramid, or over the candidates of the stage before."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fdtrain.engine.hits import EXTRA
from fdtrain.engine.layout import Tile, tiles
from fdtrain.engine.paths import block_size
from fdtrain.engine.pyramid import Pyramid
from fdtrain.engine.stage import Stage
from fdtrain.engine.threads import parallel_map, thread_count
from fdtrain.kernels import kernel

# Less work than this is done sooner than another thread wakes.
LEAST_WINDOWS_TO_SHARE, LEAST_PIXELS_TO_SHARE = 6000, 22_000
MOST_WINDOWS_A_TASK = 2**17
GPU_TILE_WINDOWS = 2**23


def scan(pyramid: Pyramid, stage: Stage, floor: float, then: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Score every window. Each batch of candidates above `floor` and their outputs goes through `then`."""
    layout, canvas, stride = pyramid.layout, pyramid.canvas, pyramid.scales.stride
    if not layout.shelves:
        nothing = canvas.new_zeros((0, EXTRA), dtype=torch.float32)
        return then(nothing, _no_outputs(stage))
    path = stage.path
    if canvas.is_cpu:
        pieces = tiles(layout.shelves, stage.window, stride, path.tile_windows)
    else:
        whole = (0, sum(height for _, height, _ in layout.shelves), layout.width)
        pieces = tiles([whole], stage.window, stride, GPU_TILE_WINDOWS)

    def search(tile: Tile) -> tuple[Tensor, Tensor]:
        top, left, height, width = tile
        return _above(
            path.scan(canvas[top : top + height, left : left + width], stride), floor, left, top, stride
        )

    def pass_on(found: list[tuple[Tensor, Tensor]]) -> Tensor:
        places, outputs = (_joined(list(column)) for column in zip(*found, strict=True))
        rows, hits = stage.place(pyramid, places)
        return then(hits, outputs.index_select(0, rows))

    if layout.windows < LEAST_WINDOWS_TO_SHARE:
        return pass_on([search(tile) for tile in pieces])
    if layout.windows <= MOST_WINDOWS_A_TASK:
        # Threads would lose more in waiting for the GIL than they gain on the many small steps that follow.
        return pass_on(parallel_map(search, pieces, canvas.device))
    tasks = _deal(
        pieces, min(max(math.ceil(layout.windows / MOST_WINDOWS_A_TASK), thread_count()), len(pieces))
    )
    return _joined(parallel_map(lambda task: pass_on([search(tile) for tile in task]), tasks, canvas.device))


def _above(scores: Tensor, floor: float, left: int, top: int, stride: int) -> tuple[Tensor, Tensor]:
    """The canvas places (N, 2) and outputs (N, C) of a tile's windows that pass."""
    if not scores.is_cpu:
        rows, columns = torch.where(scores[0] > floor)
        return torch.stack([columns * stride + left, rows * stride + top], 1), scores[:, rows, columns].T
    table = np.ascontiguousarray(scores.numpy(), np.float32)
    places, outputs = (
        np.empty((table[0].size, 2), np.int64),
        np.empty((table[0].size, len(table)), np.float32),
    )
    count = _pick(table, floor, left, top, stride, places, outputs)
    return torch.from_numpy(places[:count].copy()), torch.from_numpy(outputs[:count].copy())


@kernel
def _pick(
    table: np.ndarray, floor: float, left: int, top: int, stride: int, places: np.ndarray, outputs: np.ndarray
) -> int:
    count = 0
    for row in range(table.shape[1]):
        for column in range(table.shape[2]):
            if table[0, row, column] > floor:
                places[count, 0], places[count, 1] = column * stride + left, row * stride + top
                for k in range(len(table)):
                    outputs[count, k] = table[k, row, column]
                count += 1
    return count


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _deal(pieces: list[Tile], count: int) -> list[list[Tile]]:
    """Cut the list of tiles into `count` runs of about equal area."""
    total, done = sum(height * width for _, _, height, width in pieces), 0
    tasks: list[list[Tile]] = [[] for _ in range(count)]
    for piece in pieces:
        area = piece[2] * piece[3]
        tasks[int((done + area / 2) * count / total)].append(piece)
        done += area
    return [task for task in tasks if task]


def score_candidates(pyramid: Pyramid, stage: Stage, hits: Tensor) -> Tensor:
    """The stage's outputs (N, C) for one or more candidates."""
    count, path = hits.shape[0], stage.path
    least = LEAST_PIXELS_TO_SHARE // (stage.window[0] * stage.window[1])
    share = max(math.ceil(count / thread_count()), least, 1) if hits.is_cpu else count
    share = min(share, block_size(stage.window, hits.device))
    blocks = hits.split(share) if share < count else [hits]
    return _joined(parallel_map(lambda block: path.score(stage.cut(pyramid, block)), blocks, hits.device))


def verify(pyramid: Pyramid, stage: Stage, hits: Tensor, floor: float, again: bool = False) -> Tensor:
    hits = stage.spread(hits)
    outputs = score_candidates(pyramid, stage, hits) if hits.shape[0] else _no_outputs(stage)
    return stage.refine(hits, outputs, floor, again)


def _no_outputs(stage: Stage) -> Tensor:
    """Scorers need not cope with an empty batch, but the table must keep its width."""
    return stage.floor.new_zeros(0, stage.width)
