"""Runs on the emulated CPU, with only NumPy and ONNX Runtime."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
for model in Path(__file__).parent.rglob("*.onnx"):
    folder = model.parent
    session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    outputs = [session.run(None, {"depth": inputs}) for inputs in np.load(folder / "inputs.npy")]
    np.savez(folder / f"{sys.argv[1]}-{model.stem}.npz", *map(np.stack, zip(*outputs, strict=True)))
