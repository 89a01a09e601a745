"""Moving sequences: people pass a counting line, in the situations that trouble counters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import pi, radians, sin
from typing import Literal, get_args

import numpy as np

from edge_daemon.frames import Array
from edge_daemon.training.labels import Example
from edge_daemon.training.simulator import furniture
from edge_daemon.training.simulator.cameras import OPTICS, Camera, Mount, Sensor
from edge_daemon.training.simulator.geometry import Assembly, Rng, chance, pick, placement
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.people import Person, Thing
from edge_daemon.training.simulator.poses import Activity
from edge_daemon.training.simulator.rendering import render
from edge_daemon.training.simulator.rooms import Room
from edge_daemon.training.simulator.stills import belongings

Case = Literal[
    "single", "side_by_side", "following", "opposite", "running", "child", "wheelchair", "trolley", "u_turn",
    "loitering", "door",
]  # fmt: skip
CASES: tuple[Case, ...] = get_args(Case)
DOORWAY_M = 1.6
OUT_OF_SIGHT_M = 2.3
STEP_S = 0.02
SHAPE_WINDOW_S = 0.4


@dataclass(frozen=True)
class Walker:
    """A person on a route. Routes are in the line's frame: x leads into the room and y runs along the line."""

    person: Person
    times_s: Array
    route: Array  # per time: x, y, heading, phase of the walking cycle, pace
    pushing: Assembly

    @classmethod
    def through(cls, person: Person, waypoints: Sequence[tuple[float, float, float]], pushing: Assembly) -> "Walker":
        """Each waypoint is a time, x and y. Corners are rounded."""
        when, *axes = np.transpose(waypoints)
        times_s = np.arange(when[0], when[-1], STEP_S)
        window = np.linspace(-0.5, 0.5, 9) * SHAPE_WINDOW_S
        x, y = (np.interp(times_s[:, None] + window, when, axis).mean(axis=1) for axis in axes)
        dx, dy = np.gradient(x), np.gradient(y)
        step_m = np.hypot(dx, dy)
        moving = step_m > 0.3 * STEP_S
        heading = np.interp(times_s, times_s[moving], np.unwrap(np.arctan2(dy, dx)[moving]))
        phase = np.cumsum(step_m) * 2 * pi / (0.8 * person.body.height_m)
        return cls(person, times_s, np.column_stack([x, y, heading, phase, np.minimum(1, step_m / STEP_S)]), pushing)

    @property
    def direction(self) -> str | None:
        first, last = self.route[[0, -1], 0] > 0
        return None if first == last else "in" if last else "out"

    @property
    def crossing_s(self) -> float:
        return float(self.times_s[np.abs(self.route[:, 0]).argmin()])

    @property
    def carrying(self) -> list[str]:
        return sorted({load.item.label for load in self.person.loads if load.item.label})

    @property
    def thing_count(self) -> int:
        """The person, each load, a wheelchair and what they push. The last two may be empty."""
        return len(self.person.loads) + 3

    def things(self, time_s: float, to_world: Array) -> list[Thing]:
        if not self.times_s[0] <= time_s <= self.times_s[-1]:
            return [Thing(None, Assembly())] * self.thing_count  # keeps everyone's identity in place
        x, y, heading, phase, pace = self.route[np.searchsorted(self.times_s, time_s)].tolist()
        frame = to_world @ placement((x, y, 0), heading)
        things = self.person.things(frame[0, 3], frame[1, 3], np.arctan2(frame[1, 0], frame[0, 0]), phase, pace)
        return [*things, Thing(None, self.pushing.moved(frame))]


@dataclass(frozen=True)
class Doorway:
    """A camera over or beside a counting line, with the door's wall a little way outside the line."""

    camera: Camera
    to_world: Array  # from the line's frame
    room: Assembly
    wall_x: float | None
    character: int

    @classmethod
    def sample(cls, rng: Rng, sensor: Sensor, mount: Mount, walled: bool = False) -> "Doorway":
        roll = radians(rng.normal(0, 2))
        if mount == "ceiling":
            camera = Camera(sensor, *OPTICS[sensor], rng.uniform(2.7, 3.4), radians(rng.normal(90, 2)), roll)
            to_world = placement(yaw=rng.integers(4) * pi / 2 + rng.normal(0, 0.05))
            wall_x = -rng.uniform(0.7, 1.1) if walled or chance(rng, 0.5) else None
        else:
            camera = Camera(sensor, *OPTICS[sensor], rng.uniform(2.3, 2.8), radians(rng.uniform(28, 38)), roll)
            to_world = placement((rng.uniform(2.1, 2.6), rng.normal(0, 0.15), 0), pi + rng.normal(0, 0.25))
            wall_x = -rng.uniform(0.7, 1.1)
        room = Room.bare(rng, camera, clear_m=6).contents.shape
        return cls(camera, to_world, room, wall_x, int(rng.integers(1 << 31)))

    def line(self) -> dict[str, list[float]]:
        """The counting line as an installer would draw it."""
        spots = {"start": (0, -0.9), "end": (0, 0.9), "inside": (0.3, 0)}
        pixels = {name: self.camera.projection @ self.to_world @ (*spot, 0, 1) for name, spot in spots.items()}
        return {
            name: ((p[:2] / p[2] + 0.5) / self.camera.size).clip(0, 1).round(4).tolist() for name, p in pixels.items()
        }

    def walkers(
        self, workshop: Workshop, case: Case, way: int, start_s: float = 0.3, hard: bool = False
    ) -> list[Walker]:
        """The people of one case. `way` is 1 for going in and -1 for going out."""
        rng = workshop.rng
        lane = rng.uniform(-0.3, 0.3)
        speed = {"running": rng.uniform(2.4, 3.4), "wheelchair": rng.uniform(0.7, 1.2)}.get(case, rng.uniform(0.9, 1.6))

        def walker(way: int, lane: float, delay_s: float = 0, child: bool = False) -> Walker:
            activities: dict[Case, Activity] = {"running": "running", "wheelchair": "wheelchair"}
            busy = case in ("trolley", "wheelchair", "running")
            carrying = [] if busy else belongings(rng, 0.85 if hard else 0.6, hard)
            person = Person.sample(workshop, activities.get(case, "walking"), carrying, child)
            pushing = Assembly()
            if case == "trolley":
                cart = furniture.trolley(rng)
                pushing.include(cart.shape, placement((0.5 + cart.radius_m, 0, 0)))
            return Walker.through(person, self._waypoints(rng, case, way, lane, speed, start_s + delay_s), pushing)

        if case == "side_by_side":
            half = rng.uniform(0.25, 0.36)
            return [walker(way, -half), walker(way, half, rng.uniform(0, 0.1))]
        if case == "following":
            return [walker(way, lane), walker(way, lane + rng.normal(0, 0.08), rng.uniform(0.55, 0.9) / speed)]
        if case == "opposite":
            return [walker(way, -0.33), walker(-way, 0.33, rng.uniform(0, 0.4))]
        return [walker(way, lane, child=case == "child")]

    def _waypoints(
        self, rng: Rng, case: Case, way: int, lane: float, speed: float, start_s: float
    ) -> list[tuple[float, float, float]]:
        def end(side: int) -> tuple[float, float]:
            # Seen from a wall, people outside turn off along the corridor instead of vanishing in plain view.
            return (
                (-1.9, 1.7 * np.sign(lane)) if side < 0 and not self.camera.overhead else (side * OUT_OF_SIGHT_M, lane)
            )

        middle: list[tuple[float, float, float]] = []  # x, y and the speed on the way there
        leaving = way
        if case == "u_turn":
            depth = way * rng.uniform(0.05, 0.45)
            middle, leaving = [(depth, lane, speed), (depth, 0.5 * lane - 0.2 * np.sign(lane), 0.5)], -way
        elif case == "loitering":
            middle = [(0, lane, speed)] + [
                (rng.uniform(-0.25, 0.25), lane + rng.normal(0, 0.08), 0.25) for _ in range(4)
            ]
            leaving = way if chance(rng, 0.6) else -way
        spots = [
            (-way * 1.45, lane, speed),
            *middle,
            (leaving * 1.45, lane + rng.normal(0, 0.04), speed),
            (*end(leaving), speed),
        ]
        waypoints = [(start_s, *end(-way))]
        for x, y, pace in spots:
            time_s, last_x, last_y = waypoints[-1]
            waypoints.append((time_s + float(np.hypot(x - last_x, y - last_y)) / pace, x, y))
        return waypoints

    def things(self, walkers: Sequence[Walker], time_s: float, swinging: bool) -> list[Thing]:
        """Each walker's, and then the scenery. A `swinging` door opens for the first walker."""
        scenery = Assembly(parts=list(self.room.parts))
        if self.wall_x is not None:
            # The leaf sweeps over the line, and goes on swinging when the walker has gone.
            leaf = 1.6 * abs(sin(min(pi / 2, 1.2 * time_s) + 2 * max(0, time_s - walkers[0].crossing_s - 0.9)))
            wall = furniture.doorway(DOORWAY_M, leaf if swinging else None)
            scenery.include(wall, self.to_world @ placement((self.wall_x, 0, 0)))
        things = [thing for walker in walkers for thing in walker.things(time_s, self.to_world)]
        return [*things, Thing(None, scenery)]

    def frame(self, rng: Rng, walkers: Sequence[Walker], time_s: float, swinging: bool) -> Example:
        return render(self.camera, self.things(walkers, time_s, swinging), self.character, rng)

    def film(
        self, rng: Rng, walkers: Sequence[Walker], fps: float, swinging: bool = False
    ) -> Iterator[tuple[float, Example]]:
        """Each frame with its time, until everyone has gone."""
        for time_s in np.arange(0, max(walker.times_s[-1] for walker in walkers) + 0.4, 1 / fps).tolist():
            yield time_s, self.frame(rng, walkers, time_s, swinging)

    def procession(self, workshop: Workshop, groups: int) -> list[Walker]:
        """Ordinary traffic, one group after another. Nobody leaves who has not come in."""
        cases: dict[Case, float] = {
            "single": 4,
            "side_by_side": 2,
            "following": 2,
            "opposite": 2,
            "child": 1,
            "wheelchair": 1,
        }
        walkers: list[Walker] = []
        for _ in range(groups):
            inside = sum(1 if walker.direction == "in" else -1 for walker in walkers)
            start_s = walkers[-1].times_s[-1] - 0.8 if walkers else 0.3
            way = 1 if inside < 2 or chance(workshop.rng, 0.5) else -1
            walkers += self.walkers(workshop, pick(workshop.rng, cases), way, start_s)
        return walkers

    def resized(self, width: int) -> "Doorway":
        return replace(self, camera=self.camera.at_width(width))
