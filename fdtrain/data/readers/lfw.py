"""Labeled Faces in the Wild, which has no boxes but puts each face at the same place."""

import re
from pathlib import Path

import numpy as np

from fdtrain.data.records import Record
from fdtrain.errors import InputError
from fdtrain.folders import walk
from fdtrain.images import image_size

# The median brow-to-chin box of the LFW photos that MTFL labels, as shares of the side.
BOX = np.array([[81, 68, 174, 189]], np.float32) / 250


def read_lfw(root: Path) -> list[Record]:
    """The photos `NAME/NAME_0001.jpg` under a folder whose name starts with "lfw"; else none."""
    images = [
        folder / name
        for folder, names in walk(root)
        if folder.absolute().parent.name.lower().startswith("lfw")
        for name in names
        if re.fullmatch(rf"{re.escape(folder.name)}_\d{{4}}\.jpg", name)
    ]
    if not images:
        return []
    height, width = image_size(images[0])
    if height != width:
        raise InputError(f"{images[0]} is not square, as LFW's photos are; give the set as it was published")
    return [Record(image, BOX * width, complete=False) for image in images]
