PYTHON ?= python3
BIN := .venv/bin
TESTS := $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-bounds lint bench gpu

demo: .venv/installed  ## Simulate a zoo network into demo.h5, and draw it in demo.png
	$(BIN)/fastnn run brunel --store demo.h5 --plot demo.png --window 900 1000 --overwrite

test: .venv/installed-test
	$(TESTS)

test-bounds: .venv/installed-test  ## The tests, with every index in every kernel checked
	NUMBA_BOUNDSCHECK=1 $(TESTS)

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-test .peers/installed  ## Time fastnn beside its peers; choose with ONLY="cuba or brunel"
	$(BIN)/pytest bench -q --full --peers .peers/bin/python --benchmark-enable --benchmark-quiet -k "$(ONLY)"

gpu: export NUMBA_ENABLE_CUDASIM = 0
gpu: .venv/installed-test  ## Check and time all that runs on a GPU; add PyTorch's times with PEERS=path/to/python
	$(BIN)/python -c "import fastnn.devices; fastnn.devices.check('cuda')"
	$(BIN)/pytest -q tests/test_cuda_*.py
	$(BIN)/pytest -q bench/test_cuda_*.py --full $(if $(PEERS),--peers $(PEERS)) --benchmark-enable --benchmark-quiet

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-test: .venv/installed
	$(BIN)/pip install -q -e ".[test,lint]"
	touch $@

# Brian2 2.10 needs Python 3.12 or later.
PEER_PYTHON ?= $(shell for python in python3.12 python3.13 $(PYTHON) $(wildcard $(HOME)/.pyenv/versions/3.1[23]*/bin/python); do \
	$$python -c "import sys; sys.exit(sys.version_info < (3, 12))" 2>/dev/null && echo $$python && break; done)

.peers/installed: bench/peers/requirements.txt
	$(or $(PEER_PYTHON),$(error The peers need Python 3.12 or later; name one with PEER_PYTHON=)) -m venv .peers
	.peers/bin/pip install -q -r $<
	touch $@
