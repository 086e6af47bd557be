PYTHON ?= $(shell python3.14 -c '' 2>/dev/null && echo python3.14 || echo python3)
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/pip install --quiet --only-binary :all: --constraint constraints.txt
CHECK_VERSION = import sys; sys.exit(sys.version_info[:2] != (3, 14) and \
	"make needs Python 3.14 (make PYTHON=/path/to/python3.14), not %d.%d: clevercsv and numkong " \
	"have no wheels for 3.15. There, pip install . compiles them, in some minutes." \
	% sys.version_info[:2])

.PHONY: demo test wheel-test

demo: $(VENV)/.base
	$(BIN)/python examples/docstrings.py demo
	$(BIN)/textweave train demo/train.csv -o demo/model
	$(BIN)/textweave evaluate demo/model demo/test.csv
	$(BIN)/textweave predict demo/model demo/test.csv -o demo/predictions.csv
	$(BIN)/textweave report demo/model demo/test.csv -o demo/report.html

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --dist loadgroup

wheel-test: $(VENV)/.base
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	PYTHON=$(PYTHON) tests/check_install.sh dist/*.whl "$(EXTRAS)"

$(VENV)/.base: pyproject.toml constraints.txt
	@$(PYTHON) -c '$(CHECK_VERSION)'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(INSTALL) --editable ".[dev]"
	touch $@
