import json
import shutil
import socket
from pathlib import Path

import onnx
import pytest

from edge_daemon.bundled import ENGINES, SAMPLE_FRAME
from edge_daemon.inference.description import METADATA_KEY
from tests.parts import cli, refusal, tool, wait_for

VERSIONS = ["8.2.1.9", "8.6.1", "10.3.0", "11.4.0"]


def heads(*arguments):
    found = json.loads(cli("detect", SAMPLE_FRAME, "--json", *arguments).stdout)["detections"]
    return sorted(value for person in found if person["label"] == "person" for value in person["head"])


@pytest.fixture
def expected():
    found = heads("--runtime", "cpu", "--precision", "fp32")
    assert found
    return pytest.approx(found, abs=0.5)


@pytest.mark.parametrize("version", VERSIONS)
def test_each_generation_builds_fp16_once_and_agrees_with_the_cpu(gpu, version, expected):
    gpu.set(version=version)
    assert heads("--engine", "compact.trt") == expected
    assert gpu.calls() == ["stream", "build fp16", "mem_alloc", "mem_alloc", "mem_alloc"]
    assert heads("--engine", "compact.trt") == expected
    assert len(gpu.calls("build")) == 1


def test_the_worker_runs_on_python_3_6(gpu, monkeypatch, expected):
    monkeypatch.setenv("EDGE_DAEMON_WORKERS__TENSORRT_PYTHON", str(tool("python3.6/bin/python")))
    # The stand-in's old ONNX Runtime, unlike TensorRT, minds operator sets that a graph lists and never uses.
    monkeypatch.setenv("ALLOW_RELEASED_ONNX_OPSET_ONLY", "0")
    assert heads() == expected
    assert gpu.calls("build") == ["build fp16"]


def test_the_promised_command_runs_and_the_second_start_reuses_its_engine(kinect, gpu, broker, subscribe, launch):
    """Field report 18."""
    for start in range(2):
        heard = subscribe(f"+/start{start}/#")
        daemon = launch(
            "--sensor", "kinect2", "--engine", "odds_low.trt", "--broker", broker.url, "--device-id", f"start{start}"
        )
        wait_for(lambda: any(message["objects"] for message in heard.json("detections")))  # noqa: B023
        daemon.terminate()
        assert daemon.wait(60) == 0
        assert heard.json("health")[-1]["runtime"] == "tensorrt 8.2.1.9 fp16"
        assert any(health["sensor"] == "building" for health in heard.json("health")) == (start == 0)
    assert gpu.calls("build") == ["build fp16"]
    assert not gpu.calls("abort")


def test_a_stale_or_truncated_engine_is_rebuilt(gpu, monkeypatch):
    """Field report 19."""
    shutil.copy(ENGINES / "compact.onnx", "mine.onnx")
    plan = Path(cli("build", "mine.onnx").stdout.strip())
    plan.write_bytes(plan.read_bytes()[:1000])
    cli("build", "mine.onnx")
    gpu.set(version="10.3.0")
    cli("build", "mine.onnx")
    monkeypatch.setenv("TENSORRT_STAND_IN_GPU", "Orin")
    cli("build", "mine.onnx")
    model = onnx.load("mine.onnx")
    model.doc_string = "changed"
    onnx.save(model, "mine.onnx")
    cli("build", "mine.onnx")
    cli("build", "mine.onnx", "--precision", "fp32")
    assert gpu.calls("build") == ["build fp16"] * 5 + ["build fp32"]


def test_a_built_file_runs_alone_and_is_explained_when_stale(gpu, expected):
    cli("build", "compact", "-o", "door.trt")
    assert heads("--engine", "door.trt") == expected
    gpu.set(version="10.3.0")
    assert "Put door.onnx beside it" in refusal("detect", SAMPLE_FRAME, "--engine", "door.trt")


def test_a_built_file_keeps_the_close_ups(gpu):
    cli("build", "compact", "-o", "door.trt", "--precision", "fp32")
    cli("simulate", "stills", "--frames", "4", "--people", "6")
    lone, whole = (
        [json.loads(line)["detections"] for line in cli("detect", "stills", "--json", *flags).stdout.splitlines()]
        for flags in (["--engine", "door.trt"], ["--runtime", "cpu", "--precision", "fp32"])
    )
    ours, theirs = ([one["score"] for row in rows for one in row if not one["head"]] for rows in (lone, whole))
    assert theirs
    assert ours == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize(("fault", "cause"), [("wrong", "differs from ONNX Runtime"), ("no memory", "could not build")])
def test_a_bad_engine_is_refused_and_never_cached(gpu, fault, cause):
    gpu.set(fault=fault)
    assert cause in refusal("build")
    assert not list(Path("cache/edge-daemon").iterdir())


def test_an_unusable_cache_is_refused_before_the_build(gpu):
    Path("cache").write_text("a file")
    assert "cache_dir" in refusal("build")
    assert not gpu.calls("build")


def test_a_trt_file_demands_tensorrt():
    assert "tensorrt" in refusal("detect", SAMPLE_FRAME, "--engine", "compact.trt")


def test_a_model_name_without_a_gpu_uses_the_cpu_and_says_so(gpu):
    gpu.set(fault="no gpu")
    log = cli("detect", SAMPLE_FRAME).stderr
    assert "Not using TensorRT" in log
    assert "onnxruntime-cpu" in log


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_dead_inference_worker_goes_offline_and_is_replaced(kinect, gpu, broker, subscribe, launch, fault):
    heard = subscribe()
    launch("--sensor", "kinect2", "--broker", broker.url)
    wait_for(lambda: heard.last("availability") == b"online")
    gpu.set(fault=fault)
    wait_for(lambda: heard.last("availability") == b"offline")
    gpu.set(fault="")
    wait_for(lambda: heard.last("availability") == b"online" and heard.json("health")[-1]["worker_restarts"])
    assert len(gpu.calls("build")) == 1


def test_the_watchdog_is_fed_through_a_long_build_and_an_absent_camera(kinect, gpu, launch, monkeypatch, stack):
    systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind("notify")
    systemd.settimeout(60)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    monkeypatch.setenv("TENSORRT_STAND_IN_BUILD_S", "3")
    kinect.set("absent")
    daemon = launch("--sensor", "kinect2", "--broker", "stdout")
    assert systemd.recv(99) == b"READY=1"
    assert list(iter(lambda: systemd.recv(99), b"STATUS=camera_fault")).count(b"WATCHDOG=1") >= 2
    wait_for(lambda: systemd.recv(99) == b"WATCHDOG=1")
    daemon.terminate()
    wait_for(lambda: systemd.recv(99) == b"STOPPING=1")
    assert daemon.wait(60) == 0


def test_a_described_model_is_needed_before_anything_is_built(gpu):
    model = onnx.load(ENGINES / "compact.onnx")
    assert sorted(entry.key for entry in model.metadata_props) == [
        METADATA_KEY,
        "edge_daemon.close_up",
        "edge_daemon.magnifier",
        "edge_daemon.portrait",
    ]
    del model.metadata_props[:]
    onnx.save(model, "bare.onnx")
    assert "Write bare.json" in refusal("build", "bare.onnx")
