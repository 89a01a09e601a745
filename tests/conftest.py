import os
import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from tests.parts import COMMAND, STAND_INS, Gpu, Kinect, Mosquitto, Subscriber, clip_frames

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("EDGE_DAEMON_") or name == "NOTIFY_SOCKET"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")  # a daemon under test has to set it by itself
    # Tests run side by side, so threads that spin while they wait would starve those that have work.
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    monkeypatch.setenv("OPENBLAS_THREAD_TIMEOUT", "4")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def idle_broker(tmp_path, stack):
    broker = Mosquitto(tmp_path)
    stack.callback(broker.stop)
    return broker


@pytest.fixture
def broker(idle_broker):
    return idle_broker.start()


@pytest.fixture
def subscribe(idle_broker, stack):
    return lambda *arguments, **options: stack.enter_context(
        closing(Subscriber(idle_broker.port, *arguments, **options))
    )


@pytest.fixture
def launch(tmp_path, stack):
    """Starts the command in the background. Its standard error is in `.log`."""
    processes = []

    def start(*arguments):
        log = tmp_path / f"log{len(processes)}.txt"
        with log.open("w") as errors:
            process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors)
        process.log = log
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()
        assert "Traceback" not in process.log.read_text(), process.log.read_text()


def _plug_in(device, name, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(STAND_INS / name), prepend=":")
    for variable, value in device.environment.items():
        monkeypatch.setenv(variable, value)
    return device


@pytest.fixture(scope="session")
def kinect_frames():
    return clip_frames((512, 424))


@pytest.fixture
def kinect(tmp_path, monkeypatch, kinect_frames):
    """Sees one person go in, over and over."""
    kinect = _plug_in(Kinect(tmp_path / "kinect"), "kinect2", monkeypatch)
    monkeypatch.setenv("KINECT_STAND_IN_FPS", "10")
    kinect.show(kinect_frames[:35])
    return kinect


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    return _plug_in(Gpu(tmp_path / "gpu"), "tensorrt", monkeypatch)


@pytest.fixture
def page():
    from playwright.sync_api import expect, sync_playwright  # boards run the hardware tests without it

    expect.set_options(timeout=60_000)
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
        yield page
        assert not problems
