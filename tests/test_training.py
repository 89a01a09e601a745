import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.adaptation import adapt
from edge_daemon.bundled import SAMPLE_FRAME
from edge_daemon.classes import CLASSES
from edge_daemon.errors import UserError
from edge_daemon.frames import KINECT2_INTRINSICS
from edge_daemon.inference.decoders import heatmap
from edge_daemon.inference.description import Description
from edge_daemon.training import loop, recipes
from edge_daemon.training.evaluation import Tally
from edge_daemon.training.finishing import _best_threshold
from edge_daemon.training.labels import Example, Label
from edge_daemon.training.networks import compact
from edge_daemon.training.replay import replayed
from edge_daemon.training.simulator.cameras import OPTICS, Camera
from edge_daemon.training.simulator.geometry import CUBE, SHEET, Assembly
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.people import Person, Thing
from edge_daemon.training.simulator.rendering import render
from tests.parts import cli, free_port

OVERHEAD = Camera("kinect2", *OPTICS["kinect2"], height_m=3, tilt=np.pi / 2)


def test_a_box_is_drawn_at_its_depth_with_an_exact_label():
    floor, box = Assembly(), Assembly()
    floor.add(SHEET, (0, 0, 0), (40, 40, 1))
    box.add(CUBE, (0, 0, 0.5), (0.4, 0.8, 1))
    example = render(OVERHEAD, [Thing(None, floor), Thing("box", box)], 1, np.random.default_rng(0))
    assert np.median(example.depth_mm[200:220, 240:270]) == pytest.approx(2000, abs=25)
    assert example.labels[0].box == pytest.approx((255.5 - 73, 211.5 - 36.5, 255.5 + 73, 211.5 + 36.5), abs=0.6)


@pytest.mark.parametrize("activity", ["walking", "standing", "sitting", "bending", "wheelchair"])
@pytest.mark.parametrize("carrying", CLASSES[1:])
def test_people_have_their_head_where_it_is_labelled_and_their_load_within_reach(activity, carrying):
    rng = np.random.default_rng(len(activity + carrying))
    person, load, _ = Person.sample(
        Workshop(rng), activity, [carrying], seat_m=0.45 if activity == "sitting" else None
    ).things(0, 0, 1)
    assert (1.3 if activity in ("walking", "standing") else 0.8) < person.head_centre[2] < 2
    assert load.label == carrying
    assert np.linalg.norm(load.shape.parts[0].transform[:2, 3]) < 1.2
    (label,) = render(OVERHEAD, [person], 1, rng).labels
    assert label.box[0] < label.head[0] < label.box[2]


def test_held_out_sizes_are_never_drawn_for_training():
    rng = np.random.default_rng(0)
    seen, unseen = (np.array([Workshop(rng, held_out).box().size[0] for _ in range(500)]) for held_out in (False, True))
    assert not set(np.digitize(seen, [0.3125, 0.3375, 0.43])) & set(np.digitize(unseen, [0.3125, 0.3375, 0.43]))


@pytest.mark.parametrize("camera", OPTICS)
def test_simulate_is_seeded_and_eval_reads_what_it_writes(camera):
    for folder in "ab":
        cli("simulate", folder, "--frames", "3", "--camera", camera, "--people", "3")
    assert [path.read_bytes() for path in sorted(Path("a").iterdir())] == [
        p.read_bytes() for p in sorted(Path("b").iterdir())
    ]
    assert json.loads(cli("eval", "a", "--json").stdout)["heads"]["ap"] > 0.5


@given(st.floats(30, 220), st.floats(30, 160), st.floats(4, 20), st.booleans(), st.booleans())
def test_compacts_targets_decode_to_their_labels_through_any_flip(x, y, radius, across, down):
    labels = [Label("person", (x - 20, y - 9, x + 25, y + 30), (x, y), radius), Label("cup", (x, y, x + 9, y + 12))]
    example = Example(np.zeros((192, 256), np.uint16), KINECT2_INTRINSICS, labels).flipped(across, down)
    heat, _, geometry, *_ = compact.targets(example)
    description = Description(classes=list(CLASSES), input_size=(256, 192), preprocessing="relief", decoder="heatmap")
    found = heatmap([heat[None], geometry[None]], (256, 192), description, [0.9] * 8)
    assert {one.kind for one in found} == {0, 3}
    for kind, _, box, head in found:
        label = example.labels[int(kind > 0)]
        assert np.multiply(box, (256, 192, 256, 192)) - 0.5 == pytest.approx(label.box, abs=0.01)
        assert np.multiply(head, (256, 192)) - 0.5 == pytest.approx(label.head or (np.nan,) * 2, abs=0.01, nan_ok=True)


def test_average_precision_by_hand():
    """A hit, a duplicate, one on a difficult label and a hit, of three labels: 1/3 at precision 1, 1/3 at 2/3."""
    labels = [Label("box", (0, 0, 1, 1), difficult=n == 3) for n in range(4)]
    (tally := Tally()).add([0.9, 0.8, 0.7, 0.6], labels, np.eye(4)[[0, 0, 3, 1]])
    assert tally.average_precision() == pytest.approx(1 / 3 + 2 / 9)


@pytest.mark.parametrize(("copies", "lowered"), [(1, True), (100, False)])
def test_a_slight_lead_raises_a_threshold_only_on_many_labels(copies, lowered):
    """Going down to 0.5 finds 8 more of 100 people and 4 phantoms, which costs 0.01 of F0.5."""
    person = Label("person", (0, 0, 1, 1))
    rows = ([(0.9, person)] * 80 + [(0.6, None)] * 4 + [(0.5, person)] * 8) * copies
    tally = Tally([person] * 100 * copies, *map(list, zip(*rows, strict=True)))
    assert (_best_threshold(tally) == 0.5) == lowered


@pytest.mark.parametrize("slots", [1, 3, 20])
def test_replays_draw_whole_examples_from_the_latest_that_fit(slots):
    torch.manual_seed(0)
    numbers = torch.arange(24, dtype=torch.float16).view(12, 2)
    fresh = [[pair[:, None].repeat(1, 3), -pair] for pair in numbers]
    room = slots * sum(column.nbytes for column in fresh[0])
    batches = list(replayed(fresh, 500, torch.device("cpu"), room))
    assert len(batches) == len(fresh)
    for count, (inputs, targets) in enumerate(batches, 1):
        assert torch.equal(inputs, -targets[:, None].expand(500, 3))
        assert torch.equal(inputs.unique(), numbers[:count][-slots:].flatten().float())


def test_training_resumes_under_torchrun_learns_and_exports_a_model_that_runs(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    arguments = ["train", "--output", "run", "--batch-size", "8", "--validation-frames", "8"]
    cli(*arguments, "--steps", "2", "--workers", "1")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run(
        [*launcher, f"--master-port={free_port()}", "-m", "edge_daemon", *arguments, "--steps", "12", "--replays", "2"],
        check=True,
        timeout=600,
    )
    early, late = torch.load("run/compact.pt")["history"]
    assert (early["step"], late["step"]) == (2, 12)
    assert late["people"] < early["people"]
    assert {"compact.onnx", "compact.int8.onnx", "compact.png", "close-ups.png", "magnifier.png", "portraits.png"} < {
        path.name for path in Path("run").iterdir()
    }
    assert (
        json.loads(cli("detect", SAMPLE_FRAME, "--json", "--engine", "run/compact.onnx").stdout)["frame"]
        == "sample.png"
    )


def test_a_run_that_diverges_stops_and_keeps_its_last_good_checkpoint():
    def train(steps, factor):
        lesson = SimpleNamespace(
            encode=lambda _: (np.ones((1, 2, 2), np.float32),),
            loss=lambda outputs, _: {"loss": factor * outputs[0].sum()},
        )
        stage = loop.Stage("toy", lesson, lambda _: None, lambda *_: None, partial(recipes.adam, rate=0.1), steps, 2)
        loop.train(torch.nn.Conv2d(1, 1, 1), [stage], Path(), 0, 0, 1)

    train(2, 1)
    good = Path("toy.pt").read_bytes()
    with pytest.raises(UserError, match="diverged by step 4"):
        train(4, np.nan)
    assert Path("toy.pt").read_bytes() == good


def test_fine_tuning_on_boxes_from_a_site_unlike_training_raises_its_score():
    result = adapt(Path("hall"), 60, "--steps", "60", "--validation-frames", "60")
    assert result["after"] > result["before"] + 0.05
