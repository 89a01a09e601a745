"""Adapts a model to a simulated site unlike the training scenes: python -m benchmarks.adaptation FOLDER [TRAIN FLAGS]

The site is a hall with a Kinect 7.5 m up; training never goes above 4.3 m. Its labels are boxes alone, in Pascal VOC,
as someone would draw them with `edge-daemon annotate`.
"""

import json
import sys
import time
from dataclasses import replace
from math import pi
from pathlib import Path

import numpy as np

from edge_daemon.frames import DepthFrame
from edge_daemon.sensors.recordings import write_recording
from edge_daemon.training.datasets import voc
from edge_daemon.training.simulator.cameras import OPTICS, Camera
from edge_daemon.training.simulator.stills import still
from tests.parts import cli

HALL = Camera("kinect2", *OPTICS["kinect2"], height_m=7.5, tilt=pi / 2)


def record(folder: Path, frames: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    examples = [still(rng, HALL, people=5) for _ in range(frames)]
    write_recording(folder, (DepthFrame(one.depth_mm, one.intrinsics, n) for n, one in enumerate(examples)))
    for n, example in enumerate(examples):
        boxes = [
            replace(label, head=None) for label in example.labels if np.ptp(np.reshape(label.box, (2, 2)), 0).min() > 2
        ]
        voc.write_file(folder / voc.FOLDER / f"{n:06}.xml", boxes, f"{n:06}.png", HALL.size, "simulated")


def adapt(folder: Path, frames: int, *flags: str, timeout_s: float | None = 300) -> dict[str, float]:
    """People's F1 on other frames of the site, before and after."""
    record(folder / "taught", frames, 1)
    record(folder / "unseen", 2 * frames, 2)
    started_s = time.monotonic()
    adapted = cli(
        "train", "--from", "compact", "--data", folder / "taught", "--output", folder / "run", *flags, timeout=timeout_s
    ).stdout.strip()
    result = {"training_s": round(time.monotonic() - started_s)}
    for when, engine in (("before", "compact"), ("after", adapted)):
        result[when] = json.loads(cli("eval", folder / "unseen", "--json", "--engine", engine).stdout)["heads"]["f1"]
    return result


if __name__ == "__main__":
    print(json.dumps(adapt(Path(sys.argv[1]), 200, *sys.argv[2:], timeout_s=None)))
