PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --only-binary :all: --constraint constraints.txt
# The tests wait a good deal, so there are two workers for each core.
PYTEST = $(BIN)/pytest -n $$((2 * $$(nproc))) --dist worksteal $(ARGS)

.PHONY: install demo test test-all lint bench-tools constraints clean

install: $(VENV)/.has-crawlerd

demo: install
	$(BIN)/crawlerd demo
	@echo "To have the crawlerd command in this shell: . $(BIN)/activate"

test: $(VENV)/.has-test
	$(PYTEST) -m 'not slow'

# The slow tests skip where a browser, a wiki, Ray, a server or the model is missing. .ci/run installs them all.
test-all: test $(VENV)/.has-test-all
	$(PYTEST) -m slow

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A user's pip compiles every module. Here it has left out the editable install, and what `make test` installed.
bench-tools: $(VENV)/.has-bench
	$(BIN)/python -m compileall -q crawlerd benchmarks
	-$(BIN)/python -m compileall -qq $(VENV)/lib

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "crawlerd needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-crawlerd: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

# Compiling every file takes long, and the tests import few of them.
$(VENV)/.has-test: INSTALL += --no-compile

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@

# Pins whatever is in the environment now. pyproject.toml pins plyvel, by platform.
constraints: | $(BIN)/pip
	{ echo '# Made by `make constraints`.'; $(BIN)/pip list --format freeze --exclude-editable \
		| grep -viE '^(crawlerd|plyvel|pip|py-spy)'; } > constraints.txt

clean:
	rm -rf $(VENV) build dist demo-crawl *.egg-info .*_cache .hypothesis
