"""What a model says about itself, in its ONNX metadata or in a JSON file beside it."""

import re
from base64 import b64decode
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Base64Bytes, Field, model_validator

from edge_daemon.classes import ClassName
from edge_daemon.frames import MAX_SIDE_PX
from edge_daemon.inference.preprocess import CHANNELS
from edge_daemon.validation import AnyCase, Strict

METADATA_KEY = "edge_daemon"
EXTRAS = {"close_up", "magnifier", "portrait"}  # the networks that a model can carry inside it
# In protobuf: the tag of a model's metadata, a long length, and then the tag and length of a key.
_CARRIED_ENTRY = re.compile(rb"\x72[\x80-\xff]{1,4}[\x01-\x7f]\x0a.%b\." % METADATA_KEY.encode(), re.DOTALL)
Score = Annotated[float, Field(gt=0, le=1)]
Side = Annotated[int, Field(ge=16, le=MAX_SIDE_PX)]


def carried_graphs(metadata: Mapping[str, str]) -> dict[str, bytes]:
    return {name: b64decode(text) for name in EXTRAS if (text := metadata.get(f"{METADATA_KEY}.{name}"))}


def without_carried(model: bytes) -> bytes | None:
    """An ONNX file up to the networks that it carries, or None if it has none. Metadata is written last."""
    entry = _CARRIED_ENTRY.search(model)
    return model[: entry.start()] if entry else None


class Description(Strict):
    format: Literal[1] = 1
    classes: list[AnyCase[ClassName]] = Field(min_length=1)  # in the order of the outputs, without a background
    input_size: tuple[Side, Side]  # width, height
    preprocessing: AnyCase[Literal["relief", "odds", "pd3net"]]
    decoder: AnyCase[Literal["heatmap", "ssd", "likelihood"]]
    outputs: list[str] = Field(default=[])  # in the decoder's order; only a lone .trt file needs them
    thresholds: dict[ClassName, Score] = Field(default={})  # 0.5 for a class that is left out
    close_up: Base64Bytes = b""  # this and the next two are for a lone .trt file; an ONNX file holds its own
    magnifier: Base64Bytes = b""
    portrait: Base64Bytes = b""

    @property
    def input_shape(self) -> tuple[int, int, int]:
        return CHANNELS[self.preprocessing], *self.input_size[::-1]

    @model_validator(mode="after")
    def _classes_differ(self) -> "Description":
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("classes names one class twice")
        return self
