# make install PREFIX=DIR [ARGS='...']   set up, build, install and verify
# make test                              lint, types and the quick tests

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Passed through the environment, so that the shell never parses a user's path.
export PREFIX

.PHONY: install test lint real-build test-built test-stress test-kills test-pythons test-real test-cluster test-variants test-containers test-mpi4py test-gpu cupy
.DEFAULT_GOAL := install

ifeq ($(filter-out install,$(MAKECMDGOALS))$(PREFIX),)
$(error say where Open MPI goes: make install PREFIX=~/openmpi)
endif

install: cupy
	"$(BIN)/ompibuild" install --prefix "$$PREFIX" $(ARGS)
	@echo '  get the ompibuild command first: . $(BIN)/activate'

$(VENV)/.ompibuild: pyproject.toml
	$(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet --editable '.[plot]'
	@touch "$@"

$(VENV)/.ompibuild-dev: $(VENV)/.ompibuild
	"$(BIN)/python" -m pip install --quiet --editable '.[dev]'
	@touch "$@"

# Two CuPy wheels in one environment break each other, so one that is there stays.
cupy: $(VENV)/.ompibuild
	@"$(BIN)/python" -c 'import importlib.util as u; exit(not u.find_spec("cupy"))' \
	|| { extra=$$("$(BIN)/python" -m ompibuild.machine.cupy_wheel) \
	     && echo "installing CuPy (extra $$extra)" \
	     && "$(BIN)/python" -m pip install --quiet --editable ".[$$extra]"; } \
	|| echo "warning: no CuPy: verify does without it, but bench and the Python examples need it" >&2

lint: $(VENV)/.ompibuild-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

test: lint
	"$(BIN)/pytest" --numprocesses auto --dist worksteal

# What needs a real build waits for test-real: two workers would start it twice in one folder.
test-stress: $(VENV)/.ompibuild-dev
	"$(BIN)/pytest" --numprocesses auto --dist worksteal -m 'stress and not real'

test-kills: $(VENV)/.ompibuild-dev
	OMPIBUILD_TEST_KILLS=1000 "$(BIN)/pytest" --numprocesses auto --dist worksteal -m stress \
	    tests/installer/test_kill_campaign.py

# The quick tests on the oldest Python with the lowest versions allowed, and on the newest.
test-pythons: $(VENV)/.ompibuild-dev
	set -e; for case in 3.10:lowest-direct 3.14:highest; do \
	    folder=.real/python-$${case%:*}-$${case#*:}; rm -rf $$folder; \
	    micromamba create -q -y -p "$$PWD/$$folder" -c conda-forge python=$${case%:*}; \
	    "$(BIN)/uv" pip install -q --reinstall --python $$folder/bin/python \
	        --resolution $${case#*:} -e '.[plot,test]'; \
	    $$folder/bin/python -m pytest --numprocesses auto --dist worksteal; \
	done

# Builds 5.0.7 afresh into .real/, by the default route. The targets below use that, or make it.
real-build: $(VENV)/.ompibuild-dev
	rm -rf .real/default
	"$(BIN)/pytest" -m real tests/real/test_real_install.py -k killed_in_make

# test-real and test-cluster on the build that is there, with one Slurm for both.
test-built: $(VENV)/.ompibuild-dev
	"$(BIN)/pytest" -m '(real or cluster) and not variants'

test-real: real-build
	"$(BIN)/pytest" -m real

test-cluster: $(VENV)/.ompibuild-dev
	"$(BIN)/pytest" -m 'cluster and not variants'

test-variants: $(VENV)/.ompibuild-dev
	"$(BIN)/pytest" -m variants

# Needs root, Debian's buildah, mmdebstrap, bubblewrap and fakeroot, and conda-forge's apptainer.
test-containers: $(VENV)/.ompibuild-dev
	"$(BIN)/pytest" -m containers

test-mpi4py: $(VENV)/.ompibuild-dev
	"$(BIN)/pytest" -m mpi4py

test-gpu: $(VENV)/.ompibuild-dev cupy
	"$(BIN)/pytest" -m gpu
