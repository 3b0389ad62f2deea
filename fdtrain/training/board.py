"""TensorBoard panels. Every method writes the same tags, so that runs overlay."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import yaml
from torch import Tensor
from torch.nn import functional as F
from torch.utils.tensorboard import SummaryWriter
from torchvision.utils import make_grid

from fdtrain.training.settings import Config

TILES = 128
# The loss curve gets this many steps a round whatever the rule, so that rounds line up across methods.
LOSS_STEPS_A_ROUND = 1000


class Board:
    def __init__(self, folder: Path | None) -> None:
        """With no folder it writes nothing, as befits every process but the first."""
        self.writer = None if folder is None else SummaryWriter(str(folder))

    def settings(self, config: Config) -> None:
        if self.writer:
            # Indented, so that Markdown shows the user's text as it is.
            lines = yaml.safe_dump(config, sort_keys=False).splitlines()
            self.writer.add_text("settings", "\n".join(f"    {line}" for line in lines), 0)

    def figures(self, section: str, figures: Mapping[str, float], step: int) -> None:
        if self.writer:
            for name, value in figures.items():
                self.writer.add_scalar(f"{section}/{name}", value, step)

    def losses(self, losses: Sequence[float], step: int) -> None:
        for n, loss in enumerate(losses, 1):
            self.figures(
                "train",
                {"loss": loss},
                (step - 1) * LOSS_STEPS_A_ROUND + n * LOSS_STEPS_A_ROUND // len(losses),
            )

    def tiles(self, tag: str, tiles: Tensor | None, step: int) -> None:
        if self.writer and tiles is not None and len(tiles):
            tiles = tiles[:: max(len(tiles) // TILES, 1)][:TILES].detach().float().cpu()
            tiles = F.interpolate(tiles, scale_factor=max(40 // tiles.shape[-1], 1))
            self.writer.add_image(
                tag, make_grid(tiles, 16, normalize=True, scale_each=True, pad_value=0.5), step
            )

    def picture(self, tag: str, rgb: np.ndarray, step: int) -> None:
        if self.writer:
            self.writer.add_image(tag, rgb, step, dataformats="HWC")

    def flush(self) -> None:
        if self.writer:
            self.writer.flush()

    def close(self) -> None:
        if self.writer:
            self.writer.close()
