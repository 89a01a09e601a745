"""Joins the floor, the tracker and the counters."""

import logging
from collections.abc import Sequence
from typing import Any

from edge_daemon.classes import PERSON
from edge_daemon.config.site import Site
from edge_daemon.detections import Detections
from edge_daemon.frames import DepthFrame
from edge_daemon.observations import Event, Totals, Value
from edge_daemon.scene import belongings
from edge_daemon.scene.background import Background
from edge_daemon.scene.calibration import BLIND_AFTER_S, Calibration
from edge_daemon.scene.counts import Counts
from edge_daemon.scene.floor import View
from edge_daemon.scene.lines import LineCounter
from edge_daemon.scene.sightings import Sighting, sightings
from edge_daemon.scene.tracks import CERTAIN, LOST_AFTER_S, Track, Tracker
from edge_daemon.scene.zones import WHOLE_VIEW, ZoneCounter

log = logging.getLogger(__name__)

LENIENCY = 0.5  # detections down to this share of their threshold keep tracks going and vote on belongings


class Scene:
    """Feed it with `see` and `miss`, then collect with `take_events` and `values`."""

    def __init__(self, site: Site, thresholds: Sequence[float], totals: Totals) -> None:
        self._thresholds = thresholds
        self.calibration = Calibration(site.mount)
        self._background, self._tracker = Background(), Tracker()
        self._events: list[Event] = []
        self._found: Detections = []
        self._objects: list[Sighting] = []
        self._seen_s = self._looked_s = -float("inf")
        self._covered = False
        self.blind = True
        self.view: View | None = None
        self.configure(site, totals)

    def configure(self, site: Site, totals: Totals) -> None:
        self.site, self.counts, self.view = site, Counts(site, totals), None
        self.lines: list[LineCounter] = []
        self.zones = [ZoneCounter(zone) for zone in {zone.name: zone for zone in (WHOLE_VIEW, *site.zones)}.values()]
        self.warnings: list[str] = []

    @property
    def tracks(self) -> list[Track]:
        return self._tracker.tracks

    @property
    def people(self) -> list[Track]:
        return [track for track in self._tracker.tracks if track.confirmed]

    def see(self, frame: DepthFrame, found: Detections, looked_s: float | None = None) -> None:
        """Take a frame, with its detections down to LENIENCY. The objects may be from an earlier `looked_s`."""
        if frame.time_s - self._seen_s > LOST_AFTER_S:
            self._end(self._tracker.end(faster_than_m_s=0.3))  # after a pause, only the still can be matched
        time_s = self._seen_s = frame.time_s
        if self._covered:
            self._events.append(Event("sensor_uncovered", time_s))
        self.blind = self._covered = False
        sure = (
            one.position_m for one in found if one.label == PERSON and one.score >= CERTAIN * self._thresholds[PERSON]
        )
        view = self.calibration.update(frame, sure, self._events)
        if view is not self.view:
            self._lay_out(view)
        trusted = self.calibration.measured is not None
        people, self._objects = sightings(frame, found, self._thresholds, view, self._background, trusted)
        self._found = found
        self._end(self._tracker.update(frame, people, view))
        tracks = self._tracker.tracks
        looked_s = time_s if looked_s is None else looked_s
        if looked_s != self._looked_s:  # a look votes once, however many frames it is shown in
            self._looked_s = looked_s
            belongings.vote(tracks, self._objects, time_s, time_s - looked_s, view.floor.height_m)
        for track in tracks:
            if track.seen_s == time_s:
                self._follow(track, view, time_s)
        if self._background.is_due(time_s):
            self._background.learn(frame, [track.last.box for track in tracks if track.confirmed])

    def miss(self, time_s: float, covered: bool = False) -> None:
        """Time has passed with no usable frame."""
        if not self.blind and time_s - self._seen_s >= BLIND_AFTER_S:
            self.finish()
            self.blind, self._covered = True, covered
            if covered:
                log.warning("The sensor is covered.")
                self._events.append(Event("sensor_covered", time_s))

    def finish(self) -> None:
        """End every track, counting those who are already over a line."""
        self._end(self._tracker.end(faster_than_m_s=-1))
        self._objects = []

    def correct_occupancy(self, occupancy: int, reason: str, time_s: float) -> None:
        self.counts.correct(occupancy, reason, time_s, self._events)

    def _lay_out(self, view: View) -> None:
        if self.view:
            self.finish()  # their positions were on the old floor
            self._background = Background()
        self.view, self.lines = view, [LineCounter(line, view) for line in self.site.lines]
        self.warnings = [flaw for counter in self.lines if (flaw := counter.flaw())]
        if not self.calibration.measured and None in (self.site.mount.height_m, self.site.mount.tilt_deg):
            self.warnings.append(
                "no floor is in view, so a level mount is assumed. Set mount.height_m and mount.tilt_deg"
            )
        for warning in self.warnings:
            log.warning("%s.", warning)

    def _follow(self, track: Track, view: View, time_s: float) -> None:
        for line in self.lines:
            if crossing := line.follow(track, time_s):
                self.counts.cross(crossing, self._events)
        if track.confirmed:
            self._events += filter(None, [zone.follow(track, view, time_s) for zone in self.zones])

    def _end(self, tracks: list[Track]) -> None:
        for track in tracks:
            for crossing in filter(None, [line.forget(track) for line in self.lines]):
                self.counts.cross(crossing, self._events)
            self._events += filter(None, [zone.forget(track) for zone in self.zones])

    def values(self, time_s: float) -> dict[str, Value]:
        values = self.counts.values()
        for zone in self.zones:
            values |= dict.fromkeys(zone.values(time_s)) if self.blind else zone.values(time_s)
        values.setdefault("occupancy", values["view_people"])
        for watch in self.counts.watches:
            self._events += watch.on_values(values, time_s)
        return values

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def objects(self) -> list[dict[str, Any]]:
        """What is in view, for the `detections` topic. An object's `track` is its carrier's."""
        sure = [track for track in self._tracker.tracks if track.confirmed or track.last.strength >= 1]
        owners = {track.last.row: track for track in sure if track.last.time_s == self._seen_s}
        things = [seen for seen in self._objects if seen.strength >= 1]
        carried = belongings.carriers(self._tracker.tracks, things, self._seen_s, self._seen_s - self._looked_s)
        carriers = {seen.row: track for seen, track in carried}
        shown = {seen.row: seen for seen in (*things, *(track.last for track in owners.values()))}
        records = [self._found[row].record() for row in shown]
        for record, seen in zip(records, shown.values(), strict=True):
            track = owners.get(seen.row) or carriers.get(seen.row)
            # With the mount known, the camera-frame position would give a person's exact height away.
            del record["position_m"]
            record |= {"track": track and track.id, "floor_m": (round(seen.x, 2), round(seen.y, 2))}
            record["height_class"] = track.height_class if track and seen.label == "person" else None
        return records
