#!/usr/bin/env bash
# Run by `make install` and `make uninstall`. With DESTDIR set, the running system is left alone.
set -euo pipefail
cd "$(dirname "$0")/.."
root=${DESTDIR:-}
home=$root/opt/edge-daemon
units=$root/etc/systemd/system
rules=$root/etc/udev/rules.d/60-edge-daemon.rules
config=$root/etc/edge-daemon
umask 022

fail() { echo "$1" >&2; exit 2; }
live() { [ -z "$root" ] && [ -d /run/systemd/system ]; }
suits() { "$1" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 15))' 2>/dev/null; }

make_python() {
    "$home/bin/python" -m pip --version >/dev/null 2>&1 && return
    if suits "${PYTHON:-python3}"; then
        # The unit hides home folders, so an interpreter in one could not start.
        case $root$("${PYTHON:-python3}" -c 'import os, sys; print(os.path.realpath(sys.executable))') in
            /home/* | /root/*) fail "${PYTHON:-python3} lies in a home folder. Give PYTHON=/usr/bin/python3" ;;
        esac
        "${PYTHON:-python3}" -m venv --clear "$home"
    elif command -v micromamba >/dev/null; then
        micromamba create -y -q --always-copy -p "$home" --override-channels -c conda-forge python=3.14 pip
    else
        fail "This system's Python is not from 3.10 to 3.14. Put micromamba in /usr/local/bin, or give PYTHON=/path/to/python3"
    fi
}

make_user() {
    local prefix=()
    if [ -n "$root" ]; then
        prefix=(--prefix "$root")
        touch "$root/etc/passwd" "$root/etc/group"
    fi
    grep -q '^edge-daemon:' "$root/etc/passwd" ||
        useradd "${prefix[@]}" --system --user-group --no-create-home --home-dir /var/lib/edge-daemon \
            --shell /usr/sbin/nologin edge-daemon
    grep -q '^video:' "$root/etc/group" || groupadd "${prefix[@]}" --system video
    usermod "${prefix[@]}" --append --groups video edge-daemon
}

install_all() {
    make_python
    "$home/bin/python" -m pip install -q ".${EXTRAS:+[$EXTRAS]}"
    mkdir -p "$units" "$config" "$(dirname "$rules")" "$root/usr/local/bin" "$root/var/lib/edge-daemon"
    ln -sf /opt/edge-daemon/bin/edge-daemon "$root/usr/local/bin/edge-daemon"
    make_user
    [ -e "$config/edge-daemon.toml" ] || install -m 640 systemd/edge-daemon.toml "$config/"
    # The daemon's user owns its configuration so that --setup can save. The service itself sees /etc read-only.
    chown "$(awk -F: '$1 == "edge-daemon" { print $3 ":" $4 }' "$root/etc/passwd")" \
        "$config" "$config/edge-daemon.toml" "$root/var/lib/edge-daemon"
    install -m 644 systemd/60-edge-daemon.rules "$rules"
    install -m 644 systemd/edge-daemon.service "$units/"
    sed -e 's|/edge-daemon.toml|/%i.toml|' \
        -e 's|^Description=.*|& %i|' -e '/^ExecStart/a Environment=EDGE_DAEMON_DEVICE_ID=%i' \
        systemd/edge-daemon.service >"$units/edge-daemon@.service"
    if live; then
        udevadm control --reload && udevadm trigger --subsystem-match=usb
        systemctl daemon-reload
        systemctl try-restart 'edge-daemon*.service'
    fi
    echo "Installed. Edit /etc/edge-daemon/edge-daemon.toml, then: sudo systemctl enable --now edge-daemon"
}

uninstall_all() {
    ! live || systemctl stop 'edge-daemon*.service'
    rm -rf "$home" "$rules" "$root/usr/local/bin/edge-daemon" "$units"/edge-daemon{,@}.service \
        "$units"/multi-user.target.wants/edge-daemon{,@*}.service
    ! live || systemctl daemon-reload
    echo "Removed. The user, /etc/edge-daemon and /var/lib/edge-daemon are kept."
}

[ "$(id -u)" = 0 ] || fail "This needs root: sudo make $1"
"$1_all"
