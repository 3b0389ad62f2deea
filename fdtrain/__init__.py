"""Train, run and export the classic face detectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fdtrain.errors import InputError

if TYPE_CHECKING:
    from fdtrain.data.datasets import read_dataset
    from fdtrain.engine.detections import Detections
    from fdtrain.engine.detector import Detector
    from fdtrain.loading import load, skin_mask
    from fdtrain.training.run import train

__all__ = ["Detections", "Detector", "InputError", "load", "read_dataset", "skin_mask", "train"]
__version__ = "0.2.0"

# Imported on first use, so that `fdtrain --help` does not wait for torch, nor detection for Lightning.
_HOMES = {
    "Detections": "engine.detections",
    "Detector": "engine.detector",
    "load": "loading",
    "read_dataset": "data.datasets",
    "skin_mask": "loading",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fdtrain' has no attribute {name!r}")
    return getattr(import_module(f"fdtrain.{_HOMES[name]}"), name)
