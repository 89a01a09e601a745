"""Rations portraits among the walkers of a scene."""

from math import inf
from operator import attrgetter

from edge_daemon.frames import DepthFrame
from edge_daemon.inference.portraits import Portraits, Walk
from edge_daemon.scene import belongings
from edge_daemon.scene.scene import Scene

PORTRAY_EVERY_S = 0.32  # or in every frame, if they are few
MOST_PORTRAITS = 3  # at a time. In a crowd, walkers take turns


class Portrayal:
    def __init__(self, portraits: Portraits | None, scene: Scene) -> None:
        self._portraits, self._scene = portraits, scene
        self._portrayed_s = -inf

    def catch_up(self, frame: DepthFrame, looked_s: float, few_frames: bool) -> None:
        """Call once a frame's news has gone out. If frames are many, one that had close-ups is spared."""
        time_s, view = frame.time_s, self._scene.view
        due = few_frames or (time_s - self._portrayed_s >= PORTRAY_EVERY_S and looked_s != time_s)
        if not self._portraits or not view or not due:
            return
        queue = sorted(belongings.walkers(self._scene.tracks, time_s), key=attrgetter("portrayed_s", "portraits"))
        if tracks := queue[:MOST_PORTRAITS]:
            self._portrayed_s = time_s
            walks = [Walk(track.x, track.y, track.height_m, track.vx, track.vy) for track in tracks]
            said = self._portraits.log_odds(frame, walks, view.floor.height_m, view.floor.axes)
            for track, log_odds in zip(tracks, said.tolist(), strict=True):
                belongings.note_portrait(track, log_odds)
