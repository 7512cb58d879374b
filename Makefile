# Each target does the set-up that it needs: system packages, a Python, a virtual environment.
#
#   make demo             run an example without and with ktjit (SCRIPT=... runs another)
#   make test             the C++ and Python tests (PYTEST_ARGS=... goes to pytest)
#   make build            build in place; .venv/bin/python then has ktjit
#   make dist             the sdist, and a self-contained wheel for each Python, in dist/
#   make wheel            the same for one Python
#   make test-packaging   install with pip and uv in each supported way
#   make test-micro       wheels on other micro releases and builds (ALSO=... adds interpreters)
#   make test-interactive the report in a browser, Jupyter, perf, gdb and py-spy
#   make test-sanitized   the tests under AddressSanitizer and UndefinedBehaviorSanitizer
#   make lint             clang-format, ruff, mypy and clang-tidy
#   make format           apply what the formatters ask for
#   make clean
#
# PYTHON=3.13, PYTHON=python3.14 or PYTHON=/path/to/python picks the interpreter.

SCRIPT ?= examples/particles.py
PYTEST_ARGS ?=
TIDY_FOLDERS ?= src
DIST ?= dist
SERIES ?= 3.13 3.14 3.15
JOBS ?= $(shell nproc)

# The tools must not run on an engine that is being rebuilt.
unexport KTJIT

# Set-up runs when a recipe first uses BUILD, so that `make clean` installs nothing.
prepare = $(or $(shell env -u KTJIT scripts/prepare.sh '$(PYTHON)'),$(error Set-up failed))
BUILD = $(eval BUILD := $$(prepare))$(BUILD)
BIN = $(BUILD)/venv/bin

CXX_FILES = $(shell find src tests -name '*.cpp' -o -name '*.h')
# Only the folder of the chosen Python's release can be parsed against its headers.
RELEASE = $(shell $(BIN)/python -c 'import sys; print("v%d%d" % sys.version_info[:2])')
TIDY_FILES = $(shell find $(TIDY_FOLDERS) -path 'src/cpython/v[0-9]*' -type d ! -name $(RELEASE) \
                     -prune -o -name '*.cpp' -print)

# $(call once,NAME,COMMAND) runs COMMAND unless it has succeeded since the packaging last changed.
PACKAGING = pyproject.toml setup.py src/ktjit.pth
once = @cat $(PACKAGING) | cmp -s - $(BUILD)/venv/$(1).done || \
       { echo 'ktjit: installing $(1)' && $(2) && cat $(PACKAGING) > $(BUILD)/venv/$(1).done; }
pip_install = $(BIN)/python -m pip install --quiet
# $(call configure,FOLDER,OPTIONS). Once configured, a build keeps itself up to date.
configure = @test -e $(BUILD)/$(1)/build.ninja || cmake -S . -B $(BUILD)/$(1) -GNinja \
            -DPython_EXECUTABLE='$(CURDIR)/$(BIN)/python' -DKTJIT_UNIT_TESTS=ON $(2)

.PHONY: build demo test test-unit test-python test-packaging test-interactive test-sanitized lint \
        tidy format clean configure build-tools test-tools lint-tools interactive-tools \
        dist wheel test-micro dist-tools packaging-tools
# Ninja, pytest and xargs bring the parallelism. Two pips in one environment would collide.
.NOTPARALLEL:

build: configure build-tools
	cmake --build $(BUILD)/cmake --target engine --parallel $(JOBS)
	$(call once,ktjit,KTJIT_BUILD_DIR=$(BUILD)/cmake $(pip_install) --no-build-isolation --editable .)
	@# Interpreters of one release share the file's name, and an equal time stamp would skip the copy.
	@CMAKE_INSTALL_ALWAYS=1 cmake --install $(BUILD)/cmake --prefix src > /dev/null
	@if [ -L .venv ] || [ ! -e .venv ]; then ln -sfn $(BUILD)/venv .venv; fi

demo: build
	@$(BIN)/python scripts/demo.py $(SCRIPT)

test: test-unit test-python

test-unit: configure
	cmake --build $(BUILD)/cmake --target ktjit_tests --parallel $(JOBS)
	$(BUILD)/cmake/ktjit_tests

test-python: build test-tools
	$(BIN)/python -m pytest -n $(JOBS) $(PYTEST_ARGS)

test-packaging: build packaging-tools
	$(BIN)/python -m pytest -m slow tests/test_packaging.py $(PYTEST_ARGS)

test-micro:
	@status=0; for one in $(SERIES); do scripts/test-micro.sh $$one $(ALSO) || status=1; done; exit $$status

dist:
	@for one in $(SERIES); do $(MAKE) --no-print-directory wheel PYTHON=$$one || exit; done

wheel: dist-tools
	scripts/dist.sh '$(CURDIR)/$(BIN)/python' '$(DIST)'

test-interactive: build interactive-tools
	scripts/install-packages.sh chromium gdb linux-perf
	$(BIN)/python -m pytest -m slow tests/test_cli.py tests/test_interactive.py \
	  tests/test_native_tools.py $(PYTEST_ARGS)

# The sanitized engine sits in a copy of the package that shadows the ordinary one. The interpreter
# is not instrumented, so the run-time library is preloaded; it also leaks by design at exit.
sanitized = PYTHONPATH='$(CURDIR)/$(BUILD)/shadow' \
  ASAN_OPTIONS=detect_leaks=0:handle_segv=0:$(1) \
  LD_PRELOAD="$$(c++ -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
  $(BIN)/python -m pytest -n $(JOBS)
test-sanitized: build test-tools
	$(call configure,sanitized,-DKTJIT_SANITIZE=ON)
	cmake --build $(BUILD)/sanitized --parallel $(JOBS)
	$(BUILD)/sanitized/ktjit_tests
	rm -rf $(BUILD)/shadow && mkdir $(BUILD)/shadow && cp -r src/ktjit $(BUILD)/shadow
	CMAKE_INSTALL_ALWAYS=1 cmake --install $(BUILD)/sanitized --prefix $(BUILD)/shadow
	@# One test checks a figure of memory that the sanitizer itself adds to.
	$(call sanitized,) -k 'not (memory_flat or green or gevent or measures_both_ways)' $(PYTEST_ARGS)
	@# A quarantine would look like a leak, and greenlets would copy the stack's red zones.
	$(call sanitized,quarantine_size_mb=0:detect_stack_use_after_return=1) \
	  -k 'memory_flat or green or gevent'

lint: lint-tools
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(MAKE) --no-print-directory tidy

tidy: configure lint-tools
	@# Sources that were added since the last build need their compile commands.
	@cmake --build $(BUILD)/cmake --target build.ninja > /dev/null
	@echo 'clang-tidy: $(words $(TIDY_FILES)) files'
	@echo $(TIDY_FILES) | xargs -r -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet -p $(BUILD)/cmake

format: lint-tools
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

clean:
	rm -rf build dist src/*.egg-info src/ktjit/*.so
	@if [ -L .venv ]; then rm .venv; fi

configure:
	$(call configure,cmake)

build-tools test-tools lint-tools interactive-tools dist-tools packaging-tools:
	$(call once,$@,$(pip_install) --group $(@:-tools=))
