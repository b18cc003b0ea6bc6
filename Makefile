PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check benchmark

demo: .venv/installed
	$(BIN)/sarfocus demo

test: .venv/installed-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4

check: .venv/installed-check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python .ci/compile_kernels.py

benchmark: .venv/installed-benchmark
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
