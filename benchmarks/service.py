"""The running service, with the Kinect stand-in at 30 frames a second and a real Mosquitto on loopback.

Run from the checkout on a quiet machine: python -m benchmarks.service
"""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
import urllib.request
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil

from edge_daemon.config.settings import Settings
from edge_daemon.report.reporter import Reporter
from edge_daemon.report.store import Store
from edge_daemon.training.simulator.cameras import OPTICS, Camera
from edge_daemon.training.simulator.stills import still
from tests.parts import COMMAND, DOOR, STAND_INS, Kinect, Mosquitto, Subscriber, clip_frames, wait_for

SECONDS = 10


@contextmanager
def running(folder, broker, kinect, *flags, state=None):
    environment = os.environ | kinect.environment | {"PYTHONPATH": str(STAND_INS / "kinect2")}
    state, log = state or Path(tempfile.mkdtemp(dir=folder)), folder / "log"
    arguments = ["--sensor", "kinect2", "--broker", broker.url, "--config", folder / "site.toml", "--state-dir", state]
    with closing(Subscriber(broker.port, f"+/{state.name}/#")) as heard, log.open("w") as errors:
        started_s = time.monotonic()
        daemon = subprocess.Popen(
            [*COMMAND, *arguments, "--device-id", state.name, *flags], env=environment, stderr=errors
        )
        try:
            wait_for(lambda: heard.last("availability") == b"online")
            online_s = time.monotonic() - started_s
            time.sleep(2)
            yield daemon, heard, (heard.messages[0].timestamp - started_s, online_s)
        finally:
            daemon.kill()
            daemon.wait()


def core_share(daemon, meanwhile=lambda: time.sleep(0.15)):
    process, end_s = psutil.Process(daemon.pid), time.monotonic() + SECONDS
    process.cpu_percent()
    while time.monotonic() < end_s:
        meanwhile()
    return process.cpu_percent()


def latencies_ms(heard):
    offset_s = time.time() - time.monotonic()
    messages = [message for message in heard.messages[:] if message.topic.endswith("/detections")][30:]
    captured = [datetime.fromisoformat(json.loads(m.payload)["time"][:-1] + "+00:00").timestamp() for m in messages]
    return np.percentile(np.subtract([m.timestamp + offset_s for m in messages], captured) * 1000, [50, 99]).round(1)


def drain_rate(folder, broker, events=1_000_000):
    with closing(Store(folder / "backlog", events)) as store:
        for _ in range(events // 10_000):
            store.commit(store.totals, [("events", b"x" * 190)] * 10_000)
    started_s = time.monotonic()
    with closing(Reporter(Settings(broker=broker.url), folder / "backlog")) as reporter:
        opened_s = time.monotonic()
        time.sleep(5)
        rate = reporter._ledger.progress[1] / (time.monotonic() - opened_s)
    print(f"an outbox of {events:,} opens in {opened_s - started_s:.1f} s and drains at {rate:,.0f} a second")


def main(folder):
    (folder / "site.toml").write_text(f"[mqtt]\ndetections_per_s = 30\n{DOOR}")
    broker, kinect = Mosquitto(folder).start(), Kinect(folder / "kinect")
    try:
        kinect.show(clip_frames((512, 424))[np.r_[19:32, 102:116, 130:142]])
        with running(folder, broker, kinect) as (daemon, heard, (first_s, online_s)):
            print(f"first message after {first_s:.2f} s, online after {online_s:.2f} s")
            share, memory_mb = core_share(daemon), psutil.Process(daemon.pid).memory_info().rss / 1e6
            print(f"walking: {share}% of a core, {memory_mb:.0f} MB")
            print(f"capture to subscriber, p50 and p99: {latencies_ms(heard)} ms")
            kinect.set("hang")
            hung_s = time.monotonic()
            wait_for(lambda: heard.last("availability") == b"offline")
            offline_s = time.monotonic()
            daemon.send_signal(signal.SIGTERM)
            daemon.wait()
            print(f"hang: offline in {offline_s - hung_s:.1f} s, exit {time.monotonic() - offline_s:.1f} s later")
        kinect.set("ok")
        with running(folder, broker, kinect, "--monitor", "0") as (daemon, heard, _):
            news = re.search(r"http://\S+", (folder / "log").read_text())[0] + "api/news"
            share = core_share(daemon, lambda: (urllib.request.urlopen(news).read(), time.sleep(0.17)))
            print(f"with a browser's requests: {share}% of a core, latency {latencies_ms(heard)} ms")

        drain_rate(folder, broker)
        with running(folder, broker, kinect, state=folder / "backlog") as (daemon, heard, _):
            # A Python subscriber that took the backlog too would mostly time itself.
            heard.client.unsubscribe("+/backlog/#")
            heard.client.subscribe([("+/+/detections", 0), ("+/+/health", 0)])
            time.sleep(3)
            heard.messages.clear()
            time.sleep(SECONDS + 1)
            print(f"draining: {heard.json('health')[-1]['fps']} fps, latency {latencies_ms(heard)} ms")

        room = still(np.random.default_rng(2), Camera("kinect2", *OPTICS["kinect2"], 3, 1.5), people=0).depth_mm
        grain = np.random.default_rng(0).normal(0, 8, (30, *room.shape))
        kinect.show(np.where(room > 0, room + grain, 0).astype(np.uint16))
        with running(folder, broker, kinect) as (daemon, heard, _):
            print(f"still room: {core_share(daemon)}% of a core")
    finally:
        broker.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
