"""Detection in a stream of frames. People are found in every one, and close-ups are rationed."""

from math import inf

import numpy as np
from numpy.typing import NDArray

from edge_daemon.classes import CLASSES, PERSON
from edge_daemon.detections import Detections
from edge_daemon.frames import DepthFrame, Floats
from edge_daemon.inference.close_ups import (
    SCORE_PER_LOG_ODDS,
    doubtful,
    likeliest,
    named,
    rescored,
    squared_gaps,
    suspicions,
)
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.focus import EVERYWHERE, Area, Focus

LOOK_EVERY_S = 0.15  # every fifth frame of 30 a second, and every frame of 6
SUSPICION = 0.18
MOST_HEAD_LOOKS, MOST_OBJECT_LOOKS, MOST_OBJECTS = 4, 6, 12
SAME_HEAD_WITHIN_M = 0.25  # of where it was last judged
UNMOVED_WITHIN_M, UNMOVED_FOR_S = 0.06, 1


def _matches(places: Floats, others: Floats, reach_m: float) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Which places have one of the others within reach, and for each of those the nearest."""
    gaps = np.fmin(squared_gaps(places, others), inf)  # what has no depth is nowhere
    matched = (gaps < reach_m**2).any(axis=1)
    return matched, gaps[matched].argmin(axis=1) if len(others) else np.empty(0, np.intp)


class _Verdicts:
    """What close-ups have lately said, so that what stays in its place is not looked at over and over."""

    def __init__(self, width: int) -> None:
        self._places, self._said = np.empty((0, 4), np.float32), np.empty((0, width), np.float32)
        self._times_s = np.empty(0)

    @staticmethod
    def _placed(found: Detections) -> Floats:
        return np.column_stack([found.positions_m, found.labels])  # another class is never near

    def recall(self, found: Detections, time_s: float) -> tuple[NDArray[np.bool_], Floats]:
        """Which of these have a verdict, and a row for each: zeros where there is none."""
        recent = self._times_s > time_s - UNMOVED_FOR_S
        self._places, self._said, self._times_s = self._places[recent], self._said[recent], self._times_s[recent]
        recalled, nearest = _matches(self._placed(found), self._places, UNMOVED_WITHIN_M)
        said = np.zeros((len(found), self._said.shape[1]), np.float32)
        said[recalled] = self._said[nearest]
        return recalled, said

    def note(self, found: Detections, said: Floats, time_s: float) -> None:
        self._places, self._said = np.vstack([self._places, self._placed(found)]), np.vstack([self._said, said])
        self._times_s = np.append(self._times_s, [time_s] * len(found))


class Lookout:
    """Call `see` with each frame, and `catch_up` once its news has gone out."""

    def __init__(self, detector: Detector, leniency: float) -> None:
        self._detector, self._leniency = detector, leniency
        self._thresholds = detector.thresholds * np.float32(leniency)
        # For a head, log odds and the score that they were added to. For an object, chances and then a box.
        self._on_heads, self._on_objects = _Verdicts(2), _Verdicts(len(CLASSES) - 1 + 4)
        self._judged_m, self._said = np.empty((0, 3), np.float32), np.empty((0, 2), np.float32)
        self._objects, self._focus = Detections.empty(), Focus()
        self._waiting: tuple[DepthFrame, Detections] | None = None
        self._seen_s = self._judged_s = -inf
        self.looked_s = -inf  # the time of the frame that the objects come from
        self.few_frames = True  # so few that each has time for everything

    def see(self, frame: DepthFrame, moved: Area = EVERYWHERE) -> Detections:
        """This frame's people, and the latest objects."""
        detector, time_s = self._detector, frame.time_s
        self.few_frames, self._seen_s = time_s - self._seen_s >= LOOK_EVERY_S, time_s
        if not detector.close_ups:
            self.looked_s = time_s
            return detector.detect(frame, self._leniency)
        looking = time_s - self.looked_s >= LOOK_EVERY_S
        faintest = detector.close_ups.faintest_head(self._thresholds[PERSON])
        if looking:
            found = detector.scan(frame, suspicions(faintest, SUSPICION))
            people = found[found.labels == PERSON]
        else:
            people = detector.scan(frame, suspicions(faintest, inf), self._focus.area(moved))
        self._focus.note(people, frame.depth_mm.shape, anew=looking)
        if detector.close_ups.judges_heads:
            # Heads leave a frame to the objects if they can, so that no frame is slow with both.
            if time_s - self._judged_s >= LOOK_EVERY_S and (self.few_frames or not looking):
                self._judge_heads(frame, people[doubtful(people)])
            people = self._as_judged(people)
        if looking:
            self._waiting = frame, likeliest(found[found.labels != PERSON], people.positions_m, MOST_OBJECTS)
        if self.few_frames:  # the next one is too long in coming
            self.catch_up()
        return people.joined(self._objects)

    def _judge_heads(self, frame: DepthFrame, heads: Detections) -> None:
        judged, said = self._on_heads.recall(heads, frame.time_s)
        if len(rows := np.flatnonzero(~judged)[:MOST_HEAD_LOOKS]):
            fresh = heads[rows]
            said[rows] = np.column_stack([self._detector.head_log_odds(frame, fresh, magnified=1), fresh.scores])
            self._on_heads.note(fresh, said[rows], frame.time_s)
        self._judged_s, self._judged_m, self._said = frame.time_s, heads.positions_m, said

    def _as_judged(self, people: Detections) -> Detections:
        if len(rows := doubtful(people)):
            same, nearest = _matches(people.positions_m[rows], self._judged_m, SAME_HEAD_WITHIN_M)
            log_odds, earlier_scores = self._said[nearest].T
            # What made up for a low score must not be added in full to a higher one.
            risen = (people.scores[rows[same]] - earlier_scores) / SCORE_PER_LOG_ODDS
            people = rescored(people, rows[same], log_odds - np.maximum(0, np.minimum(risen, log_odds)))
        return people[people.scores >= self._thresholds[PERSON]]

    def catch_up(self) -> None:
        """Takes the close-ups of objects that are due. They would delay a frame's people by as long again."""
        if not self._waiting or not self._detector.close_ups:
            return
        (frame, suspects), self._waiting = self._waiting, None
        seen, said = self._on_objects.recall(suspects, frame.time_s)
        if len(rows := np.flatnonzero(~seen)[:MOST_OBJECT_LOOKS]):
            seen[rows], said[rows] = True, np.hstack(self._detector.close_ups.glance(frame, suspects[rows]))
            self._on_objects.note(suspects[rows], said[rows], frame.time_s)
        self._objects = named(frame, suspects[seen], said[seen, :-4], said[seen, -4:], self._thresholds)
        self.looked_s = frame.time_s
