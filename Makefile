PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: setup torch demo test test-slow test-lowest test-newest lint benchmarks

setup: .venv/installed

.venv/installed: envs/requirements.lock pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r envs/requirements.lock -e .
	touch $@

# Left out of the lock, because the right build depends on the machine.
torch: setup
	$(BIN)/uv pip install --quiet --python $(BIN)/python torch==2.16.0

demo: setup
	$(BIN)/snakemake --cores all --quiet rules

test: setup
	$(BIN)/pytest -q -n auto --dist worksteal -m 'not slow'

test-slow: setup
	$(BIN)/pytest -q -n auto --dist worksteal -m slow

# All tests with the oldest and the newest libraries that pyproject.toml allows, each in an environment of its own.
test-lowest: RESOLUTION = lowest-direct
test-newest: RESOLUTION = highest
test-lowest test-newest: test-%: setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-$*
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-$* --resolution $(RESOLUTION) -e '.[cluster]'
	$(BIN)/uv pip install --quiet --python .venv-$* -e '.[dev]'
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-$*/kernels .venv-$*/bin/pytest -q -n auto --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

benchmarks: setup
	$(BIN)/python benchmarks/run.py
