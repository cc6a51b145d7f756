PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, so those must be able to keep their bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist worksteal
PYTEST_MARKS ?= not live
# Under Wine a process takes seconds to start, so this is only a part of the quick tests.
WINDOWS_TESTS ?= tests/test_system.py tests/test_windows.py tests/testing tests/core \
	tests/cli/test_demo.py tests/cli/test_new.py tests/skills/test_files.py tests/web/test_bad_requests.py
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate

.PHONY: help demo serve test test-all test-live test-windows lint bench pins

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

demo: .venv/installed ## Start the agents, drive each with its client, and stop them
	@$(BIN)/flask-a2a demo

serve: .venv/installed ## Serve every agent at http://127.0.0.1:8000
	@$(BIN)/flask-a2a serve

test: .venv/installed-dev ## Run the tests that need only Python
	$(PYTEST) -n 4

test-all: .venv/installed-dev ## Also run the slow tests, and those with other SDKs, servers and browsers
	$(PYTEST) -n 3 -m '$(PYTEST_MARKS)'

test-live: .venv/installed-dev ## Test on the model that OPENAI_BASE_URL names
	$(BIN)/pytest -m live

test-windows: .venv/installed-dev ## Test on Windows Python, under Wine
	tests/wine.sh -n 2 $(WINDOWS_TESTS)

lint: .venv/installed-dev ## Check style, types and the order of the layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/windows --exclude 'cli/(on_gunicorn|master)'
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-dev ## Measure what answers, tokens, files and lists cost
	PYTHONPATH=tests $(BIN)/python -m bench

pins: .venv/installed-dev ## Pin the newest dependencies in the requirements files
	(echo '-e .'; $(COMPILE) pyproject.toml) > requirements.txt
	$(COMPILE) pyproject.toml --all-extras --group dev > requirements-dev.txt

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	@touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	@touch $@
