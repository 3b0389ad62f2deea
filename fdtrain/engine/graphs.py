"""Convolutional scorers as ONNX graphs: a fast way to run them on any CPU, and the core of an export.

The graph is read straight off the torch layers. That takes milliseconds, where tracing takes seconds.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from torch import Tensor, nn

from fdtrain.models import kernels_of

OPSET, IR_VERSION = 18, 9


class Graph:
    """Collects nodes. An operand is a value's name, or data that becomes a constant."""

    def __init__(self, prefix: str = "v") -> None:
        self.prefix = prefix
        self.nodes: list[NodeProto] = []

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        inputs = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        name = f"{self.prefix}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, data: Any) -> str:
        array = np.asarray(data.detach().cpu() if isinstance(data, Tensor) else data)
        return self.op(
            "Constant", value=numpy_helper.from_array(array.astype("f") if array.dtype == "d" else array)
        )

    def model(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> ModelProto:
        graph = helper.make_graph(self.nodes, "fdtrain", inputs, outputs)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)

    def layers(self, layers: Iterable[nn.Module], value: str) -> str:
        for layer in layers:
            value = self._layer(layer, value)
        return value

    def _layer(self, layer: nn.Module, value: str) -> str:
        if isinstance(layer, nn.Conv2d):
            bias = [] if layer.bias is None else [layer.bias]
            shape = {"strides": layer.stride, "pads": tuple(layer.padding) * 2, "dilations": layer.dilation}
            return self.op("Conv", value, kernels_of(layer), *bias, group=layer.groups, **shape)
        if isinstance(layer, nn.BatchNorm2d):
            statistics = (layer.weight, layer.bias, layer.running_mean, layer.running_var)
            return self.op("BatchNormalization", value, *statistics, epsilon=layer.eps)
        if isinstance(layer, nn.GroupNorm) and layer.num_channels == 1 and not layer.affine:
            return self.op("InstanceNormalization", value, [1.0], [0.0], epsilon=layer.eps)
        if isinstance(layer, nn.MaxPool2d | nn.AvgPool2d):
            kind = "MaxPool" if isinstance(layer, nn.MaxPool2d) else "AveragePool"
            return self.op(kind, value, kernel_shape=[layer.kernel_size] * 2, strides=[layer.stride] * 2)
        if isinstance(layer, nn.ReLU | nn.Tanh):
            return self.op("Relu" if isinstance(layer, nn.ReLU) else "Tanh", value)
        raise NotImplementedError(f"{layer} has no ONNX form here")


def compile_layers(layers: nn.Sequential) -> Callable[[Tensor], Tensor]:
    """The layers in evaluation mode as a function of (N, 1, H, W). A call uses only its own thread."""
    graph = Graph()
    output = graph.layers(layers, "pixels")
    model = graph.model(
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["n", 1, "height", "width"])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every shape ever seen
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )

    def run(pixels: Tensor) -> Tensor:
        array = np.ascontiguousarray(pixels.numpy(), np.float32)
        return torch.from_numpy(session.run([output], {"pixels": array})[0])

    return run
