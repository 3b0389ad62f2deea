"""Finding a stage's false alarms, with the scanner that detection uses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from fdtrain.data.augment import degrade
from fdtrain.data.bank import Bank, Photo
from fdtrain.engine.detector import Search
from fdtrain.engine.hits import CENTRE, EXTRA, SCORE, corners
from fdtrain.engine.pyramid import Pyramid
from fdtrain.engine.scan import scan, score_candidates
from fdtrain.engine.scanner import WindowDetector
from fdtrain.engine.stage import Stage
from fdtrain.engine.threads import parallel_map
from fdtrain.training.settings import Mining

MOST_LABELLED_SHARE = 0.25
PHOTOS_AT_ONCE = 16


def away_from(hits: Tensor, boxes: np.ndarray) -> Tensor:
    """Which hits are surely background: not centred in any of `boxes`, and little covered by them."""
    clear = torch.ones(len(hits), dtype=torch.bool, device=hits.device)
    if len(boxes) and len(hits):
        own, centres = corners(hits)[:, None], hits[:, None, CENTRE]
        areas = (own[..., 2:] - own[..., :2]).prod(dim=2)
        for some in torch.as_tensor(boxes, dtype=torch.float32, device=hits.device).split(
            max(2**21 // len(hits), 1)
        ):
            low, high = some[:, :2], some[:, 2:]
            shared = (own[..., 2:].minimum(high) - own[..., :2].maximum(low)).clamp(min=0).prod(dim=2)
            inside = ((centres >= low) & (centres <= high)).all(dim=2)
            clear &= ~(inside | (shared > MOST_LABELLED_SHARE * areas)).any(dim=1)
    return clear


@dataclass
class Alarms:
    pyramid: Pyramid
    hits: Tensor
    """As the stage was shown them, with its logits for scores."""


class Miner:
    """Runs `earlier` stages as detection does, and reports what `stage` makes of their survivors."""

    def __init__(
        self, detector: WindowDetector, earlier: Sequence[Stage], stage: Stage, settings: Mining
    ) -> None:
        self.detector, self.earlier, self.stage, self.settings = detector, earlier, stage, settings
        self.passes = max(settings.passes, 1)
        self.scales = detector.scales(Search(stride=settings.stride))
        if not earlier and stage is not detector.stages[0]:
            self.scales = replace(self.scales, window=stage.window)
        self.window = (stage.window[0] + 2 * settings.margin, stage.window[1] + 2 * settings.margin)

    def alarms(
        self, photo: Photo, floor: float, most: int, generator: torch.Generator | None = None
    ) -> Alarms:
        """Up to `most` false alarms above `floor`: the strongest, or with a generator a random choice.

        With a floor of minus infinity the stage is not consulted, and the scores are 0.
        """
        pyramid = Pyramid([photo.pixels], self.scales, self.detector.device)

        def some(hits: Tensor, count: int) -> Tensor:
            if len(hits) <= count:
                return hits
            if generator is None:
                return hits[hits[:, SCORE].topk(count).indices]
            return hits[torch.randperm(len(hits), generator=generator)[:count]]

        def scored(hits: Tensor, outputs: Tensor) -> Tensor:
            hits[:, SCORE] = outputs[:, 0]
            return hits

        if self.earlier:
            hits = self.stage.spread(self.detector.survivors(pyramid, self.earlier, self.settings.slack))[
                :, :EXTRA
            ]
            hits = hits[away_from(hits, photo.avoid)]
            if len(hits) and floor > -math.inf:
                hits = scored(hits, score_candidates(pyramid, self.stage, hits))
                hits = hits[hits[:, SCORE] > floor]
            return Alarms(pyramid, some(hits, most))
        hits = (
            scan(pyramid, self.stage, floor, scored)
            if floor > -math.inf
            else self._anywhere(pyramid, most, generator)
        )
        hits = some(hits, 4 * most)  # spares testing a million windows against the labels
        return Alarms(pyramid, some(hits[away_from(hits, photo.avoid)], most))

    def _anywhere(self, pyramid: Pyramid, count: int, generator: torch.Generator | None) -> Tensor:
        rows = sum(height for _, height, _ in pyramid.layout.shelves)
        places = torch.rand(3 * count if rows else 0, 2, generator=generator) * torch.tensor(
            [pyramid.layout.width, rows]
        )
        return self.stage.place(pyramid, places.long().to(self.detector.device))[1]

    def mine(
        self, bank: Bank, floor: float, count: int, rng: np.random.Generator, share: tuple[int, int]
    ) -> tuple[Tensor, int]:
        """Up to `count` windows, uint8 (N, h, w), from varied photos; and the number of windows scanned.

        `share` is this process's rank and the number of processes, each of which takes its own photos.
        """
        rank, ranks = share
        count, photos = math.ceil(count / ranks), len(bank.photo_records)
        per_photo = max(self.settings.per_photo, math.ceil(2 * count / (photos * self.passes)))

        def run(job: tuple[Photo, int]) -> tuple[Tensor, int]:
            alarms = self.alarms(job[0], floor, per_photo, torch.Generator().manual_seed(job[1]))
            return self.stage.cut(alarms.pyramid, alarms.hits, self.window)[
                :, 0
            ].round().byte(), alarms.pyramid.layout.windows

        found: list[tuple[Tensor, int]] = []
        for jobs in self._varied_photos(bank, rng, rank, ranks):
            found += parallel_map(run, jobs, self.detector.device)
            if sum(len(windows) for windows, _ in found) >= count:
                break
        empty = torch.zeros(0, *self.window, dtype=torch.uint8, device=self.detector.device)
        return torch.cat([empty, *(windows for windows, _ in found)])[:count].clone(), sum(
            scanned for _, scanned in found
        )

    def _varied_photos(
        self, bank: Bank, rng: np.random.Generator, rank: int, ranks: int
    ) -> Iterator[list[tuple[Photo, int]]]:
        """Batches of photos, each with a seed, until the budget of pixels or passes is spent."""
        order = np.concatenate([rng.permutation(len(bank.photo_records)) for _ in range(self.passes)])[
            rank::ranks
        ]
        rng, pixels = rng.spawn(ranks)[rank], 0
        for start in range(0, len(order), PHOTOS_AT_ONCE):
            if pixels >= self.settings.megapixels * 1e6 / ranks:
                return
            photos = [vary(bank.photo(index), rng) for index in order[start : start + PHOTOS_AT_ONCE]]
            pixels += sum(photo.pixels.size for photo in photos)
            yield [(photo, int(rng.integers(2**63))) for photo in photos]


def vary(photo: Photo, rng: np.random.Generator) -> Photo:
    """The photo resized, perhaps mirrored, laid on its side or degraded: new scenery on every pass."""
    zoom = np.exp(rng.uniform(-0.2, 0.25) + rng.uniform(-0.1, 0.1, 2))
    size = np.maximum((zoom * photo.pixels.shape[::-1]).astype(int), 1)
    pixels = cv2.resize(photo.pixels, size.tolist())
    corners = photo.avoid.reshape(-1, 2, 2) * size / photo.pixels.shape[::-1]
    for axis, chance in ((0, 0.5), (1, 0.2)):
        if rng.random() < chance:
            pixels = cv2.flip(pixels, 1 - axis)
            corners[..., axis] = size[axis] - corners[:, ::-1, axis]
    if rng.random() < 0.15:
        pixels, corners = cv2.transpose(pixels), corners[..., ::-1]
    if rng.random() < 0.4:
        degrade([pixels], rng)
    return Photo(pixels, corners.reshape(-1, 4).copy())
