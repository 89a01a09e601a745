#!/usr/bin/env bash
# Runs compact on emulated CPUs of a TX1 (Cortex-A57) and a TK1 (Cortex-A15), and compares with this machine.
# Needs root, Debian's qemu-user-static and debootstrap, and micromamba. Usage: run.sh PYTHON
set -euo pipefail
cd "$(dirname "$0")/../.."
export ORT_DISABLE_TELEMETRY=1
python=$1 tools=$PWD/.tools work=$PWD/.tools/arm-job
mkdir -p "$work"
cp engines/compact*.onnx tests/arm/infer.py "$work"
"$python" -m tests.arm.compare prepare "$work"

describe_cpu() {  # ROOT FEATURES ARCHITECTURE PART. ONNX Runtime reads these files, and crashes on this machine's
    mkdir -p "$1/proc" "$1/sys/devices/system/cpu"
    printf 'processor\t: 0\nFeatures\t: %s\nCPU implementer\t: 0x41\nCPU architecture: %s\nCPU variant\t: 0x1\nCPU part\t: %s\nCPU revision\t: 1\n' \
        "${@:2}" >"$1/proc/cpuinfo"
    echo 0 | tee "$1"/sys/devices/system/cpu/{possible,present} >/dev/null
}

sysroot=$tools/aarch64/aarch64-conda-linux-gnu/sysroot
if [ ! -d "$tools/aarch64/wheels" ]; then
    micromamba create -y -q -p "$tools/aarch64" --platform linux-aarch64 --override-channels -c conda-forge \
        python=3.14 libstdcxx sysroot_linux-aarch64=2.28 >/dev/null 2>&1 || [ -x "$tools/aarch64/bin/python3.14" ]
    "$python" -m pip install -q --target "$tools/aarch64/wheels" --python-version 3.14 --only-binary :all: --no-deps \
        --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 onnxruntime numpy
fi
describe_cpu "$sysroot" "fp asimd evtstrm aes pmull sha1 sha2 crc32" 8 0xd07
PYTHONPATH=$tools/aarch64/wheels qemu-aarch64-static -cpu cortex-a57 -E "LD_LIBRARY_PATH=$tools/aarch64/lib" \
    -L "$sysroot" "$tools/aarch64/bin/python3.14" "$work/infer.py" aarch64
"$python" -m tests.arm.compare aarch64 "$work"

armhf=$tools/armhf
if [ ! -e "$armhf/ready" ]; then
    debootstrap --foreign --arch=armhf --variant=minbase --include=python3-onnxruntime,python3-numpy,libre2-11,libblas3,liblapack3 trixie "$armhf" >/dev/null
    for package in "$armhf"/var/cache/apt/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$armhf"
    done
    [ ! -L "$armhf/proc" ] || rm "$armhf/proc"
    describe_cpu "$armhf" "half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt" 7 0xc0f
    cp "$(command -v qemu-arm-static)" "$armhf/"
    touch "$armhf/ready"
fi
cp -r "$work" "$armhf/"
libraries=/usr/lib/arm-linux-gnueabihf
chroot "$armhf" /qemu-arm-static -cpu cortex-a15 -E "LD_LIBRARY_PATH=$libraries/blas:$libraries/lapack" \
    /usr/bin/python3 /arm-job/infer.py armhf 2> >(grep -v -e 'Schema error' -e '^$' >&2)
cp -r "$armhf"/arm-job/. "$work"
"$python" -m tests.arm.compare armhf "$work"
