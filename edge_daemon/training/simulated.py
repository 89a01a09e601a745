"""The mix of simulated cameras that models train on."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from edge_daemon.inference.preprocess import shrink
from edge_daemon.training.labels import Example
from edge_daemon.training.simulator.cameras import Camera, Mount, Sensor
from edge_daemon.training.simulator.geometry import Rng, chance, pick
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.passages import Case, Doorway
from edge_daemon.training.simulator.stills import still

TEST_STREAM = 7  # training never seeds a generator with five numbers
_SENSORS: dict[Sensor, float] = {"kinect2": 1, "d435": 1, "structured-light": 1}
_CASES: dict[Case, float] = {
    "side_by_side": 3,
    "following": 3,
    "opposite": 2,
    "child": 1.5,
    "trolley": 2.5,
    "running": 0.7,
    "wheelchair": 0.5,
    "door": 0.7,
}


def _as_coarse_sensor(rng: Rng, example: Example) -> Example:
    """Like the 80 x 60 time-of-flight arrays in door counters."""
    height, width = example.depth_mm.shape
    coarse = shrink(example.depth_mm, 80, 60)
    flicker = rng.standard_normal(coarse.shape) * rng.uniform(2, 18) * (coarse / 1000) ** 2
    coarse = np.clip(coarse + flicker, 0, 30_000).astype(np.uint16)
    labels = [replace(label, difficult=label.difficult or label.label != "person") for label in example.labels]
    return replace(example, depth_mm=shrink(coarse, width, height), labels=labels)


def training_example(rng: Rng, size: tuple[int, int], ceiling_share: float = 0.5) -> Example:
    """A still drawn straight at a network's input size, through a lens near one of the known ones."""
    cv2.setNumThreads(1)
    mounts: dict[Mount, float] = {"ceiling": ceiling_share, "wall": 1 - ceiling_share}
    camera = Camera.sample(rng, pick(rng, _SENSORS), pick(rng, mounts)).resized(size)
    lens, zoom = camera.intrinsics, rng.uniform(0.88, 1.12)
    fx, fy = lens.fx * zoom, lens.fy * zoom
    if camera.sensor == "d435" and chance(rng, 0.5):  # its 4:3 modes, and depth aligned to the colour camera
        fy *= rng.uniform(0.95, 1.45)
        fx = fy * 0.75 * size[0] / size[1]
    example = still(rng, replace(camera, intrinsics=replace(lens, fx=fx, fy=fy)))
    coarse = camera.sensor == "kinect2" and camera.overhead and camera.height_m < 3 and chance(rng, 0.12)
    return _as_coarse_sensor(rng, example) if coarse else example


def _camera_for_objects(rng: Rng) -> Camera:
    """Favours the cameras that can make objects out."""
    sensors: dict[Sensor, float] = {"kinect2": 1.3, "d435": 1.5, "structured-light": 0.3}
    return Camera.sample(rng, pick(rng, sensors), "ceiling" if chance(rng, 0.8) else "wall")


def hard_example(rng: Rng, size: tuple[int, int]) -> Example:
    """A crowd with many of the people and things that are most often missed."""
    return still(rng, _camera_for_objects(rng).resized(size), people=8, hard=True)


def doorway_example(rng: Rng, size: tuple[int, int] | None = None) -> Example:
    """One moment of a passage, since doors are where most sensors hang."""
    sensors: dict[Sensor, float] = {"kinect2": 1, "d435": 1.3, "structured-light": 0.1}
    case, sensor = pick(rng, _CASES), pick(rng, sensors)
    doorway = Doorway.sample(rng, sensor, "ceiling" if chance(rng, 0.5) else "wall", walled=case == "door")
    camera = doorway.camera.resized(size) if size else _detailed(rng, doorway.camera)
    walkers = doorway.walkers(Workshop(rng), case, 1 if chance(rng, 0.5) else -1)
    time_s = rng.normal(walkers[0].crossing_s, 0.6)
    return replace(doorway, camera=camera).frame(rng, walkers, time_s, swinging=case == "door")


def ragged_example(rng: Rng, size: tuple[int, int]) -> Example:
    """Dark or far furniture and litter, whose scraps of depth pass for heads."""
    overhead = chance(rng, 0.4)
    sensors: dict[Sensor, float] = {"kinect2": 4 if overhead else 1, "structured-light": 2, "d435": 0.5}
    camera = Camera.sample(rng, pick(rng, sensors), "ceiling" if overhead else "wall").resized(size)
    return still(rng, camera, people=0 if chance(rng, 0.4) else None, ragged=True)


def _detailed(rng: Rng, camera: Camera) -> Camera:
    rows = rng.uniform(240, 300 if camera.sensor == "d435" else 424)  # stereo blurs away anything finer
    return camera.at_width(round(camera.size[0] * rows / camera.size[1]))


def detailed_example(rng: Rng) -> Example:
    """A frame with the detail that close-ups can use. Crowds give more objects for the time that drawing takes."""
    if chance(rng, 0.42):
        return doorway_example(rng)
    if chance(rng, 0.3):  # every kind of room and camera, for what passes for a head
        return (ragged_example if chance(rng, 0.65) else training_example)(rng, (320, 240))
    return still(rng, _detailed(rng, _camera_for_objects(rng)), people=8 if chance(rng, 0.8) else None, hard=True)


def unseen_examples(
    count: int, seed: int, mount: Mount, sensor: Sensor, held_out: bool = True, people: int | None = None
) -> Iterator[Example]:
    """Stills at the camera's own resolution. Frame n depends only on the arguments and n."""
    for number in range(count):
        rng = np.random.default_rng((seed, number, 0, 0, TEST_STREAM))
        yield still(rng, Camera.sample(rng, sensor, mount), held_out, people)
