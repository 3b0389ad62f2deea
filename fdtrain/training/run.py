"""`train`: from a config and data to a finished run."""

import math
import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fdtrain import loading
from fdtrain.data.bank import Bank, fingerprint
from fdtrain.engine.detector import Detector
from fdtrain.engine.scanner import WindowDetector
from fdtrain.errors import InputError, first_line
from fdtrain.files import PathLike
from fdtrain.training.board import Board
from fdtrain.training.bootstrap import Bootstrap, raise_floors, taught_stage, tensors_of
from fdtrain.training.cluster import Cluster
from fdtrain.training.config import lessons, resolve
from fdtrain.training.examples import choose_faces
from fdtrain.training.folder import Progress, RunFolder, claim_folder
from fdtrain.training.settings import Config
from fdtrain.training.shaping import fit_spec_to_data
from fdtrain.training.sources import Paths, TrainingData, as_paths
from fdtrain.training.validation import calibrate

LEAST_PATCH_SIZE = 32


def train(
    config: PathLike,
    data: Paths = None,
    scenery: Paths = None,
    out: PathLike | None = None,
    resume: bool = False,
    overrides: Sequence[str] = (),
    label: str | None = None,
) -> Detector:
    """Train a shipped config or a YAML file, and return the detector; its `run_folder` holds the run.

    `data` are labelled sets, by default the embedded one; `scenery` are folders of photos without the object.
    `overrides` are `key=value` settings. `label` names the class to learn in a set that has several.
    """
    started = time.monotonic()
    settings = resolve(
        config, [overrides] if isinstance(overrides, str) else overrides, embedded=not as_paths(data)
    )
    cluster = Cluster(settings["device"], settings["trainer"])
    sources = TrainingData(data, scenery, label, cluster.say)
    with ExitStack() as held:
        claim = claim_folder(out, settings["name"], resume)
        folder = RunFolder(cluster.first_does(lambda: held.enter_context(claim)))
        path, detector = folder.path / "detector.pt", None
        if cluster.first_does(lambda: folder.finished):
            cluster.first_does(lambda: folder.open(settings))
            cluster.say(f"{folder.path} is already finished")
        else:
            with torch.random.fork_rng(devices=[]):
                detector, figures = _train(settings, sources, cluster, folder)
            summary = {"run": str(folder.path), "device": cluster.describe(), "threshold": detector.threshold}
            summary |= {"seconds": round(time.monotonic() - started, 1), "validation": figures}
            cluster.first_does(lambda: folder.finish(summary, sources.fitted))
            measured = "".join(f"{key.replace('_', ' ')} {value:.3g}; " for key, value in figures.items())
            cluster.say(f"{measured}wrote {path}")
    if detector is None or cluster.rank:  # only the first process has calibrated its copy
        detector = loading.unpack(loading.read_file(path), path, trust=None).to(cluster.device).eval()
    detector.run_folder = folder.path
    return detector


def _train(
    settings: Config, data: TrainingData, cluster: Cluster, folder: RunFolder
) -> tuple[Detector, dict[str, float]]:
    course = lessons(settings)
    spec, name = settings["detector"], settings["name"]
    if course:
        _build(spec, name)  # refuses a faulty config before the data is read
        spec = fit_spec_to_data(spec, data.train, cluster.say)
    torch.manual_seed(settings["seed"])
    detector = _build(spec, name)
    if settings["init"]:
        _start_from(detector, settings["init"])
    detector.to(cluster.device).eval()
    progress = cluster.first_does(folder.progress) or Progress()
    is_new = not (folder.path / "config.yaml").exists()
    cluster.first_does(lambda: folder.open(settings))
    place = shlex.quote(str(folder.path))
    cluster.say(f"training {name} on {cluster.describe()}\nwatch it: tensorboard --logdir {place}")
    try:
        with closing(Board(folder.path if cluster.rank == 0 else None)) as board:
            board.settings(settings)
            return detector, _teach(detector, settings, data, cluster, folder, board, progress)
    except InputError:
        if is_new and not progress.step and cluster.rank == 0:
            folder.discard()  # so that the corrected command may use the same --out
        raise
    except KeyboardInterrupt:
        cluster.say(f"interrupted; to go on, repeat the command with --resume --out {place}")
        raise


def _teach(
    detector: Detector,
    settings: Config,
    data: TrainingData,
    cluster: Cluster,
    folder: RunFolder,
    board: Board,
    progress: Progress,
) -> dict[str, float]:
    course = lessons(settings)
    figures: dict[str, float] = {}
    if isinstance(detector, WindowDetector):
        if progress.data not in ("", current := fingerprint(data.train)):
            raise InputError(f"{folder.path} was started on other data; repeat its --data and --scenery")
        progress.data = current
        banks = _banks(detector, data, Path(settings["cache"] or folder.cache).expanduser(), cluster)
        for lesson in course:
            labels = banks[0].labels
            loading.build(lesson.rule).check(
                taught_stage(detector, lesson).scorer, labels[choose_faces(labels, lesson.faces)]
            )
        if progress.tensors:
            loading.restore(detector, progress.tensors)
            cluster.say(f"resuming after round {progress.step}")
        Bootstrap(
            detector.eval(), banks, cluster, folder, board, progress, settings["seed"], bool(settings["init"])
        ).teach_all(course)

    def conclude() -> None:
        if course:  # a run resumed after its last round has drawn fewer numbers than an unbroken one
            torch.manual_seed(settings["seed"])
        if isinstance(detector, WindowDetector):
            raise_floors(detector, course)
        if settings["recipe"]:
            arguments = dict(settings["recipe"])
            recipe = loading.import_object(arguments.pop("function"))
            figures.update(recipe(detector, data, np.random.default_rng(settings["seed"]), **arguments) or {})
        detector.eval()
        if isinstance(detector, WindowDetector):
            bank = banks[1] if banks[1].labels["is_object"].any() else banks[0]
            rows = choose_faces(bank.labels, course[-1].faces) if course else np.zeros(0, int)
            rows = rows if len(rows) else np.flatnonzero(bank.labels["is_object"])
            figures.update(calibrate(detector, bank, rows, settings["calibration_megapixels"]))
        board.figures("final", figures, progress.step)
        board.tiles("fields", detector.fields(), progress.step)
        loading.save(detector, folder.path / "detector.pt")
        folder.checkpoint(progress, loading.pack(detector))

    progress.tensors = tensors_of(detector) if course else {}
    cluster.first_does(conclude)
    return {key: float(value) for key, value in figures.items()}


def _build(spec: dict[str, Any], name: str) -> Detector:
    try:
        return loading.build_detector(spec, name)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, RuntimeError) as error:
        raise InputError(f"cannot build the detector ({first_line(error)}); correct the config") from error


def _start_from(detector: Detector, init: str) -> None:
    path = loading.model_path(init)
    trust = loading.classes_in(detector.spec)
    tensors = loading.unpack(loading.read_file(path), path, trust).state_dict()
    # Outputs that only one of the two has, such as landmarks, are the last rows of their layer.
    for key, own in detector.named_parameters():
        if key in tensors and own.ndim and own.shape[1:] == tensors[key].shape[1:]:
            tensors[key] = torch.cat([tensors[key][: len(own)], own.detach()[len(tensors[key]) :]])
    # The config's own way of merging stands, so that a variant can reuse trained scorers.
    merging = {key: value for key, value in detector.state_dict().items() if ".merge." in key}
    tensors = merging | {
        key: value for key, value in tensors.items() if ".merge." not in key or key in merging
    }
    try:
        loading.restore(detector, tensors)
    except RuntimeError as error:
        raise InputError(
            f"init={init} has other layers than {detector.name}; name a detector of the same config"
        ) from error


def _banks(detector: WindowDetector, data: TrainingData, cache: Path, cluster: Cluster) -> tuple[Bank, Bank]:
    size = max(LEAST_PATCH_SIZE, *(math.ceil(1.25 * stage.size) for stage in detector.stages))

    def open_banks() -> tuple[Bank, Bank]:
        return Bank(data.train, size, cache), Bank(data.validation, size, cache)

    cluster.first_does(lambda: open_banks() and None)
    return open_banks()
