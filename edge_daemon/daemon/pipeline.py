"""One frame's way from depth to messages."""

import ctypes

from edge_daemon.clock import Clock, DailyAlarm
from edge_daemon.config.settings import Settings
from edge_daemon.daemon.portrayal import Portrayal
from edge_daemon.detections import Detections
from edge_daemon.frames import DepthFrame
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.focus import EVERYWHERE
from edge_daemon.inference.lookout import Lookout
from edge_daemon.inference.stillness import StillnessGate
from edge_daemon.observations import Event, Value
from edge_daemon.pictures import as_png
from edge_daemon.report.reporter import Reporter
from edge_daemon.scene.calibration import is_covered
from edge_daemon.scene.intervals import Intervals
from edge_daemon.scene.scene import LENIENCY, Scene

STILL_STEP_S = 0.19  # tracking needs no more than 5 frames a second
TRIM_EVERY_S = 10


class Pipeline:
    def __init__(self, settings: Settings, detector: Detector, reporter: Reporter, clock: Clock) -> None:
        self._settings, self.detector, self.reporter, self.clock = settings, detector, reporter, clock
        self.scene = Scene(settings, detector.thresholds, reporter.totals)
        self.lookout = Lookout(detector, LENIENCY)
        self.portrayal = Portrayal(detector.portraits, self.scene)
        self.gate = StillnessGate() if settings.skip_still_frames else None
        self._intervals = Intervals(60 * settings.mqtt.interval_minutes, reporter.totals)
        self._nightly_reset = DailyAlarm(settings.occupancy.reset_at)
        self.found: Detections | None = None
        self._objects_due_s = self._snapshot_due_s = self._trim_due_s = -float("inf")
        self._objects_stale = False
        self.values: dict[str, Value] = {}
        self.covered = False
        self.time_s = 0.0
        self.frames = self.frames_inferred = self.snapshots_sent = 0

    def step(self, frame: DepthFrame) -> list[Event]:
        self.frames += 1
        empty, where = not self.scene.tracks, self.lookout.may_scan_part(frame.time_s)
        changed = not self.gate or self.gate.needs_inference(frame, empty, where)
        if changed:
            self.covered = is_covered(frame)
        if self.covered:
            return self.idle(frame.time_s)
        if changed or self.found is None:
            self.found = None  # if the runtime fails, the next frame must not reuse old detections
            self.found = self.lookout.see(frame, self.gate.moved if self.gate else EVERYWHERE)
            self.frames_inferred += 1
            self._objects_stale = True
        elif frame.time_s - self.time_s < STILL_STEP_S:
            return []
        self.scene.see(frame, self.found, self.lookout.looked_s)
        self.offer_objects(frame)
        events = self.report(frame.time_s)
        self.lookout.catch_up()
        self.portrayal.catch_up(frame, self.lookout.looked_s, self.lookout.few_frames)
        return events

    def idle(self, time_s: float) -> list[Event]:
        """Time passes without a usable frame."""
        self.scene.miss(time_s, self.covered)
        return self.report(time_s)

    def offer_objects(self, frame: DepthFrame) -> None:
        rate, wanted = self._settings.mqtt.detections_per_s, self._settings.snapshots.classes
        if rate and self._objects_stale and frame.time_s >= self._objects_due_s:
            self._objects_due_s, self._objects_stale = frame.time_s + 0.999 / rate, False
            self.reporter.objects(self.clock.utc_s(frame.time_s), self.scene.objects())
        if not wanted or frame.time_s < self._snapshot_due_s:
            return
        if classes := sorted({seen["label"] for seen in self.scene.objects()}.intersection(wanted)):
            self._snapshot_due_s = frame.time_s + self._settings.snapshots.every_s
            self.snapshots_sent += 1
            self.reporter.snapshot(self.clock.utc_s(frame.time_s), classes, as_png(frame.depth_mm))

    def report(self, time_s: float, last: bool = False) -> list[Event]:
        time_s = self.time_s = max(time_s, self.time_s)  # a frame can be older than the wait for it
        scene, utc_s = self.scene, self.clock.utc_s(time_s)
        while self.reporter.wanted_occupancy:
            scene.correct_occupancy(self.reporter.wanted_occupancy.popleft(), "command", time_s)
        if self._nightly_reset.rings(time_s, utc_s):
            scene.correct_occupancy(0, "schedule", time_s)
        self.values, events = scene.values(time_s), scene.take_events()
        intervals = self._intervals.update(time_s, utc_s, not scene.blind, events, self.values)
        if last:
            intervals += self._intervals.close()
        timed = [(self.clock.utc_s(event.time_s), event) for event in events]
        self.reporter.update(utc_s, self.values, not scene.blind, timed, intervals)
        if time_s >= self._trim_due_s:
            self._trim_due_s = time_s + TRIM_EVERY_S
            ctypes.CDLL(None).malloc_trim(0)  # glibc would keep what choosing a runtime and finding the floor took
        return events

    def finish(self, recording_ended: bool) -> None:
        """Count those who are already over a line. A live camera's open interval carries on after a restart."""
        if self.frames:
            self.scene.finish()
            self.report(self.time_s, last=recording_ended)
