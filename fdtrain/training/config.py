"""Configs: a YAML recipe laid over the defaults, then `key=value` overrides."""

import inspect
import math
import re
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_type_hints

import yaml

from fdtrain import registry
from fdtrain.errors import InputError, suggest
from fdtrain.files import PathLike
from fdtrain.loading import import_object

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
_RUN_KINDS = {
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


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, as YAML 1.2 does and users expect."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789"
)


def _parse(text: str | bytes, source: object) -> Any:
    try:
        return _unshared(yaml.load(text, _Loader))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error


def _unshared(node: Any) -> Any:
    """A copy in which YAML's aliases are apart, so that an override changes only the place it names."""
    if isinstance(node, dict):
        return {key: _unshared(value) for key, value in node.items()}
    return [_unshared(value) for value in node] if isinstance(node, list) else node


def config_path(config: PathLike) -> Path:
    names = registry.config_names()
    if isinstance(config, str) and config.lower() in names:
        return registry.CONFIGS / f"{config.lower()}.yaml"
    if not (path := Path(config).expanduser()).is_file():
        raise InputError(f"{config} is neither a file nor a shipped config; {suggest(str(config), names)}")
    return path


def _read(path: Path, seen: tuple[Path, ...] = ()) -> Config:
    """A file's settings over those of its `base`. A dotted key is an override."""
    try:
        own = _parse(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    if not isinstance(own, dict) or path in seen:
        raise InputError(f"{path} is not a config, or is its own base; start from one in {registry.CONFIGS}")
    if base := own.pop("base", None):
        beside = path.parent / str(base)
        config = _read(config_path(beside if beside.is_file() else str(base)), (*seen, path))
    else:
        config = deepcopy(RUN_DEFAULTS) | asdict(Lesson())
    config["name"] = path.stem
    for key, value in sorted(own.items(), key=lambda item: item[0] == "lessons"):
        _set(config, str(key), value)
    return config


def resolve(config: PathLike, overrides: Sequence[str] = (), embedded: bool = False) -> Config:
    """The full, checked settings of a run. `embedded` first applies the config's overrides for that data."""
    settings = _read(config_path(config))
    for override in [*(settings["embedded"] if embedded else []), *overrides]:
        key, equals, text = str(override).partition("=")
        if not equals:
            raise InputError(f"'{override}' is not a setting; write key=value, as in rounds=3")
        _set(settings, key.strip(), _parse(text, override))
    if "class" not in (settings["detector"] or {}):
        raise InputError(f"{config} names no detector class; add `base: rowley` or a `detector` block")
    settings["embedded"] = []
    _check_arguments(settings, "")
    if settings["recipe"] and "function" not in settings["recipe"]:
        raise InputError("the recipe names no function; add recipe.function, or remove the recipe")
    for n, lesson in enumerate(lessons(settings)):
        if "class" not in lesson.rule:
            raise InputError("the rule names no class; add rule.class")
        _check_arguments(lesson.rule, f"lessons.{n}.rule.")
    return _unshared(yaml.safe_load(yaml.safe_dump(settings)))


def lessons(config: Config) -> list[Lesson]:
    """Each entry of `lessons` laid over the top-level settings. Without any, one lesson for each stage."""
    shared = {key: config[key] for key in LESSON_KEYS}
    entries = config["lessons"]
    if entries is None:
        stages = _checked(list, config["detector"].get("stages", []), "detector.stages")
        entries = [{"stage": n} for n in range(len(stages))]
    return [
        _checked(Lesson, _overlay(shared, _checked(dict, entry, f"lessons.{n}")), "")
        for n, entry in enumerate(entries)
    ]


def _overlay(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return deepcopy(over)
    if any(over.get(key, under.get(key)) != under.get(key) for key in ("class", "function")):
        return deepcopy(over)  # the old arguments mean nothing to another class
    return deepcopy(under) | {key: _overlay(under.get(key), value) for key, value in over.items()}


def _set(config: Config, key: str, value: Any) -> None:
    parts = key.split(".")
    if parts[0] not in config:
        raise InputError(f"there is no setting '{key}'; {_nearest(key, config)}")
    node: Any = config
    for depth, part in enumerate(parts):
        index: Any = part
        if isinstance(node, list) and part.isdecimal() and int(part) < len(node):
            index = int(part)
        elif not isinstance(node, dict):
            raise InputError(f"there is no setting '{key}'; {_nearest(key, config)}")
        if depth == len(parts) - 1:
            node[index] = _overlay(node.get(index) if isinstance(node, dict) else node[index], value)
        else:
            node = node.setdefault(index, {}) if isinstance(node, dict) else node[index]
    if parts[0] in LESSON_KEYS:  # what is set at the top must not be shadowed by a lesson
        for lesson in config["lessons"] or ():
            _overrule(lesson, parts, value)
    elif parts[0] in _RUN_KINDS:
        _checked(_RUN_KINDS[parts[0]], config[parts[0]], parts[0])


def _overrule(node: Any, parts: list[str], value: Any) -> None:
    if not isinstance(node, dict) or parts[0] not in node:
        return
    if len(parts) > 1:
        _overrule(node[parts[0]], parts[1:], value)
    elif isinstance(value, dict) and "class" not in value:
        for key, inner in value.items():
            _overrule(node[parts[0]], [key], inner)
    else:
        node[parts[0]] = deepcopy(value)


def _dotted_keys(node: Any, prefix: str = "") -> list[str]:
    items = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [
        name for key, value in items for name in (f"{prefix}{key}", *_dotted_keys(value, f"{prefix}{key}."))
    ]


def _nearest(key: str, config: Config) -> str:
    """The nearest whole key; or one that ends alike, for a user who left out its section."""
    keys = [name for name in _dotted_keys(config) if not name.startswith(("about", "embedded"))]
    remedy = suggest(key, keys)
    ends_alike = [name for name in keys if name.endswith(f".{key}")]
    if ends_alike:
        return f"did you mean '{min(ends_alike, key=len)}'?"
    return remedy if remedy.startswith("did") else suggest(key, config)


def _unknown(prefix: str, key: object, known: Iterable[str]) -> InputError:
    # Compared without the prefix, which would make every key look near.
    remedy = suggest(str(key), known).replace("mean '", f"mean '{prefix}")
    return InputError(f"there is no setting '{prefix}{key}'; {remedy}")


def _check_arguments(node: Any, prefix: str) -> None:
    """Refuse a key that the class or function named beside it does not take, or a value of the wrong kind."""
    path = node.get("class", node.get("function")) if isinstance(node, dict) else None
    if path := "lightning.Trainer" if prefix == "trainer." and node else path:
        if not callable(named := import_object(path)):
            raise InputError(f"{path} is neither a class nor a function; check the path")
        parameters = inspect.signature(named).parameters
        open_ended = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        for key in node.keys() - {"class", "function"}:
            if key not in parameters and not open_ended:
                raise _unknown(prefix, key, parameters)
            if key in parameters and parameters[key].annotation in (int, float, bool):
                _checked(parameters[key].annotation, node[key], f"{prefix}{key}", signed=True)
    for key, value in (
        node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    ):
        if key != "about":
            _check_arguments(value, f"{prefix}{key}.")


def _checked(kind: Any, value: Any, key: str, signed: bool = False) -> Any:
    """`value` as the annotated `kind`, or a refusal."""
    options: Any = getattr(kind, "__args__", ())
    if isinstance(value, float) and math.isnan(value):
        raise InputError(f"{key} is not a number; give one")
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        kinds, prefix = get_type_hints(kind), f"{key}." if key else ""
        for name in value.keys() - kinds.keys():
            raise _unknown(prefix, name, kinds)
        return kind(**{name: _checked(kinds[name], inner, prefix + name) for name, inner in value.items()})
    if type(None) in options:
        return None if value is None else _checked(options[0], value, key, signed=options[0] is float)
    origin = getattr(kind, "__origin__", kind)
    if origin is tuple and isinstance(value, list | tuple) and len(value) == len(options):
        return tuple(_checked(option, inner, key) for option, inner in zip(options, value, strict=True))
    if (type(value) is origin or (kind is float and type(value) is int)) and origin is not tuple:
        if kind not in (int, float) or signed or value >= 0:
            return value
        raise InputError(f"{key} is {value}; give 0 or more")
    wanted = {int: "a whole number", float: "a number", bool: "true or false", tuple: "a pair, as [0, 1]"}
    wanted |= {list: "a list", str: "a name or path, in quotes if it looks like a number"}
    raise InputError(f"{key} is {value!r}; give {wanted.get(origin, 'a block of settings')}")
