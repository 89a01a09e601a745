"""Detection in a stream of frames. People are found in every one, and close-ups are rationed."""

from bisect import bisect
from collections.abc import Iterable
from itertools import repeat
from math import dist, inf, isnan
from typing import Generic, TypeVar

from edge_daemon.classes import PERSON
from edge_daemon.detections import Detection, Detections, Point, best_first, objects_in, people_in
from edge_daemon.frames import DepthFrame
from edge_daemon.inference.close_ups import (
    SCORE_PER_LOG_ODDS,
    Glance,
    doubtful,
    is_doubtful,
    likeliest,
    named,
    rescored,
    suspicions,
)
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.focus import EVERYWHERE, Area, Focus, takes_parts

LOOK_EVERY_S = 0.15  # every fifth frame of 30 a second, and every frame of 6
SUSPICION = 0.18
MOST_HEAD_LOOKS, MOST_OBJECT_LOOKS, MOST_OBJECTS = 4, 6, 12
SAME_HEAD_WITHIN_M = 0.3  # of where it was last judged
SAME_HEAD_WITHIN_SCORE = 0.3  # or a faint peak on a shoulder would take the verdict on the head beside it
UNMOVED_WITHIN_M, UNMOVED_FOR_S = 0.06, 1

_Said = TypeVar("_Said")
_OnHead = tuple[float, float]  # log odds, and the score that they were added to


class _Verdicts(Generic[_Said]):
    """What close-ups have lately said, so that what stays in its place is not looked at over and over."""

    def __init__(self, reach_m: float) -> None:
        self._reach_m = reach_m
        self._places: list[Point] = []
        self._said: list[_Said | None] = []
        self._times_s: list[float] = []

    @staticmethod
    def _place(subject: Detection) -> Point:
        return *subject.position_m, subject.label  # another class is never near

    def forget(self, before_s: float) -> None:
        old = slice(bisect(self._times_s, before_s))
        del self._places[old], self._said[old], self._times_s[old]

    def note(self, subject: Detection, said: _Said | None, time_s: float) -> None:
        if not isnan(subject.position_m[0]):  # what has no depth is nowhere
            self._places.append(self._place(subject))
            self._said.append(said)
            self._times_s.append(time_s)

    def recall(self, subject: Detection) -> _Said | None:
        """What was said of the nearest within reach."""
        gaps_m = list(map(dist, self._places, repeat(self._place(subject))))
        nearest_m = min(gaps_m, default=inf)
        return self._said[gaps_m.index(nearest_m)] if nearest_m < self._reach_m else None

    def roll_call(self, subjects: Detections, time_s: float, looks: int) -> tuple[list[_Said | None], list[int]]:
        """What still holds of each, and the rows of the first few that need a look."""
        self.forget(time_s - UNMOVED_FOR_S)
        said = list(map(self.recall, subjects))
        return said, [row for row, verdict in enumerate(said) if not verdict][:looks]


class Lookout:
    """Call `see` with each frame, and `catch_up` once its news has gone out."""

    def __init__(self, detector: Detector, leniency: float) -> None:
        self._detector, self._leniency = detector, leniency
        self._thresholds = [leniency * threshold for threshold in detector.thresholds]
        self._on_heads, self._on_objects = _Verdicts[_OnHead](UNMOVED_WITHIN_M), _Verdicts[Glance](UNMOVED_WITHIN_M)
        self._last_judged = _Verdicts[_OnHead](SAME_HEAD_WITHIN_M)
        self._objects: Detections = []
        self._focus = Focus()
        self._waiting: tuple[DepthFrame, Detections] | None = None
        self._seen_s = -inf
        self.looked_s = -inf  # the time of the frame that the objects come from
        self.few_frames = True  # so few that each has time for everything

    def may_scan_part(self, time_s: float) -> bool:
        return time_s - self.looked_s < LOOK_EVERY_S and self._focus.is_narrow and takes_parts(self._detector.runtime)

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
            people, self._waiting = people_in(found), (frame, found)
        else:
            people = detector.scan(frame, suspicions(faintest, inf), self._focus.area(moved))
        self._focus.note(people, frame.depth_mm.shape, anew=looking)
        if self.few_frames:  # the next one is too long in coming
            self.catch_up()
        return best_first(self._plausible(map(self._as_judged, people)) + self._objects)

    def _plausible(self, people: Iterable[Detection]) -> Detections:
        return [person for person in people if person.score >= self._thresholds[PERSON]]

    def _as_judged(self, person: Detection) -> Detection:
        if not is_doubtful(person) or not (verdict := self._last_judged.recall(person)):
            return person
        log_odds, earlier_score = verdict
        if abs(person.score - earlier_score) > SAME_HEAD_WITHIN_SCORE:
            return person
        # What made up for a low score must not be added in full to a higher one.
        risen = (person.score - earlier_score) / SCORE_PER_LOG_ODDS
        return rescored(person, log_odds - max(0, min(risen, log_odds)))

    def catch_up(self) -> None:
        """Takes the close-ups that are due. They would delay a frame's people by as long again."""
        close_ups = self._detector.close_ups
        if not self._waiting or not close_ups:
            return
        (frame, found), self._waiting = self._waiting, None
        people, time_s = people_in(found), frame.time_s
        heads = doubtful(people) if close_ups.judges_heads else []
        suspects = likeliest(objects_in(found), self._plausible(people), MOST_OBJECTS)
        on_heads, head_rows = self._on_heads.roll_call(heads, time_s, MOST_HEAD_LOOKS)
        on_objects, object_rows = self._on_objects.roll_call(suspects, time_s, MOST_OBJECT_LOOKS)
        unjudged = [heads[row] for row in head_rows]
        glances = close_ups.glance(frame, unjudged + [suspects[row] for row in object_rows])
        log_odds = self._detector.head_log_odds(frame, unjudged, glances[: len(unjudged)], magnified=1)
        for row, odds in zip(head_rows, log_odds, strict=True):
            on_heads[row] = odds, heads[row].score
            self._on_heads.note(heads[row], on_heads[row], time_s)
        for row, glance in zip(object_rows, glances[len(unjudged) :], strict=True):
            on_objects[row] = glance
            self._on_objects.note(suspects[row], glance, time_s)
        self._last_judged.forget(inf)
        for head, verdict in zip(heads, on_heads, strict=True):
            self._last_judged.note(head, verdict, time_s)
        looks = [(suspect, glance) for suspect, glance in zip(suspects, on_objects, strict=True) if glance]
        self._objects, self.looked_s = named(frame, looks, self._thresholds), time_s
