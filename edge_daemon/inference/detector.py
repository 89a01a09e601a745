"""A model on a runtime: depth frames in, detections out."""

import logging
from collections.abc import Callable, Sequence
from itertools import repeat
from math import dist, isnan
from pathlib import Path

import cv2
import numpy as np

from edge_daemon.bundled import SAMPLE_FRAME
from edge_daemon.classes import CLASSES, PERSON
from edge_daemon.config.settings import Settings
from edge_daemon.detections import Detection, Detections, Point, best_first, objects_in, people_in
from edge_daemon.errors import UserError
from edge_daemon.frames import KINECT2_INTRINSICS, DepthFrame, Floats
from edge_daemon.inference.close_ups import (
    MOST_LOOKS,
    CloseUps,
    Glance,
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
from edge_daemon.inference.preprocess import PREPROCESSORS
from edge_daemon.inference.runtimes import OnnxRuntime, metadata
from edge_daemon.inference.selection import open_runtime
from edge_daemon.supervisor import Pulse, no_pulse

log = logging.getLogger(__name__)

SAME_HEAD_M = 0.12


def _without_twin_heads(found: Detections, focal_px: float) -> Detections:
    """A near head covers many cells and can raise two peaks."""
    kept: Detections = []
    heads: list[Point] = []
    for one in found:
        if not isnan(one.head[0]):
            if heads and min(map(dist, heads, repeat(one.head))) * one.position_m[2] < SAME_HEAD_M * focal_px:
                continue
            heads.append(one.head)
        kept.append(one)
    return kept


def _within(value: float, low: float, high: float) -> float:
    """NaN stays NaN."""
    return low if value < low else high if value > high else value


class Detector:
    def __init__(self, settings: Settings, pulse: Pulse = no_pulse, on_build: Callable[[], None] = no_pulse) -> None:
        cv2.setNumThreads(1)  # the pictures are too small to gain from more
        self.model = find_model(settings.engine)
        description = self._description = self.model.description
        self.thresholds = [description.thresholds.get(name, 0.5) for name in CLASSES]
        self._labels = [CLASSES.index(name) for name in description.classes]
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

    def preprocess(self, frame: DepthFrame, size: tuple[int, int] | None = None) -> Floats:
        """A part of a frame is given a smaller `size` than the model's own."""
        (width, height), channels = size or self._description.input_size, self._inputs.shape[1]
        inputs = np.ndarray((1, channels, height, width), np.float32, self._inputs)
        PREPROCESSORS[self._description.preprocessing](frame.depth_mm, frame.intrinsics, inputs[0])
        return inputs

    def decode(
        self,
        frame: DepthFrame,
        outputs: Sequence[Floats],
        thresholds: Sequence[float],
        size: tuple[int, int] | None = None,
        within: Part | None = None,
    ) -> Detections:
        """The outputs for a part `within` the frame come from an input of its own `size`."""
        description, (height, width), found = self._description, frame.depth_mm.shape, []
        rows, columns = within or (slice(0, height), slice(0, width))
        x0, y0, wide, high = columns.start - 0.5, rows.start - 0.5, columns.stop - columns.start, rows.stop - rows.start
        last_x, last_y, wanted = width - 1, height - 1, [thresholds[label] for label in self._labels]
        for kind, score, (left, top, right, bottom), (x, y) in DECODERS[description.decoder](
            outputs, size or description.input_size, description, wanted
        ):
            left, top = _within(x0 + left * wide, 0, last_x), _within(y0 + top * high, 0, last_y)
            box = left, top, _within(x0 + right * wide, left, last_x), _within(y0 + bottom * high, top, last_y)
            head = _within(x0 + x * wide, 0, last_x), _within(y0 + y * high, 0, last_y)
            found.append(Detection(self._labels[kind], score, box, head, locate(frame, box, head)))
        return _without_twin_heads(found, frame.intrinsics.fx)

    def scan(self, frame: DepthFrame, thresholds: Sequence[float], area: Area = EVERYWHERE) -> Detections:
        """What the main network finds by itself, in at least that area."""
        if area == EVERYWHERE or not takes_parts(self.runtime):
            return self.decode(frame, self.runtime.run(self.preprocess(frame)), thresholds)
        if area == NOWHERE:
            return []
        (height, width), size = frame.depth_mm.shape, self._description.input_size
        part = Part.round(area, *size)
        within = part.resized(width / size[0], height / size[1])
        piece = DepthFrame(frame.depth_mm[within], frame.intrinsics, frame.time_s)
        return self.decode(frame, self.runtime.run(self.preprocess(piece, part.size)), thresholds, part.size, within)

    def head_log_odds(
        self, frame: DepthFrame, heads: Detections, glances: list[Glance], magnified: int, mirrored: bool = False
    ) -> list[float]:
        """What their close-ups add to the first network's, with that many heads `magnified` too at most."""
        log_odds = [glance.log_odds for glance in glances]
        return self.magnifier.settled(frame, heads, log_odds, magnified, mirrored) if self.magnifier else log_odds

    def judge_heads(self, frame: DepthFrame, people: Detections) -> Detections:
        """The same people, best first, with the doubtful ones scored again. One look alone is noisy."""
        heads = doubtful(people)[:MOST_LOOKS]
        if not self.close_ups or not self.close_ups.judges_heads or not heads:
            return people
        plain, mirrored = (
            self.head_log_odds(frame, heads, self.close_ups.glance(frame, heads, mirrored), len(heads), mirrored)
            for mirrored in (False, True)
        )
        judged = [rescored(head, (one + other) / 2) for head, one, other in zip(heads, plain, mirrored, strict=True)]
        return best_first([person for person in people if person not in heads] + judged)

    def detect(self, frame: DepthFrame, leniency: float = 1) -> Detections:
        """Everything in a lone frame that scores at least `leniency` times its class's threshold."""
        thresholds = [leniency * threshold for threshold in self.thresholds]
        if not self.close_ups:
            return self.scan(frame, thresholds)
        found = self.scan(frame, suspicions(self.close_ups.faintest_head(thresholds[PERSON])))
        people = [person for person in self.judge_heads(frame, people_in(found)) if person.score >= thresholds[PERSON]]
        suspects = likeliest(objects_in(found), people, MOST_LOOKS)
        return best_first(people + self.close_ups.review(frame, suspects, thresholds))

    def close(self) -> None:
        self.runtime.close()
