"""Each layer's outputs and gradients against PyTorch's."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from twins import Apply, ChannelsFirst, Twins, parse, scatter

CHANNELS = 12
IMAGE = (9, 10, CHANNELS)


def conv(filters, kernel, *, pad=0, **options):
    """`pad` is (left, right, top, bottom), for the uneven padding that Conv2d lacks."""
    return lambda: ChannelsFirst(nn.ZeroPad2d(pad), nn.Conv2d(CHANNELS, filters, kernel, **options))


def first(*modules):
    return lambda: ChannelsFirst(*modules)


def norm(**options):
    def build():
        module = nn.BatchNorm2d(CHANNELS, **options)
        for tensor in [*module.parameters(), module.running_mean, module.running_var]:
            nn.init.uniform_(tensor, 0.5, 1.5)
        return ChannelsFirst(module)

    return build


def scattered(kind, *arguments, **options):
    return lambda: scatter(kind(*arguments, **options))


def apply(function, **options):
    return lambda: Apply(partial(function, **options))


LAYERS = {
    "dense units=19": lambda: nn.Linear(CHANNELS, 19),
    "dense units=5 bias=false": lambda: nn.Linear(CHANNELS, 5, bias=False),
    "dense units=7 activation=relu": lambda: nn.Sequential(nn.Linear(CHANNELS, 7), nn.ReLU()),
    "conv2d filters=20 kernel=3": conv(20, 3),
    "conv2d filters=5 kernel=1 bias=false": conv(5, 1, bias=False),
    "conv2d filters=5 kernel=1 stride=2": conv(5, 1, stride=2),
    "conv2d filters=5 kernel=[2,5]": conv(5, (2, 5)),
    "conv2d filters=5 kernel=3 stride=[3,2]": conv(5, 3, stride=(3, 2)),
    "conv2d filters=5 kernel=3 dilation=[2,3]": conv(5, 3, dilation=(2, 3)),
    "conv2d filters=6 kernel=3 groups=3": conv(6, 3, groups=3),
    "conv2d filters=24 kernel=3 groups=12": conv(24, 3, groups=12),
    "conv2d filters=16 kernel=3 padding=same": conv(16, 3, padding="same"),
    "conv2d filters=5 kernel=3 padding=same dilation=2": conv(5, 3, padding="same", dilation=2),
    "conv2d filters=5 kernel=4 padding=same": conv(5, 4, pad=(1, 2, 1, 2)),
    "conv2d filters=5 kernel=3 padding=same stride=2": conv(5, 3, stride=2, pad=(0, 1, 1, 1)),
    "conv2d filters=5 kernel=3 padding=[1,4]": conv(5, 3, padding=(1, 4)),
    "conv2d filters=5 kernel=3 padding=[[2,0],[1,3]]": conv(5, 3, pad=(1, 3, 2, 0)),
    "conv2d filters=8 kernel=3 stride=2 dilation=2 groups=2 padding=1": conv(
        8, 3, stride=2, dilation=2, groups=2, padding=1
    ),
    "max_pool2d": first(nn.MaxPool2d(2)),
    "max_pool2d size=[3,2] stride=1": first(nn.MaxPool2d((3, 2), 1)),
    "max_pool2d size=3 stride=2 padding=1": first(nn.MaxPool2d(3, 2, 1)),
    "max_pool2d size=2 padding=same": first(nn.MaxPool2d(2, ceil_mode=True)),
    "avg_pool2d": first(nn.AvgPool2d(2)),
    "avg_pool2d size=3 stride=2 padding=1": first(nn.AvgPool2d(3, 2, 1, count_include_pad=False)),
    "avg_pool2d size=3 stride=2 padding=1 count_padding=true": first(nn.AvgPool2d(3, 2, 1)),
    "avg_pool2d size=2 padding=same": first(nn.AvgPool2d(2, ceil_mode=True)),
    "global_pool": apply(torch.mean, dim=(1, 2)),
    "global_pool mode=max": apply(torch.amax, dim=(1, 2)),
    "global_pool mode=sum": apply(torch.sum, dim=(1, 2)),
    "batch_norm unbiased=true": norm(momentum=0.01, eps=1e-3),
    "batch_norm unbiased=true momentum=0.9 epsilon=1e-5": norm(),
    "batch_norm unbiased=true momentum=0.9 epsilon=1e-5 scale=false center=false": norm(
        affine=False
    ),
    "layer_norm": scattered(nn.LayerNorm, CHANNELS, eps=1e-3),
    "layer_norm epsilon=1e-5 center=false": scattered(nn.LayerNorm, CHANNELS, bias=False),
    "layer_norm scale=false center=false": apply(
        functional.layer_norm, normalized_shape=[CHANNELS], eps=1e-3
    ),
    "flatten": nn.Flatten,
    "dropout rate=0": nn.Identity,
    "activation activation=identity": nn.Identity,
    "activation activation=relu": nn.ReLU,
    "activation activation=leaky_relu": lambda: nn.LeakyReLU(0.2),
    "activation activation=elu": nn.ELU,
    "activation activation=gelu": nn.GELU,
    "activation activation=silu": nn.SiLU,
    "activation activation=sigmoid": nn.Sigmoid,
    "activation activation=tanh": nn.Tanh,
    "activation activation=softplus": nn.Softplus,
    "activation activation=softmax": lambda: nn.Softmax(-1),
}


def check(description, network, inputs, path, random):
    """With a learning rate of 1, a step changes each weight by its gradient."""
    description["layers"].append({"type": "loss", "loss": "squared_error"})
    description["train"] = {"optimizer": "sgd", "learning_rate": 1}
    with Twins(description, network, path) as twins:
        twins.check_outputs(inputs)
        # Far targets keep the gradients large beside the tolerance.
        target = random.normal(0, 100, twins.predict(inputs).shape)
        optimizer = torch.optim.SGD(network.parameters(), 1)
        twins.check_training(inputs, target, functional.mse_loss, optimizer, batch=len(target))
        twins.check_weights()


@pytest.mark.parametrize("layer", LAYERS)
def test_layer(layer, path, random):
    """The dense layer in front learns from the gradient of the input."""
    description = {
        "inputs": {"x": IMAGE},
        "layers": [parse(f"dense units={CHANNELS}"), parse(layer)],
    }
    network = nn.Sequential(nn.Linear(CHANNELS, CHANNELS), LAYERS[layer]())
    check(description, network, {"x": random.normal(size=(3, *IMAGE))}, path, random)


class Joined(nn.Module):
    def __init__(self, join):
        super().__init__()
        self.left, self.right, self.join = nn.Linear(3, 5), nn.Linear(2, 5), join

    def forward(self, a, b):
        left = self.left(a)
        return self.join([left, self.right(b), left])


JOINS = {
    "add": sum,
    "concat": partial(torch.cat, dim=-1),
    "concat axis=1": partial(torch.cat, dim=1),
}


@pytest.mark.parametrize("layer", JOINS)
def test_join(layer, path, random):
    layers = [parse("dense name=left units=5 inputs=a"), parse("dense name=right units=5 inputs=b")]
    layers.append(parse(f"{layer} inputs=left,right,left"))
    description = {"inputs": {"a": [4, 3], "b": [4, 2]}, "layers": layers}
    inputs = {"a": random.normal(size=(6, 4, 3)), "b": random.normal(size=(6, 4, 2))}
    check(description, Joined(JOINS[layer]), inputs, path, random)


def classes_last(logits, target):
    return functional.cross_entropy(logits.flatten(0, -2), target.flatten(0, logits.dim() - 2))


def squashed_error(logits, target):
    return functional.mse_loss(logits.sigmoid(), target)


def classes(random, shape):
    return random.integers(shape[-1], size=shape[:-1])


def distributions(random, shape):
    return random.dirichlet(np.ones(shape[-1]), size=shape[:-1])


def chances(random, shape):
    return random.uniform(size=shape)


SOFTMAX, BINARY = nn.Softmax(-1), functional.binary_cross_entropy_with_logits
LOSSES = [
    ("loss=cross_entropy", classes, classes_last, SOFTMAX),
    ("loss=cross_entropy", distributions, classes_last, SOFTMAX),
    ("loss=cross_entropy activation=identity", classes, classes_last, None),
    ("loss=binary_cross_entropy", chances, BINARY, torch.sigmoid),
    ("loss=squared_error", chances, functional.mse_loss, None),
    ("loss=squared_error activation=sigmoid", chances, squashed_error, torch.sigmoid),
]


@pytest.mark.parametrize(("options", "targets", "loss", "activation"), LOSSES)
@pytest.mark.parametrize("positions", [(), (4,)], ids=["rows", "steps"])
@pytest.mark.parametrize("scale", [1, 100], ids=["plain", "saturated"])
def test_loss(options, targets, loss, activation, positions, scale, path, random):
    description = {
        "inputs": {"x": [*positions, 6]},
        "layers": [parse(f"output units=11 {options}")],
        "train": {"optimizer": "sgd", "learning_rate": 1},
    }
    inputs = {"x": random.normal(0, scale, (7, *positions, 6))}
    network = nn.Linear(6, 11)
    with Twins(description, network, path) as twins:
        twins.check_outputs(inputs, activation)
        optimizer = torch.optim.SGD(network.parameters(), 1)
        twins.check_training(inputs, targets(random, (7, *positions, 11)), loss, optimizer, batch=7)
        twins.check_weights()
