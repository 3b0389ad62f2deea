"""What a run learns from: the user's sets and scenery, checked and split, or the embedded default."""

import os
import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from fdtrain.data.checks import check_records
from fdtrain.data.datasets import is_test_only, read_dataset
from fdtrain.data.embedded import embedded_faces, embedded_scenery
from fdtrain.data.records import Record
from fdtrain.data.splits import split_records
from fdtrain.errors import InputError
from fdtrain.files import PathLike
from fdtrain.folders import find_images

Paths = PathLike | Sequence[PathLike] | None


def as_paths(paths: Paths) -> list[Path]:
    listed = [] if paths is None else paths if isinstance(paths, list | tuple) else [paths]
    found = [Path(path).expanduser() for path in listed]  # type: ignore[arg-type]
    for path in found:
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path")
    return found


def source_tag(photo: Path) -> str:
    """Ends the name of every patch mined from this photo."""
    return f"{zlib.crc32(os.fsencode(photo.name)):08x}"


class TrainingData:
    """Reads nothing until asked, since a method may read `paths` in its own way."""

    def __init__(
        self,
        data: Paths = None,
        scenery: Paths = None,
        label: str | None = None,
        say: Callable[[str], None] = print,
    ) -> None:
        self.paths, self.scenery, self.label, self.say = as_paths(data), as_paths(scenery), label, say
        self.needs_scenery = True

    @cached_property
    def given(self) -> list[Record]:
        """The usable records of the paths given, each image once."""
        records: dict[Path, Record] = {}
        for path, is_scenery in [(path, False) for path in self.paths] + [
            (path, True) for path in self.scenery
        ]:
            found = (
                [Record(image) for image in find_images(path)]
                if is_scenery
                else read_dataset(path, label=self.label)
            )
            if all(record.role == "test" for record in found) or (is_scenery and is_test_only(path)):
                raise InputError(
                    f"{path} is test-only data; give it to `fdtrain evaluate`, and train on something else"
                )
            report = check_records([record for record in found if record.role != "test"])
            self.say(f"{path}: {report.summary()}")
            # Labels come first, so a labelled photo that is also among the scenery does not count as empty.
            for record in report.usable:
                records.setdefault(record.image.absolute(), record)
        return list(records.values())

    @cached_property
    def _sides(self) -> tuple[list[Record], list[Record]]:
        records = list(self.given)
        if self.paths and not any(len(record.boxes) or record.window for record in records):
            raise InputError(
                f"{self.paths[0]} holds no usable box; see `fdtrain data check`, or pass it as --scenery"
            )
        if not any(len(record.boxes) for record in records):
            self.say("faces: the 100 embedded ones; pass --data for a better detector")
            records += embedded_faces()
        if self.needs_scenery and sum(record.complete and not record.window for record in records) < 2:
            self.say("scenery: the embedded samples; pass --scenery for fewer false boxes")
            records += embedded_scenery()
        train, validation = split_records(records)
        # Learning a validation photo's false alarms would flatter the figures and lower the threshold.
        held_out = {source_tag(record.image) for record in validation}
        return [each for each in train if not (each.window and each.image.stem[-8:] in held_out)], validation

    @property
    def train(self) -> list[Record]:
        return self._sides[0]

    @property
    def fitted(self) -> list[Record]:
        """The training records, if the method has asked for them."""
        return self.train if "_sides" in vars(self) else []

    @property
    def validation(self) -> list[Record]:
        return self._sides[1]
