PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo install test

demo: install
	$(BIN)/python run.py

install: $(VENV)/.installed

test: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

$(VENV)/.installed: requirements.txt .python-version
	$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -V | grep -qF ' $(PYTHON_VERSION).' || { echo "$(VENV) must have Python $(PYTHON_VERSION). Delete it, and give make PYTHON=that interpreter."; exit 1; }
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed pyproject.toml
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
