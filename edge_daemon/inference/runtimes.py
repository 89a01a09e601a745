"""The interface of every runtime, and ONNX Runtime behind it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from edge_daemon.errors import UserError
from edge_daemon.frames import Floats
from edge_daemon.inference.description import without_carried

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"
FATAL_ONLY = 4  # every failure also arrives as an exception


class Runtime(ABC):
    name: str

    @abstractmethod
    def run(self, inputs: Floats) -> Sequence[Floats]:
        """The outputs in the model's order. The next call may overwrite them."""

    @abstractmethod
    def close(self) -> None:
        """Free the device and any worker."""


def cuda_is_offered() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def open_session(
    path: Path,
    threads: int = 1,
    provider: str = CPU,
    to_run: bool = True,
    folded: Path | None = None,
    graph: bytes | None = None,
) -> Any:
    """`folded` receives the graph in standard operators, with its constants worked out.

    `graph` is one that the file carries inside it, to open in place of its own.
    """
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # it would burn a core between frames
    if not to_run:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if folded:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
    try:
        if to_run and not graph:  # a session would keep three copies of what the file carries
            graph = without_carried(path.read_bytes())
        session = onnxruntime.InferenceSession(graph or str(path), options, providers=[provider], enable_fallback=False)
    except Exception as error:  # its exceptions share no other base
        reason = str(error).strip().splitlines()[0].rpartition(" : ")[2]
        raise UserError(f"cannot load the model {path} ({reason}). Copy or export it again") from None
    session._model_bytes = None  # kept only to fall back on another provider
    return session


def metadata(path: Path) -> dict[str, str]:
    entries: dict[str, str] = open_session(path, to_run=False).get_modelmeta().custom_metadata_map
    return entries


class OnnxRuntime(Runtime):
    def __init__(
        self, path: Path, threads: int = 1, cuda: bool = False, precision: str = "fp32", graph: bytes | None = None
    ) -> None:
        if cuda and not cuda_is_offered():
            raise UserError("runtime = 'cuda' needs onnxruntime-gpu. Run: pip install '.[gpu]'")
        self.path, self._session = path, open_session(path, threads, CUDA if cuda else CPU, graph=graph)
        if cuda and CUDA not in self._session.get_providers():
            raise UserError(
                "ONNX Runtime could not start CUDA. Check the driver, CUDA and cuDNN, or set runtime = 'cpu'"
            )
        self._session.disable_fallback()
        first = self._session.get_inputs()[0]
        self._input, self.input_shape = first.name, tuple(first.shape[1:])
        self.output_names = [output.name for output in self._session.get_outputs()]
        self.name = f"onnxruntime-{'cuda' if cuda else 'cpu'} {precision}"

    def run(self, inputs: Floats) -> Sequence[Floats]:
        try:
            outputs: list[Floats] = self._session.run(self.output_names, {self._input: inputs})
        except Exception as error:
            reason = " ".join(str(error).split())
            raise UserError(f"{self.path} cannot run on the input that its description gives: {reason}") from None
        return outputs

    def close(self) -> None:
        del self._session


def disagreement(outputs: Sequence[Floats], reference: Sequence[Floats]) -> float:
    """The largest difference in any output, as a share of that output's range (at least 1)."""
    if [output.shape for output in outputs] != [output.shape for output in reference]:
        return float("inf")
    gaps = [
        np.abs(ours - theirs).max() / max(1, np.ptp(theirs)) for ours, theirs in zip(outputs, reference, strict=True)
    ]
    return float(np.nan_to_num(gaps, nan=np.inf).max())
