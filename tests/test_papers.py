"""The networks and training methods of ODDS and PD3net."""

import json
from pathlib import Path

import cvxpy
import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from edge_daemon.bundled import ENGINES, SAMPLE_FRAME
from edge_daemon.classes import CLASSES
from edge_daemon.frames import KINECT2_INTRINSICS
from edge_daemon.inference import decoders
from edge_daemon.inference.models import shipped_models
from edge_daemon.training import recipes, selection
from edge_daemon.training.augmentation import patch
from edge_daemon.training.labels import Example, Label
from edge_daemon.training.networks import imagenet, multibox, odds, pd3net
from edge_daemon.training.pruning import pruned
from edge_daemon.training.restore import restored
from tests.parts import cli, refusal


def blank(labels, size=(512, 424)):
    return Example(np.zeros(size[::-1], np.uint16), KINECT2_INTRINSICS, labels)


@pytest.mark.parametrize(("pruning", "weights"), [("none", 22_935_232), ("low", 17_801_056), ("high", 4_147_376)])
def test_odds_has_the_papers_weights_and_boxes(pruning, weights):
    with torch.device("meta"):
        network = odds.Odds(odds.FILTERS[pruning])
        assert network(torch.empty(1, 3, 300, 300))[1].shape == (1, 8732, 9)
    assert sum(layer.weight.numel() for layer in network.trunk) == weights


@given(st.floats(0, 300), st.floats(0, 200), st.floats(3, 200), st.floats(3, 200), st.sampled_from(CLASSES))
def test_ssd_targets_decode_to_their_label_however_small(left, top, wide, high, name):
    box = (left, top, left + wide, top + high)
    offsets, kinds = multibox.targets(blank([Label(name, box)]))
    chances = np.eye(9, dtype="f")[kinds.astype(int)]
    (found,) = decoders.ssd([offsets[None], chances[None]], (300, 300), odds.FAMILY.description, [0.5] * 8)
    assert found.kind == CLASSES.index(name)
    assert np.multiply(found.box, (512, 424, 512, 424)) - 0.5 == pytest.approx(box, abs=0.01)


def test_equation_1_by_hand():
    """One match, so the three worst negatives count. The ignored box and the easiest negative do not."""
    kinds = torch.tensor([[1.0, 0, 0, 0, 0, -1]])
    wrongness = torch.tensor([[0.5, 0.9, 0.8, 0.7, 0.6, 0.99]])
    logits = torch.stack([1 - wrongness, wrongness], dim=-1).log()
    offsets = torch.tensor([0.5, 3, 0, 0]).expand(1, 6, 4)
    terms = multibox.loss((offsets, logits), [torch.zeros(1, 6, 4), kinds])
    assert terms["confidence"] == pytest.approx(-np.log(0.5 * 0.1 * 0.2 * 0.3), rel=1e-5)
    assert terms["location"] == 0.125 + 2.5


@given(st.integers(0, 10_000))
def test_a_patch_keeps_each_box_on_its_object(seed):
    example = blank([Label("box", (199.5, 149.5, 299.5, 259.5))])
    example.depth_mm[150:260, 200:300] = 2000
    moved = patch(np.random.default_rng(seed), example)
    rows, columns = np.nonzero(moved.depth_mm)
    assert moved.labels[0].box == pytest.approx((columns.min(), rows.min(), columns.max(), rows.max()), abs=1.1)


def test_the_curriculum_holds_people_back_and_then_lowers_the_rate():
    example = blank([Label("person", (100, 100, 300, 300)), Label("cup", (200, 200, 240, 240))])
    easy, whole = recipes.odds_stages(lambda rng: example, recipes.Budget(100, 32, as_paper=True))
    taught = [set(multibox.targets(stage.draw(np.random.default_rng(2)))[1]) for stage in (easy, whole)]
    assert taught == [{-1, 0, 4}, {0, 1, 4}]
    assert [stage.optimisers(torch.nn.Linear(1, 1))[0].defaults["lr"] for stage in (easy, whole)] == [5e-4, 2.5e-4]
    assert easy.steps + whole.steps == 100


def test_imagenet_weights_give_vggs_features_on_three_equal_channels():
    layers = odds.Odds(odds.FILTERS["none"]).trunk[:13]
    vgg = {
        f"features.{n}.{name}": torch.randn_like(tensor)
        for n, layer in zip((0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28), layers, strict=True)
        for name, tensor in layer.state_dict().items()
    }
    for name, shape in (("fc1", (4096, 512, 7, 7)), ("fc2", (4096, 4096, 1, 1))):
        vgg[f"pre_logits.{name}.weight"] = torch.ones(shape, dtype=torch.uint8)
        vgg[f"pre_logits.{name}.bias"] = torch.arange(4096.0)
    save_file(vgg, "vgg.safetensors")
    network, grey = imagenet.pretrained(Path("vgg.safetensors")), torch.rand(1, 1, 8, 8).expand(1, 3, 8, 8)
    theirs = torch.nn.functional.conv2d(grey, vgg["features.0.weight"], vgg["features.0.bias"], padding=1)
    assert torch.allclose(network.trunk[0](grey), theirs, atol=1e-4)
    assert network.trunk[13].bias[:3].tolist() == [0, 4, 8]
    assert "does not hold the weights" in refusal("train", "odds_low", "--imagenet", SAMPLE_FRAME)


@pytest.mark.parametrize(("shape", "penalty"), [((9, 16), 3), ((30, 12), 10), ((30, 12), 35)])
def test_admm_finds_what_a_convex_solver_finds(shape, penalty):
    filters = np.random.default_rng(0).normal(size=shape)
    z = cvxpy.Variable((shape[1], shape[1]))
    cost = cvxpy.sum_squares(filters - filters @ z) / 2 + penalty * cvxpy.sum(cvxpy.norm(z, 2, axis=1))
    cvxpy.Problem(cvxpy.Minimize(cost)).solve(solver=cvxpy.CLARABEL)
    assert selection.self_expression(filters, penalty, 1000) == pytest.approx(z.value, abs=2e-3)


def test_representative_filters_cover_every_kind_where_the_largest_repeat_one():
    rng = np.random.default_rng(0)
    kinds = np.linalg.qr(rng.normal(size=(27, 4)))[0] * (2.4, 1.3, 1.3, 1.3)
    filters = np.repeat(kinds, 4, axis=1) * np.tile((1, 0.8, 0.75, 0.7), 4)
    assert sorted(selection.representative(filters, 4, rng)) == [0, 4, 8, 12]
    assert set(selection.largest(filters, 4, rng) // 4) == {0}


def test_pruning_repeated_filters_changes_no_output():
    torch.manual_seed(0)
    wide, frames = odds.Odds([8] * 23).eval(), 255 * torch.rand(3, 3, 300, 300)
    for layer in wide.trunk[:9]:
        layer.weight.data[4:] = 0.5 * layer.weight.data[:4]
    imagenet.level(wide, frames)
    narrow = pruned(wide, [4] * 9 + [8] * 14, selection.largest, frames[:2], None).eval()
    assert narrow.trunk[1].weight.shape == (4, 4, 3, 3)
    assert (narrow(frames[2:])[0] - wide(frames[2:])[0]).abs().mean() < 0.02 * wide(frames[2:])[0].abs().mean()


@given(st.floats(40, 200), st.floats(40, 150), st.floats(9, 30), st.floats(0, 6.3))
def test_overlapping_gaussians_decode_to_two_heads(x, y, gap, bearing):
    heads = [(x, y), (x + gap * np.cos(bearing), y + gap * np.sin(bearing))]
    likelihood, _ = pd3net.targets(blank([Label("person", (0, 0, 1, 1), head) for head in heads], pd3net.INPUT_SIZE))
    found = decoders.likelihood([likelihood], pd3net.INPUT_SIZE, pd3net.FAMILY.description, [0.5])
    points = np.multiply([one.head for one in found], pd3net.INPUT_SIZE) - 0.5
    assert len(points) == 2
    assert all(np.hypot(*(points - head).T).min() < 1.5 for head in heads)


def test_pd3net_adds_its_two_blocks_and_weighs_four_terms():
    network = pd3net.Pd3net(0.125).eval()
    network.reinforcement[-2].weight.data.zero_()
    first, second = network(torch.rand(1, 1, *pd3net.INPUT_SIZE[::-1]))
    assert first.shape[:1:-1] == pd3net.INPUT_SIZE
    assert torch.equal(first, second)
    example = blank([Label("person", (0, 0, 1, 1), (99, 99))], pd3net.INPUT_SIZE)
    wanted = [torch.from_numpy(target[None]) for target in pd3net.targets(example)]
    terms = pd3net.loss((torch.zeros_like(wanted[0]), wanted[0]), wanted)
    assert [round(float(term), 1) for term in terms.values()] == [pd3net.HEAD_WEIGHT, 0, 0, 0]


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_comes_back_as_the_network_that_made_it(name):
    network, family = restored(name)
    inputs = family.inputs(recipes.SCENES[family.description.decoder](np.random.default_rng(1)))[None]
    theirs = onnxruntime.InferenceSession(ENGINES / f"{name}.onnx").run(None, {"depth": inputs})
    for ours, output in zip(network(torch.from_numpy(inputs)), theirs, strict=True):
        assert np.allclose(ours.detach(), output, atol=5e-3)


def test_prune_removes_filters_fine_tunes_and_writes_a_model_that_runs():
    cli("prune", "odds_low", "--steps", "5", "--batch-size", "1", "--validation-frames", "2")
    network, _ = restored("runs/odds_high/odds_high.onnx")
    assert tuple(layer.out_channels for layer in network.trunk) == odds.FILTERS["high"]
    assert {"objects.pt", "everything.pt"} < {path.name for path in Path("runs/odds_high").iterdir()}
    assert "detections" in json.loads(
        cli("detect", SAMPLE_FRAME, "--json", "--engine", "runs/odds_high/odds_high.onnx").stdout
    )
    assert "holds another run" in refusal("prune", "odds_low", "--method", "l1")
    assert "not an ODDS network" in refusal("prune", "compact")


def test_pd3net_trains_at_any_width_and_then_fine_tunes():
    quick = ["--steps", "2", "--batch-size", "2", "--validation-frames", "2"]
    made = cli("train", "pd3net", "--width", "0.125", "--as-paper", *quick).stdout.strip()
    tuned = cli("train", "--from", made, *quick).stdout.strip()
    assert torch.load("runs/adapted/adapting.pt")["optimiser0"]["param_groups"][0]["momentum"] == 0.9
    assert len(restored(tuned)[0].main[0][0].weight) == 8
