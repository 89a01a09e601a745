"""Postures and the walking cycle, as joint rotations."""

from dataclasses import dataclass
from math import cos, sin
from typing import Literal, NamedTuple

import numpy as np

from edge_daemon.frames import Array
from edge_daemon.training.simulator import bodies
from edge_daemon.training.simulator.geometry import Rng, chance, pick, placement

Activity = Literal["walking", "running", "standing", "sitting", "bending", "crouching", "wheelchair"]
SIDES = (1, -1)  # left, right


class Limb(NamedTuple):
    """Each half's angle forward from hanging down, and outward from the body."""

    upper: float
    upper_out: float
    lower: float
    lower_out: float


def hanging_arm(rng: Rng) -> Limb:
    upper = rng.normal(0, 0.1)
    return Limb(upper, rng.uniform(0.08, 0.28), upper + rng.uniform(0.1, 0.5), rng.uniform(-0.05, 0.15))


def holding_arm(rng: Rng) -> Limb:
    return Limb(rng.uniform(-0.1, 0.5), rng.uniform(0.08, 0.35), rng.uniform(1.3, 2), rng.uniform(-0.55, 0.15))


def ear_arm(rng: Rng) -> Limb:
    return Limb(rng.uniform(0.5, 1), rng.uniform(0.2, 0.6), rng.uniform(2.9, 3.3), rng.uniform(-0.6, -0.3))


def _folded_arm(rng: Rng) -> Limb:
    return Limb(rng.uniform(0.2, 0.6), rng.uniform(0.1, 0.3), rng.uniform(1.3, 1.9), rng.uniform(-1.3, -0.9))


def _pocketed_arm(rng: Rng) -> Limb:
    return Limb(rng.uniform(-0.5, -0.15), rng.uniform(0.2, 0.65), rng.uniform(0.3, 0.8), rng.uniform(-0.7, -0.2))


def _gesturing_arm(rng: Rng) -> Limb:
    upper = rng.uniform(0.2, 2.6)
    return Limb(upper, rng.uniform(0, 1.3), upper + rng.uniform(0.1, 1.7), rng.uniform(-0.8, 0.9))


def _raised_arm(rng: Rng) -> Limb:
    """A hand at, over or in front of the head."""
    return Limb(rng.uniform(1.2, 2.7), rng.uniform(0.1, 0.9), rng.uniform(2.2, 3.5), rng.uniform(-1.1, 0.1))


def _resting_arm(rng: Rng) -> Limb:
    return Limb(rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.5), rng.uniform(1, 1.9), rng.uniform(-0.7, 0.1))


_ANY_ARM = {
    hanging_arm: 4,
    holding_arm: 1,
    ear_arm: 0.5,
    _folded_arm: 1.3,
    _pocketed_arm: 1.2,
    _gesturing_arm: 1.5,
    _raised_arm: 0.8,
}
_ARMS = {
    "walking": {**_ANY_ARM, hanging_arm: 14},
    "running": {holding_arm: 1.0},
    "sitting": {**_ANY_ARM, hanging_arm: 1, _resting_arm: 6},
    "wheelchair": {_resting_arm: 2, _pocketed_arm: 1.0},
}


def _leg(rng: Rng, activity: Activity) -> Limb:
    if activity == "sitting":
        return Limb(rng.uniform(1.3, 1.7), rng.uniform(-0.1, 0.4), rng.uniform(-0.4, 0.8), rng.uniform(-0.15, 0.1))
    if activity == "wheelchair":
        return Limb(1.55, rng.uniform(0, 0.1), 0.25, 0)
    if activity == "crouching":
        return Limb(rng.uniform(1.5, 1.9), rng.uniform(0.1, 0.5), rng.uniform(-0.9, -0.6), 0)
    spread = rng.uniform(-0.02, 0.12 if activity in ("standing", "bending") else 0.03)
    return Limb(rng.normal(0.04, 0.06), spread, rng.normal(-0.06, 0.05), spread)


@dataclass
class Posture:
    """How one person holds themselves. `stride` and `arm_swing` animate it over the walking cycle."""

    lean: float
    stoop: float
    sway: float
    twist: float
    head: tuple[float, float, float]  # yaw, pitch, roll
    arms: list[Limb]
    legs: list[Limb]
    stride: float
    arm_swing: list[float]

    @classmethod
    def sample(cls, rng: Rng, activity: Activity) -> "Posture":
        lean_range = {"bending": (0.35, 1.1), "crouching": (0.2, 0.7), "sitting": (-0.3, 0.35), "running": (0.1, 0.25)}
        lean = rng.uniform(*lean_range.get(activity, (-0.05, 0.08)))
        arm_styles = _ARMS.get(activity, _ANY_ARM)
        left = pick(rng, arm_styles)
        styles = (left, left if left is not ear_arm and chance(rng, 0.55) else pick(rng, arm_styles))
        stride = {"walking": rng.uniform(0.25, 0.45), "running": rng.uniform(0.55, 0.75)}.get(activity, 0)
        return cls(
            lean=lean,
            stoop=rng.uniform(0.15, 0.45) if chance(rng, 0.2) else rng.uniform(-0.05, 0.15),
            sway=rng.normal(0, 0.12 if activity == "sitting" else 0.04),
            twist=rng.normal(0, 0.15),
            head=(rng.normal(0, 0.4), rng.normal(0.1 - lean / 2, 0.22), rng.normal(0, 0.1)),
            arms=[style(rng) for style in styles],
            legs=[_leg(rng, activity) for _ in SIDES],
            stride=stride,
            arm_swing=[stride * rng.uniform(0.4, 1.3) * (s is hanging_arm or activity == "running") for s in styles],
        )

    def rotations(self, phase: float, pace: float = 1) -> Array:
        """Each joint's rotation at a `phase` of the walking cycle. A `pace` of 0 stands still."""
        turns = np.tile(np.eye(4), (len(bodies.JOINTS), 1, 1))
        stride, bow = self.stride * pace, self.lean + self.stoop
        twist = self.twist + 0.25 * stride * sin(phase)
        yaw, pitch, roll = self.head
        turns[bodies.PELVIS] = placement(pitch=0.7 * self.lean)
        turns[bodies.WAIST] = placement(yaw=twist / 2, pitch=self.lean + self.stoop / 2, roll=self.sway)
        turns[bodies.CHEST] = placement(yaw=twist, pitch=bow, roll=self.sway)
        turns[bodies.NECK] = placement(yaw=twist + yaw / 2, pitch=bow + pitch / 2, roll=self.sway)
        turns[bodies.HEAD] = placement(yaw=twist + yaw, pitch=self.lean + pitch, roll=self.sway + roll)
        shoulders = placement(yaw=twist, pitch=0.3 * bow, roll=self.sway)
        for i, side in enumerate(SIDES):
            arm, leg, step = self.arms[i], self.legs[i], side * sin(phase)
            swing = -self.arm_swing[i] * pace * step
            knee_bend = 2 * stride * max(0.0, side * cos(phase + 0.5)) ** 2
            forearm = shoulders @ placement(pitch=-arm.lower - 1.2 * swing, roll=side * arm.lower_out)
            turns[bodies.SHOULDERS[i]] = shoulders @ placement(pitch=-arm.upper - swing, roll=side * arm.upper_out)
            turns[bodies.ELBOWS[i]] = turns[bodies.WRISTS[i]] = forearm
            turns[bodies.HIPS[i]] = placement(pitch=-leg.upper - stride * step, roll=side * leg.upper_out)
            turns[bodies.KNEES[i]] = placement(pitch=knee_bend - leg.lower - stride * step, roll=side * leg.lower_out)
            turns[bodies.ANKLES[i]] = placement(pitch=0.6 * knee_bend - 0.4 * stride * step)
        return turns[:, :3, :3]
