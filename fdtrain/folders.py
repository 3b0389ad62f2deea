"""Finding image files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fdtrain.errors import InputError
from fdtrain.files import PathLike

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm"}
    | {".tif", ".tiff", ".webp", ".jp2", ".avif"}
)


def is_image_name(name: str) -> bool:
    return not name.startswith(".") and name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def walk(folder: PathLike) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under this one with its files' names, sorted. Follows links once; skips what is hidden."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield Path(parent), sorted(name for name in names if not name.startswith("."))


def images_under(folder: PathLike) -> list[Path]:
    """The image files at any depth, sorted; possibly none."""
    return [parent / name for parent, names in walk(folder) for name in names if is_image_name(name)]


def find_images(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The named files and the images under the named folders, each once. Refuses a path that gives none."""
    found: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path")
        images = images_under(path) if path.is_dir() else [path]
        if not images:
            raise InputError(f"{path} holds no images; give a folder of JPEG, PNG or other image files")
        found += images
    return list(dict.fromkeys(found))
