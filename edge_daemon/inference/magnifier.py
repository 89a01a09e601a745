"""The first network looks again, closer, at heads that fall just short. Small and distant ones gain most."""

import numpy as np

from edge_daemon.detections import Detections
from edge_daemon.frames import DepthFrame, Floats
from edge_daemon.inference.close_ups import SCORE_PER_LOG_ODDS
from edge_daemon.inference.description import Description
from edge_daemon.inference.focus import span, takes_parts
from edge_daemon.inference.preprocess import PREPROCESSORS
from edge_daemon.inference.runtimes import Runtime

MAGNIFICATION = 1.75
SIDE_PX = 96  # of the window, if the network takes any size
SHORT_BY = 0.15  # at most, after the close-up
SAY = 0.45  # the magnified score's weight beside the first
USUAL_LOSS = 0.1  # of a head's score, when it is magnified


class Magnifier:
    def __init__(self, runtime: Runtime, description: Description, threshold: float) -> None:
        self._runtime, self._description, self._threshold = runtime, description, threshold
        channels, *size = description.input_shape
        self._shape = (1, channels, *((SIDE_PX, SIDE_PX) if takes_parts(runtime) else size))

    def raised(self, frame: DepthFrame, heads: Detections, log_odds: Floats, looks: int) -> Floats:
        """The close-ups' log odds, with what some `looks` add. None is lowered: magnified stereo noise hides heads."""
        if frame.depth_mm.shape[1] <= self._description.input_size[0]:
            return log_odds  # the network has seen every pixel
        lacks, log_odds = self._threshold - heads.scores - SCORE_PER_LOG_ODDS * log_odds, log_odds.copy()
        for row in [row for row in lacks.argsort() if 0 < lacks[row] < SHORT_BY][:looks]:
            gain = self._score(frame, *heads.heads[row].tolist()) + USUAL_LOSS - heads.scores[row]
            log_odds[row] += SAY * max(0, gain) / SCORE_PER_LOG_ODDS
        return log_odds

    def _score(self, frame: DepthFrame, x: float, y: float) -> float:
        description, inputs = self._description, np.empty(self._shape, np.float32)
        sides = zip((y, x), self._shape[2:], description.input_shape[1:], frame.depth_mm.shape, strict=True)
        rows, columns = (span(at, round(side * px / whole / MAGNIFICATION), side) for at, px, whole, side in sides)
        window = frame.depth_mm[rows, columns]
        PREPROCESSORS[description.preprocessing](window, frame.intrinsics, inputs[0])
        heat = self._runtime.run(inputs)[0][0, description.classes.index("person")]
        row = int((y + 0.5 - rows.start) * heat.shape[0] / window.shape[0])
        column = int((x + 0.5 - columns.start) * heat.shape[1] / window.shape[1])
        return float(heat[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2].max())
