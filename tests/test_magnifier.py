from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from edge_daemon.bundled import ENGINES
from edge_daemon.classes import PERSON
from edge_daemon.config.settings import Settings
from edge_daemon.detections import NO_BOX, Detection
from edge_daemon.frames import KINECT2_INTRINSICS, DepthFrame
from edge_daemon.inference.close_ups import EVEN_ODDS
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.magnifier import INPUT_SHAPE, SIDE_PX
from edge_daemon.inference.positions import locate
from edge_daemon.inference.preprocess import shrink
from edge_daemon.training.evaluation import evaluate
from edge_daemon.training.magnified import MagnifiedSource, varied
from edge_daemon.training.networks.magnifier import LESSON
from edge_daemon.training.networks.streamlined import streamlined_magnifier
from edge_daemon.training.restore import restored_magnifier
from edge_daemon.training.simulated import unseen_examples
from tests.parts import INT8

FLOOR = DepthFrame(np.full((424, 512), 3000, np.uint16), KINECT2_INTRINSICS, 0)


@pytest.fixture(scope="module", params=[INT8, {"precision": "fp32"}], ids=["int8", "fp32"])
def detector(request):
    return Detector(Settings(**request.param))


@pytest.fixture(scope="module")
def stills():
    return list(unseen_examples(60, 14, "ceiling", "kinect2", people=8))


def added(detector, frame, heads, scores=EVEN_ODDS, looks=4):
    """The log odds that magnifying adds to these heads."""
    pairs = zip(np.broadcast_to(scores, len(heads)).tolist(), heads, strict=True)
    found = [Detection(PERSON, score, NO_BOX, head, locate(frame, NO_BOX, head)) for score, head in pairs]
    return np.array(detector.magnifier.settled(frame, found, [0] * len(heads), looks))


def test_doubtful_children_are_raised(detector, stills):
    gains = [
        added(detector, DepthFrame(still.depth_mm, still.intrinsics, 0), [label.head])
        for still in stills
        for label in still.labels
        if "child" in label.traits and not label.difficult
    ]
    assert len(gains) >= 40
    assert np.mean(np.greater(gains, 2)) > 0.9


def test_bare_floor_is_lowered_up_to_the_corners_and_no_depth_at_all_convinces_of_nothing(detector):
    assert added(detector, FLOOR, [(0, 0), (511, 423), (256, 212)]).max() < 0
    assert added(detector, replace(FLOOR, depth_mm=0 * FLOOR.depth_mm), [(256, 212)]) < 1


def test_looks_are_few_and_only_where_they_can_matter(detector):
    heads, scores = [(256, 212)] * 4, [0.1, 0.7, 0.5, 1]
    assert added(detector, FLOOR, heads, scores).nonzero()[0].tolist() == [1, 2]
    assert added(detector, FLOOR, heads, scores, looks=1).nonzero()[0].tolist() == [2]
    coarse = DepthFrame(shrink(FLOOR.depth_mm, 256, 212), KINECT2_INTRINSICS.resized(0.5, 0.5), 0)
    assert not added(detector, coarse, [(128, 106)]).any()


def test_a_model_stored_without_one_still_runs_and_finds_people_less_well(stills):
    model = onnx.load(ENGINES / "compact.onnx")
    onnx.helper.set_model_props(model, {p.key: p.value for p in model.metadata_props if "magnifier" not in p.key})
    onnx.save(model, "without.onnx")
    both, without = (
        evaluate(Detector(Settings(engine=engine, precision="fp32")), stills).report()["heads"]
        for engine in ("compact", "without.onnx")
    )
    assert both["f1"] > without["f1"] > 0.9
    assert restored_magnifier("without.onnx") is None


def test_it_comes_back_from_its_file_and_its_layout_for_int8_does_the_same_arithmetic():
    inputs = np.random.default_rng(0).uniform(-1, 1, (3, *INPUT_SHAPE)).astype(np.float32)
    (theirs,) = Detector(Settings(precision="fp32")).magnifier.runtime.run(inputs)
    network = restored_magnifier("compact")
    for ours in (network, streamlined_magnifier(network)):
        assert ours(torch.from_numpy(inputs))[0].detach().numpy() == pytest.approx(theirs, abs=2e-3)


def test_it_is_taught_on_windows_like_those_it_judges(detector, stills):
    rng, scenes = np.random.default_rng(0), iter(stills * 2)
    source = MagnifiedSource(lambda _: next(scenes), detector)
    windows = (varied(rng, source(rng)) for _ in range(50))
    inputs, heads, heat, _ = map(np.stack, zip(*map(LESSON.encode, windows), strict=True))
    real, middle = heads[:, 1] == 1, slice(SIDE_PX // 8 - 3, SIDE_PX // 8 + 3)
    assert 0.2 < real.mean() < 0.9
    assert not heat[~real].any()
    assert np.median(heat[real, 0, middle, middle].max(axis=(1, 2))) == 1
    assert np.mean((detector.magnifier.runtime.run(inputs)[0] > 0) == real) > 0.8
