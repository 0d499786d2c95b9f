PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint notebook benchmark docs

demo: $(VENV)/.has-base
	@$(BIN)/ssescope demo

test: $(VENV)/.has-test
	$(BIN)/pytest

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebook: $(VENV)/.has-notebook
	$(BIN)/jupyter lab notebooks

benchmark: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks

docs: $(VENV)/.has-test
	$(BIN)/python scripts/write_rules_page.py
	$(BIN)/python scripts/write_columns.py

$(VENV)/.has-base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.has-%: $(VENV)/.has-base
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
