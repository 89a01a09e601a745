"""Sensors that are read through a worker."""

import logging
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from edge_daemon.backoff import Backoff
from edge_daemon.errors import UserError
from edge_daemon.frames import DepthFrame, DepthImage, Intrinsics, in_millimetres, is_millimetre
from edge_daemon.sensors.base import Frames, Sensor
from edge_daemon.supervisor import POLL_S, LibraryMissingError, Pulse, Worker, WorkerError
from edge_daemon.workers.channel import Reply, arrays_in

log = logging.getLogger(__name__)

OPEN_TIMEOUT_S = 40
FIRST_FRAME_TIMEOUT_S = 10
SILENCE_S = 2
HEALTHY_RUN_S = 10
LONGEST_RECORDED_GAP_S = 60


def _readings(worker: Worker, reply: Reply) -> DepthImage:
    """The worker leaves them alone until it is asked for the next frame."""
    readings: DepthImage = arrays_in(worker.memory, [reply["shape"]], "uint16")[0]
    return readings


class Camera(Sensor):
    """A live camera. Its worker is replaced whenever it hangs, crashes or goes quiet."""

    live = True

    def __init__(self, kind: str, serial: str | None, python: str, pulse: Pulse, wait: bool) -> None:
        self._kind, self._serial, self._python, self._pulse, self._wait = kind, serial, python, pulse, wait
        self._backoff = Backoff(0.5, 15)

    def frames(self) -> Frames:
        while True:
            with closing(Worker(self._kind, self._python, self._pulse)) as worker:
                try:
                    yield from self._read(worker)
                except WorkerError as error:
                    if not self._wait or isinstance(error, LibraryMissingError):
                        raise
                    if self.fault != str(error):
                        log.warning("%s. Trying again until the camera is back.", error)
                    self.fault = str(error)
                    yield None
            self.restarts += 1
            resume_s = time.monotonic() + self._backoff.next_s()
            while time.monotonic() < resume_s:
                time.sleep(POLL_S)
                yield None

    def _read(self, worker: Worker) -> Frames:
        optics = worker.call("open", OPEN_TIMEOUT_S, serial=self._serial)
        intrinsics, opened_s = Intrinsics(*optics["intrinsics"]), time.monotonic()
        deadline_s = opened_s + FIRST_FRAME_TIMEOUT_S
        while True:
            reply = worker.call("read", SILENCE_S)
            if not reply:
                if time.monotonic() > deadline_s:
                    raise WorkerError(f"the {self._kind} camera sends no frames")
                yield None
                continue
            if self.fault:
                log.info("The camera is back.")
            self.fault, self._wait = None, True
            self.dropped += reply["dropped"]
            if reply["time_s"] - opened_s > HEALTHY_RUN_S:
                self._backoff.reset()
            # A copy would be a quarter of a still room's cost.
            readings = _readings(worker, reply)
            depth_mm = readings if is_millimetre(optics["unit_mm"]) else in_millimetres(readings, optics["unit_mm"])
            yield DepthFrame(depth_mm, intrinsics, reply["time_s"])
            deadline_s = time.monotonic() + SILENCE_S


class RealSenseRecording(Sensor):
    def __init__(self, path: Path, python: str, pulse: Pulse) -> None:
        self._path, self._python, self._pulse = path, python, pulse

    def frames(self) -> Frames:
        with closing(Worker("realsense", self._python, self._pulse)) as worker:
            try:
                yield from self._read(worker)
            except LibraryMissingError:
                raise
            except WorkerError as error:
                raise UserError(f"cannot play {self._path}: {error}") from None

    def _read(self, worker: Worker) -> Frames:
        optics = worker.call("open_file", OPEN_TIMEOUT_S, path=str(self._path))
        time_s, stamp_s, period_s = 0.0, 0.0, 1 / 30
        for number in count():
            if not (reply := worker.call("read_file", OPEN_TIMEOUT_S)):
                break
            # The camera's clock wraps and leaps; such a step counts as one ordinary frame.
            if number and 0 < reply["time_s"] - stamp_s < LONGEST_RECORDED_GAP_S:
                period_s = reply["time_s"] - stamp_s
            time_s, stamp_s = time_s + period_s * bool(number), reply["time_s"]
            depth_mm = in_millimetres(_readings(worker, reply), optics["unit_mm"])
            yield DepthFrame(depth_mm, Intrinsics(*optics["intrinsics"]), time_s, str(number))
        if not number:
            raise WorkerError("it holds no depth frames")
