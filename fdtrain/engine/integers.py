"""Running a rectified convolutional network in 16-bit integers: its fastest back end on an x86 CPU."""

import math

import numpy as np
from torch import nn

from fdtrain.engine.lanes import CHANNELS, PLACES, convolve, convolve_depthwise
from fdtrain.engine.quantise import CEILING, quantise
from fdtrain.errors import InputError
from fdtrain.kernels import kernel

# Whole grey levels stay exact. No pixel of a standardised window lies 64 deviations from its mean.
GREY_GAIN, STANDARDISED_GAIN = 2.0**6, 2.0**8


class IntegerNetwork:
    """The `layers` that `quantise.suits` accepts, in evaluation mode."""

    def __init__(self, layers: nn.Sequential) -> None:
        self.least_variance = layers[0].eps if isinstance(layers[0], nn.GroupNorm) else 0.0
        self.gain, span = (STANDARDISED_GAIN, 2 * CEILING) if self.least_variance else (GREY_GAIN, CEILING)
        convolutions = [layer for layer in layers if isinstance(layer, nn.Conv2d)]
        norms = [layer for layer in layers if isinstance(layer, nn.BatchNorm2d)]
        steps, stored, self.layers = np.full(1, 1 / self.gain), 1, []
        for convolution, norm in zip(convolutions, [*norms, None], strict=True):
            self.layers.append(quantise(convolution, norm, steps, stored, span))
            steps, stored, span = self.layers[-1].steps, self.layers[-1].shape[3], CEILING
        self.most_taps = max(layer.weights.shape[1] for layer in self.layers)
        self.steps = steps.astype(np.float32)
        self.tables = (
            np.array([layer.shape for layer in self.layers], np.int64),
            np.concatenate([layer.weights.ravel() for layer in self.layers]),
            np.concatenate([layer.ends.ravel() for layer in self.layers]),
        )

    def __call__(self, pixels: np.ndarray) -> np.ndarray | None:
        """Outputs (N, C, rows, columns) for grey levels (N, 1, H, W); None if an activation overflows."""
        count, _, rows, columns = pixels.shape
        group, room, places = min(count, PLACES), 0, []
        for layer in self.layers:
            side, stride, inputs, pitch, _ = layer.shape
            room = max(room, (group * rows * columns + PLACES) * inputs)
            rows, columns = (rows - side) // stride + 1, (columns - side) // stride + 1
            if min(rows, columns) < 1:  # the kernel reads memory unchecked
                raise InputError(f"the layers need more than {pixels.shape[2:]} pixels; enlarge the window")
            places.append(group * rows * columns + PLACES)
        outputs = np.empty((count, len(self.steps), rows * columns), np.float32)
        # Allocated here, since Numba takes long to compile each kind of allocation.
        scratch = np.empty((2, room), np.int16), np.empty(places[-1] * pitch, np.int32)
        offsets = np.empty(places[0], np.int64), np.empty(self.most_taps, np.int64)
        pictures = np.ascontiguousarray(pixels, np.float32).reshape(count, -1), pixels.shape[3]
        seen = _run(
            *pictures, self.gain, self.least_variance, *self.tables, self.steps, *scratch, *offsets, outputs
        )
        return outputs.reshape(count, -1, rows, columns) if seen < CEILING else None


@kernel(fastmath={"contract", "reassoc"}, no_cpython_wrapper=True)
def _to_integers(pixels: np.ndarray, gain: float, least_variance: float, integers: np.ndarray) -> None:
    mean, scale = np.float32(0), np.float32(gain)
    if least_variance > 0:
        squares = np.float32(0)
        for k in range(len(pixels)):
            mean += pixels[k]
        mean /= np.float32(len(pixels))
        for k in range(len(pixels)):
            squares += (pixels[k] - mean) * (pixels[k] - mean)
        scale = np.float32(gain / math.sqrt(squares / len(pixels) + least_variance))
    for k in range(len(pixels)):
        integers[k] = np.int32(np.rint((pixels[k] - mean) * scale))


@kernel
def _run(
    pictures: np.ndarray,
    width: int,
    gain: float,
    least_variance: float,
    shapes: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    steps: np.ndarray,
    activations: np.ndarray,
    sums: np.ndarray,
    starts: np.ndarray,
    taps: np.ndarray,
    outputs: np.ndarray,
) -> int:
    """A few pictures at a time go through all the layers, so that their activations stay in the cache."""
    count, area = pictures.shape
    seen = 0
    for first in range(0, count, PLACES):
        group = min(PLACES, count - first)
        for n in range(group):
            _to_integers(pictures[first + n], gain, least_variance, activations[0, n * area :])
        rows, columns, next_weight, next_end, pitch = area // width, width, 0, 0, 0
        for layer in range(len(shapes)):
            side, stride, inputs, pitch, depthwise = shapes[layer]
            down, across = (rows - side) // stride + 1, (columns - side) // stride + 1
            places = tap_count = 0
            for n in range(group):
                for y in range(down):
                    for x in range(across):
                        starts[np.uint64(places + x)] = (
                            (n * rows + y * stride) * columns + x * stride
                        ) * inputs
                    places += across
            while places % PLACES:
                starts[places] = 0
                places += 1
            for y in range(side):
                for x in range(0, side * inputs, inputs if depthwise else 2):
                    taps[tap_count] = y * columns * inputs + x
                    tap_count += 1
            at, reach = starts[:places], taps[:tap_count]
            for channel in range(0, pitch, CHANNELS):
                source, target = (
                    activations[layer % 2, channel * depthwise :],
                    activations[1 - layer % 2, channel:],
                )
                factors, own_ends = weights[next_weight:], ends[next_end:]
                if layer == len(shapes) - 1:
                    convolve(source, at, reach, factors, own_ends, sums[channel:], pitch)
                elif depthwise:
                    seen |= convolve_depthwise(source, at, reach, factors, own_ends, target, pitch)
                else:
                    seen |= convolve(source, at, reach, factors, own_ends, target, pitch)
                next_weight, next_end = next_weight + 2 * CHANNELS * tap_count, next_end + 2 * CHANNELS
            rows, columns = down, across
        for n in range(group):
            for channel in range(len(steps)):
                start, step = n * rows * columns * pitch + channel, steps[channel]
                for k in range(rows * columns):
                    outputs[first + n, channel, k] = np.float32(sums[np.uint64(start + k * pitch)]) * step
    return seen
