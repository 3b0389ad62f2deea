"""Recipes for the detectors that score each part's appearance."""

import numpy as np

from fdtrain.errors import require_range
from fdtrain.features import constellation, eigenfeatures, gabor, outline
from fdtrain.features.toolkit.eigenspace import buffer
from fdtrain.features.toolkit.parts import below_eyes, read
from fdtrain.features.toolkit.procrustes import as_complex
from fdtrain.features.toolkit.sampling import pixel_centres
from fdtrain.training.recipes.part_examples import FEWEST_FACES, background_vectors, cut_faces
from fdtrain.training.recipes.part_threshold import choose_threshold
from fdtrain.training.sources import TrainingData

PLACE_ERROR = 0.8  # how far a part detector's peak lies from the label, in pixels
RIDGE = 0.1  # on the covariance of background jets
# The graph's other nodes, in eye distances from the eyes' midpoint: bridge, forehead, cheeks, jaws, chin.
GRAPH_NODES = np.array([0, -0.6j, -0.6 + 0.5j, 0.6 + 0.5j, -0.6 + 1.1j, 0.6 + 1.1j, 1.6j])


def fit_constellation(
    detector: constellation.Constellation,
    data: TrainingData,
    rng: np.random.Generator,
    faces: int = 2500,
    backgrounds: int = 300,
) -> dict[str, float]:
    examples = cut_faces(detector.name, data.train, rng, faces)
    places = np.insert(examples.parts, constellation.BRIDGE, examples.parts[:, :2].mean(axis=1), axis=1)
    other = background_vectors(detector.name, data.train, rng, backgrounds, constellation.jets)
    detector.parts.fit(examples.describe(places, constellation.jets), other, modes=other.shape[1] - 1)
    detector.layout = buffer(examples.layout(places))
    places = places + as_complex(rng.normal(0, PLACE_ERROR, (*places.shape, 2)))
    for pattern in range(len(detector.means)):
        found = pattern >> np.arange(constellation.PARTS) & 1 > 0
        if found.sum() >= 3:
            statistics = detector.statistics(places, np.broadcast_to(found, places.shape))
            # Removing place, tilt and size leaves some directions without variance.
            covariance = np.cov(statistics.T) + 1e-3 * np.eye(statistics.shape[1])
            detector.means[pattern] = buffer(statistics.mean(axis=0))
            detector.whiteners[pattern] = buffer(np.linalg.cholesky(np.linalg.inv(covariance)))
    return choose_threshold(detector, data, rng)


def fit_eigenfeatures(
    detector: eigenfeatures.Eigenfeatures,
    data: TrainingData,
    rng: np.random.Generator,
    faces: int = 4000,
    backgrounds: int = 400,
    modes: int = 32,
) -> dict[str, float]:
    require_range("recipe.modes", modes, 1, eigenfeatures.PATCH[0] * eigenfeatures.PATCH[1] - 2)
    examples = cut_faces(detector.name, data.train, rng, faces)
    other = background_vectors(detector.name, data.train, rng, backgrounds, eigenfeatures.patches)
    detector.parts.fit(
        examples.describe(examples.parts, eigenfeatures.patches, eigenfeatures.STRIDE), other, modes
    )
    detector.layout = buffer(examples.layout(examples.parts))
    return choose_threshold(detector, data, rng)


def fit_gabor(
    detector: gabor.GaborGraph,
    data: TrainingData,
    rng: np.random.Generator,
    faces: int = 2000,
    backgrounds: int = 200,
    bunch: int = 6,
) -> dict[str, float]:
    from sklearn.cluster import KMeans

    require_range("recipe.bunch", bunch, 1, FEWEST_FACES)
    examples = cut_faces(detector.name, data.train, rng, faces)
    places = np.hstack([examples.parts, below_eyes(examples.parts[:, 0], examples.parts[:, 1], GRAPH_NODES)])
    other = background_vectors(detector.name, data.train, rng, backgrounds, gabor.jets)
    covariance = np.cov(other.T) + RIDGE * np.eye(other.shape[1])
    detector.origin = buffer(other.mean(axis=0))
    detector.whitener = buffer(np.linalg.cholesky(np.linalg.inv(covariance)))
    seen = detector.whiten(examples.describe(places, gabor.jets, gabor.STRIDE))
    clusters = KMeans(bunch, n_init=1, random_state=rng.integers(2**31))
    members = np.array([clusters.fit(node).cluster_centers_ for node in seen.swapaxes(0, 1)])
    # The log ratio of two Gaussians of unit covariance.
    detector.bunches, detector.biases = buffer(members), buffer(-(members**2).sum(axis=2) / 2 - np.log(bunch))
    detector.layout = buffer(examples.layout(places))
    return choose_threshold(detector, data, rng)


def fit_outline(
    detector: outline.Outline, data: TrainingData, rng: np.random.Generator, faces: int = 1500
) -> dict[str, float]:
    examples = cut_faces(detector.name, data.train, rng, faces)
    grid = as_complex(pixel_centres(outline.SUB_TEMPLATE) - np.array(outline.SUB_TEMPLATE[::-1]) / 2)
    drawings = (outline.line_drawing(crop.astype(np.float32)) for crop in examples.crops)
    patches = [
        read(d, parts[:, None, None] + grid) for d, parts in zip(drawings, examples.parts, strict=True)
    ]
    detector.templates = buffer(np.mean(patches, axis=0))
    detector.layout = buffer(examples.layout(examples.parts))
    return choose_threshold(detector, data, rng)
