"""Drawing varied training windows from the bank's patches and from the pool of negatives."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fdtrain.data.augment import degrade, stretch, uniform
from fdtrain.data.bank import Bank
from fdtrain.data.profiles import turn_aside
from fdtrain.engine.crop import crop
from fdtrain.engine.hits import frames, turned
from fdtrain.engine.stage import Stage
from fdtrain.training.settings import Faces

# A patch pixel is finer than a window's by about as much as a pyramid level's parent is.
OVERSAMPLING = 1.6
FRONTAL_TURN = 0.1
_MIRRORED_POINTS = [1, 0, 2, 4, 3]
_PATCHES_AT_ONCE = 1024


class Targets(NamedTuple):
    """What a scorer should predict for each face window, in the units of `Stage`. NaN where unlabelled."""

    box: Tensor
    landmarks: Tensor
    angle: Tensor
    """The cosine and sine of the face's turn within the window."""
    pose: Tensor
    """Yaw in degrees, without its side."""


def choose_faces(labels: np.ndarray, settings: Faces) -> np.ndarray:
    """The rows of a bank that a lesson uses."""
    turn = abs(labels["turn"])
    wanted = labels["is_object"] & (labels["size"] >= settings.least_size)
    aligned = wanted & (turn >= settings.turn[0]) & (turn <= settings.turn[1])
    boxed = wanted & np.isnan(turn)
    # Boxes alone align a face loosely, so they serve only if asked for, or if they are most of the data.
    return np.flatnonzero(aligned | (boxed & (settings.boxed_share > 0 or boxed.sum() > aligned.sum())))


def _reshape(
    patches: np.ndarray, labels: np.ndarray, bank: Bank, settings: Faces, rng: np.random.Generator
) -> None:
    """Turn some frontal faces aside, and stretch the objects that have only a box. Both are relabelled."""
    if settings.profiles:
        frontal = (abs(labels["turn"]) < FRONTAL_TURN) & np.isfinite(labels["points"][:, :3]).all(axis=(1, 2))
        for n in np.flatnonzero(frontal & (rng.random(len(labels)) < settings.profiles)):
            scenery = bank.photo(int(rng.integers(len(bank.photo_records)))).pixels
            labels["extent"][n] = turn_aside(patches[n], labels["points"][n], bank.size, scenery, rng)
            labels["points"][n], labels["pose"][n], labels["angle"][n] = np.nan, np.nan, 0
    for n in np.flatnonzero(np.isnan(labels["turn"])) if settings.stretch else ():
        labels["extent"][n] *= stretch(patches[n], settings.stretch, rng)


class Sheet:
    """Some patches of a bank, sized for one stage and stacked on the device."""

    def __init__(
        self,
        bank: Bank,
        rows: np.ndarray,
        stage: Stage,
        settings: Faces,
        rng: np.random.Generator | None = None,
        margin: int = 0,
    ) -> None:
        """With `rng`, some are reshaped and degraded, as `settings` ask."""
        self.stage, self.settings, self.device = stage, settings, stage.floor.device
        full = min(round(bank.side * OVERSAMPLING * stage.size / bank.size), bank.side)
        self.size = bank.size * full / bank.side
        half_diagonal = math.hypot(*stage.window) / 2 + margin + math.hypot(*stage.offset)
        reach = (half_diagonal / stage.size + settings.shift) * settings.zoom * self.size + 2
        trim = 0 if settings.misplaced else max(int(full / 2 - reach), 0)
        self.side = full - 2 * trim
        patches = np.empty((len(rows), self.side, self.side), np.uint8)
        method = cv2.INTER_AREA if bank.side > 2 * full else cv2.INTER_LINEAR
        labels = bank.labels[rows]
        boxed = np.isnan(labels["angle"])
        for start in range(0, len(rows), _PATCHES_AT_ONCE):
            some = slice(start, start + _PATCHES_AT_ONCE)
            originals = bank.patches(rows[some])
            if rng is not None:
                _reshape(originals, labels[some], bank, settings, rng)
            for n, patch in enumerate(originals, start):
                patches[n] = cv2.resize(patch, (full, full), interpolation=method)[
                    trim : full - trim, trim : full - trim
                ]
        if rng is not None:
            degrade((patches[n] for n in np.flatnonzero(rng.random(len(rows)) < settings.degraded)), rng)
        self.canvas = torch.from_numpy(patches).flatten(0, 1).to(self.device)
        self.labels = {
            name: torch.tensor(labels[name].copy(), device=self.device)
            for name in ("extent", "points", "angle", "pose")
        }
        weights = np.ones(len(rows))
        if settings.boxed_share and 0 < boxed.mean() < settings.boxed_share:
            weights = np.where(
                boxed, settings.boxed_share / boxed.sum(), (1 - settings.boxed_share) / (~boxed).sum()
            )
        self._cumulative = torch.tensor(weights.cumsum() / max(weights.sum(), 1e-9), device=self.device)

    def __len__(self) -> int:
        return len(self._cumulative)

    def pick(self, count: int, generator: torch.Generator) -> Tensor:
        """Rows at random, but evenly: asked for as many as there are, it gives each once."""
        start = torch.rand(1, generator=generator, device=self.device, dtype=torch.float64)
        if count < len(self):
            places = torch.rand(count, generator=generator, device=self.device, dtype=torch.float64)
        else:
            places = (start + torch.randperm(count, generator=generator, device=self.device)) / count
        return torch.searchsorted(self._cumulative[:-1], places)

    def faces(self, count: int, generator: torch.Generator) -> tuple[Tensor, Targets]:
        """Windows of grey levels (N, 1, h, w), each a little off its face."""
        settings, rows = self.settings, self.pick(count, generator)
        zoom, roll, mirror = uniform((3, count), generator)
        zoom = settings.zoom ** zoom[:, None]
        shift = uniform((count, 2), generator) * settings.shift * zoom
        own_angle = self.labels["angle"][rows].nan_to_num()
        angle = roll * math.radians(settings.roll) + (own_angle if settings.upright else 0)
        windows = self._cut(rows, shift, zoom, angle, self._cells(rows, generator))

        back = torch.stack([angle.cos(), -angle.sin()], dim=1) / zoom
        centre = turned(-shift[:, None], back)[:, 0]
        points = turned(self.labels["points"][rows] - shift[:, None], back)
        tilt = own_angle - angle
        # The box stays upright in the window, so it trades height for width as the face lies down.
        extent = self.labels["extent"][rows]
        lying = (tilt.sin() ** 2 - own_angle.sin() ** 2)[:, None] * (extent.flip(1) - extent)
        extent = (
            (extent + lying).clamp(min=0.05) / zoom * (self.stage.size / extent.new_tensor(self.stage.extent))
        )

        flipped = (mirror > 0) & settings.mirror
        sign = 1 - 2 * flipped.float()
        windows = torch.where(flipped[:, None, None, None], windows.flip(3), windows)
        points = torch.where(flipped[:, None, None], points[:, _MIRRORED_POINTS], points)
        points[..., 0] *= sign[:, None]
        centre[:, 0] *= sign
        turn = torch.stack([tilt.cos(), tilt.sin() * sign], dim=1)
        return windows, Targets(
            torch.cat([centre, extent.log()], 1), points.flatten(1), turn, self.labels["pose"][rows].abs()
        )

    def misplaced(self, count: int, generator: torch.Generator) -> Tensor:
        """Windows that are too far off a face, or too small or large for it, to count as one."""
        low, high = self.settings.misplaced_by
        how_far, direction, kind, roll = uniform((4, count), generator)
        distance = (low + (high - low) * how_far.abs())[:, None]
        by_size = (kind > 0.4)[:, None]
        zoom = torch.where(by_size, (1.4 * distance * how_far.sign()[:, None]).exp(), 1)
        shift = torch.stack([(math.pi * direction).cos(), (math.pi * direction).sin()], 1) * distance
        rows = self.pick(count, generator)
        angle = roll * math.radians(self.settings.roll)
        return self._cut(rows, torch.where(by_size, shift * 0.3, shift), zoom, angle, self._cells(rows))

    def centred(self, window: tuple[int, int]) -> Tensor:
        """Every patch, squarely."""
        rows = torch.arange(len(self), device=self.device)
        zeros = torch.zeros(len(self), 2, device=self.device)
        return self._cut(rows, zeros, zeros[:, :1] + 1, zeros[:, 0], self._cells(rows), window)

    def _cells(self, rows: Tensor, generator: torch.Generator | None = None) -> Tensor:
        cells = rows.new_tensor([0, 0, self.side, self.side]).repeat(len(rows), 1)
        cells[:, 1] = rows * self.side
        if generator is not None and self.settings.cut_off:
            # Hide one side of a patch, up to the outer third of the face, as a photo's edge does.
            chance, depth, side = (uniform((3, len(rows)), generator) + 1) / 2
            hidden = (self.side / 2 - self.size * (0.17 + 0.5 * depth)).clamp(min=0) * (
                chance < self.settings.cut_off
            )
            sides = rows.new_tensor([[1, 0, -1, 0], [0, 1, 0, -1], [0, 0, -1, 0], [0, 0, 0, -1]])
            cells += sides[(4 * side).long().clamp(max=3)] * hidden.long()[:, None]
        return cells

    def _cut(
        self,
        rows: Tensor,
        shift: Tensor,
        zoom: Tensor,
        angle: Tensor,
        cells: Tensor,
        window: tuple[int, int] | None = None,
    ) -> Tensor:
        hidden = cells[:, :2] - F.pad(rows[:, None] * self.side, (1, 0))
        centres = self.side / 2 + shift * self.size - hidden
        extents = (zoom * self.size).expand(-1, 2)
        hits = torch.cat(
            [torch.zeros_like(shift), centres, extents, angle.cos()[:, None], angle.sin()[:, None]], 1
        )
        return crop(
            self.canvas, frames(hits, self.stage.size, self.stage.offset), cells, window or self.stage.window
        )


def draw_negatives(pool: Tensor, rows: Tensor, window: tuple[int, int], generator: torch.Generator) -> Tensor:
    """Windows from a pool (P, H, W), shifted within its margins if it has any.

    By whole pixels only: resampling would blur them, and teach the scorer that what is sharp is a face.
    """
    places = pool.shape[1] - window[0] + 1
    if places == 1:
        return pool[rows, None].float()
    tops, lefts = torch.randint(places, (2, len(rows)), generator=generator, device=pool.device)
    return pool.unfold(1, window[0], 1).unfold(2, window[1], 1)[rows, tops, lefts][:, None].float()
