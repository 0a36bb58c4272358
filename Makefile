# Every target makes .venv with plain python3 if it is missing, and reinstalls Cupola when a source changes.
PYTHON ?= python3
CUDA ?= cu13
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PARALLEL := -n auto --maxprocesses 8 --dist worksteal
TESTABLE := .venv/dev .venv/installed .venv/line12 .venv/rmm

# Little of what the tests install is ever imported, so Python compiles and caches it on first use.
unexport PYTHONDONTWRITEBYTECODE

# A branch's name may hold anything, so make does not expand it, and the shell gets it as a variable.
override BASE := $(or $(value BASE),main)
export BASE

.PHONY: demo test test-changed test-threads audit-aarch64 lint docs bench model dist check-dist wheels clean always
.DELETE_ON_ERROR:

demo: .venv/installed
	$(BIN)/cupola demo

# Kernels run on the GPU if there is one, and else on the CPU device. Try ARGS=--cuda-driver=cpu.
test: $(TESTABLE)
	$(BIN)/pytest $(PARALLEL) $(ARGS)

# Only what the changes since BASE can affect. Try LINE=12.
test-changed: $(TESTABLE)
	$(BIN)/python -m tools.changes $(if $(LINE),--line=$(LINE)) "$$BASE" --run $(PARALLEL) $(ARGS)

# The races, with no GIL. Try PYTHON=python3.14t.
test-threads:
	@$(PYTHON) -c 'import sys; "t" in sys.abiflags or sys.exit("PYTHON must be free-threaded, such as python3.14t")'
	$(PYTHON) -m venv build/threads
	build/threads/bin/pip install --quiet -C cmake.define.CUPOLA_WERROR=ON '.[$(CUDA)]' pytest
	build/threads/bin/pytest tests/threads $(ARGS)

audit-aarch64: .venv/dev .venv/installed
	tools/aarch64.sh
	AUDIT_TARGET=aarch64-linux-gnu AUDIT_PYTHON=build/aarch64/python $(BIN)/pytest $(PARALLEL) $(ARGS) \
		tests/audit/test_layout.py tests/audit/test_recorded_calls.py tests/audit/test_rules.py

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports
	find native -name '*.[ch]' -exec $(BIN)/clang-format --dry-run --Werror {} +

# Into build/manual. Fails on a broken link or anchor.
docs: .venv/docs .venv/installed
	$(BIN)/mkdocs build --strict

# Try ARGS='--json figures.json'.
bench: .venv/dev .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

model: .venv/dev
	$(BIN)/python -m generator model

# The sdist, and from it the wheel.
dist: .venv/dist
	rm -rf dist
	$(BIN)/python -m build --outdir dist
	$(BIN)/python -m tools.packages contents dist/*

# Installs the wheel, and the last commit by its git URL, with each line's libraries; and runs the demo.
check-dist: dist
	$(BIN)/cibuildwheel --platform linux --print-build-identifiers
	$(BIN)/python -m tools.packages installs dist/*.whl

# For every Python, on this machine's processor. Needs Docker.
wheels: .venv/dist
	$(BIN)/cibuildwheel --platform linux --archs native --output-dir dist/wheels
	$(BIN)/python -m tools.packages contents dist/wheels/*.whl

clean:
	rm -rf .venv build dist

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade 'pip>=25.1'

# Changes when a source is edited, added or deleted. File names stay out of make and of the shell.
.venv/sources: always | .venv/pyvenv.cfg
	@find pyproject.toml CMakeLists.txt src native model generator -type f -not -name '*.pyc' -printf '%p %T@\n' \
		| sort >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

.venv/installed: .venv/sources
	$(INSTALL) -C cmake.define.CUPOLA_WERROR=ON '.[$(CUDA)]'
	touch $@

.venv/dev .venv/dist .venv/docs: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --no-compile --group $(@F)
	touch $@

# Kept apart from the rest: the CUDA 12 libraries with upstream's bindings for them, and RMM without its needs.
.venv/line12 .venv/rmm: pyproject.toml | .venv/pyvenv.cfg
	rm -rf $@
	$(INSTALL) --no-compile --no-deps --target $@ --group $(@F)
