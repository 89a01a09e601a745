"""Flags that `train` and `prune` share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edge_daemon.cli import options
from edge_daemon.errors import UserError, require_extra

if TYPE_CHECKING:
    from edge_daemon.training.runs import Run

PAPER_BATCH_SIZE = 32


class Defaults(NamedTuple):
    steps: int
    batch_size: int
    validation_frames: int


def _share(text: str) -> float:
    if not 0 <= (share := float(text)) < 1:
        raise ArgumentTypeError(f"{text} is not from 0 to below 1")
    return share


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="for the model (default: a folder in runs/)")
    parser.add_argument(
        "--data", type=Path, nargs="+", default=[], metavar="PATH", help="labelled frames (default: simulation alone)"
    )
    parser.add_argument(
        "--simulated-share", type=_share, default=0.4, metavar="SHARE", help="beside --data (default: %(default)s)"
    )
    parser.add_argument("--steps", type=options.natural, help="how many batches (default: as for the shipped model)")
    parser.add_argument("--batch-size", type=options.count, metavar="FRAMES", help="frames in each")
    parser.add_argument(
        "--replays", type=options.count, default=1, metavar="N", help="learn from each example N times, to busy a GPU"
    )
    parser.add_argument("--as-paper", action="store_true", help="use the paper's optimiser, with batches of 32")
    parser.add_argument("--seed", type=options.natural, default=0, help="for the weights and the scenes")
    parser.add_argument("--workers", type=options.natural, help="processes that render (default: every spare core)")
    parser.add_argument(
        "--validation-frames",
        type=options.natural,
        metavar="FRAMES",
        help="simulated frames that choose the thresholds, along with --data; 0 tunes them to --data alone",
    )


def run_of(args: Namespace, name: str, defaults: Defaults) -> "Run":
    require_extra("train", "torch", "numba", "onnx", "matplotlib", "huggingface_hub", "safetensors")
    if args.validation_frames == 0 and not args.data:
        raise UserError("--validation-frames 0 leaves nothing to choose thresholds on. Add --data")
    import torch

    from edge_daemon.training.datasets import read_datasets
    from edge_daemon.training.recipes import Budget
    from edge_daemon.training.runs import Run

    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    # A GPU is held back by rendering; a CPU spends a fifth of its time on it.
    workers = args.workers if args.workers is not None else cores - 1 if torch.cuda.is_available() else cores // 4
    torch.set_num_threads(max(1, cores - workers))
    steps = defaults.steps if args.steps is None else args.steps
    batch_size = args.batch_size or (PAPER_BATCH_SIZE if args.as_paper else defaults.batch_size)
    return Run(
        args.output or Path("runs", name),
        Budget(steps, batch_size, args.as_paper, args.replays),
        read_datasets(args.data),
        args.simulated_share,
        defaults.validation_frames if args.validation_frames is None else args.validation_frames,
        args.seed,
        max(0, workers),
    )
