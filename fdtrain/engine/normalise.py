"""Per-window lighting correction. The same modules serve training and scanning."""

import numpy as np
import torch
from torch import Tensor, nn

from fdtrain.errors import InputError, suggest
from fdtrain.kernels import kernel
from fdtrain.models import CONTRAST_FLOOR

KINDS = ("equalise", "plane", "standardise", "scale", "none")
GREY_LEVELS = 256
_LANES = 64


def oval(window: tuple[int, int]) -> Tensor:
    """Which pixels (h, w) the lighting is estimated from: all but the corners, where background shows."""
    down, across = ((torch.arange(side) - (side - 1) / 2) / (side / 2) for side in window)
    return down[:, None] ** 2 + across**2 <= 1.1


class Normaliser(nn.Module):
    """Turn windows (N, 1, h, w) of grey levels 0 to 255 into a scorer's input.

    - `equalise`: subtract the best plane, then equalise the histogram into [-1, 1], as Rowley and Sung do.
    - `plane`: subtract the best plane and divide by the remaining contrast.
    - `standardise`: subtract the mean and divide by the deviation, over the whole window.
    - `scale`: map to [-1, 1].
    - `none`: grey levels as they are, for a scorer that corrects them itself.
    """

    def __init__(self, kind: str, window: tuple[int, int]) -> None:
        super().__init__()
        if kind not in KINDS:
            raise InputError(f"there is no normalisation '{kind}'; {suggest(str(kind), KINDS)}")
        self.kind = kind
        whole = kind == "standardise"
        mask = (torch.ones(window) if whole else oval(window)).flatten().float()
        down, across = torch.meshgrid(
            *(torch.arange(side) - (side - 1) / 2 for side in window), indexing="ij"
        )
        basis = torch.stack([torch.ones(window), across, down]).flatten(1)[: 1 if whole else 3]
        # The mask is symmetric, so these are already orthogonal over it; scale them to a mean square of 1.
        self.average = nn.Buffer(mask / mask.sum(), persistent=False)
        self.basis = nn.Buffer(basis / (basis**2 @ self.average).sqrt()[:, None], persistent=False)

    @property
    def folds(self) -> bool:
        """Whether it can be folded into a convolution."""
        return self.kind in ("plane", "standardise")

    def forward(self, windows: Tensor) -> Tensor:
        if self.kind == "none":
            return windows
        if self.kind == "scale":
            return windows / 127.5 - 1
        if self.kind == "equalise" and windows.is_cpu and not torch.compiler.is_exporting():
            columns = windows.flatten(1).T.contiguous().numpy()
            equalised = np.empty_like(columns)
            _equalise(columns, self.basis.numpy(), self.average.numpy(), equalised)
            return torch.from_numpy(equalised).T.unflatten(1, windows.shape[1:])
        with torch.autocast(windows.device.type, enabled=False):
            return self.in_torch(windows)

    def in_torch(self, windows: Tensor) -> Tensor:
        pixels = windows.flatten(1)
        residual = pixels - pixels @ (self.basis * self.average).T @ self.basis
        if self.folds:
            contrast = (residual.square() @ self.average + CONTRAST_FLOOR**2).sqrt()
            return (residual / contrast[:, None]).view(windows.shape)
        bins = (residual + (GREY_LEVELS + 1) / 2).clamp(0, GREY_LEVELS - 1).long()
        shares = pixels.new_zeros(pixels.shape[0], GREY_LEVELS).scatter_add(
            1, bins, self.average.expand_as(pixels)
        )
        # A level maps to the middle of its share, so a flat window becomes 0.
        return (2 * shares.cumsum(1) - shares - 1).gather(1, bins).view(windows.shape)


@kernel
def _equalise(columns: np.ndarray, basis: np.ndarray, average: np.ndarray, equalised: np.ndarray) -> None:
    """Windows are columns, so all but the counting and the look-up is vectorised across them."""
    pixels, count = columns.shape
    share = average.max()
    plane = np.empty((3, _LANES), np.float32)
    slots = np.empty((pixels, _LANES), np.uint16)
    counts = np.empty(GREY_LEVELS * _LANES, np.uint16)
    table = np.empty(GREY_LEVELS * _LANES, np.int16)
    below = np.empty(_LANES, np.int16)
    level, slope_x, slope_y = plane[0], plane[1], plane[2]
    for start in range(0, count, _LANES):
        lanes = min(_LANES, count - start)
        plane[:] = 0
        for p in range(pixels):
            if average[p] > 0:
                row = columns[p, start:]
                along_x, along_y = basis[1, p] * share, basis[2, p] * share
                for n in range(lanes):
                    level[n] += row[n] * share
                    slope_x[n] += row[n] * along_x
                    slope_y[n] += row[n] * along_y
        counts[:] = 0
        for p in range(pixels):
            row, slot, x, y = columns[p, start:], slots[p], basis[1, p], basis[2, p]
            for n in range(lanes):
                grey = row[n] - level[n] - slope_x[n] * x - slope_y[n] * y + np.float32((GREY_LEVELS + 1) / 2)
                grey = grey if grey > 0 else np.float32(0)
                grey = grey if grey < GREY_LEVELS - 1 else np.float32(GREY_LEVELS - 1)
                slot[n] = np.int32(grey) * _LANES + n
            if average[p] > 0:
                for n in range(lanes):
                    counts[slot[n]] += 1
        below[:] = 0
        for grey_level in range(GREY_LEVELS):
            here, mapped = counts[grey_level * _LANES :], table[grey_level * _LANES :]
            for n in range(lanes):
                mapped[n] = 2 * below[n] + here[n]
                below[n] += here[n]
        for p in range(pixels):
            row, slot = equalised[p, start:], slots[p]
            for n in range(lanes):
                row[n] = np.float32(table[slot[n]]) * share - np.float32(1)
