PYTHON ?= python3
VENV ?= .venv
TRAINERS_VENV ?= .venv-trainers
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check
PINNED = --no-deps -r requirements.lock --editable .
DEMO = examples/lab
# The tests start many processes, each of which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo ui test lint lint-python package bench faults firefox fuzz trainers lock

setup: $(VENV)/installed

# uv installs the pinned packages many times faster, but only pip reads every kind of mirror setting.
$(VENV)/installed: pyproject.toml requirements.lock
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python $(PINNED) || $(PIP) $(PINNED)
	touch $@

demo: setup
	$(BIN)/epochal ingest --dagster $(DEMO)

ui: setup
	$(BIN)/epochal ui $(DEMO)

# Planning queries is a third of the tests' work, and glibc's default allocator slows it by an eighth.
test: export GLIBC_TUNABLES = glibc.malloc.tcache_count=2000:glibc.malloc.mxfast=0:glibc.malloc.trim_threshold=134217728:glibc.malloc.mmap_threshold=33554432:glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216
test: setup
	$(BIN)/pytest --quiet --numprocesses 3 $(TESTS)

lint: lint-python
	$(BIN)/sqlfluff lint --processes 2 sql

lint-python: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

package: setup
	$(BIN)/pytest --quiet tests/compatibility/installed.py

firefox: setup
	$(BIN)/pytest --quiet tests/report/firefox.py

fuzz: setup
	$(BIN)/python -m tests.fuzz --rounds 50
	EPOCHAL_LAB_SEEDS=10 $(BIN)/pytest --quiet tests/refresh/test_random_labs.py

bench: setup
	$(BIN)/python -m benchmarks $(BENCHMARKS)

faults: setup
	$(BIN)/python -m tests.faults --kills 200

trainers: $(TRAINERS_VENV)/installed
	$(TRAINERS_VENV)/bin/pytest --quiet tests/trainers/agreement.py $(TESTS)

$(TRAINERS_VENV)/installed: pyproject.toml
	test -x $(TRAINERS_VENV)/bin/python || $(PYTHON) -m venv $(TRAINERS_VENV)
	$(TRAINERS_VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable . \
		torch==2.13.0 transformers accelerate lightning tensorboard pytest
	touch $@

lock: setup
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate --output-file requirements.lock pyproject.toml
