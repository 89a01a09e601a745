import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edge_daemon.bundled import DEMO_CLIP
from edge_daemon.checks import machine
from edge_daemon.config.settings import Settings, load
from tests.parts import DOOR, ROOT, cli, free_port, printed, tool

# Every one of these is in systemd 237, which JetPack 4 has.
KEYS_IN_237 = """Description After StartLimitIntervalSec Type ExecStart Environment StateDirectory Restart
RestartSec WatchdogSec TimeoutStopSec KillMode User SupplementaryGroups UMask CapabilityBoundingSet NoNewPrivileges
LimitCORE ProtectSystem ProtectHome PrivateTmp ProtectControlGroups ProtectKernelModules ProtectKernelTunables
LockPersonality RestrictNamespaces RestrictRealtime RemoveIPC RestrictAddressFamilies SystemCallArchitectures
SystemCallErrorNumber SystemCallFilter WantedBy"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("systemd-analyze"), reason="needs root and systemd-analyze")
def test_install_works_twice_passes_systemds_checks_and_uninstall_keeps_the_data(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_COMPILE", "false")  # it would take longer than all the rest
    root = tmp_path / "root"
    make = ["make", "-C", ROOT, f"DESTDIR={root}", f"PYTHON={sys.executable}"]
    run(*make, "install")
    config = root / "etc/edge-daemon/edge-daemon.toml"
    config.write_text(DOOR)
    run(ROOT / "docker/install.sh", env=os.environ | {"DESTDIR": str(root)})  # installs again, as the images do
    assert config.read_text() == DOOR
    assert (root / "etc/passwd").read_text().count("\n") == 1
    assert '"crossing"' in run(
        root / "opt/edge-daemon/bin/edge-daemon",
        "--sensor",
        DEMO_CLIP,
        "--fast",
        "--broker",
        "stdout",
        "--config",
        config,
    )

    for unit in (root / "etc/systemd/system").iterdir():
        assert set(re.findall(r"^(\w+)=", unit.read_text(), re.M)) <= set(KEYS_IN_237.split())
        here = tmp_path / unit.name.replace("@", "@east")
        here.write_text(unit.read_text().replace("=/opt", f"={root}/opt"))
        run("systemd-analyze", "verify", "--recursive-errors=no", here)
        run("systemd-analyze", "security", "--offline=true", "--threshold=35", here)

    run(*make, "uninstall")
    assert config.exists()
    assert not (root / "opt/edge-daemon").exists()
    assert not list((root / "etc/systemd/system").iterdir())


def test_the_oldest_python_counts_as_this_one_does():
    arguments = ["--sensor", DEMO_CLIP, "--config", DEMO_CLIP / "site.toml", "--broker", "stdout", "--fast"]
    on_oldest = [tool("python3.10/bin/python"), "-m", "edge_daemon", *arguments]
    runs = subprocess.run(on_oldest, stdout=subprocess.PIPE, text=True, check=True), cli(*arguments)
    oldest, current = ([event["direction"] for event in printed(done, "events")] for done in runs)
    assert oldest == current != []


def test_the_example_configuration_is_valid_with_every_option_switched_on():
    Path("password").touch()
    text = re.sub(r"^#(?=\S)", "", (ROOT / "systemd/edge-daemon.toml").read_text(), flags=re.M)
    Path("site.toml").write_text(text.replace("/etc/edge-daemon/password", "password"))
    assert load(Settings, Path("site.toml")).rules[0].limit == 12


def test_the_dockerfiles_pass_hadolint():
    assert run(Path(sys.executable).with_name("hadolint"), *(ROOT / "docker").glob("Dockerfile*")) == ""


def test_doctor_passes_a_good_setup(broker):
    report = cli("doctor", "--sensor", DEMO_CLIP, "--config", DEMO_CLIP / "site.toml", "--broker", broker.url).stdout
    assert {"settings", "board", "model", "state_dir", "view", "broker"} <= set(re.findall(r"^ok +(\w+)", report, re.M))


def test_doctor_names_each_failure():
    Path("file").touch()
    arguments = ["--sensor", "kinect2", "--engine", "no.trt", "--state-dir", "file/state"]
    report = cli("doctor", *arguments, "--broker", f"mqtt://127.0.0.1:{free_port()}", status=1).stdout
    assert set(re.findall(r"^FAIL (\w+)", report, re.M)) >= {"kinect2", "tensorrt", "model", "state_dir", "broker"}


@pytest.mark.parametrize(
    ("speed", "node", "text"), [(480, True, "USB 3 port"), (5000, False, "udev"), (5000, True, "may open")]
)
def test_doctor_reads_usb_speed_and_permissions(tmp_path, speed, node, text):
    for folder in ("sys/2-1", "dev/002"):
        Path(folder).mkdir(parents=True)
    for name, value in {"idVendor": "045e", "idProduct": "02c4", "speed": speed, "busnum": 2, "devnum": 7}.items():
        Path("sys/2-1", name).write_text(f"{value}\n")
    if node:
        Path("dev/002/007").touch()
    (finding,) = machine.usb("kinect2", tmp_path / "sys", tmp_path / "dev")
    assert text in finding.text


def test_doctor_names_the_jetpack():
    Path("release").write_text("# R32 (release), REVISION: 7.6, GCID: 38171779, BOARD: t210ref, EABI: aarch64\n")
    assert next(machine.board(Path("release"))).text.startswith("JetPack 4 (L4T 32.7.6)")
