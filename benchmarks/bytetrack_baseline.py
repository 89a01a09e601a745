"""ByteTrack and supervision's LineZone, over a grid of settings, on the daemon's own detections.

pip install supervision==0.34.4 rich && pip install --no-deps trackers==2.6.1  # it would bring a second OpenCV
"""

import warnings
from itertools import product

import numpy as np
import supervision as sv
from trackers import ByteTrackTracker

from edge_daemon.classes import PERSON
from edge_daemon.detections import people_in
from edge_daemon.training.evaluation import boxes_of

warnings.simplefilter("ignore")


def _tracked(detections, fps, activation, overlap):
    tracker = ByteTrackTracker(
        frame_rate=fps,
        track_activation_threshold=activation,
        high_conf_det_threshold=activation,
        minimum_iou_threshold=overlap,
    )
    for time_s, found in detections:
        people = people_in(found)
        scores, heads = np.array([one.score for one in people]), np.reshape([one.head for one in people], (-1, 2))
        classes, extra = np.full(len(people), PERSON), {"head": np.tile(heads, 2)}
        boxes = sv.Detections(boxes_of(people), confidence=scores, class_id=classes, data=extra)
        boxes = tracker.update(boxes, timestamp=time_s)
        yield time_s, boxes[boxes.tracker_id >= 0]


def _crossings(film, tracked, anchor, frames_needed):
    size = film.recorded[0].depth_mm.shape[::-1]
    start, end, inside = (np.multiply(film.line[name], size) for name in ("start", "end", "inside"))
    along, aside = end - start, inside - start
    if along[0] * aside[1] - along[1] * aside[0] > 0:
        start, end, along = end, start, -along
    # Heads and box centres stand above the floor, so the line is lengthened to catch them.
    position = sv.Position.BOTTOM_CENTER if anchor == "feet" else sv.Position.CENTER
    zone = sv.LineZone(sv.Point(*start - along), sv.Point(*end + along), [position], frames_needed)
    for time_s, boxes in tracked:
        if anchor == "head" and len(boxes):
            boxes = sv.Detections(boxes.data["head"], class_id=boxes.class_id, tracker_id=boxes.tracker_id)
        for direction, crossed in zip(("in", "out"), zone.trigger(boxes), strict=True):
            yield from [(time_s, direction, [])] * int(crossed.sum())


def every_setting(film, fps, detections):
    detections = [(time_s, found) for time_s, found in detections if found is not None]
    for activation, overlap in product((0.45, 0.65), (0.02, 0.15)):
        tracked = list(_tracked(detections, fps, activation, overlap))
        for anchor, frames_needed in product(("centre", "feet", "head"), (1, 2, 3) if fps < 10 else (2, 6, 12)):
            yield (activation, overlap, anchor, frames_needed), list(_crossings(film, tracked, anchor, frames_needed))
