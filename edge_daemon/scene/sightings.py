"""Detections placed on the floor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import hypot, isnan

from edge_daemon.classes import CLASSES, PERSON
from edge_daemon.detections import Detections
from edge_daemon.frames import DepthFrame, Intrinsics
from edge_daemon.scene.background import Background
from edge_daemon.scene.floor import View

LOWEST_HEAD_M, HIGHEST_HEAD_M = 0.45, 2.45
BODY_RADIUS_M = 0.3
CANOPY_WIDTH_M, CANOPY_HEIGHT_M = 0.5, 1.3  # the least
CANOPY_OVER_HEAD_M = 0.3
CANOPY_NEAR_SIDE_M = 0.16  # from its middle to the surface that a slanted view sees
CANOPY_REACH_M = 0.45  # a head this near is its owner's. Farther off, places are less sure


@dataclass(slots=True)
class Sighting:
    row: int  # in the frame's detections
    time_s: float
    label: str
    strength: float  # the score over its class's threshold
    x: float
    y: float
    height_m: float
    depth_m: float
    pixel: tuple[float, float]
    box: Sequence[float]
    on_background: bool


def sightings(
    frame: DepthFrame, found: Detections, thresholds: Sequence[float], view: View, background: Background, trusted: bool
) -> tuple[list[Sighting], list[Sighting]]:
    """The people and the objects. With a `trusted` floor, weak heads at impossible heights are left out."""
    people: list[Sighting] = []
    objects: list[Sighting] = []
    for row, (label, score, box, head, position_m) in enumerate(found):
        if isnan(depth_m := position_m[2]):
            continue
        x, y, height_m = view.floor.from_camera(*position_m)
        pixel = ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2) if isnan(head[0]) else (head[0], head[1])
        if isnan(box[0]):
            reach = BODY_RADIUS_M * frame.intrinsics.fx / depth_m
            box = (pixel[0] - reach, pixel[1] - reach, pixel[0] + reach, pixel[1] + reach)
        strength, known = score / thresholds[label], background.explains(*pixel, depth_m)
        seen = Sighting(row, frame.time_s, CLASSES[label], strength, x, y, height_m, depth_m, pixel, box, known)
        if label != PERSON:
            objects.append(seen)
        elif not trusted or strength >= 1.3 or LOWEST_HEAD_M < height_m < HIGHEST_HEAD_M:
            people.append(seen)
    return people + _under_umbrellas(objects, people, frame.intrinsics), objects


def _under_umbrellas(objects: list[Sighting], heads: list[Sighting], lens: Intrinsics) -> list[Sighting]:
    """From above, an open umbrella may be all there is to see of its owner, and the picture's edge may cut it."""
    owners: list[Sighting] = []
    for seen in objects:
        if seen.label != "umbrella" or seen.height_m < CANOPY_HEIGHT_M:
            continue
        left, top, right, bottom = seen.box
        if max((right - left) / lens.fx, (bottom - top) / lens.fy) * seen.depth_m < CANOPY_WIDTH_M:
            continue
        away_m = hypot(seen.x, seen.y)
        beyond = 1 + CANOPY_NEAR_SIDE_M / max(away_m, 0.8)
        x, y, reach_m = seen.x * beyond, seen.y * beyond, CANOPY_REACH_M + 0.1 * min(away_m, 2)
        if all(hypot(other.x - x, other.y - y) > reach_m for other in (*heads, *owners)):
            owners.append(replace(seen, x=x, y=y, height_m=seen.height_m - CANOPY_OVER_HEAD_M))
    return owners
