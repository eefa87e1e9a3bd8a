"""The recommenders' layers against their definitions."""

import itertools

import numpy as np
import pytest

from binding import Model


def randomize(model, random):
    for name, tensor in model.tensors().items():
        model.set_tensor(name, random.normal(size=tensor.shape))
    return model.tensors()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_factorisation_machine(random, dtype):
    sizes = [3, 7, 1, 4]
    fields = {"type": "multi_field", "inputs": "x", "sizes": sizes}
    layers = [
        {**fields, "name": "singles", "units": 1},
        {**fields, "name": "vectors", "units": 5, "separate": True, "bias": False},
        {"type": "dot_pairs", "name": "pairs"},
        {"type": "add", "inputs": ["singles", "pairs"]},
    ]
    indices = random.integers(sizes, size=(20, 4))
    hot = np.hstack([np.eye(size)[column] for size, column in zip(sizes, indices.T, strict=True)])
    with Model({"inputs": {"x": [4]}, "layers": layers}, dtype) as model:
        tensors = randomize(model, random)
        vectors = tensors["vectors.weight"]
        expected = hot @ tensors["singles.weight"][:, 0] + tensors["singles.bias"]
        for i, j in itertools.combinations(range(sum(sizes)), 2):
            expected += hot[:, i] * hot[:, j] * (vectors[i] @ vectors[j])
        np.testing.assert_allclose(model.predict({"x": indices})[:, 0], expected, atol=1e-4)


def test_cdae_takes_users_in_any_order(random):
    layer = {"type": "cdae", "name": "it", "inputs": ["items", "user"], "users": 6, "units": 3}
    items, users = random.normal(size=(4, 9)), np.array([5, 0, 5, 2])
    with Model({"inputs": {"items": [9], "user": [1]}, "layers": [layer]}, "float64") as model:
        tensors = randomize(model, random)
        expected = items @ tensors["it.weight"] + tensors["it.user_weight"][users]
        actual = model.predict({"items": items, "user": users})
        np.testing.assert_allclose(actual, expected + tensors["it.bias"])
