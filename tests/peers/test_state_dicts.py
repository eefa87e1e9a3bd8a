"""Weights by name, from PyTorch's state dicts into descriptions."""

import json
from collections import OrderedDict

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from binding import Opened


class Network(nn.Module):
    def __init__(self, forward, **modules):
        super().__init__()
        self.run = forward
        for name, module in modules.items():
            self.add_module(name, module)

    def forward(self, x):
        return self.run(self, x)


def chain(**modules):
    return nn.Sequential(OrderedDict(modules))


def layer(kind, name, **options):
    return {"type": kind, "name": name, **options}


NORM = {"epsilon": 1e-5}
STEPS = {"return_sequences": True}

# The module, the description's inputs and layout, and its layers.
CASES = {
    "images": (
        lambda: chain(
            conv=nn.Conv2d(2, 4, (3, 2), groups=2),
            norm=nn.BatchNorm2d(4),
            each=nn.Conv2d(4, 8, 2, groups=4),
            groups=nn.GroupNorm(2, 8),
            up=nn.ConvTranspose2d(8, 3, 2, 2),
            slope=nn.PReLU(3),
            flat=nn.Flatten(),
            wide=nn.BatchNorm1d(3 * 6 * 4),
            fc=nn.Linear(3 * 6 * 4, 5),
        ),
        {"inputs": {"x": [2, 6, 4]}, "layout": "channels_first"},
        [
            layer("conv2d", "conv", filters=4, kernel=[3, 2], groups=2),
            layer("batch_norm", "norm", **NORM),
            layer("depthwise_conv2d", "each", kernel=2, multiplier=2),
            layer("group_norm", "groups", groups=2, **NORM),
            layer("conv_transpose2d", "up", filters=3, kernel=2, stride=2),
            layer("prelu", "slope", shared_axes=[1, 2]),
            layer("flatten", "flat"),
            layer("batch_norm", "wide", **NORM),
            layer("output", "fc", units=5),
        ],
    ),
    "cells": (
        lambda: Network(
            lambda self, x: self.fc(self.rnn(self.gru(self.lstm(x)[0])[0])[0].flatten(1)),
            lstm=nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True),
            gru=nn.GRU(8, 4, batch_first=True),
            rnn=nn.RNN(4, 4, batch_first=True),
            fc=nn.Linear(20, 2),
        ),
        {"inputs": {"x": [5, 3]}},
        [
            layer("bidirectional", "lstm", layer="lstm", units=4, **STEPS),
            layer("bidirectional", "lstm_l1", layer="lstm", units=4, second_bias=True, **STEPS),
            layer("gru", "gru", units=4, **STEPS),
            layer("simple_rnn", "rnn", units=4, **STEPS),
            layer("flatten", "flat"),
            layer("dense", "fc", units=2),
        ],
    ),
    "attention": (
        lambda: Network(
            lambda self, x: self.norm(self.mix(x, x, x)[0]),
            mix=nn.MultiheadAttention(6, 2, batch_first=True),
            norm=nn.LayerNorm(6),
        ),
        {"inputs": {"x": [5, 6]}},
        [layer("attention", "mix", heads=2), layer("layer_norm", "norm", **NORM)],
    ),
}


def write(folder, network, described, layers):
    for tensor in network.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.3 * torch.rand_like(tensor)
    save_file(network.eval().state_dict(), folder / "weights.safetensors")
    (folder / "layers.json").write_text(json.dumps(described | {"layers": layers}))
    return folder / "layers.json", f"weights={folder}/weights.safetensors"


def assert_alike(model, network, shape):
    x = torch.randn(3, *shape)
    np.testing.assert_allclose(model.predict({"x": x.numpy()}), network(x).detach(), 1e-4, 1e-4)


@pytest.mark.parametrize("name", CASES)
def test_a_state_dict_gives_its_modules_outputs(name, tmp_path):
    make, described, layers = CASES[name]
    network = make()
    with Opened(*write(tmp_path, network, described, layers)) as model:
        assert not model.log
        assert_alike(model, network, described["inputs"]["x"])
        model.save(tmp_path / "ours.safetensors")
    with Opened(tmp_path / "layers.json", f"weights={tmp_path}/ours.safetensors") as model:
        assert_alike(model, network, described["inputs"]["x"])


def test_square_matrices_are_not_guessed_at(tmp_path):
    network = chain(fc=nn.Linear(4, 4))
    file, options = write(
        tmp_path, network, {"inputs": {"x": [4]}}, [layer("dense", "fc", units=4)]
    )
    with pytest.raises(RuntimeError, match="set 'weights_from' to pytorch or ferrule"):
        Opened(file, options)
    with Opened(file, f"{options}, weights_from=pytorch") as model:
        assert_alike(model, network, [4])


def test_every_misfit_is_named_and_may_be_allowed(tmp_path):
    network = chain(body=nn.Linear(4, 3), norm=nn.LayerNorm(3), head=nn.Linear(3, 2))
    layers = [
        layer("dense", "body", units=3, bias=False),
        layer("layer_norm", "norm"),
        layer("dense", "new", units=5, bias=False),
    ]
    file, options = write(tmp_path, network, {"inputs": {"x": [4]}}, layers)
    with pytest.raises(RuntimeError, match="in 4 places") as refusal:
        Opened(file, options)
    for name in ("new.weight", "body.bias", "head.weight", "head.bias"):
        assert f"tensor '{name}'" in str(refusal.value)
    with Opened(file, f"{options}, partial_weights=true") as model:
        assert "3 of 4 tensors were loaded" in model.log[0]
        assert "layer 'norm' has the default epsilon" in model.log[1]
        np.testing.assert_array_equal(
            model.tensors()["body.weight"], network.body.weight.detach().T
        )


def test_a_flatten_whose_order_would_be_lost_is_refused(tmp_path):
    layers = [
        layer("conv1d", "conv", filters=3, kernel=2),
        layer("flatten", "flat"),
        layer("concat", "both", inputs=["flat", "flat"]),
    ]
    with pytest.raises(RuntimeError, match=r"layer 'both'.*order is not PyTorch's"):
        Opened(*write(tmp_path, chain(conv=nn.Conv1d(2, 3, 2)), {"inputs": {"x": [5, 2]}}, layers))
