BIN := .venv/bin

LOWEST := output/lowest

QUICK := 1

.PHONY: demo test lowest scripts lint docs numbers notebooks

demo: .venv/installed
	$(BIN)/python models/demo.py

test: .venv/installed
	$(BIN)/python -m pytest -q -n 2 -m "not scripts"

# The tests, on the lowest version that pyproject.toml allows of each dependency.
lowest: $(LOWEST)/installed
	$(LOWEST)/bin/python -m pytest -q -n 2 -m "not scripts"

scripts: .venv/installed
	$(BIN)/python -m pytest -q -n 2 -m scripts

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning docs output/site

# Runs the manual's examples at full size, and compares the numbers that it prints beside them.
numbers: .venv/installed
	$(BIN)/python docs/check_numbers.py $(PAGES)

notebooks: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" PMEMB_QUICK=$(QUICK) TQDM_DISABLE=1 jupyter-execute $(if $(QUICK),,--inplace) notebooks/*.ipynb

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(LOWEST)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv graphviz hypothesis pytest pytest-xdist
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[all]"
	touch $@

$(BIN)/python:
	@for python in python3.12 python3.13 python3; do \
	    if $$python -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then \
	        $$python -m venv .venv && exit; rm -rf .venv; \
	    fi; \
	done; \
	if command -v uv >/dev/null; then uv venv --seed --python 3.12 .venv; \
	else echo "pmemb needs Python 3.12 or newer with venv: install it, or install uv." >&2; exit 1; fi
