"""Scores a detector: Pascal VOC average precision on boxes, and precision and recall on heads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import isnan, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_daemon.classes import CLASSES
from edge_daemon.detections import Detection, Detections, people_in
from edge_daemon.frames import DepthFrame, Floats
from edge_daemon.inference.detector import Detector
from edge_daemon.training.labels import Example, Label

MIN_IOU = 0.5
HEAD_RADII = 2.5  # about 0.25 m
LENIENCY = 0.02  # average precision needs the weak detections too: down to scores of about 0.01, as is usual
TRAITS = ("child", "wheelchair", "dark_head")
Z_95 = 1.96


def boxes_of(things: Sequence[Detection | Label]) -> Floats:
    return np.array([thing.box for thing in things], np.float32).reshape(-1, 4)


def overlaps(boxes: Floats, others: Floats) -> Floats:
    """Intersection over union, for every pair."""
    low, high = np.maximum(boxes[:, None, :2], others[:, :2]), np.minimum(boxes[:, None, 2:], others[:, 2:])
    shared = (high - low).clip(0).prod(axis=2)
    areas, other_areas = ((b[:, 2:] - b[:, :2]).prod(axis=1) for b in (boxes, others))
    return np.asarray(shared / (areas[:, None] + other_areas - shared + 1e-9), np.float32)


def wilson_interval(hits: int, total: int) -> tuple[float, float]:
    centre = (hits + Z_95**2 / 2) / (total + Z_95**2)
    half = Z_95 * sqrt(hits * (total - hits) / max(total, 1) + Z_95**2 / 4) / (total + Z_95**2)
    return round(centre - half, 3), round(centre + half, 3)


@dataclass
class Tally:
    """One class's detections, matched to its labels."""

    wanted: list[Label] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    matches: list[Label | None] = field(default_factory=list)
    frames_without: int = 0  # frames that hold nothing of the class
    false_alarms: list[float] = field(default_factory=list)  # the scores of what was found in them

    def add(self, scores: list[float], labels: list[Label], closeness: Floats, next_best: bool = False) -> None:
        """`closeness` has a row per detection, best first, and a column per label. Above 0 is near enough.

        VOC calls a detection false if its closest label is taken. With `next_best` it may have another instead.
        """
        self.wanted += [label for label in labels if not label.difficult]
        if not labels:
            self.frames_without += 1
            self.false_alarms += scores
        taken = set()
        for score, row in zip(scores, closeness, strict=True):
            best = int(row.argmax()) if len(labels) and row.max() > 0 else None
            if best is None or not labels[best].difficult:
                self.scores.append(score)
                self.matches.append(None if best is None or best in taken else labels[best])
                taken.add(best)
                if next_best and best is not None:
                    closeness[:, best] = 0

    def curve(self) -> tuple[NDArray[np.float64], ...]:
        """Falling scores, with the precision and recall at each."""
        order = np.argsort(np.negative(self.scores), kind="stable")
        found = np.cumsum(np.array([match is not None for match in self.matches], bool)[order])
        return np.array(self.scores)[order], found / np.arange(1, len(found) + 1), found / max(1, len(self.wanted))

    def average_precision(self) -> float:
        _, precision, recall = self.curve()
        return float(np.diff(recall, prepend=0) @ np.maximum.accumulate(precision[::-1])[::-1])

    def found(self, threshold: float) -> list[Label | None]:
        return [match for score, match in zip(self.scores, self.matches, strict=True) if score >= threshold]

    def summary(self, threshold: float) -> dict[str, Any]:
        found = self.found(threshold)
        hits, wanted = sum(match is not None for match in found), len(self.wanted)
        return {
            "labels": wanted,
            "ap": round(self.average_precision(), 3),
            "precision": round(hits / max(1, len(found)), 3),
            "precision_95": wilson_interval(hits, len(found)),
            "recall": round(hits / max(1, wanted), 3),
            "recall_95": wilson_interval(hits, wanted),
            "f1": round(2 * hits / max(1, len(found) + wanted), 3),
            # F1 is 2J / (1 + J) of the share J of hits among hits, misses and false detections.
            "f1_95": [round(2 * j / (1 + j), 3) for j in wilson_interval(hits, len(found) + wanted - hits)],
        }


def _depth_inside(points: Floats, boxes: Floats) -> Floats:
    """1 at a box's middle, falling to 0 at its edge."""
    middles, halves = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]) / 2
    return np.asarray(1 - (np.abs(points - middles) / (halves + 1e-6)).max(axis=-1))


def person_closeness(found: Detections, people: list[Label]) -> Floats:
    """Head to head where both have one, a head within a box where one has, and else box to box."""
    closeness = np.zeros((len(found), len(people)), np.float32)
    boxes, heads = boxes_of(found), np.array([one.head for one in found], np.float32).reshape(-1, 2)
    headless = np.isnan(heads[:, 0])
    anchors = np.where(headless[:, None], (boxes[:, :2] + boxes[:, 2:]) / 2, heads)
    for column, person in enumerate(people):
        box = np.array(person.box, np.float32)
        within = _depth_inside(anchors, box)
        if person.head:
            head = np.array(person.head, np.float32)
            near = 1 - np.hypot(*(anchors - head).T) / (HEAD_RADII * person.head_radius_px + 1e-6)
            closeness[:, column] = np.where(headless, _depth_inside(head, boxes), near)
        else:
            closeness[:, column] = np.where(headless, overlaps(boxes, box[None])[:, 0] - MIN_IOU, within)
        if person.difficult:  # whatever is found on a half-hidden person is forgiven
            closeness[:, column] = np.where((within >= 0) | (closeness[:, column] > 0), 1e-6, 0)
    return closeness


@dataclass
class Scores:
    thresholds: Sequence[float]
    frames: int = 0
    boxes: dict[str, Tally] = field(default_factory=lambda: {name: Tally() for name in CLASSES})
    heads: Tally = field(default_factory=Tally)

    def add_people(self, found: Detections, labels: list[Label]) -> None:
        ours, theirs = people_in(found), [label for label in labels if label.label == "person"]
        self.heads.add([one.score for one in ours], theirs, person_closeness(ours, theirs), next_best=True)

    def add(self, found: Detections, labels: list[Label]) -> None:
        self.frames += 1
        self.add_people(found, labels)
        if not all(label.boxed for label in labels):
            return
        for kind, name in enumerate(CLASSES):
            ours = [one for one in found if one.label == kind and not isnan(one.box[0])]
            theirs = [label for label in labels if label.label == name]
            closeness = overlaps(boxes_of(ours), boxes_of(theirs)) - np.float32(MIN_IOU)
            self.boxes[name].add([one.score for one in ours], theirs, closeness)

    def report(self) -> dict[str, Any]:
        thresholds: dict[str, float] = dict(zip(CLASSES, self.thresholds, strict=True))
        classes = {name: tally.summary(thresholds[name]) for name, tally in self.boxes.items() if tally.wanted}
        found = self.heads.found(thresholds["person"])
        groups = {}
        for trait in (*TRAITS, "other"):
            hits, wanted = (
                sum(trait in (label.traits or {"other"}) for label in labels if label)
                for labels in (found, self.heads.wanted)
            )
            if wanted:
                groups[trait] = {
                    "labels": wanted,
                    "recall": round(hits / wanted, 3),
                    "recall_95": wilson_interval(hits, wanted),
                }
        return {
            "frames": self.frames,
            "map": round(sum(entry["ap"] for entry in classes.values()) / max(1, len(classes)), 3),
            "classes": classes,
            "heads": self.heads.summary(thresholds["person"]),
            "head_recall": groups,
        }


def evaluate(detector: Detector, examples: Iterable[Example]) -> Scores:
    scores = Scores(detector.thresholds)
    for example in examples:
        scores.add(detector.detect(DepthFrame(example.depth_mm, example.intrinsics, 0), LENIENCY), example.labels)
    return scores
