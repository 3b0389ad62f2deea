"""One stage's normalisation and scorer as ONNX, traced from the torch definition."""

import json
import logging
import warnings

import torch
from onnx import ModelProto, helper
from torch import Tensor, nn

from fdtrain.engine.detector import Search
from fdtrain.engine.graphs import OPSET
from fdtrain.engine.scanner import WindowDetector
from fdtrain.engine.stage import Stage
from fdtrain.errors import InputError, first_line

EXAMPLE_WINDOWS = 3


class NamedOutputs(nn.Module):
    """A stage whose outputs are apart: the logits, then whatever else its scorer predicts."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.stage, self.names = stage, ["scores", *stage.columns]

    def forward(self, windows: Tensor) -> tuple[Tensor, ...]:
        outputs = self.stage(windows)
        return (outputs[:, 0], *(outputs[:, columns] for columns in self.stage.columns.values()))


def scorer_model(detector: WindowDetector, stage: Stage) -> ModelProto:
    module = NamedOutputs(stage).eval()
    try:
        model = _trace(module, torch.zeros(EXAMPLE_WINDOWS, 1, *stage.window))
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"{detector.name} has no ONNX form ({first_line(error.__cause__ or error)}); export it as .pt"
        ) from error
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    scales = detector.scales(Search())
    facts = {
        "floor": float(stage.floor),
        "box": [*stage.extent, *stage.offset],
        "pyramid_step": scales.step,
        "stride": scales.stride,
    }
    helper.set_model_props(model, {key: json.dumps(value) for key, value in facts.items()})
    return model


def _trace(module: NamedOutputs, example: Tensor) -> ModelProto:
    logging.disable(logging.WARNING)  # the exporter logs advice meant for torch's own developers
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                (example,),
                input_names=["windows"],
                output_names=module.names,
                dynamic_shapes=({0: "n"},),
                opset_version=OPSET,
                verbose=False,
            )
    finally:
        logging.disable(logging.NOTSET)
    assert program is not None
    return program.model_proto
