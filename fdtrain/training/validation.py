"""Judging a stage, and a finished detector, on the images held out from training."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fdtrain.data.bank import Bank, Photo
from fdtrain.engine.hits import SCORE
from fdtrain.engine.paths import block_size
from fdtrain.engine.scanner import WindowDetector
from fdtrain.engine.threads import parallel_map
from fdtrain.geometry import box_centres, points_in_boxes
from fdtrain.training.mining import Miner
from fdtrain.training.settings import Floor

MOST_ALARMS_A_PHOTO = 5000
# A window that scores below all but this share of the faces is no false alarm, and is not mined.
WEAKEST_FACES = 0.003
# The detection rate is averaged over these counts of false alarms, since any one of them is noisy.
ALARM_COUNTS = np.geomspace(5, 500, 9).astype(int)
# Photos with very many alarms give only some of them.
MINING_SURPLUS = 1.5
# Ten photos of 640x480.
PIXELS_PER_FALSE_BOX = 3_072_000
FACES_TO_CALIBRATE = 200


@dataclass
class Verdict:
    floor: float
    mining_floor: float
    """The level at which the mining budget should just yield the negatives wanted."""
    quality: float
    """The share of faces above the strongest false alarms, averaged over ALARM_COUNTS."""
    detection_rate: float
    alarms_per_million: float
    """Both at the floor."""
    alarms_per_million_at_90: float
    """Where 90% of the faces pass: unlike the rate at the floor, it compares rounds and methods."""


def photos_within(bank: Bank, megapixels: float) -> list[Photo]:
    """Always the same ones, drawn from all the sets."""
    photos, pixels = [], 0
    for index in np.random.default_rng(0).permutation(len(bank.photo_records)):
        photos.append(bank.photo(index))
        pixels += photos[-1].pixels.size
        if pixels >= megapixels * 1e6:
            break
    return photos


def judge(miner: Miner, faces: Tensor, photos: list[Photo], settings: Floor) -> Verdict:
    """Score face windows against the false alarms in `photos`, and choose the stage's floor."""
    stage, device = miner.stage, faces.device
    with torch.inference_mode():
        scores = torch.cat(
            [stage.path.score(some)[:, 0] for some in faces.split(block_size(stage.window, device))]
        )
    true = scores.float().nan_to_num(-1e30).cpu().numpy()
    for_recall = float(np.nextafter(np.quantile(true, 1 - settings.recall, method="lower"), -np.inf))
    lowest = min(
        for_recall if settings.fixed is None else settings.fixed, float(np.quantile(true, WEAKEST_FACES))
    )

    def run(photo: Photo) -> tuple[np.ndarray, int]:
        alarms = miner.alarms(photo, lowest, MOST_ALARMS_A_PHOTO)
        return alarms.hits[:, SCORE].cpu().numpy(), alarms.pyramid.layout.windows

    found = parallel_map(run, photos, device)
    false = -np.sort(-np.concatenate([[lowest], *(each for each, _ in found)]))
    millions = max(sum(windows for _, windows in found), 1) / 1e6
    for_alarms = false[min(int(settings.alarms_per_million * millions), len(false) - 1)]
    floor = float(max(for_recall, for_alarms)) if settings.fixed is None else settings.fixed
    mining = miner.settings
    wanted = mining.count * sum(photo.pixels.size for photo in photos) / max(mining.megapixels * 1e6, 1)
    for_mining = float(false[min(int(MINING_SURPLUS * wanted), len(false) - 1)])
    quality = (true[:, None] > false[ALARM_COUNTS.clip(max=len(false) - 1)]).mean()
    alarms = [float((false > level).sum() / millions) for level in (floor, np.quantile(true, 0.1))]
    return Verdict(floor, for_mining, float(quality), float((true > floor).mean()), *alarms)


def calibrate(detector: WindowDetector, bank: Bank, rows: np.ndarray, megapixels: float) -> dict[str, float]:
    """Set the default threshold to give a false box in about ten photos, and say what it then finds.

    A method too weak for that keeps half of the faces in `rows`, since a detector must find something.
    """
    photos = photos_within(bank, megapixels)
    found = detector.detect([photo.pixels for photo in photos], threshold=0)
    background = [
        each.scores[~points_in_boxes(box_centres(each.boxes), photo.avoid).any(axis=1)]
        for each, photo in zip(found, photos, strict=True)
    ]
    false = -np.sort(-np.concatenate([[0.0], *background]))
    pixels = sum(photo.pixels.size for photo in photos)
    threshold = float(np.nextafter(false[min(pixels // PIXELS_PER_FALSE_BOX, len(false) - 1)], 1))

    patches = list(bank.patches(rows[:: max(len(rows) // FACES_TO_CALIBRATE, 1)]))
    middle = bank.side / 2 + np.array([[-0.3, -0.3, 0.3, 0.3]]) * bank.size
    found = detector.detect(patches, threshold=0, min_size=max(bank.size / 1.5, detector.stages[0].size))
    true = np.array(
        [each.scores[points_in_boxes(box_centres(each.boxes), middle)[:, 0]].max(initial=0) for each in found]
    )
    detector.threshold = min(threshold, float(np.median(true[true > 0]))) if true.any() else threshold
    return {
        "detection_rate": float(((true >= detector.threshold) & (true > 0)).mean()),
        "false_boxes_per_photo": float(
            (false[:-1] >= detector.threshold).sum() / max(pixels, 1) * PIXELS_PER_FALSE_BOX / 10
        ),
    }
