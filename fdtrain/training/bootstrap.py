"""The loop that trains every window method: fit, validate, mine the false alarms, and fit again."""

import copy
import math
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fdtrain.data.bank import Bank
from fdtrain.drawing import draw
from fdtrain.engine.scanner import WindowDetector
from fdtrain.engine.stage import Stage
from fdtrain.errors import InputError
from fdtrain.loading import build, pack, restore
from fdtrain.training.board import Board
from fdtrain.training.cluster import Cluster
from fdtrain.training.datamodule import BootstrapData
from fdtrain.training.folder import Progress, RunFolder
from fdtrain.training.mining import Miner
from fdtrain.training.rules.base import Rule
from fdtrain.training.settings import Lesson
from fdtrain.training.validation import Verdict, judge, photos_within

BOXES_DRAWN = 10
LEAST_START = 0.25


def taught_stage(detector: WindowDetector, lesson: Lesson) -> Stage:
    """The lesson's stage; for a member of an ensemble, a view of the stage that holds that member alone."""
    stages = detector.stages
    members = getattr(stages[lesson.stage].scorer, "members", ()) if lesson.stage < len(stages) else None
    if (
        members is None
        or (lesson.member is None) != (not members)
        or (lesson.member or 0) >= max(len(members), 1)
    ):
        raise InputError(
            f"the detector has no stage {lesson.stage} with member {lesson.member}; correct `lessons`"
        )
    if lesson.member is None:
        return stages[lesson.stage]
    view = copy.copy(stages[lesson.stage])
    view._modules, view._buffers = dict(view._modules), dict(view._buffers)
    view.scorer, view.columns = members[lesson.member], {}
    view.floor = nn.Buffer(stages[lesson.stage].scorer.get_buffer("floors")[lesson.member].clone())
    return view


def raise_floors(detector: WindowDetector, lessons: list[Lesson]) -> None:
    """Once all is taught. Later stages have then learned from more candidates than they will be shown."""
    for lesson in lessons:
        stage = detector.stages[lesson.stage]
        floor = stage.floor if lesson.member is None else stage.scorer.get_buffer("floors")[lesson.member]
        floor.add_(lesson.floor.rise)


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    return {key: value.detach().cpu().clone() for key, value in module.state_dict().items()}


class Bootstrap:
    def __init__(
        self,
        detector: WindowDetector,
        banks: tuple[Bank, Bank],
        cluster: Cluster,
        folder: RunFolder,
        board: Board,
        progress: Progress,
        seed: int,
        pretrained: bool,
    ) -> None:
        self.detector, self.banks, self.cluster, self.folder = detector, banks, cluster, folder
        self.board, self.progress, self.seed, self.pretrained = board, progress, seed, pretrained

    def teach_all(self, lessons: list[Lesson]) -> None:
        while self.progress.lesson < len(lessons):
            self.stages_taught = 1 + max(lesson.stage for lesson in lessons[: self.progress.lesson + 1])
            self.teach(
                lessons[self.progress.lesson],
                f"lesson {self.progress.lesson + 1}/{len(lessons)}, " * (len(lessons) > 1),
            )

    def teach(self, lesson: Lesson, title: str) -> None:
        progress, settings = self.progress, lesson.mining
        stage = taught_stage(self.detector, lesson)
        miner = Miner(
            self.detector, [] if settings.alone else self.detector.stages[: lesson.stage], stage, settings
        )
        data = BootstrapData(*self.banks, stage, lesson)
        photos = photos_within(self.banks[1], lesson.validation_megapixels)
        for name in progress.pool:
            data.add(self.folder.read_pool(name))

        while progress.round < lesson.rounds:
            mined, scanned = self._mine(miner, data, lesson)
            if progress.round and settings.count and not len(mined) and progress.round < lesson.rounds - 1:
                self.cluster.say(
                    f"mining ran dry: no false alarm in {scanned:,} windows, so this is the last round"
                )
                progress.round = lesson.rounds - 1
            name = f"{title}round {progress.round + 1}/{lesson.rounds}"
            rule = self._fit(stage, data, lesson, name)
            verdict = self.cluster.first_does(
                lambda: judge(miner, data.validation_faces, photos, lesson.floor)
            )
            stage.floor.fill_(verdict.floor)
            progress.mining_floor = verdict.mining_floor
            if verdict.quality >= progress.best_quality:
                progress.best_quality, progress.best = verdict.quality, tensors_of(stage)
            progress.round, progress.step = progress.round + 1, progress.step + 1
            self._apply(stage, lesson)
            self.cluster.say(
                f"{name}: pool {len(data.pool):,} (+{len(mined):,}), "
                f"{verdict.detection_rate:.1%} of validation faces at {verdict.alarms_per_million:,.0f} "
                f"false alarms per million windows; quality {verdict.quality:.3f}"
            )
            if self.cluster.rank == 0:
                self._log(
                    rule,
                    data,
                    mined,
                    scanned,
                    verdict,
                    [photo.pixels for photo in photos if len(photo.avoid)]
                    or [photo.pixels for photo in photos],
                )
                self.checkpoint(f"round-{progress.step:02}")

        if progress.best:
            restore(stage, progress.best)
            self._apply(stage, lesson)
        progress.lesson, progress.round, progress.pool = progress.lesson + 1, 0, []
        progress.best_quality, progress.best = -1.0, {}

    def _rng(self, *purpose: int) -> np.random.Generator:
        """Seeded by the round, so that a resumed run draws what an unbroken one would."""
        return np.random.default_rng([self.seed, self.progress.step, *purpose])

    def _mine(self, miner: Miner, data: BootstrapData, lesson: Lesson) -> tuple[Tensor, int]:
        settings, first_round = lesson.mining, self.progress.round == 0
        floor = float(miner.stage.floor) if first_round else self.progress.mining_floor
        floor = floor if settings.floor is None else settings.floor
        found: list[tuple[Tensor, int]] = []

        def collect(miner: Miner, floor: float, count: int, purpose: int) -> None:
            if count > 0:
                share = (self.cluster.rank, self.cluster.size)
                windows, scanned = miner.mine(self.banks[0], floor, count, self._rng(0, purpose), share)
                found.extend(self.cluster.gather((windows.cpu(), scanned)))

        if first_round:
            collect(miner, -math.inf, settings.start, 0)
        if first_round and miner.earlier:
            # Earlier stages may pass so little that this one would learn to accept anything.
            lacking = int(LEAST_START * settings.start) - sum(len(each) for each, _ in found)
            collect(Miner(self.detector, [], miner.stage, settings), -math.inf, lacking, 2)
        if not first_round or self.pretrained:
            collect(miner, floor if settings.hard else -math.inf, settings.count, int(first_round))
        windows = torch.cat([data.pool[:0].cpu(), *(each for each, _ in found)])
        data.add(windows)
        self.progress.pool.append(f"round-{self.progress.step + 1:02}")
        self.cluster.first_does(lambda: self.folder.write_pool(self.progress.pool[-1], windows))
        return windows, sum(scanned for _, scanned in found)

    def _fit(self, stage: Stage, data: BootstrapData, lesson: Lesson, title: str) -> Rule:
        rule: Rule = build(lesson.rule)
        rank = self.cluster.rank if rule.shares_work else 0
        rng = self._rng(1, rank)
        torch.manual_seed(int(rng.integers(2**63)))
        rule.begin(stage, self.progress.round, lesson.rounds, rng)
        data.start_round(rule.plan(len(data.rows), len(data.pool)), rng)
        self.cluster.fit(rule, data, title)
        if self.cluster.size > 1:
            restore(stage, self.cluster.gather(tensors_of(stage))[0])
        stage.eval()
        return rule

    def _apply(self, stage: Stage, lesson: Lesson) -> None:
        if lesson.member is not None:
            self.detector.stages[lesson.stage].scorer.get_buffer("floors")[lesson.member] = stage.floor
        self.detector.eval()
        stage.eval()

    def _taught_so_far(self) -> WindowDetector:
        """The detector without the stages that have not had a lesson, which would only add noise."""
        detector = self.detector
        settings = {key: value for key, value in detector.spec.items() if key not in ("class", "stages")}
        partial = type(detector)(list(detector.stages[: self.stages_taught]), **settings).to(detector.device)
        partial.name, partial.threshold = detector.name, detector.threshold
        partial.spec = detector.spec | {"stages": detector.spec["stages"][: self.stages_taught]}
        return partial

    def checkpoint(self, *names: str) -> None:
        self.progress.tensors = tensors_of(self.detector)
        self.board.flush()
        self.folder.checkpoint(self.progress, pack(self._taught_so_far()), *names)

    def _log(
        self,
        rule: Rule,
        data: BootstrapData,
        mined: Tensor,
        scanned: int,
        verdict: Verdict,
        photos: list[Any],
    ) -> None:
        board, step, detector = self.board, self.progress.step, self._taught_so_far()
        board.losses(rule.losses, step)
        board.figures("validation", asdict(verdict), step)
        board.figures(
            "mining", {"pool_size": len(data.pool), "mined": len(mined), "windows_scanned": scanned}, step
        )
        board.tiles("positives", data.sheet.faces(128, data.generator)[0], step)
        board.tiles("mined_negatives", mined[:, None], step)
        board.tiles("fields", detector.fields(), step)
        for photo in photos[:1]:
            found = detector.detect(
                photo, threshold=0, min_size=max(min(photo.shape) / 12, detector.stages[0].size)
            )
            board.picture(
                "detections", draw(photo, found.take(np.arange(min(len(found), BOXES_DRAWN)))), step
            )
