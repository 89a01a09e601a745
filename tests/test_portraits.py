from collections import Counter
from math import radians
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import assume, example, given
from hypothesis import strategies as st

from edge_daemon.classes import CARRIED
from edge_daemon.config.settings import Settings
from edge_daemon.daemon.portrayal import Portrayal
from edge_daemon.frames import DepthFrame
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.portraits import INPUT_SHAPE, MIDDLE_SHARE, SIDE_PX, Portrait, Walk
from edge_daemon.scene.belongings import carried, note_portrait
from edge_daemon.scene.floor import Floor
from edge_daemon.training.networks.close_up import CloseUp
from edge_daemon.training.networks.portrait import Loads
from edge_daemon.training.networks.streamlined import streamlined_portrait
from edge_daemon.training.portraits import SittingSource
from edge_daemon.training.simulator.cameras import OPTICS, Camera
from tests.staging import Stage, staged

(WIDTH, HEIGHT), LENS = OPTICS["kinect2"]
MIDDLE = (SIDE_PX - 1) / 2
floors = st.builds(Floor, st.floats(2.2, 4), st.floats(15, 100), st.floats(-30, 30))
walks = st.builds(Walk, st.floats(-2, 2), st.floats(-2, 4), st.floats(0.8, 2), st.floats(-2, 2), st.floats(-2, 2))


def filled(portrait, depth_mm):
    portrait.fill(depth_mm, out := np.empty(INPUT_SHAPE, np.float32))
    return out


def in_portrait(portrait, floor, *point):
    x, y, z = np.subtract(point, (0, 0, floor.height_m)) @ floor.axes
    across, down, scale = np.linalg.solve(portrait.to_frame, (LENS.fx * x + LENS.cx * z, LENS.fy * y + LENS.cy * z, z))
    return across / scale, down / scale


@given(floors, walks)
def test_a_walker_is_upright_in_the_middle_and_goes_right(floor, walk):
    assume(np.hypot(walk.x, walk.y) > 0.5)
    portrait, middle_m = Portrait(walk, floor.height_m, floor.axes, LENS), MIDDLE_SHARE * walk.height_m
    here = in_portrait(portrait, floor, walk.x, walk.y, middle_m)
    assert here == pytest.approx((MIDDLE, MIDDLE), abs=8)
    assert in_portrait(portrait, floor, walk.x, walk.y, middle_m + 0.1)[1] < here[1]
    assert in_portrait(portrait, floor, walk.x + walk.vx / 10, walk.y + walk.vy / 10, middle_m)[0] > here[0] - 1e-6


@given(floors, st.floats(-0.5, 0.5), st.floats(0, 6.3))
def test_the_last_channels_are_metres_from_the_walker(floor, aside, heading):
    """Against a level table, whose points are placed from the frame's own pixels."""
    rays = np.dstack([*np.meshgrid(np.arange(WIDTH) - LENS.cx, np.arange(HEIGHT) - LENS.cy), np.ones((HEIGHT, WIDTH))])
    rays = rays / (LENS.fx, LENS.fy, 1) @ floor.axes.T
    depth_m = (0.8 - floor.height_m) / np.minimum(rays[..., 2], -0.1)
    points = rays * depth_m[..., None]
    x, y, _ = points[HEIGHT * 3 // 4, round(WIDTH * (0.5 + aside / 2))]
    assume(np.hypot(x, y) < 4)
    portrait = Portrait(Walk(x, y, 1.7, np.cos(heading), np.sin(heading)), floor.height_m, floor.axes, LENS)
    out = filled(portrait, np.uint16(1000 * depth_m * (rays[..., 2] < -0.1)))
    dx, dy = (portrait.cut(np.float32(points[..., axis])) - place for axis, place in enumerate((x, y)))
    near = (out[0] > 0) & (np.hypot(dx, dy) < 0.9)
    assert near.sum() > 300
    wanted = np.full_like(dx, 0.8 - MIDDLE_SHARE * 1.7), dx * np.cos(heading) + dy * np.sin(heading), np.hypot(dx, dy)
    np.testing.assert_allclose(out[-3:, near], np.array(wanted)[:, near], atol=0.02)


@given(floors, walks, st.sampled_from([1, 3000, 65_535]))
@example(Floor(2.2, 90, 0), Walk(0, 0, 2, 0, 0), 3000)
def test_a_portrait_is_finite_for_any_walker_and_readings(floor, walk, top):
    depth_mm = np.random.default_rng(0).integers(0, top, (HEIGHT, WIDTH), np.uint16)
    assert np.isfinite(filled(Portrait(walk, floor.height_m, floor.axes, LENS), depth_mm)).all()


def test_a_cropped_camera_sees_a_part_of_the_same_picture():
    whole = Camera("kinect2", (WIDTH, HEIGHT), LENS, 2.5, radians(35))
    part = whole.cropped(128, 106, 512, 212)
    (*ours, depth_m), (*theirs, _) = (camera.projection @ (2, 0.3, 1, 1) for camera in (part, whole))
    assert np.subtract(theirs, ours) / depth_m == pytest.approx((128, 106))
    assert (part.size, part.part) == ((384, 106), (-0.5, -0.5, 1, 0))


def test_the_layout_for_int8_does_the_same_arithmetic():
    torch.manual_seed(0)
    network, inputs = Loads(CloseUp()), torch.randn(3, *INPUT_SHAPE)
    torch.nn.init.normal_(network.down4[0][0].weight)  # the channels that close-ups lack start at zero
    for _ in range(30):
        network(inputs)  # so that the normalisations have something to fold in
    torch.testing.assert_close(streamlined_portrait(network)(inputs), network.eval()(inputs), atol=1e-3, rtol=0)


def judged(count, precision="auto"):
    """Simulated walkers, each with the shipped network's odds for what is in the hands."""
    rng, source = np.random.default_rng(0), SittingSource()
    portraits = Detector(Settings(precision=precision)).portraits
    for sitting in (source(rng) for _ in range(count)):
        camera = sitting.camera
        frame = DepthFrame(sitting.depth_mm, camera.intrinsics, 0)
        yield sitting, portraits.log_odds(frame, [sitting.walk], camera.height_m, camera.to_optical[:3, :3].T)[0, 1:]


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_the_shipped_network_names_loads_that_show(precision):
    right = [
        CARRIED[1 + odds.argmax()] in sitting.carrying
        for sitting, odds in judged(400, precision)
        if (sitting.portrait.cut(sitting.loads) > 1).sum() > 30
    ]
    assert len(right) > 100
    assert np.mean(right) > 0.9


def test_the_shipped_network_seldom_takes_a_pose_for_a_load(monkeypatch):
    monkeypatch.setattr("edge_daemon.training.portraits.MIMING_SHARE", 1)
    assert np.mean([odds.max() > 1.5 for _, odds in judged(150)]) < 0.15


def portrayed(stage, frames, odds=None):
    """Plays the frames with a network that always says `odds`. Gives the time and the walkers of each batch."""
    batches = []

    def log_odds(frame, walks, *_):
        batches.append((frame.time_s, walks))
        return np.tile([(odds or {}).get(name, -3) for name in CARRIED], (len(walks), 1))

    portrayal = Portrayal(SimpleNamespace(log_odds=log_odds), stage.scene)
    for number, things in enumerate(frames):
        frame, found = staged(things, number / stage.fps)
        looked_s = (number - number % (stage.fps // 6)) / stage.fps
        stage.scene.see(frame, found, looked_s)
        portrayal.catch_up(frame, looked_s, few_frames=stage.fps == 6)
    stage.events += stage.scene.take_events()
    return batches


@pytest.mark.parametrize("fps", [6, 30])
def test_walkers_take_turns_and_those_who_stand_are_left_alone(fps):
    stage, lanes = Stage(fps), (-1.6, -0.8, 0, 0.8)
    batches = portrayed(stage, [[(0, 1.6), *((n / fps - 2, y) for y in lanes)] for n in range(4 * fps)])
    taken = Counter(round(walk.y, 1) for time_s, walks in batches if time_s >= 1 for walk in walks)
    assert set(taken) == set(lanes)
    assert max(taken.values()) - min(taken.values()) <= 1
    assert taken.total() == {6: 54, 30: 27}[fps]
    assert fps == 6 or all(round(time_s * fps) % 5 for time_s, _ in batches[1:])


@pytest.mark.parametrize(
    ("votes", "odds", "carrying"),
    [
        ({}, {}, []),
        ({}, {"laptop": 4, "backpack": 3}, ["backpack", "laptop"]),
        ({}, {"cup": 9, "phone": 9, "gun": 20}, []),
        ({"laptop": 0.35}, {}, []),
        ({"laptop": 0.8}, {"laptop": -20}, ["laptop"]),
        ({"umbrella": 0.4}, {"umbrella": 1, "gun": 6}, []),
        ({"gun": 0.6}, {"gun": 5}, ["gun"]),
        ({"gun": 0.6}, {"gun": 5, "umbrella": 6}, []),
    ],
    ids=[
        "nothing",
        "no votes",
        "a pose alone",
        "faint votes",
        "strong votes",
        "a likelier gun",
        "a plain gun",
        "a doubtful gun",
    ],
)
def test_portraits_are_weighed_with_the_votes(votes, odds, carrying):
    stage = Stage(6)
    frames = [[(x, 0), *((x + 0.2, 0, 1.1, *vote) for vote in votes.items())] for x in np.arange(-2.2, 2, 0.2)]
    portrayed(stage, frames, odds)
    assert [crossing["carrying"] for crossing in stage.details("crossing")] == [carrying]


@pytest.mark.parametrize(
    ("label", "plain", "glimpses", "listed"),
    [("laptop", 6, 1, False), ("laptop", 6, 3, True), ("gun", 8, 3, False), ("gun", 8, 8, True)],
)
def test_a_few_plain_portraits_outweigh_the_rest_but_not_for_a_gun(label, plain, glimpses, listed):
    (track,) = Stage().walk(-2, -1, carrying=["gun"] * (label == "gun")).scene.tracks
    for odds in [plain] * glimpses + [-1] * (12 - glimpses):
        note_portrait(track, [odds if name == label else -3 for name in CARRIED])
    assert carried(track) == [label] * listed
