PYTHON ?= python3
BIN := .venv/bin
LAYERS := models stream trainer cli

# uv writes no bytecode, so without Python's own every command would compile its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install run test lint format settings constraints clean

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' Makefile

install: .venv/compiled ## Build .venv, with the trainer and the tools for tests

run: install ## Run the pipeline on a demo stream, or on ARGS="FILE --until-done"
	@exec $(BIN)/moodwire up $(ARGS)

test: install ## Run the tests on real Kafka and Redis, or some with ARGS="-k feed"
	$(BIN)/python -m pytest $(ARGS)

lint: install ## Check style, types, and that imports point one way
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# mypy finds a package by its folder, and the four layers install under one that the tree lacks.
	@mkdir -p build/types/moodwire
	@for layer in $(LAYERS); do ln -sfn ../../../$$layer build/types/moodwire/$$layer; done
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p moodwire
	$(BIN)/python -m pytest -q tests/test_layers.py

format: install ## Format the code, and fix what ruff can
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

settings: install ## Write the tables of docs/settings.md from the code
	$(BIN)/python tests/cli/test_settings.py

constraints: $(BIN)/uv ## Pin what pyproject.toml needs; ARGS=--upgrade takes the newest
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate pyproject.toml -o constraints.txt $(ARGS)

clean: ## Remove .venv and build products
	rm -rf .venv build dist *.egg-info .hypothesis .pytest_cache .ruff_cache

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Moodwire needs Python 3.11 or later. Name one: make PYTHON=python3.12' >&2; exit 1; }
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check uv >&2

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	@$(BIN)/uv pip install --python $(BIN)/python --constraints constraints.txt --editable '.[dev]' >&2
	@touch $@

.venv/compiled: .venv/installed $(wildcard models/*.py models/members/*.py)
	@echo 'Compiling the scoring kernels, unless they are cached' >&2
	@# Python compiles the pipeline's libraries meanwhile, on another core.
	@$(BIN)/python -P -c 'import moodwire.cli.up, moodwire.stream.worker' & \
		$(BIN)/moodwire score --text hello >/dev/null && wait $$!
	@touch $@
