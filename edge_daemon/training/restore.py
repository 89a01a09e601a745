"""Turns a model that we exported back into a network that can learn."""

import onnx
import torch
from torch import Tensor, nn

from edge_daemon.errors import UserError
from edge_daemon.inference import magnifier
from edge_daemon.inference.description import EXTRAS, carried_graphs
from edge_daemon.inference.models import find_model
from edge_daemon.inference.runtimes import metadata
from edge_daemon.training.networks import compact, odds, pd3net
from edge_daemon.training.networks.close_up import CloseUp
from edge_daemon.training.networks.family import Family
from edge_daemon.training.networks.magnifier import HeadJudge


def _in_running_order(network: nn.Module, shape: tuple[int, ...]) -> list[nn.Conv2d]:
    order: list[nn.Conv2d] = []
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    hooks = [layer.register_forward_pre_hook(lambda layer, _: order.append(layer)) for layer in layers]
    with torch.no_grad():
        network.eval()(torch.zeros(1, *shape))
    for hook in hooks:
        hook.remove()
    return order


def _weights(graph: onnx.GraphProto) -> tuple[dict[str, Tensor], list[list[Tensor]]]:
    """Every tensor by name, and those of each convolution."""
    weights = {entry.name: torch.tensor(onnx.numpy_helper.to_array(entry)).float() for entry in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Cast", "Identity") and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return weights, [[weights[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv"]


def _fill(network: nn.Module, shape: tuple[int, ...], convolutions: list[list[Tensor]]) -> None:
    """Exporting folded each batch normalisation into its convolution, so the network comes back without them."""
    for layer, (weight, *bias) in zip(_in_running_order(network, shape), convolutions, strict=True):
        layer.weight.data.copy_(weight.view_as(layer.weight))
        layer.bias = nn.Parameter(bias[0].clone()) if bias else None
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.BatchNorm2d):
            network.set_submodule(name, nn.Identity())


def _empty(decoder: str, filters: list[int], weights: dict[str, Tensor]) -> tuple[nn.Module, Family]:
    if decoder == "heatmap":
        return compact.Compact(), compact.FAMILY
    if decoder == "likelihood":
        return pd3net.Pd3net(filters[0] / pd3net.STEM_FILTERS), pd3net.FAMILY
    network = odds.Odds(filters[: len(odds.FILTERS["none"])])
    network.conv4_3_scale.data.copy_(weights["conv4_3_scale"])
    return network, odds.FAMILY


def restored(engine: str) -> tuple[nn.Module, Family]:
    model = find_model(engine)
    if not model.onnx:
        raise UserError(f"{engine} cannot be trained. Give the .onnx file that it was built from")
    try:
        weights, convolutions = _weights(onnx.load(model.onnx).graph)
        network, family = _empty(model.description.decoder, [len(weight) for weight, *_ in convolutions], weights)
        _fill(network, family.description.input_shape, convolutions)
        free = {"thresholds", "outputs", *EXTRAS}
        if model.description.model_dump(exclude=free) != family.description.model_dump(exclude=free):
            raise ValueError
    except (LookupError, ValueError, RuntimeError):
        raise UserError(f"{engine} cannot be trained: it is not a float model from `edge-daemon train`") from None
    return network, family


def _carried(engine: str, name: str) -> onnx.GraphProto | None:
    path = find_model(engine).onnx
    graph = path and carried_graphs(metadata(path)).get(name)
    return onnx.load_from_string(graph).graph if graph else None


def restored_close_up(engine: str) -> CloseUp | None:
    if not (graph := _carried(engine, "close_up")):
        return None
    network = CloseUp(side_px=graph.input[0].type.tensor_type.shape.dim[-1].dim_value)
    _fill(network, network.input_shape, _weights(graph)[1])
    return network


def restored_magnifier(engine: str) -> HeadJudge | None:
    if not (graph := _carried(engine, "magnifier")):
        return None
    _fill(network := HeadJudge(compact.Compact()), magnifier.INPUT_SHAPE, _weights(graph)[1])
    return network
