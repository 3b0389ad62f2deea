"""The ways to run a scorer, on gathered windows and on every window of a tile.

A scorer is any module from normalised windows (N, 1, h, w) to logits (N,), or to (N, C) with the logit first.
It earns a faster path by offering one of:

- `filters()`, giving kernels (K, h, w), and `head(responses)` from (N, K) on: a linear map, then the rest.
- `layers`, a Sequential without padding that takes grey levels, and `stride`: it is a convolutional network.
- `dense(tile, stride)`, from a uint8 tile (H, W) to (C, rows, columns): its own scan on the CPU.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from fdtrain.engine.filters import FilterBank
from fdtrain.engine.integers import IntegerNetwork
from fdtrain.engine.normalise import Normaliser
from fdtrain.engine.quantise import suits
from fdtrain.models import CONTRAST_FLOOR

GPU_BYTES_PER_WINDOW_PIXEL = 64


def block_size(window: tuple[int, int], device: torch.device) -> int:
    """How many windows to gather at once: what a core's cache holds, or a part of the GPU's free memory."""
    pixels = window[0] * window[1]
    if device.type == "cuda":
        return max(min(torch.cuda.mem_get_info(device)[0] // (GPU_BYTES_PER_WINDOW_PIXEL * pixels), 2**20), 1)
    return max(600_000 // pixels, 1)


def _as_columns(outputs: Tensor) -> Tensor:
    return outputs[:, None] if outputs.ndim == 1 else outputs


class ExactPath:
    """Gather windows, normalise each, score them."""

    tile_windows = 2**16

    def __init__(self, scorer: Any, normaliser: Normaliser, window: tuple[int, int]) -> None:
        self.scorer, self.normaliser, self.window = scorer, normaliser, window
        self.bank = FilterBank(scorer.filters()) if hasattr(scorer, "filters") else None

    def score(self, windows: Tensor) -> Tensor:
        """Outputs (N, C) for windows of grey levels."""
        windows = self.normaliser(windows)
        return _as_columns(self.scorer.head(self.bank.apply(windows)) if self.bank else self.scorer(windows))

    def scan(self, tile: Tensor, stride: int) -> Tensor:
        """Outputs (C, rows, columns) for every window of a uint8 tile."""
        height, width = self.window
        rows, columns = (len(tile) - height) // stride + 1, (tile.shape[1] - width) // stride + 1
        band_rows = max(self._band_windows(tile.device) // columns, 1)
        tile = tile.float()
        bands = (
            tile[row * stride :][: (band_rows - 1) * stride + height] for row in range(0, rows, band_rows)
        )
        return torch.cat([self._scan_band(band, stride) for band in bands]).T.unflatten(1, (rows, columns))

    def _band_windows(self, device: torch.device) -> int:
        return block_size(self.window, device)

    def _scan_band(self, band: Tensor, stride: int) -> Tensor:
        height, width = self.window
        # With windows as columns, the copy and all that follows run along the image's rows.
        columns = band.unfold(0, height, stride).unfold(1, width, stride).permute(2, 3, 0, 1).contiguous()
        return self.score(columns.flatten(2).permute(2, 0, 1)[:, None])


class FoldedPath(ExactPath):
    """Slide the scorer's filters over the tile, then take out each window's plane and contrast.

    With B the lighting basis and a = mean(B x) a window's plane, the filters see (W x - W Bᵀ a) / contrast,
    and contrast² = mean(x²) - |a|². Every term is a convolution.
    """

    def __init__(self, scorer: Any, normaliser: Normaliser, window: tuple[int, int]) -> None:
        super().__init__(scorer, normaliser, window)
        self.planes = FilterBank((normaliser.basis * normaliser.average).unflatten(1, window))
        self.average = FilterBank(normaliser.average.view(1, *window))
        self.plane_responses = scorer.filters().flatten(1) @ normaliser.basis.T

    def _band_windows(self, device: torch.device) -> int:
        return 4 * block_size(self.window, device)

    def _scan_band(self, band: Tensor, stride: int) -> Tensor:
        assert self.bank is not None
        band = band - band.mean()  # smaller sums lose less to rounding
        planes = self.planes.slide(band, stride).flatten(1)
        variance = self.average.slide(band * band, stride).flatten() - planes.square().sum(dim=0)
        responses = self.bank.slide(band, stride).flatten(1).addmm_(self.plane_responses, planes, alpha=-1)
        return _as_columns(self.scorer.head(responses.mul_(variance.add_(CONTRAST_FLOOR**2).rsqrt_()).T))


class OwnPath(ExactPath):
    def scan(self, tile: Tensor, stride: int) -> Tensor:
        return self.scorer.dense(tile, stride)


class ConvolutionalPath(ExactPath):
    """Run the whole network over the tile: on a CPU in 16-bit integers, or else by ONNX Runtime."""

    tile_windows = 2**13

    def __init__(self, scorer: Any, normaliser: Normaliser, window: tuple[int, int]) -> None:
        super().__init__(scorer, normaliser, window)
        fits = normaliser.basis.is_cpu and suits(scorer.layers)
        self.integers = IntegerNetwork(scorer.layers) if fits else None

    def network(self, pixels: Tensor) -> Tensor:
        if pixels.is_cpu:
            outputs = self.integers(pixels.numpy()) if self.integers else None
            return self._in_onnx(pixels) if outputs is None else torch.from_numpy(outputs)
        # Grey levels are exact in half precision, and its 11 bits are as many as TF32 convolutions keep.
        with torch.autocast(pixels.device.type, torch.float16, enabled=pixels.is_cuda):
            return self.scorer.layers(pixels.float()).float()

    @cached_property
    def _in_onnx(self) -> Callable[[Tensor], Tensor]:
        from fdtrain.engine.graphs import compile_layers

        return compile_layers(self.scorer.layers)

    def score(self, windows: Tensor) -> Tensor:
        return self.network(windows).flatten(1)

    def scan(self, tile: Tensor, stride: int) -> Tensor:
        own = self.scorer.stride
        if stride == own:
            return self.network(tile[None, None])[0]
        # Any other stride is stitched from shifted scans.
        fine = math.gcd(stride, own)
        rows, columns = (
            (side - window) // fine + 1 for side, window in zip(tile.shape, self.window, strict=True)
        )
        shifts = own // fine
        stitched = None
        for row in range(min(shifts, rows)):
            for column in range(min(shifts, columns)):
                part = self.network(tile[None, None, row * fine :, column * fine :])[0]
                stitched = part.new_empty(len(part), rows, columns) if stitched is None else stitched
                stitched[:, row::shifts, column::shifts] = part
        assert stitched is not None
        return stitched[:, :: stride // fine, :: stride // fine]


def choose_path(scorer: Any, normaliser: Normaliser, window: tuple[int, int]) -> ExactPath:
    if hasattr(scorer, "dense") and normaliser.kind == "none" and normaliser.basis.is_cpu:
        return OwnPath(scorer, normaliser, window)
    if hasattr(scorer, "layers") and hasattr(scorer, "stride") and normaliser.kind == "none":
        return ConvolutionalPath(scorer, normaliser, window)
    if hasattr(scorer, "filters") and normaliser.folds:
        return FoldedPath(scorer, normaliser, window)
    return ExactPath(scorer, normaliser, window)
