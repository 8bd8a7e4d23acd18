# make env | demo | test | lint | peers | pins.  See docs/install.md.
PYTHON ?= python3
VENV ?= .venv
# Replaces the pinned NumPy, as in `make test NUMPY=1.26.4`.
NUMPY ?=
PYTEST_ARGS ?=

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check

.PHONY: env demo test lint peers pins FORCE
.DELETE_ON_ERROR:

env: $(VENV)/so_bench.stamp

demo: env
	$(BIN)/so-bench sweep --rig so101

test: env
	@$(MAKE) --no-print-directory peers || echo "The tests that need the peers will be skipped."
	$(BIN)/pytest $(PYTEST_ARGS)

lint: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy so_bench build_support setup.py
	@# One at a time: mypy cannot make a module name of sweep.launch.py.
	for file in $(wildcard launch/*.py); do $(BIN)/mypy -c "$$(cat $$file)" || exit; done
	$(BIN)/lint-imports

# A sourced ROS keeps some of its Python dependencies in the system's site-packages.
$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	    "so_bench needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(if $(ROS_DISTRO)$(AMENT_PREFIX_PATH),--system-site-packages) $(VENV) \
	    || { rm -f $@; exit 1; }

# Writes a command's output to the target only if it differs, so that nothing is redone needlessly.
update = new=$$($(1)) && { [ "$$new" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$new" > $@; }

$(VENV)/wanted.txt: FORCE | $(VENV)/pyvenv.cfg
	@$(call update,$(BIN)/python -m build_support.ros)

# The pinned SciPy may need a newer NumPy than the one asked for, so it floats with it.
$(VENV)/pins.txt: FORCE | $(VENV)/pyvenv.cfg
	@$(call update,sed $(if $(NUMPY),-e 's/^numpy==[^ ]*/numpy==$(NUMPY)/' -e '/^scipy==/d',-e '') \
	    requirements/pins.txt)

$(VENV)/messages.txt: FORCE | $(VENV)/pyvenv.cfg
	@$(call update,cksum msg/*.msg)

$(VENV)/dependencies.stamp: $(VENV)/wanted.txt $(VENV)/pins.txt
	$(PIP) install -q --no-compile -r $(VENV)/wanted.txt -c $(VENV)/pins.txt || { \
	    $(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14))' \
	    && echo "The pins are for Python 3.11-3.13; trying the newest versions instead." \
	    && $(PIP) install -q --no-compile -r $(VENV)/wanted.txt; }
	@touch $@

$(VENV)/so_bench.stamp: $(VENV)/dependencies.stamp $(VENV)/messages.txt CMakeLists.txt setup.py \
        build_support/messages.py cmake/preload.py.in
	$(PIP) install -q --no-build-isolation --no-deps -e .
	@touch $@
