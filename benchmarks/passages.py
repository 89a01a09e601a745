"""Door counting on simulated passages, through the real daemon, beside ByteTrack with supervision's LineZone.

Every case is filmed by a Kinect v2 and a D435, from a ceiling and a wall, at 30 and 6 frames a second.
Errors are misses plus false counts, per group of walkers and direction, so that none cancel.
"""

import argparse
import io
import json
import logging
import pickle
import tempfile
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import product
from multiprocessing import Pool
from pathlib import Path

import lap
import numpy as np
from tqdm import tqdm

from edge_daemon.classes import CARRIED
from edge_daemon.config.settings import Settings
from edge_daemon.daemon.loop import Daemon
from edge_daemon.frames import DepthFrame
from edge_daemon.sensors.base import Sensor
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.passages import CASES, Doorway

CAMERAS = ("kinect2", "d435")
MOUNTS = ("ceiling", "wall")
GROUPS = {30: 3, 6: 8}


@dataclass
class Film(Sensor):
    tags: tuple
    line: dict
    recorded: list
    groups: list  # of (start, end, [(direction, carrying)])

    def frames(self):
        yield from self.recorded


def shoot(seed, case, camera, mount, fps, blank_heads=False):
    rng = np.random.default_rng(seed)
    doorway = Doorway.sample(rng, camera, mount, walled=case == "door")
    film, start_s = Film((case, camera, mount, f"{fps} fps"), doorway.line(), [], []), 0
    for group in range(GROUPS[fps]):
        walkers = doorway.walkers(Workshop(rng, held_out=True), case, way=(-1) ** (group + seed[-1]))
        if blank_heads:
            walkers = [replace(walker, person=walker.person.veiled()) for walker in walkers]
        for time_s, example in doorway.film(rng, walkers, fps, swinging=case == "door"):
            film.recorded.append(DepthFrame(example.depth_mm, example.intrinsics, start_s + time_s))
        end_s = film.recorded[-1].time_s + 1 / fps
        film.groups.append((start_s, end_s, [(w.direction, w.carrying) for w in walkers if w.direction]))
        start_s = end_s
    return film


def run_daemon(film, engine):
    """Its crossings as (time, direction, carrying), and each frame's detections."""
    detections, origin = [], []

    def observe(pipeline, frame, events, health):
        origin[:] = [pipeline.clock.utc_s(0)]
        detections.append((frame.time_s, pipeline.found))

    with tempfile.TemporaryDirectory() as state, redirect_stdout(io.StringIO()) as printed:
        lines = [{"name": "door", **film.line}]
        Daemon(Settings(engine=engine, broker="stdout", state_dir=state, lines=lines), True, False, observe).run(film)
    payloads = [row["payload"] for row in map(json.loads, printed.getvalue().splitlines()) if "/events" in row["topic"]]
    return [
        (datetime.fromisoformat(p["time"][:-1] + "+00:00").timestamp() - origin[0], p["direction"], p["carrying"])
        for p in payloads
        if p["type"] == "crossing"
    ], detections


def score(groups, crossings):
    tally = Counter()
    for (start_s, end_s, truth), direction in product(groups, ("in", "out")):
        wanted = [set(carrying) for way, carrying in truth if way == direction]
        found = [set(carrying) for time_s, way, carrying in crossings if way == direction and start_s <= time_s < end_s]
        tally[direction] += len(wanted)
        tally[f"{direction} missed"] += max(0, len(wanted) - len(found))
        tally[f"{direction} false"] += max(0, len(found) - len(wanted))
        size = max(len(wanted), len(found))
        wanted, found = (side + [set()] * (size - len(side)) for side in (wanted, found))
        # Two who cross together cannot be told apart by their events, so they are paired the way that fits best.
        if size:
            unlike = np.array([[len(ours ^ theirs) for ours in found] for theirs in wanted], float)
            found = [found[n] for n in lap.lapjv(unlike)[1]]
        for ours, theirs in zip(found, wanted, strict=True):
            tally.update([f"{name} hit" for name in ours & theirs] + [f"{name} false" for name in ours - theirs])
            tally.update(f"{name} missed" for name in theirs - ours)
    return tally


def errors(tally):
    return sum(tally[f"{direction} {kind}"] for direction in ("in", "out") for kind in ("missed", "false"))


def run_film(job):
    seed, tags, args = job
    cached = args.cache and args.cache / ("-".join(map(str, seed)) + ".pickle")
    if cached and cached.exists():
        film = Film(*pickle.loads(cached.read_bytes()))
    else:
        film = shoot(seed, *tags)
        if cached:
            cached.write_bytes(pickle.dumps((film.tags, film.line, film.recorded, film.groups)))
    crossings, detections = run_daemon(film, args.engine)
    rival = {}
    if args.bytetrack:
        from bytetrack_baseline import every_setting

        rival = {key: errors(score(film.groups, found)) for key, found in every_setting(film, tags[-1], detections)}
    return film.tags, score(film.groups, crossings), rival


def carried_cell(tally, name):
    hit, false, missed = (tally[f"{name} {kind}"] for kind in ("hit", "false", "missed"))
    return f"{hit / max(1, hit + false):.2f}, {hit / max(1, hit + missed):.2f} ({hit + missed})"


def report(results):
    rows, rivals = defaultdict(Counter), defaultdict(Counter)
    for tags, tally, rival in results:
        for tag in (*tags, tags[1:3], "all"):
            rows[tag].update(tally)
        rivals[tags[2:]].update(rival)
    print("| | In | Missed | False | Out | Missed | False | Errors |\n|" + " --- |" * 8)
    for tag in (*CASES, *CAMERAS, *MOUNTS, "30 fps", "6 fps", "all"):
        row = rows[tag]
        cells = [row[f"{direction}{kind}"] for direction in ("in", "out") for kind in ("", " missed", " false")]
        share = f"{errors(row) / (row['in'] + row['out']):.1%}" if row["in"] + row["out"] else errors(row)
        print("|", " | ".join(map(str, (tag, *cells, share))), "|")
    print("\n| Precision, recall (passages) |", " | ".join(CARRIED), "|\n|" + " --- |" * (1 + len(CARRIED)))
    for mount, camera in product(MOUNTS, CAMERAS):
        print(f"| {mount}, {camera} |", " | ".join(carried_cell(rows[camera, mount], name) for name in CARRIED), "|")
    print("| all |", " | ".join(carried_cell(rows["all"], name) for name in CARRIED), "|")
    print(f"\nFalse guns: {rows['all']['gun false']}")
    if any(rivals.values()):
        best = {group: min(rival.items(), key=lambda pair: pair[1]) for group, rival in rivals.items()}
        print(f"\nErrors: {errors(rows['all'])}. ByteTrack and LineZone: {sum(count for _, count in best.values())}")
        print(*(f"  best for {group}: {pair}" for group, pair in best.items()), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=6, help="the tracker was tuned on seeds 0 to 4")
    parser.add_argument("--rounds", type=int, default=2, help="each has about 540 passages")
    parser.add_argument("--engine", default="compact")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the rendered films: about 35 GB")
    parser.add_argument("--bytetrack", action="store_true", help="see bytetrack_baseline.py for what to install")
    args = parser.parse_args()
    mixes = list(product(CASES, CAMERAS, MOUNTS, GROUPS)) * args.rounds
    jobs = [((args.seed, number, number // 2), tags, args) for number, tags in enumerate(mixes)]
    with Pool(initializer=logging.disable, initargs=[logging.WARNING]) as pool:
        report(list(tqdm(pool.imap_unordered(run_film, jobs), total=len(jobs), disable=None)))


if __name__ == "__main__":
    main()
