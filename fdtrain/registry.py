"""The shipped detectors. A config with weights beside it is all that registers one."""

import json
from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).parent
WEIGHTS = _PACKAGE / "weights"
# The wheel holds the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
DEFAULT_DETECTOR = "cascade"


def config_names() -> list[str]:
    """Every shipped recipe; variants and experiments are named with their folder, as `variants/svm-rbf`."""
    return sorted(path.relative_to(CONFIGS).with_suffix("").as_posix() for path in CONFIGS.rglob("*.yaml"))


def detector_names() -> list[str]:
    return sorted(path.stem for path in WEIGHTS.glob("*.pt"))


def about(name: str) -> dict[str, Any]:
    """A shipped config's `about` block, over its base's: paper, category, idea and the published figures."""
    config = yaml.safe_load((CONFIGS / f"{name}.yaml").read_bytes())
    return (about(config["base"]) if "base" in config else {}) | config.get("about", {})


def published(name: str, part: str) -> dict[int, float]:
    """A shipped method's paper's figures on "cmu_mit", "A", "B" or "rotated"; empty for any other."""
    return (about(name).get("published") or {}).get(part, {}) if name in config_names() else {}


def measured(name: str) -> dict[str, Any]:
    """The figures that scripts/results.py measured on the shipped weights; empty before it has run."""
    path = WEIGHTS / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else {}
