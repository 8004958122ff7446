PYTHON ?= python3
INSTALL = -m pip install --quiet --constraint requirements.lock

.PHONY: demo test lint lock

demo: .venv/installed
	.venv/bin/gliometry demo demo

test: .venv/tools
	.venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/tools
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		--output-file requirements.lock pyproject.toml

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	.venv/bin/python $(INSTALL) --editable .
	touch $@

# The peers are test oracles only, and their own pins would fight ours. Outside CI, tests skip a peer that did not build.
.venv/tools: .venv/installed $(wildcard tests/peers-*.txt)
	.venv/bin/python $(INSTALL) --editable ".[dev,hotspots,recurrence,train]"
	for peers in $(wildcard tests/peers-*.txt); do .venv/bin/python -m pip install --quiet --no-deps -r $$peers || [ -z "$$CI" ] || exit 1; done
	touch $@
