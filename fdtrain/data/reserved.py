"""Recognising the sets that are for testing only, wherever they were copied to."""

import os
from collections.abc import Iterable
from pathlib import Path

from fdtrain.files import PathLike
from fdtrain.folders import walk

SKIN_FOLDERS = {"FacePhoto", "FamilyPhoto", "GroundT_FacePhoto", "GroundT_FamilyPhoto"}
CMU_FOLDERS = {"test", "test-low", "newtest", "rotated"}
# Stems, so that a copy in another image format is known too. Two in one folder give it away.
TELLING_STEMS = {"voyager", "Arsenal"}


def is_test_only(path: PathLike) -> bool:
    """Whether this file or folder is part of, or holds, CMU+MIT or the Pratheepan skin photos."""
    path = Path(path).resolve()
    if path.is_dir():
        return any(_is_test_folder(folder, names) for folder, names in walk(path))
    return is_test_folder(path.parent)


def is_test_folder(folder: Path) -> bool:
    """Whether the images directly in this folder are for testing only."""
    return _is_test_folder(folder.resolve(), next(os.walk(folder), ("", [], []))[2])


def _is_test_folder(folder: Path, names: Iterable[str]) -> bool:
    if folder.name in SKIN_FOLDERS:
        return True
    if folder.name in CMU_FOLDERS and all(
        folder.with_name(name).is_dir() for name in ("test-low", "newtest")
    ):
        return True
    return len(TELLING_STEMS.intersection(name.rpartition(".")[0] for name in names)) >= 2
