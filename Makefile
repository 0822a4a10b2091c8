PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
CHECK_VERSION := -c 'import sys; sys.exit(sys.version_info < (3, 15))'

.PHONY: install demo demo-kafka test lint

install: $(INSTALLED)

# Recreates a .venv that is missing, or whose interpreter is too old or gone.
ifneq ($(shell test -x $(BIN)/pip && $(BIN)/python $(CHECK_VERSION) 2>/dev/null && echo ok),ok)
.PHONY: venv
$(INSTALLED): venv
venv:
	@$(PYTHON) $(CHECK_VERSION) || { \
		echo "hubbub needs Python 3.15 or later, but $(PYTHON) is $$($(PYTHON) --version 2>&1)." \
			"Name another: make PYTHON=python3.15" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv
endif

$(INSTALLED): pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -q models simulator streams
	touch $@

demo: install
	$(BIN)/hubbub demo $(ARGS)

demo-kafka: install
	deploy/demo-kafka $(ARGS)

test: install
	$(BIN)/pytest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
