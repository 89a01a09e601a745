"""Runs a vendor library in a child process that can hang or crash without harming the daemon."""

import json
import mmap
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge_daemon.errors import UserError
from edge_daemon.workers.channel import MEMORY_BYTES, Reply

LAUNCHER = Path(__file__).with_name("workers") / "launch.py"
EXTRAS = {"kinect2": "kinect2", "realsense": "realsense", "trt": "tensorrt"}
POLL_S = 0.25
GRACE_S = 0.7

# Called during long waits. It shows that the daemon is alive, and raises to abandon the wait.
Pulse = Callable[[], object]


def no_pulse() -> None:
    """For commands that nothing watches."""


class WorkerError(UserError):
    """A worker refused, hung or died."""


class LibraryMissingError(WorkerError):
    """A worker's interpreter or library is not installed."""


class Worker:
    """Start it from the main thread: the kernel ends a worker when the thread that started it ends."""

    def __init__(self, module: str, python: str, pulse: Pulse = no_pulse) -> None:
        self._name, self._python, self._pulse = EXTRAS[module], python, pulse
        self._connection, theirs = socket.socketpair()
        self._connection.settimeout(POLL_S)
        with theirs, tempfile.TemporaryFile(dir="/dev/shm") as backing:
            backing.truncate(MEMORY_BYTES)
            self.memory = mmap.mmap(backing.fileno(), MEMORY_BYTES)
            fds = (theirs.fileno(), backing.fileno())
            command = [python, str(LAUNCHER), module, *map(str, (*fds, os.getpid()))]
            try:
                # Its own session keeps Ctrl-C from it. Drivers print, and standard output may carry messages.
                self._process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=2, pass_fds=fds, start_new_session=True
                )
            except OSError as error:
                raise LibraryMissingError(f"workers.{self._name}_python = {python!r}: {error.strerror}") from None

    def call(self, method: str, timeout_s: float, **arguments: Any) -> Reply:
        deadline, line = time.monotonic() + timeout_s, b""
        try:
            self._connection.sendall(json.dumps([method, arguments]).encode() + b"\n")
            while not line.endswith(b"\n"):
                line += self._receive(deadline, timeout_s)
            reply: Reply = json.loads(line.decode())
        except (EOFError, ConnectionError):
            raise WorkerError(f"the {self._name} worker {self._fate()}. Run: edge-daemon doctor") from None
        if reply.get("missing"):
            fix = f"pip install '.[{self._name}]'" if self._python == sys.executable else "install it there"
            raise LibraryMissingError(
                f"{self._python} cannot load the {self._name} library ({reply['error']}). Fix: {fix}, "
                f"or set workers.{self._name}_python to a Python that has it. docs/install.md has the steps."
            )
        if "error" in reply:
            raise WorkerError(reply["error"])
        return reply

    def _receive(self, deadline: float, timeout_s: float) -> bytes:
        while True:
            with suppress(TimeoutError):
                if received := self._connection.recv(4096):
                    return received
                raise EOFError
            if time.monotonic() > deadline:
                self._process.kill()
                raise WorkerError(f"the {self._name} worker gave no answer for {timeout_s:g} s")
            self._pulse()

    def _fate(self) -> str:
        self.close()
        status = self._process.returncode or 0
        return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"ended with status {status}"

    def close(self) -> None:
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_S)
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # a process stuck in a USB driver cannot be reaped yet
            self._process.wait(GRACE_S)
