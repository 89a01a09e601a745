"""From a trained network to model files: export, choose thresholds, and quantise or halve."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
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
from edge_daemon.training import export
from edge_daemon.training.close_ups import CloseUpSource, varied
from edge_daemon.training.evaluation import Scores, Tally, evaluate
from edge_daemon.training.labels import Example
from edge_daemon.training.networks import close_up, portrait
from edge_daemon.training.networks.close_up import CloseUp
from edge_daemon.training.networks.compact import Compact
from edge_daemon.training.networks.family import Family
from edge_daemon.training.networks.portrait import Loads
from edge_daemon.training.networks.streamlined import Streamlined, streamlined_close_up, streamlined_portrait
from edge_daemon.training.portraits import SittingSource
from edge_daemon.training.quantising import quantised
from edge_daemon.training.simulated import detailed_example

CALIBRATION_FRAMES = 100
RECALL_WEIGHT = 0.5  # the beta of an F-score: a phantom costs more than a miss, which the tracker bridges
MERIT_NOISE = 0.001  # the best F-score lies on a plateau, and its lower end misses the fewest
FALSE_GUNS_PER_FRAME = 0.0005
LOWEST_THRESHOLD = 0.3
UNTAUGHT_THRESHOLD = 0.9  # for a class that was never found rightly
LIKELIHOOD_LEVELS = [level / 20 for level in range(3, 17)]


def _best_threshold(tally: Tally) -> float:
    scores, precision, recall = tally.curve()
    merit = precision * recall / (RECALL_WEIGHT**2 * precision + recall + 1e-9)
    if not merit.any():
        return UNTAUGHT_THRESHOLD
    return max(LOWEST_THRESHOLD, float(scores[merit >= merit.max() - MERIT_NOISE].min()))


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
            tallied.add_people(
                detector.decode(frame, outputs, np.full(len(CLASSES), level, np.float32)), example.labels
            )
    return {"person": max(scores, key=lambda level: scores[level].heads.summary(0)["f1"])}


@contextmanager
def running(model: onnx.ModelProto) -> Iterator[Detector]:
    with tempfile.TemporaryDirectory() as folder:
        export.save(model, draft := Path(folder, "draft.onnx"))
        with closing(Detector(Settings(engine=str(draft), runtime="cpu", precision="fp32"))) as detector:
            yield detector


def _int8_close_up(network: CloseUp, detector: Detector, count: int) -> onnx.ModelProto:
    rng, source = np.random.default_rng(0), CloseUpSource(detailed_example, detector)
    calibration = (close_up.LESSON.inputs(varied(rng, source(rng), network.input_shape[-1])) for _ in range(count))
    return quantised(export.close_up_to_onnx(streamlined_close_up(network)), calibration)


def _int8_portrait(network: Loads, count: int) -> onnx.ModelProto:
    rng, source = np.random.default_rng(0), SittingSource()
    calibration = (portrait.LESSON.encode(source(rng))[0] for _ in range(count))
    return quantised(export.portrait_to_onnx(streamlined_portrait(network)), calibration)


def finish(
    network: nn.Module,
    family: Family,
    validation: Callable[[], Iterable[Example]],
    path: Path,
    close_ups: CloseUp | None = None,
    portraits: Loads | None = None,
) -> None:
    """Write `path`, with the thresholds that suit `validation`."""
    description, by_regions = family.description, family.description.decoder == "likelihood"
    lowest = {"thresholds": {"person": LIKELIHOOD_LEVELS[0]} if by_regions else {}}
    model = export.to_onnx(network, description.model_copy(update=lowest))
    if close_ups:  # halved, since a session keeps several copies of what its file carries
        export.carrying(model, "close_up", export.halved(export.close_up_to_onnx(close_ups)))
    if portraits:
        export.carrying(model, "portrait", export.halved(export.portrait_to_onnx(portraits)))
    # compact is small, and fast enough on a CPU to gain from INT8.
    with running(model if isinstance(network, Compact) else export.halved(model)) as detector:
        examples = tqdm(validation(), "choosing thresholds", unit=" frames")
        thresholds = _best_level(detector, examples) if by_regions else _thresholds(evaluate(detector, examples))
        description = description.model_copy(update={"thresholds": thresholds})
        export.save(export.described(model, description), path)
        if isinstance(network, Compact):
            calibration = [family.inputs(example) for example in islice(validation(), CALIBRATION_FRAMES)]
            twin = quantised(export.to_onnx(Streamlined(network), description, any_size=True), calibration)
            if close_ups:
                export.carrying(twin, "close_up", _int8_close_up(close_ups, detector, len(calibration)))
            if portraits:
                export.carrying(twin, "portrait", _int8_portrait(portraits, len(calibration)))
            export.save(twin, path.with_suffix(INT8_SUFFIX))
