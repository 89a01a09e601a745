"""Find people and objects in each frame of a recording, without tracking."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

from edge_daemon.cli import options
from edge_daemon.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a folder of 16-bit PNGs, or a .png, .npy, .bag or .db3 file")
    parser.add_argument("--json", action="store_true", help="print one JSON object per frame")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write an annotated picture of each frame there")
    options.add_settings(parser, *options.MODEL_FLAGS)


def _in_words(record: dict[str, Any]) -> str:
    distance = f" at {record['position_m'][2]:.1f} m" if record["position_m"] else ""
    return f"{record['label']} {record['score']:.2f}{distance}"


def run(args: Namespace) -> None:
    from edge_daemon.inference.detector import Detector
    from edge_daemon.pictures import annotated, as_png
    from edge_daemon.sensors import open_recording

    settings = options.settings_of(args)
    recording = open_recording(args.path, settings)
    if args.save:
        if args.save.resolve() == (args.path if args.path.is_dir() else args.path.parent).resolve():
            raise UserError(f"--save {args.save} is the recording's own folder. Choose another")
        args.save.mkdir(parents=True, exist_ok=True)
    with closing(Detector(settings)) as detector, closing(recording.frames()) as frames:
        for frame in filter(None, frames):
            found = detector.detect(frame)
            records = [one.record() for one in found]
            if args.json:
                print(json.dumps({"frame": frame.name, "detections": records}))
            else:
                print(f"{frame.name}: {', '.join(map(_in_words, records)) or 'nothing'}")
            if args.save:
                picture = as_png(annotated(frame.depth_mm, found))
                (args.save / f"{Path(frame.name).stem}.detected.png").write_bytes(picture)
