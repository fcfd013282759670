PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
USABLE := $(VENV)/.usable
READY := $(VENV)/.installed
LOWEST := $(VENV)/lowest
PYTEST_ARGS ?= -n 2 --dist loadfile
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt
GET_UV := install --quiet --constraint constraints.txt uv
export PATH := $(abspath $(BIN)):$(PATH)
# uv leaves modules to be compiled at their first import, and does not read pip's settings.
unexport PYTHONDONTWRITEBYTECODE
ifdef PIP_INDEX_URL
export UV_DEFAULT_INDEX ?= $(PIP_INDEX_URL)
endif

# The tests that need no Docker and start few evals.
FAST := tests/test_*.py tests/grading tests/data --deselect tests/test_tutorial.py
# The files whose heavy tests need other makers' programs, downloads of models, or Kaggle's data.
OUTSIDE := tests/harbor tests/llama tests/solvers/coding_agents tests/solvers/external/test_shipped.py \
	tests/solvers/engineer/test_real_data.py tests/sandboxes/test_images.py tests/sandboxes/test_weights.py \
	tests/reports/test_paper.py tests/reports/test_trajectories.py tests/reports/test_trajectories_of_solvers.py \
	tests/tasks/test_familiarity.py tests/tasks/test_plugins.py tests/tasks/test_real_leaks.py
SLURM := tests/studies/slurm

.PHONY: demo install docs lint test test-fast test-slow test-outside test-cluster

demo: $(USABLE)
	$(BIN)/mlebench run --split practice --solver baseline --sandbox local --time-limit 5m -T cpus=1 -T memory=1 --display none

install: $(READY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv --without-pip $(VENV)

# Python's own pip is at hand at once, and a new one takes seconds to set up.
$(BIN)/uv: | $(BIN)/python
	@echo Installing uv
	@$(PYTHON) -m pip --python $(BIN)/python $(GET_UV) >/dev/null 2>&1 || \
		{ $(BIN)/python -m ensurepip >/dev/null && $(BIN)/python -m pip $(GET_UV); }

# A first import compiles for some seconds. While the demo begins with Inspect, another core does what it needs next.
$(USABLE): pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable . pip
	@$(BIN)/python -c 'import pandas, sklearn.datasets, sklearn.ensemble, fastapi, openai, anthropic' >/dev/null 2>&1 &
	@touch $@

$(READY): pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable '.[dev]' pip
	@touch $@ $(USABLE)

docs: $(READY)
	$(BIN)/python -m scripts.reference

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/inspect-evals-lint --all --output-format github
	$(BIN)/inspect-evals-lint --task tasks/mlebench.py --output-format github

test: lint
	$(BIN)/pytest $(PYTEST_ARGS)

test-fast: $(READY)
	$(BIN)/ruff check .
	$(BIN)/pytest $(PYTEST_ARGS) -m 'not heavy and not docker and not slurm' $(FAST)

# Needs Docker. Every heavy test that the next two targets leave, so that none can be forgotten.
test-slow: $(READY)
	CI=true $(BIN)/pytest $(PYTEST_ARGS) -m heavy $(addprefix --ignore=,$(OUTSIDE) $(SLURM))

# As root on Debian 12, with micromamba, and Kaggle's zips in $$MLEBENCH_TEST_DOWNLOADS.
test-outside: $(READY) $(LOWEST)/.installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[familiarity,test-outside]'
	.ci/test-outside $(PYTEST_ARGS) $(OUTSIDE)
	PATH=$(abspath $(LOWEST))/bin:$$PATH $(LOWEST)/bin/pytest $(PYTEST_ARGS)

# An environment with each dependency at the floor that pyproject.toml gives it.
$(LOWEST)/.installed: pyproject.toml scripts/floors.py | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python $(LOWEST)
	$(BIN)/python scripts/floors.py >$(LOWEST)/floors.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python --constraints $(LOWEST)/floors.txt --editable '.[dev]'
	@touch $@

# As root on Debian 12, with micromamba. It sets up an unprivileged user, Apptainer, Slurm and Kubernetes.
test-cluster: $(READY)
	$(INSTALL) --editable '.[k8s]'
	.ci/test-apptainer
	cluster=$$(.ci/slurm-up) && eval "$$cluster" && trap '.ci/slurm-up stop' EXIT && \
		$(BIN)/pytest -m '' $(SLURM) && .ci/test-apptainer $(SLURM)/test_in_apptainer.py
	.ci/test-k8s
