"""The figures of `scoring` as rows of text, for the terminal and the report alike."""

from typing import Any

from fdtrain.text import figure

Table = tuple[str, list[list[str]]]
"""A caption, and rows of which the first is the header."""


def set_tables(results: list[dict[str, Any]]) -> list[Table]:
    """`results` holds each model's figures, and its name under "model"."""
    tables = [_rates(results)]
    rows = [
        [result["model"], point["set"], str(point["false"]), figure(point["paper"]), figure(point["ours"])]
        for result in results
        for point in result.get("published", ())
    ]
    if rows:
        caption = "% of faces found at the paper's own counts of false detections"
        tables.append((caption, [["model", "set", "false", "paper", "ours"], *rows]))
    if clear := [(result["model"], result["clear"]) for result in results if "clear" in result]:
        rows = [
            [n, str(c["faces"]), str(c["false"]), figure(c["rate"]), figure(c["iou"], 2)] for n, c in clear
        ]
        caption = "Clear faces found at one false box in seven photos; other faces count neither way"
        tables.append((caption, [["model", "faces", "false", "found %", "mean IoU"], *rows]))
    rows = [
        [result["model"], part, figure(shape["error"], 2), figure(shape["found"])]
        for result in results
        for part, shape in result.get("shapes", {}).items()
    ]
    if rows:
        caption = "Mean error in % of the eye distance, over the faces found"
        tables.append((caption, [["model", "part", "error %", "found %"], *rows]))
    return tables


def portrait_tables(results: list[dict[str, Any]], test: str) -> list[Table]:
    rows = [[r["model"], str(r["portraits"]), figure(r["rate"]), figure(r["ms_per_image"])] for r in results]
    caption = f"{test.capitalize()} portraits: how often the best detection hits"
    return [(caption, [["model", "portraits", "hit %", "ms/image"], *rows])]


def _rates(results: list[dict[str, Any]]) -> Table:
    counts = list(results[0]["rates"])
    rows = [["model", "images", "faces", *(f"@{n}" for n in counts), "default", "false", "AP", "ms/image"]]
    for result in results:
        subsets = [(f"  set {name}", part) for name, part in result.get("subsets", {}).items()]
        for name, part in [(result["model"], result), *subsets]:
            values = [*part["rates"].values(), part["default"]["rate"]]
            rest = [
                figure(part["default"]["false"], 0),
                figure(part.get("ap")),
                figure(part.get("ms_per_image")),
            ]
            rows.append([name, str(part["images"]), str(part["faces"]), *map(figure, values), *rest])
    filled = [column for column in zip(*rows, strict=True) if set(column[1:]) != {"-"}]
    caption = "% of faces found at N false detections (@N), and at the model's default threshold"
    return caption, [list(row) for row in zip(*filled, strict=True)]
