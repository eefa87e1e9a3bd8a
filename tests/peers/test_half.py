"""The 16-bit types convert as in NumPy and PyTorch, and those read the files that hold them."""

from ctypes import byref, c_size_t

import numpy as np
import pytest
import torch
from safetensors import safe_open

from binding import DTYPES, Model, Shape, Tensor, call, run_tool

HALVES = ["float16", "bfloat16"]
EVERY_PATTERN = np.arange(2**16, dtype=np.uint16)
DESCRIPTION = {  # An odd number of parameters, which could misalign whatever followed them.
    "inputs": {"x": [4]},
    "layers": [
        {"type": "dense", "name": "hidden", "units": 5, "activation": "tanh"},
        {"type": "batch_norm", "name": "norm"},
        {"type": "output", "name": "answer", "units": 3, "loss": "cross_entropy"},
    ],
}


def convert(values, source, target):
    """Values of 16 bits come and go as their bit patterns."""
    tensor, result = Tensor(), np.zeros(values.size, np.uint16 if target in HALVES else target)
    shape = Shape(1, values.shape)
    call("tensor_wrap", byref(tensor), DTYPES.index(source), shape, None, values.ctypes)
    call("tensor_read", result.ctypes, tensor, DTYPES.index(target), c_size_t(result.size))
    return result


def torch_widen(patterns, dtype):
    return torch.from_numpy(patterns.view(np.int16)).view(getattr(torch, dtype)).float().numpy()


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("dtype", HALVES)
def test_every_value_widens_as_in_pytorch(dtype):
    assert_same(convert(EVERY_PATTERN, dtype, "float32"), torch_widen(EVERY_PATTERN, dtype))


@pytest.mark.parametrize(("dtype", "tie"), [("float16", 1 << 12), ("bfloat16", 1 << 15)])
def test_floats_narrow_as_in_pytorch(random, dtype, tie):
    exact = torch_widen(EVERY_PATTERN, dtype).view(np.uint32)
    near = [exact + np.uint32(step) for step in [0, 1, tie - 1, tie, tie + 1]]
    values = np.concatenate([*near, random.integers(2**32, size=10**6, dtype=np.uint32)])
    values = values.view(np.float32)
    expected = torch.from_numpy(values).to(getattr(torch, dtype)).float().numpy()
    assert_same(torch_widen(convert(values, "float32", dtype), dtype), expected)


def test_doubles_round_once_as_in_numpy():
    exact = EVERY_PATTERN[:0x7C00].view(np.float16).astype(np.float64)
    ties = (exact[:-1] + exact[1:]) / 2
    values = np.concatenate([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    assert_same(convert(values, "float64", "float16").view(np.float16), values.astype(np.float16))


@pytest.mark.parametrize("dtype", HALVES)
def test_pytorch_reads_rounded_weights_and_their_masters(tmp_path, random, dtype):
    arrays = {"x": random.normal(size=(20, 4)).astype("float16"), "y": random.integers(3, size=20)}
    with Model(DESCRIPTION, dtype) as model:
        model.train(arrays, "epochs=2")
        model.save(tmp_path / "model.safetensors")
        ours, predicted = model.tensors(), model.predict({"x": arrays["x"]})
    with safe_open(tmp_path / "model.safetensors", "pt") as file:
        for name, values in ours.items():
            stored = file.get_tensor(name)
            np.testing.assert_array_equal(stored.double().numpy(), values)
            if name in {"norm.mean", "norm.variance"}:
                assert stored.dtype == torch.float32
                continue
            master = file.get_tensor(f"training/master/{name}")
            assert (stored.dtype, master.dtype) == (getattr(torch, dtype), torch.float32)
            assert torch.equal(master.to(stored.dtype), stored)
            assert not torch.equal(master, stored.float())

    np.savez(tmp_path / "data.npz", **arrays)
    files = "--data", tmp_path / "data.npz", "--out", tmp_path / "out.npz"
    run_tool("predict", tmp_path / "model.safetensors", *files)
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["y"], predicted, rtol=1e-6)
