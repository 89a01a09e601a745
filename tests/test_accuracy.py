"""Seeded simulated scenes. These fail when the shipped model, or the counting on top of it, gets worse."""

from dataclasses import replace

import pytest

from benchmarks.passages import errors, run_daemon, score, shoot
from edge_daemon.bundled import ENGINES
from edge_daemon.config.settings import Settings
from edge_daemon.inference.detector import Detector
from edge_daemon.training.evaluation import evaluate
from edge_daemon.training.simulated import unseen_examples


@pytest.mark.parametrize(
    ("mount", "camera", "head_f1", "mean_ap"), [("ceiling", "kinect2", 0.975, 0.865), ("wall", "d435", 0.83, 0.39)]
)
def test_the_shipped_model_keeps_its_accuracy_in_both_precisions(mount, camera, head_f1, mean_ap):
    examples = list(unseen_examples(120, 11, mount, camera))
    for name in ("compact.onnx", "compact.int8.onnx"):
        report = evaluate(Detector(Settings(engine=str(ENGINES / name), precision="fp32")), examples).report()
        assert report["heads"]["f1"] >= head_f1
        assert report["map"] >= mean_ap


@pytest.mark.parametrize("case", ["single", "side_by_side", "u_turn", "door"])
def test_passages_are_counted_from_noisy_depth(case):
    """The swinging door is field report 16."""
    film = shoot((11, 0), case, "kinect2", "ceiling", 6)
    assert errors(score(film.groups, run_daemon(film, "compact")[0])) == 0


def test_a_head_that_returns_no_depth_counts_once():
    """Field report 12."""
    film = shoot((11, 0), "single", "kinect2", "ceiling", 6, blank_heads=True)
    assert errors(score(film.groups, run_daemon(film, "compact")[0])) == 0


@pytest.mark.parametrize("engine", ["odds_low", "odds_high", "pd3net"])
def test_models_that_give_only_boxes_or_only_heads_count_passages(engine):
    film = shoot((11, 0), "single", "kinect2", "ceiling", 6)
    film = replace(film, groups=film.groups[:2], recorded=[f for f in film.recorded if f.time_s < film.groups[1][1]])
    tally = score(film.groups, run_daemon(film, engine)[0])
    assert (tally["in"], tally["out"], errors(tally)) == (1, 1, 0)
