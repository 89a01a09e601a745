"""A network that knows only heads settles those that a close-up leaves in doubt, from the frame's finest detail."""

from pathlib import Path

import numpy as np

from edge_daemon.detections import Detections
from edge_daemon.frames import DepthFrame, Floats, Intrinsics
from edge_daemon.inference.close_ups import EVEN_ODDS, HEAD_SAY, LOG_ODDS_PER_SCORE, UNKNOWN_DEPTH_M, Window
from edge_daemon.inference.preprocess import CHANNELS, relief
from edge_daemon.inference.runtimes import OnnxRuntime

SIDE_PX = 96
INPUT_SHAPE = CHANNELS["relief"], SIDE_PX, SIDE_PX
STEP_M, FINEST_STEP_RAD = 0.006, 0.0031  # the second is about one Kinect pixel
SHORTEST_FOCAL_PX = 200  # a coarser frame has no detail to magnify
DOUBTFUL_LOG_ODDS = 4  # either way. Beyond this, a look would seldom change anything
EARLIER_SAY = 0.5  # the share of the earlier log odds that still counts, since the network sees the same head


def windows(heads: Detections, lens: Intrinsics, mirrored: bool = False) -> list[Window]:
    steps = np.maximum(FINEST_STEP_RAD, STEP_M / np.nan_to_num(heads.positions_m[:, 2], nan=UNKNOWN_DEPTH_M)).tolist()
    return [Window.at(x, y, step, lens, mirrored) for (x, y), step in zip(heads.heads.tolist(), steps, strict=True)]


class Magnifier:
    """Like close-ups, this always runs on the CPU."""

    def __init__(self, path: Path, graph: bytes) -> None:
        self.runtime = OnnxRuntime(path, graph=graph)

    def settled(
        self, frame: DepthFrame, heads: Detections, log_odds: Floats, looks: int, mirrored: bool = False
    ) -> Floats:
        """The close-ups' log odds, with as many as `looks` of the most doubtful heads judged again."""
        earlier = LOG_ODDS_PER_SCORE * (heads.scores - EVEN_ODDS) + HEAD_SAY * log_odds
        rows = np.abs(earlier).argsort()[:looks]
        rows = rows[np.abs(earlier[rows]) < DOUBTFUL_LOG_ODDS]
        if not len(rows) or frame.intrinsics.fy < SHORTEST_FOCAL_PX:
            return log_odds
        inputs, log_odds = np.empty((len(rows), *INPUT_SHAPE), np.float32), log_odds.copy()
        for window, out in zip(windows(heads[rows], frame.intrinsics, mirrored), inputs, strict=True):
            focal_px = frame.intrinsics.fy / window.step_y
            relief(window.cut(frame.depth_mm, SIDE_PX), Intrinsics(focal_px, focal_px, 0, 0), out)
        log_odds[rows] += (self.runtime.run(inputs)[0] - (1 - EARLIER_SAY) * earlier[rows]) / HEAD_SAY
        return log_odds
