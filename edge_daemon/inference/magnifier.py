"""A network that knows only heads settles those that a close-up leaves in doubt, from the frame's finest detail."""

from pathlib import Path

import numpy as np

from edge_daemon.detections import Detection, Detections
from edge_daemon.frames import DepthFrame, Intrinsics
from edge_daemon.inference.close_ups import EVEN_ODDS, HEAD_SAY, LOG_ODDS_PER_SCORE, Window, depth_m_of
from edge_daemon.inference.preprocess import CHANNELS, relief
from edge_daemon.inference.runtimes import OnnxRuntime

SIDE_PX = 96
INPUT_SHAPE = CHANNELS["relief"], SIDE_PX, SIDE_PX
STEP_M, FINEST_STEP_RAD = 0.006, 0.0031  # the second is about one Kinect pixel
SHORTEST_FOCAL_PX = 200  # a coarser frame has no detail to magnify
DOUBTFUL_LOG_ODDS = 4  # either way. Beyond this, a look would seldom change anything
EARLIER_SAY = 0.5  # the share of the earlier log odds that still counts, since the network sees the same head


def window_round(head: Detection, lens: Intrinsics, mirrored: bool = False) -> Window:
    return Window.at(head.head, max(FINEST_STEP_RAD, STEP_M / depth_m_of(head)), lens, mirrored)


class Magnifier:
    """Like close-ups, this always runs on the CPU."""

    def __init__(self, path: Path, graph: bytes) -> None:
        self.runtime = OnnxRuntime(path, graph=graph)

    def settled(
        self, frame: DepthFrame, heads: Detections, log_odds: list[float], looks: int, mirrored: bool = False
    ) -> list[float]:
        """The close-ups' log odds, with as many as `looks` of the most doubtful heads judged again."""
        pairs = zip(heads, log_odds, strict=True)
        earlier = [LOG_ODDS_PER_SCORE * (head.score - EVEN_ODDS) + HEAD_SAY * odds for head, odds in pairs]
        rows = [row for row, odds in enumerate(earlier) if abs(odds) < DOUBTFUL_LOG_ODDS]
        rows = sorted(rows, key=lambda row: abs(earlier[row]))[:looks]
        if not rows or frame.intrinsics.fy < SHORTEST_FOCAL_PX:
            return log_odds
        inputs, log_odds = np.empty((len(rows), *INPUT_SHAPE), np.float32), log_odds.copy()
        for row, out in zip(rows, inputs, strict=True):
            window = window_round(heads[row], frame.intrinsics, mirrored)
            focal_px = frame.intrinsics.fy / window.step_y
            relief(window.cut(frame.depth_mm, SIDE_PX), Intrinsics(focal_px, focal_px, 0, 0), out)
        for row, said in zip(rows, self.runtime.run(inputs)[0].tolist(), strict=True):
            log_odds[row] += (said - (1 - EARLIER_SAY) * earlier[row]) / HEAD_SAY
        return log_odds
