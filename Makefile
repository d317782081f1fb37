PYTHON ?= python3
PYTHON312 ?= $(shell python3.12 -c '' 2>/dev/null && echo python3.12)
BIN = .venv/bin

.PHONY: book fill headline test lab bench lint setup

book: setup
	$(BIN)/jupyter-book build . $(BOOK_OPTIONS)

# The README's figure, and its numbers, by which a test knows when it is stale
headline: book
	cp _build/executed/results/overview-summary.png book/static/summary.png
	cp _build/executed/results/overview-summary.csv book/static/summary.csv

# After a metric is added or runs are stored, this spares each load of data/ the work
fill: setup
	$(BIN)/python data/fill.py

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lab: setup
	$(BIN)/jupyter lab --config=book/jupyter_lab_config.py

bench: setup .venv-peers/installed $(if $(PYTHON312),.venv-peers/diffract/installed)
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

# Diffract needs Python 3.12 and an older powerlaw. Its taichi extra compiles the fits.
.venv-peers/diffract/installed:
	$(PYTHON312) -m venv .venv-peers/diffract
	.venv-peers/diffract/bin/pip install --quiet "diffract-core[taichi]==0.3.1"
	touch $@
