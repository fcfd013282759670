PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
LOWEST_VENV ?= $(VENV)/lowest
PYTEST_ARGS ?= -n 2 --dist loadfile
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: install demo docs test lint test-scale

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/mlebench run --split practice --agent baseline --sandbox local --display none

docs: $(READY)
	$(BIN)/python -m scripts.reference

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest $(PYTEST_ARGS)

# Whole splits in Docker, on miniature data.
test-scale: $(READY)
	$(BIN)/pytest -m heavy tests/tasks/test_at_scale.py

# Builds the full image, and downloads the default models.
.PHONY: test-images
test-images: $(READY)
	$(BIN)/pytest -m heavy tests/sandboxes/test_images.py tests/sandboxes/test_weights.py tests/sandboxes/test_self_check.py

# Two scripted models × two scaffolds × three seeds on all of `practice`, through report, compare and export.
.PHONY: test-grid
test-grid: $(READY)
	$(BIN)/pytest -m heavy tests/reports/test_real_grid.py tests/reports/test_real_study.py

# Treatments in every solver and every sandbox that needs no cluster, after an edit, and from a bundle. Needs Docker.
.PHONY: test-treatments
test-treatments: $(READY)
	$(BIN)/pytest -m heavy tests/tasks/treatments tests/cli/test_grid.py

# Trajectories of every solver through each client, and a real tokenizer. Needs Docker, and downloads SmolLM2's tokenizer.
.PHONY: test-trajectories
test-trajectories: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[test-trajectories]'
	$(BIN)/pytest -m heavy tests/reports/test_trajectories.py tests/reports/test_trajectories_of_solvers.py

# Needs pdflatex and pdftotext (Debian: texlive-latex-recommended, poppler-utils), and installs a stand-in for S3.
.PHONY: test-paper
test-paper: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[test-paper]'
	$(BIN)/pytest -m heavy tests/reports/test_paper.py tests/reports/test_run_config.py

# Whole attempts in our providers, Inspect's own and one that has only the abstract methods.
.PHONY: test-sandboxes
test-sandboxes: $(READY)
	$(BIN)/pytest -m '' tests/sandboxes/test_conformance.py tests/sandboxes/test_other_providers.py \
		tests/sandboxes/test_gpu_hosts.py tests/sandboxes/test_mounts.py tests/sandboxes/test_workspace.py \
		tests/tasks/test_image_and_weights.py

# As root on Debian 12. Each installs what it needs from conda-forge, and sets up an unprivileged user or a cluster.
.PHONY: test-apptainer test-k8s
test-apptainer: $(READY)
	.ci/test-apptainer

test-k8s: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[k8s]'
	.ci/test-k8s

# As root on Debian 12. A whole study on a private Slurm whose jobs and nodes fail, and one attempt there in Apptainer.
.PHONY: test-slurm
test-slurm: $(READY)
	cluster=$$(.ci/slurm-up) && eval "$$cluster" && trap '.ci/slurm-up stop' EXIT && \
		$(BIN)/pytest -m '' -rP tests/studies/slurm && .ci/test-apptainer tests/studies/slurm/test_in_apptainer.py

# Builds the images of the real aideml and openhands-sdk packages, and runs them on scripted models.
.PHONY: test-agents
test-agents: $(READY)
	$(BIN)/pytest -m heavy tests/solvers/external tests/scorers/audits

# Every behaviour of a model server, against every solver, through each client. Needs Docker.
.PHONY: test-models
test-models: $(READY)
	$(BIN)/pytest -m heavy tests/models

# As root on Debian 12, or wherever micromamba is. Every solver against a real llama.cpp server, through its three APIs.
.PHONY: test-llama
test-llama: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[test-llama]'
	.ci/test-llama

# Builds the images of Claude Code and Codex, and runs each on a scripted model for some minutes.
.PHONY: test-coding-agents test-engineer
test-coding-agents: $(READY)
	$(BIN)/pytest -m heavy tests/solvers/coding_agents

# Needs Kaggle's zips of spooky-author and nomad2018, as $$MLEBENCH_TEST_DOWNLOADS/<id>/download.zip.
test-engineer: $(READY)
	$(BIN)/pytest -m heavy -rP tests/solvers/engineer

# Needs Kaggle's zips of denoising-dirty-documents and random-acts-of-pizza, likewise.
.PHONY: test-real-leaks
test-real-leaks: $(READY)
	$(BIN)/pytest -m heavy -rP tests/tasks/test_real_leaks.py tests/attempts/test_data.py

# Installs PyTorch and downloads distilbert/distilgpt2.
.PHONY: test-familiarity
test-familiarity: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[familiarity]'
	$(BIN)/pytest -m heavy tests/tasks/test_familiarity.py

# Kills Inspect at every transition of an attempt and at 50 random moments, and retries. Also the slower cases of resuming.
.PHONY: test-kills
test-kills: $(READY)
	$(BIN)/pytest -m heavy tests/attempts/test_kills.py tests/attempts/test_host_disk.py \
		tests/attempts/test_resuming.py tests/solvers/test_resuming.py tests/benchmark/test_prepare_faults.py

# The tests in an environment of their own, with each dependency at the floor that pyproject.toml gives it.
.PHONY: test-lowest
test-lowest: $(LOWEST_VENV)/.installed
	PATH=$(abspath $(LOWEST_VENV))/bin:$$PATH $(LOWEST_VENV)/bin/pytest $(PYTEST_ARGS)

# With uv, since pip is slow to find the indirect dependencies that suit old releases.
$(LOWEST_VENV)/.installed: pyproject.toml scripts/floors.py
	$(PYTHON) -m venv $(LOWEST_VENV)
	$(LOWEST_VENV)/bin/python scripts/floors.py >$(LOWEST_VENV)/floors.txt
	$(LOWEST_VENV)/bin/python -m pip install --quiet uv
	$(LOWEST_VENV)/bin/uv pip install --quiet --python $(LOWEST_VENV)/bin/python \
		--constraints $(LOWEST_VENV)/floors.txt --editable '.[dev]'
	touch $@

# Installs this package and the example plug-in in a new environment, and checks our competitions in two processes.
.PHONY: test-plugin
test-plugin: $(READY)
	$(BIN)/pytest -m heavy tests/tasks/test_plugins.py tests/competitions/test_checks.py

# Every competition's test files, graded with and without the cache of parsed answers.
.PHONY: test-cache
test-cache: $(READY)
	$(BIN)/pytest -m heavy tests/grading/test_cache.py

# Needs micromamba, and Kaggle's zip of spooky-author as $$MLEBENCH_TEST_DOWNLOADS/<id>/download.zip.
# Exported tasks in the real Harbor, on a scripted model, and every competition's verifier and validator on the host.
.PHONY: test-harbor
test-harbor: $(READY)
	.ci/test-harbor
