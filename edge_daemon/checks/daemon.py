"""Checks of what the daemon needs. Each has a deadline, and none disturbs a daemon that is running."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from edge_daemon.checks.machine import Finding
from edge_daemon.classes import CLASSES
from edge_daemon.config.connections import STDOUT
from edge_daemon.config.settings import Settings
from edge_daemon.daemon.loop import state_folder
from edge_daemon.errors import UserError
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.models import find_model
from edge_daemon.inference.runtimes import OnnxRuntime, cuda_is_offered
from edge_daemon.report.link import PATIENCE_S, Conversation, MqttLink
from edge_daemon.scene.calibration import is_covered
from edge_daemon.scene.scene import Scene
from edge_daemon.sensors import CAMERAS, open_sensor
from edge_daemon.supervisor import EXTRAS, Worker

PROBE_TIMEOUT_S = 20
MIN_FREE_MB = 300  # a full outbox
FRAMES_TO_LOOK_AT = 60


def camera_kind(settings: Settings) -> str | None:
    kind = (settings.sensor or "").partition(":")[0].lower()
    return kind if kind in CAMERAS else None


def workers(settings: Settings) -> Iterator[Finding]:
    needs_tensorrt = settings.runtime == "tensorrt" or settings.engine.lower().endswith(".trt")
    for module, name in EXTRAS.items():
        python = getattr(settings.workers, f"{name}_python")
        try:
            with closing(Worker(module, python)) as worker:
                found = worker.call("probe", PROBE_TIMEOUT_S)
        except UserError as error:
            needed = needs_tensorrt if module == "trt" else name == camera_kind(settings)
            yield Finding("FAIL" if needed else "note", name, str(error) if needed else f"not needed; {error}")
        else:
            detail = f"{found['version']} on {found['gpu']}" if module == "trt" else f"cameras: {found['serials']}"
            yield Finding("ok", name, f"{python}; {detail}")


def model(settings: Settings) -> Iterator[Finding]:
    """On the CPU, because building an engine takes minutes."""
    onnx = find_model(settings.engine).onnx
    if not onnx:
        yield Finding("note", "model", "a .trt file without its .onnx file cannot be checked or rebuilt")
        return
    with closing(Detector(settings.model_copy(update={"engine": str(onnx), "runtime": "cpu"}))) as detector:
        yield Finding("ok", "model", f"{detector.model.name} runs on {detector.runtime.name}")
    if settings.runtime == "cuda" or cuda_is_offered():
        yield Finding("ok", "model", f"it also loads on {OnnxRuntime(onnx, cuda=True).name}")


def folders(settings: Settings) -> Iterator[Finding]:
    for name, folder in (("state_dir", state_folder(settings, live=True)), ("cache_dir", settings.cache_dir)):
        existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        try:
            tempfile.TemporaryFile(dir=existing).close()
        except OSError as error:
            yield Finding(
                "FAIL", name, f"cannot write in {existing}: {error.strerror}. Fix its owner, or change {name}"
            )
            continue
        free_mb = shutil.disk_usage(existing).free // 10**6
        if free_mb < MIN_FREE_MB:
            yield Finding("FAIL", name, f"{folder} has {free_mb} MB free. Make room for {MIN_FREE_MB} MB")
        else:
            yield Finding("ok", name, f"{folder}, {free_mb} MB free")


def view(settings: Settings) -> Iterator[Finding]:
    """Looks through the sensor, to measure the mount and to test the lines."""
    if not settings.sensor:
        yield Finding("note", "view", "no sensor is set. Give --sensor or --config to check one")
        return
    if camera_kind(settings) and Path("/run/systemd/units/invocation:edge-daemon.service").is_symlink():
        yield Finding("note", "view", "the service has the camera. Its `health` topic names the mount and any bad line")
        return
    scene = Scene(settings, [1] * len(CLASSES), {})
    with closing(open_sensor(settings).frames()) as frames:
        for _, frame in zip(range(FRAMES_TO_LOOK_AT), frames, strict=False):
            if frame and not is_covered(frame):
                scene.see(frame, [])
                break
    if not scene.view:
        yield Finding("FAIL", "view", "the sensor sees nothing. Uncover it, and take any film off its window")
        return
    yield Finding(
        "ok", "view", f"{scene.view.floor.height_m:.2f} m up, {scene.view.floor.tilt_deg:.0f} degrees below level"
    )
    yield from (Finding("FAIL", "view", warning) for warning in scene.warnings)


def broker(settings: Settings) -> Iterator[Finding]:
    if settings.broker == STDOUT:
        yield Finding("ok", "broker", "messages go to standard output")
        return
    with closing(MqttLink(Conversation(), settings, f"edge-daemon-doctor-{os.getpid()}")) as link:
        link.thread.start()
        link.settled.wait(PATIENCE_S + 3)
        if link.connected:
            yield Finding("ok", "broker", f"logged in at {settings.broker}")
        else:
            problem = link.problem or "no answer"
            yield Finding(
                "FAIL", "broker", f"{settings.broker}: {problem}. Start the broker, or correct broker and [mqtt]"
            )
