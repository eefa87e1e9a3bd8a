"""Twenty steps of each optimizer, schedule, regulariser and limit, beside PyTorch's, Keras's or
DL4J's stated formulas."""

import keras
import numpy as np
import pytest
import torch
from torch import nn, optim
from torch.optim import lr_scheduler

from binding import Model
from twins import REFERENCE, Twins, check_close

EXAMPLES, BATCH, EPOCHS = 14, 4, 5  # The last batch is short.
STEPS = 20


def describe(train, first=None):
    return {
        "inputs": {"x": [5]},
        "layers": [
            {"type": "dense", "units": 21, "activation": "tanh", "train": first or {}},
            {"type": "output", "units": 3, "loss": "cross_entropy"},
        ],
        "train": train,
    }


def draw(random):
    return random.normal(size=(EXAMPLES, 5)), random.integers(3, size=EXAMPLES)


def beside_pytorch(train, make_optimizer, path, random, loss=None, first=None):
    network = nn.Sequential(nn.Linear(5, 21), nn.Tanh(), nn.Linear(21, 3))
    x, classes = draw(random)
    with Twins(describe({"convention": "pytorch", **train}, first), network, path) as twins:
        optimizer = make_optimizer(network)
        twins.check_training(
            {"x": x}, classes, loss or nn.CrossEntropyLoss(), optimizer, BATCH, EPOCHS
        )
        twins.check_weights()


PYTORCH = [
    (optim.SGD, {"lr": 0.1}),
    (optim.SGD, {"lr": 0.1, "momentum": 0.9}),
    (optim.SGD, {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    (optim.SGD, {"lr": 0.1, "momentum": 0.5, "weight_decay": 0.1}),
    (optim.Adam, {}),
    (optim.Adam, {"lr": 0.05, "betas": (0.7, 0.9), "eps": 0.01}),
    (optim.Adam, {"lr": 0.05, "weight_decay": 0.1}),
    (optim.Adam, {"lr": 0.05, "betas": (0.7, 0.6), "amsgrad": True}),
    (optim.AdamW, {"lr": 0.05}),
    (optim.AdamW, {"lr": 0.05, "weight_decay": 0.3}),
    (optim.NAdam, {}),
    (optim.NAdam, {"lr": 0.02, "betas": (0.7, 0.9), "eps": 0.01}),
    (optim.Adamax, {}),
    (optim.Adamax, {"lr": 0.05, "betas": (0.7, 0.9), "eps": 0.01}),
    (optim.Adagrad, {}),
    (optim.Adagrad, {"lr": 0.1, "eps": 0.01, "initial_accumulator_value": 0.2}),
    (optim.RMSprop, {}),
    (optim.RMSprop, {"alpha": 0.8, "eps": 0.01, "momentum": 0.5, "centered": True}),
    (optim.Adadelta, {}),
    (optim.Adadelta, {"lr": 0.5, "rho": 0.8, "eps": 0.01, "weight_decay": 0.1}),
]
RENAMED = {
    "lr": "learning_rate",
    "eps": "epsilon",
    "alpha": "rho",
    "beta_1": "beta1",
    "beta_2": "beta2",
    "initial_accumulator_value": "initial_accumulator",
    "clipnorm": "clip_norm",
    "clipvalue": "clip_value",
    "global_clipnorm": "clip_global_norm",
}


def in_our_words(name, options):
    ours = {RENAMED.get(key, key): value for key, value in options.items()}
    if "betas" in ours:
        ours["beta1"], ours["beta2"] = ours.pop("betas")
    return {"type": "amsgrad" if ours.pop("amsgrad", False) else name.lower(), **ours}


@pytest.fixture
def _counts_in_float64():
    """PyTorch keeps an optimizer's step, and NAdam's product, in the default type."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("_counts_in_float64")
@pytest.mark.parametrize(("kind", "options"), PYTORCH)
def test_optimizer_of_pytorch(kind, options, path, random):
    train = {"optimizer": in_our_words(kind.__name__, options)}
    beside_pytorch(train, lambda network: kind(network.parameters(), **options), path, random)


SCHEDULES = [
    ({"type": "cosine", "final_fraction": 0.1}, lr_scheduler.CosineAnnealingLR, (STEPS, 0.01)),
    ({"type": "step", "every": 3, "factor": 0.5}, lr_scheduler.StepLR, (3, 0.5)),
    ({"type": "step", "every": 2, "per": "epoch"}, lr_scheduler.StepLR, (8, 0.1)),
    ("exponential[factor=0.9]", lr_scheduler.ExponentialLR, (0.9,)),
    ("polynomial[length=15, power=2]", lr_scheduler.PolynomialLR, (15, 2)),
    ("piecewise[at=[4, 9], factors=[0.5, 0.25]]", lr_scheduler.MultiStepLR, ([4, 9], 0.5)),
    ("constant[warmup=5]", lr_scheduler.LinearLR, (0.2, 1, 4)),
    (
        "cycle[length=8, tail=0, start=0.2]",
        lambda optimizer: lr_scheduler.CyclicLR(optimizer, 0.02, 0.1, 4, cycle_momentum=False),
        (),
    ),
]


@pytest.mark.parametrize(("schedule", "kind", "arguments"), SCHEDULES)
def test_schedule_of_pytorch(schedule, kind, arguments, path, random):
    def scheduled(network):
        optimizer = optim.SGD(network.parameters(), 0.1, momentum=0.5)
        scheduler = kind(optimizer, *arguments)
        optimizer.register_step_post_hook(lambda *_: scheduler.step())
        return optimizer

    train = {"optimizer": "sgd", "learning_rate": 0.1, "momentum": 0.5, "schedule": schedule}
    beside_pytorch(train, scheduled, path, random)


@pytest.mark.parametrize(
    ("train", "clip"),
    [
        ({"clip_global_norm": 0.3}, lambda net: nn.utils.clip_grad_norm_(net.parameters(), 0.3)),
        ({"clip_value": 0.02}, lambda net: nn.utils.clip_grad_value_(net.parameters(), 0.02)),
        (
            {"clip_layer_norm": 0.2},
            lambda net: [nn.utils.clip_grad_norm_(net[i].parameters(), 0.2) for i in (0, 2)],
        ),
    ],
)
def test_clipping_of_pytorch(train, clip, path, random):
    def clipped(network):
        optimizer = optim.SGD(network.parameters(), 0.5, weight_decay=0.1)

        def before_step(*_):
            clip(network)

        optimizer.register_step_pre_hook(before_step)
        return optimizer

    rule = {"optimizer": "sgd", "learning_rate": 0.5, "weight_decay": 0.1}
    beside_pytorch({**rule, **train}, clipped, path, random)


def test_groups_of_pytorch(path, random):
    def grouped(network):
        groups = [
            {"params": [network[0].weight], "lr": 0.01, "betas": (0.5, 0.999)},
            {"params": [network[0].bias], "lr": 0.2, "betas": (0.5, 0.999), "weight_decay": 0},
            {"params": [network[2].weight]},
            {"params": [network[2].bias], "weight_decay": 0},
        ]
        return optim.AdamW(groups, 0.05, weight_decay=0.3)

    train = {"optimizer": "adamw", "learning_rate": 0.05, "weight_decay": 0.3}
    first = {"learning_rate": 0.01, "beta1": 0.5, "bias": {"learning_rate": 0.2}}
    beside_pytorch({**train, "bias": {"weight_decay": 0}}, grouped, path, random, first=first)


def test_label_smoothing_of_pytorch(path, random):
    loss = nn.CrossEntropyLoss(label_smoothing=0.2)
    beside_pytorch(
        {"label_smoothing": 0.2}, lambda net: optim.Adam(net.parameters()), path, random, loss
    )


def beside_keras(train, optimizer, random, layer=None, first=None, **fitting):
    """In float32, which is all that Keras's optimizers keep their rates in."""
    x, classes = draw(random)
    dense = keras.layers.Dense(21, "tanh", **(layer or {}))
    network = keras.Sequential([keras.Input([5]), dense, keras.layers.Dense(3)])
    network.set_weights([random.normal(0, 0.4, size=w.shape) for w in network.weights])
    network.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    with Model(describe(train, first)) as model:
        for name, values in zip(model.tensors(), network.get_weights(), strict=True):
            model.set_tensor(name, values)
        ours = model.train({"x": x, "y": classes}, f"batch={BATCH}, epochs={EPOCHS}, shuffle=0")
        for step, start in enumerate(list(range(0, EXAMPLES, BATCH)) * EPOCHS):
            rows = slice(start, start + BATCH)
            network.reset_metrics()
            theirs = network.train_on_batch(x[rows], classes[rows], **fitting)
            assert ours[step] == pytest.approx(theirs, abs=1e-4), step
        for (name, tensor), values in zip(
            model.tensors().items(), network.get_weights(), strict=True
        ):
            check_close(name, tensor, values.astype(float), 1e-4)


KERAS = [
    ("SGD", {"momentum": 0.9, "nesterov": True}),
    ("SGD", {"learning_rate": 0.5, "clipnorm": 0.1}),
    ("SGD", {"learning_rate": 0.5, "global_clipnorm": 0.3}),
    ("SGD", {"learning_rate": 0.5, "clipvalue": 0.02}),
    ("Adam", {}),
    ("Adam", {"learning_rate": 0.05, "beta_2": 0.6, "epsilon": 0.01, "amsgrad": True}),
    ("AdamW", {"learning_rate": 0.05}),
    ("Nadam", {}),
    ("Nadam", {"learning_rate": 0.05, "beta_1": 0.7, "epsilon": 0.01}),
    ("Adamax", {}),
    ("Adamax", {"learning_rate": 0.05, "beta_2": 0.8, "epsilon": 0.01}),
    ("Adagrad", {}),
    ("Adagrad", {"learning_rate": 0.1, "epsilon": 0.01, "initial_accumulator_value": 0}),
    ("RMSprop", {}),
    ("RMSprop", {"learning_rate": 0.02, "epsilon": 0.01, "momentum": 0.5, "centered": True}),
    ("Adadelta", {}),
    ("Adadelta", {"learning_rate": 1.0, "rho": 0.8, "epsilon": 0.01}),
]


@pytest.mark.parametrize(("name", "options"), KERAS)
def test_optimizer_of_keras(name, options, random):
    optimizer = getattr(keras.optimizers, name)(**options)
    beside_keras({"optimizer": in_our_words(name, options)}, optimizer, random)


LAYERS = [
    ({"kernel_regularizer": keras.regularizers.L1L2(0.01, 0.03)}, {"l1": 0.01, "l2": 0.03}),
    ({"bias_regularizer": keras.regularizers.L2(0.1)}, {"bias": {"l2": 0.1}}),
    ({"kernel_constraint": keras.constraints.MaxNorm(0.7)}, {"constraint": "max_norm[most=0.7]"}),
    ({"kernel_constraint": keras.constraints.UnitNorm(1)}, {"constraint": "unit_norm[axes=1]"}),
    ({"bias_constraint": keras.constraints.NonNeg()}, {"bias.constraint": "non_negative"}),
    (
        {"kernel_constraint": keras.constraints.MinMaxNorm(0.8, 0.9, 0.3)},
        {"constraint": {"type": "min_max_norm", "least": 0.8, "most": 0.9, "rate": 0.3}},
    ),
]


@pytest.mark.parametrize(("theirs", "ours"), LAYERS)
@pytest.mark.parametrize("limit", [None, 0.3])
def test_layer_options_of_keras(theirs, ours, limit, random):
    train = {"optimizer": "sgd", "learning_rate": 0.2, "clip_global_norm": limit}
    optimizer = keras.optimizers.SGD(0.2, global_clipnorm=limit)
    beside_keras(train, optimizer, random, theirs, ours)


def test_class_weights_of_keras(random):
    weights = [0.5, 3.0, 1.0]
    train = {"optimizer": "sgd", "learning_rate": 0.2, "class_weights": weights}
    beside_keras(train, keras.optimizers.SGD(0.2), random, class_weight=dict(enumerate(weights)))


class Formula(optim.Optimizer):
    """DL4J's step. `rule` gives the update from a tensor's state, its gradient and the count."""

    def __init__(self, network, rule, l1=0, l2=0, decay=0):
        super().__init__(network.parameters(), {})
        self.rule, self.l1, self.l2, self.decay, self.count = rule, l1, l2, decay, 0

    @torch.no_grad()
    def step(self):
        self.count += 1
        for w in self.param_groups[0]["params"]:
            g = w.grad + (self.l1 * w.sign() + self.l2 * w) * (w.dim() > 1)
            w -= self.rule(self.state[w], g, self.count) + self.decay * w


def mean(state, name, decay, value, start=0):
    state[name] = decay * state.get(name, start) + (1 - decay) * value
    return state[name]


def corrected(t):
    return 1e-3 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t)


def nesterovs(s, g, _):
    s["q"] = 0.9 * s.get("q", 0) - 0.1 * g
    return 0.1 * g - 0.9 * s["q"]


def adam(s, g, t):
    return corrected(t) * mean(s, "m", 0.9, g) / (mean(s, "v", 0.999, g * g).sqrt() + 1e-8)


def amsgrad(s, g, t):
    s["top"] = torch.maximum(s.get("top", 0 * g), mean(s, "v", 0.999, g * g))
    return corrected(t) * mean(s, "m", 0.9, g) / (s["top"].sqrt() + 1e-8)


def adamax(s, g, t):
    s["r"] = torch.maximum(0.999 * s.get("r", 0 * g), g.abs()) + 1e-32
    return 1e-3 * mean(s, "m", 0.9, g) / ((1 - 0.9**t) * s["r"])


def nadam(s, g, t):
    ahead = 0.9 * mean(s, "m", 0.9, g) + 0.1 * g
    return 1e-3 * ahead / ((1 - 0.9**t) * (mean(s, "v", 0.999, g * g).sqrt() + 1e-8))


def adabelief(s, g, t):
    m = mean(s, "m", 0.9, g)
    s["s"] = mean(s, "s", 0.999, (g - m) ** 2) + 1e-14
    return corrected(t) * m / (s["s"].sqrt() + 1e-14)


def adagrad(s, g, _):
    s["s"] = s.get("s", 1e-6) + g * g
    return 0.1 * g / (s["s"].sqrt() + 1e-6)


def rmsprop(s, g, _):
    return 0.1 * g / (mean(s, "s", 0.95, g * g, start=1e-8).sqrt() + 1e-8)


def adadelta(s, g, _):
    u = g * (s.get("d", 0 * g) + 1e-6).sqrt() / (mean(s, "s", 0.95, g * g) + 1e-6).sqrt()
    mean(s, "d", 0.95, u * u)
    return u


DL4J = [
    ({"optimizer": "sgd"}, lambda _, g, __: 1e-3 * g),
    ({"optimizer": "no_op"}, lambda _, g, __: g),
    ({"optimizer": "sgd", "momentum": 0.9, "nesterov": True}, nesterovs),
    *(
        ({"optimizer": rule.__name__}, rule)
        for rule in (adam, amsgrad, adamax, nadam, adabelief, adagrad, rmsprop, adadelta)
    ),
    (
        {"optimizer": "sgd", "normalize_gradients": "tensor", "learning_rate": 0.1},
        lambda _, g, __: 0.1 * g / g.norm(),
    ),
    (
        {"optimizer": "sgd", "schedule": "inverse[gamma=0.3, power=2]", "learning_rate": 0.5},
        lambda _, g, t: 0.5 * g / (1 + 0.3 * (t - 1)) ** 2,
    ),
    (
        {"optimizer": "sgd", "schedule": "sigmoid[gamma=-0.4, middle=7]", "learning_rate": 0.5},
        lambda _, g, t: 0.5 * g / (1 + np.exp(0.4 * (t - 1 - 7))),
    ),
]


@pytest.mark.parametrize(("train", "rule"), DL4J)
def test_formula_of_dl4j(train, rule, random):
    ours = {**train, "convention": "dl4j"}
    beside_pytorch(ours, lambda network: Formula(network, rule), REFERENCE, random)


def test_regularisers_of_dl4j(random):
    networks = []

    def from_formula(network):
        networks.append(network)
        return Formula(network, adam, l1=0.01, l2=0.03, decay=0.02)

    def score(logits, classes):
        tensors = [w.detach() for w in networks[0].parameters()]
        penalty = sum(0.01 * w.abs().sum() + 0.015 * (w * w).sum() for w in tensors[::2])
        penalty += sum(0.01 * (w * w).sum() for w in tensors)
        return nn.functional.cross_entropy(logits, classes) + penalty

    train = {"l1": 0.01, "l2": 0.03, "weight_decay": 0.02, "decay_by_rate": False}
    beside_pytorch({**train, "convention": "dl4j"}, from_formula, REFERENCE, random, score)
