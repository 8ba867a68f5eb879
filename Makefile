PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow lint bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -c 'import netemu.studies.running, netemu.core.compiled as c; c.compile_all()'
	touch $@

demo: install
	$(BIN)/netemu run scenarios/paper.yaml

# The engines' tests wait on Ray's timeouts, so they get the machine to themselves.
test: install
	$(BIN)/pytest -m 'not slow' --ignore tests/engines --numprocesses auto --maxprocesses 4 --dist loadfile
	$(BIN)/pytest -m 'not slow' tests/engines

test-slow: install
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[peers]'
	for name in versus tracking fitting changing; do $(BIN)/python benchmarks/$$name.py || exit; done
