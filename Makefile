PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test lint wheel-check constraints

demo: $(BIN)/referee  ## Set everything up and run a real series
	@$(BIN)/referee demo

install: .venv/developer  ## The product and its development tools, in .venv

test: install  ## Tests that need a tool skip without it; .ci/run installs them all
	$(BIN)/pytest -n 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check: install  ## Install the built wheel elsewhere and run the demo from it
	$(BIN)/python .ci/check_wheel.py

constraints: install  ## Pin what is installed now
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/referee: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/developer: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
