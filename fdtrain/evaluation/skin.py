"""Measuring skin models, and whether colour methods serve dark and light skin alike."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fdtrain.data.records import Record
from fdtrain.data.skin import masked_images, read_mask
from fdtrain.errors import InputError
from fdtrain.features.skin import SkinModel
from fdtrain.features.skin.model import convert
from fdtrain.features.skin.samples import face_skin
from fdtrain.images import load_colour


def measure(model: SkinModel, masked: Path, portraits: Sequence[Record]) -> dict[str, Any]:
    """Pooled pixel figures on Pratheepan's folder, and the skin found by thirds in London's portraits."""
    scores = pixel_scores(model, masked)
    thirds = [skin_found(model, third) for third in thirds_by_lightness(portraits)]
    return {f"pratheepan_{name}": value for name, value in scores.items()} | {"london_thirds": thirds}


def pixel_scores(model: SkinModel, folder: Path) -> dict[str, float]:
    """F1, precision and recall over all the pixels of a folder of images and masks."""
    if not (pairs := masked_images(folder)):
        raise InputError(f"{folder} holds no masks; give a folder with images/ and masks/")
    right = called = labelled = 0
    for image, mask in pairs:
        found = model.mask(image)
        truth = read_mask(mask, found.shape)
        right, called, labelled = (
            right + int((found & truth).sum()),
            called + int(found.sum()),
            labelled + int(truth.sum()),
        )
    return {
        "f1": 2 * right / max(called + labelled, 1),
        "precision": right / max(called, 1),
        "recall": right / max(labelled, 1),
    }


def skin_found(model: SkinModel, portraits: Iterable[Record]) -> float:
    """The mean share of a face's skin that the model calls skin."""
    shares = []
    for record in portraits:
        pixels = model.read(record.image)
        shares.append(model.classify(pixels)[*face_skin(pixels, record.boxes[0])].mean())
    return float(np.mean(shares))


def thirds_by_lightness(portraits: Sequence[Record]) -> list[list[Record]]:
    """By the median CIELAB lightness of the face's skin, the darkest third first."""

    def lightness(record: Record) -> float:
        pixels = load_colour(record.image, needed_by="skin lightness")
        return float(np.median(convert(pixels[*face_skin(pixels, record.boxes[0])], cv2.COLOR_RGB2LAB)[:, 0]))

    order = np.argsort([lightness(record) for record in portraits], kind="stable")
    return [[portraits[index] for index in third] for third in np.array_split(order, 3)]
