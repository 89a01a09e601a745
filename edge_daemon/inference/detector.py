"""A model on a runtime: depth frames in, detections out."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from edge_daemon.bundled import SAMPLE_FRAME
from edge_daemon.classes import CLASSES, PERSON
from edge_daemon.config.settings import Settings
from edge_daemon.detections import Detections
from edge_daemon.errors import UserError
from edge_daemon.frames import KINECT2_INTRINSICS, DepthFrame, Floats
from edge_daemon.inference.close_ups import (
    MOST_LOOKS,
    CloseUps,
    doubtful,
    likeliest,
    rescored,
    suspicions,
)
from edge_daemon.inference.decoders import DECODERS
from edge_daemon.inference.description import EXTRAS, carried_graphs
from edge_daemon.inference.focus import EVERYWHERE, NOWHERE, Area, Part, takes_parts
from edge_daemon.inference.magnifier import Magnifier
from edge_daemon.inference.models import find_model
from edge_daemon.inference.portraits import Portraits
from edge_daemon.inference.positions import locate
from edge_daemon.inference.preprocess import PREPROCESSORS, shrink
from edge_daemon.inference.runtimes import OnnxRuntime, metadata
from edge_daemon.inference.selection import open_runtime
from edge_daemon.supervisor import Pulse, no_pulse

log = logging.getLogger(__name__)

SAME_HEAD_M = 0.12


def _without_twin_heads(found: Detections, focal_px: float) -> Detections:
    """A near head covers many cells and can raise two peaks."""
    if len(found) < 2:
        return found
    heads = found.heads.view(np.complex64)
    twins = np.abs(heads - heads.T) * found.positions_m[:, 2:] < SAME_HEAD_M * focal_px
    kept = np.ones(len(found), bool)
    for better, worse in zip(*(rows.tolist() for rows in twins.nonzero()), strict=True):
        if better < worse and kept[better]:
            kept[worse] = False
    return found if kept.all() else found[kept]


class Detector:
    def __init__(self, settings: Settings, pulse: Pulse = no_pulse, on_build: Callable[[], None] = no_pulse) -> None:
        cv2.setNumThreads(1)  # the pictures are too small to gain from more
        self.model = find_model(settings.engine)
        description = self._description = self.model.description
        self.thresholds = np.array([description.thresholds.get(name, 0.5) for name in CLASSES], np.float32)
        self._labels = np.array([CLASSES.index(name) for name in description.classes])
        self._inputs = np.empty((1, *description.input_shape), np.float32)
        sample = DepthFrame(cv2.imread(str(SAMPLE_FRAME), cv2.IMREAD_ANYDEPTH), KINECT2_INTRINSICS, 0)
        self.runtime = open_runtime(self.model, self.preprocess(sample).copy(), settings, pulse, on_build)
        path, graphs = self.model.onnx or Path(settings.engine), self.extra_graphs()
        self.close_ups = CloseUps(path, graphs["close_up"]) if "close_up" in graphs else None
        self.magnifier = Magnifier(path, graphs["magnifier"]) if "magnifier" in graphs else None
        self.portraits = Portraits(path, graphs["portrait"]) if "portrait" in graphs else None
        try:
            self.detect(sample)
        except (ValueError, IndexError) as error:
            self.close()
            raise UserError(
                f"the outputs of {settings.engine} do not suit its {description.decoder} decoder: {error}"
            ) from None
        log.info("Running %s on %s.", self.model.name, self.runtime.name)

    def extra_graphs(self) -> dict[str, bytes]:
        if not self.model.onnx or self._description.decoder != "heatmap":
            return {name: graph for name in EXTRAS if (graph := getattr(self._description, name))}
        running = self.runtime.path if isinstance(self.runtime, OnnxRuntime) else self.model.onnx
        return carried_graphs(metadata(running))  # an INT8 twin holds its own

    def preprocess(self, frame: DepthFrame, part: Part | None = None) -> Floats:
        depth_mm, lens, inputs = frame.depth_mm, frame.intrinsics, self._inputs
        if part:
            _, channels, height, width = inputs.shape
            lens = lens.resized(width / depth_mm.shape[1], height / depth_mm.shape[0])
            depth_mm = shrink(depth_mm, width, height)[part]
            inputs = inputs.ravel()[: channels * depth_mm.size].reshape(1, channels, *depth_mm.shape)
        PREPROCESSORS[self._description.preprocessing](depth_mm, lens, inputs[0])
        return inputs

    def decode(self, frame: DepthFrame, outputs: Sequence[Floats], thresholds: Floats) -> Detections:
        kinds, scores, boxes, heads = DECODERS[self._description.decoder](
            outputs, self._description, thresholds[self._labels]
        )
        if not len(kinds):
            return Detections.empty()
        height, width = frame.depth_mm.shape
        size = np.array([width, height] * 2, np.float32)
        boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])
        boxes = np.minimum(np.maximum(boxes * size - 0.5, 0), size - 1)
        heads = np.minimum(np.maximum(heads * size[:2] - 0.5, 0), size[:2] - 1)
        found = Detections(self._labels[kinds], scores, boxes, heads, locate(frame, boxes, heads))
        return _without_twin_heads(found, frame.intrinsics.fx)

    def scan(self, frame: DepthFrame, thresholds: Floats, area: Area = EVERYWHERE) -> Detections:
        """What the main network finds by itself, in at least that area."""
        if area == EVERYWHERE or not takes_parts(self.runtime):
            return self.decode(frame, self.runtime.run(self.preprocess(frame)), thresholds)
        if area == NOWHERE:
            return Detections.empty()
        size = self._description.input_size
        if (part := Part.round(area, *size)) == Part.round(EVERYWHERE, *size):
            return self.scan(frame, thresholds)
        return self.decode(frame, part.in_place(self.runtime.run(self.preprocess(frame, part)), *size), thresholds)

    def head_log_odds(self, frame: DepthFrame, heads: Detections, magnified: int, mirrored: bool = False) -> Floats:
        """What a close-up of each adds to the first network's, with that many `magnified` too at most."""
        assert self.close_ups
        log_odds = self.close_ups.log_odds(frame, heads, mirrored)
        return self.magnifier.settled(frame, heads, log_odds, magnified, mirrored) if self.magnifier else log_odds

    def judge_heads(self, frame: DepthFrame, people: Detections) -> Detections:
        """The same people, best first, with the doubtful ones scored again. One look alone is noisy."""
        rows = doubtful(people)[:MOST_LOOKS]
        if not self.close_ups or not self.close_ups.judges_heads or not len(rows):
            return people
        plain, mirrored = (self.head_log_odds(frame, people[rows], len(rows), mirrored) for mirrored in (False, True))
        return rescored(people, rows, (plain + mirrored) / 2)

    def detect(self, frame: DepthFrame, leniency: float = 1) -> Detections:
        """Everything in a lone frame that scores at least `leniency` times its class's threshold."""
        thresholds = self.thresholds * np.float32(leniency)
        if not self.close_ups:
            return self.scan(frame, thresholds)
        found = self.scan(frame, suspicions(self.close_ups.faintest_head(thresholds[PERSON])))
        people = self.judge_heads(frame, found[found.labels == PERSON])
        people = people[people.scores >= thresholds[PERSON]]
        suspects = likeliest(found[found.labels != PERSON], people.positions_m, MOST_LOOKS)
        return people.joined(self.close_ups.review(frame, suspects, thresholds))

    def close(self) -> None:
        self.runtime.close()
