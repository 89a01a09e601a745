"""Writes a simulated recording of a crowd, for `edge-daemon bench --sensor`: crowd.py FOLDER PEOPLE [walking]

A walking crowd goes round at a metre a second, and carries things as people at a door do.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from edge_daemon.frames import DepthFrame
from edge_daemon.sensors.recordings import write_recording
from edge_daemon.training.simulator.cameras import OPTICS, Camera
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.people import Person, Thing
from edge_daemon.training.simulator.rendering import render
from edge_daemon.training.simulator.rooms import Room
from edge_daemon.training.simulator.stills import belongings

FRAMES = 100  # as many as `bench` holds
RADIUS_M = 0.5
SPOTS = sorted(product(0.58 * np.arange(-2, 3), 0.6 * np.arange(-2.5, 3)), key=lambda spot: np.hypot(*spot))

rng, camera = np.random.default_rng(0), Camera("kinect2", *OPTICS["kinect2"], height_m=4.3, tilt=np.pi / 2)
walking, room = sys.argv[3:] == ["walking"], Thing(None, Room.bare(rng, camera, clear_m=6).contents.shape)
people = [
    (
        Person.sample(Workshop(rng), "walking" if walking else "standing", belongings(rng, 0.6) * walking),
        rng.uniform(0, 6),
    )
    for _ in range(int(sys.argv[2]))
]


def frame(number):
    """A circle lets the recording be played over and over."""
    turn, things = 2 * np.pi * number / FRAMES * walking, [room]
    for (x, y), (person, angle) in zip(SPOTS, people, strict=False):
        x, y = x + RADIUS_M * np.sin(turn), y - RADIUS_M * np.cos(turn) * walking
        things += person.things(x, y, turn if walking else angle, angle + 3 * turn)
    return DepthFrame(render(camera, things, 2, rng).depth_mm, camera.intrinsics, number / 30)


write_recording(Path(sys.argv[1]), map(frame, range(FRAMES)))
