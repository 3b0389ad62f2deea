"""The recipe of the active appearance model."""

import numpy as np
import torch
from sklearn.linear_model import Ridge

from fdtrain.errors import require_range
from fdtrain.features.aam import ActiveAppearanceModel
from fdtrain.features.toolkit.eigenspace import Eigenspace, array, buffer
from fdtrain.features.toolkit.procrustes import similarity
from fdtrain.features.toolkit.shape_model import POSE_MODES, as_vector
from fdtrain.training.recipes.shapes import (
    USUAL_FACES,
    learn_frame,
    learn_shapes,
    validation_errors,
    with_mirror_images,
)
from fdtrain.training.sources import TrainingData

SHAPE_WEIGHT = 30.0  # the variance of shape against that of texture, in the joint model
POSE_JITTER = 0.02
MODE_JITTER = 1.0
# Training faces converge faster than new ones, so each update also meets this share of the last one's task.
ERROR_KEPT = 0.5
TEXTURE_RIDGE, PARAMETER_RIDGE = 0.1, 1e-3


def fit_aam(
    detector: ActiveAppearanceModel,
    data: TrainingData,
    rng: np.random.Generator,
    modes: int = 50,
    displacements: int = 2800,
    faces: int = USUAL_FACES,
) -> dict[str, float]:
    require_range("recipe.displacements", displacements, 1, 50_000)
    require_range("iterations", detector.iterations, 1, 20)
    examples = with_mirror_images(learn_frame(detector, data, rng, faces))
    aligned = learn_shapes(detector.shapes, examples.shapes, modes)
    views = [detector.texture_view(face) for face in examples.faces]
    textures = np.array([detector.texture(v, s) for v, s in zip(views, examples.shapes, strict=True)])
    joint = _learn_joint_modes(detector, aligned, textures, modes)
    zoom, shift = similarity(aligned, examples.shapes)
    truth = np.hstack([as_vector(np.hstack([shift, zoom - 1])), joint])[:, None]

    repeats = max(displacements // len(views), 1)
    spread = np.r_[np.full(POSE_MODES, POSE_JITTER), np.full(joint.shape[1], MODE_JITTER)]
    guesses = (rng.normal(size=(len(views), repeats, len(spread))) * spread).astype(np.float32)
    guesses[:, ::2, POSE_MODES:] = 0
    ridges = np.repeat([TEXTURE_RIDGE, PARAMETER_RIDGE], [textures.shape[1], joint.shape[1]])
    # Scaling a column gives it a ridge of its own.
    freedom = ridges.astype(np.float32) ** -0.5
    updates = []
    for _ in range(detector.iterations):
        evidence = np.concatenate([detector.evidence(v, g) for v, g in zip(views, guesses, strict=True)])
        wanted = (truth - guesses).reshape(len(evidence), -1)
        regression = Ridge(len(evidence), fit_intercept=False).fit(evidence * freedom, wanted)
        updates.append((regression.coef_ * freedom).T)
        left = wanted - evidence @ updates[-1]
        left += ERROR_KEPT * rng.permutation(wanted) * rng.choice([-1, 1], (len(wanted), 1))
        guesses = (truth - left.reshape(guesses.shape)).astype(np.float32)
    detector.updates = buffer(np.array(updates), torch.float16)
    figures = {"faces": len(views), "modes": detector.mode_count()}
    return figures | validation_errors(detector, data.validation)


def _learn_joint_modes(
    detector: ActiveAppearanceModel, aligned: np.ndarray, textures: np.ndarray, modes: int
) -> np.ndarray:
    """Returns each face's joint parameters, in deviations."""
    detector.textures.fit(textures, modes, share=0.9)
    detector.textures.modes = buffer(array(detector.textures.modes), torch.float16)
    by_shape, by_texture = detector.shapes.project(as_vector(aligned)), detector.textures.project(textures)
    balance = np.sqrt(SHAPE_WEIGHT * by_texture.var(axis=0).sum() / max(by_shape.var(axis=0).sum(), 1e-12))
    both = np.hstack([balance * by_shape, by_texture])
    joint = Eigenspace().fit(both, modes)
    deviations = np.sqrt(array(joint.variances))
    to_shape, to_texture = np.split(array(joint.modes) * deviations[:, None], [by_shape.shape[1]], axis=1)
    detector.to_shape, detector.to_texture = buffer(to_shape / balance), buffer(to_texture)
    return joint.project(both) / deviations
