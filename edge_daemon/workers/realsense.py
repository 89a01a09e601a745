"""Reads a RealSense camera or recording through pyrealsense2. Only the depth stream is started."""

import time
from queue import Empty, Queue
from typing import Any, Optional, Tuple

import numpy as np
import pyrealsense2 as rs

from .camera import CameraService, choose_serial
from .channel import RefusalError, Reply

# The D435's most accurate mode, then what it offers over USB 2.
MODES = ((848, 480, 30), (640, 480, 30), (640, 480, 15), (480, 270, 30))
REPLAY_PATIENCE_S = 10


def _optics(sensor: Any, profile: Any) -> Reply:
    lens = profile.as_video_stream_profile().get_intrinsics()
    unit_mm = sensor.get_option(rs.option.depth_units) * 1000
    return {"intrinsics": [lens.fx, lens.fy, lens.ppx, lens.ppy], "unit_mm": unit_mm}


class Service(CameraService):
    _pipeline: Any = None

    def probe(self) -> Reply:
        devices = rs.context().query_devices()
        return {"serials": [device.get_info(rs.camera_info.serial_number) for device in devices]}

    def open(self, serial: Optional[str]) -> Reply:
        # Ask first: starting with no camera blocks for 15 s.
        serial = choose_serial("RealSense camera", serial, self.probe()["serials"])
        pipeline = rs.pipeline()
        for width, height, fps in MODES:
            config = rs.config()
            config.enable_device(serial)
            config.enable_stream(rs.stream.depth, width, height, rs.format.z16, fps)
            if config.can_resolve(rs.pipeline_wrapper(pipeline)):
                profile = pipeline.start(config)
                self._pipeline = pipeline
                self.start_capturing()
                return _optics(profile.get_device().first_depth_sensor(), profile.get_stream(rs.stream.depth))
        raise RefusalError("the RealSense camera offers no usable depth mode. Is it a D400 on a USB 3 port?")

    def capture(self) -> Optional[Tuple[Any, int]]:
        arrived, frames = self._pipeline.try_wait_for_frames(250)
        depth = arrived and frames.get_depth_frame()
        if not depth:
            return None
        readings = np.array(depth.get_data())  # a view would pin the frame, and the SDK's pool is small
        readings[readings == 0xFFFF] = 0  # too far to tell
        return readings, depth.get_frame_number()

    def open_file(self, path: str) -> Reply:
        """Replay through the sensor, not a pipeline: a pipeline starts in real time and can drop the first frames."""
        self._playback = rs.context().load_device(path)
        self._playback.set_real_time(False)
        for sensor in self._playback.query_sensors():
            for profile in sensor.get_stream_profiles():
                if profile.stream_type() == rs.stream.depth:
                    self._sensor = sensor
                    self._replayed: Queue[Tuple[Any, float]] = Queue(2)
                    sensor.open(profile)
                    sensor.start(lambda frame: self._replayed.put((np.array(frame.get_data()), frame.get_timestamp())))
                    return _optics(sensor, profile)
        raise RefusalError("it holds no depth stream")

    def read_file(self) -> Reply:
        """The recording's next frame, or nothing at its end."""
        deadline = time.monotonic() + REPLAY_PATIENCE_S
        while time.monotonic() < deadline:
            ended = self._playback.current_status() == rs.playback_status.stopped
            try:
                depth, time_ms = self._replayed.get(timeout=0.25)
            except Empty:
                if ended:
                    return {}
            else:
                return self.share(depth, time_ms / 1000)
        raise RefusalError("it stops in the middle")

    def release(self) -> None:
        if self._pipeline:
            self._pipeline.stop()
