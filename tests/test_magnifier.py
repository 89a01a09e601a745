from dataclasses import replace

import numpy as np
import pytest

from edge_daemon.classes import PERSON
from edge_daemon.config.settings import Settings
from edge_daemon.detections import Detections
from edge_daemon.frames import KINECT2_INTRINSICS, DepthFrame
from edge_daemon.inference.close_ups import SCORE_PER_LOG_ODDS
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.preprocess import shrink
from edge_daemon.training.simulated import unseen_examples
from tests.parts import INT8


@pytest.fixture(scope="module", params=[INT8, {"precision": "fp32"}], ids=["any size", "fixed size"])
def detector(request):
    return Detector(Settings(**request.param))


@pytest.fixture(scope="module")
def children():
    return [
        (DepthFrame(still.depth_mm, still.intrinsics, 0), label.head)
        for still in unseen_examples(20, 14, "ceiling", "kinect2", people=5)
        for label in still.labels
        if "child" in label.traits and not label.difficult
    ]


def margins(detector, frame, heads, start=-0.05, looks=4):
    """By how much these heads pass the threshold after magnifying, if they `start` that far from it."""
    count, heads = len(heads), np.array(heads, np.float32)
    scores = np.full(count, detector.thresholds[PERSON] + start, np.float32)
    found = Detections(np.full(count, PERSON), scores, np.tile(heads, 2), heads, np.ones((count, 3), np.float32))
    return (start + SCORE_PER_LOG_ODDS * detector.magnifier.raised(frame, found, np.zeros(count), looks)).tolist()


def test_children_who_fall_just_short_are_found(detector, children):
    assert len(children) >= 10
    assert np.mean([margins(detector, frame, [head])[0] > 0 for frame, head in children]) > 0.8


def test_bare_floor_is_neither_raised_nor_lowered_up_to_the_corners(detector):
    floor = DepthFrame(np.full((424, 512), 3000, np.uint16), KINECT2_INTRINSICS, 0)
    assert margins(detector, floor, [(0, 0), (511, 423), (256, 212)]) == [-0.05] * 3


def test_looks_are_few_and_only_where_they_can_matter(detector, children):
    frame, head = next(child for child in children if margins(detector, child[0], [child[1]])[0] > 0)
    assert sum(margin > 0 for margin in margins(detector, frame, [head] * 3, looks=1)) == 1
    assert [margins(detector, frame, [head], start)[0] for start in (-0.2, 0.01)] == [-0.2, 0.01]
    coarse = replace(frame, depth_mm=shrink(frame.depth_mm, 256, 212), intrinsics=frame.intrinsics.resized(0.5, 0.5))
    assert margins(detector, coarse, [np.divide(head, 2)]) == [-0.05]
