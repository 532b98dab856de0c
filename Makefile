# Each target installs what it needs: Debian packages through apt, Python packages into .venv/.

PYTHON ?= python3
JOBS ?= $(shell nproc)
# OFF leaves out the C and C++ compiler, and with it LLVM.
THALWEG_LLVM ?= ON
# Where PyTorch's makers serve its build for CPUs. Empty leaves PyTorch out of `make build`.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

BUILD_PACKAGES := g++ cmake ninja-build pkg-config ccache python3-dev python3-venv \
                  libisl-dev libfmt-dev libcli11-dev nlohmann-json3-dev libxxhash-dev libhwy-dev
LLVM_PACKAGES := $(if $(filter OFF,$(THALWEG_LLVM)),,llvm-22-dev clang-22 lld-22)
TEST_PACKAGES := libgtest-dev clang clang-format-22 clang-tidy-22 clang-tools-22 libomp-22-dev libclang-rt-22-dev \
                 gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user gdb \
                 ocl-icd-libopencl1 pocl-opencl-icd oclgrind opencl-c-headers libamdhip64-dev rocm-device-libs

BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
# Keeping the build tree makes the next build incremental.
PIP_BUILD := --no-build-isolation --no-deps --config-settings=build-dir=build/release
CXX_FILES = $(shell find src runtime tests/cpp -name '*.cpp' -o -name '*.c' -o -name '*.h' | sort)
# Programs for Thalweg to compile, which are formatted but are not in the build that clang-tidy reads.
PROGRAM_FILES = $(shell find bench examples tests/c tests/plugins -name build -prune -false -o -name '*.cpp' -o -name '*.c' -o -name '*.h' | sort)

BLAS_PATH := import scipy_openblas32 as blas; print(blas.get_lib_dir() + "/libscipy_openblas.so")
# NVIDIA's wheel, through which the tests put generated CUDA. It has its own folder, as PyTorch may need another.
WITH_NVRTC := CUDA_HOME="$(CURDIR)/.venv/nvrtc/nvidia/cu13"

export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
# So that checkouts in different folders share their objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

.NOTPARALLEL:
.DELETE_ON_ERROR:
.PHONY: build demo bench bench-networks gpu-bundle wheel test lint lint-format lint-python lint-cpp test-cpp \
        test-python test-pytorch format clean build-packages llvm-packages test-packages check-tree

build: .venv/build.txt .venv/cpu-torch llvm-packages
	@echo "Building Thalweg into .venv/ (some minutes the first time)"
	$(PIP) install --quiet $(PIP_BUILD) --config-settings=cmake.define.THALWEG_LLVM=$(THALWEG_LLVM) .

demo: build
	$(BIN)/python examples/shallow_water.py
ifneq ($(THALWEG_LLVM),OFF)
	@echo "examples/heat.c, with Thalweg switched off and on:"
	@for flag in -thalweg-noop -thalweg-tune=openmp; do \
	    $(BIN)/thalweg-cc -O3 -march=native $$flag examples/heat.c -o build/heat && build/heat || exit; done
endif

bench: build .venv/bench.txt
	$(BIN)/python bench/run.py

bench-networks: build .venv/networks.txt
	$(BIN)/python bench/networks.py
	$(BIN)/python bench/training.py

# Take the folder to a machine with a GPU, and there run its run.py.
gpu-bundle: build
	$(BIN)/python tools/gpu_bundle.py build/release/libthalweg.so build/gpu-bundle

# auditwheel copies the other libraries into the wheel. OpenMP's runtime stays the system's, so that a
# process has one. The C and C++ compiler is left out: it is tied to the LLVM that it was built with.
wheel: .venv/build.txt .venv/wheel.txt
	rm -rf build/wheel
	$(PIP) wheel --quiet $(PIP_BUILD) --config-settings=cmake.define.THALWEG_LLVM=OFF --wheel-dir build/wheel .
	PATH="$$PWD/$(BIN):$$PATH" auditwheel repair --exclude libgomp.so.1 --wheel-dir dist build/wheel/*.whl

test: lint-format lint-python test-cpp test-python test-pytorch lint-cpp

lint: lint-format lint-python lint-cpp

lint-format: test-packages
	@clang-format-22 --dry-run --Werror $(CXX_FILES) $(PROGRAM_FILES)

lint-python: .venv/build.txt .venv/test.txt
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

lint-cpp: check-tree
	@cmake --build build/check --target thalweg_interface
	@$(BIN)/python tools/tidy.py build/check $(JOBS) $(filter %.cpp,$(CXX_FILES))
	@printf '%s\n' examples/plugin/*.cpp | xargs -P $(JOBS) -I FILE clang-tidy-22 --quiet FILE -- \
	    -std=c++20 -Isrc -I. -Ibuild/check/include -DABACUS_FOLDER='"."'

test-cpp: check-tree .venv/nvrtc.txt
	cmake --build build/check --target thalweg_tests
	seq 0 $$(($(JOBS) - 1)) | THALWEG_TEST_BLAS="$$($(BIN)/python -c '$(BLAS_PATH)')" GTEST_TOTAL_SHARDS=$(JOBS) \
	    $(WITH_NVRTC) xargs -P $(JOBS) -I SHARD_NUMBER env GTEST_SHARD_INDEX=SHARD_NUMBER build/check/thalweg_tests --gtest_brief=1

test-python: build test-packages .venv/test.txt .venv/nvrtc.txt
	$(WITH_NVRTC) PATH="$$PWD/$(BIN):$$PATH" pytest

test-pytorch: build .venv/test.txt
	$(BIN)/pytest tests/python/pytorch

format: test-packages .venv/test.txt
	@clang-format-22 -i $(CXX_FILES) $(PROGRAM_FILES)
	$(BIN)/ruff format

clean:
	rm -rf build dist .venv

# The sanitized build. It lists the bindings, the plugin and the drivers only so that clang-tidy knows their flags.
check-tree: test-packages .venv/build.txt
	cmake -S . -B build/check -G Ninja --log-level=WARNING -DCMAKE_CXX_FLAGS="-Og -g1" \
	    -DTHALWEG_TESTS=ON -DTHALWEG_SANITIZE=ON -DTHALWEG_PYTHON=ON -DPython_EXECUTABLE="$$PWD/$(BIN)/python"

build-packages:
	@tools/require-packages $(BUILD_PACKAGES)

llvm-packages:
	@tools/require-packages $(LLVM_PACKAGES) || { echo "To build without LLVM, add THALWEG_LLVM=OFF." >&2; exit 1; }

test-packages:
	@tools/require-packages $(BUILD_PACKAGES) $(LLVM_PACKAGES) $(TEST_PACKAGES)

$(BIN)/pip: | build-packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Set PYTHON to Python 3.11 or later.")'
	$(PYTHON) -m venv .venv

# Failing that, the groups that need PyTorch get the usual build, which brings some gigabytes of CUDA.
.venv/cpu-torch: pyproject.toml | $(BIN)/pip
ifneq ($(TORCH_INDEX),)
	@$(BIN)/python tools/requirements.py torch | \
	    $(PIP) install --quiet --retries 0 --timeout 15 --index-url $(TORCH_INDEX) -r /dev/stdin 2> $@.log || \
	    echo "PyTorch's build for CPUs could not be installed ($@.log says why). Thalweg works without it."
endif
	@touch $@

.venv/nvrtc.txt: PIP_PLACE := --upgrade --target .venv/nvrtc
.venv/test.txt .venv/networks.txt: | .venv/cpu-torch

# Records that a dependency group is installed.
.venv/%.txt: pyproject.toml | $(BIN)/pip
	$(BIN)/python tools/requirements.py $* > $@.part
	$(PIP) install --quiet $(PIP_PLACE) -r $@.part
	@mv $@.part $@
