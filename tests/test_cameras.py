import json
import signal
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest

from edge_daemon.config.settings import Settings
from edge_daemon.frames import Intrinsics
from edge_daemon.sensors import open_recording, open_sensor
from tests.parts import DOOR, REAL, ROOT, cli, needs_real, refusal, tool, wait_for

WRITE_REALSENSE_RECORDING = """
import sys, time, numpy as np, pyrealsense2 as rs
device = rs.software_device()
sensor = device.add_sensor("Depth")
lens = rs.intrinsics()
lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = 848, 480, 421.5, 422.5, 424.25, 239.5
stream = rs.video_stream()
stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
stream.width, stream.height, stream.intrinsics = 848, 480, lens
profile = sensor.add_video_stream(stream)
sensor.add_read_only_option(rs.option.depth_units, 0.0005)
recorder = rs.recorder(sys.argv[1], device)
sensor.open(profile)
sensor.start(lambda frame: None)
for n in range(50):
    frame = rs.software_video_frame()
    pixels = np.full((480, 848), 4000 + 2 * n, np.uint16)
    pixels[0, :2] = 0, 65535
    frame.pixels, frame.bpp, frame.stride, frame.frame_number, frame.depth_units = pixels, 2, 1696, n, 0.0005
    frame.timestamp = (4294967 - 500 + n * 40) % 4294967  # the camera's clock wraps on the way
    frame.domain, frame.profile = rs.timestamp_domain.hardware_clock, profile.as_video_stream_profile()
    sensor.on_video_frame(frame)
    time.sleep(0.02)
sensor.stop()
sensor.close()
del recorder
"""


def test_the_real_sdk_replays_every_frame_with_its_own_scale_and_optics_through_a_clock_wrap():
    subprocess.run([sys.executable, "-c", WRITE_REALSENSE_RECORDING, "made.db3"], check=True, timeout=120)
    frames = list(open_recording(Path("made.db3"), Settings()).frames())
    assert [frame.depth_mm[0, :3].tolist() for frame in frames] == [[0, 0, 2000 + n] for n in range(50)]
    assert frames[0].intrinsics == Intrinsics(421.5, 422.5, 424.25, 239.5)
    assert np.diff([frame.time_s for frame in frames]) == pytest.approx(0.04, abs=1e-3)


@needs_real
def test_a_real_d435_bag_is_read():
    frame = next(open_recording(REAL / "d435-one-frame.bag", Settings()).frames())
    assert frame.depth_mm.shape == (480, 640)
    assert 200 < np.median(frame.depth_mm[frame.depth_mm > 0]) < 10_000


def test_a_damaged_bag_gets_one_message():
    Path("broken.bag").write_bytes(b"#ROSBAG V2.0\n" + bytes(500))
    assert "cannot play broken.bag" in cli("detect", "broken.bag", status=2).stderr


def test_an_absent_realsense_gets_one_message():
    assert "RealSense" in refusal("--sensor", "realsense:000000000000", "--broker", "stdout")


@pytest.mark.parametrize("python", ["current", "3.6"])
def test_kinect_frames_are_unmirrored_and_clean(kinect, kinect_frames, python):
    kinect.show(kinect_frames[15:16])
    workers = {"kinect2_python": str(tool("python3.6/bin/python"))} if python == "3.6" else {}
    with closing(open_sensor(Settings(sensor="kinect2:012345678901", workers=workers)).frames()) as frames:
        frame = next(filter(None, frames))
    assert np.array_equal(frame.depth_mm[1:], kinect_frames[15, 1:])
    assert not frame.depth_mm[0, -3:].any()
    assert frame.intrinsics.cx == 511 - 260


def test_a_live_frame_holds_still_until_the_next_is_asked_for_and_a_kept_one_for_good(kinect, kinect_frames):
    kinect.show(kinect_frames[15:30])
    with closing(open_sensor(Settings(sensor="kinect2")).frames()) as frames:
        first = next(filter(None, frames))
        kept, readings = first.kept(), first.depth_mm.tobytes()
        time.sleep(0.2)
        assert first.depth_mm.tobytes() == readings
        assert any(frame.depth_mm.tobytes() != readings for frame in islice(filter(None, frames), 5))
        assert kept.depth_mm.tobytes() == readings


def test_every_worker_compiles_on_python_3_6():
    sources = sorted(map(str, (ROOT / "edge_daemon" / "workers").glob("*.py")))
    check = "import sys\nfor path in sys.argv[1:]: compile(open(path).read(), path, 'exec')\nprint(sys.version[:3])"
    assert subprocess.check_output([tool("python3.6/bin/python"), "-c", check, *sources], text=True) == "3.6\n"


@pytest.mark.parametrize(
    ("mode", "sensor", "cause"),
    [
        ("absent", "kinect2", "no Kinect v2 found"),
        ("ok", "kinect2:7", "Found: 0123"),
        ("unopenable", "kinect2", "crashed"),
    ],
)
def test_a_kinect_that_cannot_be_opened_is_explained(kinect, mode, sensor, cause):
    kinect.set(mode)
    assert cause in cli("--sensor", sensor, "--broker", "stdout", status=2).stderr.splitlines()[-1]


def test_a_missing_camera_library_names_the_install_command():
    assert "pip install '.[kinect2]'" in refusal("--sensor", "kinect2", "--broker", "stdout")


def test_record_saves_what_the_camera_sees(kinect, kinect_frames):
    kinect.show(kinect_frames[15:16])
    cli("record", "saved", "--sensor", "kinect2", "--seconds", "1")
    frames = list(open_recording(Path("saved"), Settings()).frames())
    assert np.array_equal(frames[-1].depth_mm[1:], kinect_frames[15, 1:])
    assert json.loads(Path("saved/camera.json").read_text())["fx"] == 365


@pytest.mark.parametrize("fault", ["hang", "crash", "absent"])
def test_a_failed_camera_goes_offline_is_replaced_and_counting_resumes(kinect, broker, subscribe, launch, fault):
    """Field reports 7 and 8."""
    Path("site.toml").write_text(DOOR)
    heard = subscribe()
    daemon = launch("--sensor", "kinect2", "--broker", broker.url, "--config", "site.toml")
    wait_for(lambda: heard.raw("events"))
    (worker,) = psutil.Process(daemon.pid).children()
    kinect.set(fault)
    wait_for(lambda: heard.last("availability") == b"offline" and not worker.is_running())
    assert heard.json("state")[-1]["view_people"] is None
    assert heard.last("points/view_people") == b""
    wait_for(lambda: heard.json("health")[-1]["sensor"] == "camera_fault")
    counted = len(heard.raw("events"))
    kinect.set("ok")
    wait_for(lambda: heard.last("availability") == b"online" and len(heard.raw("events")) > counted)
    crossings = [event for event in heard.json("events") if event["type"] == "crossing"]
    assert sum(heard.json("state")[-1][f"door_{way}_total"] for way in ("in", "out")) >= len(crossings) > 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_daemon_even_when_hung(kinect, broker, subscribe, launch, number):
    heard = subscribe()
    daemon = launch("--sensor", "kinect2", "--broker", broker.url)
    wait_for(lambda: heard.last("availability") == b"online")
    (worker,) = psutil.Process(daemon.pid).children()
    kinect.set("hang")
    wait_for(lambda: heard.last("availability") == b"offline")
    daemon.send_signal(number)
    assert daemon.wait(60) == (0 if number == signal.SIGTERM else -number)
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_half_the_frames_lost_still_counts_and_is_reported(kinect, broker, subscribe, launch):
    """Field report 9. The stand-in refuses to start the colour stream."""
    Path("site.toml").write_text(DOOR)
    kinect.set("lossy")
    heard = subscribe()
    launch("--sensor", "kinect2", "--broker", broker.url, "--config", "site.toml")
    assert wait_for(lambda: heard.json("events"))[0]["direction"] == "in"
    wait_for(lambda: heard.json("health")[-1]["frames_dropped"] > 0)
