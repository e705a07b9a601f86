# `make site` and `make test` each do their own set-up. PYTHON names the interpreter (3.11 or later).
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
# A Node.js that the set-up installed is used only where there is no other.
export PATH := $(PATH):$(CURDIR)/.venv/node/bin

# Each file's tests stay in one process and in order, since they share a started engine.
PYTEST = "$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: site test test-all lint browser

site: .venv/site-ready
	"$(BIN)/python" build.py

test: lint browser
	$(PYTEST) -m "not sweep" $(PYTEST_ARGS)

test-all: test
	$(PYTEST) -m sweep $(PYTEST_ARGS)

lint: .venv/test-ready node_modules/ready
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache --no-logo
	node_modules/.bin/biome ci --colors=off

browser: .venv/test-ready
	"$(BIN)/python" tools/chromium.py

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Shardwise needs Python 3.11 or later: make PYTHON=python3.12 site")'
	$(PYTHON) -m venv .venv

.venv/site-ready: pyproject.toml .venv/pyvenv.cfg
	"$(BIN)/pip" install --quiet --editable .
	@touch $@

.venv/test-ready: pyproject.toml .venv/pyvenv.cfg
	"$(BIN)/pip" install --quiet --editable '.[test]'
	@touch $@ .venv/site-ready

node_modules/ready: package.json | .venv/test-ready
	command -v npm >/dev/null || "$(BIN)/nodeenv" --node=lts .venv/node
	npm install --no-audit --no-fund --no-package-lock
	@touch $@
