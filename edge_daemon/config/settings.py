"""The daemon's settings: a TOML file, overridden by the environment, overridden by flags."""

import hashlib
import os
import re
import socket
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, create_model, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from edge_daemon.config.connections import Connection, Integrations, Monitor, Snapshots
from edge_daemon.config.site import Name, Site
from edge_daemon.errors import UserError
from edge_daemon.validation import AnyCase, Strict, read_toml, validated

Model = TypeVar("Model", bound=BaseModel)
Folder = Annotated[Path, AfterValidator(Path.expanduser)]
TEGRA_RELEASE = Path("/etc/nv_tegra_release")


def _default_device_id() -> str:
    """Boards flashed from one image share a host name, so a digest of the machine's id follows it."""
    unique = b""
    for source in ("/etc/machine-id", "/proc/device-tree/serial-number"):
        with suppress(OSError):
            unique += Path(source).read_bytes()
    host = re.sub("[^a-z0-9-]", "-", socket.gethostname().lower())[:40]
    return f"{host}-{hashlib.sha256(b'edge-daemon' + unique).hexdigest()[:6]}"


def user_folder(variable: str, within_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / within_home) / "edge-daemon"


def _tensorrt_python() -> str:
    """JetPack's tensorrt module serves only the system's Python."""
    return "/usr/bin/python3" if TEGRA_RELEASE.exists() and not find_spec("tensorrt") else sys.executable


class Workers(Strict):
    kinect2_python: str = Field(default_factory=lambda: sys.executable, description="The Python with pylibfreenect2.")
    realsense_python: str = Field(default_factory=lambda: sys.executable, description="The Python with pyrealsense2.")
    tensorrt_python: str = Field(default_factory=_tensorrt_python, description="The Python with tensorrt and pycuda.")


class Settings(Connection, Site):
    sensor: str | None = Field(
        default=None, description="`kinect2` or `realsense`, with an optional `:SERIAL`, or a recording."
    )
    engine: str = Field(default="compact", description="A shipped model's name, an `.onnx` file or a `.trt` file.")
    runtime: AnyCase[Literal["auto", "tensorrt", "cuda", "cpu"]] = Field(
        default="auto", description="`auto` takes the best."
    )
    precision: AnyCase[Literal["auto", "fp32"]] = Field(
        default="auto", description="`auto` is FP16 on TensorRT, and INT8 on a CPU where that is faster and agrees."
    )
    threads: int = Field(default=1, ge=1, le=256, description="CPU threads for the network.")
    skip_still_frames: bool = Field(
        default=True, description="Rest the network while nothing changes, and spare it still parts without people."
    )
    device_id: Name = Field(default_factory=_default_device_id, description="Names this sensor in topics.")
    state_dir: Folder | None = Field(default=None, description="The folder for totals and the outbox.")
    cache_dir: Folder = Field(
        default_factory=lambda: user_folder("XDG_CACHE_HOME", ".cache"), description="The folder for TensorRT engines."
    )
    workers: Workers = Field(default_factory=Workers)
    snapshots: Snapshots = Snapshots()
    integrations: Integrations = Integrations()
    monitor: Monitor = Monitor()

    @model_validator(mode="after")
    def _counts_only_holds(self) -> "Settings":
        personal: list[str] = [
            rule.type for rule in self.rules if rule.type in ("class_enters", "departure_hint", "tailgating")
        ]
        personal += ["snapshots"] * bool(self.snapshots.classes)
        if self.mqtt.counts_only and personal:
            raise ValueError(f"{personal[0]} reports on single people, which mqtt.counts_only forbids. Drop one")
        return self


def _overlaid(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _overlaid(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in top.items()
    }


def _from_environment(model: type[BaseModel]) -> dict[str, Any]:
    fields: dict[str, Any] = {name: (field.annotation, None) for name, field in model.model_fields.items()}
    shape = create_model("Environment", __base__=BaseSettings, **fields)
    try:
        return EnvSettingsSource(shape, env_prefix="EDGE_DAEMON_", env_nested_delimiter="__", env_ignore_empty=True)()
    except SettingsError as error:
        raise UserError(f"an EDGE_DAEMON_ variable must hold JSON: {error}") from None


def load(model: type[Model], path: Path | None, flags: dict[str, Any] | None = None) -> Model:
    in_file = read_toml(path) if path else {}
    return validated(model, _overlaid(_overlaid(in_file, _from_environment(model)), flags or {}), path or "settings")
