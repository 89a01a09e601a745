import json
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from edge_daemon.bundled import BASELINE_GRAPH, DEMO_CLIP, ENGINES, SAMPLE_FRAME
from edge_daemon.classes import CLASSES, PERSON
from edge_daemon.config.settings import Settings
from edge_daemon.detections import NO_BOX, NO_HEAD, people_in
from edge_daemon.errors import UserError
from edge_daemon.frames import KINECT2_INTRINSICS, DepthFrame, Intrinsics
from edge_daemon.inference import decoders, preprocess, runtimes
from edge_daemon.inference.description import EXTRAS, Description, without_carried
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.positions import locate
from edge_daemon.inference.stillness import StillnessGate
from edge_daemon.scene.scene import LENIENCY
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.passages import Doorway
from tests.parts import cli, refusal

HALF = [0.5] * 8
# Each is marked as supported in onnx-tensorrt's operator table for TensorRT 8.2.
TENSORRT_8_2 = {"Add", "Concat", "Constant", "Conv", "DepthToSpace", "Div", "Flatten", "LeakyRelu", "MaxPool", "Mul"}
TENSORRT_8_2 |= {"ReduceSum", "Relu", "Reshape", "Resize", "Sigmoid", "Slice", "Softmax", "Sqrt", "Sub", "Transpose"}


def described(decoder, classes=CLASSES):
    return Description(classes=list(classes), input_size=(256, 192), preprocessing="relief", decoder=decoder)


def multiply_adds(model):
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in (*graph.value_info, *graph.output)}
    shapes |= {weight.name: list(weight.dims) for weight in graph.initializer}
    return sum(
        np.prod(shapes[n.input[1]]) * np.prod(shapes[n.output[0]][2:]) for n in graph.node if n.op_type == "Conv"
    )


@pytest.mark.parametrize(("depth_mm", "level"), [(0, 0), (31, 0), (32, 1), (8159, 254), (8192, 255), (60000, 255)])
def test_odds_levels_are_32_mm_and_saturate(depth_mm, level):
    out = np.empty((3, 300, 300), np.float32)
    preprocess.odds(np.full((424, 512), depth_mm, np.uint16), KINECT2_INTRINSICS, out)
    assert (out == level).all()


def test_pd3net_input_runs_from_0_to_1():
    out = np.empty((1, 1, 3), np.float32)
    preprocess.pd3net(np.array([[0, 4000, 30000]], np.uint16), KINECT2_INTRINSICS, out)
    assert out.ravel().tolist() == [0, 0.5, 1]


@given(st.integers(16, 700), st.integers(16, 500), st.sampled_from([1, 2, 65535]))
def test_relief_is_finite_and_bounded_for_any_frame(width, height, top):
    depth_mm, out = (
        np.random.default_rng(width).integers(0, top, (height, width), np.uint16),
        np.empty((5, 192, 256), "f"),
    )
    preprocess.relief(depth_mm, KINECT2_INTRINSICS, out)
    assert np.abs(out).max() < 12
    assert np.array_equal(out[0] > 0, preprocess.shrink(depth_mm, 256, 192) > 0)


@given(st.integers(0, 8731), st.tuples(*[st.floats(0.2, 0.6)] * 4))
def test_ssd_decodes_what_was_encoded(row, box):
    prior, centre, size = decoders.ssd300_priors()[row], np.array(box[:2]), np.array(box[2:])
    offsets, chances = np.zeros((1, 8732, 4), "f"), np.zeros((1, 8732, 9), "f")
    offsets[0, row] = *((centre - prior[:2]) / prior[2:] / 0.1), *(np.log(size / prior[2:]) / 0.2)
    chances[0, row, 3] = 0.9
    (found,) = decoders.ssd([offsets, chances], (300, 300), described("ssd"), HALF)
    assert found.kind == 2
    assert found.box == pytest.approx([*(centre - size / 2), *(centre + size / 2)], abs=1e-4)


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 9))
def test_heatmap_peaks_stay_within_their_row_and_class(seed, rows, columns):
    rng = np.random.default_rng(seed)
    heat, thresholds = rng.random((8, rows, columns), "f"), rng.uniform(0.3, 1.2, 8).astype("f")
    wanted = [
        (score, kind)
        for (kind, y, x), score in np.ndenumerate(heat)
        if score >= max(thresholds[kind], heat[kind, max(0, y - 1) : y + 2, max(0, x - 1) : x + 2].max())
    ]
    peaks = decoders._round_peaks(heat, thresholds.tolist())[:, 4]
    assert list(zip(heat.take(peaks), peaks // (rows * columns), strict=True)) == wanted


def test_maps_that_are_all_peaks_give_only_the_best_few_and_those_first():
    heat, geometry = np.full((1, 8, 48, 64), 0.6, "f"), np.zeros((1, 10, 48, 64), "f")
    heat[0, PERSON, 40, 50] = 0.9
    found = decoders.heatmap([heat, geometry], (256, 192), described("heatmap"), HALF)
    assert len(found) == decoders.MAX_CANDIDATES
    assert np.multiply(found[0].head, (64, 48)) == pytest.approx([50.5, 40.5])


def test_the_cells_round_a_peak_vote_on_its_box_by_their_heat():
    description = Description(classes=["box"], input_size=(40, 20), preprocessing="relief", decoder="heatmap")
    heat, geometry = np.zeros((1, 1, 5, 10), "f"), np.full((1, 10, 5, 10), 99, "f")
    heat[0, 0, 2, 4:6] = 0.9, 0.3
    geometry[0, 6:, 2, 4], geometry[0, 6:, 2, 5] = (-8, -4, 8, 4), (-12, -4, 8, 4)
    (found,) = decoders.heatmap([heat, geometry], (40, 20), description, [0.5])
    assert np.multiply(found.box, (40, 20, 40, 20)) == pytest.approx([10, 6, 27, 14])


def test_ssd_suppresses_within_a_class_only():
    chances = np.zeros((1, 8732, 9), "f")
    chances[0, [8728, 8729, 8729], [1, 1, 2]] = 0.9, 0.8, 0.7
    found = decoders.ssd([np.zeros((1, 8732, 4), "f"), chances], (300, 300), described("ssd"), HALF)
    assert [(one.kind, one.score) for one in found] == [(0, pytest.approx(0.9)), (1, pytest.approx(0.7))]


@given(st.floats(12, 140), st.floats(12, 100))
def test_likelihood_centroids_are_sub_pixel(x, y):
    ys, xs = np.mgrid[:120, :160]
    chances = np.exp(-((xs - x) ** 2 + (ys - y) ** 2) / 50).astype("f")[None, None]
    (found,) = decoders.likelihood([chances], (160, 120), described("likelihood", ["person"]), HALF[:1])
    assert np.multiply(found.head, (160, 120)) - 0.5 == pytest.approx([x, y], abs=0.25)


@given(st.integers(20, 490), st.integers(20, 400), st.integers(600, 7000), st.booleans())
def test_a_head_is_placed_on_its_ray_even_without_a_reading(x, y, distance_mm, dark):
    depth_mm = np.full((424, 512), distance_mm, np.uint16)
    depth_mm[y - 10 : y + 11, x - 10 : x + 11] *= not dark
    frame = DepthFrame(depth_mm, Intrinsics(365, 300, 250, 200), 0)
    position = locate(frame, NO_BOX, (x, y))
    assert position == pytest.approx(np.array([(x - 250) / 365, (y - 200) / 300, 1]) * distance_mm / 1000, abs=1e-4)


@given(st.integers(60, 150), st.integers(-150, 150))
def test_a_thin_object_at_any_angle_is_not_placed_on_the_floor_behind_it(across_px, down_px):
    depth_mm = np.full((424, 512), 3000, np.uint16)
    cv2.line(depth_mm, (200, 200), (200 + across_px, 200 + down_px), 2200, 7)
    left, top, wide, high = cv2.boundingRect((depth_mm < 3000).view(np.uint8))
    box = left, top, left + wide - 1, top + high - 1
    frame = DepthFrame(depth_mm, KINECT2_INTRINSICS, 0)
    assert locate(frame, box, NO_HEAD)[2] == pytest.approx(2.2)


def test_a_dark_head_takes_the_depth_of_its_rim_not_of_the_floor_beyond():
    depth_mm = np.full((424, 512), 3000, np.uint16)
    depth_mm[190:211, 263:271] = 1400
    depth_mm[180:221, 238:263] = 0
    frame = DepthFrame(depth_mm, Intrinsics(365, 365, 250, 200), 0)
    assert locate(frame, NO_BOX, (250, 200))[2] == pytest.approx(1.4)


@pytest.mark.parametrize(
    ("name", "budget"), [("compact", 0.4e9), ("odds_low", 12.8e9), ("odds_high", 3.8e9), ("pd3net", 0.4e9)]
)
def test_each_shipped_model_suits_tensorrt_8_2_and_its_budget(name, budget):
    model = onnx.load(ENGINES / f"{name}.onnx")
    assert (model.ir_version, [(entry.domain, entry.version) for entry in model.opset_import]) == (7, [("", 13)])
    runtimes.open_session(ENGINES / f"{name}.onnx", folded=Path("as_built.onnx"))
    model = onnx.load("as_built.onnx")
    weights = {weight.name for weight in model.graph.initializer}
    assert {node.input[1] for node in model.graph.node if node.op_type == "Conv"} <= weights
    assert {node.op_type for node in model.graph.node} <= TENSORRT_8_2
    for tensor in (*model.graph.input, *model.graph.output):
        assert tensor.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        assert all(dimension.dim_value for dimension in tensor.type.tensor_type.shape.dim)
    for node in (node for node in model.graph.node if node.op_type == "Resize"):
        assert {a.s for a in node.attribute if a.s} == {b"asymmetric", b"nearest", b"floor"}
    assert 0.1e9 < multiply_adds(model) <= budget


@pytest.mark.parametrize("name", ["compact.onnx", "compact.int8.onnx"])
def test_a_file_without_what_it_carries_is_otherwise_whole(name):
    whole, cut = onnx.load(ENGINES / name), without_carried((ENGINES / name).read_bytes())
    del whole.metadata_props[-len(EXTRAS) :]
    assert onnx.load_from_string(cut) == whole
    assert without_carried(cut) is None


def test_a_model_that_cannot_be_read_is_named():
    Path("door.onnx").mkdir()
    with pytest.raises(UserError, match=r"cannot load the model door\.onnx"):
        runtimes.OnnxRuntime(Path("door.onnx"))


def test_the_baseline_costs_what_the_odds_low_pruning_network_does():
    assert multiply_adds(onnx.load(BASELINE_GRAPH)) == pytest.approx(12.7e9, rel=0.01)


def test_someone_elses_model_runs_with_a_json_file_beside_it():
    """This one says that a head is wherever the depth is under 2 m."""
    tensors = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 1, 212, 256]) for name in "xy"]
    nodes = [helper.make_node("Less", ["x", "near"], ["is"]), helper.make_node("Cast", ["is"], ["y"], to=1)]
    graph = helper.make_graph(nodes, "g", tensors[:1], tensors[1:], [numpy_helper.from_array(np.float32(0.25), "near")])
    onnx.save(helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]), "theirs.onnx")
    fields = {"classes": ["Person"], "input_size": [256, 212], "preprocessing": "pd3net", "decoder": "likelihood"}
    Path("theirs.json").write_text(json.dumps(fields))
    depth_mm = np.full((424, 512), 3000, np.uint16)
    depth_mm[100:140, 300:340] = 1500
    np.save("frame.npy", depth_mm)
    (found,) = json.loads(cli("detect", "frame.npy", "--json", "--engine", "theirs.onnx").stdout)["detections"]
    assert (found["box"], found["head"], found["position_m"][2]) == (None, [319.5, 119.5], 1.5)
    Path("theirs.json").write_text(json.dumps(fields | {"decoder": "ssd"}))
    assert "do not suit its ssd decoder" in refusal("detect", "frame.npy", "--engine", "theirs.onnx")


def test_a_damaged_or_unknown_model_gets_one_message():
    Path("half.onnx").write_bytes((ENGINES / "compact.onnx").read_bytes()[:5000])
    assert "cannot load the model half.onnx" in refusal("detect", SAMPLE_FRAME, "--engine", "half.onnx")
    assert "(compact, odds_high, odds_low, pd3net)" in refusal("detect", SAMPLE_FRAME, "--engine", "compcat")


def test_cuda_never_falls_back_in_silence(monkeypatch, caplog):
    """onnxruntime-gpu lists CUDA without a GPU, and then runs on the CPU. So does this build when asked for it."""
    monkeypatch.setattr(runtimes.onnxruntime, "get_available_providers", lambda: [runtimes.CUDA, runtimes.CPU])
    with pytest.warns(UserWarning, match="CUDA"), pytest.raises(UserError, match="could not start CUDA"):
        Detector(Settings(runtime="cuda"))
    with pytest.warns(UserWarning, match="CUDA"):
        assert Detector(Settings()).runtime.name.startswith("onnxruntime-cpu")
    assert "Not using CUDA" in caplog.text


def test_detect_prints_the_contract_and_saves_pictures():
    row = json.loads(cli("detect", DEMO_CLIP / "000016.png", "--json", "--save", "seen").stdout)
    assert row["frame"] == "000016.png"
    assert list(row["detections"][0]) == ["label", "score", "box", "head", "position_m"]
    assert [path.name for path in Path("seen").iterdir()] == ["000016.detected.png"]


@pytest.mark.parametrize(("camera", "mount"), [("kinect2", "ceiling"), ("d435", "wall"), ("structured-light", "wall")])
def test_skipping_still_frames_rests_the_network_and_delays_nobody(camera, mount):
    rng, detector, gate = np.random.default_rng(4), Detector(Settings()), StillnessGate()
    doorway = Doorway.sample(rng, camera, mount).resized(320)
    walkers = doorway.walkers(Workshop(rng), "child", way=1, start_s=4)
    skipped = seen = 0
    for time_s, example in doorway.film(rng, walkers, fps=10):
        frame = DepthFrame(example.depth_mm, example.intrinsics, time_s)
        someone = bool(people_in(detector.detect(frame, LENIENCY)) and example.labels)
        if gate.needs_inference(frame, empty=True):
            seen += someone
        else:
            skipped += 1
            assert not someone
    assert seen >= 3
    assert skipped > 20


@pytest.mark.parametrize(("empty", "looks_s"), [(False, [0, 2, 4, 6, 8, 10]), (True, [0, 10])])
def test_a_still_picture_is_looked_at_again_and_more_often_while_someone_is_in_it(empty, looks_s):
    gate, floor = StillnessGate(), np.full((424, 512), 3000, np.uint16)
    assert [n for n in range(12) if gate.needs_inference(DepthFrame(floor, KINECT2_INTRINSICS, n), empty)] == looks_s
