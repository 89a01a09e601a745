"""Human body meshes on a small skeleton. The shapes come from Anny; build_bodies.py makes the bank."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from edge_daemon.frames import Array
from edge_daemon.training.simulator.geometry import Mesh, Rng, chance

BANK_PATH = Path(__file__).with_name("bodies.npz")
_SPINE, _LIMBS = ("pelvis", "waist", "chest", "neck", "head"), ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
JOINTS = (*_SPINE, *(f"{joint}_{side}" for side in "lr" for joint in _LIMBS))
PARENTS = (-1, 0, 1, 2, 3, 2, 5, 6, 0, 8, 9, 2, 11, 12, 0, 14, 15)
PELVIS, WAIST, CHEST, NECK, HEAD = range(5)
SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = ((joint, joint + 6) for joint in range(5, 11))


@cache
def _bank() -> dict[str, Any]:
    with np.load(BANK_PATH) as stored:
        bank = {name: array.astype(float) if array.dtype.kind == "f" else array for name, array in stored.items()}
    region = bank["weights"].argmax(axis=1)
    bank["head"] = region == HEAD
    bank["legs"] = np.isin(region, (PELVIS, *HIPS, *KNEES, *ANKLES))
    bank["clothed"] = 1 - bank["weights"][:, [HEAD, *WRISTS]].sum(axis=1) - 0.5 * bank["weights"][:, NECK]
    bank["hands"] = [np.flatnonzero(region == wrist) for wrist in WRISTS]
    head, legs = (bank[name][bank["faces"]].sum(axis=1) >= 2 for name in ("head", "legs"))
    bank["face_groups"] = tuple(bank["faces"][group] for group in (head, ~head & ~legs, legs))
    return bank


def _rotation_to_down(direction: Array) -> Array:
    x, y, z = direction / np.linalg.norm(direction)
    k = 1 / (1 - z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, -z]])


def _close_hands(vertices: Array, joints: Array, size: float) -> None:
    """Draws the fingers in to the knuckles. A fist looks far more like a cup than a flat hand does."""
    for wrist, hand in zip(WRISTS, _bank()["hands"], strict=True):
        offsets = vertices[hand] - joints[wrist]
        reach_m = np.linalg.norm(offsets, axis=1, keepdims=True)
        drawn_in = np.minimum(1, 0.2 + 0.075 * size / reach_m)
        vertices[hand] = joints[wrist] + offsets * drawn_in + _bank()["normals"][hand] * 0.2 * reach_m * drawn_in


@dataclass(frozen=True)
class Body:
    """A clothed body at rest, standing on the origin."""

    vertices: Array
    joints: Array
    straightening: Array  # per joint, the rotation that makes its limb hang straight down
    height_m: float
    head_centre: Array  # from the head joint
    head_size: Array
    chest_front_m: float  # from the chest joint
    chest_back_m: float

    @classmethod
    def sample(cls, rng: Rng, child: bool) -> "Body":
        bank = _bank()
        first, second = rng.choice(np.flatnonzero(bank["child"] == child), 2)
        blend = rng.uniform(0, 0.4)
        scale = rng.uniform(0.96, 1.04) * np.array([rng.uniform(0.95, 1.1), rng.uniform(0.95, 1.1), 1])
        vertices, joints = (
            (bank[k][first] * (1 - blend) + bank[k][second] * blend) * scale for k in ("skin", "joints")
        )
        height_m = float(vertices[:, 2].max())
        low, high = vertices[bank["head"]].min(axis=0), vertices[bank["head"]].max(axis=0)

        padding_m = rng.uniform(0.02, 0.05) if chance(rng, 0.35) else rng.uniform(0.003, 0.02)
        folds = np.sin(vertices @ rng.normal(0, 16, (3, 4)) + rng.uniform(0, 6.3, 4)).mean(axis=1)
        offsets = np.where(bank["legs"], rng.uniform(0.005, 0.025), padding_m) + folds * rng.uniform(0.005, 0.025)
        vertices = vertices + bank["normals"] * (offsets * bank["clothed"] * height_m / 1.75)[:, None]

        if blend > 0.18:  # about half of all bodies
            _close_hands(vertices, joints, height_m / 1.75)

        straightening = np.tile(np.eye(3), (len(JOINTS), 1, 1))
        for joint in (*SHOULDERS, *ELBOWS, *HIPS, *KNEES):
            straightening[joint] = _rotation_to_down(joints[joint + 1] - joints[joint])
        straightening[list(WRISTS)] = straightening[list(ELBOWS)]
        chest_x = vertices[bank["weights"][:, CHEST] > 0.4, 0] - joints[CHEST, 0]
        centre = (low + high) / 2 - joints[HEAD]
        return cls(vertices, joints, straightening, height_m, centre, high - low, chest_x.max(), chest_x.min())

    def posed(self, rotations: Array) -> tuple[Array, Array]:
        """The vertices and a 4x4 frame per joint, with the pelvis at the origin.

        `rotations` holds each joint's turn, in the body's frame, from standing with the limbs hanging down.
        """
        turns = rotations @ self.straightening
        positions = np.zeros_like(self.joints)
        for joint, parent in enumerate(PARENTS[1:], 1):
            positions[joint] = positions[parent] + turns[parent] @ (self.joints[joint] - self.joints[parent])
        shifts = positions - np.einsum("jab,jb->ja", turns, self.joints)
        weights = _bank()["weights"]
        blended = (weights @ turns.reshape(-1, 9)).reshape(-1, 3, 3)
        frames = np.tile(np.eye(4), (len(JOINTS), 1, 1))
        frames[:, :3, :3], frames[:, :3, 3] = rotations, positions
        return np.einsum("vab,vb->va", blended, self.vertices) + weights @ shifts, frames


def head_top_and_legs(vertices: Array) -> tuple[Mesh, ...]:
    return tuple(Mesh(vertices, faces) for faces in _bank()["face_groups"])
