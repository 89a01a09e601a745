"""What the camera workers share: capture in the background, and hand over only the newest frame."""

import mmap
import threading
import time
from abc import ABC, abstractmethod
from typing import Any, List, Optional, Tuple

from .channel import RefusalError, Reply, arrays_in

WAIT_S = 0.25


def choose_serial(camera: str, wanted: Optional[str], present: List[str]) -> str:
    if not present:
        raise RefusalError(f"no {camera} found. Check its power, use a USB 3 port, and run: edge-daemon doctor")
    if wanted and wanted not in present:
        raise RefusalError(f"no {camera} has the serial number {wanted}. Found: {', '.join(present)}")
    return wanted or present[0]


class CameraService(ABC):
    def __init__(self, memory: mmap.mmap) -> None:
        self._memory = memory
        self._changed = threading.Condition()
        self._newest: Optional[Tuple[Any, float]] = None
        self._dropped = 0
        self._failure: Optional[Exception] = None
        self._closing = False
        self._thread: Optional[threading.Thread] = None

    @abstractmethod
    def capture(self) -> Optional[Tuple[Any, int]]:
        """A copy of the next frame, with 0 for no reading, and its number. Or None after a short wait."""

    @abstractmethod
    def release(self) -> None:
        """Give the device back."""

    def start_capturing(self) -> None:
        self._thread = threading.Thread(target=self._capture_until_closed, daemon=True)
        self._thread.start()

    def _capture_until_closed(self) -> None:
        last_number = None
        try:
            while not self._closing:
                captured = self.capture()
                if captured is None:
                    continue
                depth, number = captured
                with self._changed:
                    # A larger gap is the camera's counter jumping, not frames lost.
                    skipped = number - last_number - 1 if last_number is not None else 0
                    self._dropped += (self._newest is not None) + (skipped if 0 < skipped < 300 else 0)
                    # Cameras' own clocks wrap and leap. CLOCK_MONOTONIC is the same in every process.
                    self._newest = (depth, time.monotonic())
                    self._changed.notify()
                last_number = number
        except Exception as error:
            self._failure = error

    def share(self, depth: Any, time_s: float, dropped: int = 0) -> Reply:
        arrays_in(self._memory, [depth.shape], "uint16")[0][:] = depth
        return {"shape": depth.shape, "time_s": time_s, "dropped": dropped}

    def read(self) -> Reply:
        with self._changed:
            self._changed.wait_for(lambda: self._newest is not None, WAIT_S)
            newest, self._newest = self._newest, None
            dropped, self._dropped = self._dropped, 0
        if self._failure:
            raise RefusalError(f"the camera stopped: {self._failure}")
        return self.share(newest[0], newest[1], dropped) if newest else {}

    def close(self) -> None:
        self._closing = True
        if self._thread:
            self._thread.join()
        self.release()
