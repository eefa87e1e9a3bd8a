"""Networks that PyTorch's two exporters and Keras's have written, against their sources."""

import copy
import json

import keras
import numpy as np
import onnx
import pytest
import torch
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

from binding import Model, Opened, run_tool
from onnx_sources import TORCH, Causal, Mobile, examples, export, trained

# The newer exporter takes seconds for each, so `make test-onnx` has the rest.
QUICK = {("flattening", "free"), ("causal", "free"), ("causal", 1), ("gru", 3)}
ONE_STEP = "optimizer=sgd, learning_rate=0.1, batch=8, epochs=1"
RECURRENT = {"lstm", "bilstm", "gru", "rnn"}


def cases():
    for name in TORCH:
        for batch in ("free", 1, 3):
            yield pytest.param(name, False, batch, id=f"{name}-script-{batch}")
            # It cannot export these, and unrolls the other recurrent layers.
            if name == "rnn" or (name == "bilstm" and batch != 1):
                continue
            marks = () if (name, batch) in QUICK else pytest.mark.slow
            yield pytest.param(name, True, batch, id=f"{name}-dynamo-{batch}", marks=marks)


def lengths_of(name, dynamo, batch):
    """The older exporter fixes the length in nn.MultiheadAttention, and the newer in a cell."""
    is_fixed = name in RECURRENT if dynamo else name == "encoder"
    return (7, 7, 7) if is_fixed or batch != "free" else (7, 2, 13)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def as_exported(network, dynamo):
    """What the file lets one train: no dropout, batch norms folded, buffers perhaps unmarked."""
    network = copy.deepcopy(network)
    if isinstance(network, Mobile):
        network.stem[0] = fuse_conv_bn_eval(network.stem[0], network.stem[1])
        network.stem[1] = torch.nn.Identity()
    elif isinstance(network, Causal) and not dynamo:
        network.waves = torch.nn.Parameter(network.waves)
    elif isinstance(network, torch.nn.Sequential) and isinstance(network[1], torch.nn.BatchNorm1d):
        if dynamo:
            network[0] = fuse_linear_bn_eval(network[0], network[1])
            network[1] = torch.nn.Identity()
        network[1].train()
    return network


def step(network, x, y):
    optimizer = torch.optim.SGD(network.parameters(), 0.1)
    loss = (functional.mse_loss if y.is_floating_point() else functional.nll_loss)(network(x), y)
    loss.backward()
    optimizer.step()
    network.eval()
    return loss.item()


def assert_tuned(file, length):
    layers = json.loads(run_tool("summary", file, "--json", "--length", length))["layers"]
    kernels = json.dumps([layer["kernels"] + layer["train_kernels"] for layer in layers])
    assert "cpu" in kernels
    assert "reference" not in kernels
    return layers


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("name", "dynamo", "batch"), list(cases()))
def test_pytorch_networks_predict_train_and_save(name, dynamo, batch, tmp_path):
    network, shape, file = trained(name), TORCH[name][1], tmp_path / "network.onnx"
    lengths = lengths_of(name, dynamo, batch)
    export(
        network,
        shape,
        file,
        dynamo=dynamo,
        batch=batch,
        is_timed=not (dynamo and name in RECURRENT),
    )
    with Opened(file) as model:
        for count, length in zip((1, 3, 8), lengths, strict=True):
            x = examples(shape, count, length)
            assert_close(model.predict({"x": x.numpy()}), network(x).detach())
        before = network(x).detach()
        y = torch.randint(4, (8,)) if name == "flattening" else torch.randn_like(before)
        losses = model.train({"x": x.numpy(), "y": y.numpy()}, ONE_STEP)
        after = model.predict({"x": x.numpy()})
        model.save(tmp_path / "trained.safetensors")
    network = as_exported(network, dynamo)
    assert_close(losses, [step(network, x, y)])
    assert np.abs(after - before.numpy()).max() > 1e-3
    # With a fixed batch, the newer exporter works out an unrolled cell's first step beforehand.
    if not (dynamo and name in RECURRENT and batch != "free"):
        assert_close(after, network(x).detach())
    with Model(tmp_path / "trained.safetensors") as saved:
        np.testing.assert_array_equal(saved.predict({"x": x.numpy()}), after)
    assert_tuned(file, 7)


def test_layout_changes_cancel_and_layers_keep_their_modules_names(tmp_path):
    export(trained("flattening"), TORCH["flattening"][1], tmp_path / "m.onnx", dynamo=False)
    layers = assert_tuned(tmp_path / "m.onnx", 7)
    assert "transpose" not in json.dumps(layers)
    named = {layer["name"]: layer["type"] for layer in layers if layer["parameters"]}
    assert named == {"0": "conv2d", "3": "conv2d", "y": "output"}


@pytest.mark.parametrize("name", ["lstm", "gru", "rnn"])
def test_a_recurrent_network_passes_over_padding(name, tmp_path):
    network = trained(name)
    export(network, TORCH[name][1], tmp_path / "m.onnx", dynamo=False)
    x, mask = torch.randn(2, 6, 5), np.arange(6) < np.array([[6], [2]])
    with Opened(tmp_path / "m.onnx") as model:
        y = model.predict({"x": x.numpy(), "x_mask": mask.astype("f")})
    alone = network(x[1:, :2]).detach()[0]
    assert_close(y[1][: len(alone)], alone)


def test_a_graph_that_mixes_steps_refuses_padding(tmp_path):
    export(trained("causal"), TORCH["causal"][1], tmp_path / "m.onnx", dynamo=False)
    inputs = {"x": np.ones((2, 6, 5), "f"), "x_mask": np.ones((2, 6), "f")}
    with Opened(tmp_path / "m.onnx") as model, pytest.raises(RuntimeError, match="tell padding"):
        model.predict(inputs)
    assert json.loads(run_tool("gradcheck", tmp_path / "m.onnx", "--json"))["checked"] > 0


def keras_network(name):
    layers = keras.layers
    if name == "dense":
        middle = [layers.Dense(8, "gelu"), layers.Dense(6, "selu")]
        return keras.Sequential([keras.Input((7,)), *middle, layers.Dense(4, "softmax")])
    if name == "normalized":
        middle = [layers.Dense(8, "relu"), layers.BatchNormalization(), layers.Dropout(0.2)]
        return keras.Sequential([keras.Input((7,)), *middle, layers.Dense(4, "softmax")])
    if name == "convolutional":
        middle = [
            layers.Rescaling(0.5, -1),
            layers.Conv2D(4, 3, 2, "same", activation="relu"),
            layers.MaxPool2D(padding="same"),
            layers.SeparableConv2D(5, 2, padding="same"),
            layers.AvgPool2D(2, padding="same"),
            layers.Flatten(),
        ]
        return keras.Sequential([keras.Input((9, 8, 3)), *middle, layers.Dense(4, "softmax")])
    if name == "recurrent":
        middle = [
            layers.Embedding(11, 5),
            layers.Bidirectional(layers.LSTM(6, return_sequences=True)),
            layers.GRU(4),
        ]
        tokens = keras.Input((4,), dtype="int32")
        return keras.Sequential([tokens, *middle, layers.Dense(4, "softmax")])
    x = keras.Input((6, 5))
    y = layers.Dense(8)(x)
    y = y + layers.MultiHeadAttention(2, 4)(y, y)
    return keras.Model(x, layers.Dense(4, "softmax")(layers.GlobalAveragePooling1D()(y)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("keras_defaults")
@pytest.mark.parametrize("name", ["dense", "normalized", "convolutional", "recurrent", "attention"])
def test_keras_networks_predict_and_train(name, random, tmp_path):
    network = keras_network(name)
    network.compile(keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy")
    shape = (8, *network.input_shape[1:])
    x = (
        random.integers(0, 11, shape, "i")
        if name == "recurrent"
        else random.normal(size=shape).astype("f")
    )
    y = random.integers(0, 4, 8)
    for _ in range(2):
        network.train_on_batch(x, y)
    network.export(tmp_path / "m.onnx", format="onnx", verbose=False)
    with Opened(tmp_path / "m.onnx") as model:
        port = onnx.load(tmp_path / "m.onnx").graph.input[0].name
        for count in (1, 3, 8):
            assert_close(model.predict({port: x[:count]}), network.predict_on_batch(x[:count]))
        if name != "normalized":  # The exporter turns batch norm into plain arithmetic.
            model.train({"x": x, "y": y}, ONE_STEP)
            network.train_on_batch(x, y)
            assert_close(model.predict({port: x}), network.predict_on_batch(x))
    assert_tuned(tmp_path / "m.onnx", 7)
