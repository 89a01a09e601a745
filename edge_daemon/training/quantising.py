"""Turns a float graph into its INT8 twin, for CPUs."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from edge_daemon.frames import Floats
from edge_daemon.training.export import INPUT

LARGEST_WEIGHT = 64


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, inputs: Iterable[Floats]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> dict[str, Floats] | None:
        return next(({INPUT: inputs[None]} for inputs in self._inputs), None)


def _with_integer_products(model: onnx.ModelProto) -> onnx.ModelProto:
    """Lets each last matrix product, and its bias, go from bytes straight to floats. The quantiser has no such step."""
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for adding in [node for node in graph.node if node.op_type == "Add" and node.input[0] in tensors]:
        bias, product = adding.input[0], makers[adding.input[1]]
        widening, name = makers[product.input[0]], product.input[1]
        features, scale, zero = widening.input
        weight = onnx.numpy_helper.to_array(tensors[name])
        steps = np.abs(weight).max(axis=0) / LARGEST_WEIGHT
        tensors[name].CopyFrom(onnx.numpy_helper.from_array(np.rint(weight / steps).astype(np.int8), name))
        graph.initializer.append(onnx.numpy_helper.from_array(steps, f"{name}_scale"))
        adding.op_type, adding.domain = "MatMulIntegerToFloat", "com.microsoft"
        adding.input[:] = features, name, scale, f"{name}_scale", zero, "", bias
        graph.node.remove(product)
        if all(widening.output[0] not in node.input for node in graph.node):
            graph.node.remove(widening)
    return model


def quantised(model: onnx.ModelProto, calibration: Iterable[Floats]) -> onnx.ModelProto:
    """Weights have 7 bits, so that sums cannot saturate on x86 CPUs without VNNI. The outputs keep full precision."""
    nodes = list(model.graph.node)
    output_layers = nodes[max(n for n, node in enumerate(nodes) if node.op_type == "Relu") + 1 :]
    logging.disable(logging.WARNING)  # it advises steps that change nothing here
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantization.quantize_static(
            source,
            target,
            _Calibration(calibration),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Add", "Relu", "Concat", "Reshape", "Squeeze", "Transpose"],
            nodes_to_exclude=[node.name for node in output_layers if node.op_type != "Transpose"],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
        )
        logging.disable(logging.NOTSET)
        return _with_integer_products(onnx.load(target))
