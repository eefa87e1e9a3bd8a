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


def own_tensors(module):
    """Views of the tensors of a module but not its children, in Ferrule's order and layout."""
    if isinstance(module, nn.Linear):
        return [module.weight.T, module.bias]
    if isinstance(module, nn.Conv2d):
        return [module.weight.permute(2, 3, 1, 0), module.bias]
    if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
        return [module.weight, module.bias, module.running_mean, module.running_var]
    assert not list(module.parameters(recurse=False)), f"the layout of {module} is not known"
    return []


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
        views = [view for module in self.network.modules() for view in own_tensors(module)]
        arrays = [view.detach().numpy() for view in views if view is not None]
        for (name, ours), theirs in zip(self.tensors().items(), arrays, strict=True):
            assert ours.shape == theirs.shape, name
            yield name, ours, theirs

    def check_close(self, what, ours, theirs, tolerance=None):
        """The tolerance is absolute, or relative to the largest value if that is above 1."""
        bound = (tolerance or self.path.tolerance) * max(1, np.abs(theirs).max())
        np.testing.assert_allclose(
            ours, theirs, rtol=0, atol=bound, equal_nan=False, err_msg=what, strict=True
        )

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
