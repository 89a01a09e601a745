"""Prepares inputs for an emulated CPU, and checks that its outputs decode to the same detections as ours."""

import sys
from pathlib import Path

import numpy as np

from edge_daemon.bundled import DEMO_CLIP, SAMPLE_FRAME
from edge_daemon.config.settings import Settings
from edge_daemon.inference.detector import Detector
from edge_daemon.sensors.recordings import PngRecording
from edge_daemon.training import magnified
from edge_daemon.training.close_ups import CloseUpSource, varied
from edge_daemon.training.networks import close_up, magnifier, portrait
from edge_daemon.training.portraits import SittingSource
from edge_daemon.training.simulated import detailed_example

step, folder = sys.argv[1], Path(sys.argv[2])
frames = [*PngRecording(SAMPLE_FRAME).frames(), *list(PngRecording(DEMO_CLIP).frames())[25:140:42]]
for model in sorted(folder.glob("*.onnx")):
    detector = Detector(Settings(engine=str(model), runtime="cpu", precision="fp32"))
    extras = {
        "close_up": (detector.close_ups, (0.05, 1, 0.5)),
        "magnifier": (detector.magnifier, (0.5,)),
        "portrait": (detector.portraits, (0.5,)),
    }
    if step == "prepare":
        np.save(folder / "inputs.npy", [detector.preprocess(frame).copy() for frame in frames])
        side_px = detector.close_ups.runtime.input_shape[-1]
        rng, suspects, walkers = np.random.default_rng(0), CloseUpSource(detailed_example, detector), SittingSource()
        heads = magnified.MagnifiedSource(detailed_example, detector)
        batches = {
            "close_up": [close_up.LESSON.inputs(varied(rng, suspects(rng), side_px)) for _ in range(12)],
            "magnifier": [magnifier.LESSON.encode(magnified.varied(rng, heads(rng)))[0] for _ in range(12)],
            "portrait": [portrait.LESSON.encode(walkers(rng))[0] for _ in range(12)],
        }
        for name, graph in detector.extra_graphs().items():
            (folder / name).mkdir(exist_ok=True)
            (folder / name / model.name).write_bytes(graph)
            np.save(folder / name / "inputs.npy", [batches[name]])
        continue
    for name, (network, tolerances) in extras.items():
        ours = network.runtime.run(np.load(folder / name / "inputs.npy")[0])
        theirs = np.load(folder / name / f"{step}-{model.stem}.npz").values()
        for our, their, tolerance in zip(ours, theirs, tolerances, strict=True):
            np.testing.assert_allclose(our, their[0], atol=tolerance)
    total = gap = 0
    for frame, *outputs in zip(frames, *np.load(folder / f"{step}-{model.stem}.npz").values(), strict=True):
        ours, theirs = detector.scan(frame, detector.thresholds), detector.decode(frame, outputs, detector.thresholds)
        for our, their in zip(*(sorted(found, key=lambda one: one.box[0]) for found in (ours, theirs)), strict=True):
            assert our.label == their.label
            np.testing.assert_allclose(our.box, their.box, atol=3)
            total, gap = total + 1, max(gap, abs(our.score - their.score))
    assert total
    print(f"{step}, {model.name}: the same {total} detections, with scores within {gap:.4f}")
