"""For a real board: make test-hardware SENSOR=kinect2. Stay in the camera's view while it runs."""

import json
import os
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from edge_daemon.config.settings import Settings, load
from edge_daemon.detections import people_in
from edge_daemon.inference.detector import Detector
from edge_daemon.sensors import open_sensor
from tests.parts import clip_frames, wait_for

pytestmark = pytest.mark.hardware
SENSOR, CONFIG = os.environ.get("SENSOR") or "kinect2", os.environ.get("CONFIG")


def settings(**flags):
    return load(Settings, CONFIG and Path(CONFIG), flags)


def test_the_camera_delivers_depth_with_you_in_it():
    with closing(open_sensor(settings(sensor=SENSOR)).frames()) as stream:
        frames = [frame.kept() for frame in islice(filter(None, stream), 150)]
    assert 500 < np.median(frames[-1].depth_mm[frames[-1].depth_mm > 0]) < 8000
    with closing(Detector(settings(runtime="cpu"))) as detector:
        assert np.mean([bool(people_in(detector.detect(frame))) for frame in frames[::5]]) > 0.5


@pytest.mark.parametrize("runtime", ["tensorrt", "cuda"])
def test_the_gpu_finds_the_same_people_as_the_cpu(runtime):
    if (
        runtime == "cuda"
        and "CUDAExecutionProvider" not in pytest.importorskip("onnxruntime").get_available_providers()
    ):
        pytest.skip("onnxruntime-gpu is not installed")
    with (
        closing(Detector(settings(runtime=runtime))) as gpu,
        closing(Detector(settings(runtime="cpu", precision="fp32"))) as cpu,
    ):
        same = [len(people_in(gpu.detect(f))) == len(people_in(cpu.detect(f))) for f in clip_frames()]
    assert np.mean(same) > 0.98


def test_the_daemon_publishes_from_the_camera(broker, subscribe, launch):
    heard = subscribe()
    daemon = launch("--sensor", SENSOR, "--broker", broker.url, *["--config", CONFIG] * bool(CONFIG))
    wait_for(lambda: heard.last("points/view_occupied") == b"1", patience_s=1800)
    wait_for(lambda: heard.json("health")[-1]["frames"] > 300)
    print(json.dumps(heard.json("health")[-1]))
    daemon.terminate()
    assert daemon.wait(60) == 0
