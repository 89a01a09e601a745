import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from edge_daemon.bundled import DEMO_CLIP
from edge_daemon.report import messages
from tests.parts import COMMAND, DOOR, ROOT, cli, clip_frames, printed, wait_for

MODELS = {"detections": messages.DetectionsMessage, "health": messages.Health, "state": messages.State}
SITE = ("--config", DEMO_CLIP / "site.toml")


@pytest.fixture
def short_clip():
    Path("clip").mkdir()
    for path in [DEMO_CLIP / "camera.json", *sorted(DEMO_CLIP.glob("*.png"))[:35]]:
        shutil.copy(path, "clip")
    return "clip"


def without_stamps(payloads):
    return [{key: value for key, value in payload.items() if key not in ("time", "id")} for payload in payloads]


def test_the_demo_delivers_the_clips_crossings_to_a_subscriber():
    done = cli("demo", "--fast")
    events = [json.loads(line.split(" ", 1)[1]) for line in done.stdout.splitlines() if "/events " in line]
    truth = json.loads((DEMO_CLIP / "crossings.json").read_text())
    assert sorted(e["direction"] for e in events if e["type"] == "crossing") == sorted(c["direction"] for c in truth)
    assert any(event.get("carrying") for event in events)
    assert "The monitor is at http://127.0.0.1:" in done.stderr


def test_fast_gives_the_same_results_as_normal_speed(short_clip):
    slow, fast = (cli("--sensor", short_clip, "--broker", "stdout", *SITE, *flag) for flag in ([], ["--fast"]))
    for topic in ("detections", "events"):
        assert without_stamps(printed(slow, topic)) == without_stamps(printed(fast, topic)) != []
    assert printed(slow, "state")[-1]["door_in_total"] == printed(fast, "state")[-1]["door_in_total"]


def test_without_a_broker_events_wait_in_the_outbox_for_the_next_run(short_clip, idle_broker, subscribe):
    arguments = ("--sensor", short_clip, "--broker", idle_broker.url, "--state-dir", "kept", "--fast", *SITE)
    cli(*arguments)
    idle_broker.start()
    heard = subscribe()
    cli(*arguments)
    wait_for(lambda: len(heard.raw("intervals")) >= 2 and heard.last("availability") == b"offline")
    assert heard.json("state")[-1]["door_in_total"] == len(heard.raw("events")) > 0
    assert len(heard.raw("events")) % 2 == 0


def test_by_default_no_pixel_is_published_logged_or_written_and_no_port_is_opened(
    kinect, broker, subscribe, launch, monkeypatch, tmp_path
):
    for variable in ("HOME", "TMPDIR"):
        (tmp_path / variable).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / variable))
    Path("site.toml").write_text(DOOR)
    before, heard = set(tmp_path.rglob("*")), subscribe()
    daemon = launch("--sensor", "kinect2", "--broker", broker.url, "--config", "site.toml")
    wait_for(lambda: len(heard.raw("events")) >= 2)
    for process in (psutil.Process(daemon.pid), *psutil.Process(daemon.pid).children()):
        assert [
            c.raddr.port for c in process.net_connections() if c.status != "ESTABLISHED" or c.raddr.port != broker.port
        ] == []
        assert all(
            Path(f.path).is_relative_to(tmp_path) or "/dev/shm" in f.path for f in process.open_files() if f.mode != "r"
        )
    daemon.terminate()
    assert daemon.wait(60) == 0
    wait_for(lambda: heard.last("availability") == b"offline")

    for message in heard.messages:
        topic = message.topic.split("/")[2]
        assert len(message.payload) < 1500
        if topic == "events":
            messages.EVENTS.validate_json(message.payload)
        elif topic in MODELS:
            MODELS[topic].model_validate_json(message.payload)
        elif topic != "intervals":
            assert message.payload in (b"online", b"offline", b"") or message.payload.lstrip(b"-").isdigit()
    written = {path.name: path for path in set(tmp_path.rglob("*")) - before if path.is_file() and path.stat().st_size}
    assert set(written) == {"state.sqlite3", "state.sqlite3-journal", daemon.log.name}
    assert sum(np.count_nonzero(np.fromfile(path, np.uint8)) for path in written.values()) < 10_000
    assert (kinect.folder / "closed").exists()


def test_snapshots_are_opt_in_limited_and_shown_in_health(short_clip):
    Path("site.toml").write_text('[snapshots]\nclasses = ["person"]')
    done = cli("--sensor", short_clip, "--broker", "stdout", "--fast", "--config", "site.toml")
    (snapshot,) = printed(done, "snapshot")
    picture = cv2.imdecode(np.frombuffer(base64.b64decode(snapshot["png_base64"]), np.uint8), cv2.IMREAD_ANYDEPTH)
    assert any(np.array_equal(picture, frame.depth_mm) for frame in clip_frames()[:35])
    assert [printed(done, "health")[-1][key] for key in ("snapshot_classes", "snapshots_sent")] == [["person"], 1]


def test_counts_only_sends_nothing_about_one_person(short_clip):
    Path("site.toml").write_text(f"[mqtt]\ncounts_only = true\n[integrations]\nhome_assistant = true\n{DOOR}")
    done = cli("--sensor", short_clip, "--broker", "stdout", "--fast", "--config", "site.toml")
    assert printed(done, "detections") == printed(done, "events") == printed(done, "home_assistant/event") == []
    assert (
        printed(done, "state")[-1]["door_in_total"]
        == sum(i["counts"]["door_in"] for i in printed(done, "intervals"))
        > 0
    )


def test_a_closed_pipe_ends_the_daemon_quietly():
    command = [*COMMAND, "--sensor", DEMO_CLIP, "--broker", "stdout", "--loop"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as daemon:
        daemon.stdout.readline()
        daemon.stdout.close()
        assert daemon.wait(60) == 141
        assert "Traceback" not in daemon.stderr.read()


def test_bench_reports_every_stage_beside_the_baseline():
    result = json.loads(cli("bench", "--json", "--frames", "20", "--size", "848x480").stdout)
    assert set(result["stages"]) == {
        "motion",
        "preprocess",
        "network",
        "decode",
        "close-ups",
        "portraits",
        "track",
        "publish",
        "whole",
        "odds_low network",
    }
    assert (result["size"], result["frames"]) == ([848, 480], 20)
    assert 0 < result["libraries_mb"] < result["memory_mb"]
    assert result["people"] >= 1


def test_installed_from_a_fresh_clone_it_does_the_same_job(short_clip, tmp_path):
    subprocess.run(["git", "clone", "--quiet", "--shared", ROOT, "clone"], check=True)
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", "./clone"], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    where = [sys.executable, "-c", "from edge_daemon.bundled import ENGINES; print(ENGINES)"]
    assert subprocess.check_output(where, env=environment, text=True).strip() == str(
        tmp_path / "site/edge_daemon/engines"
    )
    done = cli("--sensor", short_clip, "--broker", "stdout", "--fast", *SITE, env=environment)
    assert printed(done, "events")[0]["direction"] == "in"
