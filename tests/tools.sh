#!/usr/bin/env bash
# Installs the real programs that the tests run against: tools.sh PYTHON [TOOL...]
# System packages come from apt; the rest go into .tools. Outside CI, tests whose tool is missing are skipped.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
shift
PATH=$PATH:/usr/sbin
mkdir -p .tools

need() {  # PROGRAM PACKAGE...
    command -v "$1" >/dev/null && return
    local sudo=""
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${@:2}" >/dev/null
}

conda_forge() {  # NAME PACKAGE...
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) || { echo "$1 needs micromamba" >&2; return 1; }
    "$conda" create -y -q -p "$PWD/.tools/$1" --override-channels -c conda-forge "${@:2}" >/dev/null
}

get_mosquitto() {
    if command -v apt-get >/dev/null; then
        need mosquitto mosquitto
        need mosquitto_sub mosquitto-clients
    elif ! command -v mosquitto >/dev/null; then
        [ -d .tools/mosquitto ] || conda_forge mosquitto mosquitto
    fi
}

get_system() {
    need lsusb usbutils libusb-1.0-0
    need chromium chromium fonts-dejavu-core
    need systemd-analyze systemd
    need cc gcc
}

get_python36() {
    .tools/python3.6/bin/python -c "import onnxruntime" 2>/dev/null && return
    conda_forge python3.6 python=3.6 numpy pip && .tools/python3.6/bin/python -m pip install -q onnxruntime
}

get_python310() {  # JetPack 6 has it, and NVIDIA's older bindings need it
    [ -d .tools/python3.10 ] || conda_forge python3.10 python=3.10 pip || return
    .tools/python3.10/bin/python -m pip install -q -e .
}

get_tensorrt() {
    for pin in tensorrt-bindings==8.6.1 tensorrt-cu12-bindings==10.3.0 tensorrt-cu12-bindings==11.5.0.63; do
        [ -d ".tools/tensorrt-${pin#*==}" ] ||
            "$python" -m pip install -q --no-deps --python-version 3.10 --target ".tools/tensorrt-${pin#*==}" "$pin"
    done
}

get_sparkplug() {
    [ -d .tools/node_modules/sparkplug-payload ] || npm install --silent --prefix .tools sparkplug-payload@1.0.3
}

get_home_assistant() {
    .tools/home-assistant/bin/python -c "import homeassistant" 2>/dev/null && return
    conda_forge home-assistant python=3.14 pip
    .tools/home-assistant/bin/python -m pip install -q homeassistant==2026.12.4 paho-mqtt
}

if [ $# = 0 ]; then
    get_mosquitto
    for tool in system python36 python310 tensorrt sparkplug; do
        "get_$tool" || [ -z "${CI:-}" ]
    done
fi
for tool in "$@"; do
    "get_$tool"
done
