PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --only-binary :all: --constraint constraints.txt

.PHONY: install demo test lint bench-tools constraints clean

install: $(VENV)/.has-crawlerd

demo: install
	$(BIN)/crawlerd demo
	@echo "To have the crawlerd command in this shell: . $(BIN)/activate"

# Tests start many processes, so the package is compiled first.
# They also wait a good deal, so there are two workers for each core.
test: $(VENV)/.has-test
	$(BIN)/python -m compileall -q crawlerd
	$(BIN)/pytest -n $$((2 * $$(nproc))) --dist worksteal $(ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pip compiles the other crawlers, but not an editable install.
bench-tools: $(VENV)/.has-bench
	$(BIN)/python -m compileall -q crawlerd

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "crawlerd needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-crawlerd: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@

# Pins whatever is in the environment now. pyproject.toml pins plyvel, by platform.
constraints: | $(BIN)/pip
	{ echo '# Made by `make constraints`.'; $(BIN)/pip list --format freeze --exclude-editable \
		| grep -viE '^(crawlerd|plyvel|pip|py-spy)'; } > constraints.txt

clean:
	rm -rf $(VENV) build dist demo-crawl *.egg-info .*_cache .hypothesis
