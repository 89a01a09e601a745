"""Counts tracks across a line on the floor."""

from dataclasses import dataclass
from math import hypot

import numpy as np

from edge_daemon.config.site import Line
from edge_daemon.scene.floor import Spot, View
from edge_daemon.scene.tracks import Track

MARGIN_M = 0.14  # a head sways and jitters within this
COMMITTED_M = 0.75  # past this, turning back is a second crossing
SETTLED_M, SETTLED_S = 0.42, 2  # so is turning back after this long, this far in
END_SLACK_M = 0.15
HEAD_HEIGHT_M = 1.7
NEEDED_APPROACH_M = 0.3


@dataclass(frozen=True, slots=True)
class Crossing:
    line: Line
    track: Track
    inward: bool
    time_s: float


@dataclass(slots=True)
class _Passage:
    across_m: float  # the signed distance from the line, positive inside
    along_m: float
    time_s: float
    home: int = 0  # the side that the person counts as being on
    side: int = 0  # the side that they were last clearly on
    through: bool = False  # they last changed sides between the line's ends
    crossed_s: float = 0


def _in_range(point: Spot, other: Spot, view: View) -> Spot:
    """An end above the horizon slides along the line until it is on the floor."""
    here, there = view.descent(point), view.descent(other)
    share = here / (here - there) if here < 0 < there else 0
    return point[0] + share * (other[0] - point[0]), point[1] + share * (other[1] - point[1])


class LineCounter:
    def __init__(self, line: Line, view: View) -> None:
        self.line, self._view = line, view
        start, end = _in_range(line.start, line.end, view), _in_range(line.end, line.start, view)
        self.ends = (x0, y0), (x1, y1) = view.spot(start), view.spot(end)
        self._length_m = max(hypot(x1 - x0, y1 - y0), 1e-6)
        self._along = (x1 - x0) / self._length_m, (y1 - y0) / self._length_m
        # Sides are told apart in the picture, where `inside` may lie above the horizon. The picture's y runs down.
        turn = (end[0] - start[0]) * (line.inside[1] - start[1]) - (end[1] - start[1]) * (line.inside[0] - start[0])
        sign = -1 if turn > 0 else 1
        self.inward = -sign * self._along[1], sign * self._along[0]
        self._passages: dict[int, _Passage] = {}

    def flaw(self) -> str | None:
        """Why the line would miss people, if it would."""
        (x0, y0), (x1, y1) = self.ends
        spots = np.linspace((x0, y0), (x1, y1), 41)
        head_m = (
            min(HEAD_HEIGHT_M, self._view.floor.height_m - 0.5) if self._view.floor.tilt_deg > 50 else HEAD_HEIGHT_M
        )
        for side, sign in (("inside", 1), ("outside", -1)):
            approach = spots + np.multiply(self.inward, sign * NEEDED_APPROACH_M)
            if not any(self._view.shows(x, y, head_m) for x, y in approach.tolist()):
                return (
                    f"line {self.line.name!r} has too little visible floor {side}: a head {NEEDED_APPROACH_M} m "
                    "from it is out of view. Move the line nearer the middle of the picture, or mount the sensor higher"
                )
        return None

    def follow(self, track: Track, time_s: float) -> Crossing | None:
        """Take the track's position at this time."""
        dx, dy = track.x - self.ends[0][0], track.y - self.ends[0][1]
        across_m, along_m = dx * self.inward[0] + dy * self.inward[1], dx * self._along[0] + dy * self._along[1]
        passage = self._passages.get(track.id) or self._begin(track, _Passage(across_m, along_m, time_s))
        if (across_m > 0) != (passage.across_m > 0):
            share = passage.across_m / (passage.across_m - across_m)
            at_m = passage.along_m + share * (along_m - passage.along_m)
            passage.through = -END_SLACK_M <= at_m <= self._length_m + END_SLACK_M
            passage.crossed_s = passage.time_s + share * (time_s - passage.time_s)
        passage.across_m, passage.along_m, passage.time_s = across_m, along_m, time_s
        if abs(across_m) > MARGIN_M:
            passage.side = 1 if across_m > 0 else -1
            passage.home = passage.home or passage.side
            settled = abs(across_m) > SETTLED_M and time_s - passage.crossed_s > SETTLED_S
            if self.line.mode == "immediate" or abs(across_m) > COMMITTED_M or settled or not passage.through:
                return self._commit(track, passage)
        return None

    def _begin(self, track: Track, passage: _Passage) -> _Passage:
        """Someone who appears from behind the last person to cross, just after they did, has come the same way."""
        last_id, last = max(self._passages.items(), key=lambda pair: pair[1].crossed_s, default=(0, passage))
        if track.came_behind == last_id and last.through and passage.time_s - last.crossed_s < SETTLED_S:
            origin = -1 if last.across_m > 0 else 1
            if origin * passage.across_m <= MARGIN_M:
                passage.home = passage.side = origin
                passage.through, passage.crossed_s = True, passage.time_s
        self._passages[track.id] = passage
        return passage

    def forget(self, track: Track) -> Crossing | None:
        """A track that ends on the far side has crossed, even if it got there unseen behind someone."""
        unseen = self.follow(track, track.hidden_s) if track.left_hidden and track.id in self._passages else None
        passage = self._passages.pop(track.id, None)
        if unseen or not passage or passage.side * passage.across_m < 0:
            return unseen
        return self._commit(track, passage)

    def _commit(self, track: Track, passage: _Passage) -> Crossing | None:
        if passage.side == passage.home or (passage.through and not track.confirmed):
            return None
        passage.home = passage.side
        return Crossing(self.line, track, passage.side > 0, passage.crossed_s) if passage.through else None
