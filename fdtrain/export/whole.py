"""A convolutional window detector as one ONNX graph, from an RGB image to merged boxes."""

from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from fdtrain.engine.detector import Search
from fdtrain.engine.layout import Scales
from fdtrain.engine.paths import ConvolutionalPath
from fdtrain.engine.refine import MOST_CORRECTION
from fdtrain.engine.scanner import WindowDetector
from fdtrain.engine.stage import Stage
from fdtrain.export.merge import CENTRE, EXTENT, LANDMARKS, SCORE, best_first, corners, merge
from fdtrain.export.program import Program, Value, join
from fdtrain.export.pyramid import Pyramid, to_grey

WINDOWS_A_BAND, LEAST_BAND_ROWS, CANDIDATES_AT_ONCE = 2**13, 24, 64


def exports_whole(detector: WindowDetector) -> bool:
    """Whether every stage is a plain convolutional network, and the first is scanned at its own stride."""
    if type(detector) is not WindowDetector:  # a subclass may search in its own way
        return False
    first: Any = detector.stages[0].scorer
    return all(
        isinstance(stage.path, ConvolutionalPath) and stage.columns.keys() <= {"box", "landmarks"}
        for stage in detector.stages
    ) and (detector.scales(Search()).stride == first.stride)


def whole_model(detector: WindowDetector, landmarks: bool) -> ModelProto:
    program, scales = Program(), detector.scales(Search())
    grey = to_grey(Value(program, "image", np.uint8))
    pyramid, hits = Pyramid(grey, scales), None
    for stage in detector.stages:
        for look in range(stage.looks):
            carry = 1.0 if look else stage.carry
            hits = _scan(pyramid, stage, scales) if hits is None else _verify(pyramid, stage, hits, carry)
            if stage.merge is not None:
                hits = merge(stage.merge, hits)
    assert hits is not None
    hits = best_first(hits)
    boxes = corners(hits).at_least(0).at_most(grey.shape[[1, 0, 1, 0]].to(np.float32))
    evidence = hits.column(0)
    scores = evidence / (evidence + detector.even_odds)
    has_area = (boxes.column(2) > boxes.column(0)) & (boxes.column(3) > boxes.column(1))
    results: dict[str, tuple[Value, list[Any]]] = {"boxes": (boxes, ["n", 4]), "scores": (scores, ["n"])}
    if landmarks:
        results["landmarks"] = (hits.columns(LANDMARKS).op("Reshape", [-1, 5, 2]), ["n", 5, 2])
    wanted = (scores >= detector.threshold) & has_area
    for name, (value, _) in results.items():
        program.nodes.append(helper.make_node("Identity", [value[wanted].name], [name]))
    return program.model(
        [helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3])],
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, (_, shape) in results.items()
        ],
    )


def _network(stage: Stage, pixels: Value) -> Value:
    scorer: Any = stage.scorer
    return Value(pixels.program, pixels.program.layers(scorer.layers, pixels.name))


def _scan(pyramid: Pyramid, stage: Stage, scales: Scales) -> Value:
    program, (height, width) = pyramid.program, stage.window
    inset = pyramid.border - scales.pad
    middle = np.array(stage.offset) + np.array([width, height]) / 2 - scales.pad

    def scan_level(n: Value, found: Value) -> list[Value]:
        level, rows, columns = pyramid.levels[n], pyramid.windows[n][0], pyramid.windows[n][1]
        if inset:
            level = level.op("Slice", [inset, inset], [-inset, -inset])
        zoom = pyramid.zooms[n][[1, 0]]

        def scan_band(first: Value, stop: Value) -> Value:
            band = level.part(first * scales.stride, (stop - 1) * scales.stride + height)
            outputs = _network(stage, band.to(np.float32).unsqueeze(0, 1)).op("Squeeze", [0])
            places = (outputs[0] > float(stage.floor)).op("NonZero", gives=np.int64)
            down, across = places.part(0, 1), places.part(1)
            cells = (down * columns + across).reshape(-1)
            chosen = outputs.reshape(0, -1).op("Gather", cells, axis=1).transpose()
            centres = (
                join([across, down + first], 0).transpose().to(np.float32) * scales.stride + middle
            ) / zoom
            extents = centres * 0 + program.value(np.array(stage.extent)) / zoom
            return join([centres, extents, chosen], 1)

        band_rows = (program.value(WINDOWS_A_BAND, np.int64) / columns.at_least(1)).at_least(LEAST_BAND_ROWS)
        return [program.in_blocks(rows, band_rows, found, scan_band)]

    (found,) = program.loop(pyramid.count, [program.value(np.zeros((0, 4 + stage.width)))], scan_level)
    hits = join([found.columns(SCORE) * 0, found.part(0, 4, axis=1)], 1)
    return _refine(stage, hits, found.part(4, axis=1), 0.0)


def _verify(pyramid: Pyramid, stage: Stage, hits: Value, carry: float) -> Value:
    program, hits = pyramid.program, _spread(stage, hits.part(0, LANDMARKS.start, axis=1))

    def score(first: Value, stop: Value) -> Value:
        some = hits.part(first, stop)
        reach = _sizes(some) / stage.size
        windows = pyramid.cut(some.columns(CENTRE) - reach * np.array(stage.offset), reach, stage.window)
        return _network(stage, windows).reshape(0, -1)

    outputs = program.in_blocks(
        hits.length, CANDIDATES_AT_ONCE, program.value(np.zeros((0, stage.width))), score
    )
    passed = outputs.column(0) > float(stage.floor)
    return _refine(stage, hits[passed], outputs[passed], carry)


def _sizes(hits: Value) -> Value:
    extents = hits.columns(EXTENT)
    return (extents.part(0, 1, axis=1) * extents.part(1, axis=1)).op("Sqrt")


def _spread(stage: Stage, hits: Value) -> Value:
    if len(stage.neighbours) == 1:
        return hits
    reach = _sizes(hits) / stage.size
    moved = [hits * [1, 1, 1, zoom, zoom] + reach * [0, x, y, 0, 0] for x, y, zoom in stage.neighbours]
    return join(moved, 0)


def _refine(stage: Stage, hits: Value, outputs: Value, carry: float) -> Value:
    centres, extents, sizes = hits.columns(CENTRE), hits.columns(EXTENT), _sizes(hits)
    margins = outputs.columns(SCORE) - float(stage.floor) + hits.columns(SCORE) * carry
    points = []
    if "landmarks" in stage.columns:
        points = [outputs.columns(stage.columns["landmarks"]) * sizes + join([centres] * 5, 1)]
    if "box" in stage.columns:
        box = outputs.columns(stage.columns["box"]).at_least(-MOST_CORRECTION).at_most(MOST_CORRECTION)
        centres = centres + box.part(0, 2, axis=1) * sizes
        extents = box.part(2, axis=1).op("Exp") * sizes * (np.array(stage.extent) / stage.size)
    return join([margins, centres, extents, *points], 1)
