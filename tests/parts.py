"""Real servers and processes for tests, and the controls of the stand-ins."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_daemon.bundled import DEMO_CLIP
from edge_daemon.inference.preprocess import shrink
from edge_daemon.sensors.recordings import PngRecording

ROOT = Path(__file__).parent.parent
REAL = Path(os.environ.get("REAL_RECORDINGS", ROOT.parent / "shared" / "real"))
TOOLS = ROOT / ".tools"
STAND_INS = Path(__file__).with_name("stand_ins")
COMMAND = [sys.executable, "-m", "edge_daemon"]
DOOR = '[[lines]]\nname = "door"\nstart = [0.5, 0.0]\nend = [0.5, 1.0]\ninside = [0.9, 0.5]\n'
PATIENCE_S = 60
# Settings that name the twin outright, since the choice of a precision depends on timing.
INT8 = {"engine": str(ROOT / "engines/compact.int8.onnx"), "precision": "fp32"}

needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="real recordings are not distributed; set REAL_RECORDINGS")


def tool(path):
    if not (TOOLS / path).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f".tools/{path} is missing; `make test` installs it")
    return TOOLS / path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def cli(*arguments, status=0, timeout=300, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def refusal(*arguments):
    """The one message that a mistake gets."""
    (message,) = [
        line for line in cli(*arguments, status=2).stderr.splitlines() if not line.startswith(("INFO", "WARN"))
    ]
    return message


def printed(done, topic):
    rows = map(json.loads, done.stdout.splitlines())
    return [row["payload"] for row in rows if row["topic"].split("/", 2)[2] == topic]


def clip_frames(size=None):
    frames = list(PngRecording(DEMO_CLIP).frames())
    return np.stack([shrink(frame.depth_mm, *size) for frame in frames]) if size else frames


class Mosquitto:
    def __init__(self, folder):
        self.port, self._folder, self._process = free_port(), folder, None
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.settings = "allow_anonymous true"

    def start(self):
        config = self._folder / f"mosquitto-{self.port}.conf"
        config.write_text(
            f"user {getpass.getuser()}\nmax_queued_messages 0\nset_tcp_nodelay true\n"
            f"listener {self.port} 127.0.0.1\n{self.settings}\n"
        )
        program = shutil.which("mosquitto", path=os.environ["PATH"] + f":/usr/sbin:{TOOLS}/mosquitto/sbin")
        assert program, "Mosquitto is missing; `make test` installs it"
        self._process = subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        wait_for(self._listens)
        return self

    def _listens(self):
        assert self._process.poll() is None, "Mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def signal(self, number):
        self._process.send_signal(number)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()


class Subscriber:
    def __init__(self, port, topic="#", prepare=None, keep_session=False, client_id=""):
        self.messages, subscribed = [], threading.Event()
        self.client = Client(
            CallbackAPIVersion.VERSION2, client_id or "kept" * keep_session, clean_session=not keep_session
        )
        self.client.reconnect_delay_set(0.1, 0.1)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        if prepare:
            prepare(self.client)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(PATIENCE_S)

    def raw(self, suffix):
        return [bytes(message.payload) for message in self.messages[:] if message.topic.endswith("/" + suffix)]

    def json(self, suffix):
        return [json.loads(payload) for payload in self.raw(suffix)]

    def last(self, suffix):
        return (self.raw(suffix) or [None])[-1]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


class Kinect:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.environment = {"KINECT_STAND_IN": str(folder)}
        self.set("ok")

    def show(self, frames):
        np.save(self.folder / "frames.npy", frames)

    def set(self, mode):
        (self.folder / "mode").write_text(mode)


class Gpu:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.environment = {"TENSORRT_STAND_IN": str(folder)}
        self.set(version="8.2.1.9", fault="", calls="")

    def set(self, **files):
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def calls(self, prefix=""):
        return [call for call in (self.folder / "calls").read_text().splitlines() if call.startswith(prefix)]
