"""Where each pyramid level lies on the canvas. Arithmetic only: no pixels are touched."""

import math
from dataclasses import dataclass, field

from fdtrain.errors import InputError

MAX_LEVEL_PIXELS = 400_000_000
# A level this much shorter than its shelf starts a new one, unless it is too small for the waste to matter.
SHELF_FILL, SMALL_LEVEL = 0.7, 64
WINDOWS_WORTH_A_CALL = 900
Region = tuple[int, int, int]
Tile = tuple[int, int, int, int]


@dataclass(frozen=True)
class Scales:
    """Which levels to build. Scale is level size over image size."""

    window: tuple[int, int]
    first: float = 1.0
    last: float = 0.0
    step: float = 1.2
    stride: int = 1
    pad: int = 0


@dataclass
class Level:
    image: int
    scale: float
    height: int
    width: int
    scanned: bool
    parent: "Level | None" = None
    """The level that this one is resized from; None for the image itself."""
    top: int = 0
    left: int = 0

    @property
    def region(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


@dataclass
class Layout:
    levels: list[Level]
    """By image, finest first."""
    height: int
    width: int
    shelves: list[Region] = field(default_factory=list)
    """The top, height and used width of each row of scanned levels. They start the canvas."""
    windows: int = 0


def _levels(image: int, height: int, width: int, scales: Scales) -> list[Level]:
    def level(scale: float, scanned: bool) -> Level:
        return Level(
            image, scale, max(int(height * scale + 1e-6), 1), max(int(width * scale + 1e-6), 1), scanned
        )

    if height < scales.window[0] and width < scales.window[1] and scales.first <= 1:
        return []
    if height * width * scales.first**2 > MAX_LEVEL_PIXELS:
        raise InputError(f"so small a min_size would enlarge a {width}x{height} image too far; raise it")
    levels, scale = [], scales.first
    while scale >= scales.last and _fits(candidate := level(scale, True), scales):
        levels.append(candidate)
        scale /= scales.step
    if not levels:
        return []
    # Unscanned halvings bridge to the first level, and give later stages sharper crops.
    scale = 1.0
    while scale == 1 or scale > levels[0].scale:
        if not any(math.isclose(scale, other.scale) for other in levels):
            levels.append(level(scale, False))
        scale /= 2
    levels.sort(key=lambda each: -each.scale)
    original = next(each for each in levels if math.isclose(each.scale, 1))
    finer: list[Level] = []
    for each in levels:
        if each is not original:
            # Fewer generations blur less, so the finest level that does not alias is the parent.
            near = (other for other in finer if _is_smooth(other.scale / each.scale))
            each.parent = next(near, finer[-1] if finer else original)
        if each.scale < 1 or each is original:
            finer.append(each)
    return levels


def _is_smooth(ratio: float) -> bool:
    """Whether bilinear shrinking weighs all pixels about alike. At 2 it averages whole blocks."""
    return ratio <= 1.6 or abs(ratio - 2) <= 0.01


def _fits(level: Level, scales: Scales) -> bool:
    height, width = scales.window
    return level.height + 2 * scales.pad >= height and level.width + 2 * scales.pad >= width


def plan(shapes: tuple[tuple[int, int], ...], scales: Scales) -> Layout:
    """Pack the levels of images of these (height, width) on shelves, each padded and on the stride's grid."""
    levels = [level for image, shape in enumerate(shapes) for level in _levels(image, *shape, scales)]

    def cell(length: int) -> int:
        return -(-(length + 2 * scales.pad) // scales.stride) * scales.stride

    area = sum(cell(level.height) * cell(level.width) for level in levels)
    width = max([cell(level.width) for level in levels] + [cell(int(math.sqrt(area) / 2))])
    layout = Layout(levels, 0, width)
    top = left = shelf_height = 0
    previous = None
    for level in sorted(levels, key=lambda each: (not each.scanned, -each.height)):
        too_short = SMALL_LEVEL < level.height < SHELF_FILL * shelf_height
        if (
            previous is None
            or left + cell(level.width) > width
            or too_short
            or level.scanned != previous.scanned
        ):
            top, left, shelf_height = top + shelf_height, 0, cell(level.height)
            if level.scanned:
                layout.shelves.append((top, shelf_height, 0))
        level.top, level.left = top + scales.pad, left + scales.pad
        left += cell(level.width)
        if level.scanned:
            layout.shelves[-1] = (top, shelf_height, left)
            rows = (level.height + 2 * scales.pad - scales.window[0]) // scales.stride + 1
            layout.windows += rows * ((level.width + 2 * scales.pad - scales.window[1]) // scales.stride + 1)
        previous = level
    layout.height = top + shelf_height
    return layout


def _joined(regions: list[Region], window: tuple[int, int], stride: int) -> list[Region]:
    """Join regions that adjoin, where the windows that this adds cost less than another call."""
    joined = regions[:1]
    for top, height, width in regions[1:]:
        upper_top, upper_height, upper_width = joined[-1]
        widest = max(width, upper_width)
        added = (upper_height + height + window[0]) * widest - upper_height * upper_width - height * width
        if top == upper_top + upper_height and added <= WINDOWS_WORTH_A_CALL * stride**2:
            joined[-1] = (upper_top, upper_height + height, widest)
        else:
            joined.append((top, height, width))
    return joined


def tiles(regions: list[Region], window: tuple[int, int], stride: int, most: int) -> list[Tile]:
    """Cut (top, height, width) regions into (top, left, height, width) tiles of about `most` windows each.

    Tiles overlap by a window less a stride, so every window lies in exactly one.
    """
    found = []
    for top, height, width in _joined(regions, window, stride):
        rows, columns = (height - window[0]) // stride + 1, (width - window[1]) // stride + 1
        across = math.ceil(columns / math.ceil(columns / (4 * math.sqrt(most))))
        down = math.ceil(rows / math.ceil(rows * across / most))
        for row in range(0, rows, down):
            for column in range(0, columns, across):
                tile_height = (min(down, rows - row) - 1) * stride + window[0]
                tile_width = (min(across, columns - column) - 1) * stride + window[1]
                found.append((top + row * stride, column * stride, tile_height, tile_width))
    return found
