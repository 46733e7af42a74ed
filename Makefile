PYTHON ?= python3
BIN := .venv/bin
# Lints and formats the explorer. It needs npx from Node.js 26, and has no dependency but its own binary.
BIOME := npx --yes @biomejs/biome@2.6.13

.PHONY: run test test-slow lint check-wheel bench lock

run: .venv/runtime.installed
	$(BIN)/levy-api $(ARGS)

test: .venv/dev.installed
	$(BIN)/pytest -q -n 2 -m "not slow" $(ARGS)

test-slow: .venv/dev.installed
	$(BIN)/pytest -q -n 2 -m slow $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci

check-wheel: .venv/dev.installed
	$(BIN)/python -m tests.support.check_wheel

bench: .venv/dev.installed
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv. The pins hold for every platform.
COMPILE := uv pip compile --quiet --universal --python-version 3.15 --no-header --no-annotate --upgrade pyproject.toml
lock:
	$(COMPILE) -o requirements/runtime.txt
	$(COMPILE) --extra dev -c requirements/runtime.txt -o requirements/dev.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps -r $<
	$(BIN)/python -m pip install --quiet --no-deps -e .
	touch $@
