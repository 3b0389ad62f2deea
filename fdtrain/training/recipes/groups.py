"""Recipes for the detectors that group edges and dark spots into candidates, then judge each candidate."""

import warnings

import numpy as np
import torch
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from fdtrain.errors import InputError, require_range
from fdtrain.features import dark_patches, edge_grouping, edge_network, genetic
from fdtrain.features.head_ellipse import HeadEllipse
from fdtrain.features.toolkit.eigenspace import buffer
from fdtrain.features.toolkit.filters import blur
from fdtrain.features.toolkit.finder import FACE
from fdtrain.features.toolkit.parts import eye_pairs, triangles
from fdtrain.features.toolkit.procrustes import as_complex
from fdtrain.training.recipes.part_examples import FEWEST_FACES, cut_backgrounds, cut_faces
from fdtrain.training.recipes.part_threshold import choose_threshold
from fdtrain.training.sources import TrainingData

NEAR = 0.1 * FACE  # a candidate this close to the label is the labelled thing


def _both_classes(
    name: str, faces: list[np.ndarray], others: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    positives, negatives = np.concatenate(faces), np.concatenate(others)
    if min(len(positives), len(negatives)) < FEWEST_FACES // 2:
        raise InputError(
            f"{name} found only {len(positives)} candidates on faces and {len(negatives)} on background; "
            "give it more or sharper photos with --data and --scenery"
        )
    return positives, negatives


def fit_edge_grouping(
    detector: edge_grouping.EdgeGrouping,
    data: TrainingData,
    rng: np.random.Generator,
    faces: int = 4000,
    backgrounds: int = 1000,
    states: int = 6,
) -> dict[str, float]:
    require_range("recipe.states", states, 2, 20)
    examples, found = cut_faces(detector.name, data.train, rng, faces), []
    for crop, labelled in zip(examples.crops, examples.parts, strict=True):
        parts, measurements = edge_grouping.groups(crop.astype(np.float32))
        found.append(measurements[(np.abs(parts.T - labelled[[0, 1, 3]]) < 1.3 * NEAR).all(axis=1)])
    squares = cut_backgrounds(detector.name, data.train, rng, backgrounds)
    classes = _both_classes(detector.name, found, [edge_grouping.groups(square)[1] for square in squares])
    shares = np.arange(1, states) / states
    balanced = np.concatenate([rng.choice(rows, 5000) for rows in classes])
    detector.bounds = buffer(np.quantile(balanced, shares, axis=0).T)
    parents, log_odds = tree_augmented_bayes(detector.states(classes[0]), detector.states(classes[1]), states)
    detector.parents, detector.log_odds = buffer(parents, torch.int64), buffer(log_odds)
    return {"face_groups": len(classes[0]), "other_groups": len(classes[1])} | choose_threshold(
        detector, data, rng
    )


def tree_augmented_bayes(faces: np.ndarray, others: np.ndarray, states: int) -> tuple[np.ndarray, np.ndarray]:
    """From states (N, M): each node's parent (node 0 is its own), and log odds (M, parent, own)."""
    nodes = faces.shape[1]
    joints = []
    for rows in (faces, others):
        hot = np.eye(states, dtype=np.float32)[rows].reshape(len(rows), -1)
        counts = (hot.T @ hot).reshape(nodes, states, nodes, states).swapaxes(1, 2) + max(len(rows) / 2000, 1)
        joints.append(counts / counts.sum(axis=(2, 3), keepdims=True))
    joint = np.array(joints)
    first, second = joint.sum(axis=4, keepdims=True), joint.sum(axis=3, keepdims=True)
    information = (joint * np.log(joint / first / second)).sum(axis=(0, 3, 4))
    _, parents = breadth_first_order(minimum_spanning_tree(-np.triu(information + 1, 1)), 0, directed=False)
    parents[0] = 0
    conditional = (joint / first)[:, parents, np.arange(nodes)]
    conditional[:, 0] = second[:, 0, 0]
    return parents, np.log(conditional[0] / conditional[1])


def fit_dark_patches(
    detector: dark_patches.DarkPatches, data: TrainingData, rng: np.random.Generator, faces: int = 1000
) -> dict[str, float]:
    parts = cut_faces(detector.name, data.train, rng, faces).parts[:, [0, 1, 3]]
    # A patch's darkest point lies about a pixel from the label.
    seen = triangles(*(parts + as_complex(rng.normal(0, 0.7, (*parts.shape, 2)))).T)
    detector.triangle, detector.spread = buffer(seen.mean(axis=0)), buffer(seen.std(axis=0))
    # Clutter often outscores a face here, and a threshold above it would lose half the plain portraits.
    return choose_threshold(detector, data, rng, miss_cost=8)


def fit_genetic(
    detector: genetic.GeneticSearch,
    data: TrainingData,
    rng: np.random.Generator,
    faces: int = 4000,
    backgrounds: int = 400,
    modes: int = 50,
) -> dict[str, float]:
    require_range("recipe.modes", modes, 1, genetic.WINDOW.size // 2)
    examples, found, others = cut_faces(detector.name, data.train, rng, faces), [], []
    for crop, parts in zip(examples.crops, examples.parts, strict=True):
        left, right = parts[:2, None] + as_complex(rng.normal(0, 1.1, (2, 2, 2)))
        found.append(genetic.windows(blur(crop.astype(np.float32), 0.7), left, right))
    for square in cut_backgrounds(detector.name, data.train, rng, backgrounds):
        places, _ = genetic.eye_candidates(square)
        left, right = places[rng.permutation(np.array(eye_pairs(places)), axis=1)[:, :60]]
        others.append(genetic.windows(blur(square, 0.7), left, right))
    positives, negatives = _both_classes(detector.name, found, others)
    detector.eigenfaces.fit(positives, modes)
    detector.densities.fit(detector.face_space(positives)[:, None], detector.face_space(negatives), modes)
    return choose_threshold(detector, data, rng)


def fit_edge_network(
    detector: edge_network.EdgeNetwork,
    data: TrainingData,
    rng: np.random.Generator,
    faces: int = 4000,
    backgrounds: int = 600,
    hidden: int = 24,
    epochs: int = 8,
) -> dict[str, float]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    require_range("recipe.hidden", hidden, 1, 1000)
    require_range("recipe.epochs", epochs, 1, 1000)
    examples, found = cut_faces(detector.name, data.train, rng, faces), []
    for crop, centre in zip(examples.crops, examples.centres, strict=True):
        centres, blocks = edge_network.tracked_windows(crop)
        found.append(blocks[np.abs(centres - centre) < NEAR])
    squares = cut_backgrounds(detector.name, data.train, rng, backgrounds)
    others = [rng.permutation(edge_network.tracked_windows(square)[1])[:150] for square in squares]
    positives, negatives = _both_classes(detector.name, found, others)
    network = MLPClassifier([hidden], alpha=0.01, max_iter=epochs, random_state=rng.integers(2**31))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(
            np.vstack([positives, negatives]), np.arange(len(positives) + len(negatives)) < len(positives)
        )
    detector.hidden, detector.output = buffer(network.coefs_[0]), buffer(network.coefs_[1][:, 0])
    detector.hidden_bias, detector.output_bias = map(buffer, network.intercepts_)
    return {"loss": network.loss_} | choose_threshold(detector, data, rng)


def fit_head_ellipse(
    detector: HeadEllipse, data: TrainingData, rng: np.random.Generator, faces: int = 300
) -> dict[str, float]:
    examples, placements = cut_faces(detector.name, data.train, rng, faces, side=3 * FACE), []
    detector.placement = buffer(np.array([0, 1]))
    for crop, centre in zip(examples.crops, examples.centres, strict=True):
        centres, radii, evidence = detector.search(crop.astype(np.float32))
        if len(near := np.flatnonzero(np.abs(centres - centre) < FACE / 2)):
            best = near[evidence[near].argmax()]
            placements.append(np.array([(centre - centres[best]).imag, FACE]) / radii[best])
    if not placements:
        raise InputError(f"{detector.name} found no head outline; give --data photos that show whole heads")
    detector.placement = buffer(np.median(placements, axis=0))
    return {"heads": len(placements)} | choose_threshold(detector, data, rng)
