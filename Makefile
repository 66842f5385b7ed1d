PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup torch demo test lint benchmarks

setup: .venv/installed

.venv/installed: envs/requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r envs/requirements.lock -e .
	touch $@

# Left out of the lock, because the right build depends on the machine.
torch: setup
	$(BIN)/pip install --quiet torch==2.13.0

demo: setup
	$(BIN)/snakemake --cores all --quiet rules

test: setup
	$(BIN)/pytest -q -n auto --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

benchmarks: setup
	$(BIN)/python benchmarks/run.py
