"""Fill the generated sections of docs/results.md and docs/methods.md from the stored figures."""

import hashlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from markdown_pages import fill, table
from PIL import Image
from torchvision.utils import make_grid

import fdtrain
from fdtrain import registry
from fdtrain.evaluation.plots import plot_curves
from fdtrain.registry import published
from fdtrain.text import figure

CATEGORIES = ("knowledge", "feature", "template", "appearance", "shape", "skin model")
SET_NAMES = {"cmu_mit": "", "A": "A ", "B": "B ", "rotated": "rotated "}
SHOWN_COUNTS = ("10", "31", "65", "167")
CURVES_A_PLOT = 10
# The first that a detector reaches names it: a word, the part, and the least percent there.
GRADES = (
    ("strong", "cmu_mit", 85),
    ("fair", "cmu_mit", 65),
    ("one large face", "cluttered", 50),
    ("weak: plain backgrounds only", "plain", 80),
    ("weak", "plain", 0),
)
TILES_ACROSS, TILES_SHOWN, TILE_SIDE = 4, 8, 48
Measured = dict[str, dict[str, Any]]
"""Each detector's stored figures, by its name."""


def weights_hash(name: str) -> str:
    return hashlib.sha256((registry.WEIGHTS / f"{name}.pt").read_bytes()).hexdigest()[:16]


def render(docs: Path) -> None:
    measured = {name: _current(name) for name in registry.detector_names()}
    (docs / "images" / "fields").mkdir(parents=True, exist_ok=True)
    for stale in [*docs.glob("images/fields/*.png"), *docs.glob("images/curves-*.png")]:
        stale.unlink()
    sections = {
        "windows": _windows(measured),
        "curves": _curves(measured, docs),
        "wider": _wider(measured),
        "portraits": _portraits(measured),
        "shapes": _shapes(measured),
        "skin": _skin(measured),
        "hardware": _hardware(measured),
    }
    fill(docs / "results.md", sections)
    header = ["Category", "Paper", "Name", "Idea", "Learned", "Grade"]
    fill(docs / "methods.md", {"methods": table(header, _methods(measured, docs))})


def _current(name: str) -> dict[str, Any]:
    figures = registry.measured(name)
    if figures.get("weights") == weights_hash(name):
        return figures
    if not fdtrain.load(name, "cpu").needs_video:  # scripts/colour_and_motion.py measures those
        print(f"{name}: these weights have not been measured, so they get no figures", file=sys.stderr)
    return {key: figures[key] for key in figures.keys() & {"training"}}


def _having(measured: Measured, part: str) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((name, figures[part]) for name, figures in measured.items() if part in figures)


def _training(figures: dict[str, Any]) -> str:
    return figure(figures.get("training", {}).get("cpu_minutes"))


def _windows(measured: Measured) -> str:
    rows = []
    for name, cmu in sorted(_having(measured, "cmu_mit"), key=lambda item: -item[1]["rates"]["31"]):
        parts = {"cmu_mit": cmu, **cmu.get("subsets", {}), "rotated": measured[name].get("rotated", {})}
        theirs, ours = [], []
        for part, prefix in SET_NAMES.items():
            for count, rate in published(name, part).items():
                theirs.append(f"{prefix}{figure(rate)}@{count}")
                own = parts.get(part, {}).get("rates", {}).get(str(count))
                short = own is not None and round(own, 1) < rate
                ours.append(f"{prefix}{figure(own)}@{count}{' **short**' if short else ''}")
        rates = [figure(cmu["rates"][count]) for count in SHOWN_COUNTS]
        costs = [_training(measured[name]), figure(measured[name].get("speed", {}).get("ratio"), 2)]
        rows.append([f"`{name}`", "<br>".join(theirs) or "-", "<br>".join(ours) or "-", *rates, *costs])
    counts = [f"@{count}" for count in SHOWN_COUNTS]
    return table(
        ["Name", "Paper", "Ours there", *counts, "Training, core-minutes", "Scan time, Haar = 1"], rows
    )


def _curves(measured: Measured, docs: Path) -> str:
    ranked = sorted(_having(measured, "cmu_mit"), key=lambda item: -item[1]["rates"]["31"])
    links = []
    for number, first in enumerate(range(0, len(ranked), CURVES_A_PLOT), 1):
        curves = {name: cmu["curve"] for name, cmu in ranked[first : first + CURVES_A_PLOT]}
        papers, buffer = {name: published(name, "cmu_mit") for name in curves}, io.BytesIO()
        plot_curves("CMU+MIT", curves, papers).savefig(buffer, format="png")
        _save_small(Image.open(buffer), docs / f"images/curves-{number}.png")
        links.append(f"![Faces found against false detections on CMU+MIT](images/curves-{number}.png)")
    return "\n\n".join(links) or "Not measured."


def _save_small(picture: Image.Image, path: Path) -> None:
    picture.convert("RGB").quantize(128, dither=Image.Dither.NONE).save(path, optimize=True)


def _wider(measured: Measured) -> str:
    rows = [
        [
            f"`{name}`",
            str(w["clear"]["faces"]),
            figure(w["clear"]["rate"]),
            figure(w["clear"]["iou"], 2),
            figure(w["ap"]),
        ]
        for name, w in sorted(_having(measured, "wider"), key=lambda item: -item[1]["clear"]["rate"])
    ]
    return table(["Name", "Clear faces", "Found, %", "Mean IoU", "AP, all faces"], rows)


def _portraits(measured: Measured) -> str:
    rows, sizes = [], {}
    best_first = sorted(measured, key=lambda name: -measured[name].get("cluttered", {}).get("rate", 0))
    for name, plain in _having({name: measured[name] for name in best_first}, "plain"):
        cluttered = measured[name].get("cluttered", {})
        sizes |= {
            test: f" of {s['portraits']}" for test, s in (("plain", plain), ("cluttered", cluttered)) if s
        }
        rates = [figure(plain["rate"]), figure(cluttered.get("rate"))]
        thirds = " / ".join(figure(rate, 0) for rate in plain["thirds"])
        rows.append([f"`{name}`", *rates, thirds, figure(plain["ms_per_image"]), _training(measured[name])])
    tests = [f"{test.capitalize()}, %{sizes.get(test, '')}" for test in ("plain", "cluttered")]
    return table(["Name", *tests, "Plain, by thirds", "ms a plain portrait", "Training, core-minutes"], rows)


def _shapes(measured: Measured) -> str:
    rows = [
        [
            f"`{name}`",
            title,
            what,
            figure(shape.get("start")),
            figure(shape["error"]),
            figure(shape["found"]),
            figure(part["ms_per_image"]),
        ]
        for key, title in (("london", "London"), ("mtfl", "MTFL"))
        for name, part in _having(measured, key)
        for what, shape in part.get("shapes", {}).items()
    ]
    notes = [
        f"\n\nOn average MTFL's testing labels lie {part['label_shift'][0]:.1f}% to the right of `{name}`'s "
        f"points and {part['label_shift'][1]:.1f}% below. "
        f"Without that shift the error is {part['error_without_shift']:.1f}%."
        for name, part in _having(measured, "mtfl")
    ]
    header = ["Name", "Set", "Part", "Start, %", "Error, %", "Faces found, %", "ms a photo"]
    return table(header, rows) + "".join(notes)


def _skin(measured: Measured) -> str:
    rows = []
    for name, skin in sorted(_having(measured, "skin"), key=lambda item: -item[1]["pratheepan_f1"]):
        pixels = [figure(skin[f"pratheepan_{key}"], 3) for key in ("f1", "precision", "recall")]
        rows.append([f"`{name}`", *pixels, *(figure(100 * share) for share in skin["london_thirds"])])
    return table(["Name", "F1", "Precision", "Recall", "Darkest third, %", "Middle", "Lightest"], rows)


def _hardware(measured: Measured) -> str:
    parts = (part for figures in measured.values() for part in figures.values() if isinstance(part, dict))
    machines = sorted({part["hardware"] for part in parts if "hardware" in part})
    return f"Measured on the CPU: {'; '.join(machines)}." if machines else "Not measured."


def grade(figures: dict[str, Any]) -> str:
    for word, part, least in GRADES:
        if part in figures and figures[part].get("rate", figures[part].get("rates", {}).get("31")) >= least:
            return word
    return "skin pixels" if "skin" in figures else "fits a found face" if "london" in figures else "-"


def _methods(measured: Measured, docs: Path) -> Iterator[list[str]]:
    abouts = {name: registry.about(name) for name in registry.detector_names()}
    order = list(dict.fromkeys([*CATEGORIES, *(about["category"] for about in abouts.values())]))
    for name in sorted(abouts, key=lambda name: order.index(abouts[name]["category"])):
        about, picture = abouts[name], f"images/fields/{name}.png"
        shown = f"![What {name} learned]({picture})" if _save_fields(name, docs / picture) else "-"
        yield [about["category"], about["paper"], f"`{name}`", about["idea"], shown, grade(measured[name])]


def _save_fields(name: str, path: Path) -> bool:
    tiles = fdtrain.load(name, "cpu").fields()
    if tiles is None or not len(tiles):
        return False
    grid = make_grid(
        tiles.detach().float()[:TILES_SHOWN], TILES_ACROSS, 1, normalize=True, scale_each=True, pad_value=1
    )
    picture = Image.fromarray((255 * grid).byte().permute(1, 2, 0).numpy())
    zoom = min(TILES_ACROSS * TILE_SIDE / picture.width, 2 * TILE_SIDE / picture.height)
    size = (max(1, round(zoom * picture.width)), max(1, round(zoom * picture.height)))
    _save_small(picture.resize(size, Image.Resampling.NEAREST if zoom > 1 else Image.Resampling.BOX), path)
    return True
