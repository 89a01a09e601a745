"""Training examples for close-ups: windows round what the first network suspects, rightly or wrongly."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from edge_daemon.classes import CLASSES
from edge_daemon.frames import DepthFrame, Intrinsics
from edge_daemon.inference.close_ups import MOST_LOOKS, SIDE_PX, SUSPICION, Window, windows
from edge_daemon.inference.detector import Detector
from edge_daemon.training.evaluation import overlaps
from edge_daemon.training.labels import Example
from edge_daemon.training.simulator.geometry import Rng, chance
from edge_daemon.training.stream import augmented

SHIFT_PX = 3
CUT_PX = SIDE_PX + 2 * SHIFT_PX
ON_OBJECT_IOU, OFF_OBJECT_IOU = 0.2, 0.12
CONFIDENT = 0.33  # every false suspicion from this score up is kept, and a share of the many weaker ones
EASY_SHARE = 0.4  # kept of plain backpacks and boxes, and of objects too hidden to demand


def _framed(scene: Example, window: Window, number: int | None) -> Example:
    focal_px, middle = scene.intrinsics.fx / window.step_x, (CUT_PX - 1) / 2
    lens = Intrinsics(focal_px, focal_px, middle, middle)
    example = Example(window.cut(scene.depth_mm, CUT_PX), lens, [], None, scene.overhead)
    if number is None:
        return example
    x, y = 1 / window.step_x, 1 / window.step_y
    label = scene.labels[number].mapped(x, y, middle - window.x * x, middle - window.y * y)
    if scene.owners is None:
        return replace(example, labels=[label])
    own = window.cut((scene.owners == number).astype(np.uint16), CUT_PX)
    return replace(example, labels=[label], owners=own.astype(np.int16) - 1)


def _close_ups(rng: Rng, scene: Example, detector: Detector) -> Iterator[Example]:
    suspicion = np.array([np.inf if name == "person" else SUSPICION for name in CLASSES], np.float32)
    found = detector.scan(DepthFrame(scene.depth_mm, scene.intrinsics, 0), suspicion)[:MOST_LOOKS]
    objects = [number for number, label in enumerate(scene.labels) if label.label != "person"]
    ious = overlaps(found.boxes, np.array([scene.labels[number].box for number in objects], np.float32).reshape(-1, 4))
    if not len(found):  # a network that has learned nothing yet must not starve this one
        yield _framed(scene, Window(scene.intrinsics.cx, scene.intrinsics.cy, 1, 1), None)
    for window, score, row in zip(windows(found, scene.intrinsics), found.scores.tolist(), ious, strict=True):
        if row.max(initial=0) > ON_OBJECT_IOU:
            label = scene.labels[number := objects[row.argmax()]]
            easy = label.difficult or (label.label in ("backpack", "box") and score > 0.6)
            if not easy or chance(rng, EASY_SHARE):
                yield _framed(scene, window, number)
        elif row.max(initial=0) < OFF_OBJECT_IOU and chance(rng, (score / CONFIDENT) ** 2):
            yield _framed(scene, window, None)


@dataclass
class CloseUpSource:
    """Draws one window at a time."""

    scenes: Callable[[Rng], Example]
    detector: Detector
    _waiting: list[Example] = field(default_factory=list)

    def __call__(self, rng: Rng) -> Example:
        while not self._waiting:
            self._waiting += _close_ups(rng, self.scenes(rng), self.detector)
        return self._waiting.pop()


def varied(rng: Rng, example: Example) -> Example:
    """Shifted and flipped. A view from above may also be turned."""
    left, top = (int(share * (2 * SHIFT_PX + 1)) for share in rng.random(2))
    part = np.s_[top : top + SIDE_PX, left : left + SIDE_PX]
    depth_mm, owners = example.depth_mm[part], None if example.owners is None else example.owners[part]
    labels = [label.mapped(1, 1, -left, -top) for label in example.labels]
    if example.overhead and chance(rng, 0.5):
        depth_mm, owners = depth_mm.T, None if owners is None else owners.T
        labels = [replace(label, box=(label.box[1], label.box[0], label.box[3], label.box[2])) for label in labels]
    return augmented(rng, Example(depth_mm, example.intrinsics, labels, owners, example.overhead))
