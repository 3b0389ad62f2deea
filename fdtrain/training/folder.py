"""A run's folder: what is in it, and how a killed run finds its place again."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from filelock import FileLock, Timeout
from torch import Tensor

from fdtrain.data.records import Record
from fdtrain.data.splits import FITTED_LIST, image_mark
from fdtrain.errors import InputError
from fdtrain.files import PathLike, atomic_path
from fdtrain.loading import CHECKPOINT_KEY, read_file
from fdtrain.training.config import resolve
from fdtrain.training.settings import Config

RUNS = Path("checkpoints")
# These say where a run works, not what it learns, so a resumed run may change them.
_MOVABLE = ("device", "trainer", "cache", "name", "about")


@dataclass
class Progress:
    """All that the next round needs. Each round has its own optimiser and seeds, so neither is kept."""

    lesson: int = 0
    round: int = 0
    step: int = 0
    """Rounds done, over all lessons."""
    pool: list[str] = field(default_factory=list)
    """The files that make up the lesson's pool."""
    mining_floor: float = 0.0
    best_quality: float = -1.0
    best: dict[str, Tensor] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    data: str = ""
    """A fingerprint of the training data."""


@contextmanager
def claim_folder(out: PathLike | None, name: str, resume: bool) -> Iterator[Path]:
    """Where the run goes: never into an earlier run, unless it resumes that run, nor into one still going."""
    try:
        folder = _default_folder(name, resume) if out is None else Path(out).expanduser()
        _check_free(folder, resume)
        is_new = not folder.exists() or out is None
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock", blocking=False)
        lock.acquire()
    except Timeout as error:
        raise InputError(
            f"another process is training in {folder}; stop it, or choose another --out"
        ) from error
    except OSError as error:
        raise InputError(f"cannot write {out or RUNS}: {error.strerror}; choose another --out") from error
    try:
        for scratch in [*folder.glob(".*.part.*"), *folder.glob("pool/.*.part.*")] if resume else ():
            scratch.unlink()  # left by a kill
        yield folder
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink(missing_ok=True)
            if is_new:
                folder.rmdir()  # only if nothing was written


def _default_folder(name: str, resume: bool) -> Path:
    if resume:
        runs = sorted((RUNS / name).glob("*/config.yaml"), key=lambda path: path.stat().st_mtime)
        if not runs:
            raise InputError(f"there is no run under {RUNS / name} to resume; name one with --out")
        return runs[-1].parent
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    (RUNS / name).mkdir(parents=True, exist_ok=True)
    for n in count():
        with suppress(FileExistsError):
            (folder := RUNS / name / (f"{stamp}-{n}" if n else stamp)).mkdir()
            break
    return folder


def _check_free(folder: Path, resume: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; --out names the run's folder")
    is_run = (folder / "config.yaml").exists()
    if (
        not (resume and is_run)
        and folder.exists()
        and any(not path.name.startswith(".") for path in folder.iterdir())
    ):
        remedy = (
            "add --resume to continue it, or choose another --out"
            if is_run
            else "choose a new or empty --out"
        )
        raise InputError(f"{folder} already holds {'a run' if is_run else 'files'}; {remedy}")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.cache = path / "cache"

    def open(self, config: Config) -> None:
        """Record the settings of a new run, or check them against those of the run being resumed."""
        path = self.path / "config.yaml"
        if not path.exists():
            return self._write(path, yaml.safe_dump(config, sort_keys=False, default_flow_style=None))
        earlier = resolve(path)
        if changed := [key for key in config if key not in _MOVABLE and config[key] != earlier.get(key)]:
            raise InputError(
                f"{self.path} was started with another '{changed[0]}'; "
                f"repeat its settings, or give {path} as the config"
            )

    def progress(self) -> Progress | None:
        last = self.path / "last.ckpt"
        return Progress(**read_file(last)["progress"]) if last.exists() else None

    def checkpoint(self, progress: Progress, detector: dict[str, Any], *names: str) -> None:
        for name in (*names, "last"):
            with atomic_path(self.path / f"{name}.ckpt") as scratch:
                torch.save({CHECKPOINT_KEY: detector, "progress": vars(progress)}, scratch)

    def write_pool(self, name: str, windows: Tensor) -> None:
        with atomic_path(self.path / "pool" / f"{name}.npy") as scratch:
            np.save(scratch, windows.cpu().numpy())

    def read_pool(self, name: str) -> Tensor:
        path = self.path / "pool" / f"{name}.npy"
        try:
            return torch.from_numpy(np.load(path))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                f"{path} is missing or damaged, so the run cannot resume; start a new one"
            ) from error

    def discard(self) -> None:
        """Remove what a run wrote before it was refused."""
        for name in ("cache", "pool"):
            shutil.rmtree(self.path / name, ignore_errors=True)
        for path in [self.path / "config.yaml", *self.path.glob("events.out.tfevents.*")]:
            path.unlink()

    @property
    def finished(self) -> bool:
        return (self.path / "summary.json").exists()

    def finish(self, summary: dict[str, Any], fitted: list[Record]) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)
        self._write(self.path / FITTED_LIST, "".join(f"{image_mark(record)}\n" for record in fitted))
        self._write(self.path / "summary.json", json.dumps(summary, indent=1) + "\n")

    @staticmethod
    def _write(path: Path, text: str) -> None:
        with atomic_path(path) as scratch:
            scratch.write_text(text, "utf-8")
