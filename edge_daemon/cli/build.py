"""Make a TensorRT engine from an ONNX model, check it against ONNX Runtime, and print where it is.

The daemon does the same on its first start. An engine suits only the GPU and TensorRT version that built it.
"""

import shutil
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from edge_daemon.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="the same as --engine")
    parser.add_argument("--output", "-o", type=Path, metavar="FILE.trt", help="also copy the engine there")
    options.add_settings(parser, "engine", "precision")


def run(args: Namespace) -> None:
    from tqdm import tqdm

    from edge_daemon.files import replacing
    from edge_daemon.inference.detector import Detector
    from edge_daemon.inference.tensorrt import TensorRT

    args.engine = args.model or args.engine
    settings = options.settings_of(args, runtime="tensorrt")
    with tqdm(bar_format="building: {elapsed}", disable=None, leave=False) as clock:
        detector = Detector(settings, clock.refresh)
    with closing(detector):
        assert isinstance(detector.runtime, TensorRT)
        if args.output:
            with replacing(args.output) as draft:
                shutil.copyfile(detector.runtime.plan, draft)
            # With its description beside it, the copy runs without the ONNX file.
            parts = {"outputs": detector.runtime.output_names} | detector.extra_graphs()
            description = detector.model.description.model_copy(update=parts)
            args.output.with_suffix(".json").write_text(description.model_dump_json(indent=2) + "\n")
        print(args.output or detector.runtime.plan)
