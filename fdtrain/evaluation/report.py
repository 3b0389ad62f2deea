"""One self-contained HTML page: tables, curves, the worst false alarms and the missed faces."""

import base64
import heapq
import io
import warnings
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from fdtrain import registry
from fdtrain.drawing import draw
from fdtrain.engine.detections import Detections
from fdtrain.evaluation import plots
from fdtrain.evaluation.landmarks import shape_errors
from fdtrain.evaluation.matching import FALSE, match
from fdtrain.evaluation.scoring import Scan
from fdtrain.evaluation.tables import Table
from fdtrain.files import atomic_path
from fdtrain.geometry import box_centres, box_extents, box_sizes
from fdtrain.images import load_image
from fdtrain.text import printable

PAGE_NAME = "index.html"
TILES, TILE_SIDE, TILE_CONTEXT = 24, 128, 1.8
FALSE_COLOUR, MISSED_COLOUR = (255, 40, 40), (255, 200, 0)
STYLE = """
body { font: 15px system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1.5em 0 } caption { text-align: left; padding-bottom: .4em }
td, th { padding: .25em .7em; text-align: right; border-bottom: 1px solid #ddd; white-space: pre }
td:first-child, th:first-child { text-align: left } img { max-width: 100% }
figure { display: inline-block; width: 128px; margin: 4px; vertical-align: top; font-size: 11px }
figcaption { overflow-wrap: anywhere }
"""
Tile = tuple[float, Path, np.ndarray]
"""A rank, an image and a box in it."""


def write_report(
    folder: Path, title: str, tables: Sequence[Table], notes: Sequence[str], scans: dict[str, Scan]
) -> Path:
    """Write the page into `folder` and return its path. `scans` is by the name to show."""
    parts = [f"<h1>{_text(title)}</h1>", *(f"<p>{_text(note)}</p>" for note in notes), *map(_table, tables)]
    parts += map(_plot, _figures(scans))
    for name, scan in scans.items():
        false, missed = _mistakes(scan)
        parts.append(f"<h2>{_text(name)}</h2>")
        if any(record.complete for record in scan.records):
            parts += _gallery("Worst false alarms, at any score", false, "score {:.3f}", FALSE_COLOUR)
        parts += _gallery(
            "Faces missed at the default threshold, largest first", missed, "{:.0f} px", MISSED_COLOUR
        )
    head = f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{_text(title)}</title>'
    with atomic_path(folder / PAGE_NAME) as scratch:
        scratch.write_text(
            "\n".join([head, f"<style>{STYLE}</style>", *parts, "</html>\n"]), encoding="utf-8"
        )
    return folder / PAGE_NAME


def _figures(scans: dict[str, Scan]) -> Iterator[Figure]:
    parts: dict[str, dict[str, Scan]] = {}
    for name, scan in scans.items():
        for key, part in scan.parts().items():
            parts.setdefault(key, {})[name] = part
    for key, by_name in parts.items():
        curves = {name: plots.thinned(part.curve(), points=2000) for name, part in by_name.items()}
        papers = {name: registry.published(part.name, key) for name, part in by_name.items()}
        yield plots.plot_curves(
            {"": "All images", "cmu_mit": "CMU+MIT"}.get(key, f"Set {key}"), curves, papers
        )
    errors = {
        f"{name}: {part}": error
        for name, scan in scans.items()
        for part, error in shape_errors(scan.found, scan.records).items()
    }
    if errors:
        yield plots.plot_errors(errors)


def _mistakes(scan: Scan) -> tuple[list[Tile], list[Tile]]:
    false: list[Tile] = []
    missed: list[Tile] = []
    for found, record in zip(scan.found, scan.records, strict=True):
        matches = match(found.boxes, found.scores, record)
        if record.complete:
            false += [
                (found.scores[i], record.image, found.boxes[i]) for i in np.flatnonzero(matches == FALSE)
            ]
        lost = np.setdiff1d(np.arange(len(record.boxes)), matches[found.scores >= scan.threshold])
        sizes = box_sizes(record.boxes)
        missed += [(sizes[face], record.image, record.boxes[face]) for face in lost]
    return false, missed


def _gallery(title: str, tiles: list[Tile], label: str, colour: tuple[int, int, int]) -> Iterator[str]:
    yield f"<h3>{title} ({min(len(tiles), TILES)} of {len(tiles):,})</h3>"
    for rank, path, box in heapq.nlargest(TILES, tiles, key=lambda tile: tile[0]):
        buffer = io.BytesIO()
        Image.fromarray(_tile(path, box[None], colour)).save(buffer, "JPEG", quality=85)
        caption = f'<figcaption title="{_text(path)}">{label.format(rank)}<br>{_text(path.name)}</figcaption>'
        yield f"<figure>{_image(buffer, 'jpeg', path.name)}{caption}</figure>"


def _tile(path: Path, boxes: np.ndarray, colour: tuple[int, int, int]) -> np.ndarray:
    """One box (1, 4), drawn on a square of its surroundings."""
    image = Image.fromarray(load_image(path))
    side = max(TILE_CONTEXT * box_extents(boxes).max(), 8)
    corner = box_centres(boxes)[0] - side / 2
    shrink = int(np.clip(side // TILE_SIDE, 1, min(image.size)))
    extent = (np.append(corner, corner + side) / shrink).tolist()
    square = image.reduce(shrink).transform(
        (TILE_SIDE, TILE_SIDE), Image.Transform.EXTENT, extent, Image.Resampling.BICUBIC
    )
    return draw(square, Detections((boxes - np.tile(corner, 2)) * TILE_SIDE / side, np.ones(1)), colour)


def _plot(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # letters that the font lacks
        figure.savefig(buffer, format="png")
    return _image(buffer, "png", figure.axes[0].get_title())


def _image(buffer: io.BytesIO, kind: str, description: str) -> str:
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{_text(description)}" src="data:image/{kind};base64,{encoded}">'


def _table(table: Table) -> str:
    caption, rows = table
    lines = (
        "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th"] + ["td"] * (len(rows) - 1), rows, strict=True)
    )
    return (
        f"<table><caption>{_text(caption)}</caption>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
    )


def _text(value: object) -> str:
    return escape(printable(value))
