"""The solvers reach SciPy's minimum, and L-BFGS in at most twice its evaluations."""

from contextlib import ExitStack

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.datasets import load_breast_cancer

from binding import Model, call, lend, library, make


def solve(description, start, arrays, options):
    """Returns the weights and the number of evaluations."""
    with Model(description, "float64") as model, ExitStack() as stack:
        for name, values in start.items():
            model.set_tensor(name, values)
        data = make(stack, "data", "data_new", model.context)
        for name, array in arrays.items():
            call("data_add_array", data, name, *lend(stack, array))
        trainer = make(stack, "trainer", "trainer_new", model.handle, data, options)
        while not library.ferrule_trainer_done(trainer):
            call("trainer_step", trainer)
        assert library.ferrule_trainer_figure(trainer, b"converged") == 1
        weights = np.concatenate([tensor.ravel() for tensor in model.tensors().values()])
        return weights, library.ferrule_trainer_figure(trainer, b"evaluations")


# With an input of 1, the two dense layers are the variables a and b.
ROSENBROCK = {
    "inputs": {"one": [1]},
    "layers": [
        {"type": "dense", "name": "a", "units": 1, "bias": False},
        {"type": "dense", "name": "b", "inputs": ["one"], "units": 1, "bias": False},
        {"type": "multiply", "name": "square", "inputs": ["a", "a"]},
        {"type": "subtract", "name": "bend", "inputs": ["b", "square"]},
        {"type": "concat", "inputs": ["a", "bend"]},
        {"type": "loss", "loss": "mse", "sum_outputs": True, "weights": [1, 100]},
    ],
}


@pytest.mark.parametrize("start", [(-1.2, 1), (2, -1), (-3, -4)])
@pytest.mark.parametrize(("ours", "theirs"), [("lbfgs", "L-BFGS-B"), ("conjugate_gradient", "CG")])
def test_rosenbrock(start, ours, theirs):
    peer = optimize.minimize(optimize.rosen, start, jac=optimize.rosen_der, method=theirs)
    weights, evaluations = solve(
        ROSENBROCK,
        {"a.weight": [start[0]], "b.weight": [start[1]]},
        {"one": np.ones((1, 1)), "y": np.array([[1.0, 0.0]])},
        f"optimizer={ours}, epochs=1000, tolerance=1e-5",
    )
    print(f"{ours} from {start}: {evaluations:.0f} evaluations, SciPy {peer.nfev}")
    np.testing.assert_allclose(weights, [1, 1], atol=1e-4)
    assert evaluations <= 2 * peer.nfev or ours != "lbfgs"


@pytest.mark.parametrize("solver", ["lbfgs", "conjugate_gradient", "line_descent"])
@pytest.mark.parametrize("batches", ["batch=1000", "batch=100, accumulate=6"])
def test_logistic_regression(solver, batches):
    x, y = load_breast_cancer(return_X_y=True)
    x = (x - x.mean(0)) / x.std(0)

    def loss(w):
        logits = x @ w[:-1] + w[-1]
        error = (special.expit(logits) - y) / len(y)
        value = np.mean(np.logaddexp(0, logits) - y * logits) + 0.001 * w[:-1] @ w[:-1]
        return value, np.append(x.T @ error + 0.002 * w[:-1], error.sum())

    options = {"gtol": 1e-6, "ftol": 0}
    peer = optimize.minimize(loss, np.zeros(31), jac=True, method="L-BFGS-B", options=options)
    layer = {"type": "output", "units": 1, "loss": "binary_cross_entropy", "initializer": "zeros"}
    weights, evaluations = solve(
        {"inputs": {"x": [30]}, "layers": [layer]},
        {},
        {"x": x, "y": y[:, None].astype(float)},
        f"optimizer={solver}, l2=0.001, epochs=5000, tolerance=1e-6, {batches}",
    )
    print(f"{solver}: {evaluations:.0f} evaluations, SciPy {peer.nfev}")
    assert loss(weights)[0] == pytest.approx(peer.fun, abs=1e-8)
    assert evaluations <= 2 * peer.nfev or solver != "lbfgs"
