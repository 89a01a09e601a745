"""Single frames: a furnished room with people standing, walking and sitting in it."""

from math import atan2, cos, pi, sin

from edge_daemon.frames import Array
from edge_daemon.training.labels import Example
from edge_daemon.training.simulator.cameras import Camera
from edge_daemon.training.simulator.geometry import Rng, chance, pick, placement
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.people import Person, Thing
from edge_daemon.training.simulator.poses import Activity
from edge_daemon.training.simulator.rendering import render
from edge_daemon.training.simulator.rooms import Room

_ACTIVITIES: dict[Activity, float] = {
    "walking": 9,
    "standing": 7,
    "running": 0.6,
    "bending": 1.1,
    "crouching": 0.5,
    "wheelchair": 1.3,
}
_IN_HAND = {"box": 1, "cup": 1, "gun": 1, "laptop": 1.3, "phone": 1, "umbrella": 1, "other": 0.7}
_HARD_IN_HAND = _IN_HAND | {"gun": 3.5, "umbrella": 3.5, "laptop": 2.2, "other": 1.5}
CHILD_SHARE, HARD_CHILD_SHARE = 0.2, 0.3
PERSON_RADIUS_M = 0.19


def belongings(rng: Rng, in_hand_share: float, hard: bool = False) -> list[str]:
    in_hand = pick(rng, _HARD_IN_HAND if hard else _IN_HAND)
    return [in_hand] * chance(rng, in_hand_share) + ["backpack"] * chance(rng, 0.22)


def _seated(workshop: Workshop, seat: Array) -> list[Thing]:
    rng = workshop.rng
    carrying = [pick(rng, {"phone": 2, "cup": 1, "laptop": 1.0})] * chance(rng, 0.12)
    person = Person.sample(workshop, "sitting", carrying, chance(rng, CHILD_SHARE / 2), seat[2, 3])
    return person.things(seat[0, 3], seat[1, 3], atan2(seat[1, 0], seat[0, 0]) + rng.normal(0, 0.15))


def _crowd(workshop: Workshop, room: Room, count: int, hard: bool) -> list[Thing]:
    rng = workshop.rng
    things: list[Thing] = []
    last: tuple[float, float] | None = None
    heading = 0.0
    for _ in range(count):
        activity, child = pick(rng, _ACTIVITIES), chance(rng, HARD_CHILD_SHARE if hard else CHILD_SHARE)
        radius_m = 0.42 if activity == "wheelchair" else PERSON_RADIUS_M
        spot = None
        if last and chance(rng, 0.45):
            bearing, gap_m = rng.uniform(0, 2 * pi), radius_m + rng.uniform(0.2, 0.6)
            spot = (last[0] + gap_m * cos(bearing), last[1] + gap_m * sin(bearing))
        elif chance(rng, 0.18):
            by_wall = room.by_visible_wall(rng, rng.uniform(0.15, 0.45))
            spot, heading = (by_wall[0, 3], by_wall[1, 3]), atan2(by_wall[1, 0], by_wall[0, 0])
        if spot is None or not room.claim(*spot, radius_m):
            spot = room.claim_in_view(rng, radius_m, 1.1 if child else 1.45)
            heading = rng.uniform(0, 2 * pi)
        if spot:
            heading += rng.normal(0, 0.3) if chance(rng, 0.6) else rng.uniform(0, 2 * pi)
            carrying = belongings(rng, 0.85 if room.camera.overhead or hard else 0.35, hard)
            person = Person.sample(workshop, activity, carrying, child and activity != "wheelchair")
            things += person.things(*spot, heading, rng.uniform(0, 2 * pi))
            last = spot
    return things


def left_lying(workshop: Workshop, room: Room) -> list[Thing]:
    rng = workshop.rng
    spots = [(surface, {"laptop": 3, "cup": 2, "box": 1, "backpack": 1.0}) for surface in room.contents.surfaces]
    spots = [spot for spot in spots if chance(rng, 0.25)]
    for _ in range(rng.poisson(0.35)):
        if floor := room.claim_in_view(rng, 0.25, 0.2):
            spots.append((placement((*floor, 0), rng.uniform(0, 2 * pi)), {"box": 2, "backpack": 2, "umbrella": 1}))
    things = []
    for surface, weights in spots:
        makers = {
            "laptop": lambda: workshop.laptop(rng.uniform(1.5, 2.2)),
            "cup": workshop.cup,
            "box": workshop.box,
            "backpack": workshop.backpack,
            "umbrella": workshop.furled_umbrella,
        }
        item = makers[pick(rng, weights)]()
        things.append(Thing(item.label, item.shape.moved(surface @ placement((0, 0, item.size[2] / 2)))))
    return things


def still(
    rng: Rng,
    camera: Camera,
    held_out: bool = False,
    people: int | None = None,
    ragged: bool = False,
    hard: bool = False,
) -> Example:
    """One random scene. `held_out` takes object shapes that training never sees; `people` sets the crowd's size.

    A `ragged` room is often deep, and crammed with furniture that is dark or black. A `hard` crowd has more of what is
    most often missed: children, guns, umbrellas and laptops.
    """
    workshop = Workshop(rng, held_out)
    room = Room.bare(rng, camera)
    if ragged:
        room.distances_m[0] += 3 * chance(rng, 0.7)
        room.litter(rng)
        room.furnish(rng)
        room.blot(rng)
    things: list[Thing] = []
    empty = people == 0 or (people is None and chance(rng, 0.08 if camera.overhead else 0.16))
    count = int(pick(rng, {0: 0.6, 1: 2, 2: 2.5, 3: 2.5, 4: 2, 6: 1.5, 9: 0.7, 14: 0.2})) if people is None else people
    # Half of the crowd stands first, so that furniture does not push everyone to the edges.
    if not empty:
        things += _crowd(workshop, room, count // 2, hard)
    room.furnish(rng)
    if not empty:
        things += _crowd(workshop, room, count - count // 2, hard)
        taken_share = rng.uniform(0, 0.65)
        for seat in [seat for seat in room.contents.seats if chance(rng, taken_share)][:8]:
            things += _seated(workshop, seat)
    if ragged or chance(rng, 0.3):
        room.darken(rng)
    if ragged or chance(rng, 0.5):
        room.blot(rng)
    things += [*left_lying(workshop, room), Thing(None, room.contents.shape)]
    return render(camera, things, int(rng.integers(1 << 31)), rng)
