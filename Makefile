PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test test-slow lint wheel-check constraints test-agents test-model test-workers test-pool test-ui test-kills test-toolchains test-examples

demo: $(BIN)/referee  ## Set everything up and run a real series
	@$(BIN)/referee demo

install: .venv/developer  ## The product and its development tools, in .venv

test: install  ## Tests that need a tool skip without it; .ci/run installs them all
	$(BIN)/pytest -n 3 --dist worksteal -m 'not slow'

test-slow: install
	$(BIN)/pytest -n 2 -m slow

# Slow tests against real third-party programs. docs/architecture.md says what each needs.
test-agents: install
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/pytest tests/live/test_real_agents.py'

test-workers test-pool test-ui test-kills: install
	$(BIN)/pytest -s tests/live/$(subst -,_,$@).py

test-model test-toolchains: install
	$(BIN)/pytest -s tests/live/$(subst -,_real_,$@).py

test-examples: install
	$(BIN)/pytest -s tests/live/test_examples_live.py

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
