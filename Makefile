# Every target sets up what it needs in .venv. It takes Python 3.10 to 3.14 and a C++17 compiler.
PYTHON ?= python3
VENV ?= .venv
# What to install as torch, such as "torch==2.16.0 torchvision==0.29.2".
TORCH ?= torch

BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses=logical --maxprocesses=4 --dist=worksteal
NATIVE := $(shell find csrc cmake -type f) CMakeLists.txt setup.py pyproject.toml
CPP := $(shell find csrc examples tests -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

.PHONY: demo test test-extended test-slow lint format bench

demo: $(VENV)/installed
	$(BIN)/mpgcn demo

test: $(VENV)/installed $(VENV)/dev
	$(PYTEST) -m 'not extended and not slow'

test-extended: $(VENV)/installed $(VENV)/dev
	$(PYTEST) -m 'extended and not slow'

test-slow: $(VENV)/installed $(VENV)/dev
	$(BIN)/pytest -m slow

lint: $(VENV)/installed $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP)

format: $(VENV)/dev
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP)

bench: $(VENV)/installed
	$(BIN)/pip install -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks.cpu_inference

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(NATIVE) | $(BIN)/python
	$(BIN)/pip install $(patsubst %,'%',$(TORCH)) --editable .
	touch $@

$(VENV)/dev: tests/requirements.txt | $(BIN)/python
	$(BIN)/pip install -r tests/requirements.txt
	$(BIN)/pip install --no-deps nvidia-cutlass==4.2.0.0  # only its headers are read
	touch $@
