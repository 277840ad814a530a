PYTHON ?= python3
BIN := .venv/bin
# Compiling every dependency would double the time to install.
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
DEMO_BUNDLES := serving/ecgscreen_serving/demo_bundles

.PHONY: demo install lint test up down bench chaos scale closed-loop stand-in sizes outcomes demo-models schemas

demo: .venv/.base
	@rm -rf build/demo
	$(BIN)/ecgscreen simulate --out build/demo --end 2026-03-09 --timezone UTC
	$(BIN)/ecgscreen screen build/demo/ecgs --labs build/demo/labs.csv \
	    --patients build/demo/patients.csv --demo --timezone UTC --out build/demo/results
	$(BIN)/ecgscreen report build/demo/results

install: .venv/.all

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest

up: .venv/.base
	$(BIN)/ecgscreen stack up

down: .venv/.base
	$(BIN)/ecgscreen stack down

bench: .venv/.all
	$(BIN)/python -m benchmarks

chaos: .venv/.all
	$(BIN)/python -m tests.chaos

scale: .venv/.all
	$(BIN)/python -m benchmarks.scale

closed-loop: .venv/.all
	$(BIN)/python -m benchmarks.closed_loop

stand-in: .venv/.all
	$(BIN)/python -m benchmarks.stand_in

sizes: .venv/.all
	$(BIN)/python -m benchmarks.sizes

outcomes: .venv/.all
	$(BIN)/python -m benchmarks.outcomes

demo-models: .venv/.all
	rm -rf build/demo-models
	$(BIN)/python -m ecgscreen_training.demo build/demo-models
	rm -rf $(DEMO_BUNDLES)
	mv build/demo-models $(DEMO_BUNDLES)

schemas: .venv/.base
	$(BIN)/python -m ecgscreen.events.schemas docs/schemas

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv"
	$(PIP_INSTALL) --editable .
	@touch $@

.venv/.all: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv with every extra; torch is about 3 GB"
	$(PIP_INSTALL) --editable '.[train,bench,dev]'
	@# The tests start hundreds of processes. Some packages ship files that do not compile.
	@$(BIN)/python -m compileall -qq -j 0 .venv/lib || true
	@touch $@ .venv/.base
