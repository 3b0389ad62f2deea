"""Configs: a YAML recipe laid over the defaults, then `key=value` overrides."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from fdtrain import registry
from fdtrain.errors import InputError, suggest
from fdtrain.files import PathLike
from fdtrain.training.setting_checks import check_arguments, checked
from fdtrain.training.settings import LESSON_KEYS, RUN_DEFAULTS, RUN_KINDS, Config, Lesson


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
    check_arguments(settings, "")
    if settings["recipe"] and "function" not in settings["recipe"]:
        raise InputError("the recipe names no function; add recipe.function, or remove the recipe")
    for n, lesson in enumerate(lessons(settings)):
        if "class" not in lesson.rule:
            raise InputError("the rule names no class; add rule.class")
        check_arguments(lesson.rule, f"lessons.{n}.rule.")
    return _unshared(yaml.safe_load(yaml.safe_dump(settings)))


def lessons(config: Config) -> list[Lesson]:
    """Each entry of `lessons` laid over the top-level settings. Without any, one lesson for each stage."""
    shared = {key: config[key] for key in LESSON_KEYS}
    entries = config["lessons"]
    if entries is None:
        stages = checked(list, config["detector"].get("stages", []), "detector.stages")
        entries = [{"stage": n} for n in range(len(stages))]
    return [
        checked(Lesson, _overlay(shared, checked(dict, entry, f"lessons.{n}")), "")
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
    elif parts[0] in RUN_KINDS:
        checked(RUN_KINDS[parts[0]], config[parts[0]], parts[0])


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
