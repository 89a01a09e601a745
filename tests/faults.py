"""A fault run: the real daemon counts a staged stream of walkers while it and its broker are killed.

The long form: python -m tests.faults 10000 50 20
Only the camera and the network are replaced, so that thousands of crossings take seconds.
"""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from edge_daemon.config.settings import Settings
from edge_daemon.daemon import loop
from edge_daemon.sensors.base import Sensor
from tests.parts import ROOT, Mosquitto, Subscriber, wait_for
from tests.staging import LINE, staged


class Walkers(Sensor):
    """Three abreast, 5 frames a second. It also plays the detector."""

    model = runtime = SimpleNamespace(name="staged")
    close_ups = magnifier = portraits = None
    thresholds = (0.5,) * 8

    def __init__(self, frames):
        self._frames = frames
        self._round = [staged([(x, y) for y in (-1, 0, 1)], 0) for x in np.arange(-1.2, 2.8, 0.4)] + [staged([], 0)] * 2

    def frames(self):
        for n in range(self._frames) if self._frames is not None else count():
            frame, self._found = self._round[n % len(self._round)]
            yield type(frame)(frame.depth_mm, frame.intrinsics, n / 5)

    def detect(self, frame, leniency):
        return self._found

    def close(self):
        pass


def run_daemon(broker, state_dir, frames=None, observer=None, **settings):
    walkers = Walkers(frames)
    loop.Detector = lambda *_: walkers
    settings = Settings(broker=broker, state_dir=state_dir, lines=[LINE], device_id="faults", **settings)
    loop.Daemon(settings, fast=True, observer=observer).run(walkers)


def start_daemon(broker, state_dir, frames=None):
    daily = {"interval_minutes": 1440}  # a dropped interval would be counted among the dropped crossings
    code = f"from tests.faults import run_daemon; run_daemon({broker!r}, {str(state_dir)!r}, {frames}, mqtt={daily})"
    return subprocess.Popen([sys.executable, "-c", code], cwd=ROOT)


def saved(state_dir, name):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(state_dir / "state.sqlite3")) as database:
        return dict(database.execute("SELECT name, value FROM totals")).get(name, 0)
    return 0


def fill_disk(folder):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass


def fault_run(folder, events, kills, restarts, stall_s, small_disk=None):
    rng, state_dir, broker = random.Random(0), (small_disk or folder) / "state", Mosquitto(folder)
    broker.settings += f"\npersistence true\npersistence_location {folder}/"
    heard = Subscriber(broker.start().port, "+/+/events", keep_session=True)
    faults = ["kill"] * kills + ["restart"] * restarts + ["stall"] + ["full disk"] * bool(small_disk)
    rng.shuffle(faults)
    daemon = start_daemon(broker.url, state_dir)

    def count_on(more):
        goal = saved(state_dir, "door_in_total") + more
        wait_for(lambda: saved(state_dir, "door_in_total") >= goal)

    try:
        for fault in faults:
            count_on(events // len(faults) + 1)
            time.sleep(rng.uniform(0, 0.02))
            if fault == "restart":
                broker.stop()
                count_on(10)
                broker.start()
            elif fault == "stall":
                broker.signal(signal.SIGSTOP)
                time.sleep(stall_s)
                broker.signal(signal.SIGCONT)
            elif fault == "full disk":
                broker.stop()
                fill_disk(small_disk)
                wait_for(lambda: saved(state_dir, "_events_dropped"), 300)
                count_on(10)
            if fault in ("kill", "full disk"):
                daemon.kill()
                daemon.wait()
                daemon = start_daemon(broker.url, state_dir)
            if fault == "full disk":
                count_on(10)
                (small_disk / "filler").unlink()
                broker.start()
        count_on(1)  # a daemon that is still importing has no signal handler yet
        daemon.terminate()
        assert daemon.wait(60) == 0
        assert start_daemon(broker.url, state_dir, frames=0).wait(300) == 0
        heard.client.publish("edge-daemon/faults/events", json.dumps({"id": "end"}), qos=1)
        wait_for(lambda: heard.last("events") == b'{"id": "end"}')
    finally:
        daemon.kill()
        heard.close()
        broker.signal(signal.SIGCONT)
        broker.stop()
    received = heard.raw("events")[:-1]
    return {
        "committed": saved(state_dir, "door_in_total"),
        "dropped": saved(state_dir, "_events_dropped"),
        "ids": len({json.loads(payload)["id"] for payload in received}),
        "payloads": len(set(received)),
        "duplicates": len(received) - len(set(received)),
    }


if __name__ == "__main__":
    disk = os.environ.get("SMALL_DISK")  # a file system of a few MB, which the run fills
    with tempfile.TemporaryDirectory() as scratch:
        print(fault_run(Path(scratch), *map(int, sys.argv[1:]), stall_s=13, small_disk=disk and Path(disk)))
