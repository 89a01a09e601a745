"""What the page shows. The frame loop pins news here and never waits for a browser."""

import time
from collections import deque
from typing import Any

from edge_daemon.config.site import Site
from edge_daemon.frames import DepthFrame
from edge_daemon.observations import Event, Value
from edge_daemon.report.messages import Health
from edge_daemon.report.reporter import PERSONAL_EVENTS
from edge_daemon.scene.belongings import carried
from edge_daemon.scene.floor import View
from edge_daemon.scene.lines import HEAD_HEIGHT_M
from edge_daemon.scene.scene import Scene
from edge_daemon.scene.zones import WHOLE_VIEW

REFRESH_S = 0.15
WATCHED_S = 5
CHART_POINTS = 500


def _plan(scene: Scene, view: View) -> dict[str, Any]:
    heads = view.outline(HEAD_HEIGHT_M) if view.floor.tilt_deg > 50 else view.outline()
    return {
        "floor": view.outline(),
        "heads": heads,
        "heads_in_picture": [view.point(*spot) for spot in heads],
        "height_m": view.floor.height_m,
        "tilt_deg": view.floor.tilt_deg,
        "lines": [{"name": line.line.name, "ends": line.ends, "inward": line.inward} for line in scene.lines],
        "zones": [
            {"name": zone.zone.name, "corners": [view.spot(point) for point in zone.zone.polygon]}
            for zone in scene.zones
            if zone.zone is not WHOLE_VIEW
        ],
    }


class Board:
    def __init__(self, site: Site, counts_only: bool, setup_s: float) -> None:
        self.site, self._applied, self._counts_only = site, site, counts_only
        self._setup_until_s = time.monotonic() + setup_s
        self._events: deque[dict[str, Any]] = deque(maxlen=25)
        self._history: deque[tuple[float, Value]] = deque(maxlen=CHART_POINTS)
        self._refreshed_s = 0.0
        self._planned: tuple[object, dict[str, Any] | None] = (None, None)
        self.asked_s = -float("inf")
        self.frame: DepthFrame | None = None
        self.news: dict[str, Any] = {}

    @property
    def setup_left_s(self) -> float:
        return max(0, self._setup_until_s - time.monotonic())

    def pin(
        self,
        scene: Scene,
        values: dict[str, Value],
        health: Health | None,
        frame: DepthFrame | None,
        events: list[Event],
    ) -> None:
        now_s, in_setup = time.monotonic(), self.setup_left_s > 0
        if (site := self.site) is not self._applied:
            self._applied = site
            scene.configure(site, scene.counts.totals)
        self.frame = (frame.kept() if frame else self.frame) if in_setup else None
        personal = in_setup or not self._counts_only
        for event in events:
            if personal or event.type not in PERSONAL_EVENTS:
                self._events.appendleft({"time": time.time(), "type": event.type, **event.details})
        if not self._history or self._history[-1][1] != values["occupancy"]:
            self._history.append((time.time(), values["occupancy"]))
        if now_s - self._refreshed_s < (REFRESH_S if now_s - self.asked_s < WATCHED_S else WATCHED_S):
            return
        self._refreshed_s, view = now_s, scene.view
        if view and self._planned[0] is not scene.lines:
            self._planned = scene.lines, _plan(scene, view)
        self.news = {
            "values": values,
            "health": health,
            "warnings": scene.warnings,
            "plan": self._planned[1],
            "events": list(self._events),
            "history": list(self._history),
            "people": [
                {
                    "id": track.id,
                    "spot": (track.x, track.y),
                    "point": view.point(track.x, track.y),
                    "carrying": carried(track),
                }
                for track in scene.people
                if personal and view
            ],
        }
