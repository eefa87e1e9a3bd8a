# A thin layer over the presets in CMakePresets.json.
#
#   make                  build/release/ferrule and the libraries
#   make cuda             the same, and the CUDA module
#   make demo             train on Fashion-MNIST
#   make test             the C tests
#   make test-sanitizers  the same under ASan and UBSan, and the threaded ones under TSan
#   make test-faults      fail every allocation and write, kill 200 runs, predict a million times
#   make test-mpi         train on several ranks, failing each allocation and exchange
#   make test-cuda        build the CUDA module, and check what can be checked with no GPU
#   make test-gpu         the op suite, the layers and training, on a GPU
#   make test-isas        the kernels of processors that this one is not, under emulation (long)
#   make test-peers       compare results with PyTorch, Keras, NumPy and safetensors
#   make test-python      the Python package, as it lies in the build folder
#   make test-wheel       install it from a git URL and from a wheel, in new environments
#   make test-accuracy    train on real data sets and check the scores (long)
#   make test-onnx        download two published models, compare them, and fine-tune one (long)
#   make fuzz             run each fuzzer for ten minutes (long)
#   make bench            measure speed and memory beside PyTorch, JAX and ONNX Runtime (long)
#   make bench-python     measure a training step from Python beside one from C
#   make bench-gpu        time the six workloads on a GPU
#   make lint, format     check, and mend, the source
#   make clean
#
# All but the first and the last begin by installing what is missing. CMAKE_FLAGS goes to CMake, and
# ARGS to the program that test-isas, test-peers, test-python, test-wheel, test-accuracy, fuzz or
# bench runs.

FASHION_MNIST ?= /usr/share/datasets/fashion-mnist
GPU ?= cuda
GPU_TESTS = backend_kernels layer_contract device_training cli_device
PYTHON = scripts/peers.sh python
THREAD_TESTS = $(subst /test_,_,$(patsubst tests/%.c,%,$(wildcard tests/*/test_*threads*.c)))

configure = cmake --preset $(1) --log-level=WARNING $(CMAKE_FLAGS)
build = $(call configure,$(1)) && cmake --build --preset $(1)
build_python = $(call configure,$(1)) -DFERRULE_PYTHON=ON && \
    cmake --build --preset $(1) --target ferrule_python
with_cuda = $(call configure,$(1)) -DFERRULE_CUDA=ON && cmake --build --preset $(1)

.PHONY: all demo test test-sanitizers test-faults test-mpi test-isas test-peers test-accuracy \
    test-python test-wheel test-onnx fuzz bench bench-python lint format clean \
    cuda test-cuda test-gpu bench-gpu
.NOTPARALLEL: # The targets share build folders, and Ninja uses every core as it is.

all:
	$(call build,release)

cuda:
	@scripts/install.sh build
	$(call with_cuda,release)

demo:
	@scripts/install.sh build demo
	$(call build,release)
	build/release/ferrule train examples/fashion.json --data $(FASHION_MNIST) \
	    --out build/fashion.safetensors

test:
	@scripts/install.sh build test
	$(call build,dev)
	ctest --preset dev

test-sanitizers:
	@scripts/install.sh build test
	$(call build,asan)
	ctest --preset asan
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
	$(call build,release)
	python3 tests/accuracy/check.py --fashion-mnist $(FASHION_MNIST) $(ARGS)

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
	scripts/lint.sh check

format:
	@scripts/install.sh peers lint
	scripts/lint.sh format

clean:
	rm -rf build
