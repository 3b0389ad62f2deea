"""The Lightning data module of one lesson: varied faces, and a pool of negatives that mining makes grow."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import lightning
import numpy as np
import torch
from torch import Tensor

from fdtrain.data.augment import relight, soften, uniform
from fdtrain.data.bank import Bank
from fdtrain.engine.stage import Stage
from fdtrain.errors import InputError
from fdtrain.training.examples import Sheet, Targets, choose_faces, draw_negatives
from fdtrain.training.settings import Lesson

VALIDATION_FACES = 4000
STRETCHED_COPIES = 3


class Batch(NamedTuple):
    windows: Tensor
    """Normalised, (N, 1, h, w): first the faces, then the negatives."""
    targets: Targets

    @property
    def faces(self) -> Tensor:
        return self.windows[: len(self.targets.box)]

    @property
    def negatives(self) -> Tensor:
        return self.windows[len(self.targets.box) :]

    @property
    def labels(self) -> Tensor:
        """1.0 for a face, 0.0 for a negative."""
        return (torch.arange(len(self.windows), device=self.windows.device) < len(self.targets.box)).float()


class Plan(NamedTuple):
    """What a rule wants in a round: so many batches, each of so many faces and negatives."""

    steps: int
    faces: int
    negatives: int


class BootstrapData(lightning.LightningDataModule):
    def __init__(self, train: Bank, validation: Bank, stage: Stage, lesson: Lesson) -> None:
        super().__init__()
        self.bank, self.stage, self.lesson = train, stage, lesson
        self.rows = choose_faces(train.labels, lesson.faces)
        if not len(self.rows):
            raise InputError(
                f"no training box passes faces.least_size={lesson.faces.least_size} and "
                f"faces.turn={list(lesson.faces.turn)}; loosen them, or add --data"
            )
        held_out = choose_faces(validation.labels, lesson.faces)
        source, rows = (validation, held_out) if len(held_out) else (train, self.rows)
        sheet = Sheet(
            source, rows[:: len(rows) // VALIDATION_FACES + 1], stage, replace(lesson.faces, cut_off=0)
        )
        self.validation_faces = sheet.faces(VALIDATION_FACES, torch.Generator(sheet.device).manual_seed(0))[0]
        margin = lesson.mining.margin
        self.pool = stage.floor.new_zeros(0, *(side + 2 * margin for side in stage.window), dtype=torch.uint8)
        ready = np.flatnonzero(~train.labels["is_object"])[: lesson.mining.pool // 2]
        self.ready_cut = self.pool
        if len(ready):
            windows = Sheet(train, ready, stage, lesson.faces, margin=margin).centred(
                (self.pool.shape[1], self.pool.shape[2])
            )
            self.pool = self.ready_cut = windows[:, 0].round().byte()

    def add(self, windows: Tensor) -> None:
        """Grow the pool. Past its limit the oldest mined windows go; the user's ready-cut ones stay."""
        mined = torch.cat([self.pool[len(self.ready_cut) :], windows.to(self.pool.device)])
        mined = mined[max(len(mined) + len(self.ready_cut) - self.lesson.mining.pool, 0) :]
        self.pool = torch.cat([self.ready_cut, mined])

    def start_round(self, plan: Plan, rng: np.random.Generator) -> None:
        """Choose and degrade this round's faces, ahead of the training loop."""
        most = min(self.lesson.faces.most, plan.steps * plan.faces)
        rows = self.rows
        if self.lesson.faces.stretch:
            rows = rows.repeat(np.where(np.isnan(self.bank.labels["turn"][rows]), STRETCHED_COPIES, 1))
        rows = rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))
        self.plan, self.sheet = plan, Sheet(self.bank, rows, self.stage, self.lesson.faces, rng)
        self.generator = torch.Generator(self.sheet.device).manual_seed(int(rng.integers(2**63)))

    def batch(self, faces: int, negatives: int) -> Batch:
        settings, generator = self.lesson.faces, self.generator
        windows, targets = self.sheet.faces(faces, generator)
        misplaced = round(negatives * settings.misplaced)
        parts = [windows, self._from_pool(negatives - misplaced)]
        if misplaced:
            parts.append(self.sheet.misplaced(misplaced, generator))
        windows = torch.cat(parts)
        if settings.blend:
            shares = uniform((len(windows), 1, 1, 1), generator).clamp(min=0) * settings.blend
            # Upside down, a false alarm no longer looks like the object.
            windows = windows.lerp(self._from_pool(len(windows)).flip(2), shares)
        if settings.soft:
            soften(windows, settings.soft, self.stage.size, generator)
        if settings.light:
            windows = relight(windows, settings.light, generator)
        return Batch(self.stage.normaliser(windows), targets)

    def _from_pool(self, count: int) -> Tensor:
        size, generator = len(self.pool), self.generator
        if 20 * count >= size:  # a rule that fits the whole pool at once wants no window twice
            rows = torch.randperm(size, generator=generator, device=generator.device).repeat(
                count // max(size, 1) + 1
            )[:count]
        else:
            rows = torch.randint(size, (count,), generator=generator, device=generator.device)
        windows = draw_negatives(self.pool, rows, self.stage.window, generator)
        flipped = (uniform((len(rows), 1, 1, 1), generator) > 0) & self.lesson.faces.mirror
        return torch.where(flipped, windows.flip(3), windows)

    def train_dataloader(self) -> "BootstrapData":
        return self

    def __len__(self) -> int:
        return self.plan.steps

    def __iter__(self) -> Iterator[Batch]:
        return (self.batch(self.plan.faces, self.plan.negatives) for _ in range(self.plan.steps))
