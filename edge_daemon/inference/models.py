"""Finds the files that an `--engine` value stands for."""

import json
from dataclasses import dataclass
from pathlib import Path

from edge_daemon.bundled import ENGINES
from edge_daemon.errors import UserError
from edge_daemon.inference.description import METADATA_KEY, Description
from edge_daemon.inference.runtimes import metadata
from edge_daemon.validation import read_table, validated

INT8_SUFFIX = ".int8.onnx"
MAX_DESCRIPTION_BYTES = 50_000_000  # it can hold whole networks


@dataclass(frozen=True)
class Model:
    name: str
    description: Description
    onnx: Path | None
    plan: Path | None  # the .trt file that was asked for, which need not exist

    @property
    def int8(self) -> Path | None:
        path = self.onnx and self.onnx.with_suffix(INT8_SUFFIX)
        return path if path and path.exists() else None


def shipped_models() -> list[str]:
    return sorted(path.stem for path in ENGINES.glob("*.onnx") if not path.name.endswith(INT8_SUFFIX))


def _describe(path: Path) -> Description:
    if (beside := path.with_suffix(".json")).exists():
        return validated(Description, read_table(beside, json.loads, MAX_DESCRIPTION_BYTES), beside)
    if path.suffix.lower() == ".onnx" and (text := metadata(path).get(METADATA_KEY)):
        return validated(Description, json.loads(text), path)
    raise UserError(f"{path} does not describe itself. Write {beside} as docs/models.md explains")


def find_model(engine: str) -> Model:
    path = Path(engine).expanduser()
    kind = path.suffix.lower()
    candidates = [path if kind == ".onnx" else path.with_suffix(".onnx")] if kind in (".onnx", ".trt") else []
    if path.name == engine and kind in ("", ".onnx", ".trt"):
        candidates.append(ENGINES / f"{path.stem.lower()}.onnx")
    onnx = next((candidate for candidate in candidates if candidate.is_file()), None)
    plan = path if kind == ".trt" else None
    if not onnx and not (plan and plan.is_file()):
        raise UserError(
            f"engine {engine!r} is not a shipped model ({', '.join(shipped_models())}) or an .onnx or .trt file"
        )
    return Model(path.stem, _describe(onnx or path), onnx, plan)
