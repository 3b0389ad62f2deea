"""Template matching: normalised correlation with the mean face, and with its parts."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Top, bottom, left and right, as shares of a window that holds the face from brow to just below the mouth.
PARTS = {
    "face": (0.04, 0.92, 0.12, 0.88),
    "left eye": (0.08, 0.46, 0.08, 0.5),
    "right eye": (0.08, 0.46, 0.5, 0.92),
    "nose": (0.33, 0.71, 0.29, 0.71),
    "mouth": (0.62, 0.92, 0.21, 0.79),
}
# A part with less contrast than this share of the window's matches nothing well.
LEAST_CONTRAST = 0.1


def _unit(pattern: Tensor) -> Tensor:
    """Scaled so that its product with pixels of mean 0 and deviation 1 is their correlation."""
    centred = pattern - pattern.mean()
    return centred / (centred.norm().clamp(min=1e-9) * pattern.numel() ** 0.5)


class FaceTemplate(nn.Module):
    """The correlation (N,) of standardised windows (N, 1, h, w) with one face."""

    def __init__(self, window: Sequence[int] = (20, 20)) -> None:
        super().__init__()
        self.window = (window[0], window[1])
        self.face = nn.Buffer(torch.zeros(self.window))

    def filters(self) -> Tensor:
        return _unit(self.face)[None]

    def head(self, responses: Tensor) -> Tensor:
        return responses[:, 0]

    def forward(self, windows: Tensor) -> Tensor:
        return windows.flatten(1) @ self.filters().flatten()


class PartTemplates(nn.Module):
    """Correlation of standardised windows, half with a whole face and half with its eyes, nose and mouth.

    Each is normalised alone, and takes its best place within `play` pixels. The surveys trace the method
    to Sakai, Nagao and Kanade, USA-Japan Computer Conference 1972, whose
    templates are drawn lines. Ours are cut from the mean of the training faces.
    """

    def __init__(self, window: Sequence[int] = (24, 24), play: int = 1) -> None:
        super().__init__()
        self.window, self.play = (window[0], window[1]), max(play, 0)
        self.face = nn.Buffer(torch.zeros(self.window))
        sides = (window[0], window[0], window[1], window[1])
        self.parts = [[round(a * b) for a, b in zip(part, sides, strict=True)] for part in PARTS.values()]

    def forward(self, windows: Tensor) -> Tensor:
        scores = []
        for top, bottom, left, right in self.parts:
            # Slices, since `unfold` exports as a gather that is twenty times slower.
            moves = product(
                self._moves(top, bottom, self.window[0]), self._moves(left, right, self.window[1])
            )
            pixels = torch.stack([windows[:, 0, rows, columns] for rows, columns in moves], dim=1).flatten(2)
            variance = pixels.square().mean(dim=2) - pixels.mean(dim=2).square()
            products = pixels @ _unit(self.face[top:bottom, left:right]).flatten()
            scores.append((products * (variance + LEAST_CONTRAST**2).rsqrt()).amax(dim=1))
        return (scores[0] + torch.stack(scores[1:]).mean(dim=0)) / 2

    def _moves(self, start: int, stop: int, side: int) -> list[slice]:
        shifts = range(-min(self.play, start), min(self.play, side - stop) + 1)
        return [slice(start + shift, stop + shift) for shift in shifts]

    def fields(self) -> Tensor:
        height, width = self.window
        parts = [
            F.pad(_unit(self.face[top:bottom, left:right]), (left, width - right, top, height - bottom))
            for top, bottom, left, right in self.parts
        ]
        return torch.stack(parts)[:, None]
