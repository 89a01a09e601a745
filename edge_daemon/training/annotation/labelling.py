"""A recording's labels as someone works through it. The files on disk are the only copy."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from edge_daemon.classes import CLASSES
from edge_daemon.errors import UserError
from edge_daemon.inference.detector import Detector
from edge_daemon.sensors.recordings import PngRecording
from edge_daemon.training.annotation.tracking import Trackers
from edge_daemon.training.datasets import voc
from edge_daemon.training.datasets.entries import HEAD_RADIUS_M
from edge_daemon.training.labels import Label

Method = Literal["drawn", "tracked", "detected"]
SMALLEST_BOX_PX = 2


class Labelling:
    def __init__(self, folder: Path, detector: Detector) -> None:
        self.recording, self._detector = PngRecording(folder), detector
        self._folder = next((p for p in folder.iterdir() if p.name.lower() == voc.FOLDER.lower()), folder / voc.FOLDER)
        self._trackers: tuple[int, Trackers] | None = None  # and the frame that they have reached

    def _path(self, number: int) -> Path:
        return self._folder / f"{self.recording.paths[number].stem}.xml"

    def saved(self, number: int) -> tuple[list[Label], Method | None]:
        """A frame's labels and where they came from. What another tool wrote counts as drawn."""
        if not self._path(number).exists():
            return [], None
        labels, _, method = voc.read_file(self._path(number))
        return labels, "tracked" if method == "tracked" else "detected" if method == "detected" else "drawn"

    def _write(self, number: int, labels: list[Label], method: Method) -> None:
        frame = self.recording.frame(number)
        height, width = frame.depth_mm.shape
        boxes = [np.clip(label.box, -0.5, np.array([width, height] * 2) - 0.5) for label in labels]
        labels = [
            replace(label, box=tuple(box.tolist()))
            for label, box in zip(labels, boxes, strict=True)
            if (box[2:] - box[:2]).min() >= SMALLEST_BOX_PX
        ]
        voc.write_file(self._path(number), labels, frame.name, (width, height), method)

    def draw(self, number: int, labels: list[Label]) -> None:
        self._write(number, labels, "drawn")
        self._trackers = None

    def forget(self, number: int) -> None:
        self._path(number).unlink(missing_ok=True)
        self._trackers = None

    def detect(self, number: int) -> None:
        if self.saved(number)[1] == "drawn":
            raise UserError("This frame has drawn labels. Choose Unlabel first to start again from detections.")
        frame, labels = self.recording.frame(number), []
        for kind, _, box, (x, y), (_, _, depth_m) in self._detector.detect(frame):
            radius_px = HEAD_RADIUS_M * frame.intrinsics.fx / np.nan_to_num(depth_m, nan=3)
            if np.isnan(box[0]):
                box = (x - 3 * radius_px, y - 3 * radius_px, x + 3 * radius_px, y + 3 * radius_px)
            head = None if np.isnan(x) else (x, y)
            labels.append(Label(CLASSES[kind], (box[0], box[1], box[2], box[3]), head, radius_px if head else 0))
        self._write(number, labels, "detected")
        self._trackers = None

    def track_into(self, number: int) -> None:
        """Carry the previous frame's boxes to this one, unless someone has drawn here."""
        labels, method = self.saved(number - 1)
        if not method:
            raise UserError("Label this frame first: draw a box, or choose Detect or Nobody here.")
        if self.saved(number)[1] == "drawn":
            return
        reached, trackers = self._trackers or (-1, None)
        if not trackers or reached != number - 1:
            trackers = Trackers(self.recording.frame(number - 1).depth_mm, labels)
        self._write(number, trackers.follow(self.recording.frame(number).depth_mm), "tracked")
        self._trackers = number, trackers
