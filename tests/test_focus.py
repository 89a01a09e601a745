from contextlib import closing
from dataclasses import replace
from math import dist
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_daemon.clock import Clock
from edge_daemon.config.settings import Settings
from edge_daemon.daemon.pipeline import Pipeline
from edge_daemon.detections import people_in
from edge_daemon.frames import KINECT2_INTRINSICS, DepthFrame, Intrinsics
from edge_daemon.inference.close_ups import suspicions
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.focus import EVERYWHERE, MARGIN_PX, NOWHERE, Focus, Part
from edge_daemon.inference.stillness import StillnessGate
from edge_daemon.report.reporter import Reporter
from edge_daemon.training.simulated import unseen_examples
from edge_daemon.training.simulator.cameras import OPTICS, Camera
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.people import Person, Thing
from edge_daemon.training.simulator.rendering import render
from edge_daemon.training.simulator.rooms import Room
from tests.parts import INT8

WHOLE = 192 * 256
spans = st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted)


@given(spans, spans)
def test_a_part_holds_its_area_with_a_margin_and_suits_the_network(across, down):
    part = Part.round((across[0], down[0], across[1], down[1]), 256, 192)
    for (low, high), span, side in zip((down, across), part, (192, 256), strict=True):
        assert 0 <= span.start <= max(0, low * side - MARGIN_PX + 4)
        assert min(side, high * side + MARGIN_PX - 4) <= span.stop <= side
        assert (span.stop - span.start) % 32 == span.start % 8 == 0
        assert span.stop - span.start < (high - low) * side + 2 * MARGIN_PX + 32


@pytest.mark.parametrize(("mount", "camera"), [("ceiling", "kinect2"), ("wall", "d435")])
def test_people_are_found_in_a_part_as_in_the_whole(mount, camera):
    detector, compared = Detector(Settings(**INT8)), 0
    for still in unseen_examples(12, 13, mount, camera, people=1):
        frame, focus = DepthFrame(still.depth_mm, still.intrinsics, 0), Focus()
        whole = detector.scan(frame, suspicions(0.7, np.inf))
        focus.note(whole, frame.depth_mm.shape, anew=True)
        part = detector.scan(frame, suspicions(0.5, np.inf), focus.area(NOWHERE))
        for person in whole:
            nearest = part[np.argmin([dist(one.head, person.head) for one in part])]
            assert nearest.head == pytest.approx(person.head, abs=6)
            assert nearest.score == pytest.approx(person.score, abs=0.1)
            compared += 1
    assert compared >= 6


def test_the_gate_says_where_the_picture_changed():
    gate, floor = StillnessGate(), np.full((424, 512), 3000, np.uint16)
    gate.needs_inference(DepthFrame(floor, KINECT2_INTRINSICS, 0), empty=True)
    floor = floor.copy()
    floor[106:212, 256:384] = 1500
    gate.needs_inference(DepthFrame(floor, KINECT2_INTRINSICS, 0.03), empty=True)
    assert gate.moved == pytest.approx((0.5, 0.25, 0.75, 0.5), abs=0.02)


def test_a_gate_that_is_not_asked_where_misses_no_change_and_still_comes_to_rest():
    gate, floor = StillnessGate(), np.full((424, 512), 3000, np.uint16)
    gate.needs_inference(DepthFrame(floor, KINECT2_INTRINSICS, 0), empty=True)
    floor = floor.copy()
    floor[106:212, 256:384] = 1500
    assert gate.needs_inference(DepthFrame(floor, KINECT2_INTRINSICS, 0.03), empty=True, where=False)
    assert gate.moved == EVERYWHERE
    gate.needs_inference(DepthFrame(floor, KINECT2_INTRINSICS, 0.06), empty=True)
    assert gate.moved == pytest.approx((0.5, 0.25, 0.75, 0.5), abs=0.02)
    awake = [gate.needs_inference(DepthFrame(floor, KINECT2_INTRINSICS, n / 10), True, False) for n in range(1, 9)]
    assert awake == [True] * 5 + [False] * 3


@given(st.integers(16, 600), st.integers(16, 500), st.floats(20, 900))
def test_the_gate_takes_pictures_of_any_shape(width, height, focal_px):
    gate, lens = StillnessGate(), Intrinsics(focal_px, focal_px, 0, 0)
    for time_s, depth_mm in enumerate((3000, 3000, 1500)):
        gate.needs_inference(DepthFrame(np.full((height, width), depth_mm, np.uint16), lens, time_s), empty=True)
        assert (gate.moved == NOWHERE) == (time_s == 1)


@pytest.fixture(scope="module")
def rooms():
    """With someone who stands, and then with a second person far from them."""
    rng, camera = np.random.default_rng(0), Camera("kinect2", *OPTICS["kinect2"], height_m=4, tilt=np.pi / 2)
    things, frames = [Thing(None, Room.bare(rng, camera, clear_m=6).contents.shape)], []
    for y in (-1.1, 1.1):
        things += Person.sample(Workshop(rng), "standing", []).things(0, y, 0, 0)
        frames.append(DepthFrame(render(camera, things, 2, rng).depth_mm, camera.intrinsics, 0))
    return frames


def watch(monkeypatch, frames, fps=30, **options):
    """For each frame, the people found and the pixels that the first network took."""
    settings = Settings(broker="stdout", **options)
    detector, people, pixels = Detector(settings), [], []
    run = detector.runtime.run
    monkeypatch.setattr(detector.runtime, "run", lambda inputs: pixels.append(inputs[0, 0].size) or run(inputs))
    with closing(Reporter(settings, Path("state"))) as reporter:
        pipeline = Pipeline(settings, detector, reporter, Clock(live=False))
        for n, frame in enumerate(frames):
            pipeline.step(replace(frame, time_s=n / fps))
            people.append(len(people_in(pipeline.found)))
    return people, pixels


def test_a_still_person_stays_found_and_a_newcomer_is_found_at_once(monkeypatch, rooms):
    people, pixels = watch(monkeypatch, [rooms[0]] * 3 + [rooms[1]] * 4, **INT8)
    assert people == [1] * 3 + [2] * 4
    assert [count == WHOLE for count in pixels] == [True, False, False, False, False, True, False]
    assert pixels[1] < min(WHOLE / 3, pixels[3])


@pytest.mark.parametrize("options", [{"precision": "fp32"}, {"skip_still_frames": False, **INT8}, {"fps": 6, **INT8}])
def test_whole_pictures_are_scanned_if_sizes_are_fixed_or_on_request_or_if_frames_are_few(monkeypatch, rooms, options):
    assert watch(monkeypatch, [rooms[0]] * 3, **options) == ([1] * 3, [WHOLE] * 3)
