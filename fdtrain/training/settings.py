"""Every setting of a run, with its default."""

from dataclasses import dataclass, field, fields
from typing import Any

Config = dict[str, Any]


@dataclass
class Faces:
    """Which labelled objects a lesson shows, and how it varies them. Shifts are in box sizes."""

    least_size: float = 14.0
    turn: tuple[float, float] = (0.0, 0.12)
    boxed_share: float = 0.0
    profiles: float = 0.0
    stretch: float = 0.0
    most: int = 40_000
    degraded: float = 0.5
    upright: bool = True
    mirror: bool = True
    roll: float = 10.0
    zoom: float = 1.1
    shift: float = 0.03
    cut_off: float = 0.0
    light: float = 0.0
    soft: float = 0.0
    blend: float = 0.0
    misplaced: float = 0.0
    misplaced_by: tuple[float, float] = (0.5, 0.9)


@dataclass
class Mining:
    start: int = 10_000
    count: int = 12_000
    per_photo: int = 100
    megapixels: float = 30.0
    passes: int = 12
    stride: int | None = 2
    hard: bool = True
    floor: float | None = None
    slack: float = 0.0
    margin: int = 0
    pool: int = 300_000
    alone: bool = False


@dataclass
class Floor:
    """Where a stage's floor is set after each round: the higher of what `recall` and the alarm rate ask."""

    recall: float = 0.98
    alarms_per_million: float = 100.0
    fixed: float | None = None
    rise: float = 0.0


@dataclass
class Lesson:
    """How one stage, or one member of an ensemble, is taught. docs/training.md explains every key."""

    stage: int = 0
    member: int | None = None
    rounds: int = 8
    rule: dict[str, Any] = field(
        default_factory=lambda: {"class": "fdtrain.training.rules.backprop.Backprop"}
    )
    faces: Faces = field(default_factory=Faces)
    mining: Mining = field(default_factory=Mining)
    floor: Floor = field(default_factory=Floor)
    validation_megapixels: float = 8.0


LESSON_KEYS = [each.name for each in fields(Lesson)]
RUN_DEFAULTS: Config = {
    "name": None,
    "about": {},
    "seed": 0,
    "device": None,
    "init": None,
    "cache": None,
    "calibration_megapixels": 40.0,
    "detector": None,
    "lessons": None,
    "recipe": None,
    "embedded": [],
    "trainer": {},
}
RUN_KINDS = {
    "name": str,
    "about": dict,
    "seed": int,
    "init": str | None,
    "cache": str | None,
    "calibration_megapixels": float,
    "detector": dict | None,
    "lessons": list | None,
    "recipe": dict | None,
    "embedded": list,
    "trainer": dict,
}
