PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
EXAMPLE := --configfile config/config.yaml config/additions/annoy.yaml

.PHONY: run test lint bench gpu setup

run: $(READY)  ## Run the example, or a config: make run ARGS="--configfile config/ewt.yaml"
	$(BIN)/conceptgrid run $(or $(ARGS),$(EXAMPLE))

test: $(READY)
	$(BIN)/python -m compileall -q workflow/conceptgrid
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile workflow
	.ci/lint-web
	$(BIN)/snakemake --lint --dry-run

BENCHMARKS ?= extraction clustering probes reading extraction_memory explorer word_probe interventions large_models kills ownership engine overhead limits libraries blocks large_dictionaries many_concepts changes differences_speed contrasts serve writers concept_list

bench: $(READY)  ## All benchmarks, or some: make bench BENCHMARKS=clustering
	for name in $(BENCHMARKS); do $(BIN)/python -m tests.benchmarks.$$name $(ARGS) || exit; done

gpu: $(READY)  ## Check and measure every GPU path, within 10 minutes
	$(BIN)/python -m tests.devices $(ARGS)

setup: $(READY)

$(READY): pyproject.toml envs/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "conceptgrid needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q workflow/conceptgrid
	touch $@
