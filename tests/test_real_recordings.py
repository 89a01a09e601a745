"""Real depth, recorded by other people and used only for evaluation."""

import json
from contextlib import closing
from math import asin, degrees
from pathlib import Path

import numpy as np
import pytest

from edge_daemon.classes import CLASSES
from edge_daemon.config.settings import Settings
from edge_daemon.inference.detector import Detector
from edge_daemon.scene.scene import LENIENCY, Scene
from edge_daemon.sensors.recordings import PngRecording
from tests.parts import DOOR, REAL, cli, needs_real, printed, wait_for

pytestmark = needs_real
WALK = REAL / "overhead-kinect2-walk"


def test_the_walker_reaches_a_mosquitto_subscriber(broker, subscribe):
    heard = subscribe()
    Path("site.toml").write_text(DOOR)
    cli("--sensor", WALK, "--broker", broker.url, "--config", "site.toml", "--fast")
    wait_for(lambda: heard.raw("intervals"))
    assert [event["direction"] for event in heard.json("events")] == ["in", "out", "in"]
    # One hand is held out, and no label says whether it holds something small.
    assert {name for event in heard.json("events") for name in event["carrying"]} <= {"cup", "phone"}
    people = [[o["track"] for o in m["objects"] if o["label"] == "person"] for m in heard.json("detections")]
    assert people == [[1]] * 72


@pytest.mark.parametrize("turn", ["mirrored", "turned"])
def test_the_walk_counts_the_same_mirrored_or_turned(turn):
    frames, lens = (
        np.stack([frame.depth_mm for frame in PngRecording(WALK).frames()]),
        json.loads((WALK / "camera.json").read_text()),
    )
    if turn == "mirrored":
        frames, lens, site = frames[:, :, ::-1], lens | {"cx": 511 - lens["cx"]}, DOOR.replace("0.9", "0.1")
    else:
        frames, lens = np.rot90(frames, axes=(1, 2)), lens | {"cx": lens["cy"], "cy": 511 - lens["cx"]}
        site = '[[lines]]\nname = "door"\nstart = [0.0, 0.5]\nend = [1.0, 0.5]\ninside = [0.5, 0.1]'
    np.save("walk.npy", frames)
    Path("camera.json").write_text(json.dumps(lens))
    Path("site.toml").write_text(site)
    done = cli("--sensor", "walk.npy", "--broker", "stdout", "--config", "site.toml", "--fast")
    assert [event["direction"] for event in printed(done, "events")] == ["in", "out", "in"]


@pytest.mark.parametrize(
    ("name", "height_m", "tilt_deg"),
    [
        ("overhead-kinect2-walk", 3.34, 90),
        ("overhead-groups", 2.53, 86),
        ("overhead-furniture", 2.84, 87),
        ("wall-classroom-queue", 2.35, 27),
    ],
)
def test_the_mount_is_measured(name, height_m, tilt_deg):
    detector, frame = Detector(Settings()), next(PngRecording(REAL / name).frames())
    scene = Scene(Settings(), detector.thresholds, {})
    scene.see(frame, detector.detect(frame, LENIENCY))
    assert scene.view.floor.height_m == pytest.approx(height_m, abs=0.05)
    assert degrees(asin(-scene.view.floor.axes[2, 2])) == pytest.approx(tilt_deg, abs=2)


@pytest.mark.parametrize("name", ["stream-tof-flicker", "stream-tof-dropout"])
def test_flicker_gives_no_event_and_dropout_reads_as_unavailable(name):
    Path("site.toml").write_text(DOOR)
    done = cli("--sensor", REAL / name, "--broker", "stdout", "--config", "site.toml")
    assert printed(done, "events") == []
    assert [state["view_people"] for state in printed(done, "state")] == [None] * name.endswith("dropout") + [0]


def test_no_real_frame_shows_a_gun():
    with closing(Detector(Settings())) as detector:
        frames = [frame for camera in REAL.glob("*/camera.json") for frame in PngRecording(camera.parent).frames()]
        assert len(frames) > 400
        assert not any(CLASSES[one.label] == "gun" for frame in frames for one in detector.detect(frame))


@pytest.mark.parametrize(
    ("engine", "sets", "f1"),
    [
        ("compact", "overhead-*", 0.99),
        ("compact", "wall-*", 0.95),
        ("odds_low", "overhead-[fg]*", 0.9),
        ("odds_high", "overhead-[fg]*", 0.85),
        ("pd3net", "wall-*", 0.8),
    ],
)
def test_each_model_finds_real_people(engine, sets, f1):
    assert json.loads(cli("eval", *REAL.glob(sets), "--json", "--engine", engine).stdout)["heads"]["f1"] >= f1
