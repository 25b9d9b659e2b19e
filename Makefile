PYTHON ?= python3
BIN := .venv/bin
# A pytest marker expression. `make test MARKERS=` includes the slow tests.
MARKERS ?= not slow

.PHONY: demo test docs bench

demo: .venv/installed
	$(BIN)/cnvstat demo --out demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --cov -m "$(MARKERS)" $(ARGS)

docs: .venv/installed-dev
	$(BIN)/python -m mkdocs build

bench: .venv/installed-dev
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
