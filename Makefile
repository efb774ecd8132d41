# Looked up now, before .venv is put on the PATH, so that a new environment is not made from the old one.
PYTHON := $(shell command -v python3)
BIN := .venv/bin
# A virtual environment holds absolute paths, so a project that moves gets a new one.
ENV := .venv/built-in-$(shell pwd | cksum | cut -d ' ' -f 1)
# ENV holds what a run needs. DEV adds the extras and the tools for tests.
DEV := .venv/has-dev-tools
INSTALL := $(BIN)/python scripts/install.py
SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)
# Runs a command as root, in a network namespace that has only loopback.
# The second address is there because Slurm takes a machine with 127.0.0.1 alone to have no IPv4.
OFFLINE := $(SUDO) env "TABLES=$(abspath $(TABLES))" "PATH=$(CURDIR)/$(BIN):$(PATH)" unshare --net sh -c 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$$@"' -
debian = dpkg -s $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(1); }

export PATH := $(CURDIR)/$(BIN):$(PATH)
# The installer compiles no bytecode, since most modules are never imported. So Python must keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint test-slow test-dvc test-browser test-install test-docs test-offline test-cluster test-floors studies benchmark \
	benchmark-features benchmark-commands lock

run: $(ENV)
	@git rev-parse --git-dir >/dev/null 2>&1 || $(BIN)/dvc config --local core.no_scm true
	$(BIN)/dvc repro

test: $(DEV)
	$(BIN)/pytest -q -n 2 --dist worksteal -m 'not slow'

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-slow: $(DEV)
	$(BIN)/pytest -q -n 2 --dist worksteal -m slow

test-dvc: $(DEV)
	$(BIN)/pytest -q -n 2 --dist worksteal tests/system/test_dvc.py

test-browser: $(DEV)
	$(call debian,chromium)
	$(BIN)/pytest -q tests/system/test_browser.py

test-install: $(DEV)
	$(BIN)/pytest -q tests/system/test_install.py tests/system/test_serving.py

test-docs: $(DEV)
	$(BIN)/pytest -q -n 2 tests/system/test_docs.py

test-offline: $(DEV)
	$(call debian,iproute2 strace)
	$(OFFLINE) pytest -q tests/system/test_offline.py

test-cluster: $(DEV)
	$(call debian,iproute2 munge postgresql slurm-client slurmctld slurmd)
	$(OFFLINE) pytest -q -s tests/system/test_slurm.py tests/system/test_dask.py

# The lowest versions that pyproject.toml allows, in an environment of their own. Some have no wheels after Python 3.13.
# scikit-learn 1.6 imports its estimator checks beside anndata only with SCIPY_ARRAY_API set.
test-floors:
	python3.13 -m venv --clear .venv-floors
	.venv-floors/bin/python scripts/install.py --resolution lowest-direct --editable '.[anndata,onnx,tune]' \
		'onnxruntime>=1.20' 'openpyxl>=3.1.5' 'pytest>=8.3' 'pytest-xdist>=3.6'
	SCIPY_ARRAY_API=1 NUMBA_CACHE_DIR=$(CURDIR)/.venv-floors/kernels .venv-floors/bin/pytest -q -n 2 --dist worksteal --disable-warnings \
		$(addprefix --ignore=tests/,cli released workflow/dask workflow/runs workflow/tracking test_install_script.py)

studies: $(ENV)
	$(BIN)/dvc repro --recursive pipelines

# The peers are their newest releases, in an environment of their own. TABLES=DIR and FIELD=DIR name folders of tables.
benchmark:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --upgrade --editable '.[benchmarks]'
	.venv-peers/bin/python -m benchmarks.peers $(TABLES)
	.venv-peers/bin/python -m benchmarks.field $(FIELD)
	.venv-peers/bin/python -m benchmarks.battery
	.venv-peers/bin/python -m benchmarks.tall
	.venv-peers/bin/python -m benchmarks.scale

benchmark-features: $(DEV)
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.targets

benchmark-commands: $(DEV)
	$(BIN)/python -m benchmarks.commands

lock:
	uv pip compile --quiet --universal --upgrade --python-version 3.13 --fork-strategy fewest --no-header --no-annotate \
		--extra dev --extra dask --extra slurm --extra onnx --extra tune pyproject.toml -o requirements.lock

$(ENV): requirements.lock pyproject.toml
	$(PYTHON) -m venv --clear .venv
	$(INSTALL) --constraint requirements.lock --editable .
	@touch $@

$(DEV): $(ENV)
	$(INSTALL) --no-deps --requirement requirements.lock
	@touch $@
