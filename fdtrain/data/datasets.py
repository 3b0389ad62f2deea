"""`read_dataset`: recognise a set's layout from its path, and read it."""

from pathlib import Path

from fdtrain.data.archives import ARCHIVE_SUFFIXES, unpacked
from fdtrain.data.readers import cmu, layouts
from fdtrain.data.readers.lfw import read_lfw
from fdtrain.data.readers.table import HEADER
from fdtrain.data.readers.windows import read_windows
from fdtrain.data.records import Record
from fdtrain.data.reserved import is_test_only
from fdtrain.errors import InputError
from fdtrain.files import PathLike

__all__ = ["is_test_only", "read_dataset"]

FORMATS = f"COCO JSON, VOC, CVAT or dlib XML, YOLO, info.dat, FDDB, or a CSV headed {HEADER}"


def read_dataset(path: PathLike, *, label: str | None = None) -> list[Record]:
    """One record for each image of a labelled set, given as a folder, a label file or an archive.

    `label` names the class to keep where the set has several. docs/data.md lists the formats.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if not (path.is_file() and path.name.lower().endswith(ARCHIVE_SUFFIXES)):
        return _read(path, label)
    folder = unpacked(path)
    try:
        return _read(folder, label)
    except InputError as error:  # the user knows the archive, not its copy in the cache
        raise InputError(str(error).replace(str(folder), str(path))) from error


def _read(path: Path, label: str | None) -> list[Record]:
    if not path.is_dir():
        records = layouts.read_file(path, label)
    elif (own := path.resolve()).name in cmu.SUBSETS and own.with_name(cmu.LIST_NAME).is_file():
        records = cmu.read_cmu(path.parent if path.name == own.name else own.parent, own.name)
    else:
        records = layouts.read_folder(path, label) or read_windows(path) or read_lfw(path)
    if not records:
        raise InputError(f"found no labels in {path}; give {FORMATS}")
    return records
