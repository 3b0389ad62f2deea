"""COCO JSON, and Label Studio's own JSON."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fdtrain.data.readers.finder import ImageFinder
from fdtrain.data.readers.marks import (
    Box,
    Mark,
    Marked,
    around_ellipse,
    around_points,
    around_turned,
    from_corner,
)
from fdtrain.data.readers.text import number, read_bytes
from fdtrain.errors import InputError, first_line
from fdtrain.folders import is_image_name

# Label Studio's results that outline nothing, without the ending "labels".
NOT_REGIONS = {"", "choices", "datetime", "keypoint", "number", "rating", "relation", "taxonomy", "textarea"}


def read_json(path: Path, finder: ImageFinder) -> list[Marked]:
    """Nothing, if the file is sound JSON of another kind."""
    content = read_bytes(path)
    try:
        document = json.loads(content)
    except RecursionError as error:
        raise InputError(f"{path} is nested deeper than any label file; export it again") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {first_line(error)}; export it again") from error
    try:
        if isinstance(document, dict) and "images" in document and "annotations" in document:
            return _read_coco(document, path, finder)
        if isinstance(document, list) and document and all(map(_is_task, document)):
            return list(_read_label_studio(document, path, finder))
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} has an entry without {error}; export it again") from error
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"{path} has a malformed entry ({first_line(error)}); export it again") from error
    return []


def _read_coco(document: dict[str, Any], path: Path, finder: ImageFinder) -> list[Marked]:
    annotations = document["annotations"]
    if annotations and all("caption" in entry for entry in annotations):
        return []
    classes = {_id(entry["id"]): str(entry["name"]) for entry in document.get("categories") or []}
    images = {_id(e["id"]): Marked(finder.find(e["file_name"], path), path) for e in document["images"]}
    if len(images) < len(document["images"]):
        raise InputError(f"{path} gives two images the same id; export it again")
    for entry in annotations:
        image, category = _id(entry["image_id"]), _id(entry.get("category_id", ""))
        if image not in images:
            raise InputError(
                f"{path} has a box for image id {image:.40}, which it does not list; add that image"
            )
        where = f"{path}, a bbox of {images[image].image.name}"
        box = _coco_box(entry, where)
        attributes = entry.get("attributes")
        if isinstance(attributes, dict):  # CVAT
            box = around_turned(box, number(attributes.get("rotation") or 0, where))
        ignored = any(number(entry.get(key) or 0, where) for key in ("iscrowd", "ignore"))
        images[image].marks.append(Mark(classes.get(category, category), box, ignored))
    return list(images.values())


def _coco_box(entry: dict[str, Any], where: str) -> Box:
    bbox, outlines = entry.get("bbox"), entry.get("segmentation")
    if not bbox and outlines and isinstance(outlines, list):
        values = [number(value, where) for outline in outlines for value in outline]
        return around_points(values[::2], values[1::2])
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise InputError(f"{where}: found {bbox!r:.60}; expected [x, y, width, height]")
    return from_corner(*(number(value, where) for value in bbox))


def _id(value: Any) -> str:
    """Files that passed through a data frame mix 1, 1.0 and "1"."""
    return str(value).removesuffix(".0")


def _is_task(entry: Any) -> bool:
    return isinstance(entry, dict) and "data" in entry and "annotations" in entry


def _read_label_studio(tasks: list[Any], path: Path, finder: ImageFinder) -> Iterator[Marked]:
    for task in tasks:
        done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
        if not done:
            continue  # nobody has looked, so the photo is not known to be empty
        name = task["data"].get("image") or next(filter(is_image_name, map(str, task["data"].values())), "")
        marked = Marked(finder.find(name, path), path)
        where = f"{path}, a region of {marked.image.name}"
        for region in done[-1]["result"]:
            kind = region["type"].lower().removesuffix("labels")
            if kind in ("rectangle", "polygon", "ellipse"):
                marked.marks.append(_region(region, done[-1]["result"], where))
            elif kind not in NOT_REGIONS:  # passed over, its object would be learned as background
                raise InputError(
                    f"{where}: cannot read a {region['type']!r:.40}; export rectangles or polygons"
                )
        yield marked


def _region(region: dict[str, Any], results: list[Any], where: str) -> Mark:
    value = region["value"]
    across, down = (number(region[key], where) / 100 for key in ("original_width", "original_height"))
    if "points" in value:
        xs, ys = zip(*value["points"], strict=True)
        box = around_points([number(x, where) * across for x in xs], [number(y, where) * down for y in ys])
    elif "radiusX" in value:  # x and y are the centre, as Label Studio's code has it; its docs say a corner
        x, y, first, second = (number(value[key], where) for key in ("x", "y", "radiusX", "radiusY"))
        radians = math.radians(number(value.get("rotation") or 0, where))
        box = around_ellipse(x * across, y * down, first * across, second * down, radians)
    else:
        x, y, width, height = (number(value[key], where) for key in ("x", "y", "width", "height"))
        box = from_corner(x * across, y * down, width * across, height * down)
        box = around_turned(box, number(value.get("rotation") or 0, where), pivot=box[:2])
    # With a separate Labels tag, the class is in a second result that has the region's id.
    labels: list[Any] = value.get(region["type"].lower()) or next(
        (r["value"]["labels"] for r in results if r["type"] == "labels" and r.get("id") == region.get("id")),
        [],
    )
    return Mark(str(labels[0]) if labels else "", box)
