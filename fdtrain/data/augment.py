"""What cameras do to pictures. Faces and scenery get the same treatment, so it is no clue to either."""

import os
import random
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor


@cache
def _pipeline() -> Any:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or the import goes online
    import albumentations as A

    return A.Compose(
        [
            A.OneOf(
                [
                    A.GaussianBlur(sigma_limit=(0.5, 1.4)),
                    A.MotionBlur(blur_limit=(3, 5)),
                    A.Downscale((0.45, 0.85), {"downscale": cv2.INTER_AREA, "upscale": cv2.INTER_LINEAR}),
                    A.Sharpen(alpha=(0.1, 0.4), lightness=(1, 1)),
                ],
                p=0.4,
            ),
            A.RandomGamma((50, 200), p=0.6),
            A.RandomBrightnessContrast((-0.25, 0.2), (-0.5, 0.8), p=0.5),
            A.Posterize((2, 4), p=0.04),
            A.GaussNoise((0.01, 0.06), p=0.3),
            A.ImageCompression(quality_range=(15, 70), p=0.2),
        ]
    )


def degrade(images: Any, rng: np.random.Generator) -> None:
    """Blur, tone, noise and compression, at random and in place, for each uint8 (H, W) image."""
    pipeline = _pipeline()
    # Global seeds do not reach albumentations, and its own `seed` gives every transform the same draws.
    pipeline.set_random_state(rng, random.Random(int(rng.integers(2**63))))
    for image in images:
        image[:] = pipeline(image=image)["image"]


def stretch(patch: np.ndarray, most: float, rng: np.random.Generator) -> np.ndarray:
    """Widen and shear a patch about its centre in place, keeping its area; return the zoom in x and y."""
    zoom, centre = np.exp(rng.uniform(-most, most)), np.full(2, (len(patch) - 1) / 2)
    linear = np.array([[zoom, 1.5 * rng.uniform(-most, most)], [0, 1 / zoom]])
    affine = np.column_stack([linear, centre - linear @ centre])
    patch[:] = cv2.warpAffine(
        patch, affine, patch.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return linear.diagonal()


def uniform(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """From -1 to 1."""
    return torch.empty(shape, device=generator.device).uniform_(-1, 1, generator=generator)


def soften(windows: Tensor, share: float, size: float, generator: torch.Generator) -> None:
    """Blur a share of the windows (N, 1, h, w) in place, as if objects of `size` pixels were far away."""
    rows = (uniform((len(windows),), generator) < 2 * share - 1).nonzero()[:, 0]
    sigmas = size * (0.043 + 0.025 * uniform((len(rows), 1, 1), generator))
    places = (torch.arange(side, device=windows.device) for side in windows.shape[2:])
    # The clamp avoids denormal weights, which are slow to multiply.
    down, across = ((((at - at[:, None]) / sigmas) ** 2 / -2).clamp(min=-30).softmax(2) for at in places)
    windows[rows, 0] = down @ windows[rows, 0] @ across.mT


def relight(windows: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    """A new tone curve, side light, gain and noise for each window (N, 1, h, w). Cheap enough per batch."""
    bend, across, down, gain, lift, grain = uniform((6, len(windows), 1, 1, 1), generator) * strength
    rows, columns = (torch.linspace(-1, 1, side, device=windows.device) for side in windows.shape[2:])
    gain = (0.9 * gain - 0.25 * strength).exp()
    toned = windows.addcmul(windows * (255 - windows), bend / 300)
    toned *= gain * (1 + 0.4 * across * across.abs() * columns + 0.25 * down * rows[:, None])
    toned += 30 * lift + 50 * (1 - gain)
    # One noise field, shared: a fresh one for each window would cost more than all the rest.
    toned.addcmul_(uniform(windows.shape[1:], generator), 14 * gain * grain**3)
    return toned.clamp_(0, 255)
