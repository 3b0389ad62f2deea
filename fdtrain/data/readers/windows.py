"""Ready-cut windows in `face` and `non-face` folders, as CBCL and `fdtrain mine` lay them out."""

from pathlib import Path

import numpy as np

from fdtrain.data.records import Record
from fdtrain.errors import InputError
from fdtrain.folders import is_image_name, walk
from fdtrain.images import image_size

LARGEST_SIDE = 300
POSITIVE_FOLDERS = {"face", "faces"}
NEGATIVE_FOLDERS = {f"non{joint}face{plural}" for joint in ("-", "_", "") for plural in ("", "s")}


def read_windows(root: Path) -> list[Record]:
    """Every window under `root`; none if it is not laid out so."""
    records = []
    for folder, names in walk(root):
        parts = [part.lower() for part in (root.absolute().name, *folder.relative_to(root).parts)]
        kinds = [part for part in parts if part in POSITIVE_FOLDERS | NEGATIVE_FOLDERS]
        if not kinds or (folder == root and kinds[0] in POSITIVE_FOLDERS and _holds_kinds(root)):
            continue
        # CBCL's test windows were cut from CMU+MIT.
        is_test = "test" in parts[1:] or folder.absolute().parent.name == "test"
        for name in filter(is_image_name, names):
            record = Record(folder / name, window=True, role="test" if is_test else "any")
            if kinds[-1] in POSITIVE_FOLDERS:
                _fill_with_box(record)
            records.append(record)
    # Unlabelled photos often lie in a folder called "faces".
    sides = [record.boxes[0, 2:].min() for record in records if len(record.boxes)]
    are_photos = (
        sides and all(len(r.boxes) or not r.complete for r in records) and np.median(sides) > LARGEST_SIDE
    )
    return [] if are_photos else records


def _holds_kinds(root: Path) -> bool:
    return any(child.name.lower() in POSITIVE_FOLDERS | NEGATIVE_FOLDERS for child in root.iterdir())


def _fill_with_box(record: Record) -> None:
    try:
        height, width = image_size(record.image)
    except InputError:
        record.complete = False  # the checks name the file, and the rest of the set is still read
    else:
        record.boxes = np.array([[0, 0, width, height]], np.float32)
