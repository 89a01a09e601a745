"""Training examples for portraits: walkers with and without loads, as a tracker would place them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import pi

import numpy as np
from numpy.typing import NDArray

from edge_daemon.classes import CLASSES
from edge_daemon.frames import Array, DepthImage
from edge_daemon.inference.portraits import SIDE_PX, Portrait, Walk
from edge_daemon.training.simulator.cameras import Camera, Mount, Sensor
from edge_daemon.training.simulator.geometry import Rng, chance, pick, placement
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.passages import STEP_S, Case, Doorway, Walker
from edge_daemon.training.simulator.rendering import render
from edge_daemon.training.simulator.rooms import Room
from edge_daemon.training.simulator.stills import left_lying

_SENSORS: dict[Sensor, float] = {"kinect2": 1, "d435": 1.2, "structured-light": 0.15}
_MOUNTS: dict[Mount, float] = {"ceiling": 1, "wall": 1.2}
_CASES: dict[Case, float] = {
    "single": 2,
    "side_by_side": 2,
    "following": 2,
    "opposite": 2,
    "child": 0.9,
    "loitering": 0.3,
    "door": 0.7,
    "trolley": 0.4,
    "running": 0.25,
    "wheelchair": 0.25,
}
FURNISHED_SHARE = 0.2
MIMING_SHARE = 0.3
PLACE_ERROR_M, SPEED_ERROR_M_S = 0.035, 0.2  # a tracker's standard deviations
NEW_TRACK_SHARE = 0.1  # whose speed is not known yet
MARGIN_PX = 4  # of a portrait's, for those errors
CANOPY_WIDTH_M = 0.7  # only an open umbrella is this wide, and it is tracked in place of a hidden head
HEAD_SURFACE_M = 0.09  # from its centre


@dataclass(frozen=True, slots=True)
class Sitting:
    """One walker in the part of a frame that a portrait needs."""

    depth_mm: DepthImage
    camera: Camera
    walk: Walk
    carrying: list[str]
    loads: NDArray[np.uint8]  # per pixel, the class of what this walker carries, or 0

    @property
    def portrait(self) -> Portrait:
        return _portrait(self.camera, self.walk)


def _portrait(camera: Camera, walk: Walk) -> Portrait:
    return Portrait(walk, camera.height_m, camera.to_optical[:3, :3].T, camera.intrinsics)


def _anywhere(workshop: Workshop, camera: Camera) -> Doorway:
    """A way through a furnished room, past things that lie about and are nobody's."""
    rng = workshop.rng
    room = Room.bare(rng, camera, clear_m=3)
    x, y = room.claim_in_view(rng, 0.45, 1.4) or (2, 0)
    room.furnish(rng)
    for thing in left_lying(workshop, room):
        room.contents.shape.parts += thing.shape.parts
    to_world = placement((x, y, 0), rng.uniform(0, 2 * pi))
    return Doorway(camera, to_world, room.contents.shape, None, int(rng.integers(1 << 31)))


def _miming(walker: Walker) -> Walker:
    """Empty hands in the pose of carrying. Without these, real people's slightly bent arms pass for umbrellas."""
    loads = [load for load in walker.person.loads if load.item.label == "backpack"]
    return replace(walker, person=replace(walker.person, loads=loads))


def _walk(doorway: Doorway, walker: Walker, centre: Array | None, time_s: float) -> Walk | None:
    """None unless a tracker could have this head."""
    step = int(np.searchsorted(walker.times_s, time_s))
    if centre is None or not step:
        return None
    camera = doorway.camera
    xz, yz, depth_m = camera.projection @ (*centre, 1)
    if depth_m < 0.4 or not (0 < xz / depth_m < camera.size[0] and 0 < yz / depth_m < camera.size[1]):
        return None
    ray = centre - (0, 0, camera.height_m)
    speed = doorway.to_world[:2, :2] @ (walker.route[step, :2] - walker.route[step - 1, :2]) / STEP_S
    return Walk(*(centre - HEAD_SURFACE_M * ray / np.linalg.norm(ray)).tolist(), *speed.tolist())


def _cropped(camera: Camera, walks: list[Walk]) -> Camera:
    ends = -MARGIN_PX, SIDE_PX + MARGIN_PX
    corners = np.array([(x, y, 1) for x in ends for y in ends]).T
    seen = np.hstack([_portrait(camera, walk).to_frame @ corners for walk in walks])
    pixels = (seen[:2] / np.maximum(seen[2], 0.1)).T.clip(0, camera.size).astype(int)
    return camera.cropped(*pixels.min(axis=0).tolist(), *pixels.max(axis=0).tolist())


def _sittings(rng: Rng) -> Iterator[Sitting]:
    workshop, sensor, mount, case = Workshop(rng), pick(rng, _SENSORS), pick(rng, _MOUNTS), pick(rng, _CASES)
    if furnished := chance(rng, FURNISHED_SHARE):
        doorway = _anywhere(workshop, Camera.sample(rng, sensor, mount))
    else:
        doorway = Doorway.sample(rng, sensor, mount, walled=case == "door")
    if sensor != "kinect2":  # they blur away anything finer
        doorway = doorway.resized(round(doorway.camera.size[0] * rng.uniform(0.5, 0.75)))
    walkers = doorway.walkers(workshop, case, 1 if chance(rng, 0.5) else -1, hard=True)
    walkers = [_miming(walker) if chance(rng, MIMING_SHARE) else walker for walker in walkers]
    time_s = rng.normal(walkers[-1].crossing_s, 0.3 if furnished else 0.7)
    things = doorway.things(walkers, time_s, swinging=case == "door")
    by_identity = dict(zip(accumulate((walker.thing_count for walker in walkers), initial=0), walkers, strict=False))
    walks = {
        identity: walk
        for identity, walker in by_identity.items()
        if (walk := _walk(doorway, walker, things[identity].head_centre, time_s))
    }
    if not walks:
        return
    camera = _cropped(doorway.camera, list(walks.values()))
    scene = render(camera, things, doorway.character, rng)
    assert scene.owners is not None
    for identity, walk in walks.items():
        walker = by_identity[identity]
        plain = any(label.identity == identity and not label.difficult for label in scene.labels)
        if not plain and not any(load.item.size[1] > CANOPY_WIDTH_M for load in walker.person.loads):
            continue
        own = range(identity + 1, identity + 1 + len(walker.person.loads))
        classes = [CLASSES.index(label.label) * (label.identity in own) for label in scene.labels]
        yield Sitting(scene.depth_mm, camera, walk, walker.carrying, np.array([*classes, 0], np.uint8)[scene.owners])


@dataclass
class SittingSource:
    """Draws one walker at a time."""

    _waiting: list[Sitting] = field(default_factory=list)

    def __call__(self, rng: Rng) -> Sitting:
        while not self._waiting:
            self._waiting += _sittings(rng)
        return self._waiting.pop()


def as_tracked(rng: Rng, sitting: Sitting) -> Sitting:
    errors = rng.standard_t(5, 5).clip(-5, 5) * ((PLACE_ERROR_M,) * 3 + (SPEED_ERROR_M_S,) * 2)
    walk = Walk(*(errors + sitting.walk).tolist())
    return replace(sitting, walk=walk._replace(vx=0, vy=0) if chance(rng, NEW_TRACK_SHARE) else walk)
