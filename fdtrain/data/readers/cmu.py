"""The CMU+MIT frontal test sets."""

import re
from pathlib import Path

import numpy as np

from fdtrain.data.readers.landmarks import landmark_records
from fdtrain.data.readers.text import named_table, read_bytes, split_rows
from fdtrain.data.records import Record
from fdtrain.errors import InputError
from fdtrain.folders import images_under

LIST_NAME = "list.html"
# In the order of the list's blocks.
SUBSETS = {"test": "A", "test-low": "B", "newtest": "C", "rotated": "rotated"}


def read_cmu(root: Path, only: str | None = None) -> list[Record]:
    """The three upright sets, or the one in the folder `only`."""
    path = root / LIST_NAME
    page = read_bytes(path).decode("latin-1")
    blocks = [part.partition("</")[0] for part in re.split("<pre>", page, flags=re.IGNORECASE)[1:]]
    if len(blocks) != len(SUBSETS):
        raise InputError(f"{path} is not CMU+MIT's list of four sets; run: fdtrain data get cmu_mit")
    records = []
    for (name, subset), block in zip(SUBSETS.items(), blocks, strict=True):
        if name == only or (only is None and name != "rotated"):
            first_line = page.count("\n", 0, page.index(block))
            rows = [(first_line + number, line) for number, line in split_rows(block)]
            records += _read_set(root / name, *named_table(path, rows, 12), subset)
    return records


def _read_set(folder: Path, names: list[str], table: np.ndarray, subset: str) -> list[Record]:
    if not folder.is_dir():
        raise InputError(f"{folder} does not exist; restore it, or name the folder of the one set to read")
    points = table.reshape(-1, 6, 2)
    labelled = {record.image: record for record, _ in landmark_records(folder, names, points, points)}
    none = np.zeros((0, 6, 2), np.float32)
    records = [
        labelled.get(image) or Record(image, landmarks=none, keypoints=none)
        for image in sorted({*labelled, *images_under(folder)})
    ]
    for record in records:
        record.subset, record.role = subset, "test"
    return records
