"""Train a model from nothing, or adapt one to a site with --from and --data. Run the same command again to resume.

It uses CUDA when present. For several GPUs or CPU cores: torchrun --nproc-per-node N -m edge_daemon train
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.cli import options, training_options
from edge_daemon.cli.training_options import Defaults
from edge_daemon.errors import UserError

_ODDS = Defaults(steps=2400, batch_size=2, validation_frames=400)
FROM_NOTHING = {
    "compact": Defaults(steps=60_000, batch_size=32, validation_frames=4000),
    "pd3net": Defaults(steps=4800, batch_size=16, validation_frames=1000),
    **dict.fromkeys(("odds_none", "odds_low", "odds_high"), _ODDS),
}
ADAPTING = {  # by decoder
    "heatmap": Defaults(steps=600, batch_size=16, validation_frames=2000),
    "likelihood": Defaults(steps=400, batch_size=16, validation_frames=500),
    "ssd": Defaults(steps=400, batch_size=2, validation_frames=200),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", choices=FROM_NOTHING, help="what to train from nothing (default: compact)")
    parser.add_argument("--from", dest="start", metavar="MODEL", help="fine-tune this shipped model or .onnx file")
    training_options.add_arguments(parser)
    parser.add_argument("--width", type=options.positive, default=0.25, help="of PD3net (default: %(default)s)")
    parser.add_argument("--no-curriculum", action="store_true", help="teach ODDS every class from the first step")
    parser.add_argument("--imagenet", type=Path, metavar="FILE", help="VGG-16 for ODDS (default: downloaded)")


def run(args: Namespace) -> None:
    if args.start and args.model:
        raise UserError(f"{args.model} would start from nothing, and --from from {args.start}. Give only one")
    if not 1 / 16 <= args.width <= 4 or args.width * 64 % 1:
        raise UserError(f"--width {args.width:g} is not a multiple of 1/64 from 0.0625 to 4. Try 0.25, 0.5 or 1")
    if args.start:
        from edge_daemon.inference.models import find_model

        defaults = ADAPTING[find_model(args.start).description.decoder]
        print(training_options.run_of(args, "adapted", defaults).adapted(args.start))
        return
    name = args.model or "compact"
    training = training_options.run_of(args, name, FROM_NOTHING[name])
    if name.startswith("odds_"):
        print(training.odds(name.removeprefix("odds_"), args.imagenet, not args.no_curriculum))
    else:
        print(training.pd3net(args.width) if name == "pd3net" else training.compact())
