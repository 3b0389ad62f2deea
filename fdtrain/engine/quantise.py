"""The weights of a rectified convolutional network as 16-bit integers.

A channel's range comes from its batch normalisation, so no data is needed. Weights are scaled so that no
sum can overflow while the inputs keep their range.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from fdtrain.engine.lanes import CHANNELS, IS_FAST
from fdtrain.models import kernels_of

CEILING, DEVIATIONS = 2**14, 64
"""An activation must stay under CEILING, which stands for so many deviations above its mean."""
MOST_WEIGHT, MOST_SUM, MOST_SHIFT = 2**15 - 1, 2**30.9, 24
_LETTERS = {nn.GroupNorm: "g", nn.BatchNorm2d: "b", nn.ReLU: "r"}


def suits(layers: nn.Sequential) -> bool:
    """Whether this CPU gains, and each convolution but the last is normalised and rectified."""

    def letter(layer: nn.Module) -> str:
        if not isinstance(layer, nn.Conv2d):
            return _LETTERS.get(type(layer), "?") if _is_plain(layer) else "?"
        square = len(set(layer.kernel_size)) == len(set(layer.stride)) == 1
        plain = square and layer.padding == (0, 0) and layer.dilation == (1, 1)
        depthwise = layer.groups == layer.in_channels == layer.out_channels
        return "?" if not plain else "c" if layer.groups == 1 else "d" if depthwise else "?"

    return IS_FAST and re.fullmatch("g?([cd]br)+c", "".join(map(letter, layers))) is not None


def _is_plain(layer: nn.Module) -> bool:
    if isinstance(layer, nn.BatchNorm2d):
        return layer.affine and layer.track_running_stats
    return not getattr(layer, "affine", False)


@dataclass
class IntegerLayer:
    shape: tuple[int, int, int, int, bool]
    """The kernel's side and stride; the channels stored for an input and an output; whether depthwise."""
    weights: np.ndarray
    """int16 (blocks of CHANNELS, taps, CHANNELS, 2)."""
    ends: np.ndarray
    """int32 (blocks, 2, CHANNELS): the biases, then the shifts."""
    steps: np.ndarray
    """What 1 stands for in each output channel."""


def quantise(convolution: nn.Conv2d, norm: Any, steps: np.ndarray, stored: int, span: int) -> IntegerLayer:
    """For input channels of these `steps`, padded to `stored`, in a range of `span` that holds 0."""
    kernels, biases = _folded(convolution, norm)
    count, side = len(kernels), kernels.shape[2]
    depthwise = convolution.groups > 1
    kernels = kernels * (steps[:, None, None, None] if depthwise else steps[:, None, None])
    # Channels lie side by side, so a kernel's row is one run of inputs, which is read in pairs.
    rows = _pad(kernels.transpose(0, 2, 3, 1), 3, 2 if depthwise else stored).reshape(count, side, -1)
    weights = _pad(rows, 2, 2).reshape(count, -1)

    most = np.maximum(weights.clip(min=0).sum(axis=1), -weights.clip(max=0).sum(axis=1)) * span + abs(biases)
    units = steps = np.maximum(abs(weights).max(axis=1) / MOST_WEIGHT, most / MOST_SUM).clip(min=1e-30)
    shifts = np.zeros(count)
    if norm is not None:
        steps = np.maximum((_array(norm.bias) + DEVIATIONS * abs(_array(norm.weight))) / CEILING, units)
        shifts = np.floor(np.log2(steps / units)).clip(max=MOST_SHIFT)
        units, biases = steps / 2**shifts, biases + steps / 2 * (shifts > 0)  # so that the shift rounds
    blocks = _padded(count) // CHANNELS
    pairs = _pad((weights / units[:, None]).round(), 0, CHANNELS).reshape(blocks, CHANNELS, -1, 2)
    ends = _pad(np.stack([(biases / units).round(), shifts]), 1, CHANNELS).reshape(2, blocks, CHANNELS)
    shape = side, convolution.stride[0], stored, _padded(count), depthwise
    return IntegerLayer(shape, pairs.swapaxes(1, 2).astype("h"), ends.swapaxes(0, 1).astype("i"), steps)


def _folded(convolution: nn.Conv2d, norm: Any) -> tuple[np.ndarray, np.ndarray]:
    kernels = _array(kernels_of(convolution))
    biases = np.zeros(len(kernels)) if convolution.bias is None else _array(convolution.bias)
    if norm is None:
        return kernels, biases
    gains = _array(norm.weight) / np.sqrt(_array(norm.running_var) + norm.eps)
    return kernels * gains[:, None, None, None], (biases - _array(norm.running_mean)) * gains + _array(
        norm.bias
    )


def _array(tensor: Any) -> np.ndarray:
    return tensor.detach().numpy().astype(float)


def _padded(channels: int) -> int:
    return math.ceil(channels / CHANNELS) * CHANNELS


def _pad(array: np.ndarray, axis: int, multiple: int) -> np.ndarray:
    return np.pad(array, [(0, -length % multiple * (n == axis)) for n, length in enumerate(array.shape)])
