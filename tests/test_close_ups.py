from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edge_daemon.bundled import ENGINES
from edge_daemon.classes import CLASSES, PERSON
from edge_daemon.config.settings import Settings
from edge_daemon.detections import NO_HEAD, Detection, objects_in
from edge_daemon.frames import DepthFrame, Intrinsics
from edge_daemon.inference.close_ups import likeliest, suspicions, window_round
from edge_daemon.inference.description import METADATA_KEY
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.preprocess import close_up
from edge_daemon.training import export
from edge_daemon.training.close_ups import CloseUpSource, varied
from edge_daemon.training.evaluation import boxes_of, evaluate, overlaps
from edge_daemon.training.labels import Example, Label
from edge_daemon.training.networks.close_up import LESSON, SIDE_PX, CloseUp
from edge_daemon.training.networks.streamlined import Streamlined, streamlined_close_up
from edge_daemon.training.restore import restored, restored_close_up
from edge_daemon.training.simulated import unseen_examples

LENS = Intrinsics(365, 300, 250, 200)


def suspect(box, depth_m):
    return Detection(CLASSES.index("box"), 0.5, box, NO_HEAD, (0, 0, depth_m))


def heads_at(points, scores):
    return [
        Detection(PERSON, score, (0, 0, 9, 9), point, (0, 0, 2)) for point, score in zip(points, scores, strict=True)
    ]


@pytest.fixture(scope="module")
def stills():
    return list(unseen_examples(60, 12, "ceiling", "kinect2", people=4))


@pytest.fixture
def alone():
    """The shipped model with only its first network, as the earliest models were stored."""
    model = onnx.load(ENGINES / "compact.onnx")
    onnx.helper.set_model_props(model, {p.key: p.value for p in model.metadata_props if p.key == METADATA_KEY})
    onnx.save(model, "alone.onnx")
    return "alone.onnx"


def window_of(scene, found, seed):
    detector = type("Staged", (), {"scan": lambda *_: found})()
    rng = np.random.default_rng(seed)
    source = CloseUpSource(lambda _: scene, detector)
    return varied(rng, next(example for example in iter(lambda: source(rng), None) if example.labels), SIDE_PX)


@given(
    st.integers(0, 400), st.integers(0, 300), st.integers(8, 110), st.integers(8, 110), st.integers(0, 99),
    st.booleans(), st.booleans(),
)  # fmt: skip
def test_a_windows_label_stays_on_its_object_through_every_shift_zoom_flip_and_turn(
    left, top, wide, high, seed, overhead, masked
):
    box, own = (left - 0.5, top - 0.5, left + wide - 0.5, top + high - 0.5), np.zeros((424, 512), bool)
    own[top : top + high, left : left + wide] = True
    owners = own.astype("i2") - 1 if masked else None
    scene = Example(np.where(own, 2000, 3000).astype(np.uint16), LENS, [Label("box", box)], owners, overhead)
    example = window_of(scene, [suspect(box, 2)], seed)
    near = (example.depth_mm > 0) & (example.depth_mm < 2500)
    rows, columns = np.nonzero(near)
    _, wanted, mask, _ = LESSON.encode(example)
    seen = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) - SIDE_PX / 2
    # Each of two resamplings can move a side by half a pixel. Masked objects also turn freely, which clips corners.
    assert wanted.tolist() == pytest.approx([CLASSES.index("box"), *seen], abs=1.6 if masked else 1.1)
    assert np.array_equal(mask > 0, near[::2, ::2] & masked)


@given(st.integers(40, 470), st.integers(40, 380), st.integers(-9, 9), st.integers(0, 99), st.booleans())
def test_a_head_stays_under_its_label_in_a_window_that_is_off_centre(x, y, miss_px, seed, overhead):
    depth_mm = cv2.ellipse(np.full((424, 512), 3000, np.uint16), (x, y), (18, 15), 0, 0, 360, 2000, -1)
    scene = Example(depth_mm, LENS, [Label("person", (x - 30, y - 20, x + 30, y + 20), (x, y), 15)], None, overhead)
    example = window_of(scene, heads_at([(x + miss_px, y)], [0.5]), seed)
    rows, columns = np.nonzero((example.depth_mm > 0) & (example.depth_mm < 2500))
    middle = np.array([columns.mean(), rows.mean()]) - (SIDE_PX - 1) / 2
    assert LESSON.encode(example)[3].tolist() == pytest.approx([0.5, 1, 1, *middle], abs=0.6)


@given(st.floats(0.3, 8))
def test_a_small_object_is_shown_at_one_scale_from_any_distance(depth_m):
    window = window_round(suspect((100, 100, 102, 102), depth_m), LENS)
    assert np.multiply(window[2:], depth_m * 48) / (LENS.fx, LENS.fy) == pytest.approx([0.45, 0.45])


@given(st.sampled_from([1, 2, 65535]), st.integers(0, 99))
def test_a_close_up_is_finite_and_bounded_for_any_readings(top, seed):
    out = np.full((5, SIDE_PX, SIDE_PX), np.nan, np.float32)
    close_up(np.random.default_rng(seed).integers(0, top, (SIDE_PX, SIDE_PX), np.uint16), 200, out)
    assert np.abs(out).max() < 12


def test_what_is_near_a_person_is_looked_at_before_clutter():
    suspects = [suspect((0, 0, 9, 9), depth_m) for depth_m in (6, 5, 2.5)]
    assert likeliest(suspects, heads_at([(0, 0)], [0.9]), 2) == [suspects[2], suspects[0]]
    assert likeliest(suspects, [], 2) == suspects[:2]


def test_close_ups_find_objects_and_people_better(stills, alone):
    both, first = (
        evaluate(Detector(Settings(engine=e, precision="fp32")), stills).report() for e in ("compact", alone)
    )
    assert both["map"] > first["map"] + 0.05 > 0.5
    assert both["heads"]["recall"] > first["heads"]["recall"]
    assert both["heads"]["f1"] > first["heads"]["f1"]


def test_only_doubtful_heads_are_judged_and_bare_floor_has_none():
    scores = [0.9, 0.78, 0.62, 0.6, 0.55, 0.5, 0.3, 0.15]
    people = heads_at([(50 * n + 80, 200) for n in range(8)], scores)
    floor = DepthFrame(np.full((424, 512), 2000, np.uint16), LENS, 0)
    judged = [person.score for person in Detector(Settings()).judge_heads(floor, people)]
    assert judged == sorted(judged, reverse=True)
    assert [score for score in scores if pytest.approx(score) in judged] == [0.9, 0.15]
    assert judged[1] < 0.45


def test_only_promising_objects_get_a_second_look(stills, monkeypatch):
    detector, batches = Detector(Settings()), []
    run = detector.close_ups.runtime.run
    monkeypatch.setattr(detector.close_ups.runtime, "run", lambda inputs: batches.append(len(inputs)) or run(inputs))
    frame = DepthFrame(stills[0].depth_mm, stills[0].intrinsics, 0)
    best = detector.scan(frame, suspicions())[:1]
    bare = replace(frame, depth_mm=np.full_like(frame.depth_mm, 3000))
    for shown, expected in ((frame, [1, 1]), (bare, [1])):
        batches.clear()
        detector.close_ups.review(shown, best, detector.thresholds)
        assert batches == expected


def test_an_object_has_one_class_at_full_thresholds_and_rivals_below_them(stills):
    detector, pairs = Detector(Settings()), {1: 0, 0.3: 0}
    for leniency, still in product(pairs, stills):
        found = detector.detect(DepthFrame(still.depth_mm, still.intrinsics, 0), leniency)
        boxes = boxes_of(objects_in(found))
        pairs[leniency] += np.triu(overlaps(boxes, boxes) > 0.99, 1).sum()
    assert pairs[1] == 0 < pairs[0.3]


@pytest.mark.parametrize("side_px", [None, 48, SIDE_PX])
def test_both_networks_come_back_from_their_file_for_training(alone, side_px):
    """The shipped close-ups, and each size that models have been stored with."""
    engine = "compact"
    if side_px:
        torch.manual_seed(0)
        looks = export.close_up_to_onnx(CloseUp(side_px))
        onnx.save(export.carrying(onnx.load(alone), "close_up", looks), engine := "stored.onnx")
    runtime = Detector(Settings(engine=engine, precision="fp32")).close_ups.runtime
    inputs = np.random.default_rng(0).uniform(-1, 1, (3, *runtime.input_shape)).astype(np.float32)
    for ours, theirs in zip(restored_close_up(engine)(torch.from_numpy(inputs)), runtime.run(inputs), strict=True):
        assert ours.detach().numpy() == pytest.approx(theirs, abs=2e-3)
    assert Detector(Settings(engine=engine)).close_ups.judges_heads == (side_px != 48)
    assert restored_close_up(alone) is None
    assert restored(alone)[1].description.decoder == "heatmap"


@pytest.mark.parametrize(("rows", "columns"), [(192, 256), (96, 32)])
def test_the_layout_for_int8_does_the_same_arithmetic(stills, rows, columns):
    network, family = restored("compact")
    inputs = torch.from_numpy(family.inputs(stills[0]))[None, :, :rows, :columns]
    for ours, theirs in zip(Streamlined(network)(inputs), network(inputs), strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


@pytest.mark.parametrize("side_px", [48, SIDE_PX])
def test_the_layout_of_close_ups_for_int8_does_the_same_arithmetic(side_px):
    torch.manual_seed(0)
    network, inputs = CloseUp(side_px), torch.randn(3, 5, side_px, side_px)
    for _ in range(30):
        network(inputs)  # so that the normalisations have something to fold in
    network.eval()
    for ours, theirs in zip(streamlined_close_up(network)(inputs), network(inputs), strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("trait", "overhead", "cost"), [("child", True, 5), ("child", False, 1), ("wheelchair", True, 1)]
)
def test_a_faint_head_costs_more_to_miss_only_from_above(trait, overhead, cost):
    def loss(traits):
        label = Label("person", (20, 20, 40, 40), (30, 30), 5, traits=frozenset(traits))
        window = Example(np.full((SIDE_PX, SIDE_PX), 2000, np.uint16), LENS, [label], None, overhead, head_score=0.5)
        inputs, *wanted = (torch.from_numpy(part)[None] for part in LESSON.encode(window))
        return LESSON.loss(network(inputs), wanted)["heads"].item()

    network = CloseUp()
    assert loss([trait]) == pytest.approx(cost * loss([]))
