PYTHON ?= python3
BIN = .venv/bin

.PHONY: book test lab bench lint setup

book: setup
	$(BIN)/jupyter-book build . $(BOOK_OPTIONS)

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lab: setup
	$(BIN)/jupyter lab notebooks

bench: setup .venv-peers/installed
	$(BIN)/python tests/benchmarks/run.py $(BENCHMARKS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv-peers/installed: tests/benchmarks/peers.txt constraints.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --constraint constraints.txt --requirement $<
	touch $@
