"""Cutting turned and scaled windows out of a canvas, for later stages and for training alike."""

import numpy as np
import torch
from torch import Tensor

from fdtrain.kernels import kernel

FILL = 128
"""The grey of everything outside an image."""


def crop(canvas: Tensor, frames: Tensor, cells: Tensor, window: tuple[int, int]) -> Tensor:
    """Sample float windows (N, 1, h, w) bilinearly from a uint8 canvas (H, W).

    `cells` (N, 4), int64, are the left, top, width and height of the picture that each window reads.
    `frames` (N, 4) are the window's centre x, y in that picture, and the cosine and sine of its turn, both
    times the picture's pixels per window pixel.
    """
    if not canvas.is_cpu:
        return crop_in_torch(canvas, frames, cells, window)
    windows = np.empty((len(frames), 1, *window), np.float32)
    _crop(canvas.numpy(), frames.contiguous().numpy(), cells.contiguous().numpy(), windows)
    return torch.from_numpy(windows)


def crop_in_torch(canvas: Tensor, frames: Tensor, cells: Tensor, window: tuple[int, int]) -> Tensor:
    down, across = (torch.arange(side, device=canvas.device) - (side - 1) / 2 for side in window)
    centre_x, centre_y, cos, sin = frames.T[:, :, None, None]
    left, top, width, height = cells.T[:, :, None, None]
    x = centre_x - 0.5 + across * cos + down[:, None] * sin
    y = centre_y - 0.5 - across * sin + down[:, None] * cos
    column, row = x.floor().long(), y.floor().long()

    def pixels(row: Tensor, column: Tensor) -> Tensor:
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        values = canvas.take(((top + row) * canvas.shape[1] + left + column) * inside)
        return torch.where(inside, values.float(), FILL)

    upper, lower = (pixels(at, column).lerp(pixels(at, column + 1), x - column) for at in (row, row + 1))
    return upper.lerp(lower, y - row)[:, None]


@kernel
def _tent(distance: np.float32) -> np.float32:
    weight = np.float32(1) - abs(distance)
    return weight if weight > 0 else np.float32(0)


@kernel
def _first_of_pair(place: np.float32, last: np.float32) -> np.float32:
    place = place if place > 0 else np.float32(0)
    return np.floor(place if place < last else last)


@kernel
def _crop(canvas: np.ndarray, frames: np.ndarray, cells: np.ndarray, windows: np.ndarray) -> None:
    """Three passes without branches, so that all but the fetching is vectorised.

    Each sample reads the nearest 2x2 pixels inside the picture; their weights fade to 0 outside it.
    """
    rows, columns = windows.shape[2:]
    count, pitch = rows * columns, canvas.shape[1]
    one, fill = np.float32(1), np.float32(FILL)
    down, across, xs, ys = np.empty((4, count), np.float32)
    places, quads = np.empty((2, count), np.uint32)
    for k in range(count):
        down[k], across[k] = k // columns - (rows - 1) / 2, k % columns - (columns - 1) / 2
    for n in range(len(frames)):
        centre_x, centre_y = np.float32(frames[n, 0] - 0.5), np.float32(frames[n, 1] - 0.5)
        cos, sin, width, height = frames[n, 2], frames[n, 3], cells[n, 2], cells[n, 3]
        last_x, last_y = np.float32(max(width - 2, 0)), np.float32(max(height - 2, 0))
        for k in range(count):
            x, y = centre_x + across[k] * cos + down[k] * sin, centre_y - across[k] * sin + down[k] * cos
            column, row = _first_of_pair(x, last_x), _first_of_pair(y, last_y)
            xs[k], ys[k] = x - column, y - row
            places[k] = np.int32(row) * np.int32(pitch) + np.int32(column)
        picture = canvas.ravel()[cells[n, 1] * pitch + cells[n, 0] :]
        right, below = np.uint32(width > 1), np.uint32(pitch * (height > 1))
        for k in range(count):
            upper, lower = places[k], places[k] + below
            pair = picture[upper] | picture[upper + right] << 8
            quads[k] = pair | picture[lower] << 16 | picture[lower + right] << 24
        window, has_right, has_below = windows[n].ravel(), np.float32(width > 1), np.float32(height > 1)
        for k in range(count):
            a, b = np.float32(np.uint8(quads[k])) - fill, np.float32(np.uint8(quads[k] >> 8)) - fill
            c, d = np.float32(np.uint8(quads[k] >> 16)) - fill, np.float32(np.uint8(quads[k] >> 24)) - fill
            near, far = _tent(xs[k]), _tent(xs[k] - one) * has_right
            top, bottom = _tent(ys[k]), _tent(ys[k] - one) * has_below
            window[k] = fill + top * (a * near + b * far) + bottom * (c * near + d * far)
