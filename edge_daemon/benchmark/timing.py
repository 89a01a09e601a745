"""Runs the real pipeline on frames with people in them, in turns with the ODDS low-pruning network."""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import replace
from itertools import cycle, islice
from math import inf
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
from tqdm import trange

from edge_daemon.bundled import BASELINE_GRAPH
from edge_daemon.clock import Clock
from edge_daemon.config.settings import Settings
from edge_daemon.daemon.pipeline import Pipeline
from edge_daemon.detections import people_in
from edge_daemon.errors import UserError
from edge_daemon.frames import DepthFrame
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.preprocess import shrink
from edge_daemon.inference.runtimes import OnnxRuntime
from edge_daemon.report.reporter import Reporter
from edge_daemon.sensors.base import Sensor

ROUNDS = 10
MAX_FRAMES_HELD = 100
FRAME_S = 1 / 30


def _frames_with_people(recording: Sensor, size: tuple[int, int] | None, detector: Detector) -> Iterator[DepthFrame]:
    with closing(recording.frames()) as frames:
        for frame in filter(None, frames):
            if size:
                lens = frame.intrinsics.resized(*np.divide(size, frame.depth_mm.shape[::-1]).tolist())
                frame = DepthFrame(shrink(frame.depth_mm, *size), lens, 0)
            if people_in(detector.scan(frame, detector.thresholds)):
                yield frame


def _memory_mb(less_bytes: int) -> dict[str, int]:
    """How much of the libraries is resident depends on how the kernel cached them, so it is given apart."""
    resident, mapped = (int(n) * os.sysconf("SC_PAGE_SIZE") for n in Path("/proc/self/statm").read_text().split()[1:3])
    return {"memory_mb": round((resident - less_bytes) / 1e6), "libraries_mb": round(mapped / 1e6)}


class _Stopwatch:
    """Adds up the time that each stage takes within a frame."""

    def __init__(self) -> None:
        self.laps: dict[str, list[float]] = defaultdict(list)
        self._frame: dict[str, float] = {}

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        self._frame[stage] = 0

        def wrapper(*arguments: Any, **named: Any) -> Any:
            started_s = time.perf_counter()
            result = function(*arguments, **named)
            self._frame[stage] += time.perf_counter() - started_s
            return result

        return wrapper

    def watch(self, stage: str, owner: object, *methods: str) -> None:
        for method in methods:
            setattr(owner, method, self.timed(stage, getattr(owner, method)))

    def lap(self) -> None:
        """A stage that this frame skipped took no time."""
        for stage, seconds in self._frame.items():
            self.laps[stage].append(1000 * seconds)
            self._frame[stage] = 0


def measure(settings: Settings, recording: Sensor, size: tuple[int, int] | None, frames: int) -> dict[str, Any]:
    """Every thread shares `settings.threads` cores, so the writing and sending of messages is paid for too."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-settings.threads :])
    clock = _Stopwatch()
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(stack.enter_context(Path(os.devnull).open("w"))))
        state_dir = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        detector = stack.enter_context(closing(Detector(settings)))
        reporter = stack.enter_context(closing(Reporter(settings, state_dir)))
        pipeline = Pipeline(settings, detector, reporter, Clock(live=False))
        if pipeline.gate:
            pipeline.gate.alert_s = inf  # frames that it skipped would flatter
        chosen = list(islice(_frames_with_people(recording, size, detector), MAX_FRAMES_HELD))
        if not chosen:
            raise UserError(
                f"{settings.engine} finds nobody in this recording, so timing it would flatter. Choose another"
            )
        stream = (replace(frame, time_s=n * FRAME_S) for n, frame in enumerate(cycle(chosen)))
        for frame in islice(stream, len(chosen)):
            pipeline.step(frame)
        memory = _memory_mb(less_bytes=sum(frame.depth_mm.nbytes for frame in chosen))

        baseline, picture = OnnxRuntime(BASELINE_GRAPH, settings.threads), np.full((1, 3, 300, 300), 90, np.float32)
        baseline.run(picture)
        if pipeline.gate:
            clock.watch("motion", pipeline.gate, "needs_inference")
        clock.watch("preprocess", detector, "preprocess")
        clock.watch("network", detector.runtime, "run")
        clock.watch("decode", detector, "decode")
        if detector.close_ups:
            clock.watch("close-ups", pipeline.lookout, "catch_up")
        if detector.portraits:
            clock.watch("portraits", pipeline.portrayal, "catch_up")
        clock.watch("track", pipeline.scene, "see")
        clock.watch("publish", pipeline, "offer_objects", "report")
        step, people, baseline_ms = clock.timed("whole", pipeline.step), [], []
        for _ in trange(ROUNDS, desc="timing", disable=None, leave=False):
            for frame in islice(stream, -(-frames // ROUNDS)):
                step(frame)
                clock.lap()
                people.append(
                    sum(
                        track.last.strength >= 1 and track.last.time_s == frame.time_s
                        for track in pipeline.scene.tracks
                    )
                )
            baseline_ms.append(1000 * timeit(lambda: baseline.run(picture), number=1))
    stages = {
        stage: dict(
            zip(
                ("p50_ms", "p99_ms", "mean_ms"),
                np.round([*np.percentile(laps, [50, 99]), np.mean(laps)], 3).tolist(),
                strict=True,
            )
        )
        for stage, laps in (clock.laps | {"odds_low network": baseline_ms}).items()
    }
    return {
        "model": detector.model.name,
        "runtime": detector.runtime.name,
        "cores": settings.threads,
        "size": chosen[0].depth_mm.shape[::-1],
        "frames": len(people),
        "people": round(float(np.mean(people)), 1),
        "stages": stages,
        "fps": round(1000 / stages["whole"]["mean_ms"], 1),
        "speedup": round(stages["odds_low network"]["p50_ms"] / stages["whole"]["mean_ms"], 1),
        **memory,
    }
