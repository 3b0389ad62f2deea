"""Gabor jets and graph matching."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from fdtrain.engine.threads import engine_threads_only
from fdtrain.features.toolkit.eigenspace import array
from fdtrain.features.toolkit.filters import blur
from fdtrain.features.toolkit.finder import FACE, Candidates, PartFinder
from fdtrain.features.toolkit.parts import peaks, sum_by_position
from fdtrain.features.toolkit.procrustes import as_complex

WAVELENGTHS = 4 * 2 ** (np.arange(5) / 2)
ORIENTATIONS = np.pi * np.arange(8) / 8
ENVELOPE = 0.4  # a filter's deviation, in wavelengths
STRIDE = 2
LEAST_CONTRAST = 0.5
LENGTH = 8.0
SLACK = 0.7
MISSING = -2.0  # what a node scores with no fiducial point near it


class GaborGraph(PartFinder):
    """Forty Gabor filters give a jet at each place; a face graph is matched to the fiducial points.

    Sharif et al., "Face Recognition Using Gabor Filters", 2011, with the bunch graph of Wiskott et al., 1997.
    Departures: a fiducial point is a local maximum of the likeness to a node's bunch of jets, not of one
    filter's response; a bunch holds cluster centres, not people; and likeness is measured against the
    background's covariance.
    """

    def __init__(self, **settings: float) -> None:
        super().__init__(**settings)
        self.origin = nn.Buffer(torch.empty(0))
        self.whitener = nn.Buffer(torch.empty(0))
        self.layout = nn.Buffer(torch.empty(0, 2))
        # A jet's likeness to a member of a bunch is linear: (nodes, members, D) and (nodes, members).
        self.bunches = nn.Buffer(torch.empty(0))
        self.biases = nn.Buffer(torch.empty(0))

    def search(self, level: np.ndarray) -> Candidates:
        responses, bunches = jets(level), array(self.bunches)
        height, width, depth = responses.shape
        likeness = bunches.reshape(-1, depth) @ self.whiten(responses.reshape(-1, depth)).T + array(
            self.biases
        ).reshape(-1, 1)
        maps = likeness.reshape(*bunches.shape[:2], height, width).max(axis=1).clip(min=MISSING)
        for values in maps:  # thinned to the fiducial points
            values[values < cv2.dilate(values, np.ones((3, 3), np.uint8))] = MISSING
        total = sum_by_position(maps, as_complex(array(self.layout)) / STRIDE, SLACK)
        centres, evidence = peaks(total, 3, 4, -np.inf)
        return Candidates.at(STRIDE * centres, evidence / 2)

    def whiten(self, seen: np.ndarray) -> np.ndarray:
        """Jets (..., D) against the background's, of one length, or odd textures would match every node."""
        white = (seen - array(self.origin)) @ array(self.whitener)
        return white * (LENGTH / np.sqrt(np.einsum("...d,...d->...", white, white) + 1e-6))[..., None]

    def fields(self) -> Tensor:
        """The even part of the forty filters."""
        kernels = torch.fft.fftshift(torch.fft.ifft2(_spectra(FACE, FACE)).real, dim=(1, 2))
        return (kernels / kernels.amax(dim=(1, 2), keepdim=True))[:, None]


def _spectra(height: int, width: int) -> Tensor:
    """The filters' frequency responses, (40, H, W): a Gaussian around each wave."""
    wavelengths = torch.tensor(np.repeat(WAVELENGTHS, len(ORIENTATIONS)), dtype=torch.float32)[:, None]
    angles = torch.tensor(np.tile(ORIENTATIONS, len(WAVELENGTHS)), dtype=torch.float32)[:, None]
    down, across = (
        torch.exp(-2 * (np.pi * ENVELOPE * (torch.fft.fftfreq(side) * wavelengths - wave)) ** 2).clamp(
            min=1e-9
        )
        for side, wave in ((height, angles.sin()), (width, angles.cos()))
    )
    return down[:, :, None] * across[:, None]


@engine_threads_only()  # torch's spinning threads would starve NumPy's
def jets(level: np.ndarray) -> np.ndarray:
    """Even and odd responses and magnitudes at every other pixel, contrast removed: (H/2, W/2, 120)."""
    rows, columns = (side // STRIDE for side in level.shape)
    # Averaging pixels in twos centres each response on its block; the border keeps opposite sides apart.
    centred = cv2.blur(level - blur(level, 8.0), (2, 2), anchor=(0, 0))
    height, width = (cv2.getOptimalDFTSize(side + 6) for side in (rows, columns))
    spectrum = torch.fft.fft2(torch.from_numpy(centred), s=(STRIDE * height, STRIDE * width))
    filtered = torch.view_as_real(spectrum) * _spectra(*spectrum.shape)[..., None]
    # Folding a spectrum in two keeps every other pixel, at a quarter of the cost.
    folded = filtered[:, :height] + filtered[:, height:]
    folded = torch.view_as_complex(folded[:, :, :width] + folded[:, :, width:])
    waves = torch.fft.ifft2(folded)[:, :rows, :columns].numpy() / STRIDE**2
    magnitudes = np.abs(waves)
    contrast = np.sqrt((magnitudes**2).mean(axis=0) + LEAST_CONTRAST**2)
    return np.moveaxis(np.concatenate([waves.real, waves.imag, magnitudes]) / contrast, 0, 2)
