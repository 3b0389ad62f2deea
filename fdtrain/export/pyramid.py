"""The engine's pyramid and crops as ONNX.

The arithmetic is OpenCV's fixed point, step by step. ONNX's own `Resize` differs by a grey level here and
there, which is enough to move windows across a floor and so change the merged boxes.
"""

import math

import numpy as np

from fdtrain.engine.atlas import SCALE_SLACK
from fdtrain.engine.crop import FILL
from fdtrain.engine.layout import MAX_LEVEL_PIXELS, Scales, plan
from fdtrain.export.program import Value, join
from fdtrain.images import MAX_PIXELS

GREY_WEIGHTS = np.array([[9798, 19235, 3735]]) / 2**15
WEIGHT_STEPS = 2048


def to_grey(image: Value) -> Value:
    """uint8 RGB (H, W, 3) to grey (H, W)."""
    # With the rows last, the sum over the channels runs along memory.
    columns = image.reshape(0, -1).transpose().to(np.float32)
    columns = columns.op("Reshape", join([image.program.value([-1, 3], np.int64), image.shape.part(0, 1)], 0))
    grey = image.program.value(GREY_WEIGHTS).op("MatMul", columns).reshape(0, -1)
    return (grey + 0.5).to(np.uint8).transpose()


def resize(pixels: Value, shape: Value) -> Value:
    """Bilinear. Each pass blends whole rows, since gathering single pixels is slow."""
    left, right = _weighted_rows(pixels.transpose(), shape[1], 1 / 16)
    upper, lower = _weighted_rows((left + right).floor().transpose(), shape[0], 1 / 2**16)
    return ((upper.floor() + lower.floor()) * 0.25 + 0.5).to(np.uint8)


def _weighted_rows(pixels: Value, wanted: Value, gain: float) -> tuple[Value, Value]:
    """The two rows that each of `wanted` new ones lies between, times their weights."""
    rows, wanted = pixels.length, wanted.to(np.float64)
    places = ((wanted.range() + 0.5) * (rows.to(np.float64) / wanted) - 0.5).to(np.float32)
    whole = places.floor()
    weight = ((places - whole) * WEIGHT_STEPS).op("Round").unsqueeze(1)
    before = whole.to(np.int64)
    return (
        pixels[before.at_least(0)].to(np.float32) * ((weight - WEIGHT_STEPS) * -gain),
        pixels[(before + 1).at_most(rows - 1)].to(np.float32) * (weight * gain),
    )


class Pyramid:
    """The levels of a grey image, each with a grey border, end to end in `pixels`. Pairs are (y, x)."""

    def __init__(self, grey: Value, scales: Scales) -> None:
        program = self.program = grey.program
        # Every image has the levels of the largest, as far as they hold a window.
        side = int(min(math.sqrt(MAX_PIXELS), math.sqrt(MAX_LEVEL_PIXELS) / scales.first - 1))
        levels = sorted(plan(((side, side),), scales).levels, key=lambda each: each.parent is not None)
        factors = np.array([each.scale for each in levels])
        shapes = grey.shape.to(np.float64) * factors[:, None] + 1e-6
        shapes = shapes.to(np.int64).at_least(1)
        room = shapes + (2 * scales.pad - np.array(scales.window))
        scanned = (room.reduce("Min", 1) >= 0) & program.value([each.scanned for each in levels], np.bool_)
        if scales.first <= 1:
            scanned &= (grey.shape - scales.window).reduce("Max") >= 0
        self.count = (scanned.to(np.int64) * np.arange(len(levels))).reduce("Max") + 1
        self.windows = (room / scales.stride + 1) * scanned.to(np.int64).unsqueeze(1)
        """How many windows each level has, down and across."""
        self.zooms = shapes.to(np.float32) / grey.shape.to(np.float32)
        self.border = max(scales.pad, 1)

        self._shapes = shapes
        self._sharp_beyond = program.value(1 / (factors * SCALE_SLACK)).part(0, self.count)
        parents = program.value([levels.index(each.parent) for each in levels[1:] if each.parent], np.int64)

        def bordered(level: Value) -> Value:
            return level.op("Pad", [self.border] * 4, np.uint8(FILL))

        def add_level(n: Value, plain: Value, framed: Value, flat: Value) -> list[Value]:
            level = resize(plain[parents[n]], shapes[n + 1])
            with_border = bordered(level)
            return [plain.append(level), framed.append(with_border), flat.append(with_border.reshape(-1))]

        first = bordered(grey)
        start = [grey.as_list(), first.as_list(), first.reshape(-1).as_list()]
        _, self.levels, flat = program.loop(self.count - 1, start, add_level)
        self.pixels = flat.op("ConcatFromSequence", axis=0)

    def cut(self, centres: Value, reach: Value, window: tuple[int, int]) -> Value:
        """Upright windows (N, 1, h, w) at `centres` (N, 2: x, y), with pixels `reach` (N, 1) apart."""
        limits = self._sharp_beyond
        # The coarsest level that is sharp enough, or else the finest.
        levels = (reach > limits).where(limits, limits * -1).op("ArgMax", axis=1, keepdims=0, gives=np.int64)
        framed = self._shapes + 2 * self.border
        starts = framed.reduce("Prod", 1).op("CumSum", 0, exclusive=1)[levels].to(np.int32).unsqueeze(1)
        shapes, zooms = self._shapes[levels].to(np.float32), self.zooms[levels]
        pitch = framed[levels].part(1, axis=1).to(np.int32)
        step = reach * zooms.reduce("Mean", 1, keep=True)

        def taps(axis: int) -> tuple[list[Value], Value]:
            own, side = slice(axis, axis + 1), window[axis]
            middle = centres.columns(slice(1 - axis, 2 - axis)) * zooms.columns(own) - 0.5
            places = middle + step * (np.arange(side) - (side - 1) / 2)
            whole = places.floor()
            inside = [(whole + n).at_least(-1).at_most(shapes.columns(own)) + self.border for n in (0, 1)]
            return [each.to(np.int32) for each in inside], places - whole

        (rows, down), (columns, across) = taps(0), taps(1)
        # With the windows last, every operation below runs along them.
        rows = [(each * pitch + starts).transpose().unsqueeze(1) for each in rows]
        columns = [each.transpose() for each in columns]

        def read(row: Value, column: Value) -> Value:
            places = row + column
            return (
                self.pixels.op("GatherElements", places.reshape(-1))
                .op("Reshape", places.shape)
                .to(np.float32)
            )

        def blend(first: Value, second: Value, share: Value) -> Value:
            return first + (second - first) * share

        across = across.transpose()
        upper, lower = (blend(read(row, columns[0]), read(row, columns[1]), across) for row in rows)
        windows = blend(upper, lower, down.transpose().unsqueeze(1))
        return windows.reshape(window[0] * window[1], -1).transpose().reshape(-1, 1, *window)
