"""One scorer, with all that the engine must know to feed it and to read its answer."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, Self

import torch
from torch import Tensor, nn

from fdtrain.engine.hits import CENTRE, EXTENT, TURN, sizes, turned
from fdtrain.engine.merge import Merge
from fdtrain.engine.normalise import Normaliser
from fdtrain.engine.paths import ExactPath, choose_path
from fdtrain.engine.pyramid import Pyramid
from fdtrain.engine.refine import Reading, refine
from fdtrain.errors import InputError, require_range

MAX_WINDOW_SIDE, MOST_LOOKS = 128, 8
FACE_BOX = (0.9, 1.17, 0.0, -0.03)
"""A brow-to-chin box in a window that holds the face from brow to just below the mouth."""
OUTPUT_COLUMNS = {"box": 4, "angle": 2, "landmarks": 10}
"""What a scorer's `predicts` may list after the logit. An ensemble lists "votes", one a member.

box: shifts of the centre in box sizes, then the logs of the width and height over those of the stage's box.
angle: the cosine and sine of the further turn, of any length.
landmarks: five x, y from the centre in box sizes.
"""


class Stage(nn.Module):
    """Scores windows and passes on those above its floor, each with its margin over that floor.

    `window` is (height, width). `box` places the object in it: its width and height, then its centre's
    x and y from the window's, all in window widths. Every later stage looks at the candidates of the one
    before, and also at their neighbours `shifts` window pixels away and `zooms` times the size.
    `carry` is the share of a candidate's earlier score that it keeps. With more `looks` than one, the stage
    scores its own corrected boxes again, and the margins add up.
    """

    def __init__(
        self,
        scorer: nn.Module,
        window: Sequence[int] = (20, 20),
        normalise: str = "equalise",
        box: Sequence[float] = FACE_BOX,
        merge: Merge | None = None,
        shifts: Sequence[float] = (0,),
        zooms: Sequence[float] = (1,),
        carry: float = 0.0,
        looks: int = 1,
    ) -> None:
        super().__init__()
        if len(window) != 2 or not all(
            isinstance(side, int) and 4 <= side <= MAX_WINDOW_SIDE for side in window
        ):
            raise InputError(f"window is {window}; give [height, width], each from 4 to {MAX_WINDOW_SIDE}")
        require_range("looks", looks, 1, MOST_LOOKS)
        self.scorer, self.merge, self.carry, self.looks = scorer, merge, carry, looks
        self.window = (window[0], window[1])
        if tuple(own := getattr(scorer, "window", window)) != self.window:
            raise InputError(
                f"the scorer's window is {list(own)} and its stage's {list(window)}; make them equal"
            )
        self.normaliser = Normaliser(normalise, self.window)
        self.floor = nn.Buffer(torch.zeros(()))
        self.size = math.sqrt(box[0] * box[1]) * window[1]
        """The object's size in window pixels."""
        width, height, across, down = (float(each * window[1]) for each in box)
        self.extent, self.offset = (width, height), (across, down)
        """The object's box, and its centre from the window's, in window pixels."""
        self.neighbours = [*product(shifts, shifts, zooms)]
        self.columns: dict[str, slice] = {}
        self.width = 1
        for name in getattr(scorer, "predicts", ()):
            count = len(scorer.get_buffer("floors")) if name == "votes" else OUTPUT_COLUMNS[name]
            self.columns[name] = slice(self.width, self.width + count)
            self.width += count
        shift, angle, points, votes = (
            self.columns.get(name, slice(0, 0)) for name in (*OUTPUT_COLUMNS, "votes")
        )
        self.reading = Reading(
            box=shift.start,
            angle=angle.start,
            landmarks=points.start,
            votes=votes.start,
            points=(points.stop - points.start) // 2,
            members=votes.stop - votes.start,
            width=width / self.size,
            height=height / self.size,
        )
        self._path: ExactPath | None = None

    @property
    def path(self) -> ExactPath:
        """The scorer's weights made ready for scanning. `eval()` refreshes it after they change."""
        if self._path is None:
            with torch.no_grad():
                self._path = choose_path(self.scorer, self.normaliser, self.window)
        return self._path

    def train(self, mode: bool = True) -> Self:
        self._path = None
        return super().train(mode)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._path = None
        return super()._apply(fn, recurse)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_path": None}

    def forward(self, windows: Tensor) -> Tensor:
        """The plain definition that every path equals: grey windows (N, 1, h, w) to outputs (N, C)."""
        outputs = self.scorer(self.normaliser(windows))
        return outputs[:, None] if outputs.ndim == 1 else outputs

    def place(self, pyramid: Pyramid, places: Tensor) -> tuple[Tensor, Tensor]:
        """Which windows at these canvas `places` lie within a level, and the upright candidates in those."""
        (height, width), (across, down) = self.window, self.offset
        return pyramid.locate(places, (width / 2 + across, height / 2 + down, *self.extent))

    def spread(self, hits: Tensor) -> Tensor:
        """Each candidate and its neighbours."""
        if len(self.neighbours) == 1:
            return hits
        neighbours = hits.new_tensor(self.neighbours)
        moves = turned(neighbours[None, :, :2], hits[:, TURN]) * (sizes(hits) / self.size)[:, None]
        spread = hits[:, None].repeat(1, len(neighbours), 1)
        spread[..., CENTRE] += moves
        spread[..., EXTENT] *= neighbours[:, 2:]
        return spread.flatten(0, 1)

    def cut(self, pyramid: Pyramid, hits: Tensor, window: tuple[int, int] | None = None) -> Tensor:
        """The candidates' windows of grey levels; a larger `window` adds their surroundings."""
        return pyramid.cut(hits, self.size, self.offset, window or self.window)

    def refine(self, hits: Tensor, outputs: Tensor, floor: float, again: bool = False) -> Tensor:
        """The candidates that pass, with this stage's margins and whatever else it predicts."""
        if outputs.shape[1] < self.width:  # the CPU back end reads them unchecked
            raise InputError(
                f"{type(self.scorer).__name__} returns {outputs.shape[1]} columns, and its `predicts` "
                f"needs {self.width}; return them all, the logit first"
            )
        return refine(hits, outputs, self.reading, floor, 1.0 if again else self.carry)
