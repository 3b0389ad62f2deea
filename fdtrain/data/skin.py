"""Labelled skin: tables of colours, and folders of images with masks."""

import re
from pathlib import Path

import numpy as np

from fdtrain.errors import InputError, first_line
from fdtrain.folders import images_under
from fdtrain.images import load_image

_MASK_FOLDER = re.compile(r"masks?|groundt_.*", re.IGNORECASE)
_TABLE_ROW = re.compile(rb"\d+([\t ,]+\d+){3}\s*")


def is_skin_table(path: Path) -> bool:
    """Whether one of a file's first two lines, as the first may be a heading, is four whole numbers."""
    if not path.is_file():
        return False
    with path.open("rb") as handle:
        return any(_TABLE_ROW.fullmatch(handle.readline(200)) for _ in range(2))


def read_skin_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The skin and other colours, uint8 RGB (N, 3), of UCI's layout: B, G, R, then 1 for skin or 2 for other.

    A heading row may name the channels in another order.
    """
    remedy = "give rows of B, G, R from 0 to 255, then 1 for skin or 2 for other"
    try:
        lines = path.read_text("utf-8-sig").replace(",", " ").splitlines()
        has_heading = not lines[0].strip()[:1].isdigit()
        rows = np.loadtxt(lines[has_heading:], int, ndmin=2)
    except (OSError, ValueError, IndexError) as error:
        raise InputError(f"cannot read {path} ({first_line(error)}); {remedy}") from error
    channels = [word.strip('"')[:1].lower() for word in lines[0].split()[:3]] if has_heading else list("bgr")
    if sorted(channels) != list("bgr"):
        raise InputError(f"the heading of {path} does not start with the three channels; {remedy}")
    if rows.shape[1] != 4 or rows.min() < 0 or rows.max() > 255 or not np.isin(rows[:, 3], (1, 2)).all():
        raise InputError(f"{path} holds a row out of range; {remedy}")
    colours = rows[:, [channels.index(channel) for channel in "rgb"]].astype(np.uint8)
    return colours[rows[:, 3] == 1], colours[rows[:, 3] == 2]


def masked_images(folder: Path) -> list[tuple[Path, Path]]:
    """Pairs of image and mask, with the same stem; none if the folder has no folder of masks.

    Masks lie in `masks/`, beside the images or their `images/`; or in Pratheepan's `GroundT_X/`, beside `X/`.
    """
    if not folder.is_dir():
        return []
    pairs = []
    for masks in sorted(path for path in folder.iterdir() if _MASK_FOLDER.fullmatch(path.name)):
        name = masks.name.partition("_")[2].lower() or "images"
        home = next((path for path in folder.iterdir() if path.name.lower() == name), folder)
        by_stem = {path.relative_to(masks).with_suffix(""): path for path in images_under(masks)}
        for image in (path for path in images_under(home) if masks not in path.parents):
            if (mask := by_stem.get(image.relative_to(home).with_suffix(""))) is None:
                raise InputError(f"{image} has no mask; add {image.stem}.png to {masks}, or remove the image")
            pairs.append((image, mask))
        if not pairs:
            raise InputError(f"{masks} has no images to go with it; put them in {folder / name}")
    return pairs


def read_mask(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Bool (H, W): above half of the brightest pixel, so that 0 and 1, 0 and 255, and JPEGs all read."""
    mask = np.atleast_3d(load_image(path)).max(axis=2)
    if mask.shape != shape[:2]:
        sizes = f"{mask.shape[1]}x{mask.shape[0]}, but its image is {shape[1]}x{shape[0]}"
        raise InputError(f"{path} is {sizes}; save the mask at the image's size")
    return mask > mask.max() / 2
