"""Sequence layers against Keras's. Options left out on both sides compare the defaults."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import torch
from keras import layers
from torch import nn

from binding import Model, Predictor
from sequences import BATCH, CHANNELS, STEPS, UNITS, Masked, check, draw, draw_mask, whole
from twins import Twins, parse, scatter

keras.config.set_floatx("float64")
keras.config.set_dtype_policy("float64")

PADDING_VALUE = -3
padded = pytest.mark.parametrize("padding", ["none", "left", "gaps"])


@pytest.fixture
def path(path):
    """Whatever it is told, Keras works out its products in float32."""
    return replace(path, tolerance=max(path.tolerance, 5e-6))


@pytest.fixture(autouse=True)
def _seed_keras():
    keras.utils.set_random_seed(0)


def layer_tensors(layer):
    if isinstance(layer, layers.Bidirectional):
        return layer_tensors(layer.forward_layer) + layer_tensors(layer.backward_layer)
    tensors = [weight.value for weight in layer.weights]
    if isinstance(layer, layers.GRU) and layer.reset_after:
        return [*tensors[:2], *tensors[2]]
    if isinstance(layer, layers.MultiHeadAttention):  # Keras has an axis for the heads.
        split = [tensor.flatten(tensor.dim() - 2) for tensor in tensors[:6]]
        return [*split, tensors[6].flatten(0, 1), tensors[7]]
    return tensors


class Chain(nn.Module):
    """Keras layers, which make and pass on their own masks."""

    def __init__(self, x, *parts):
        super().__init__()
        self.parts = nn.ModuleList(parts)
        self(x)  # The first call makes the weights.

    def forward(self, x):
        values = x.values.clone()
        for layer in self.parts:
            values = layer(values)
        real = getattr(values, "_keras_mask", None)
        return whole(values) if real is None else Masked(values, real)

    def in_our_order(self):
        return [tensor for layer in self.parts for tensor in layer_tensors(layer)]


class SelfAttention(layers.MultiHeadAttention):
    def __init__(self, *arguments, causal=False, **options):
        super().__init__(*arguments, **options)
        self.causal = causal

    def __call__(self, x):
        return super().__call__(x, x, use_causal_mask=self.causal)


def unmasked(values):
    return Masked(values, torch.ones(values.shape[:2], dtype=torch.bool))


def check_layers(ours, theirs, padding, path, random):
    """Padding is marked by its value. The dense layer learns from the gradient of the input."""
    x = unmasked(draw(random, padding).filled(PADDING_VALUE))
    ours, theirs = [f"dense units={CHANNELS}", *ours], [layers.Dense(CHANNELS), *theirs]
    if padding != "none":
        ours.insert(0, f"mask_value value={PADDING_VALUE}")
        theirs.insert(0, layers.Masking(PADDING_VALUE))
    check(ours, Chain(x, *theirs), {"x": x}, path, random)


CELLS = {
    "lstm": (layers.LSTM, {}),
    "lstm gate_activation=hard_sigmoid": (layers.LSTM, {"recurrent_activation": "hard_sigmoid"}),
    "lstm activation=relu": (layers.LSTM, {"activation": "relu"}),
    "lstm activation=silu gate_activation=tanh": (
        layers.LSTM,
        {"activation": "silu", "recurrent_activation": "tanh"},
    ),
    "gru": (layers.GRU, {}),
    "gru reset_after=false": (layers.GRU, {"reset_after": False}),
    "gru activation=elu gate_activation=hard_sigmoid": (
        layers.GRU,
        {"activation": "elu", "recurrent_activation": "hard_sigmoid"},
    ),
    "gru activation=gelu gate_activation=hard_sigmoid reset_after=false": (
        layers.GRU,
        {"activation": "gelu", "recurrent_activation": "hard_sigmoid", "reset_after": False},
    ),
    "simple_rnn": (layers.SimpleRNN, {}),
    "simple_rnn activation=softplus": (layers.SimpleRNN, {"activation": "softplus"}),
    "simple_rnn activation=leaky_relu": (layers.SimpleRNN, {"activation": "leaky_relu"}),
    "simple_rnn activation=identity": (layers.SimpleRNN, {"activation": None}),
}
PLAIN = ["lstm", "gru", "simple_rnn"]
either = pytest.mark.parametrize("sequences", ["true", "false"])


def cell(kind, sequences, **more):
    make, options = CELLS[kind]
    return make(UNITS, return_sequences=sequences == "true", **options, **more)


@padded
@either
@pytest.mark.parametrize("kind", CELLS)
def test_cell(kind, sequences, padding, path, random):
    layer = f"{kind} units={UNITS} return_sequences={sequences}"
    check_layers([layer], [cell(kind, sequences)], padding, path, random)


@padded
@either
@pytest.mark.parametrize(
    ("kind", "ours", "theirs"),
    [
        ("lstm", "", {}),
        ("gru", "merge=add", {"merge_mode": "sum"}),
        ("gru reset_after=false", "merge=multiply", {"merge_mode": "mul"}),
        ("simple_rnn", "merge=average", {"merge_mode": "ave"}),
    ],
)
def test_bidirectional(kind, ours, theirs, sequences, padding, path, random):
    layer = f"bidirectional layer={kind} units={UNITS} return_sequences={sequences} {ours}"
    both = layers.Bidirectional(cell(kind, sequences), **theirs)
    check_layers([layer], [both], padding, path, random)


CHAINS = {
    "global_pool": lambda: [layers.GlobalAveragePooling1D()],
    "layer_norm": lambda: [layers.LayerNormalization()],
    "time_distributed layer=dense units=5 activation=tanh": lambda: [
        layers.TimeDistributed(layers.Dense(5, "tanh"))
    ],
    "gru units=7, repeat_vector count=4, lstm units=5 return_sequences=true": lambda: [
        layers.GRU(7),
        layers.RepeatVector(4),
        layers.LSTM(5, return_sequences=True),
    ],
    "lstm units=7 reversed=true": lambda: [layers.LSTM(7, go_backwards=True)],
    "attention heads=3 head_size=5": lambda: [SelfAttention(3, 5)],
    "attention heads=2 head_size=17 value_size=3": lambda: [SelfAttention(2, 17, 3)],
    "attention heads=3 head_size=2 value_size=18 units=7 causal=true": lambda: [
        SelfAttention(3, 2, 18, output_shape=(7,), causal=True)
    ],
}


@padded
@pytest.mark.parametrize("chain", CHAINS)
def test_chain(chain, padding, path, random):
    check_layers(chain.split(","), CHAINS[chain](), padding, path, random)


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (1, 3), (2, 1)])
def test_causal_convolution(stride, dilation, path, random):
    """Keras's convolutions drop masks."""
    ours = f"conv1d filters=7 kernel=3 padding=causal stride={stride} dilation={dilation}"
    theirs = layers.Conv1D(7, 3, stride, "causal", dilation_rate=dilation)
    check_layers([ours], [theirs], "none", path, random)


def test_time_distributed_convolution(path, random):
    x = unmasked(torch.from_numpy(random.normal(size=(BATCH, 4, 6, 5, 3))))
    ours = ["dense units=2", "time_distributed layer=conv2d filters=7 kernel=3"]
    theirs = layers.Dense(2), layers.TimeDistributed(layers.Conv2D(7, 3))
    check(ours, Chain(x, *theirs), {"x": x}, path, random)


@padded
@either
def test_mask_zero(sequences, padding, path, random):
    indices = random.integers(1, 9, (BATCH, STEPS)) * draw_mask(random, padding)
    x = unmasked(torch.from_numpy(indices))
    ours = [
        "embedding vocabulary=9 units=6 mask_zero=true",
        f"lstm units={UNITS} return_sequences={sequences}",
    ]
    theirs = layers.Embedding(9, 6, mask_zero=True), cell("lstm", sequences)
    check(ours, Chain(x, *theirs), {"x": x}, path, random)


@pytest.mark.parametrize("kind", PLAIN)
def test_stepping(kind, path, random):
    """Rows that are masked for part of a call, or all of it, wait."""
    described = ["mask_value", f"{kind} units={UNITS} return_sequences=true"]
    description = {"inputs": {"x": [None, CHANNELS]}, "layers": list(map(parse, described))}
    x = draw(random, "gaps").filled(0)
    stateful = cell(kind, "true", stateful=True)
    network = scatter(Chain(whole(x), layers.Masking(), stateful))
    stateful.reset_state()
    with Twins(description, network, path) as twins, Predictor(twins, "stateful=true") as predictor:
        for piece in x.split([1, 4, 1, STEPS - 6], 1):
            theirs = network(whole(piece)).filled(0).detach().numpy()
            twins.check_close("outputs", predictor.run({"x": piece.numpy()}), theirs)


WIDE = 64
STARTS = {
    f"lstm units={WIDE}": lambda: layers.LSTM(WIDE),
    f"gru units={WIDE}": lambda: layers.GRU(WIDE),
    f"simple_rnn units={WIDE}": lambda: layers.SimpleRNN(WIDE),
    f"bidirectional layer=lstm units={WIDE}": lambda: layers.Bidirectional(layers.LSTM(WIDE)),
    f"conv1d filters={WIDE} kernel=3": lambda: layers.Conv1D(WIDE, 3),
    f"embedding vocabulary=90 units={WIDE}": lambda: layers.Embedding(90, WIDE),
    "layer_norm": layers.LayerNormalization,
}


@pytest.mark.parametrize("layer", STARTS)
def test_initial_weights(layer):
    """Constants are equal, and draws have the same spread and are orthogonal or not alike."""
    shape = [3] if layer.startswith("embedding") else [3, 90]
    theirs = Chain(whole(torch.zeros(1, *shape)), STARTS[layer]()).in_our_order()
    with Model({"inputs": {"x": shape}, "layers": [parse(layer)]}) as model:
        for (name, ours), tensor in zip(model.tensors().items(), theirs, strict=True):
            wanted = tensor.detach().numpy()
            assert ours.shape == wanted.shape, name
            if ours.ndim == 1:
                np.testing.assert_array_equal(ours, wanted, name)
                continue
            shares = [0.01, 0.25, 0.5, 0.75, 0.99]
            gap = np.quantile(ours, shares) - np.quantile(wanted, shares)
            assert np.abs(gap).max() < 0.25 * wanted.std(), name
            assert is_orthogonal(ours) == is_orthogonal(wanted) == ("recurrent" in name), name


def is_orthogonal(tensor):
    rows = tensor.reshape(len(tensor), -1)
    return np.allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-5)
