"""Refusing a setting of the wrong name or kind, before any training."""

import inspect
import math
from collections.abc import Iterable
from dataclasses import is_dataclass
from typing import Any, get_type_hints

from fdtrain.errors import InputError, suggest
from fdtrain.loading import import_object


def _unknown(prefix: str, key: object, known: Iterable[str]) -> InputError:
    # Compared without the prefix, which would make every key look near.
    remedy = suggest(str(key), known).replace("mean '", f"mean '{prefix}")
    return InputError(f"there is no setting '{prefix}{key}'; {remedy}")


def check_arguments(node: Any, prefix: str) -> None:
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
                checked(parameters[key].annotation, node[key], f"{prefix}{key}", signed=True)
    for key, value in (
        node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    ):
        if key != "about":
            check_arguments(value, f"{prefix}{key}.")


def checked(kind: Any, value: Any, key: str, signed: bool = False) -> Any:
    """`value` as the annotated `kind`, or a refusal."""
    options: Any = getattr(kind, "__args__", ())
    if isinstance(value, float) and math.isnan(value):
        raise InputError(f"{key} is not a number; give one")
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        kinds, prefix = get_type_hints(kind), f"{key}." if key else ""
        for name in value.keys() - kinds.keys():
            raise _unknown(prefix, name, kinds)
        return kind(**{name: checked(kinds[name], inner, prefix + name) for name, inner in value.items()})
    if type(None) in options:
        return None if value is None else checked(options[0], value, key, signed=options[0] is float)
    origin = getattr(kind, "__origin__", kind)
    if origin is tuple and isinstance(value, list | tuple) and len(value) == len(options):
        return tuple(checked(option, inner, key) for option, inner in zip(options, value, strict=True))
    if (type(value) is origin or (kind is float and type(value) is int)) and origin is not tuple:
        if kind not in (int, float) or signed or value >= 0:
            return value
        raise InputError(f"{key} is {value}; give 0 or more")
    wanted = {int: "a whole number", float: "a number", bool: "true or false", tuple: "a pair, as [0, 1]"}
    wanted |= {list: "a list", str: "a name or path, in quotes if it looks like a number"}
    raise InputError(f"{key} is {value!r}; give {wanted.get(origin, 'a block of settings')}")
