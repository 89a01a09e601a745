"""Writes networks as ONNX files that TensorRT 8.2 parses."""

import warnings
from base64 import b64encode
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import torch

from edge_daemon.files import replacing
from edge_daemon.inference import magnifier, portraits
from edge_daemon.inference.description import EXTRAS, METADATA_KEY, Description
from edge_daemon.inference.focus import ANY_SIZE
from edge_daemon.training.networks.close_up import CloseUp
from edge_daemon.training.networks.magnifier import HeadJudge
from edge_daemon.training.networks.portrait import Loads

OPSET = 13
IR_VERSION = 7
INPUT = "depth"


def _traced(
    network: torch.nn.Module, shape: tuple[int, ...], outputs: list[str], free_axes: dict[int, str]
) -> onnx.ModelProto:
    network = network.eval().to(memory_format=torch.contiguous_format)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter starts at opset 18
        warnings.filterwarnings("ignore", "Converting a tensor to a Python int|torch.tensor results")  # sizes are fixed
        torch.onnx.export(
            network,
            (torch.zeros(1, *shape),),
            buffer := BytesIO(),  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=outputs,
            dynamic_axes=dict.fromkeys((INPUT, *outputs), free_axes),
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    model.ir_version = IR_VERSION
    return model


def to_onnx(network: torch.nn.Module, description: Description, any_size: bool = False) -> onnx.ModelProto:
    free_axes = dict(enumerate(ANY_SIZE, 2)) if any_size else {}
    return described(_traced(network, description.input_shape, description.outputs, free_axes), description)


def close_up_to_onnx(network: CloseUp) -> onnx.ModelProto:
    return _traced(network, network.input_shape, ["scores", "boxes"] + ["heads"] * bool(network.heads), {0: "batch"})


def magnifier_to_onnx(network: HeadJudge) -> onnx.ModelProto:
    return _traced(network, magnifier.INPUT_SHAPE, ["heads"], {0: "batch"})


def portrait_to_onnx(network: Loads) -> onnx.ModelProto:
    return _traced(network, portraits.INPUT_SHAPE, ["loads"], {0: "batch"})


def _with_metadata(model: onnx.ModelProto, key: str, text: str) -> onnx.ModelProto:
    onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | {key: text})
    return model


def described(model: onnx.ModelProto, description: Description) -> onnx.ModelProto:
    return _with_metadata(model, METADATA_KEY, description.model_dump_json(exclude=EXTRAS))


def carrying(model: onnx.ModelProto, name: str, graph: onnx.ModelProto) -> onnx.ModelProto:
    """One file holds all of a model's networks, so that copying it cannot leave one behind."""
    return _with_metadata(model, f"{METADATA_KEY}.{name}", b64encode(graph.SerializeToString()).decode())


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """Stores the large weights as FP16. They are widened again on loading, so the arithmetic stays the same."""
    for weight in model.graph.initializer:
        if len(weight.dims) == 4:
            name, values = weight.name, onnx.numpy_helper.to_array(weight).astype(np.float16)
            weight.CopyFrom(onnx.numpy_helper.from_array(values, f"{name}.fp16"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))
    return model


def save(model: onnx.ModelProto, path: Path) -> None:
    onnx.checker.check_model(model)
    with replacing(path) as draft:
        draft.write_bytes(model.SerializeToString())
