# A thin layer over the presets in CMakePresets.json.
#
#   make           build/release/ferrule and the libraries
#   make cuda      the same, and the CUDA module
#   make demo      train on Fashion-MNIST
#   make test      the C tests
#   make install   into PREFIX, by default /usr/local
#   make package   Debian packages, in build/release
#   make clean
#
# docs/testing.md lists the other targets. All but `make`, `install` and `clean` begin by installing
# what is missing. CMAKE_FLAGS goes to CMake, and ARGS to the program that a target runs.

PREFIX ?= /usr/local
FASHION_MNIST ?= /usr/share/datasets/fashion-mnist
GPU ?= cuda
GPU_TESTS = backend_kernels layer_contract device_training cli_device
# The build whose scores and packages are tested. CI gives `dev`, which it has already.
PRESET = release
PYTHON = scripts/peers.sh python
THREAD_TESTS = $(subst /test_,_,$(patsubst tests/%.c,%,$(wildcard tests/*/test_*threads*.c)))

configure = cmake --preset $(1) --log-level=WARNING $(CMAKE_FLAGS)
build = $(call configure,$(1)) && cmake --build --preset $(1)
build_and_test = $(call build,$(1)) && ctest --preset $(1)
build_python = $(call configure,$(1)) -DFERRULE_PYTHON=ON && \
    cmake --build --preset $(1) --target ferrule_python
with_cuda = $(call configure,$(1)) -DFERRULE_CUDA=ON && cmake --build --preset $(1)

# No target is a file.
.PHONY: $(shell sed -n 's/^\([a-z-]*\):.*/\1/p' Makefile)
.NOTPARALLEL: # The targets share build folders, and Ninja uses every core as it is.
export CTEST_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)

all:
	$(call build,release)

cuda:
	@scripts/install.sh build
	$(call with_cuda,release)

install: all
	cmake --install build/release --prefix $(PREFIX)

package:
	@scripts/install.sh build package
	$(call build,release)
	cpack --config build/release/CPackConfig.cmake -B build/release

demo:
	@scripts/install.sh build demo
	$(call build,release)
	build/release/ferrule train examples/fashion.json --data $(FASHION_MNIST) \
	    --out build/fashion.safetensors

dev:
	@scripts/install.sh build cmocka
	$(call build,dev)

test:
	@scripts/install.sh build test
	$(call build_and_test,dev)

test-sanitizers:
	@scripts/install.sh build test
	$(call build_and_test,$(if $(filter --short,$(ARGS)),asan-short,asan))
	$(call build,tsan) --target $(THREAD_TESTS)
	ctest --preset tsan

test-faults:
	@scripts/install.sh build test
	$(call build,dev)
	FERRULE_LONG_TESTS=1 ctest --preset dev --verbose \
	    -R '^(io_allocations|io_writes|cli_kills|model_long_service)$$'

test-mpi:
	@scripts/install.sh build test mpi
	$(call build,dev)
	FERRULE_LONG_TESTS=1 ctest --preset dev --verbose -R '^(mpi|train_rank)_'

test-cuda:
	@scripts/install.sh build test
	$(call with_cuda,dev) --target cuda_calls
	ctest --preset dev -R '^cuda_'

test-gpu:
	@scripts/install.sh build test
	$(call with_cuda,dev) --target ferrule_cuda ferrule_cli $(GPU_TESTS)
	build/dev/ferrule summary bench/mlp-small.json --device $(GPU) > /dev/null
	FERRULE_TEST_DEVICE=$(GPU) LD_LIBRARY_PATH=$(CURDIR)/build/dev$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH} \
	    ctest --preset dev --parallel 4 -R '^($(subst $() ,|,$(GPU_TESTS)))$$'

test-isas:
	@scripts/install.sh build test emulation
	$(call build,dev) --target backend_kernels ferrule_cli
	scripts/test_isas.sh $(ARGS)

test-clang:
	@scripts/install.sh build test clang
	$(call build_and_test,clang)

test-minimal:
	@scripts/install.sh build test
	$(call build_and_test,plain)
	$(call build_and_test,core)

test-arm:
	@scripts/install.sh build test emulation arm32
	$(call build_and_test,aarch64)
	$(call build_and_test,arm32)

test-bare:
	@scripts/install.sh bare
	scripts/test_bare.sh $(ARGS)

test-packages:
	@scripts/install.sh build package consumers
	$(call build,$(PRESET))
	tests/packages/check.sh build/$(PRESET) $(ARGS)

test-abi:
	@scripts/install.sh build cmocka abi
	$(call build,dev)
	python3 scripts/abi.py check

record-abi:
	@scripts/install.sh build cmocka mpi abi
	$(call build,dev)
	python3 scripts/abi.py record

test-peers:
	@scripts/install.sh build test peers browser
	$(call build,dev)
	$(PYTHON) -m pytest tests/peers $(ARGS)

test-python:
	@scripts/install.sh build test peers python
	$(call build_python,dev) python_predict example_record
	PYTHONPATH=$(CURDIR)/build/dev/python $(PYTHON) -m pytest tests/python $(ARGS)

test-wheel:
	@scripts/install.sh build python
	scripts/test_wheel.sh $(ARGS)

test-accuracy:
	@scripts/install.sh build demo accuracy
	$(call build,$(PRESET))
	python3 tests/accuracy/check.py --tool build/$(PRESET)/ferrule \
	    --fashion-mnist $(FASHION_MNIST) $(ARGS)

test-onnx:
	@scripts/install.sh build test accuracy peers
	$(call build,dev)
	$(call build,release)
	$(PYTHON) -m pytest tests/peers -m slow
	$(PYTHON) examples/export_resnet.py build/resnet18.onnx
	python3 tests/accuracy/check.py resnet

fuzz:
	@scripts/install.sh build test peers fuzz
	$(call build,dev) --target ferrule_for_peers ferrule_cli
	$(call build,fuzz)
	PYTHONPATH=tests/peers $(PYTHON) tests/fuzz/seeds.py
	python3 tests/fuzz/run.py $(ARGS)

bench:
	@scripts/install.sh build demo peers bench mpi
	$(call build,release)
	$(PYTHON) bench/run.py --fashion-mnist $(FASHION_MNIST) $(ARGS)

bench-python:
	@scripts/install.sh build peers python
	$(call build_python,release) bench_fit
	PYTHONPATH=build/release/python $(PYTHON) bench/python_step.py build/release/bench/fit

bench-gpu: cuda
	python3 bench/gpu.py --device $(GPU) $(ARGS)

lint:
	@scripts/install.sh build test peers python lint
	$(call build_python,dev)
	scripts/lint.sh check $(ARGS)

format:
	@scripts/install.sh peers lint
	scripts/lint.sh format

clean:
	rm -rf build
