"""Training examples for the magnifier: finely detailed windows round true and false heads."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf

from edge_daemon.frames import DepthFrame
from edge_daemon.inference.close_ups import (
    FAINTEST_HEAD,
    MOST_LOOKS,
    PLAIN_HEAD,
    SCORE_PER_LOG_ODDS,
    Window,
    suspicions,
)
from edge_daemon.inference.magnifier import SIDE_PX, window_round
from edge_daemon.training import close_ups
from edge_daemon.training.labels import Example
from edge_daemon.training.simulator.geometry import Rng

SURROUNDINGS_PX = 140

varied = partial(close_ups.varied, side_px=SIDE_PX, surroundings_px=SURROUNDINGS_PX)


class MagnifiedSource(close_ups.CloseUpSource):
    """Its detector must take close-ups, since the magnifier learns what to add to those."""

    def _windows(self, rng: Rng, scene: Example, frame: DepthFrame) -> Iterator[Example]:
        assert self.detector.close_ups
        found = self.detector.scan(frame, suspicions(FAINTEST_HEAD, inf))[:MOST_LOOKS]
        if not found:  # a network that has learned nothing yet must not starve this one
            unlabelled = replace(scene, labels=[], owners=None, head_score=0)
            yield close_ups.surroundings(unlabelled, Window(0, 0, 1, 1), SURROUNDINGS_PX)
        for head, number in close_ups.chosen_heads(rng, scene, found):
            score = head.score
            if score < PLAIN_HEAD:
                score += SCORE_PER_LOG_ODDS * self.detector.close_ups.glance(frame, [head])[0].log_odds
            labels = [replace(label, difficult=n != number) for n, label in enumerate(scene.labels) if label.head]
            scored = replace(scene, labels=labels, owners=None, head_score=score)
            yield close_ups.surroundings(scored, window_round(head, scene.intrinsics), SURROUNDINGS_PX)
