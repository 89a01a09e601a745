"""The ways in which people carry each class, after section 4.1 of the ODDS paper."""

from collections.abc import Callable
from dataclasses import dataclass
from math import pi

import numpy as np

from edge_daemon.frames import Array
from edge_daemon.training.simulator import bodies
from edge_daemon.training.simulator.bodies import Body
from edge_daemon.training.simulator.geometry import chance, pick, placement
from edge_daemon.training.simulator.items import Item, Workshop
from edge_daemon.training.simulator.poses import SIDES, Limb, Posture, ear_arm, hanging_arm, holding_arm

PALM_M = 0.08


@dataclass(frozen=True)
class Load:
    """An item fixed to the torso, or held level in one hand or between both."""

    item: Item
    offset: Array
    hands: tuple[int, ...] = ()

    def transform(self, frames: Array) -> Array:
        if not self.hands:
            return frames[bodies.CHEST] @ self.offset  # type: ignore[no-any-return]
        x, y, z, _ = np.mean([frames[bodies.WRISTS[hand]] @ (0, 0, -PALM_M, 1) for hand in self.hands], axis=0)
        return placement((x, y, z)) @ self.offset


class Carrier:
    """Gives one person things to carry, and moves their arms to suit."""

    def __init__(self, workshop: Workshop, body: Body, posture: Posture) -> None:
        self._make, self._rng, self._body, self._posture = workshop, workshop.rng, body, posture
        self._free_hands = [0, 1] if chance(self._rng, 0.7) else [1, 0]

    def carry(self, label: str) -> Load | None:
        """A class name, or "other" for a look-alike. Gives None when the hands are full."""
        ways: dict[str, Callable[[], Load]] = {
            "backpack": self._backpack,
            "box": self._box,
            "cup": self._cup,
            "gun": self._gun,
            "laptop": self._laptop,
            "phone": self._phone,
            "umbrella": self._umbrella,
            "other": self._other,
        }
        return ways[label]() if self._free_hands or label == "backpack" else None

    def _take_hand(self, arm: Limb) -> int:
        hand = self._free_hands.pop()
        self._posture.arms[hand] = arm
        self._posture.arm_swing[hand] *= 0.3 * (arm.lower < 0.8)
        return hand

    def _in_both_hands(self, item: Item, raised_m: float) -> Load:
        rng = self._rng
        arm = Limb(rng.uniform(0.1, 0.55), 0.2, rng.uniform(1.1, 1.6), (item.size[1] - 0.5) * 1.4)
        hands = (self._take_hand(arm), self._take_hand(arm))
        self._posture.twist *= 0.2
        centre = (max(0, item.size[0] / 2 - 0.13), 0, raised_m)
        return Load(item, placement(centre, rng.normal(0, 0.12), rng.normal(-0.05, 0.1)), hands)

    def _under_arm(self, item: Item, thickness_m: float, roll: float) -> Load:
        hand = self._take_hand(Limb(-0.15, 0.25 + 1.3 * thickness_m, self._rng.uniform(0.5, 1.3), 0))
        shoulder = self._body.joints[bodies.SHOULDERS[hand]] - self._body.joints[bodies.CHEST]
        centre = (self._rng.uniform(0.08, 0.2), shoulder[1] + SIDES[hand] * (0.03 + thickness_m / 2), -0.24)
        return Load(item, placement(centre, self._rng.normal(0, 0.1), self._rng.normal(0, 0.2), roll))

    def _dangling(self, item: Item, drop_m: float, yaw: float, roll: float = 0) -> Load:
        hand = self._take_hand(hanging_arm(self._rng)._replace(upper_out=0.25, lower_out=0.2))
        centre = (0, SIDES[hand] * 0.03, -drop_m)
        return Load(item, placement(centre, yaw + self._rng.normal(0, 0.2), 0, roll), (hand,))

    def _pointing(self, item: Item, arm: Limb, yaw: float, pitch: float) -> Load:
        hand = self._take_hand(arm)
        turn = SIDES[hand] * yaw + self._rng.normal(0, 0.2)
        return Load(item, placement(yaw=turn, pitch=pitch + self._rng.normal(0, 0.18)), (hand,))

    def _backpack(self) -> Load:
        rng, body = self._rng, self._body
        way = pick(rng, {"back": 5, "one strap": 1, "side": 2, "hand": 2 * bool(self._free_hands)})
        item = self._make.side_bag() if way in ("side", "hand") and chance(rng, 0.6) else self._make.backpack()
        deep, _, high = item.size
        side = SIDES[rng.integers(2)]
        if way == "hand":
            return self._dangling(item, high / 2 + rng.uniform(0.02, 0.12), pi / 2)
        if way == "side":
            centre = (rng.uniform(-0.1, 0.1), side * (0.13 * body.height_m + deep / 2), rng.uniform(-0.5, -0.12))
            return Load(item, placement(centre, -side * rng.uniform(1.2, 1.8)))
        slip = side * rng.uniform(0.06, 0.15) if way == "one strap" else 0
        centre = (body.chest_back_m - 0.42 * deep, slip, rng.uniform(0, 0.13) - high / 2)
        return Load(item, placement(centre, -3 * slip, rng.normal(0, 0.08), 1.5 * slip))

    def _box(self) -> Load:
        item = self._make.box()
        if len(self._free_hands) == 2 and (item.size[1] > 0.36 or chance(self._rng, 0.6)):
            return self._in_both_hands(item, item.size[2] * self._rng.uniform(0.1, 0.5))
        return self._under_arm(item, item.size[2], pi / 2)

    def _laptop(self) -> Load:
        rng = self._rng
        way = pick(rng, {"open": 3, "ajar": 1.2, "flat": 1.5, "elbow": 1.5, "side": 1.3})
        item = self._make.laptop({"open": rng.uniform(1.5, 2.2), "ajar": rng.uniform(0.3, 1.3)}.get(way, 0))
        if way == "elbow":
            return self._under_arm(item, 0.04, pi / 2)
        if way == "side":
            return self._dangling(item, 0.08, 0, pi / 2)
        if len(self._free_hands) == 2 and chance(rng, 0.55):
            return self._in_both_hands(item, 0.04)
        offset = placement((0.04, 0, 0.05), rng.normal(0, 0.45), rng.normal(0, 0.12))
        return Load(item, offset, (self._take_hand(holding_arm(rng)),))

    def _cup(self) -> Load:
        hand = self._take_hand(holding_arm(self._rng))
        return Load(self._make.cup(), placement((0.02, -SIDES[hand] * 0.035, 0.03)), (hand,))

    def _phone(self) -> Load:
        rng, item = self._rng, self._make.phone()
        if chance(rng, 0.15):
            return Load(item, placement((0.02, 0, 0.03), 0, 1, pi / 2), (self._take_hand(ear_arm(rng)),))
        self._posture.head = (rng.normal(0, 0.15), rng.uniform(0.2, 0.6), 0)
        offset = placement((0.05, 0, 0.05), rng.normal(0, 0.3), rng.uniform(-0.9, -0.1))
        return Load(item, offset, (self._take_hand(holding_arm(rng)),))

    def _gun(self) -> Load:
        rng, item = self._rng, self._make.gun()
        way = pick(rng, {"front": 4, "side": 2, "up": 1.5, "down": 2})
        reach = rng.uniform(0.2, 1.5)
        if way == "front":
            return self._pointing(item, Limb(reach, 0.15, 1.55, rng.uniform(-0.3, 0.1)), 0, 0)
        if way == "side" and chance(rng, 0.5):
            return self._pointing(item, Limb(0.4, reach, 1.5, 1.1), 1.2, 0)
        if way == "side":
            return self._pointing(item, holding_arm(rng), -1.1, 0.2)
        if way == "up":
            return self._pointing(item, Limb(0.6, 0.35, rng.uniform(2, 2.7), 0.1), 0, -1.05)
        return self._pointing(item, Limb(0.15, 0.22, rng.uniform(0.3, 0.8), 0.12), 0, 0.95)

    def _umbrella(self) -> Load:
        rng = self._rng
        way = pick(rng, {"open": 1, "down": 3, "level": 3})
        if way == "open":
            return self._pointing(self._make.open_umbrella(), holding_arm(rng)._replace(lower=2.1), 0, -0.15)
        item = self._make.furled_umbrella()
        if way == "down":
            return self._pointing(item, hanging_arm(rng)._replace(lower=0.6, lower_out=0.15), 0.2, 1.05)
        load = self._dangling(item, 0, 0)
        return Load(item, load.offset @ placement(pitch=rng.normal(0.15, 0.2)) @ placement((-0.3, 0, 0)), load.hands)

    def _other(self) -> Load:
        if chance(self._rng, 0.3):
            return self._pointing(self._make.cane(), hanging_arm(self._rng), 0.2, 1.25)
        arm = holding_arm(self._rng) if chance(self._rng, 0.5) else hanging_arm(self._rng)
        return self._pointing(self._make.cloth(), arm, 0, 0)
