"""Building detectors from specs, and the detector file.

A spec is plain data: `{"class": "package.module.Name", **arguments}`, where an argument may be another spec,
a list of them, `{"load": name}` for a shipped detector, or the whole contents of another detector's file.
"""

import sys
from collections.abc import Collection
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from fdtrain import registry
from fdtrain.engine.detector import Detector
from fdtrain.errors import InputError, first_line, suggest
from fdtrain.files import PathLike, atomic_path
from fdtrain.images import ImageLike

FORMAT_VERSION = 1
CHECKPOINT_KEY = "fdtrain_detector"
_OWN_PACKAGES = ("fdtrain.engine.", "fdtrain.features.", "fdtrain.models.")
Device = str | torch.device | None


def load(
    model: PathLike = registry.DEFAULT_DETECTOR,
    device: Device = None,
    *,
    trust: Collection[str] = (),
    gate: str | None = None,
) -> Detector:
    """Open a shipped name, a detector file, a checkpoint or a run's folder.

    `device=None` picks the GPU if there is one. `trust` lists the class paths of your own scorers that the
    file may name; nothing else outside fdtrain is imported. `gate` limits the search to "skin" or "motion".
    """
    target = pick_device(device)
    path = model_path(model)
    detector = unpack(read_file(path), path, trust)
    if gate is not None:
        from fdtrain.features.gates import gated

        detector = gated(detector, gate, skin_model=skin_model)
    return detector.to(target).eval()


def skin_mask(image: ImageLike, model: PathLike = "gmm") -> np.ndarray:
    """Which pixels are skin, as bool (H, W). `model` is a shipped skin model or a file trained from one."""
    return skin_model(model).mask(image)


def skin_model(model: PathLike) -> Any:
    from fdtrain.features.skin import SkinModel

    prefix = "skin-"
    name = prefix + str(model).lower().removeprefix(prefix)
    found = _shipped(name) if name in registry.detector_names() else None
    if found is None and Path(model).exists():
        found = load(model, "cpu")
    if not isinstance(found, SkinModel):
        shipped = [n for n in registry.detector_names() if registry.about(n)["category"] == "skin model"]
        raise InputError(
            f"{model} is not a skin model; {suggest(str(model), [n[len(prefix) :] for n in shipped])}"
        )
    return found


@cache
def _shipped(name: str) -> Detector:
    return load(name, "cpu")


def pick_device(device: Device) -> torch.device:
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use device '{device}' ({first_line(error)}); try 'cpu'") from error


def model_path(model: PathLike) -> Path:
    names = registry.detector_names()
    if isinstance(model, str) and model.lower() in names:
        return registry.WEIGHTS / f"{model.lower()}.pt"
    path = Path(model).expanduser()
    if path.is_dir():
        path /= "detector.pt"
        if not path.is_file():
            raise InputError(f"{model} holds no detector.pt; name a run's folder, or finish it with --resume")
    if not path.is_file():
        raise InputError(f"{model} is neither a file nor a shipped detector; {suggest(str(model), names)}")
    return path


def read_file(path: Path) -> dict[str, Any]:
    """The plain data and tensors in a detector file or checkpoint."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(f"{path} is damaged or is not an fdtrain file; train or export it again") from error
    if not isinstance(content, dict) or not {"format", CHECKPOINT_KEY} & content.keys():
        raise InputError(f"{path} is not an fdtrain file; name a detector.pt or .ckpt from `fdtrain train`")
    return content


def unpack(content: dict[str, Any], path: Path, trust: Collection[str] | None = ()) -> Detector:
    content = content.get(CHECKPOINT_KEY, content)
    try:
        if content["format"] != FORMAT_VERSION:
            raise InputError(f"it has format {content['format']}, not {FORMAT_VERSION}; upgrade fdtrain")
        # Building draws initial weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            detector = build_detector(content["spec"], str(content["name"]), trust)
        restore(detector, content["tensors"])
        detector.threshold = float(content["threshold"])
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged ({first_line(error)}); train or export it again") from error
    return detector


def pack(detector: Detector, refer_to_shipped: bool = False) -> dict[str, Any]:
    """The contents of a detector file. It holds every detector that this one was given, as they are now.

    With `refer_to_shipped` it only names the shipped ones, and so changes when they do.
    """
    spec, given = dict(detector.spec), _given(detector)
    for name in given:
        inner = getattr(detector, name)
        spec[name] = {"load": inner.name} if refer_to_shipped else pack(inner)
    return {
        "format": FORMAT_VERSION,
        "name": detector.name,
        "spec": spec,
        "threshold": float(detector.threshold),
        "tensors": {
            key: value.detach().cpu().clone()
            for key, value in detector.state_dict().items()
            if key.partition(".")[0] not in given
        },
    }


def save(detector: Detector, path: PathLike, refer_to_shipped: bool = False) -> None:
    # Through a handle, because torch would write the scratch file's name into the archive.
    with atomic_path(path) as scratch, scratch.open("wb") as handle:
        torch.save(pack(detector, refer_to_shipped), handle)


def restore(module: nn.Module, tensors: dict[str, Tensor]) -> None:
    """Load stored tensors. A buffer takes the stored shape, as a fit may decide its stumps or bins."""
    for key, buffer in list(module.named_buffers()):
        if key in tensors and tensors[key].shape != buffer.shape:
            owner, _, name = key.rpartition(".")
            setattr(module.get_submodule(owner), name, buffer.new_empty(tensors[key].shape))
    given = _given(module)
    own = {key: value for key, value in module.state_dict().items() if key.partition(".")[0] in given}
    module.load_state_dict(own | tensors)


def _given(module: nn.Module) -> list[str]:
    """The names of the finished detectors inside this one, which bring their own tensors."""
    return [name for name, child in module.named_children() if isinstance(child, Detector) and child.spec]


def build_detector(spec: dict[str, Any], name: str, trust: Collection[str] | None = None) -> Detector:
    """A new, untrained detector. `trust=None` allows any class: a config is the user's own word."""
    detector = build(spec, trust)
    if not isinstance(detector, Detector):
        raise InputError(f"{type(detector).__name__} is not a Detector; a scorer belongs in a stage")
    detector.spec, detector.name = spec, name
    return detector


def build(spec: Any, trust: Collection[str] | None = None) -> Any:
    if isinstance(spec, list):
        return [build(item, trust) for item in spec]
    if not isinstance(spec, dict):
        return spec
    if "load" in spec:
        if spec["load"] not in (names := registry.detector_names()):
            raise InputError(f"{spec['load']} is not a shipped detector; {suggest(str(spec['load']), names)}")
        return load(spec["load"], "cpu")
    if "tensors" in spec:
        return unpack(spec, Path(str(spec["name"])), trust)
    arguments = {key: build(value, trust) for key, value in spec.items() if key != "class"}
    return _module_class(spec["class"], trust)(**arguments) if "class" in spec else arguments


def classes_in(spec: Any) -> set[str]:
    """Every class path that a spec names."""
    inner = spec.values() if isinstance(spec, dict) else spec if isinstance(spec, list) else ()
    own = {spec["class"]} if isinstance(spec, dict) and "class" in spec else set()
    return own.union(*map(classes_in, inner))


def _module_class(path: str, trust: Collection[str] | None) -> type[nn.Module]:
    trusted = trust is None or path in trust
    found = import_object(path) if trusted or path.startswith(_OWN_PACKAGES) else None
    # An own module also holds the names it imports, so ask where the class was defined.
    if not trusted and not getattr(found, "__module__", "").startswith(_OWN_PACKAGES):
        raise InputError(
            f"it names the class {path}; if that code is yours, pass --trust {path} (trust=[...])"
        )
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"{path} is not a torch.nn.Module; name a class that is")
    return cast(type[nn.Module], found)


def import_object(path: str) -> Any:
    """Import `package.module.name`, looking in the current folder too, as `python` itself would."""
    module, _, name = str(path).rpartition(".")
    sys.path.append(here := str(Path.cwd()))
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {path} ({first_line(error)}); check the class path") from error
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(here)]
