"""YOLO folders: a text file for each image, beside it or in a `labels` tree that mirrors `images`."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from fdtrain.data.readers.marks import Mark, Marked, around_points
from fdtrain.data.readers.text import (
    Row,
    bad_row,
    first_rows,
    is_numbers,
    number,
    read_bytes,
    read_rows,
    read_text,
)
from fdtrain.errors import InputError, first_line
from fdtrain.folders import is_image_name, walk
from fdtrain.images import image_size

MAX_SETTINGS_BYTES = 2**20
NAME_LISTS = ("classes.txt", "*.names", "_darknet.labels")
FOLDERS_SEARCHED_FOR_NAMES = 4
# Boxes overhang the image a little; one given in pixels does so by far.
MOST_FRACTION = 2.0

Listing = dict[Path, list[str]]


def mirrored(folder: Path, old: str, new: str) -> Path | None:
    """The folder with its innermost part `old` renamed."""
    parts = list(folder.parts)
    places = [at for at, part in enumerate(parts) if part.lower() == old]
    if not places:
        return None
    parts[places[-1]] = new.title() if parts[places[-1]].istitle() else new
    return Path(*parts)


def with_mirror(root: Path, listing: Listing) -> Listing:
    """Adds the other half of the set, where `root` lies in just its `images` or its `labels` tree."""
    above = Path(os.path.abspath(root))  # noqa: PTH100
    for old, new in (("images", "labels"), ("labels", "images")):
        other = mirrored(above, old, new)
        if other and other.is_dir() and old in map(str.lower, above.parts[-2:]):
            return dict([*walk(above), *walk(other)])
    return listing


def described_folder(path: Path) -> Path:
    """The folder of the set that a data.yaml is for."""
    settings = read_settings(path)
    if "names" not in settings:
        raise InputError(f"{path} has no class `names`, as a YOLO data.yaml does; give the set's folder")
    folder = path.parent / str(settings.get("path", ""))
    return folder if os.path.isdir(folder) else path.parent  # noqa: PTH112


def is_label_row(line: str) -> bool:
    return is_numbers(line) and len(line.replace(",", " ").split()) >= 5


def read_yolo(folder: Path, texts: list[str], listing: Listing) -> Iterator[Marked]:
    """The images that the text files `texts` in this folder are for. One without a file is background."""
    home = mirrored(folder, "labels", "images")
    if home not in listing or any(map(is_image_name, listing[folder])):
        home = folder
    assert home is not None
    images = [home / name for name in listing[home] if is_image_name(name)]
    stems = {image.stem for image in images}
    files = {name[:-4]: folder / name for name in texts}
    rows = {stem: list(read_rows(path)) for stem, path in files.items() if stem in stems}
    # Text beside a photo may be a caption.
    if not any(is_label_row(found[0][1]) for found in rows.values() if found) and any(rows.values()):
        return
    orphans = [path for stem, path in files.items() if stem not in stems and holds_labels(path)]
    if not rows and not orphans:
        return
    names, has_keypoints = _find_names(folder)
    for image in images:
        source = files.get(image.stem, folder / f"{image.stem}.txt")
        marks = [_mark(source, row, names, has_keypoints) for row in rows.get(image.stem, [])]
        yield _in_pixels(Marked(image, source, marks))
    yield from (Marked(home / f"{path.stem}.jpg", path, complete=False) for path in orphans)


def holds_labels(path: Path) -> bool:
    line = next(iter(first_rows(path)), "")
    return (
        is_label_row(line)
        and all(field.startswith(("0", "1")) for field in line.split()[1:5])
        and "." in line
    )


def _mark(path: Path, row: Row, names: dict[str, str], has_keypoints: bool) -> Mark:
    kind, *values = (number(field, f"{path}, line {row[0]}") for field in row[1].split())
    if len(values) in (4, 5) or (has_keypoints and len(values) > 4):  # a fifth is a score or a track's id
        x, y, width, height = values = values[:4]
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    elif len(values) >= 6 and len(values) % 2 == 0:
        box = around_points(values[::2], values[1::2])
    else:
        raise bad_row(path, row, "a class, then centre x, centre y, width and height, or a polygon")
    if max(map(abs, values)) > MOST_FRACTION or not kind.is_integer():
        raise bad_row(path, row, "a class number, then fractions of the image's size, not pixels")
    return Mark(names.get(str(int(kind)), str(int(kind))), box)


def _in_pixels(marked: Marked) -> Marked:
    if not marked.marks:
        return marked
    try:
        height, width = image_size(marked.image)
    except InputError:  # the checks name the file, and the rest of the set is still read
        return Marked(marked.image, marked.source, complete=False)
    marked.marks = [
        Mark(label, (x1 * width, y1 * height, x2 * width, y2 * height))
        for label, (x1, y1, x2, y2), *_ in marked.marks
    ]
    return marked


def _find_names(folder: Path) -> tuple[dict[str, str], bool]:
    """The classes' names by number from the nearest list of them, and whether rows end in keypoints."""
    folder = folder.absolute()
    for place in islice([folder, *folder.parents], FOLDERS_SEARCHED_FOR_NAMES):
        for path in sorted([*place.glob("[!.]*.yaml"), *place.glob("[!.]*.yml")]):
            if b"names" in read_bytes(path) and (settings := read_settings(path)).get("names"):
                return _numbered(settings["names"], path), "kpt_shape" in settings
        for pattern in NAME_LISTS:
            for path in sorted(place.glob(pattern)):
                if not path.name.startswith("."):
                    return _numbered(read_text(path).strip().splitlines(), path), False
    return {}, False


def _numbered(names: Any, path: Path) -> dict[str, str]:
    pairs = (
        names.items() if isinstance(names, dict) else enumerate([names] if isinstance(names, str) else names)
    )
    numbered = {str(index): name for index, name in pairs}
    if not all(isinstance(name, str) for name in numbered.values()):
        raise InputError(f"{path} has nested class names; give `names` as a plain list")
    return {index: name.strip() for index, name in numbered.items()}


def read_settings(path: Path) -> dict[str, Any]:
    """A data.yaml. All its values stay text, so that a class may be called "no"."""
    content = read_bytes(path, MAX_SETTINGS_BYTES)
    try:
        settings = yaml.load(content, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {first_line(error)}; export it again") from error
    return settings if isinstance(settings, dict) else {}
