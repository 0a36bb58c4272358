# Every target makes .venv with plain python3 if it is missing, and reinstalls Cupola when a source changes.
PYTHON ?= python3
CUDA ?= cu13
BIN := .venv/bin
SOURCES := pyproject.toml CMakeLists.txt \
	$(shell find src native model generator -type f -not -name '*.pyc' -not -name '*.so' -not -name '*.table')
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint bench model clean

demo: .venv/installed
	$(BIN)/cupola demo

# Kernels run on the GPU if there is one, and else on the CPU device. Try ARGS=--cuda-driver=cpu.
test: .venv/dev .venv/installed .venv/line12 .venv/rmm
	$(BIN)/pytest -n auto --maxprocesses 8 $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(shell find native -name '*.[ch]')

# Try ARGS='--json figures.json'.
bench: .venv/dev .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

model: .venv/dev
	$(BIN)/python -m generator model

clean:
	rm -rf .venv build

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'

.venv/installed: $(SOURCES) | .venv/pyvenv.cfg
	$(INSTALL) -C cmake.define.CUPOLA_WERROR=ON '.[$(CUDA)]'
	touch $@

.venv/dev: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --group dev
	touch $@

# Kept apart from the rest: the CUDA 12 libraries with upstream's bindings for them, and RMM without its needs.
.venv/line12 .venv/rmm: pyproject.toml | .venv/pyvenv.cfg
	rm -rf $@
	$(INSTALL) --no-deps --target $@ --group $(@F)
