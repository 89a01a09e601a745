from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edge_daemon.classes import CLASSES, PERSON
from edge_daemon.clock import Clock
from edge_daemon.config.settings import Settings
from edge_daemon.daemon.pipeline import Pipeline
from edge_daemon.detections import Detection, objects_in, people_in
from edge_daemon.frames import KINECT2_INTRINSICS, DepthFrame
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.lookout import Lookout
from edge_daemon.report.reporter import Reporter
from edge_daemon.training.simulated import unseen_examples

FLOOR = np.full((424, 512), 2000, np.uint16)
BOX = CLASSES.index("box")


class Stage:
    """The first network suspects what it is told to. The close-ups are real, and counted."""

    def __init__(self, monkeypatch):
        self.detector, self.suspects, self.looks = Detector(Settings()), [], []
        self.score = 0.6
        self.lookout, close_ups = Lookout(self.detector, leniency=0), self.detector.close_ups
        glance = close_ups.glance

        def counted(frame, suspects):
            self.looks[-1] += "".join("H" if suspect.label == PERSON else "O" for suspect in suspects)
            return glance(frame, suspects)

        monkeypatch.setattr(close_ups, "glance", counted)
        monkeypatch.setattr(self.detector, "scan", self._scan)

    def _scan(self, frame, thresholds, area=None):
        found = [
            Detection(label, self.score, (230, 190, 270, 230), (250, 210), (x, 0, 2)) for label, x in self.suspects
        ]
        return [one for one in found if one.score >= thresholds[one.label]]

    def show(self, time_s, *suspects):
        """Gives the people's scores. A `|` in `looks` is the moment when they were known."""
        self.suspects = suspects
        self.looks.append("")
        found = self.lookout.see(DepthFrame(FLOOR, KINECT2_INTRINSICS, time_s))
        self.looks[-1] += "|"
        self.lookout.catch_up()
        return [person.score for person in people_in(found)]


@pytest.fixture
def stage(monkeypatch):
    return Stage(monkeypatch)


@pytest.mark.parametrize(("fps", "expected"), [(30, "HO| | | | | |HO | | | | |HO |"), (6, "HO| " * 12)])
def test_close_ups_wait_until_the_people_are_known_unless_frames_are_few(stage, fps, expected):
    for n in range(12):
        stage.show(n / fps, (PERSON, n / fps), (BOX, n / fps))
    assert stage.looks == expected.split()


def test_what_stays_in_its_place_is_looked_at_once_a_second(stage):
    scores = [stage.show(n / 5, (PERSON, 0.02 * (n % 2)), (BOX, 1)) for n in range(7)]
    assert stage.looks == ["HO|", "|", "|", "|", "|", "HO|", "|"]
    assert scores == [scores[0]] * 7
    assert scores[0][0] < 0.5


def test_a_verdict_that_made_up_for_a_low_score_is_not_added_to_a_higher_one(stage, monkeypatch):
    monkeypatch.setattr(stage.detector, "head_log_odds", lambda _, heads, *__, magnified: [5] * len(heads))
    scores = []
    for n, stage.score in enumerate([0.3, 0.25, 0.5, 0.7]):
        scores += stage.show(n / 5, (PERSON, 0))
    assert scores == pytest.approx([0.6, 0.55, 0.6, 0.7])


def test_a_faint_peak_does_not_take_the_verdict_on_a_clear_head_beside_it(stage, monkeypatch):
    monkeypatch.setattr(stage.detector, "head_log_odds", lambda _, heads, *__, magnified: [5] * len(heads))
    stage.score = 0.7
    assert stage.show(0, (PERSON, 0)) == [0.8]
    stage.score = 0.25
    assert stage.show(0.03, (PERSON, 0.16)) == [0.25]


def test_another_class_in_the_same_place_gets_its_own_look(stage):
    stage.show(0, (BOX, 0))
    stage.show(0.2, (CLASSES.index("gun"), 0))
    assert stage.looks == ["O|", "O|"]


def test_a_still_crowd_takes_turns(stage):
    for n in range(4):
        stage.show(n / 5, *[(PERSON, x) for x in range(9)], *[(BOX, x) for x in range(20)])
    assert stage.looks == ["HHHHOOOOOO|", "HHHHOOOOOO|", "H|", "|"]


def test_a_verdict_stays_with_a_head_that_moves_a_little_until_the_next_judging(stage):
    (lowered,) = stage.show(0, (PERSON, 0))
    assert lowered < 0.5
    assert stage.show(0.03, (PERSON, 0.2)) + stage.show(0.06, (PERSON, 0.4)) == pytest.approx([lowered, 0.6])


def test_a_verdict_reached_after_one_frame_counts_in_the_next(stage):
    for n in range(5):
        stage.show(n / 30)
    (unjudged,), (judged,) = (stage.show(n / 30, (PERSON, 0)) for n in (5, 6))
    assert judged < 0.5 < unjudged


def test_a_head_without_depth_takes_nobody_s_verdict(stage):
    stage.show(0, (PERSON, np.nan), (PERSON, 0))
    unplaced, placed = stage.show(0.03, (PERSON, np.nan), (PERSON, 0))
    assert placed < 0.5 < unplaced


def test_the_daemon_finds_people_in_every_frame_and_keeps_objects_between_close_ups():
    settings = Settings(broker="stdout")
    detector, stills = Detector(settings), unseen_examples(60, 12, "ceiling", "kinect2", people=4)
    frames = (DepthFrame(still.depth_mm, still.intrinsics, 0) for still in stills)
    laden = next(frame for frame in frames if len({one.label for one in detector.detect(frame)}) > 2)
    bare = replace(laden, depth_mm=np.full_like(laden.depth_mm, 3000))
    with closing(Reporter(settings, Path("state"))) as reporter:
        pipeline, people, objects = Pipeline(settings, detector, reporter, Clock(live=False)), [], []
        for n, frame in enumerate([laden, bare, laden, *[bare] * 4]):
            pipeline.step(replace(frame, time_s=n / 30))
            people.append(bool(people_in(pipeline.found)))
            objects.append(bool(objects_in(pipeline.found)))
    assert people == [True, False, True] + [False] * 4
    assert objects == [True] * 6 + [False]
