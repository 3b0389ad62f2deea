"""The recipes of the detectors that weigh rules, and of those that learn nothing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from fdtrain.data.records import Record
from fdtrain.engine.detector import Detector
from fdtrain.errors import InputError, require_range
from fdtrain.features.rules import RuleFinder, grey_and_skin
from fdtrain.features.skin_eigenface import SkinEigenface, face_windows, head_windows, skin_places
from fdtrain.features.toolkit.eigenspace import buffer
from fdtrain.features.toolkit.finder import FACE
from fdtrain.features.toolkit.procrustes import as_complex, as_points
from fdtrain.features.toolkit.sampling import cut
from fdtrain.geometry import BOX_LIFT, BOX_SIZE, box_centres, box_sizes, points_in_boxes
from fdtrain.images import load_grey
from fdtrain.training.recipes.part_examples import cut_faces
from fdtrain.training.recipes.part_threshold import choose_threshold
from fdtrain.training.recipes.skin_samples import colour_photos
from fdtrain.training.sources import TrainingData

SIDE, FACES_A_PHOTO, MOST_PHOTOS = 3 * FACE, 3, 1000
FEWEST, OTHERS_A_LEVEL, HEAD_MODES = 20, 40, 15


@dataclass
class Level:
    """A float32 piece of a pyramid level, and its labels in its own pixels."""

    pixels: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray
    ignored: np.ndarray

    def judge(self, centres: np.ndarray, sizes: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Which candidates lie well on a face, and which surely miss every face."""
        distances = abs(centres[:, None] - self.centres) / self.sizes
        zooms = abs(np.log(np.reshape(sizes, (-1, 1)) / self.sizes))
        near = ((distances < 0.3) & (zooms < 0.6)).any(axis=1)
        unknown = points_in_boxes(as_points(centres), self.ignored).any(axis=1)
        return ((distances < 0.13) & (zooms < 0.25)).any(axis=1), ~near & ~unknown


def training_levels(detector: RuleFinder, data: TrainingData, rng: np.random.Generator) -> list[Level]:
    """From each fully labelled photo: its largest faces at the size sought, and as many at other scales."""
    levels = []
    for pixels, record in _photos(detector, data, rng):
        planes, sizes = detector.planes(pixels), box_sizes(record.boxes) / BOX_SIZE
        centres = as_complex(box_centres(record.boxes)) + 1j * BOX_LIFT * sizes
        good = (sizes >= 0.75 * FACE) & (True if record.clear is None else record.clear)
        for face in np.flatnonzero(good)[np.argsort(-sizes[good])[:FACES_A_PHOTO]]:
            for zoom, stray in ((rng.uniform(-0.1, 0.1), 4), (rng.uniform(0.6, 1.1), FACE)):
                factor = FACE / sizes[face] * np.exp(zoom)
                corner = as_points(centres[face]) - (SIDE / 2 + rng.uniform(-stray, stray, 2)) / factor
                ignored = (record.ignored - np.tile(corner, 2)) * factor
                piece = cut(planes, corner, factor, (SIDE, SIDE))
                levels.append(Level(piece, (centres - complex(*corner)) * factor, sizes * factor, ignored))
    if len(levels) < 2 * FEWEST:
        kind = "colour photos" if detector.needs_colour else "photos"
        raise InputError(
            f"{detector.name} needs {FEWEST} or more faces of 30 px in {kind} with every face labelled, "
            f"and found {len(levels) // 2}; give --data such a set, as WIDER FACE is"
        )
    return levels


def _photos(
    detector: RuleFinder, data: TrainingData, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, Record]]:
    records = [record for record in data.train if record.complete and not record.window and len(record.boxes)]
    records = [records[index] for index in np.sort(rng.permutation(len(records))[:MOST_PHOTOS])]
    return (
        colour_photos(records, rng) if detector.needs_colour else ((load_grey(r.image), r) for r in records)
    )


def weigh_rules(detector: RuleFinder, levels: list[Level], rng: np.random.Generator) -> dict[str, float]:
    """Logistic regression on the detector's own candidates, then again with the worst false ones added."""
    faces, others = [], []
    for level in levels:
        if (found := detector.propose(level.pixels)) is not None:
            right, wrong = level.judge(found.centres, abs(found.spans))
            faces.append(found.measurements[right])
            others.append(rng.permutation(found.measurements[wrong])[:1000].astype(np.float32))
    if min(sum(map(len, faces)), sum(map(len, others))) < FEWEST:
        raise InputError(
            f"{detector.name} found too few candidates to learn from; give more or sharper photos"
        )
    negatives = np.concatenate([rows[:OTHERS_A_LEVEL] for rows in others])
    positives = np.concatenate([rng.permutation(rows)[:3] for rows in faces])
    for _ in range(2):
        rows = np.concatenate([positives, negatives])
        mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-6
        # Light examples make the penalty ten times as strong; scikit-learn is renaming its own setting.
        fit = LogisticRegression(max_iter=300).fit(
            (rows - mean) / spread, np.arange(len(rows)) < len(positives), np.full(len(rows), 0.1)
        )
        weights = fit.coef_[0] / spread
        # Merging keeps a face's best candidate, and only the best false ones compete with it.
        positives = np.concatenate([rows[np.argsort(-rows @ weights)[:2]] for rows in faces])
        negatives = np.concatenate(
            [part for rows in others for part in (rows[np.argsort(-rows @ weights)[:5]], rows[:10])]
        )
    detector.weights = buffer(weights)
    detector.bias.fill_(float(fit.intercept_[0] - mean @ weights))
    return {"faces_proposed": sum(len(rows) > 0 for rows in faces), "levels": len(levels)}


def learn_nothing(detector: Detector, data: TrainingData, rng: np.random.Generator) -> dict[str, float]:
    """For a method whose config holds all of its settings."""
    if data.paths:
        raise InputError(f"{detector.name} has fixed settings and learns nothing; drop --data")
    return {}


def fit_rules(detector: RuleFinder, data: TrainingData, rng: np.random.Generator) -> dict[str, float]:
    return weigh_rules(detector, training_levels(detector, data, rng), rng) | choose_threshold(
        detector, data, rng
    )


def fit_skin_eigenface(
    detector: SkinEigenface, data: TrainingData, rng: np.random.Generator, faces: int = 6000, modes: int = 60
) -> dict[str, float]:
    """Up to `faces` with landmarks, which may be grey, join the colour photos' in the grey eigenspace."""
    require_range("recipe.modes", modes, 1, 200)
    levels = training_levels(detector, data, rng)
    true, false = [], []
    for level in levels:
        grey, skin = grey_and_skin(level.pixels)
        own = (abs(np.log(level.sizes / FACE)) < 0.15) & (abs(level.centres - SIDE / 2 * (1 + 1j)) < FACE / 2)
        centres = level.centres[own].repeat(2) + as_complex(rng.normal(0, 0.7, (2 * own.sum(), 2)))
        true.append((face_windows(grey, centres), head_windows(skin, centres)))
        mirrored = SIDE - centres.conj()
        true.append((face_windows(grey[:, ::-1], mirrored), head_windows(skin[:, ::-1], mirrored)))
        places = skin_places(skin)
        places = rng.permutation(places[level.judge(places, FACE)[1]])[:OTHERS_A_LEVEL]
        false.append((face_windows(grey, places), head_windows(skin, places)))
    (true_faces, true_heads), (false_faces, false_heads) = (
        map(np.concatenate, zip(*pairs, strict=True)) for pairs in (true, false)
    )
    if len(false_faces) < FEWEST:
        raise InputError(f"{detector.name} found no skin in the photos; train its skin model on them first")
    with suppress(InputError):  # boxes alone will do
        more = cut_faces(detector.name, data.train, rng, faces)
        rows = [
            face_windows(crop.astype(np.float32), at)
            for crop, at in zip(more.crops, more.centres[:, None], strict=True)
        ]
        true_faces = np.concatenate([true_faces, *rows])
    detector.heads.fit(true_heads[:, None], false_heads, HEAD_MODES)
    detector.faces.fit(true_faces[:, None], false_faces, modes)
    # The background's modes are better spent on the quarter of it that is most like a face.
    likeness = detector.faces.log_ratios(false_faces)[0] + detector.heads.log_ratios(false_heads)[0]
    detector.faces.fit(true_faces[:, None], false_faces[likeness >= np.quantile(likeness, 0.75)], modes)
    return weigh_rules(detector, levels, rng) | choose_threshold(detector, data, rng)
