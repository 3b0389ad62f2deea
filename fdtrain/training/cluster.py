"""The processes of a run, and the Lightning trainers that they fit with."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import lightning
import torch
from lightning.pytorch.callbacks import Callback
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.strategies.launchers import _SubprocessScriptLauncher
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch import distributed
from tqdm import tqdm

from fdtrain.errors import InputError, first_line
from fdtrain.loading import pick_device
from fdtrain.text import counted
from fdtrain.training.datamodule import BootstrapData
from fdtrain.training.rules.base import Rule

Value = TypeVar("Value")
# The bootstrap loop keeps the logs and checkpoints itself, and deals each process its own batches.
_OWN_SETTINGS: dict[str, Any] = {
    "max_epochs": 1,
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
    "use_distributed_sampler": False,
    "callbacks": None,
}
# The others wait while the first process cuts the data, which can take hours.
_PATIENCE = timedelta(days=1)


class _Progress(Callback):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()


@contextmanager
def _quietly() -> Iterator[None]:
    """Lightning would greet, and give advice on data loaders, once a round."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


class Cluster:
    def __init__(self, device: str | None, settings: dict[str, Any]) -> None:
        """Starts the other processes, if `settings` (Lightning's Trainer arguments) ask for several."""
        for key in settings.keys() & _OWN_SETTINGS.keys():
            raise InputError(f"trainer.{key} is the bootstrap loop's own; set rounds or rule.steps instead")
        self.settings = _on(pick_device(device)) | settings
        if "accelerator" in settings and "devices" not in settings:
            self.settings["devices"] = 1
        with _quietly():
            trainer = self._trainer(self.settings)
            if str(trainer.precision).endswith("-true") and trainer.precision != "32-true":
                raise InputError(
                    f"trainer.precision={trainer.precision} converts the weights; use 16-mixed or bf16-mixed"
                )
            if trainer.strategy.launcher is not None:
                self.settings.setdefault("strategy", "ddp")
                trainer = self._start_processes()
        self.device: torch.device = trainer.strategy.root_device
        self.rank, self.size, self.local_rank = trainer.global_rank, trainer.world_size, trainer.local_rank

    def _start_processes(self) -> lightning.Trainer:
        """Ahead of the first fit, because the processes share the mining that comes before it."""
        trainer = self._trainer(self.settings)
        strategy = trainer.strategy
        if type(strategy) is not DDPStrategy or not isinstance(strategy.launcher, _SubprocessScriptLauncher):
            raise InputError(f"trainer.strategy={self.settings['strategy']} is not supported; use ddp")
        strategy.launcher.launch(strategy.setup_environment, trainer=trainer)
        self._group: Any = distributed.new_group(backend="gloo", timeout=_PATIENCE)
        return trainer

    @staticmethod
    def _trainer(settings: dict[str, Any], **more: Any) -> lightning.Trainer:
        try:
            return lightning.Trainer(**(settings | _OWN_SETTINGS | more))
        except (MisconfigurationException, ValueError, TypeError, ImportError) as error:
            raise InputError(f"Lightning refuses the trainer settings: {first_line(error)}") from error

    def describe(self) -> str:
        name = (
            torch.cuda.get_device_name(self.device)
            if self.device.type == "cuda"
            else counted(torch.get_num_threads(), "thread")
        )
        return f"{self.device} ({name})" + (f", {self.size} processes" if self.size > 1 else "")

    def say(self, message: str) -> None:
        if self.rank == 0:
            tqdm.write(message, file=sys.stderr)

    def gather(self, value: Value) -> list[Value]:
        """Every process's value, by rank."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value, self._group)
        return values

    def first_does(self, action: Callable[[], Value]) -> Value:
        """Run in the first process alone; all get its result, or its refusal."""
        outcome: Any = None
        try:
            outcome = action() if self.rank == 0 else None
        except InputError as error:
            outcome = error
        if isinstance(outcome := self.gather(outcome)[0], InputError):
            raise outcome
        return outcome

    def fit(self, rule: Rule, data: BootstrapData, title: str) -> None:
        settings = self.settings if rule.shares_work else _on(self.device)
        with (
            _quietly(),
            tqdm(desc=title, total=len(data), leave=False, disable=True if self.rank else None) as bar,
        ):
            try:
                self._trainer(settings, callbacks=[_Progress(bar)]).fit(rule.train(), datamodule=data)
            except SystemExit as stop:  # how Lightning passes on Ctrl-C
                raise KeyboardInterrupt from stop
        rule.to(self.device)  # Lightning leaves it on the CPU


def _on(device: torch.device) -> dict[str, Any]:
    return {"accelerator": device.type, "devices": 1 if device.index is None else [device.index]}
