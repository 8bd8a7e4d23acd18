# make env | demo | test | test-all | lint | bench | peers | pins.  See CONTRIBUTING.md.
PYTHON ?= python3
VENV ?= .venv
# Files in requirements/extras/, as in `make env EXTRAS="learn view"`. The last choice is kept.
LAST_EXTRAS := $(shell cat $(VENV)/extras.txt 2>/dev/null)
EXTRAS ?= $(LAST_EXTRAS)
# Replaces the pinned NumPy, as in `make test NUMPY=1.26.4`.
NUMPY ?=
PYTEST_ARGS ?=
BENCH_ARGS ?=
# A quicker installer to try before pip, as in `make INSTALLER="uv pip install"`.
INSTALLER ?= false
# Where to look for the Python 3.12 that the peers need. pyenv's shim runs only the active version.
PYTHON312 ?= python3.12 $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.12*/bin/python)
# mjlab's tests and benchmark have an environment of their own, of several GB.
MJLAB_VENV ?= $(VENV)/mjlab

# Other people's programs, which the tests run against ours.
BAM := better-actuator-models==1.0.2
PEERS := $(BAM) lerobot==0.7.1
# These files decide what is written to a servo, so the tests must take every branch in them.
GUARD := so_bench/control/*,so_bench/bus/bus.py,so_bench/bus/requests.py,so_bench/doctor/probe/guard.py
GUARD := $(GUARD),so_bench/doctor/probe/choice.py,so_bench/doctor/probe/shaft.py,so_bench/doctor/probe/run.py
# These only read the servos before a run, or keep its time.
NOT_GUARD := */find_port.py,*/survey.py,*/idle_spinner.py,*/priority.py,*/schedule.py
BUS_TESTS := test/doctor/test_probe_guard.py test/bus/test_bus_transactions.py \
    -k "not (ever_taken or one_damaged_byte or silent_servo_costs)"
# These decide whether a run may start, and its limits. Only `test-all` has the time to trace them.
START := */control/survey.py,*/rig/joint_map.py,*/rig/clearance.py,*/sweep/preflight.py
START_TESTS := test/control/test_start_checks.py test/control/test_loop_start.py \
    test/doctor/test_right_rig.py test/rig/test_rig_calibration.py test/test_preflight.py
# Tracing nearly doubles a test's time, so only the quick tests marked `guard` get it.
TRACED = $(BIN)/python -P -m pytest -q -p no:so_bench.pytest_plugin --cov --cov-report=
# The oldest MuJoCo that runtime.txt allows, and the tests of the code that calls MuJoCo.
OLD_MUJOCO := $(VENV)/old-mujoco
MUJOCO_TESTS := test/model test/rig test/check test/test_export.py test/test_export_into.py \
    test/test_fit.py test/virtual/test_virtual_motion.py test/virtual/test_virtual_self_collision.py
BIN := $(VENV)/bin
TEST_PEERS := $(VENV)/peers/installed.stamp
PEER_PIP := $(VENV)/peers/bin/python -I -m pip --disable-pip-version-check install -q
PIP := $(BIN)/python -m pip --disable-pip-version-check
MJLAB_PYTHON = PYTHONPATH=$(CURDIR) WANDB_MODE=disabled $(MJLAB_VENV)/bin/python
WANTED = -q -r $(VENV)/wanted.txt -c $(VENV)/pins.txt

.PHONY: env demo test test-all test-old-mujoco guard-coverage start-coverage test-peers lint bench peers pins FORCE
.PHONY: mjlab-env test-mjlab bench-mjlab
.DELETE_ON_ERROR:

# Importing these fills numba's cache, so that no first run has to.
env: $(VENV)/so_bench.stamp
	@$(BIN)/python -c 'import so_bench.model.shadow, so_bench.fit.tracks'

demo: env
	$(BIN)/so-bench sweep --rig so101

test: guard-coverage test-peers
	$(BIN)/python -P -m pytest -n 4 --dist loadgroup -m "not slow and not guard" $(PYTEST_ARGS)

test-all: lint start-coverage test-peers test-old-mujoco test-mjlab
	$(BIN)/python -P -m pytest -n 4 --dist loadgroup -m "slow or not guard" $(PYTEST_ARGS)

test-old-mujoco: env $(OLD_MUJOCO)/installed.stamp
	PYTHONPATH=$(abspath $(OLD_MUJOCO))$${PYTHONPATH:+:$$PYTHONPATH} \
	    $(BIN)/python -P -m pytest -n 4 --dist loadgroup $(MUJOCO_TESTS) $(PYTEST_ARGS)

test-mjlab: mjlab-env
	$(MJLAB_PYTHON) -P -m pytest -m "slow or not slow" test/test_mjlab*.py $(PYTEST_ARGS)

# Only the dependencies: installing so_bench without ROS would remove the checkout's messages.
mjlab-env:
	@SO_BENCH_NO_ROS=1 $(MAKE) --no-print-directory VENV=$(MJLAB_VENV) EXTRAS=mjlab \
	    $(MJLAB_VENV)/dependencies.stamp

guard-coverage: env
	$(TRACED) $(BUS_TESTS)
	$(TRACED) --cov-append -m "guard and not slow" test/control
	$(BIN)/coverage report --include='$(GUARD)' --omit='$(NOT_GUARD)' --show-missing --fail-under=100

start-coverage: guard-coverage
	$(TRACED) --cov-append -m "not slow" $(START_TESTS)
	$(BIN)/coverage report --include='$(START)' --show-missing --fail-under=100

test-peers: | $(VENV)/pyvenv.cfg
	@[ -n "$$SO_BENCH_PEER_PYTHON" ] || $(MAKE) --no-print-directory $(TEST_PEERS) \
	    || echo "The tests that need the peers will be skipped."

peers: $(VENV)/peers/benchmarks.stamp

bench: env peers
	$(BIN)/python benchmarks/speed.py $(BENCH_ARGS)

# BAM asks for Python 3.12 and mjlab 1.3, but its actuator also runs on these.
bench-mjlab: mjlab-env
	$(MJLAB_PYTHON) -m pip install -q --no-deps --ignore-requires-python $(BAM) colorama
	$(MJLAB_PYTHON) benchmarks/mjlab_actuator.py $(BENCH_ARGS)

lint: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy so_bench examples scripts build_support setup.py $(wildcard launch/*.py)
	$(BIN)/lint-imports --no-logo

# Needs uv. Keeps the present pins where they still fit; add UV_ARGS=--upgrade to move them.
UV ?= uv
COMPILE = $(UV) pip compile -q --universal --no-header --no-annotate $(UV_ARGS)
pins:
	$(COMPILE) --python-version 3.11 -o requirements/pins.txt \
	    $(patsubst %,requirements/%.txt,runtime dev build optional ros-wheels ros-wheels-build) \
	    $(filter-out %/mjlab.txt,$(wildcard requirements/extras/*.txt))
	$(COMPILE) --python-version 3.12 -o requirements/peers-pins.txt \
	    requirements/peers.txt requirements/peers-benchmarks.txt

# A sourced ROS keeps some of its Python dependencies in the system's site-packages.
$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	    "so_bench needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(if $(ROS_DISTRO)$(AMENT_PREFIX_PATH),--system-site-packages) $(VENV) \
	    || { rm -f $@; exit 1; }

# Writes a command's output to the target only if it differs, so that nothing is redone needlessly.
update = new=$$($(1)) && { [ "$$new" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$new" > $@; }

# mjlab needs MuJoCo 3.11, whose files MuJoCo 4 keeps in other packages. pip would mix the two.
$(VENV)/wanted.txt: FORCE | $(VENV)/pyvenv.cfg
	@$(call update,$(BIN)/python -m build_support.ros $(EXTRAS))
ifneq ($(filter mjlab,$(EXTRAS)),$(filter mjlab,$(LAST_EXTRAS)))
	@$(PIP) uninstall -qqy mjlab mujoco mujoco-core mujoco-studio mujoco-studio-wasm
endif
	@echo $(EXTRAS) > $(VENV)/extras.txt

# The pinned SciPy and JAX may need a newer NumPy than the one asked for, so they float with it.
# mjlab needs older versions of MuJoCo and of several other libraries, so it leaves few pins.
$(VENV)/pins.txt: FORCE | $(VENV)/pyvenv.cfg
	@$(call update,sed -E $(if $(NUMPY),-e 's/^numpy==[^ ]*/numpy==$(NUMPY)/' -e '/^(scipy|jax|jaxlib|ml-dtypes)==/d',-e '') \
	    $(if $(filter mjlab,$(EXTRAS)),-e '/^(ros-|numpy=)/!d') requirements/pins.txt)

$(VENV)/messages.txt: FORCE | $(VENV)/pyvenv.cfg
	@$(call update,cksum msg/*.msg)

$(VENV)/dependencies.stamp: $(VENV)/wanted.txt $(VENV)/pins.txt
	@echo "Installing the pinned dependencies into $(VENV)"
	@VIRTUAL_ENV=$(VENV) $(INSTALLER) $(WANTED) || $(PIP) install $(WANTED) || { \
	    $(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14))' \
	    && echo "The pins are for Python 3.11-3.13; trying the newest versions instead." \
	    && $(PIP) install -q -r $(VENV)/wanted.txt; }
	@touch $@

$(VENV)/so_bench.stamp: $(VENV)/dependencies.stamp $(VENV)/messages.txt CMakeLists.txt setup.py \
        build_support/messages.py cmake/preload.py.in
	@echo "Installing so_bench and building its messages"
	@$(PIP) install -q --no-build-isolation --no-deps -e .
	@touch $@

# A folder that goes ahead of the environment on the path, so that all else stays as pinned.
$(OLD_MUJOCO)/installed.stamp: requirements/runtime.txt | $(VENV)/pyvenv.cfg
	@rm -rf $(@D)
	$(PIP) install -q --no-deps --target $(@D) absl-py etils $$(sed -n 's/^mujoco>=/mujoco==/p' $<)
	@touch $@

# A half-made environment is removed, since the tests take its presence to mean that it works.
$(TEST_PEERS): requirements/peers-pins.txt Makefile
	@for python in $(PYTHON312); do \
	    $$python -c 'import ensurepip, sys; assert sys.version_info[:2] == (3, 12)' 2>/dev/null \
	        && exec $$python -m venv $(@D); \
	done; \
	echo "The peers need Python 3.12 with venv, and none runs here: set PYTHON312=PATH." >&2; exit 1
	@echo "Installing the peers into $(@D)"
	@{ $(PEER_PIP) --no-compile -r requirements/peers.txt -c requirements/peers-pins.txt \
	    && $(PEER_PIP) --no-compile --no-deps $(PEERS); } || { rm -rf $(@D); exit 1; }
	@touch $@

$(VENV)/peers/benchmarks.stamp: $(TEST_PEERS)
	@$(PEER_PIP) -r requirements/peers-benchmarks.txt -c requirements/peers-pins.txt
	@touch $@
