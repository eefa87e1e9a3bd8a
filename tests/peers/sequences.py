"""Batches with padding, and PyTorch networks that carry a mask beside each value."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from twins import Twins, parse, scatter

# Sizes that fill no whole number of vectors, and differ so that swapped axes show.
BATCH, STEPS, CHANNELS, UNITS = 13, 11, 12, 19
PADDINGS = ["none", "right", "left", "gaps"]


class Masked(NamedTuple):
    """`real` has the first axes of `values`, and is false at padding."""

    values: torch.Tensor
    real: torch.Tensor

    def filled(self, padding):
        real = self.real.reshape(self.real.shape + (1,) * (self.values.dim() - self.real.dim()))
        return torch.where(real, self.values, padding)


def whole(values):
    return Masked(values, torch.ones(len(values), dtype=torch.bool))


def draw_mask(random, padding, steps=STEPS, shortest=1, batch=BATCH):
    """With padding, some sequence is full and some other is as short as it may be."""
    lengths = random.integers(shortest, steps + 1, batch)
    lengths[[2, 5]] = steps, shortest
    right = np.arange(steps) < lengths[:, None]
    masks = {"right": right, "left": right[:, ::-1], "gaps": random.permuted(right, axis=1)}
    return np.ones_like(right) if padding == "none" else masks[padding].copy()


def draw(random, padding, steps=STEPS, shortest=1, batch=BATCH):
    values = torch.from_numpy(random.normal(size=(batch, steps, CHANNELS)))
    return Masked(values, torch.from_numpy(draw_mask(random, padding, steps, shortest, batch)))


def as_arrays(inputs):
    """What Ferrule is given. Its padding holds values that would spoil whatever read them."""
    arrays = {}
    for name, item in inputs.items():
        arrays[name] = item.filled(torch.nan if item.values.is_floating_point() else -7).numpy()
        if not item.real.all():
            arrays[f"{name}_mask"] = item.real.numpy().astype(np.uint8)
    return arrays


class Each(nn.Sequential):
    """Modules that take each position alone."""

    def forward(self, x):
        return Masked(super().forward(x.values), x.real)


class Network(nn.Module):
    """Calls `function(*parts, *inputs)`. The parts are in the order of Ferrule's layers."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, *inputs):
        return self.function(*self.parts, *inputs)


def describe(layers, inputs, **train):
    """The steps of every sequence are left free."""
    shapes = {
        name: [None if axis < item.real.dim() else size for axis, size in axes][1:]
        for name, item in inputs.items()
        for axes in [enumerate(item.values.shape)]
    }
    train = {"optimizer": "sgd", "learning_rate": 1, "shuffle": False, "epochs": 1, **train}
    return {"inputs": shapes, "layers": [parse(layer) for layer in layers], "train": train}


def squared_error(output, target):
    return (output.values - target)[output.real].square().mean()


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def check(layers, network, inputs, path, random):
    """Compares outputs, then the loss and the weights after a step of minus the gradient."""
    description = describe([*layers, "loss loss=squared_error"], inputs)
    arrays = as_arrays(inputs)
    with Twins(description, scatter(network), path) as twins:
        with torch.no_grad():
            output = network.eval()(*inputs.values())
        twins.check_close("outputs", twins.predict(arrays), output.filled(0).numpy())
        # Far targets keep the gradients large beside the tolerance.
        target = random.normal(0, 100, output.values.shape)
        # The run is left unfinished, since its end would refuse weights that overflow.
        ours = twins.train({**arrays, "y": target}, f"batch={len(target)}, epochs=2", steps=1)
        loss = squared_error(network.train()(*inputs.values()), torch.from_numpy(target))
        theirs = descend(torch.optim.SGD(network.parameters(), 1), loss)
        twins.check_close("loss", np.array(ours), np.array([theirs]))
        twins.check_weights()


def check_after_dense(layers, module, x, path, random):
    """The dense layer in front learns from the gradient of the input."""
    network = nn.Sequential(Each(nn.Linear(CHANNELS, CHANNELS)), module)
    check([f"dense units={CHANNELS}", *layers], network, {"x": x}, path, random)
