"""A scene fed by a perfect detector, for testing the logic apart from the network."""

import numpy as np

from edge_daemon.classes import CLASSES
from edge_daemon.config.site import Site
from edge_daemon.detections import Detection
from edge_daemon.frames import DepthFrame, Intrinsics
from edge_daemon.scene.scene import Scene

HEIGHT_M = 4
LENS = Intrinsics(60, 60, 63.5, 63.5)
LINE = {"name": "door", "start": (0.5, 0.3), "end": (0.5, 0.7), "inside": (0.9, 0.5)}  # x = 0, from y = -1.7 to 1.7


def staged(things, time_s, detected=True, gives="both"):
    """Seen from straight above. A thing is (x, y) for an adult, or (x, y, height, label, score)."""
    depth_mm, rows = np.full((128, 128), 1000 * HEIGHT_M, np.uint16), []
    for thing in things:
        x, y, height_m, label, score = (*thing, 1.7, "person", 0.9)[:5] if len(thing) == 2 else thing
        z = HEIGHT_M - height_m
        u, v = 63.5 + 60 * x / z, 63.5 - 60 * y / z
        if 0 <= u <= 127 and 0 <= v <= 127:
            depth_mm[max(0, round(v) - 3) : round(v) + 4, max(0, round(u) - 3) : round(u) + 4] = 1000 * z
            head = (u, v) if label == "person" and gives != "boxes" else (np.nan,) * 2
            box = (u - 7, v - 7, u + 7, v + 7) if gives != "heads" else (np.nan,) * 4
            rows.append(Detection(CLASSES.index(label), score, box, head, (x, -y, z)))
    return DepthFrame(depth_mm, LENS, time_s), rows * detected


class Stage:
    def __init__(self, fps=10, **site):
        self.scene = Scene(Site.model_validate({"lines": [LINE]} | site), [0.5] * 8, {})
        self.fps, self.time_s, self.events = fps, 0.0, []

    def show(self, things, seconds=0, **options):
        for _ in range(max(1, round(seconds * self.fps))):
            self.time_s += 1 / self.fps
            self.scene.see(*staged(things, self.time_s, **options))
            self.values = self.scene.values(self.time_s)
            self.events += self.scene.take_events()
        return self

    def walk(self, *xs, y=0, speed=1.3, carrying=(), height_m=1.7, **options):
        for start, end in zip(xs, xs[1:], strict=False):  # noqa: RUF007
            for x in np.linspace(start, end, max(2, round(abs(end - start) / speed * self.fps))):
                loads = [(x + 0.2 * np.sign(end - start), y, 1.1, label, 0.8) for label in carrying]
                self.show([(x, y, height_m, "person", 0.9), *loads], **options)
        return self

    def cross(self, way, **options):
        return self.walk(-2.6 * way, 2.6 * way, **options).show([], 1.5)

    def details(self, kind):
        return [event.details for event in self.events if event.type == kind]

    @property
    def directions(self):
        return [details["direction"] for details in self.details("crossing")]
