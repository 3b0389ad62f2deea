"""FDDB's ellipse lists, and OpenCV's info.dat with bg.txt."""

from pathlib import Path

from fdtrain.data.readers.finder import ImageFinder
from fdtrain.data.readers.marks import Mark, Marked, around_ellipse, from_corner
from fdtrain.data.readers.text import bad_row, counted_blocks, number, number_table, read_rows
from fdtrain.folders import is_image_name

FDDB_COLUMNS = 6
BACKGROUND_LISTS = {"bg.txt", "bg.dat", "neg.txt", "negatives.txt", "negatives.dat"}


def read_fddb(path: Path, finder: ImageFinder) -> list[Marked]:
    names, spans, rows = counted_blocks(path)
    table = number_table(path, rows, [line.split()[:5] for _, line in rows], 5).tolist()
    marks = [Mark("", around_ellipse(x, y, major, minor, angle)) for major, minor, angle, x, y in table]
    return [Marked(finder.find(name, path), path, marks[own]) for name, own in zip(names, spans, strict=True)]


def split_info_row(line: str) -> tuple[str, list[str]] | None:
    """The name, which may hold spaces, and the numbers after the count; None if no count fits."""
    fields = line.split()
    for at in range(1 + (len(fields) - 2) % 4, len(fields), 4):
        if fields[at] == str((len(fields) - at - 1) // 4):
            return line.rsplit(None, len(fields) - at)[0].strip('"'), fields[at + 1 :]
    return None


def is_info_row(line: str) -> bool:
    name, numbers = split_info_row(line) or ("", [])
    return bool(numbers) and is_image_name(name.lstrip("."))


def read_info(path: Path, finder: ImageFinder) -> list[Marked]:
    images: dict[str, Marked] = {}
    for row in read_rows(path):
        parts = split_info_row(row[1])
        if parts is None:
            raise bad_row(path, row, "an image, a count, and x y width height that many times")
        name, fields = parts
        if name not in images:
            images[name] = Marked(finder.find(name, path), path)
        values = [number(value, f"{path}, line {row[0]}") for value in fields]
        images[name].marks += [Mark("", from_corner(*values[at : at + 4])) for at in range(0, len(values), 4)]
    return list(images.values())


def read_backgrounds(path: Path, finder: ImageFinder) -> list[Marked]:
    return [Marked(finder.find(line.strip('"'), path), path) for _, line in read_rows(path)]
