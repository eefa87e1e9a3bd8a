"""Layers and losses written in Python, against NumPy and PyTorch, and then in C."""

import pickle
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from torch.nn import functional

import ferrule
from ferrule import CustomLayer, CustomLoss, Input, Model, Value, layers, ops
from samples import BUILD, Array, noise, points, run, tool

Formula = Callable[[Any], Any]


class Lambda(CustomLayer):
    def __init__(self, formula: Formula) -> None:
        super().__init__(name="own")
        self.formula = formula

    def forward(self, x: Value) -> Any:
        return self.formula(x)


class Gated(CustomLayer):
    stepwise = True

    def __init__(self, units: int) -> None:
        super().__init__()
        self.units = units

    def forward(self, x: Value) -> Value:
        shape = x.shape[-1], self.units
        gate = ops.sigmoid(x @ self.weight("gate", shape) + self.weight("bias", self.units, "ones"))
        return ops.dropout(x @ self.weight("weight", shape) * gate, 0.1) / 2 - gate**2


def compute(formula: Formula, x: Array) -> Any:
    return Model([Input(*x.shape[1:]), Lambda(formula)], dtype="float64").predict(x)


X = noise(3, 4, 6).astype(np.float64)
MATRIX = noise(6, 2, seed=1).astype(np.float64)

# Each of these means the same to a Value and to a NumPy array.
FORMULAS: list[Formula] = [
    lambda x: (x + 1) * (2 - x) / (3 + x * x) - 4 / (1 + abs(x)) + 0.1 * -x,
    lambda x: x**2 + abs(x) ** 1.5 + 3**x + (+x),
    lambda x: MATRIX[:, 0] * x - np.float32(2) * x + np.arange(4)[:, None],
    lambda x: x @ MATRIX,
    lambda x: x @ x.mT,
    lambda x: (x > 0) * 1 + (x >= x) * 2 + (x < 1) * 4 + (x <= -1) * 8 + (x == x) * 16 + (x != x),
    lambda x: x[:, 1:3, :-1],
    lambda x: x[..., -2:99],
    lambda x: x[:, -1] + x[:, 0, :],
    lambda x: x[:, None, 2, ..., None],
    lambda x: x.reshape(-1, 2, 12),
    lambda x: x.reshape((x.shape[0], -1)),
    lambda x: x.transpose(0, 2, 1),
    lambda x: x.sum(1) + x.mean(-2) * x.max(1) - x.min(1),
    lambda x: x - x.mean((1, 2), keepdims=True),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_operators_are_numpys(formula: Formula) -> None:
    np.testing.assert_allclose(compute(formula, X), formula(X), rtol=1e-12, atol=1e-12)


KERNEL = noise(2, 6, 3).astype(np.float64)
LABELS = np.eye(6)[[0, 5, 2, 2]]
PAIRS: dict[str, tuple[Formula, Formula]] = {
    **{
        name: (getattr(ops, name), getattr(torch, name))
        for name in "atan cos erf exp floor relu sigmoid sign sin square tanh".split()  # noqa: SIM905
    },
    **{
        name: (getattr(ops, name), getattr(functional, name))
        for name in ("elu", "gelu", "silu", "softplus")
    },
    "apply": (lambda x: ops.apply("mish", x), functional.mish),
    "log": (lambda x: ops.log(abs(x)), lambda x: x.abs().log()),
    "sqrt": (lambda x: ops.sqrt(abs(x)), lambda x: x.abs().sqrt()),
    "leaky_relu": (ops.leaky_relu, lambda x: functional.leaky_relu(x, 0.2)),
    "softmax": (ops.softmax, lambda x: x.softmax(-1)),
    "log_softmax": (ops.log_softmax, lambda x: x.log_softmax(-1)),
    "log_sum_exp": (ops.log_sum_exp, lambda x: x.logsumexp(-1)),
    "stop_gradient": (ops.stop_gradient, lambda x: x),
    "maximum": (lambda x: ops.maximum(x, -x), torch.abs),
    "minimum": (lambda x: ops.minimum(0.5, x), lambda x: x.clamp(max=0.5)),
    "clip": (lambda x: ops.clip(x, -0.5), lambda x: x.clamp(-0.5)),
    "select": (lambda x: ops.select(x > 0, x, 3), lambda x: torch.where(x > 0, x, 3)),
    "concat": (lambda x: ops.concat([x, -x], 1), lambda x: torch.cat([x, -x], 1)),
    "pad": (lambda x: ops.pad(x, 1, 2), lambda x: functional.pad(x, (1, 2))),
    "gather": (
        lambda x: ops.gather(MATRIX, x > 0),
        lambda x: torch.tensor(MATRIX)[(x > 0).long()],
    ),
    "positions": (lambda x: x + ops.positions(x, 2), lambda x: x + torch.arange(6)),
    "standardize": (ops.standardize, lambda x: functional.layer_norm(x, [6])),
    "convolution": (
        lambda x: ops.convolution(x, KERNEL, stride=2, padding=1),
        lambda x: functional.conv1d(x.mT, torch.tensor(KERNEL.T), stride=2, padding=1).mT,
    ),
    "max_pool": (ops.max_pool, lambda x: functional.max_pool1d(x.mT, 2).mT),
    "avg_pool": (
        lambda x: ops.avg_pool(x, 3, stride=1),
        lambda x: functional.avg_pool1d(x.mT, 3, 1).mT,
    ),
    "cross_entropy": (
        lambda x: ops.cross_entropy(x, 0 * x + LABELS),
        lambda x: -(x.log_softmax(-1) * torch.tensor(LABELS)).sum(-1),
    ),
    "binary_cross_entropy": (
        lambda x: ops.binary_cross_entropy(x, x > 1),
        lambda x: functional.binary_cross_entropy_with_logits(
            x, (x > 1).double(), reduction="none"
        ),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_ops_are_pytorchs(name: str) -> None:
    ours, theirs = PAIRS[name]
    np.testing.assert_allclose(compute(ours, X), theirs(torch.tensor(X)), rtol=1e-9, atol=1e-12)


def test_the_other_ops() -> None:
    assert set(ops.__all__) - set(PAIRS) == {"dropout", "mask", "normal", "uniform"}
    zeros = np.zeros((100, 100))
    assert compute(ops.uniform, zeros).mean() == pytest.approx(0.5, abs=0.02)
    assert compute(ops.normal, zeros).std() == pytest.approx(1, abs=0.05)
    np.testing.assert_array_equal(compute(lambda x: ops.dropout(x, 0.5), X), X)


def test_masks() -> None:
    class RealMean(CustomLayer):
        def forward(self, x: Value) -> Value:
            self.set_mask(None)
            return x.sum(1) / ops.mask(x).sum(1)

    sequences = [noise(length, 2) for length in (3, 1, 5)]
    outputs = Model([Input(None, 2), RealMean()]).predict(sequences)
    np.testing.assert_allclose(outputs, [each.mean(axis=0) for each in sequences], atol=1e-6)


def test_a_step_through_a_layer_and_a_loss_is_pytorchs() -> None:
    class Mix(CustomLayer):
        def forward(self, a: Value, b: Value) -> Value:
            return ops.tanh(a @ self.weight("w", (4, 2))) * b * (2 if self.training else 1)

    class Charbonnier(CustomLoss):
        def loss(self, scores: Value, labels: Value) -> Value:
            return ops.sqrt((scores - labels) ** 2 + 0.01)

    model = Model(Charbonnier()(Mix()(Input(4, name="a"), Input(2, name="b"))))
    x, y = {"a": noise(8, 4), "b": noise(8, 2, seed=1)}, noise(8, 2, seed=2)
    w = torch.tensor(model.get_weights()["mix_1.w"], requires_grad=True)
    outputs = torch.tanh(torch.tensor(x["a"]) @ w) * torch.tensor(x["b"])
    np.testing.assert_allclose(model.predict(x), outputs.detach(), atol=1e-6)
    loss = torch.sqrt((2 * outputs - torch.tensor(y)) ** 2 + 0.01).mean()
    (gradient,) = torch.autograd.grad(loss, w)

    history = model.fit(x, y, epochs=1, optimizer="sgd", learning_rate=1)
    assert history.loss == pytest.approx([loss.item()])
    np.testing.assert_allclose(model.get_weights()["mix_1.w"], (w - gradient).detach(), atol=1e-6)


def test_a_loss_over_classes() -> None:
    class Focal(CustomLoss):
        labels = "classes"

        def predict(self, scores: Value) -> Value:
            return ops.softmax(scores)

        def loss(self, scores: Value, labels: Value) -> Value:
            return -(labels * (1 - ops.softmax(scores)) ** 2 * ops.log_softmax(scores)).sum(-1)

    model = Model([layers.Dense(3), Focal()])
    model.fit(*points(), epochs=60, learning_rate=0.05)
    assert model.evaluate(*points())["accuracy"] > 0.95


def test_a_saved_model_predicts_and_trains_without_python(tmp_path: Path) -> None:
    (x, y), path = points(), tmp_path / "gated.safetensors"
    model = Model([Gated(8), Gated(5), layers.Output()])
    model.fit(x, y, epochs=30, learning_rate=0.02)
    assert model.evaluate(x, y)["accuracy"] > 0.9
    assert model.check_gradients()["max_relative_error"] < 1e-5
    model.save(path)

    outputs = model.predict(x)
    assert run(BUILD / "python/predict", path, outputs.size, given=x.tobytes()) == outputs.tobytes()

    np.savez(tmp_path / "data.npz", x=x, y=y)
    tool("train", "--data", tmp_path / "data.npz", "--out", path, "--resume", "--epochs", 32)
    model.fit(x, y, epochs=32, resume=True)
    np.testing.assert_equal(ferrule.load(path).get_weights(), model.get_weights())


def test_a_pickle_needs_a_layers_class_only_while_shapes_wait() -> None:
    shaped = Model([Input(2), Lambda(lambda x: x * 2)])
    assert pickle.loads(pickle.dumps(shaped)).predict([[1, 2]]).tolist() == [[2, 4]]

    waiting = Model([Gated(3), layers.Output()])
    copied = pickle.loads(pickle.dumps(waiting))
    waiting.fit(*points(), epochs=1)
    copied.fit(*points(), epochs=1)
    assert copied.to_bytes() == waiting.to_bytes()


def test_only_a_stepwise_layer_steps() -> None:
    model, x = Model([Input(None, 2), Gated(3)]), noise(1, 4, 2)
    np.testing.assert_allclose(model.stepper().step(x[:, 1]), model.predict(x)[:, 1], atol=1e-6)
    with pytest.raises(ferrule.FerruleError, match="'own'"):
        Model([Input(None, 2), Lambda(lambda x: x)]).stepper()


def test_a_class_may_have_a_built_in_types_name() -> None:
    class Dense(CustomLayer):
        def forward(self, x: Value) -> Value:
            return x + 1

    assert Model([Input(1), Dense()]).predict([[1]]) == 2


@pytest.mark.parametrize(
    ("formula", "error", "says"),
    [
        (lambda x: x if x > 0 else -x, TypeError, "use ops.select"),
        (lambda x: np.concatenate([x, x]), TypeError, "in place of NumPy"),
        (lambda x: x**x, TypeError, "exponent must be a number"),
        (lambda x: x[:, ::2], IndexError, "step of 1"),
        (lambda x: x[:, 4], IndexError, "no fixed position 4"),
        (lambda x: x[:, :, :, 0], IndexError, "too many indices"),
        (lambda x: x[:, [0, 1]], TypeError, "use ops.gather"),
        (lambda x: (x, x), TypeError, "Lambda.forward must return one value"),
        (lambda x: x + np.inf, ferrule.FerruleError, "^layer 'own'.*but is 'inf'"),
        (lambda x: ops.apply("sine", x), ferrule.OptionError, "did you mean 'sin'"),
        (lambda x: {}["key"], KeyError, "key"),  # type: ignore[index, unused-ignore]
    ],
)
def test_mistakes_are_explained(formula: Formula, error: type[Exception], says: str) -> None:
    with pytest.raises(error, match=says):
        compute(formula, X)


def test_a_refused_op_names_the_layer_and_shows_the_line() -> None:
    def mismatched(x: Value) -> Value:
        return x @ np.ones((5, 2))

    with pytest.raises(ferrule.ShapeError, match="'own'") as caught:
        compute(mismatched, X)
    assert "return x @ np.ones((5, 2))" in "".join(traceback.format_exception(caught.value))


def test_a_value_is_of_no_use_after_its_call() -> None:
    kept: list[Value] = []

    def keep(x: Value) -> Value:
        kept.append(x)
        return x

    compute(keep, X)
    with pytest.raises(ferrule.UsageError, match="only inside the `forward`"):
        kept[0] + 1
    with pytest.raises(ferrule.UsageError, match="from another call"):
        compute(lambda x: x + kept[0], X)
