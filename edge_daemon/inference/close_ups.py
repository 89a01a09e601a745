"""A second network takes a close look at each object that the first one suspects."""

from base64 import b64decode
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edge_daemon.classes import CLASSES
from edge_daemon.detections import Detections
from edge_daemon.frames import DepthFrame, DepthImage, Floats, Intrinsics
from edge_daemon.inference.decoders import unsuppressed
from edge_daemon.inference.positions import locate
from edge_daemon.inference.preprocess import close_up
from edge_daemon.inference.runtimes import OnnxRuntime, metadata

CLOSE_UP_KEY = "edge_daemon.close_up"
FINEST_STEP_M = 0.45 / 48  # a window still shows the hand and forearm behind a cup
BOX_SPAN_PX = 32  # of a suspect's longer side. The rest of the window is margin, since first boxes are often too short
UNKNOWN_DEPTH_M = 2.5
SUSPICION = 0.12  # the first network's score that earns a close look
MOST_LOOKS = 32  # in one frame
CARRIED_WITHIN_M = 1.4  # of the head
SECOND_SAY = 0.6  # its weight in a score, beside the first network's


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


def windows(objects: Detections, lens: Intrinsics) -> list[Window]:
    found, depths_m = [], objects.positions_m[:, 2].tolist()
    for (left, top, right, bottom), depth_m in zip(objects.boxes.tolist(), depths_m, strict=True):
        finest = FINEST_STEP_M / (depth_m if depth_m > 0 else UNKNOWN_DEPTH_M)
        step = max(finest, (right - left) / lens.fx / BOX_SPAN_PX, (bottom - top) / lens.fy / BOX_SPAN_PX)
        found.append(Window((left + right) / 2, (top + bottom) / 2, step * lens.fx, step * lens.fy))
    return found


def likeliest(suspects: Detections, heads_m: Floats, looks: int) -> Detections:
    """What is near a person comes first, so that cluttered desks cannot crowd out what is carried."""
    if len(suspects) <= looks:
        return suspects
    near = (np.square(suspects.positions_m[:, None] - heads_m).sum(axis=2) < CARRIED_WITHIN_M**2).any(axis=1)
    return suspects[np.argsort(~near, kind="stable")[:looks]]


def carried_graph(path: Path) -> bytes:
    """The close-up network that a model's file holds, if it holds one."""
    return b64decode(metadata(path).get(CLOSE_UP_KEY, ""))


class CloseUps:
    """The windows are too few and small to gain from a GPU, so this always runs on the CPU."""

    def __init__(self, path: Path, graph: bytes) -> None:
        self.graph, self.runtime = graph, OnnxRuntime(path, graph=graph)
        self._inputs = np.empty((MOST_LOOKS, *self.runtime.input_shape), np.float32)

    def review(self, frame: DepthFrame, suspects: Detections, thresholds: Floats) -> Detections:
        """Those of up to MOST_LOOKS suspects that reach their thresholds, named and boxed anew."""
        if not len(suspects):
            return suspects
        framed, inputs = windows(suspects, frame.intrinsics), self._inputs[: len(suspects)]
        for window, out in zip(framed, inputs, strict=False):
            close_up(window.cut(frame.depth_mm, out.shape[-1]), frame.intrinsics.fx / window.step_x, out)
        chances, sides = self.runtime.run(inputs)
        labels = chances.argmax(axis=1) + 1  # people come first among the classes
        scores = chances.max(axis=1) ** SECOND_SAY * suspects.scores ** (1 - SECOND_SAY)
        rows = (scores >= thresholds[labels]).nonzero()[0]
        if not len(rows):
            return Detections.empty()
        centres, steps = np.array(framed, np.float32).reshape(-1, 2, 1, 2).swapaxes(0, 1)
        last_pixel = np.array(frame.depth_mm.shape[::-1], np.float32) - 1
        corners = (sides.reshape(-1, 2, 2) * steps + centres).clip(0, last_pixel)
        boxes = np.sort(corners, axis=1).reshape(-1, 4)
        rows = rows[unsuppressed(boxes[rows], scores[rows], np.zeros_like(rows))]
        boxes, heads = boxes[rows], suspects.heads[rows]
        return Detections(labels[rows], scores[rows], boxes, heads, locate(frame, boxes, heads))
