"""From a trained network to model files: export, choose thresholds, and quantise or halve."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import sqrt
from pathlib import Path

import numpy as np
import onnx
from torch import nn
from tqdm import tqdm

from edge_daemon.classes import CLASSES, ClassName
from edge_daemon.config.settings import Settings
from edge_daemon.frames import DepthFrame
from edge_daemon.inference.detector import Detector
from edge_daemon.inference.models import INT8_SUFFIX
from edge_daemon.training import export, magnified
from edge_daemon.training.close_ups import CloseUpSource, varied
from edge_daemon.training.evaluation import Scores, Tally, evaluate
from edge_daemon.training.labels import Example
from edge_daemon.training.networks import close_up, magnifier, portrait
from edge_daemon.training.networks.close_up import CloseUp
from edge_daemon.training.networks.compact import Compact
from edge_daemon.training.networks.family import Family, Lesson
from edge_daemon.training.networks.magnifier import HeadJudge
from edge_daemon.training.networks.portrait import Loads
from edge_daemon.training.networks.streamlined import (
    Streamlined,
    streamlined_close_up,
    streamlined_magnifier,
    streamlined_portrait,
)
from edge_daemon.training.portraits import SittingSource
from edge_daemon.training.quantising import quantised
from edge_daemon.training.simulated import detailed_example
from edge_daemon.training.stream import Drawn

CALIBRATION_FRAMES = 100
RECALL_WEIGHT = 0.5  # the beta of an F-score: a phantom costs more than a miss, which the tracker bridges
MERIT_NOISE = 0.2  # over the root of the number of labels. The best F-scores form a plateau, whose low end misses least
FALSE_GUNS_PER_FRAME = 0.0005
LOWEST_THRESHOLD = 0.3
UNTAUGHT_THRESHOLD = 0.9  # for a class that was never found rightly
LIKELIHOOD_LEVELS = [level / 20 for level in range(3, 17)]


def _best_threshold(tally: Tally) -> float:
    scores, precision, recall = tally.curve()
    merit = precision * recall / (RECALL_WEIGHT**2 * precision + recall + 1e-9)
    if not merit.any():
        return UNTAUGHT_THRESHOLD
    return max(LOWEST_THRESHOLD, float(scores[merit >= merit.max() - MERIT_NOISE / sqrt(len(tally.wanted))].min()))


def _thresholds(scores: Scores) -> dict[ClassName, float]:
    tallies = {**scores.boxes, "person": scores.heads}
    chosen = {name: _best_threshold(tallies[name]) for name in CLASSES}
    guns = tallies["gun"]
    too_many = sorted(guns.false_alarms, reverse=True)[int(FALSE_GUNS_PER_FRAME * guns.frames_without) :]
    chosen["gun"] = min(1, max([chosen["gun"], *(score + 0.001 for score in too_many)]))
    return {name: round(threshold, 3) for name, threshold in chosen.items()}


def _best_level(detector: Detector, examples: Iterable[Example]) -> dict[ClassName, float]:
    """PD3net's threshold, by best F1. It shapes the regions, so each level needs its own decoding."""
    scores = {level: Scores(detector.thresholds) for level in LIKELIHOOD_LEVELS}
    for example in examples:
        frame = DepthFrame(example.depth_mm, example.intrinsics, 0)
        outputs = detector.runtime.run(detector.preprocess(frame))
        for level, tallied in scores.items():
            tallied.add_people(detector.decode(frame, outputs, [level] * len(CLASSES)), example.labels)
    return {"person": max(scores, key=lambda level: scores[level].heads.summary(0)["f1"])}


@contextmanager
def running(model: onnx.ModelProto) -> Iterator[Detector]:
    with tempfile.TemporaryDirectory() as folder:
        export.save(model, draft := Path(folder, "draft.onnx"))
        with closing(Detector(Settings(engine=str(draft), runtime="cpu", precision="fp32"))) as detector:
            yield detector


@dataclass(frozen=True)
class Extras:
    """The networks that compact carries inside its file."""

    close_up: CloseUp | None = None
    magnifier: HeadJudge | None = None
    portrait: Loads | None = None

    def in_float(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """Stored as FP16, which keeps the file small."""
        graphs = {
            "close_up": self.close_up and export.close_up_to_onnx(self.close_up),
            "magnifier": self.magnifier and export.magnifier_to_onnx(self.magnifier),
            "portrait": self.portrait and export.portrait_to_onnx(self.portrait),
        }
        for name, graph in graphs.items():
            if graph:
                export.carrying(model, name, export.halved(graph))
        return model

    def in_int8(self, twin: onnx.ModelProto, detector: Detector, count: int) -> onnx.ModelProto:
        """Each is calibrated on `count` examples."""
        rng = np.random.default_rng(0)

        def carry(name: str, graph: onnx.ModelProto, lesson: Lesson[Drawn], draw: Callable[[], Drawn]) -> None:
            export.carrying(twin, name, quantised(graph, (lesson.encode(draw())[0] for _ in range(count))))

        if self.close_up:
            suspects, side_px = CloseUpSource(detailed_example, detector), self.close_up.input_shape[-1]
            graph = export.close_up_to_onnx(streamlined_close_up(self.close_up))
            carry("close_up", graph, close_up.LESSON, lambda: varied(rng, suspects(rng), side_px))
        if self.magnifier:
            heads = magnified.MagnifiedSource(detailed_example, detector)
            graph = export.magnifier_to_onnx(streamlined_magnifier(self.magnifier))
            carry("magnifier", graph, magnifier.LESSON, lambda: magnified.varied(rng, heads(rng)))
        if self.portrait:
            graph = export.portrait_to_onnx(streamlined_portrait(self.portrait))
            carry("portrait", graph, portrait.LESSON, partial(SittingSource(), rng))
        return twin


def finish(
    network: nn.Module, family: Family, validation: Callable[[], Iterable[Example]], path: Path, extras: Extras
) -> None:
    """Write `path`, with the thresholds that suit `validation`."""
    description, by_regions = family.description, family.description.decoder == "likelihood"
    lowest = {"thresholds": {"person": LIKELIHOOD_LEVELS[0]} if by_regions else {}}
    model = extras.in_float(export.to_onnx(network, description.model_copy(update=lowest)))
    # compact is small, and fast enough on a CPU to gain from INT8.
    with running(model if isinstance(network, Compact) else export.halved(model)) as detector:
        examples = tqdm(validation(), "choosing thresholds", unit=" frames")
        thresholds = _best_level(detector, examples) if by_regions else _thresholds(evaluate(detector, examples))
        description = description.model_copy(update={"thresholds": thresholds})
        export.save(export.described(model, description), path)
        if isinstance(network, Compact):
            calibration = [family.inputs(example) for example in islice(validation(), CALIBRATION_FRAMES)]
            twin = quantised(export.to_onnx(Streamlined(network), description, any_size=True), calibration)
            export.save(extras.in_int8(twin, detector, len(calibration)), path.with_suffix(INT8_SUFFIX))
