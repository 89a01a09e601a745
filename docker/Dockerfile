# The CPU image. From the checkout's root: docker build -f docker/Dockerfile -t edge-daemon .
FROM python:3.14-slim-trixie
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends libusb-1.0-0 libudev1 && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN python3 -m venv /opt/edge-daemon && /source/docker/install.sh realsense
# By name, so that it has the group video.
# hadolint ignore=DL3066
USER edge-daemon
ENV EDGE_DAEMON_STATE_DIR=/data/state EDGE_DAEMON_CACHE_DIR=/data/cache
VOLUME /data
ENTRYPOINT ["/opt/edge-daemon/bin/edge-daemon"]
