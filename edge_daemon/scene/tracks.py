"""Follows people across the floor, in metres and seconds."""

from bisect import bisect
from dataclasses import dataclass, field
from itertools import count
from math import hypot, inf, log, sqrt

import lap
import numpy as np

from edge_daemon.frames import DepthFrame
from edge_daemon.scene.floor import View
from edge_daemon.scene.sightings import Sighting

MAX_TRACKS = 200
ACCELERATION = 1.5  # m^2/s^3: how freely people change speed
FIRST_SPEED_VARIANCE = 2.0
GATE = 11  # squared standard deviations, of place and height together
REFUSAL = 28.0  # the cost of leaving a track and a sighting unpaired
NEAR_M, FARTHEST_JUMP_M = 0.3, 1.1  # always and never within reach
LOST_AFTER_S = 1.2
GONE_AFTER_S = 0.35  # for a track that was heading out of the picture, or was never confirmed
CONFIRM_AFTER_S = 0.15
STANDING_CONFIRM_AFTER_S = 0.4
WALKED_M = 0.4
LONE_WALK_M = 1.5
SHADOW_M = 0.5  # from a head: a hat, a raised hand or a bag that can pass for another
UNMOVED_DOUBT_S = 10
HIDDEN_S = 4
QUEUE_M = 1.2
SHOULDERS_M = 0.45  # how far to the side of someone's head another can hide
SLANTED_DEG = 55  # below this tilt, people hide each other
CONVINCING = 1.07  # the mean strength of a track. Trolleys and bags flicker below it
CLEAR = 1.23  # a mean strength that needs only two sightings, which is all that a runner may give
CERTAIN = 1.35  # in thresholds
HIGHEST_LOAD_M = 1.5  # of what is pushed or carried ahead
CHILD_HEAD_M = 1.35


def _variance(seen: Sighting) -> float:
    return (0.045 + 0.005 * seen.depth_m**2) ** 2


@dataclass(slots=True, eq=False)
class Track:
    """A constant-velocity Kalman filter. Both axes share one covariance."""

    id: int
    last: Sighting
    born_s: float
    seen_s: float
    strong_s: float
    x: float
    y: float
    height_m: float
    origin: tuple[float, float]
    variances: tuple[float, float, float]  # of position, of position with speed, and of speed
    vx: float = 0
    vy: float = 0
    hits: int = 1
    strong_hits: int = 1
    strength: float = 0  # the mean over about the last second
    hidden_s: float = 0  # when it was last taken to be behind someone
    came_behind: int | None = None  # the track that hid this person until they were first seen
    confirmed: bool = False
    walked: bool = False
    accompanied: bool = False  # it has been near a convincing track, so it may be that person's trolley or bag
    shadow_hits: int = 0  # those within SHADOW_M of a convincing track
    back_looks: float = 0  # for objects, each weighed by how well it showed that side
    front_looks: float = 0
    evidence: dict[str, float] = field(default_factory=dict)  # per carried class, summed over those looks
    portraits: int = 0
    portrayed_s: float = -inf
    portrait_odds: dict[str, float] = field(default_factory=dict)  # likewise summed

    @property
    def height_class(self) -> str:
        return "child" if self.height_m < CHILD_HEAD_M else "adult"

    @property
    def left_hidden(self) -> bool:
        """Whether this was plainly a person, and no trolley's load, when they went behind someone for good."""
        plain = self.confirmed and self.strength >= CONVINCING
        return plain and self.height_class == "adult" and self.hidden_s - self.seen_s > GONE_AFTER_S

    def predict(self, dt: float) -> None:
        position, mixed, speed = self.variances
        self.x, self.y = self.x + self.vx * dt, self.y + self.vy * dt
        self.variances = (
            position + dt * (2 * mixed + dt * speed) + ACCELERATION * dt**3 / 3,
            mixed + dt * speed + ACCELERATION * dt**2 / 2,
            speed + ACCELERATION * dt,
        )

    def correct(self, seen: Sighting, time_s: float) -> None:
        position, mixed, speed = self.variances
        total = position + _variance(seen)
        gain, speed_gain, dx, dy = position / total, mixed / total, seen.x - self.x, seen.y - self.y
        self.x, self.y = self.x + gain * dx, self.y + gain * dy
        self.vx, self.vy = self.vx + speed_gain * dx, self.vy + speed_gain * dy
        self.variances = (position * (1 - gain), mixed * (1 - gain), speed - speed_gain * mixed)
        self.hits += 1
        self.height_m += (seen.height_m - self.height_m) * max(1 / self.hits, min(1, (time_s - self.seen_s) / 2))
        self.strength += (seen.strength - self.strength) * max(1 / self.hits, min(0.5, time_s - self.seen_s))
        self.last, self.seen_s = seen, time_s
        if seen.strength >= 1:
            self.strong_s, self.strong_hits = time_s, self.strong_hits + 1
        away_m = hypot(self.x - self.origin[0], self.y - self.origin[1])
        self.walked = self.walked or (away_m > WALKED_M and not seen.on_background)
        if not self.confirmed:
            age_s = time_s - self.born_s
            repeated = self.hits >= 4 or self.strong_hits >= 3 or seen.strength >= CERTAIN or self.strength >= CLEAR
            moving = self.walked and age_s >= CONFIRM_AFTER_S and repeated and self.strength >= CONVINCING
            standing = not self.walked and seen.label == "person"  # an umbrella that never moves has no owner
            standing = standing and age_s >= STANDING_CONFIRM_AFTER_S and self.strong_hits >= max(3, 0.7 * self.hits)
            # Children and dark heads score low, but nothing else travels this far by itself.
            alone = away_m > LONE_WALK_M and self.hits >= 6 and self.strong_hits >= 1
            alone = alone and self.shadow_hits < self.hits / 2
            alone = alone and (not self.accompanied or self.height_m > HIGHEST_LOAD_M)
            self.confirmed = moving or standing or alone

    def is_behind(self, other: "Track") -> bool:
        """As a camera on a wall sees them."""
        return hypot(self.x, self.y) > hypot(other.x, other.y) and hypot(self.x - other.x, self.y - other.y) < QUEUE_M

    def follows(self, leader: "Track") -> bool:
        """Whether this person, unseen, may be walking behind the other."""
        return self.vx * leader.vx + self.vy * leader.vy > 0.2 and self.is_behind(leader)

    def stands_unchanged(self, frame: DepthFrame) -> bool:
        """Someone who walked in is still there while their head's surface is, whatever the network says."""
        if not self.walked or self.last.on_background or self.seen_s - self.born_s < 1:
            return False
        x, y = (round(value) for value in self.last.pixel)
        patch = frame.depth_mm[max(0, y - 2) : y + 3 : 2, max(0, x - 2) : x + 3 : 2].ravel().tolist()
        return sum(abs(depth_mm / 1000 - self.last.depth_m) < 0.1 for depth_mm in patch) > len(patch) / 2


def _pairs(tracks: list[Track], people: list[Sighting]) -> list[int]:
    """Per track, the index of its sighting or -1: the assignment that is most likely overall."""
    if not tracks or not people:
        return [-1] * len(tracks)
    options: list[tuple[int, int, float]] = []  # a track, a sighting, and the cost of pairing them
    # In a crowd nearly every pair is out of reach, so each track looks only at a strip of the floor.
    by_x = sorted((seen.x, seen.y, _variance(seen), column) for column, seen in enumerate(people))
    xs, noisiest = [entry[0] for entry in by_x], max(entry[2] for entry in by_x)
    for row, track in enumerate(tracks):
        x, y, spread = track.x, track.y, track.variances[0]
        reach_m = min(FARTHEST_JUMP_M, max(NEAR_M, sqrt(GATE * (spread + noisiest))))
        for seen_x, seen_y, noise, column in by_x[bisect(xs, x - reach_m) : bisect(xs, x + reach_m)]:
            if not -reach_m < seen_y - y < reach_m:
                continue
            seen, variance, gap_m = people[column], spread + noise, hypot(seen_x - x, seen_y - y)
            distance, height = gap_m**2 / variance, min(6, ((seen.height_m - track.height_m) / 0.15) ** 2)
            if distance + height < GATE or gap_m < NEAR_M:
                doubts = 3 * (seen.strength < 1) + 3 * (not track.confirmed)
                unlike = height + 6 * abs(seen.strength - track.strength)  # or a ghost's track could take a true head
                options.append((row, column, min(distance, GATE) + 2 * log(variance / 0.002) + unlike + doubts))
    choices = {row: column for row, column, cost in options if cost < REFUSAL}
    if len(set(choices.values())) == len(options):  # usually nothing is in dispute
        return [choices.get(row, -1) for row in range(len(tracks))]
    costs = np.full((len(tracks), len(people)), REFUSAL)
    for row, column, cost in options:
        costs[row, column] = min(cost, REFUSAL)
    pairs = lap.lapjv(costs, extend_cost=True, return_cost=False)[0].tolist()
    return [column if column >= 0 and costs[row, column] < REFUSAL else -1 for row, column in enumerate(pairs)]


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._ids = count(1)
        self._time_s = 0.0

    def update(self, frame: DepthFrame, people: list[Sighting], view: View) -> list[Track]:
        """Gives the tracks that have ended."""
        time_s, dt, self._time_s = frame.time_s, frame.time_s - self._time_s, frame.time_s
        for track in self.tracks:
            track.predict(min(dt, LOST_AFTER_S))
        pairs = _pairs(self.tracks, people)
        ended = []
        for track, pair in zip(self.tracks, pairs, strict=True):
            if pair >= 0:
                if not track.confirmed:
                    self._note_company(track)
                track.correct(people[pair], time_s)
            elif hypot(track.vx, track.vy) < 0.5 and track.stands_unchanged(frame):
                track.x, track.y, track.vx, track.vy = track.last.x, track.last.y, 0, 0
                track.seen_s, track.variances = time_s, (_variance(track.last), 0, 0.5)
            elif view.floor.tilt_deg < SLANTED_DEG and track.strong_hits >= 2 and time_s - track.seen_s < HIDDEN_S:
                self._keep_behind_leader(track, pairs)
            if self._has_ended(track, time_s, view):
                ended.append(track)
        self.tracks = [track for track in self.tracks if track not in ended]
        for n, seen in enumerate(people):
            if n not in pairs and self._may_start(seen):
                spot, variances = (seen.x, seen.y), (_variance(seen), 0, FIRST_SPEED_VARIANCE)
                track = Track(next(self._ids), seen, time_s, time_s, time_s, *spot, seen.height_m, spot, variances)
                track.strong_hits, track.strength = int(seen.strength >= 1), seen.strength
                if view.floor.tilt_deg < SLANTED_DEG:
                    track.came_behind = self._screen_of(track)
                self.tracks.append(track)
        return ended

    def _screen_of(self, track: Track) -> int | None:
        for other in self.tracks:
            aside_m = abs(other.x * track.y - other.y * track.x) / (hypot(track.x, track.y) + 1e-6)
            coming = other.confirmed and other.seen_s == self._time_s and other.x * other.vx + other.y * other.vy < 0
            if coming and track.is_behind(other) and aside_m < SHOULDERS_M:
                return other.id
        return None

    def _note_company(self, track: Track) -> None:
        others = (other for other in self.tracks if other is not track and other.strength >= CONVINCING)
        nearest_m = min((hypot(other.x - track.x, other.y - track.y) for other in others), default=inf)
        track.accompanied = track.accompanied or nearest_m < LONE_WALK_M
        track.shadow_hits += nearest_m < SHADOW_M

    def _keep_behind_leader(self, track: Track, pairs: list[int]) -> None:
        for leader, pair in zip(self.tracks, pairs, strict=True):
            if pair >= 0 and leader.confirmed and track.follows(leader):
                track.vx, track.vy, track.hidden_s = leader.vx, leader.vy, self._time_s
                track.variances = (min(track.variances[0], 0.08), 0, 0.3)
                return

    def end(self, faster_than_m_s: float) -> list[Track]:
        ended = [track for track in self.tracks if hypot(track.vx, track.vy) > faster_than_m_s]
        self.tracks = [track for track in self.tracks if track not in ended]
        return ended

    def _may_start(self, seen: Sighting) -> bool:
        if seen.strength < (CERTAIN if seen.on_background else 0.7) or len(self.tracks) >= MAX_TRACKS:
            return False
        clearance_m = 0.25 if seen.strength >= 1 else 0.45  # a hand or a bag can look a little like a head
        return all(
            hypot(track.x - seen.x, track.y - seen.y) > clearance_m
            for track in self.tracks
            if track.seen_s == self._time_s
        )

    @staticmethod
    def _has_ended(track: Track, time_s: float, view: View) -> bool:
        if time_s - track.hidden_s <= GONE_AFTER_S and track.hidden_s > track.seen_s:
            return False
        if not track.walked and time_s - track.strong_s > (UNMOVED_DOUBT_S if track.confirmed else 1):
            return True
        unseen_s = time_s - track.seen_s
        if unseen_s <= GONE_AFTER_S:
            return False
        return unseen_s > LOST_AFTER_S or not track.confirmed or not view.shows(track.x, track.y, track.height_m)
