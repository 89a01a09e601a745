"""Training examples for close-ups: windows round what the first network suspects, rightly or wrongly."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import cos, pi, sin
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_daemon.classes import PERSON
from edge_daemon.detections import Detections
from edge_daemon.frames import Array, DepthFrame, Intrinsics
from edge_daemon.inference.close_ups import FAINTEST_HEAD, MOST_LOOKS, PLAIN_HEAD, Window, suspicions, windows
from edge_daemon.inference.detector import Detector
from edge_daemon.training.evaluation import overlaps, person_closeness
from edge_daemon.training.labels import Example
from edge_daemon.training.simulator.geometry import Rng, chance
from edge_daemon.training.stream import augmented

SURROUNDINGS_PX = 96  # of a window's own pixels: room to turn, zoom and shift it
SHIFT_PX, HEAD_SHIFT_PX, ZOOM, WALL_ROLL = 2, 0.7, 0.08, 0.1  # standard deviations
ON_OBJECT_IOU, OFF_OBJECT_IOU = 0.2, 0.12
CONFIDENT, CONFIDENT_HEAD = (
    0.55,
    0.38,
)  # every suspicion from this score up is kept, and a share of the many weaker ones
EASY_SHARE = 0.35  # kept of plain backpacks and boxes, and of objects too hidden to demand
PLAIN_HEAD_SHARE = 0.1


def _surroundings(scene: Example, window: Window, number: int | None) -> Example:
    """Keeps whole pixels of the scene, so that `varied` is the only one to resample them."""
    stride = max(1, int(window.step_x + 0.2))
    side_px = round(SURROUNDINGS_PX * window.step_x / stride / 2) * 2 + 1
    window = Window(round(window.x), round(window.y), stride, stride * window.step_y / window.step_x)
    focal_px, middle = scene.intrinsics.fx / stride, (side_px - 1) / 2
    lens = Intrinsics(focal_px, focal_px, middle, middle)
    example = Example(window.cut(scene.depth_mm, side_px), lens, [], None, scene.overhead)
    if number is None:
        return example
    x, y = 1 / window.step_x, 1 / window.step_y
    label = scene.labels[number].mapped(x, y, middle - window.x * x, middle - window.y * y)
    if scene.owners is None:
        return replace(example, labels=[label])
    own = window.cut((scene.owners == number).astype(np.uint16), side_px)
    return replace(example, labels=[label], owners=own.astype(np.int16) - 1)


def _head_close_ups(rng: Rng, scene: Example, found: Detections) -> Iterator[Example]:
    """Chosen by score alone, so that the odds at each score stay as they are in service. A repeat is false."""
    people = [number for number, label in enumerate(scene.labels) if label.label == "person"]
    closeness = person_closeness(found, [scene.labels[number] for number in people])
    for window, score, row in zip(windows(found, scene.intrinsics), found.scores.tolist(), closeness, strict=True):
        number = people[row.argmax()] if row.max(initial=0) > 0 else None
        wanted = number is None or not scene.labels[number].difficult
        if wanted and number is not None:
            closeness[:, row.argmax()] = 0
        if wanted and chance(rng, PLAIN_HEAD_SHARE if score > PLAIN_HEAD else (score / CONFIDENT_HEAD) ** 4):
            yield replace(_surroundings(scene, window, number), head_score=score)


def _object_close_ups(rng: Rng, scene: Example, found: Detections) -> Iterator[Example]:
    objects = [number for number, label in enumerate(scene.labels) if label.label != "person"]
    ious = overlaps(found.boxes, np.array([scene.labels[number].box for number in objects], np.float32).reshape(-1, 4))
    if not len(found):  # a network that has learned nothing yet must not starve this one
        yield _surroundings(scene, Window(scene.intrinsics.cx, scene.intrinsics.cy, 1, 1), None)
    for window, score, row in zip(windows(found, scene.intrinsics), found.scores.tolist(), ious, strict=True):
        if row.max(initial=0) > ON_OBJECT_IOU:
            label = scene.labels[number := objects[row.argmax()]]
            easy = label.difficult or (label.label in ("backpack", "box") and score > 0.6)
            if not easy or chance(rng, EASY_SHARE):
                yield _surroundings(scene, window, number)
        elif row.max(initial=0) < OFF_OBJECT_IOU and chance(rng, (score / CONFIDENT) ** 2):
            yield _surroundings(scene, window, None)


@dataclass
class CloseUpSource:
    """Draws one window at a time."""

    scenes: Callable[[Rng], Example]
    detector: Detector
    _waiting: list[Example] = field(default_factory=list)

    def __call__(self, rng: Rng) -> Example:
        while not self._waiting:
            scene = self.scenes(rng)
            found = self.detector.scan(DepthFrame(scene.depth_mm, scene.intrinsics, 0), suspicions(FAINTEST_HEAD))
            self._waiting += _object_close_ups(rng, scene, found[found.labels != PERSON][:MOST_LOOKS])
            self._waiting += _head_close_ups(rng, scene, found[found.labels == PERSON][:MOST_LOOKS])
        return self._waiting.pop()


def _outline(example: Example) -> Array | None:
    """Points round the object, from which its box follows at any angle. None if they are not all known."""
    if example.owners is None or not all(0 < side < len(example.owners) - 1 for side in example.labels[0].box):
        return None
    pixels = cv2.findNonZero((example.owners == 0).view(np.uint8))
    return None if pixels is None else cv2.convexHull(pixels).reshape(-1, 2).astype(float)


def varied(rng: Rng, example: Example, side_px: int) -> Example:
    """A window from its surroundings, shifted, zoomed, flipped and turned: all the way round, if seen from above."""
    boxed = example.labels and example.head_score is None
    outline = _outline(example) if boxed else None
    if boxed and outline is None:
        angle = example.overhead * int(rng.integers(4)) * pi / 2
    else:
        angle = rng.uniform(0, 2 * pi) if example.overhead else rng.normal(0, WALL_ROLL)
    turn = np.array([[cos(angle), sin(angle)], [-sin(angle), cos(angle)]])
    zoom = SURROUNDINGS_PX / len(example.depth_mm) * rng.lognormal(0, ZOOM)
    if outline is not None:  # a box grows and shrinks as its object turns, and so would the window
        zoom *= ((np.ptp(outline, axis=0).max() + 10) / (np.ptp(outline @ turn.T, axis=0).max() + 10)) ** 0.7
    middle = (side_px - 1) / 2
    shift = (
        middle
        + rng.normal(0, SHIFT_PX if example.head_score is None else HEAD_SHIFT_PX, 2)
        - zoom * turn @ (example.intrinsics.cx, example.intrinsics.cy)
    )
    mapping = np.column_stack([zoom * turn, shift])

    def resampled(image: NDArray[Any], outside: int) -> NDArray[Any]:
        size = side_px, side_px
        return np.asarray(cv2.warpAffine(image, mapping, size, flags=cv2.INTER_NEAREST, borderValue=(outside,)))

    labels = []
    for label in example.labels:
        points = (np.reshape(label.box, (2, 2)) if outline is None else outline) @ mapping[:, :2].T + shift
        half_px = 0 if outline is None else zoom / 2
        left, top, right, bottom = np.r_[points.min(axis=0) - half_px, points.max(axis=0) + half_px].tolist()
        head = label.head and tuple(mapping @ (*label.head, 1))
        labels.append(replace(label, box=(left, top, right, bottom), head=head))
    lens = Intrinsics(example.intrinsics.fx * zoom, example.intrinsics.fy * zoom, middle, middle)
    owners = None if example.owners is None else resampled(example.owners, -1)
    depth_mm = resampled(example.depth_mm, 0)
    return augmented(rng, replace(example, depth_mm=depth_mm, intrinsics=lens, labels=labels, owners=owners))
