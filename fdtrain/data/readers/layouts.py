"""Telling what kind of labels a file holds, and reading all the label files of a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from fdtrain.data.readers import cmu, json_files, landmarks, lists, table, wider, xml_files, yolo
from fdtrain.data.readers.finder import ImageFinder
from fdtrain.data.readers.marks import Marked, each_image_once, to_records
from fdtrain.data.readers.subsets import role_of_folder, role_of_list, settle_roles, voc_roles
from fdtrain.data.readers.text import first_rows, is_numbers
from fdtrain.data.records import Record
from fdtrain.errors import InputError
from fdtrain.folders import is_image_name, walk

BoxReader = Callable[[Path, ImageFinder], list[Marked]]
SetReader = Callable[[Path], list[Record]]

TEXT_SUFFIXES = ("txt", "dat", "lst", "info")
POINT_READERS = {"tem": landmarks.read_london, "pts": landmarks.read_300w}


def read_file(path: Path, label: str | None) -> list[Record]:
    """The set that one label file describes; empty if the file holds no labels."""
    suffix = _suffix(path.name)
    if path.name == cmu.LIST_NAME:
        return cmu.read_cmu(path.parent)
    if suffix in ("yaml", "yml"):
        return read_folder(yolo.described_folder(path), label)
    if suffix in POINT_READERS or (suffix == "txt" and yolo.holds_labels(path)):
        raise InputError(f"{path} labels only one image; give the folder that holds it")
    if read_set := _set_reader(path):
        return read_set(path)
    read, finder = _box_reader(path, named=True), ImageFinder(path.parent)
    images = read(path, finder) if read else []
    if images and read is lists.read_info:
        for other in sorted(path.parent.iterdir()):
            if other.name.lower() in lists.BACKGROUND_LISTS:
                images += lists.read_backgrounds(other, finder)
    return to_records(each_image_once(images), label, path)


def read_folder(root: Path, label: str | None) -> list[Record]:
    """What the label files at any depth describe; empty if there are none."""
    listing = yolo.with_mirror(root, dict(walk(root)))
    finder = ImageFinder(root)
    records: list[Record] = []
    images: list[Marked] = []
    wider_lists = []
    for folder, names in listing.items():
        if cmu.LIST_NAME in names and any((folder / name).is_dir() for name in cmu.SUBSETS):
            records += cmu.read_cmu(folder)
        records += _read_points(folder, names, finder)
        texts = [name for name in names if _suffix(name) == "txt"]
        own = list(yolo.read_yolo(folder, texts, listing)) if texts else []
        for marked in own:
            marked.role = role_of_folder(folder, root)
        images += own
        taken = {marked.source.name for marked in own}
        for path in (folder / name for name in names if not is_image_name(name) and name not in taken):
            if (read_set := _set_reader(path)) is wider.read_wider:
                wider_lists.append(path)
            elif read_set:
                records += read_set(path)
            elif read := _box_reader(path, named=False):
                images += _with_roles(read(path, finder), path, root)
    by_stem = voc_roles(listing)
    for marked in images:
        marked.role = by_stem.get(marked.image.stem, marked.role)
    boxed = wider.read_splits(wider_lists) + to_records(each_image_once(images), label, root)
    settle_roles(boxed)
    # dlib's copy of 300-W labels each photo twice, and its XML does not say that some faces are left out.
    by_points = {record.image for record in records} if boxed else set()
    return records + [record for record in boxed if record.image not in by_points]


def _suffix(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _set_reader(path: Path) -> SetReader | None:
    """The reader for a public set's own list, which holds one class."""
    if _suffix(path.name) != "txt":
        return None
    rows = first_rows(path)
    if path.name.startswith("WebFaces"):
        return landmarks.read_caltech
    if path.name in ("training.txt", "testing.txt") and rows and landmarks.is_mtfl_row(rows[0]):
        return landmarks.read_mtfl
    if path.name.endswith("bbx_gt.txt") or _starts_block(rows, wider.COLUMNS):
        return wider.read_wider
    return None


def _box_reader(path: Path, named: bool) -> BoxReader | None:
    suffix, name = _suffix(path.name), path.name.lower()
    if suffix == "json":
        return json_files.read_json
    if suffix == "xml":
        return xml_files.read_xml
    if suffix in ("csv", "tsv"):
        return table.read_table if named else table.read_unscored_table
    if name in lists.BACKGROUND_LISTS:
        return lists.read_backgrounds
    if suffix not in TEXT_SUFFIXES:
        return None
    rows = first_rows(path)
    if "ellipselist" in name or _starts_block(rows, lists.FDDB_COLUMNS):
        return lists.read_fddb
    if name == "info.dat" or any(map(lists.is_info_row, rows)):
        return lists.read_info
    return table.read_table if named else None


def _starts_block(rows: list[str], columns: int) -> bool:
    """Whether these rows are a name, a count and then so many numbers."""
    if len(rows) < 3 or is_numbers(rows[0]) or not rows[1].isdecimal():
        return False
    return is_numbers(rows[2]) and len(rows[2].split()) == columns


def _with_roles(images: list[Marked], source: Path, root: Path) -> Iterator[Marked]:
    # A file of one image's labels is named after the photo, which may show a train.
    of_one_image = len(images) == 1 and _suffix(source.name) == "xml"
    role = role_of_folder(source.parent, root) if of_one_image else role_of_list(source, root)
    for marked in images:
        marked.role = role
        yield marked


def _read_points(folder: Path, names: list[str], finder: ImageFinder) -> Iterator[Record]:
    for suffix, read in POINT_READERS.items():
        if files := [folder / name for name in names if _suffix(name) == suffix]:
            beside = {os.path.splitext(name)[0]: folder / name for name in names if is_image_name(name)}  # noqa: PTH122
            yield from read(
                {f: beside.get(f.stem) or finder.namesake(f) or f.with_suffix(".jpg") for f in files}
            )
