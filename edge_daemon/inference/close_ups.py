"""A second network takes a close look at the objects that the first one suspects, and the heads it doubts."""

from collections.abc import Iterable, Sequence
from math import dist, inf
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edge_daemon.classes import CARRIED, PERSON
from edge_daemon.detections import NO_HEAD, Box, Detection, Detections, Point
from edge_daemon.frames import DepthFrame, DepthImage, Intrinsics
from edge_daemon.inference.decoders import unsuppressed
from edge_daemon.inference.positions import locate
from edge_daemon.inference.preprocess import close_up
from edge_daemon.inference.runtimes import OnnxRuntime

FINEST_STEP_M = 0.45 / 48  # a window still shows the hand and forearm behind a cup
BOX_SPAN_PX = 32  # of a suspect's longer side. The rest of the window is margin, since first boxes are often too short
HEAD_STEP_M = 0.02  # a window shows the body under a head, and whoever stands beside it
UNKNOWN_DEPTH_M = 2.5
SUSPICION = 0.08  # the first network's score that earns a close look
MOST_LOOKS = 64  # at objects, or at heads, in one frame
PROMISING = 0.08  # the chance that earns a second look
RIVAL_SHARE = 0.7  # of its score that an object's other possible class keeps
CARRIED_WITHIN_M = 1.4  # of the head
SECOND_SAY = 0.7  # its weight in a score, beside the first network's
FAINTEST_HEAD, PLAIN_HEAD = 0.2, 0.8  # the first network's scores between which a head is in doubt
EVEN_ODDS = 0.55  # the first network's score at which a head is as likely as not
LOG_ODDS_PER_SCORE = 10
HEAD_SAY = 0.6  # the share of a close-up's evidence that counts. More gains nothing, and trusts simulation further
SCORE_PER_LOG_ODDS = HEAD_SAY / LOG_ODDS_PER_SCORE


class Window(NamedTuple):
    """A square of the view, in the frame's pixels."""

    x: float
    y: float
    step_x: float  # from one of the window's pixels to the next
    step_y: float

    @classmethod
    def at(cls, middle: Point, step_rad: float, lens: Intrinsics, mirrored: bool) -> "Window":
        return cls(middle[0], middle[1], (-step_rad if mirrored else step_rad) * lens.fx, step_rad * lens.fy)

    def cut(self, image: DepthImage, side_px: int) -> DepthImage:
        half = (side_px - 1) / 2
        rows = [self.step_x, 0, self.x - half * self.step_x], [0, self.step_y, self.y - half * self.step_y]
        picking = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(image, np.array(rows), (side_px, side_px), flags=picking))

    def box_in(self, sides: Box, frame: DepthFrame) -> Box:
        """The frame's box for one whose sides are measured from this window's middle."""
        height, width = frame.depth_mm.shape
        left, right = sorted(min(max(self.x + side * self.step_x, 0), width - 1) for side in sides[::2])
        top, bottom = sorted(min(max(self.y + side * self.step_y, 0), height - 1) for side in sides[1::2])
        return left, top, right, bottom


class Glance(NamedTuple):
    """What a close-up makes of a suspect."""

    chances: Sequence[float]  # of each carried class, for an object
    box: Box  # likewise
    log_odds: float = 0  # to add to the first network's, for a head


def suspicions(people: float = inf, objects: float = SUSPICION) -> list[float]:
    """The first network's thresholds."""
    return [people] + [objects] * len(CARRIED)


def depth_m_of(suspect: Detection) -> float:
    return suspect.position_m[2] if suspect.position_m[2] > 0 else UNKNOWN_DEPTH_M


def window_round(suspect: Detection, lens: Intrinsics, mirrored: bool = False) -> Window:
    if suspect.label == PERSON:
        return Window.at(suspect.head, HEAD_STEP_M / depth_m_of(suspect), lens, mirrored)
    left, top, right, bottom = suspect.box
    span = max((right - left) / lens.fx, (bottom - top) / lens.fy)
    step = max(FINEST_STEP_M / depth_m_of(suspect), span / BOX_SPAN_PX)
    return Window.at(((left + right) / 2, (top + bottom) / 2), step, lens, mirrored)


def likeliest(suspects: Detections, people: Detections, looks: int) -> Detections:
    """What is near a person comes first, so that cluttered desks cannot crowd out what is carried."""

    def is_alone(suspect: Detection) -> bool:
        return not any(dist(suspect.position_m, person.position_m) < CARRIED_WITHIN_M for person in people)

    return sorted(suspects, key=is_alone)[:looks]


def _boxed(frame: DepthFrame, label: int, score: float, box: Box) -> Detection:
    return Detection(label, score, box, NO_HEAD, locate(frame, box, NO_HEAD))


def is_doubtful(person: Detection) -> bool:
    return FAINTEST_HEAD <= person.score < PLAIN_HEAD


def doubtful(people: Detections) -> Detections:
    """The most doubtful come first."""
    return sorted(filter(is_doubtful, people), key=lambda person: abs(person.score - EVEN_ODDS))


def rescored(person: Detection, log_odds: float) -> Detection:
    return person.scored(min(max(person.score + SCORE_PER_LOG_ODDS * log_odds, 0), PLAIN_HEAD))


def named(frame: DepthFrame, looks: Iterable[tuple[Detection, Glance]], thresholds: Sequence[float]) -> Detections:
    """The objects that reach their thresholds, by what close-ups made of each suspect."""
    likely = [
        (label, score, glance.box)
        for suspect, glance in looks
        for label, chance in enumerate(glance.chances, 1)  # people come first among the classes
        if (score := chance**SECOND_SAY * suspect.score ** (1 - SECOND_SAY)) >= thresholds[label]
    ]
    if not likely:
        return []
    labels, scores, boxes = map(list, zip(*likely, strict=True))
    unrivalled = set(unsuppressed(boxes, scores, [0] * len(boxes)))
    scores = [score if row in unrivalled else score * RIVAL_SHARE for row, score in enumerate(scores)]
    kept = [row for row in unsuppressed(boxes, scores, labels) if scores[row] >= thresholds[labels[row]]]
    return [_boxed(frame, labels[row], scores[row], boxes[row]) for row in kept]


class CloseUps:
    """The windows are too few and small to gain from a GPU, so this always runs on the CPU."""

    def __init__(self, path: Path, graph: bytes) -> None:
        self.runtime = OnnxRuntime(path, graph=graph)
        self.judges_heads = len(self.runtime.output_names) > 2
        self._inputs = np.empty((MOST_LOOKS, *self.runtime.input_shape), np.float32)

    def faintest_head(self, threshold: float) -> float:
        """The first network's lowest score that matters, if people must reach `threshold` in the end."""
        return min(threshold, FAINTEST_HEAD) if self.judges_heads else threshold

    def glance(self, frame: DepthFrame, suspects: Detections, mirrored: bool = False) -> list[Glance]:
        """At objects and heads alike, in one run."""
        if not suspects:
            return []
        framed = [window_round(suspect, frame.intrinsics, mirrored) for suspect in suspects]
        inputs = self._inputs[: len(framed)]
        for suspect, window, out in zip(suspects, framed, inputs, strict=True):
            depth_mm = window.cut(frame.depth_mm, out.shape[-1])
            close_up(depth_mm, frame.intrinsics.fy / window.step_y, out, head=suspect.label == PERSON)
        chances, sides, *on_heads = (output.tolist() for output in self.runtime.run(inputs))
        return [
            Glance(chances[row], window.box_in(sides[row], frame), on_heads[0][row] if on_heads else 0)
            for row, window in enumerate(framed)
        ]

    def review(self, frame: DepthFrame, suspects: Detections, thresholds: Sequence[float]) -> Detections:
        """A second look, mirrored and centred, helps a lone frame. It would add nothing to a track's votes."""
        glances = self.glance(frame, suspects)
        again = [row for row, glance in enumerate(glances) if max(glance.chances) > PROMISING]
        centred = [_boxed(frame, suspects[row].label, suspects[row].score, glances[row].box) for row in again]
        for row, second in zip(again, self.glance(frame, centred, mirrored=True), strict=True):
            chances = np.mean([glances[row].chances, second.chances], axis=0).tolist()
            glances[row] = Glance(chances, np.mean([glances[row].box, second.box], axis=0).tolist())
        return named(frame, zip(suspects, glances, strict=True), thresholds)
