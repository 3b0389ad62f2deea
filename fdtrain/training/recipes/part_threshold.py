"""The default threshold of a method for portraits."""

import numpy as np

from fdtrain.data.records import Record
from fdtrain.engine.detector import Detector
from fdtrain.errors import InputError
from fdtrain.evaluation.matching import FALSE, match
from fdtrain.geometry import box_centres, box_sizes
from fdtrain.training.sources import TrainingData

PORTRAITS, LEAST_SIZE, CROP_SIZES = 48, 32, 3
# A portrait is known to hold a face, so a miss is taken to cost as much as this many false boxes.
MISS_COST = 2


def choose_threshold(
    detector: Detector, data: TrainingData, rng: np.random.Generator, miss_cost: float = MISS_COST
) -> dict[str, float]:
    """Set the threshold that errs least on crops around validation faces. Returns figures to log."""
    records = [record for record in data.validation if (box_sizes(record.boxes) >= LEAST_SIZE).any()]
    # Fully labelled photos first: they have real clutter, and no unlabelled face in it.
    records = sorted(
        (records[index] for index in rng.permutation(len(records))), key=lambda r: not r.complete
    )
    scores, gains, best_hits = [np.zeros(0)], [np.zeros(0)], []
    for record in records[:PORTRAITS]:
        try:
            pixels, truth = _portrait(detector.read(record.image), record)
        except InputError:  # a colour method and a grey photo
            continue
        found = detector.detect(pixels, threshold=0)
        matches = match(found.boxes, found.scores, truth)
        scores.append(found.scores)
        gains.append(miss_cost * (matches >= 0) - (matches == FALSE))
        best_hits.append((matches[:1] >= 0).any())
    order = np.argsort(-np.concatenate(scores))
    if not len(order):
        return {}
    ranked = np.append(np.concatenate(scores)[order], 0)
    last = np.concatenate(gains)[order].cumsum().argmax()
    detector.threshold = float(ranked[last : last + 2].mean())
    return {"validation_hit_rate": float(np.mean(best_hits)), "threshold": detector.threshold}


def _portrait(image: np.ndarray, record: Record) -> tuple[np.ndarray, Record]:
    """A crop around the largest face, with the other faces ignored."""
    sizes = box_sizes(record.boxes)
    face = sizes.argmax()
    centre, reach = box_centres(record.boxes)[face], CROP_SIZES * sizes[face] / 2
    low, high = (centre - reach).clip(min=0).astype(int), np.ceil(centre + reach).astype(int)
    others = np.concatenate([np.delete(record.boxes, face, axis=0), record.ignored])
    truth = Record(record.image, record.boxes[[face]] - np.tile(low, 2), others - np.tile(low, 2))
    return image[low[1] : high[1], low[0] : high[0]], truth
