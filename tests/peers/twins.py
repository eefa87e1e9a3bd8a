"""One network in Ferrule and in PyTorch, from equal weights, for comparison.

To compare a new layer with weights, teach `own_tensors` its layout.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from binding import Model


@dataclass(frozen=True)
class CodePath:
    """A way for Ferrule to compute, and how closely that must agree with PyTorch in float64."""

    dtype: str
    isa: str
    tolerance: float


REFERENCE = CodePath("float64", "auto", 1e-11)
TUNED = CodePath("float32", "auto", 5e-5)
PATHS = {"reference": REFERENCE, "baseline": CodePath("float32", "baseline", 5e-5), "tuned": TUNED}


def check_close(what, ours, theirs, tolerance):
    """The tolerance is absolute, or relative to the largest value if that is above 1."""
    bound = tolerance * max(1, np.abs(theirs).max())
    np.testing.assert_allclose(
        ours, theirs, rtol=0, atol=bound, equal_nan=False, err_msg=what, strict=True
    )


def parse(layer):
    """Turns "dense units=3 inputs=a,b" into a layer of a description."""
    kind, *options = layer.split()
    parsed = {"type": kind, **dict(option.split("=") for option in options)}
    if "inputs" in parsed:
        parsed["inputs"] = parsed["inputs"].split(",")
    return parsed


def scatter(module):
    """Moves every parameter off its default, since zeros and ones hide mistakes."""
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.is_floating_point():  # Keras keeps its seeds among them.
                parameter += torch.empty_like(parameter).uniform_(-0.2, 0.2)
    return module


def recurrent_tensors(module):
    if isinstance(module, nn.GRU):
        reset, update, candidate = torch.arange(3 * module.hidden_size).chunk(3)
        order = torch.cat([update, reset, candidate])
        return [tensor[order].t() for tensors in module.all_weights for tensor in tensors]
    tensors = []
    for weight, recurrent_weight, *biases in module.all_weights:
        tensors += [weight.T, recurrent_weight.T]
        if biases:
            biases[1].requires_grad_(False)  # Or their sum would learn twice as fast as one bias.
            tensors.append(sum(biases))
    return tensors


def attention_tensors(module):
    if module.in_proj_weight is None:
        weights = module.q_proj_weight, module.k_proj_weight, module.v_proj_weight
    else:
        weights = module.in_proj_weight.chunk(3)
    biases = [None] * 3 if module.in_proj_bias is None else module.in_proj_bias.chunk(3)
    pairs = zip(weights, biases, strict=True)
    return [tensor for weight, bias in pairs for tensor in (weight.T, bias)]


def own_tensors(module):
    """The tensors of a module but not its children, in Ferrule's order and layout."""
    if isinstance(module, nn.RNNBase):
        return recurrent_tensors(module)
    if isinstance(module, nn.MultiheadAttention):
        return attention_tensors(module)
    if isinstance(module, nn.Embedding):
        return [module.weight]
    if isinstance(module, nn.LayerNorm):
        return [module.weight, module.bias]
    if isinstance(module, nn.Conv1d):
        return [module.weight.permute(2, 1, 0), module.bias]
    if isinstance(module, nn.Linear):
        return [module.weight.T, module.bias]
    if isinstance(module, nn.Conv2d):
        return [module.weight.permute(2, 3, 1, 0), module.bias]
    if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
        return [module.weight, module.bias, module.running_mean, module.running_var]
    assert not list(module.parameters(recurse=False)), f"the layout of {module} is not known"
    return []


def all_tensors(module):
    """A module whose order is not Ferrule's gives its own, from a method `in_our_order`."""
    if hasattr(module, "in_our_order"):
        return module.in_our_order()
    inner = [tensor for child in module.children() for tensor in all_tensors(child)]
    return [tensor for tensor in own_tensors(module) if tensor is not None] + inner


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class ChannelsFirst(nn.Sequential):
    """Modules that want channels first, made to take and give them last, as Ferrule does."""

    def forward(self, x):
        return super().forward(x.movedim(-1, 1)).movedim(1, -1)


class Twins(Model):
    """`network` takes the description's inputs in order, and has its layers in the same order."""

    def __init__(self, description, network, path):
        super().__init__(description, path.dtype, path.isa)
        self.network, self.path = network.double(), path
        for name, _, theirs in self.pairs():
            self.set_tensor(name, theirs)

    def pairs(self):
        arrays = [tensor.detach().numpy() for tensor in all_tensors(self.network)]
        for (name, ours), theirs in zip(self.tensors().items(), arrays, strict=True):
            assert ours.shape == theirs.shape, name
            yield name, ours, theirs

    def check_close(self, what, ours, theirs, tolerance=None):
        check_close(what, ours, theirs, tolerance or self.path.tolerance)

    def check_weights(self, tolerance=None):
        for name, ours, theirs in self.pairs():
            self.check_close(name, ours, theirs, tolerance)

    def check_outputs(self, inputs, activation=None):
        with torch.no_grad():
            theirs = self.network.eval()(*map(torch.from_numpy, inputs.values()))
        theirs = activation(theirs) if activation else theirs
        self.check_close("outputs", self.predict(inputs), theirs.numpy())

    def check_training(self, inputs, target, loss, optimizer, batch, epochs=1, tolerance=None):
        """Trains both on the same batches, and compares the loss of each step."""
        options = f"batch={batch}, epochs={epochs}, shuffle=false"
        ours, theirs = self.train({**inputs, "y": target}, options), []
        self.network.train()
        for start in list(range(0, len(target), batch)) * epochs:
            *x, y = (torch.from_numpy(a[start : start + batch]) for a in [*inputs.values(), target])
            optimizer.zero_grad()
            value = loss(self.network(*x), y)
            value.backward()
            optimizer.step()
            theirs.append(value.item())
        self.check_close("losses", np.array(ours), np.array(theirs), tolerance)
