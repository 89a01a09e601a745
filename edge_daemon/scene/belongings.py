"""Ties each object to the person who carries it, and votes over their whole track."""

from collections.abc import Sequence
from functools import partial
from math import exp, hypot, inf, log, sqrt
from typing import NamedTuple

from edge_daemon.classes import CARRIED
from edge_daemon.scene.sightings import Sighting
from edge_daemon.scene.tracks import Track


class _Place(NamedTuple):
    """Where people carry a class. What is seen elsewhere is a heel, a hat's brim or a trolley's load."""

    usually_ahead_m: float  # of the head, along the way of walking
    ahead_m: tuple[float, float]
    height_share: tuple[float, float] = (0, inf)  # of the head's height


PLACES = {
    "backpack": _Place(-0.15, (-0.55, 0.4)),
    "box": _Place(0.28, (-0.15, 0.62), (0.55, inf)),
    "laptop": _Place(0.28, (-0.25, 0.65), (0.38, 0.93)),
    "umbrella": _Place(0.1, (-0.2, 0.65)),
}
IN_A_HAND = _Place(0.28, (-0.25, 0.8))
REACH_M = 0.65
LOWEST_CARRIED_M = 0.2
WALKING_M_S = 0.4
OWNER_UNSEEN_S = 0.6  # a backpack stays in view after its wearer's head, and is not the next person's
# A class's support is its root mean square strength over the looks at its side of a person, plus what portraits add.
NEEDED = {"backpack": 0.58, "box": 0.74, "cup": 0.78, "gun": 0.6, "laptop": 0.5, "phone": 0.6, "umbrella": 0.56}
RIVALRY = 0.1  # one thing in the hands can pass for several classes, so each must be this close to the best
GUN_LEAD, PORTRAYED_GUN_LEAD = 0.45, 1.9  # over every other class and empty hands, since a false alert costs most
BACK_SAY, HANDS_SAY = 0.8, 0.5  # support for each unit of a portrait's log odds
# Odds are averaged at these powers. Near 0, a load that shows in few portraits is drowned, which only a gun should be.
GLIMPSE_POWERS = dict.fromkeys(CARRIED, 0.2) | {"gun": 0.01}
POSE_LOG_ODDS = {"umbrella": 0.2}  # taken off, since an empty, slightly bent arm passes for one
MOST_DOUBT = 0.7  # portraits know only simulated shapes, so steady and strong votes outweigh them
TOO_SMALL = "cup", "phone"  # to show in a portrait, where any bent arm passes for them. It can only count against these
MIN_LOOKS = 2
LOAD_HEIGHT_SHARE = 0.7
HIDING_COSINE = 0.8  # between the way of walking and the camera, at which the body hides the far side
HIDDEN_BACK, HIDDEN_FRONT = 0.1, 0.3  # what a look at the other side is worth. Hands swing out from behind the body


def _pace_m_s(track: Track) -> float:
    return max(hypot(track.vx, track.vy), WALKING_M_S)


def _gap_m(seen: Sighting, age_s: float, track: Track) -> float:
    ahead = PLACES.get(seen.label, IN_A_HAND).usually_ahead_m / _pace_m_s(track) - age_s
    return hypot(track.x + ahead * track.vx - seen.x, track.y + ahead * track.vy - seen.y)


def _is_in_place(seen: Sighting, age_s: float, track: Track) -> bool:
    _, (rearmost_m, foremost_m), (lowest, highest) = PLACES.get(seen.label, IN_A_HAND)
    dx, dy = seen.x - track.x + age_s * track.vx, seen.y - track.y + age_s * track.vy
    ahead_m = (dx * track.vx + dy * track.vy) / _pace_m_s(track)
    return rearmost_m < ahead_m < foremost_m and lowest * track.height_m < seen.height_m < highest * track.height_m


def _note_look(track: Track, camera_height_m: float) -> None:
    """A frame that shows no backpack says little if its wearer faces the camera, and likewise for the hands."""
    range_m = hypot(track.x, track.y, camera_height_m - LOAD_HEIGHT_SHARE * track.height_m)
    facing = -(track.x * track.vx + track.y * track.vy) / (_pace_m_s(track) * range_m * HIDING_COSINE)
    track.back_looks += min(1, max(HIDDEN_BACK, 1 - facing))
    track.front_looks += min(1, max(HIDDEN_FRONT, 1 + facing))


def carriers(tracks: list[Track], objects: list[Sighting], time_s: float, age_s: float) -> list[tuple[Sighting, Track]]:
    """Those of the objects seen `age_s` ago that someone carries, each with that person."""
    present = [track for track in tracks if time_s - track.last.time_s <= OWNER_UNSEEN_S * track.confirmed]
    pairs = []
    for seen in objects:
        if seen.height_m > LOWEST_CARRIED_M and not seen.on_background:
            near = [track for track in present if -1 < track.x - seen.x < 1 and -1 < track.y - seen.y < 1]
            carrier = min(near, key=partial(_gap_m, seen, age_s), default=None)
            if carrier and _gap_m(seen, age_s, carrier) < REACH_M:
                pairs.append((seen, carrier))
    return pairs


def _is_walking(track: Track) -> bool:
    """Walking shows what goes along with a person. Standing beside a desk, for however long, shows nothing."""
    return hypot(track.vx, track.vy) > WALKING_M_S or track.hits == 1


def vote(tracks: list[Track], objects: list[Sighting], time_s: float, age_s: float, camera_height_m: float) -> None:
    """Add the votes of one look for objects, taken `age_s` ago."""
    for track in walkers(tracks, time_s):
        _note_look(track, camera_height_m)
    votes: dict[tuple[Track, str], float] = {}
    for seen, carrier in carriers(tracks, objects, time_s, age_s):
        if _is_walking(carrier) and _is_in_place(seen, age_s, carrier):
            votes.setdefault((carrier, seen.label), seen.strength)  # the best comes first
    for (track, label), strength in votes.items():
        track.evidence[label] = track.evidence.get(label, 0) + strength**2


def walkers(tracks: list[Track], time_s: float) -> list[Track]:
    """Those seen walking at this time."""
    return [track for track in tracks if track.last.time_s == time_s and _is_walking(track)]


def note_portrait(track: Track, log_odds: Sequence[float]) -> None:
    track.portraits, track.portrayed_s = track.portraits + 1, track.last.time_s
    for label, odds in zip(CARRIED, log_odds, strict=True):
        softened = exp(GLIMPSE_POWERS[label] * (odds - POSE_LOG_ODDS.get(label, 0)))
        track.portrait_odds[label] = track.portrait_odds.get(label, 0) + softened


def _spare_support(track: Track, label: str) -> float:
    looks, say = (track.back_looks, BACK_SAY) if label == "backpack" else (track.front_looks, HANDS_SAY)
    votes = sqrt(track.evidence.get(label, 0) / max(looks, MIN_LOOKS))
    mean_odds = (track.portrait_odds.get(label, 0) + 1) / (track.portraits + 1)  # one portrait alone is noisy
    portrayed = say * log(mean_odds) / GLIMPSE_POWERS[label]
    return votes + min(max(portrayed, -MOST_DOUBT), 0 if label in TOO_SMALL else inf) - NEEDED[label]


def carried(track: Track) -> list[str]:
    spare = {label: _spare_support(track, label) for label in CARRIED}
    backpack, gun = spare.pop("backpack"), spare.pop("gun")
    best = max(0, *spare.values())
    labels = [label for label in spare if spare[label] > max(0, max(best, gun) - RIVALRY)]
    armed = "gun" in track.evidence and gun - best > (PORTRAYED_GUN_LEAD if track.portraits else GUN_LEAD)
    return sorted(labels + ["backpack"] * (backpack > 0) + ["gun"] * armed)
