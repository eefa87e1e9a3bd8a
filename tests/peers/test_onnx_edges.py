"""Operators at the edges of their ranges, where runtimes have gone wrong."""

import itertools

import numpy as np
import pytest
import torch
from torch.nn import functional

from binding import Opened
from onnx_graphs import Graph, start_runtime


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("is_free", [False, True])
def test_no_window_starts_past_the_input(op, is_free, random, tmp_path):
    pool = functional.max_pool1d if op == "MaxPool" else functional.avg_pool1d
    more = {} if op == "MaxPool" else {"count_include_pad": False}
    windows = [(1, 2, 0), (2, 2, 1), (2, 3, 0), (2, 3, 1), (3, 3, 1), (4, 3, 2)]
    for (kernel, stride, padding), size in itertools.product(windows, (4, 5, 6)):
        g = Graph()
        x = g.input("x", ["batch", 2, "time" if is_free else size])
        y = g(op, x, kernel_shape=[kernel], strides=[stride], pads=[padding] * 2, ceil_mode=1)
        values = random.normal(size=(2, 2, size)).astype("f")
        expected = pool(torch.tensor(values), kernel, stride, padding, ceil_mode=True, **more)
        with Opened(g.save(tmp_path / "m.onnx", y)) as model:
            actual = model.predict({"x": values})
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-6)


# Where the standard puts the one cell among six, and so the cubic's share of each of those.
MIDWAY = [0, -0.09375, 0.59375, 0.59375, -0.09375, 0]
FIRST = [1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("mode", "shares"),
    [
        ("half_pixel", MIDWAY),
        ("half_pixel_symmetric", MIDWAY),
        ("pytorch_half_pixel", FIRST),
        ("align_corners", FIRST),
        ("asymmetric", FIRST),
    ],
)
def test_a_cubic_resize_to_one_cell(mode, shares, random, tmp_path):
    g = Graph()
    x = g.input("x", ["batch", 2, 6, 6])
    y = g(
        "Resize", x, "", "", [1, 1], axes=[2, 3], mode="cubic", coordinate_transformation_mode=mode
    )
    values = random.normal(size=(2, 2, 6, 6)).astype("f")
    with Opened(g.save(tmp_path / "m.onnx", y)) as model:
        actual = model.predict({"x": values})
    np.testing.assert_allclose(actual[..., 0, 0], values @ shares @ shares, 1e-5, 1e-6)


# Integers are held as reals, so a result that is a little low would lose a whole unit.
INTEGERS = {
    "Div": lambda g, x: g("Div", g("Mul", x, 41), 41),
    "Mod": lambda g, x: g("Mod", x, 41),
    "Pow": lambda g, x: g("Pow", x, 3),
    "root": lambda g, x: g("Pow", g("Mul", x, x), 0.5),
    "ReduceMean": lambda g, x: g("ReduceMean", x, [1]),
    "ReduceL2": lambda g, x: g("ReduceL2", g("Slice", x, [0], [9], [1]), [1]),
}


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.parametrize("length", [41, "time"])
def test_whole_results_stay_whole(name, length, tmp_path):
    g = Graph()
    file = g.save(tmp_path / "m.onnx", INTEGERS[name](g, g.input("x", ["batch", length], "int64")))
    x = np.arange(-200, 200).repeat(41).reshape(-1, 41)
    with Opened(file) as model:
        actual = model.predict({"x": x})
    np.testing.assert_array_equal(actual, start_runtime(file).run(None, {"x": x})[0])
