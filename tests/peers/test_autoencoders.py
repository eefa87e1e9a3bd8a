"""The autoencoders' losses and outputs, beside PyTorch's distributions."""

import numpy as np
import pytest
import torch
from torch import distributions
from torch.nn import functional

from binding import Model
from twins import check_close

CHANNELS = 6


def scattered(model, random):
    for name, values in model.tensors().items():
        model.set_tensor(name, random.normal(0, 0.4, values.shape))
    return {
        name.split(".")[1]: torch.tensor(values, requires_grad=True)
        for name, values in model.tensors().items()
    }


def check_step(model, tensors, x, loss):
    """One step of plain descent, which shows the loss and every gradient."""
    ours = model.train({"x": x.numpy()}, "optimizer=sgd, learning_rate=1, shuffle=false", 1)
    assert ours[0] == pytest.approx(loss.item(), abs=1e-10)
    loss.backward()
    for name, values in model.tensors().items():
        theirs = tensors[name.split(".")[1]]
        check_close(name, values, (theirs - theirs.grad).detach().numpy(), 1e-8)


@pytest.mark.parametrize("tied", [True, False])
def test_autoencoder(tied, random):
    layer = {"type": "autoencoder", "units": 4, "corruption": 0, "sparsity": 0.3, "tied": tied}
    layer["reconstruction"] = {"type": "loss", "name": "binary_cross_entropy"}
    x = torch.tensor(random.uniform(size=(5, CHANNELS)))
    with Model({"inputs": {"x": [CHANNELS]}, "layers": [layer]}, "float64") as model:
        t = scattered(model, random)
        code = torch.sigmoid(x @ t["weight"] + t["bias"])
        logits = code @ (t["weight"].T if tied else t["decoder_weight"]) + t["visible_bias"]
        check_close("code", model.predict({"x": x.numpy()}), code.detach().numpy(), 1e-12)
        loss = functional.binary_cross_entropy_with_logits(logits, x) + 0.3 * code.mean()
        check_step(model, t, x, loss)


def gaussian(numbers):
    mean, log_variance = numbers.chunk(2, -1)
    return distributions.Normal(mean, (log_variance / 2).exp())


RECONSTRUCTIONS = {
    "gaussian": [(6, 12, gaussian)],
    "gaussian[activation=tanh]": [(6, 12, lambda numbers: gaussian(numbers.tanh()))],
    "[bernoulli[columns=2], exponential, gaussian[columns=1]]": [
        (2, 2, lambda numbers: distributions.Bernoulli(logits=numbers, validate_args=False)),
        (3, 3, lambda numbers: distributions.Exponential(numbers.exp())),
        (1, 2, gaussian),
    ],
}


def variational(reconstruction, gives, **options):
    layer = {"type": "variational_autoencoder", "name": "vae", "units": 3, "encoder": [5, 4]}
    layer |= {"decoder": 7, "activation": "tanh", "reconstruction": reconstruction}
    return {"inputs": {"x": [CHANNELS]}, "layers": [{**layer, "gives": gives, **options}]}


def dense(t, role, x):
    return x @ t[f"{role}_weight"] + t[f"{role}_bias"]


def encode(t, x):
    hidden = dense(t, "encoder2", dense(t, "encoder1", x).tanh()).tanh()
    return distributions.Normal(
        dense(t, "mean", hidden), (dense(t, "log_variance", hidden) / 2).exp()
    )


def decode(t, parts, z):
    numbers = dense(t, "reconstruction", dense(t, "decoder1", z).tanh())
    pieces = numbers.split([width for _, width, _ in parts], -1)
    return [make(piece) for (_, _, make), piece in zip(parts, pieces, strict=True)]


def log_probability(t, parts, z, x):
    pieces = zip(decode(t, parts, z), x.split([n for n, _, _ in parts], -1), strict=True)
    return sum(part.log_prob(piece).sum(-1) for part, piece in pieces)


@pytest.mark.parametrize("reconstruction", RECONSTRUCTIONS)
@pytest.mark.parametrize("gives", ["reconstruction", "log_probability"])
def test_variational_with_a_sharp_code(reconstruction, gives, random):
    """With next to no variance, the draws do not matter."""
    parts, x = RECONSTRUCTIONS[reconstruction], torch.tensor(random.uniform(size=(5, CHANNELS)))
    with Model(variational(reconstruction, gives, kl_weight=0.5, samples=2), "float64") as model:
        t = scattered(model, random)
        t["log_variance_bias"].data -= 60
        model.set_tensor("vae.log_variance_bias", t["log_variance_bias"].detach().numpy())
        code = encode(t, x)
        likelihood = log_probability(t, parts, code.mean, x)
        means = torch.cat([part.mean for part in decode(t, parts, code.mean)], -1)
        theirs = means if gives == "reconstruction" else likelihood[:, None]
        check_close(gives, model.predict({"x": x.numpy()}), theirs.detach().numpy(), 1e-10)
        divergence = distributions.kl_divergence(code, distributions.Normal(0, 1)).sum(-1)
        check_step(model, t, x, (0.5 * divergence - likelihood).mean())


def test_variational_draws_have_the_right_spread(random):
    x = torch.tensor(random.uniform(size=(1, CHANNELS))).repeat(20000, 1)
    with Model(variational("gaussian", "mean"), "float64") as model:
        t = scattered(model, random)
        t["log_variance_bias"].data += 1
        model.set_tensor("vae.log_variance_bias", t["log_variance_bias"].detach().numpy())
        code = encode(t, x)
        divergence = distributions.kl_divergence(code, distributions.Normal(0, 1)).sum(-1)
        losses = divergence - log_probability(t, RECONSTRUCTIONS["gaussian"], code.sample(), x)
        ours = model.train({"x": x.numpy()}, "batch=20000", 1)[0]
        error = losses.std().item() / np.sqrt(len(x) / 2)
        assert ours == pytest.approx(losses.mean().item(), abs=4 * error)
