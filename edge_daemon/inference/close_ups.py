"""A second network takes a close look at the objects that the first one suspects, and the heads it doubts."""

from base64 import b64decode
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
from edge_daemon.inference.runtimes import OnnxRuntime, metadata

CLOSE_UP_KEY = "edge_daemon.close_up"
FINEST_STEP_M = 0.45 / 48  # a window still shows the hand and forearm behind a cup
BOX_SPAN_PX = 32  # of a suspect's longer side. The rest of the window is margin, since first boxes are often too short
HEAD_STEP_M = 0.02  # a window shows the body under a head, and whoever stands beside it
UNKNOWN_DEPTH_M = 2.5
SUSPICION = 0.08  # the first network's score that earns a close look
MOST_LOOKS = 64  # objects in one frame
PROMISING = 0.08  # the chance that earns a second look
RIVAL_SHARE = 0.7  # of its score that an object's other possible class keeps
CARRIED_WITHIN_M = 1.4  # of the head
SECOND_SAY = 0.7  # its weight in a score, beside the first network's
FAINTEST_HEAD, PLAIN_HEAD = 0.25, 0.8  # the first network's scores between which a head is in doubt
MOST_HEAD_LOOKS = 4
SAME_HEAD_WITHIN_M = 0.25  # of where it was last judged
EVEN_ODDS = 0.55  # the first network's score at which a head is as likely as not
LOG_ODDS_PER_SCORE = 10
HEAD_SAY = 0.6  # the share of a close-up's evidence that counts. More gains nothing, and trusts simulation further


class Effort(NamedTuple):
    """What a frame's close-ups may cost."""

    looks: int = MOST_LOOKS  # how many objects
    suspicion: float = SUSPICION
    judges_anew: bool = True  # otherwise heads keep the verdicts of the last frame that did
    twice: bool = True  # a second look at each promising object helps a lone frame. It adds nothing to a track's votes


THOROUGH = Effort()


class Window(NamedTuple):
    """A square of the view, in the frame's pixels."""

    x: float
    y: float
    step_x: float  # from one of the window's pixels to the next
    step_y: float

    def cut(self, image: DepthImage, side_px: int) -> DepthImage:
        half = (side_px - 1) / 2
        rows = [self.step_x, 0, self.x - half * self.step_x], [0, self.step_y, self.y - half * self.step_y]
        picking = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(image, np.array(rows), (side_px, side_px), flags=picking))


def suspicions(people: float = np.inf, objects: float = SUSPICION) -> Floats:
    """The first network's thresholds."""
    return np.array([people if name == "person" else objects for name in CLASSES], np.float32)


def windows(suspects: Detections, lens: Intrinsics) -> list[Window]:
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
        found.append(Window(x, y, step * lens.fx, step * lens.fy))
    return found


def _within(places_m: Floats, others_m: Floats, reach_m: float) -> NDArray[np.bool_]:
    return np.asarray(np.square(places_m[:, None] - others_m).sum(axis=2) < reach_m**2)


def likeliest(suspects: Detections, heads_m: Floats, looks: int) -> Detections:
    """What is near a person comes first, so that cluttered desks cannot crowd out what is carried."""
    if len(suspects) <= looks:
        return suspects
    near = _within(suspects.positions_m, heads_m, CARRIED_WITHIN_M).any(axis=1)
    return suspects[np.argsort(~near, kind="stable")[:looks]]


def _boxed(frame: DepthFrame, objects: Detections, boxes: Floats) -> Detections:
    return replace(objects, boxes=boxes, positions_m=locate(frame, boxes, objects.heads))


def carried_graph(path: Path) -> bytes:
    """The close-up network that a model's file holds, if it holds one."""
    return b64decode(metadata(path).get(CLOSE_UP_KEY, ""))


class CloseUps:
    """The windows are too few and small to gain from a GPU, so this always runs on the CPU."""

    def __init__(self, path: Path, graph: bytes) -> None:
        self.graph, self.runtime = graph, OnnxRuntime(path, graph=graph)
        self._inputs = np.empty((MOST_LOOKS, *self.runtime.input_shape), np.float32)
        self._judged_m, self._verdicts = np.empty((0, 3), np.float32), np.empty(0, np.float32)

    @property
    def judges_heads(self) -> bool:
        return len(self.runtime.output_names) > 2

    def _look(self, frame: DepthFrame, framed: list[Window], heads: bool = False) -> Sequence[Floats]:
        inputs = self._inputs[: len(framed)]
        for window, out in zip(framed, inputs, strict=True):
            close_up(window.cut(frame.depth_mm, out.shape[-1]), frame.intrinsics.fy / window.step_y, out, heads)
        return self.runtime.run(inputs)

    def _chances_and_boxes(self, frame: DepthFrame, framed: list[Window]) -> tuple[Floats, Floats]:
        chances, sides, *_ = self._look(frame, framed)
        centres, steps = np.array(framed, np.float32).reshape(-1, 2, 1, 2).swapaxes(0, 1)
        last_pixel = np.array(frame.depth_mm.shape[::-1], np.float32) - 1
        corners = (sides.reshape(-1, 2, 2) * steps + centres).clip(0, last_pixel)
        return chances, np.sort(corners, axis=1).reshape(-1, 4)

    def judge_heads(self, frame: DepthFrame, people: Detections, anew: bool) -> Detections:
        """The same people, best first, with the most doubtful of them scored again."""
        rows = np.flatnonzero((people.scores >= FAINTEST_HEAD) & (people.scores < PLAIN_HEAD))
        if anew:
            rows = rows[np.abs(people.scores[rows] - EVEN_ODDS).argsort()[:MOST_HEAD_LOOKS]]
            self._judged_m = people.positions_m[rows]
        if not len(rows) or not len(self._judged_m):
            return people
        if anew:
            log_odds = self._verdicts = self._look(frame, windows(people[rows], frame.intrinsics), heads=True)[2]
        else:
            same = _within(people.positions_m[rows], self._judged_m, SAME_HEAD_WITHIN_M)
            log_odds = self._verdicts[same.argmax(axis=1)] * same.any(axis=1)
        scores = people.scores.copy()
        scores[rows] = (scores[rows] + HEAD_SAY / LOG_ODDS_PER_SCORE * log_odds).clip(0, PLAIN_HEAD)
        return replace(people, scores=scores)[np.argsort(-scores, kind="stable")]

    def review(self, frame: DepthFrame, suspects: Detections, thresholds: Floats, twice: bool) -> Detections:
        """The objects that reach their thresholds, named and boxed anew. A second look is mirrored and centred."""
        if not len(suspects):
            return suspects
        chances, boxes = self._chances_and_boxes(frame, windows(suspects, frame.intrinsics))
        if twice and len(again := np.flatnonzero(chances.max(axis=1) > PROMISING)):
            centred = windows(_boxed(frame, suspects[again], boxes[again]), frame.intrinsics)
            mirrored = [window._replace(step_x=-window.step_x) for window in centred]
            more_chances, more_boxes = self._chances_and_boxes(frame, mirrored)
            chances[again], boxes[again] = (chances[again] + more_chances) / 2, (boxes[again] + more_boxes) / 2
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
