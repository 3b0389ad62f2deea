"""What the methods that find a face from its parts share: the walk over scales, and the merging."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from fdtrain.engine.detections import Detections, squash
from fdtrain.engine.detector import Detector, Search
from fdtrain.engine.hits import CENTRE, EXTENT, EXTRA, SCORE, corners
from fdtrain.engine.merge import Merge
from fdtrain.errors import InputError
from fdtrain.features.toolkit.procrustes import as_points
from fdtrain.features.toolkit.sampling import rescale
from fdtrain.geometry import BOX_HEIGHT, BOX_LIFT, BOX_SIZE, BOX_WIDTH

FACE = 32
"""The size of the faces that a method seeks in one level: eye distance plus eyes to mouth, in pixels."""
MOST_ENLARGEMENT = 2.0
# A level is searched in tiles, so that memory is bounded and time grows with the area.
TILE, TILE_MARGIN = 320, 3 * FACE // 2
MOST_A_TILE = 30
LEAST_CONTRAST = 4
HALF_SCORE = 10.0


class Candidates(NamedTuple):
    """Possible faces in one level, each field (N,). Evidence is on the scale of log odds."""

    centres: np.ndarray
    """Complex: midway between the eyes' midpoint and the mouth."""
    sizes: np.ndarray
    evidence: np.ndarray

    @classmethod
    def of_parts(
        cls, left: np.ndarray, right: np.ndarray, mouth: np.ndarray, evidence: np.ndarray
    ) -> "Candidates":
        middle = (left + right) / 2
        return cls((middle + mouth) / 2, np.abs(right - left) + np.abs(mouth - middle), evidence)

    @classmethod
    def at(cls, centres: np.ndarray, evidence: np.ndarray) -> "Candidates":
        """Faces of the level's own size."""
        return cls(centres, np.full(len(centres), FACE), evidence)


class PartFinder(Detector):
    """Runs `search` on each level of a pyramid.

    These are methods for portraits: unless a call gives `min_size`, they seek faces from `smallest` times the
    image's own size (the square root of its area) upwards.
    """

    def __init__(self, smallest: float = 0.125, pyramid_step: float = 1.2) -> None:
        super().__init__()
        if not 0 <= smallest <= 1:
            raise InputError(f"smallest is {smallest}; give a share of the image's size, from 0 to 1")
        self.smallest, self.pyramid_step = smallest, pyramid_step
        Search(pyramid_step=pyramid_step)  # refuses a step that would never end
        self.merge = Merge(iou=0.6, evidence="max")

    def search(self, level: np.ndarray) -> Candidates:
        """The faces of about FACE pixels in a float32 image from `read`."""
        raise NotImplementedError

    def find(self, images: Sequence[np.ndarray], search: Search) -> list[Detections]:
        return [self._find(image, search) for image in images]

    def _find(self, image: np.ndarray, search: Search) -> Detections:
        tables = [np.zeros((0, EXTRA), np.float32)]
        for factor, level in self._levels(image, search):
            for centres, sizes, evidence in self._search_tiles(level):
                table = np.zeros((len(sizes), EXTRA), np.float32)
                table[:, SCORE] = _positive(evidence)
                table[:, CENTRE] = as_points(centres - 1j * BOX_LIFT * sizes) / factor
                table[:, EXTENT] = np.outer(sizes / factor, [BOX_WIDTH, BOX_HEIGHT])
                tables.append(table)
        hits = self.merge(torch.from_numpy(np.concatenate(tables)))
        return Detections(corners(hits).numpy(), squash(hits[:, SCORE].numpy(), HALF_SCORE))

    def _levels(self, image: np.ndarray, search: Search) -> Iterator[tuple[float, np.ndarray]]:
        step = search.pyramid_step or self.pyramid_step
        usual = self.smallest * (image.shape[0] * image.shape[1]) ** 0.5
        # A small max_size would otherwise leave no size to search.
        size = max(min(usual, (search.max_size or np.inf) / BOX_SIZE / 2), 0.75 * FACE)
        if search.min_size:
            size = max(search.min_size / BOX_SIZE, FACE / MOST_ENLARGEMENT)
        largest = min(min(image.shape[:2]), step * (search.max_size or np.inf) / BOX_SIZE)
        source, source_factor = image, 1.0
        while size <= largest:
            while FACE / size < source_factor / 4:
                source, source_factor = rescale(source, 0.5), source_factor / 2
            yield FACE / size, rescale(source, FACE / size / source_factor)
            size *= step

    def _search_tiles(self, level: np.ndarray) -> Iterator[Candidates]:
        for top, left in product(*(range(0, side, TILE) for side in level.shape[:2])):
            y, x = max(top - TILE_MARGIN, 0), max(left - TILE_MARGIN, 0)
            tile = level[y : top + TILE + TILE_MARGIN, x : left + TILE + TILE_MARGIN]
            if np.ptp(tile) < LEAST_CONTRAST:
                continue
            centres, sizes, evidence = self.search(tile.astype(np.float32))
            centres = centres + complex(x, y)
            own = np.flatnonzero((as_points(centres - complex(left, top)) // TILE == 0).all(axis=1))
            best = own[np.argsort(-evidence[own], kind="stable")[:MOST_A_TILE]]
            yield Candidates(centres[best], sizes[best], evidence[best])


def _positive(evidence: np.ndarray) -> np.ndarray:
    """Keeps the order and, unlike softplus, does not round poor candidates to a tie at 0."""
    return (evidence + np.sqrt(evidence.astype(np.float64) ** 2 + 4)) / 2
