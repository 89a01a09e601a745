"""A second network takes a close look at the objects that the first one suspects, and the heads it doubts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_daemon.classes import CLASSES, PERSON
from edge_daemon.detections import Detections
from edge_daemon.frames import DepthFrame, DepthImage, Floats, Intrinsics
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
    def at(cls, x: float, y: float, step_rad: float, lens: Intrinsics, mirrored: bool) -> "Window":
        return cls(x, y, (-step_rad if mirrored else step_rad) * lens.fx, step_rad * lens.fy)

    def cut(self, image: DepthImage, side_px: int) -> DepthImage:
        half = (side_px - 1) / 2
        rows = [self.step_x, 0, self.x - half * self.step_x], [0, self.step_y, self.y - half * self.step_y]
        picking = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(image, np.array(rows), (side_px, side_px), flags=picking))


def suspicions(people: float = np.inf, objects: float = SUSPICION) -> Floats:
    """The first network's thresholds."""
    return np.array([people if name == "person" else objects for name in CLASSES], np.float32)


def windows(suspects: Detections, lens: Intrinsics, mirrored: bool = False) -> list[Window]:
    found = []
    columns = suspects.labels, suspects.boxes, suspects.heads, suspects.positions_m[:, 2]
    for label, (left, top, right, bottom), (x, y), depth_m in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        depth_m = depth_m if depth_m > 0 else UNKNOWN_DEPTH_M
        if label == PERSON:
            step = HEAD_STEP_M / depth_m
        else:
            x, y, span = (left + right) / 2, (top + bottom) / 2, max((right - left) / lens.fx, (bottom - top) / lens.fy)
            step = max(FINEST_STEP_M / depth_m, span / BOX_SPAN_PX)
        found.append(Window.at(x, y, step, lens, mirrored))
    return found


def squared_gaps(places: Floats, others: Floats) -> Floats:
    return np.asarray(np.square(places[:, None] - others).sum(axis=2))


def likeliest(suspects: Detections, heads_m: Floats, looks: int) -> Detections:
    """What is near a person comes first, so that cluttered desks cannot crowd out what is carried."""
    near = (squared_gaps(suspects.positions_m, heads_m) < CARRIED_WITHIN_M**2).any(axis=1)
    return suspects[np.argsort(~near, kind="stable")[:looks]]


def _boxed(frame: DepthFrame, objects: Detections, boxes: Floats) -> Detections:
    return replace(objects, boxes=boxes, positions_m=locate(frame, boxes, objects.heads))


def doubtful(people: Detections) -> NDArray[np.intp]:
    """Their rows, the most doubtful first."""
    rows = np.flatnonzero((people.scores >= FAINTEST_HEAD) & (people.scores < PLAIN_HEAD))
    return rows[np.abs(people.scores[rows] - EVEN_ODDS).argsort()]


def rescored(people: Detections, rows: NDArray[np.intp], log_odds: Floats) -> Detections:
    scores = people.scores.copy()
    scores[rows] = (scores[rows] + SCORE_PER_LOG_ODDS * log_odds).clip(0, PLAIN_HEAD)
    return replace(people, scores=scores)[np.argsort(-scores, kind="stable")]


def named(frame: DepthFrame, suspects: Detections, chances: Floats, boxes: Floats, thresholds: Floats) -> Detections:
    """The objects that reach their thresholds, by what close-ups made of each suspect."""
    scores = chances**SECOND_SAY * suspects.scores[:, None] ** (1 - SECOND_SAY)
    rows, kinds = np.nonzero(scores >= thresholds[1:])  # people come first among the classes
    if not len(rows):
        return Detections.empty()
    scores, boxes, labels = scores[rows, kinds], boxes[rows], kinds + 1
    rivals = np.ones(len(rows), bool)
    rivals[unsuppressed(boxes, scores, np.zeros_like(rows))] = False
    scores[rivals] *= RIVAL_SHARE
    kept = unsuppressed(boxes, scores, labels)
    kept = kept[scores[kept] >= thresholds[labels[kept]]]
    return _boxed(frame, replace(suspects[rows[kept]], labels=labels[kept], scores=scores[kept]), boxes[kept])


class CloseUps:
    """The windows are too few and small to gain from a GPU, so this always runs on the CPU."""

    def __init__(self, path: Path, graph: bytes) -> None:
        self.runtime = OnnxRuntime(path, graph=graph)
        self.judges_heads = len(self.runtime.output_names) > 2
        self._inputs = np.empty((MOST_LOOKS, *self.runtime.input_shape), np.float32)

    def faintest_head(self, threshold: float) -> float:
        """The first network's lowest score that matters, if people must reach `threshold` in the end."""
        return min(threshold, FAINTEST_HEAD) if self.judges_heads else threshold

    def _look(self, frame: DepthFrame, framed: list[Window], heads: bool = False) -> Sequence[Floats]:
        inputs = self._inputs[: len(framed)]
        for window, out in zip(framed, inputs, strict=True):
            close_up(window.cut(frame.depth_mm, out.shape[-1]), frame.intrinsics.fy / window.step_y, out, heads)
        return self.runtime.run(inputs)

    def log_odds(self, frame: DepthFrame, heads: Detections, mirrored: bool = False) -> Floats:
        """What to add to the first network's."""
        return self._look(frame, windows(heads, frame.intrinsics, mirrored), heads=True)[2]

    def glance(self, frame: DepthFrame, suspects: Detections, mirrored: bool = False) -> tuple[Floats, Floats]:
        """Each suspect's chance of being each class of object, and its box."""
        framed = windows(suspects, frame.intrinsics, mirrored)
        chances, sides, *_ = self._look(frame, framed)
        centres, steps = np.array(framed, np.float32).reshape(-1, 2, 1, 2).swapaxes(0, 1)
        last_pixel = np.array(frame.depth_mm.shape[::-1], np.float32) - 1
        corners = (sides.reshape(-1, 2, 2) * steps + centres).clip(0, last_pixel)
        return chances, np.sort(corners, axis=1).reshape(-1, 4)

    def review(self, frame: DepthFrame, suspects: Detections, thresholds: Floats) -> Detections:
        """A second look, mirrored and centred, helps a lone frame. It would add nothing to a track's votes."""
        if not len(suspects):
            return suspects
        chances, boxes = self.glance(frame, suspects)
        if len(again := np.flatnonzero(chances.max(axis=1) > PROMISING)):
            more_chances, more_boxes = self.glance(frame, _boxed(frame, suspects[again], boxes[again]), mirrored=True)
            chances[again], boxes[again] = (chances[again] + more_chances) / 2, (boxes[again] + more_boxes) / 2
        return named(frame, suspects, chances, boxes, thresholds)
