"""Training examples for close-ups: windows round what the first network suspects, rightly or wrongly."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import cos, pi, sin
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_daemon.detections import Detection, Detections, objects_in, people_in
from edge_daemon.frames import Array, DepthFrame, Intrinsics
from edge_daemon.inference.close_ups import FAINTEST_HEAD, MOST_LOOKS, PLAIN_HEAD, Window, suspicions, window_round
from edge_daemon.inference.detector import Detector
from edge_daemon.training.evaluation import boxes_of, overlaps, person_closeness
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


def surroundings(scene: Example, window: Window, surroundings_px: int = SURROUNDINGS_PX) -> Example:
    """Keeps whole pixels of the scene, so that `varied` is the only one to resample them."""
    stride = max(1, int(window.step_x + 0.2))
    side_px = round(surroundings_px * window.step_x / stride / 2) * 2 + 1
    window = Window(round(window.x), round(window.y), stride, stride * window.step_y / window.step_x)
    focal_px, middle = scene.intrinsics.fx / stride, (side_px - 1) / 2
    x, y = 1 / window.step_x, 1 / window.step_y
    owners = (
        None if scene.owners is None else window.cut((scene.owners + 1).view(np.uint16), side_px).view(np.int16) - 1
    )
    return replace(
        scene,
        depth_mm=window.cut(scene.depth_mm, side_px),
        intrinsics=Intrinsics(focal_px, focal_px, middle, middle),
        labels=[label.mapped(x, y, middle - window.x * x, middle - window.y * y) for label in scene.labels],
        owners=owners,
    )


def _only(scene: Example, number: int | None) -> Example:
    """With that label alone, or with none."""
    owners = None if scene.owners is None or number is None else (scene.owners == number).astype(np.int16) - 1
    return replace(scene, labels=[] if number is None else [scene.labels[number]], owners=owners)


def chosen_heads(rng: Rng, scene: Example, found: Detections) -> Iterator[tuple[Detection, int | None]]:
    """Each with its label's number. Chosen by score alone, which keeps the odds. A repeat is false."""
    people = [number for number, label in enumerate(scene.labels) if label.label == "person"]
    closeness = person_closeness(found, [scene.labels[number] for number in people])
    for head, near in zip(found, closeness, strict=True):
        number = people[near.argmax()] if near.max(initial=0) > 0 else None
        wanted = number is None or not scene.labels[number].difficult
        if wanted and number is not None:
            closeness[:, near.argmax()] = 0
        if wanted and chance(rng, PLAIN_HEAD_SHARE if head.score > PLAIN_HEAD else (head.score / CONFIDENT_HEAD) ** 4):
            yield head, number


def _head_close_ups(rng: Rng, scene: Example, found: Detections) -> Iterator[Example]:
    for head, number in chosen_heads(rng, scene, found):
        yield replace(surroundings(_only(scene, number), window_round(head, scene.intrinsics)), head_score=head.score)


def _object_close_ups(rng: Rng, scene: Example, found: Detections) -> Iterator[Example]:
    objects = [number for number, label in enumerate(scene.labels) if label.label != "person"]
    ious = overlaps(boxes_of(found), boxes_of([scene.labels[number] for number in objects]))
    if not found:  # a network that has learned nothing yet must not starve this one
        yield surroundings(_only(scene, None), Window(scene.intrinsics.cx, scene.intrinsics.cy, 1, 1))
    for suspect, row in zip(found, ious, strict=True):
        window, score = window_round(suspect, scene.intrinsics), suspect.score
        if row.max(initial=0) > ON_OBJECT_IOU:
            label = scene.labels[number := objects[row.argmax()]]
            easy = label.difficult or (label.label in ("backpack", "box") and score > 0.6)
            if not easy or chance(rng, EASY_SHARE):
                yield surroundings(_only(scene, number), window)
        elif row.max(initial=0) < OFF_OBJECT_IOU and chance(rng, (score / CONFIDENT) ** 2):
            yield surroundings(_only(scene, None), window)


@dataclass
class CloseUpSource:
    """Draws one window at a time."""

    scenes: Callable[[Rng], Example]
    detector: Detector
    _waiting: list[Example] = field(default_factory=list)

    def __call__(self, rng: Rng) -> Example:
        while not self._waiting:
            scene = self.scenes(rng)
            self._waiting += self._windows(rng, scene, DepthFrame(scene.depth_mm, scene.intrinsics, 0))
        return self._waiting.pop()

    def _windows(self, rng: Rng, scene: Example, frame: DepthFrame) -> Iterator[Example]:
        found = self.detector.scan(frame, suspicions(FAINTEST_HEAD))
        yield from _object_close_ups(rng, scene, objects_in(found)[:MOST_LOOKS])
        yield from _head_close_ups(rng, scene, people_in(found)[:MOST_LOOKS])


def _outline(example: Example) -> Array | None:
    """Points round the object, from which its box follows at any angle. None if they are not all known."""
    if example.owners is None or not all(0 < side < len(example.owners) - 1 for side in example.labels[0].box):
        return None
    pixels = cv2.findNonZero((example.owners == 0).view(np.uint8))
    return None if pixels is None else cv2.convexHull(pixels).reshape(-1, 2).astype(float)


def varied(rng: Rng, example: Example, side_px: int, surroundings_px: int = SURROUNDINGS_PX) -> Example:
    """A window from its surroundings, shifted, zoomed, flipped and turned: all the way round, if seen from above."""
    boxed = example.labels and example.head_score is None
    outline = _outline(example) if boxed else None
    if boxed and outline is None:
        angle = example.overhead * int(rng.integers(4)) * pi / 2
    else:
        angle = rng.uniform(0, 2 * pi) if example.overhead else rng.normal(0, WALL_ROLL)
    turn = np.array([[cos(angle), sin(angle)], [-sin(angle), cos(angle)]])
    zoom = surroundings_px / len(example.depth_mm) * rng.lognormal(0, ZOOM)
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
        labels.append(
            replace(label, box=(left, top, right, bottom), head=head, head_radius_px=zoom * label.head_radius_px)
        )
    lens = Intrinsics(example.intrinsics.fx * zoom, example.intrinsics.fy * zoom, middle, middle)
    owners = None if example.owners is None else resampled(example.owners, -1)
    depth_mm = resampled(example.depth_mm, 0)
    return augmented(rng, replace(example, depth_mm=depth_mm, intrinsics=lens, labels=labels, owners=owners))
