"""Finding the image that a label file names, which is often a path on another machine."""

import os
import re
import unicodedata
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from fdtrain.data.readers.subsets import role_of_folder, role_of_list
from fdtrain.errors import InputError
from fdtrain.folders import is_image_name, walk

# Labels in a folder of such a name have their images beside it, not in it.
LABEL_FOLDERS = {"annotations", "annotation", "annots", "labels", "xml", "xmls", "fddb-folds"}
IMAGE_FOLDERS = {"jpegimages", "images"}
MOST_FOLDERS_SEARCHED = 50_000
# Label Studio puts this before the name of an uploaded file.
UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}(?:-|__)(?=[^/]+$)")

Key = tuple[str, ...]
Index = dict[str, list[Path]]
"""Images by their names, with and without the suffix."""


class ImageFinder:
    """Looks beside the label file, then for the image under `root` whose path ends most alike."""

    def __init__(self, root: Path) -> None:
        beside = Path(os.path.abspath(root)).name.lower() in LABEL_FOLDERS  # noqa: PTH100
        self.root = Path(os.path.normpath(root / "..")) if beside else root
        self._claims: dict[tuple[Path, Path], str] = {}

    def find(self, name: str, source: Path) -> Path:
        """The image that `source` calls `name`; where it would be, if it is missing."""
        name = name.strip().replace("\\", "/")
        if not name or "\0" in name:
            raise InputError(f"{source} gives {name!r} as an image's name; give a file name")
        places = [os.path.normpath(f"{folder}/{name}") for folder in (source.parent, self.root)]
        places = [name] if name.startswith("/") else places
        if place := next(filter(os.path.isfile, places), None):
            return Path(place)
        # Label Studio gives addresses, percent-encoded.
        decoded = unquote(name).rpartition("?d=")[2]
        for spelling in dict.fromkeys([name, decoded, UPLOAD_PREFIX.sub("", decoded)]):
            found = self._matches(_key(spelling), source)
            if len(found) > 1:
                raise _unclear(f"{source} names {name}, which may be {found[0]} or {found[1]}")
            if found:
                if (first := self._claims.setdefault((source, found[0]), name)) != name:
                    raise _unclear(
                        f"{source} names both {first} and {name}, and only {found[0]} is like them"
                    )
                return found[0]
        return Path(places[0])

    def namesake(self, source: Path) -> Path | None:
        """The one image that has the stem of this file of one image's labels."""
        key = _key(source.absolute().with_suffix("").as_posix())
        found = self._matches(key, source) or self._matches(key[-1:], source)
        return found[0] if len(found) == 1 else None

    def _matches(self, key: Key, source: Path) -> list[Path]:
        # Where the named folder is there, a namesake in another folder is another photo.
        tails = (key[start:-1] for start in range(len(key)))
        index = next((self._by_folder[tail] for tail in tails if tail in self._by_folder), {})
        found = index.get(key[-1], [])
        # In a split set, each part has its own images, perhaps with the names of another part's.
        role = role_of_folder(source.parent, self.root)
        if role != "any":
            found = [path for path in found if role_of_folder(path.parent, self.root) in (role, "any")]
        if len(found) > 1:
            role = role_of_list(source, self.root)
            found = [path for path in found if role_of_folder(path.parent, self.root) == role] or found
            found = [path for path in found if path.parent.name.lower() in IMAGE_FOLDERS] or found
        return found

    @cached_property
    def _by_folder(self) -> dict[Key, Index]:
        """For each ending of a folder's path, down to the empty one, the images in folders that end so."""
        by_folder: dict[Key, Index] = {}
        for folder, names in islice(walk(self.root), MOST_FOLDERS_SEARCHED):
            images = [(_key(name)[0], folder / name) for name in names if is_image_name(name)]
            key = _key(os.path.abspath(folder).replace("\\", "/"))  # noqa: PTH100
            own: Index = {}
            for name, path in images:
                own.setdefault(name, []).append(path)
                own.setdefault(name.rpartition(".")[0], []).append(path)
            for tail in (key[start:] for start in range(len(key) + 1) if own):
                shared = by_folder.get(tail)
                if shared is None:
                    by_folder[tail] = own.copy()
                else:
                    shared |= {name: shared.get(name, []) + paths for name, paths in own.items()}
        return by_folder


def _key(name: str) -> Key:
    # Windows ignores case, and macOS stores accents apart from their letters.
    return tuple(unicodedata.normalize("NFKC", name).casefold().split("/"))


def _unclear(problem: str) -> InputError:
    return InputError(f"{problem}; give paths relative to that file")
