"""Keeps track of the mount, and notices when the sensor is moved or covered."""

import logging
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from math import ceil, isnan

import numpy as np

from edge_daemon.config.site import Mount
from edge_daemon.detections import Point
from edge_daemon.frames import DepthFrame, Floats
from edge_daemon.observations import Event
from edge_daemon.scene.floor import Floor, View, find_floor, floor_share, sample_points

log = logging.getLogger(__name__)

CHECK_EVERY_S = 1
SEARCH_EVERY_S = 3
AGREEING_SEARCHES = 3
COVER_MM = 250
MIN_CLEAR_SHARE = 0.05
BLIND_AFTER_S = 1
ASSUMED_FLOOR = Floor(height_m=1.3, tilt_deg=0, roll_deg=0)  # only a level camera can miss the floor altogether


def is_covered(frame: DepthFrame) -> bool:
    height, width = frame.depth_mm.shape
    samples = frame.depth_mm[:: max(1, height // 16), :: max(1, width // 16)]
    clear = (depth_mm for row in samples for depth_mm in row.tolist() if depth_mm > COVER_MM)
    return not any(islice(clear, ceil(MIN_CLEAR_SHARE * samples.size) - 1, None))  # one row usually settles it


class Calibration:
    def __init__(self, mount: Mount) -> None:
        self._mount = mount
        self.measured: Floor | None = None
        self.view: View | None = None
        self._usual_share = 0.0
        self._due_s = -float("inf")
        self._rivals: list[Floor] = []

    def update(self, frame: DepthFrame, heads_m: Iterable[Point], events: list[Event]) -> View:
        size = frame.depth_mm.shape[1], frame.depth_mm.shape[0]
        if frame.time_s >= self._due_s:
            self._check(
                frame, np.array([head for head in heads_m if not isnan(head[0])], np.float32).reshape(-1, 3), events
            )
        if not self.view or (self.view.lens, self.view.size) != (frame.intrinsics, size):
            self.view = View((self.measured or ASSUMED_FLOOR).overridden(self._mount), frame.intrinsics, size)
        return self.view

    def _check(self, frame: DepthFrame, heads_m: Floats, events: list[Event]) -> None:
        points = sample_points(frame)
        self._due_s = frame.time_s + CHECK_EVERY_S
        if self.measured and floor_share(self.measured, points) > 0.6 * self._usual_share:
            self._rivals.clear()
            return
        self._due_s = frame.time_s + SEARCH_EVERY_S
        found = find_floor(points, heads_m)
        if found and self.measured and not found.differs_from(self.measured):
            self._rivals.clear()  # people or furniture hide more of the same floor
        elif found:
            self._rivals = [rival for rival in self._rivals if not rival.differs_from(found)] + [found]
            if not self.measured or len(self._rivals) >= AGREEING_SEARCHES:
                self._adopt(found, frame.time_s, events)
                self._usual_share = floor_share(found, points)

    def _adopt(self, found: Floor, time_s: float, events: list[Event]) -> None:
        if self.measured:
            log.warning("The sensor has moved. Check that the lines and zones are still in place.")
            events.append(Event("sensor_moved", time_s, {key: round(value, 2) for key, value in asdict(found).items()}))
        log.info("The sensor is %.2f m up and %.0f degrees below level.", found.height_m, found.tilt_deg)
        self.measured, self.view, self._rivals = found, None, []
