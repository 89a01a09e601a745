# ONNX Runtime and the RealSense SDK have no build for Python 3.15 yet.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
VENV ?= .venv
BIN := $(VENV)/bin
# For `make install`
EXTRAS ?= monitor,prometheus,sparkplug
DESTDIR ?=
# For `make test-hardware`
SENSOR ?= kinect2
CONFIG ?=

.PHONY: demo test lint test-hardware test-arm test-home-assistant reference models install uninstall

demo: $(VENV)/demo.ready
	$(BIN)/edge-daemon demo

test: $(VENV)/dev.ready
	tests/tools.sh $(BIN)/python
	$(BIN)/pytest -n 2 $(TESTS)

lint: $(VENV)/dev.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-hardware: $(VENV)/demo.ready
	$(BIN)/pip install -q pytest hypothesis
	tests/tools.sh $(BIN)/python mosquitto
	SENSOR=$(SENSOR) CONFIG=$(abspath $(CONFIG)) $(BIN)/pytest -m hardware -s tests/test_hardware.py

test-arm: $(VENV)/demo.ready
	tests/arm/run.sh $(BIN)/python

test-home-assistant: $(VENV)/dev.ready
	tests/tools.sh $(BIN)/python home_assistant
	$(BIN)/pytest -m home_assistant tests/interop

reference: $(VENV)/dev.ready
	$(BIN)/python -m tests.reference

models: $(VENV)/dev.ready
	$(BIN)/edge-daemon train compact
	$(BIN)/edge-daemon train pd3net
	$(BIN)/edge-daemon train odds_low
	$(BIN)/edge-daemon prune runs/odds_low/odds_low.onnx
	cp $(addprefix runs/,$(addsuffix /*.onnx,compact pd3net odds_low odds_high)) engines/

install:
	PYTHON=$(PYTHON) EXTRAS=$(EXTRAS) DESTDIR=$(DESTDIR) systemd/install.sh install

uninstall:
	DESTDIR=$(DESTDIR) systemd/install.sh uninstall

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/demo.ready: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[demo]'
	touch $@

$(VENV)/dev.ready: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
