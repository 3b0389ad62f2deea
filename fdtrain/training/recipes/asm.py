"""The recipe of the active shape model."""

import numpy as np
import torch

from fdtrain.features.asm import PROFILE, SCALES, SEARCH, ActiveShapeModel, best_moves, profiles_near
from fdtrain.features.toolkit.eigenspace import buffer
from fdtrain.features.toolkit.filters import blur, gradient
from fdtrain.features.toolkit.fitter import View
from fdtrain.features.toolkit.procrustes import as_complex
from fdtrain.features.toolkit.shape_model import as_vector
from fdtrain.training.recipes.shapes import (
    USUAL_FACES,
    learn_frame,
    learn_shapes,
    validation_errors,
    with_mirror_images,
)
from fdtrain.training.sources import TrainingData

RIDGE = 0.01


def fit_asm(
    detector: ActiveShapeModel,
    data: TrainingData,
    rng: np.random.Generator,
    modes: int = 60,
    faces: int = USUAL_FACES,
) -> dict[str, float]:
    examples = with_mirror_images(learn_frame(detector, data, rng, faces))
    learn_shapes(detector.shapes, examples.shapes, modes)
    levels = [
        _learn_level([detector.level_view(face, scale) for face in examples.faces], examples.shapes, rng)
        for scale in SCALES
    ]
    directions, profiles, whiteners, precisions = map(np.array, zip(*levels, strict=True))
    detector.directions, detector.profiles = buffer(directions), buffer(profiles)
    detector.whiteners, detector.precisions = buffer(whiteners, torch.float16), buffer(precisions)
    figures = {"faces": len(examples.faces), "modes": detector.mode_count()}
    return figures | validation_errors(detector, data.validation)


def _learn_level(views: list[View], shapes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    scale = views[0].scale
    pairs = list(zip(views, shapes, strict=True))
    normals = np.exp(0.5j * np.angle(sum(_orientations(view, shape) for view, shape in pairs)))
    directions = normals[:, None] * np.array([1, 1j])
    seen = np.stack([profiles_near(view, shape, directions, 0)[:, :, 0] for view, shape in pairs], axis=2)
    profiles = seen.mean(axis=2)
    centred = seen - profiles[:, :, None]
    covariances = centred.swapaxes(-1, -2) @ centred / len(pairs) + RIDGE * np.eye(PROFILE)
    whiteners = np.linalg.cholesky(np.linalg.inv(covariances)).astype(np.float32)
    # How well each profile finds its way back from a start a pixel or two out.
    misses = []
    for view, shape in pairs:
        offsets = as_complex(rng.normal(0, SEARCH / 2, (len(shape), 2)))
        moves = best_moves(
            profiles_near(view, shape + offsets / scale, directions, SEARCH), profiles, whiteners
        )
        misses.append(moves + (offsets[:, None] * directions.conj()).real)
    return as_vector(directions), profiles, whiteners, scale**2 / (np.mean(np.square(misses), axis=0) + 0.01)


def _orientations(view: View, shape: np.ndarray) -> np.ndarray:
    """Gradients with their angles doubled, so that opposite ones add up."""
    doubled = as_complex(gradient(view.pixels, 1.0)) ** 2
    doubled /= np.abs(doubled) + 1
    return as_complex(View(blur(np.dstack([doubled.real, doubled.imag]), 1.0), view.scale).at(shape))
