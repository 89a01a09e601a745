"""Time each stage on this machine, beside the ODDS paper's low-pruning network on ONNX Runtime's CPU path.

Without --sensor it uses the bundled simulated clip. Without --broker, messages are made and then discarded.
"""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from edge_daemon.bundled import DEMO_CLIP
from edge_daemon.cli import options


def _size(text: str) -> tuple[int, int]:
    width, height = map(int, text.lower().split("x"))
    if not 16 <= min(width, height) <= max(width, height) <= 4096:
        raise ArgumentTypeError(f"{text} has a side outside 16 to 4096")
    return width, height


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--sensor", dest="recording", type=Path, help="a recording with people in it")
    parser.add_argument(
        "--size", type=_size, metavar="WxH", help="resize frames (default: 512x424 for the bundled clip)"
    )
    parser.add_argument("--frames", type=options.count, default=1000, help="how many to time (default: %(default)s)")
    parser.add_argument(
        "--whole-frames", action="store_true", help="scan all of every frame, as if everything in view were moving"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options.add_settings(parser, *options.MODEL_FLAGS, "broker")


def run(args: Namespace) -> None:
    from edge_daemon.benchmark.timing import measure
    from edge_daemon.frames import KINECT2_SIZE
    from edge_daemon.sensors import open_recording

    if not args.config and not args.recording:
        args.config = DEMO_CLIP / "site.toml"
    # Under its own name and with no integrations, so that made-up counts never reach a building's topics.
    settings = options.settings_of(args, broker=args.broker or "stdout", device_id="bench")
    settings = settings.model_copy(update={"integrations": type(settings.integrations)()})
    if args.whole_frames:
        settings = settings.model_copy(update={"skip_still_frames": False})
    size = args.size or (None if args.recording else KINECT2_SIZE)
    result = measure(settings, open_recording(args.recording or DEMO_CLIP, settings), size, args.frames)
    if args.json:
        print(json.dumps(result))
        return
    print("{model} on {runtime}, {cores} core(s), {size[0]}x{size[1]}, {people} people a frame".format(**result))
    print(f"\n{'ms a frame':18}{'p50':>9}{'p99':>9}{'mean':>9}")
    for stage, times in result["stages"].items():
        print(f"{stage:18}" + "".join(f"{value:9.2f}" for value in times.values()))
    print("\n{fps} frames a second, {speedup} times as fast as the odds_low network".format(**result))
    print("{memory_mb} MB resident, of which {libraries_mb} MB are libraries that the kernel can drop".format(**result))
