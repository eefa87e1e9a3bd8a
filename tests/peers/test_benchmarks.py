"""The benchmark networks train as the very PyTorch networks that they are timed against do."""

import json

import numpy as np
import pytest
import torch
from torch import nn

import ragged
import torch_peer
from binding import ROOT
from twins import REFERENCE, TUNED, ChannelsFirst, Twins

STEPS = 10
RECURRENT = ["char-lstm", "ragged-gru"]
LARGE = ["mlp-wide", "resnet20"]
NAMES = sorted({path.stem for path in (ROOT / "bench").glob("*.json")} - set(RECURRENT))


def with_channels_last(network):
    """Flattening must see them last too, for the next layer's weights to be in the same order."""
    for module in network.modules():
        if isinstance(module, nn.Flatten):
            module.register_forward_pre_hook(lambda _, inputs: inputs[0].movedim(1, -1))
    return ChannelsFirst(network)


def twins_of(name, path):
    description = json.loads((ROOT / f"bench/{name}.json").read_text())
    work = torch_peer.WORKLOADS[name]
    assert description["train"]["batch"] == work.batch
    return Twins(description, with_channels_last(work.build()), path), work


def follow(twins, work, batch, tolerance, random):
    example = (*work.example[1:], work.example[0])
    inputs = {"x": random.normal(size=(STEPS * batch, *example))}
    classes = random.integers(10, size=STEPS * batch)
    optimizer = torch_peer.optimizer_for(work, twins.network)
    loss = nn.CrossEntropyLoss()
    twins.check_training(inputs, classes, loss, optimizer, batch, tolerance=tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_weights_follow_in_float64(name, random):
    twins, work = twins_of(name, REFERENCE)
    with twins:
        follow(twins, work, 2, 1e-8, random)
        for tensor, ours, theirs in twins.pairs():
            assert abs(ours - theirs).max() <= 1e-8, tensor


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in LARGE)) for name in NAMES]
)
def test_losses_follow_on_the_tuned_path(name, random):
    twins, work = twins_of(name, TUNED)
    with twins:
        follow(twins, work, work.batch, 1e-3 / 3, random)  # Relative to a loss of about ln 10.


def char_lstm_tensors(network):
    lstm = network.lstm
    yield network.embed.weight
    for layer in "l0", "l1":
        yield getattr(lstm, f"weight_ih_{layer}").T
        yield getattr(lstm, f"weight_hh_{layer}").T
        second_bias = getattr(lstm, f"bias_hh_{layer}").requires_grad_(False)
        yield getattr(lstm, f"bias_ih_{layer}") + second_bias


def ragged_gru_tensors(network):
    for way in "l0", "l0_reverse":
        for role in "weight_ih", "weight_hh", "bias_ih", "bias_hh":
            reset, update, candidate = getattr(network.gru, f"{role}_{way}").chunk(3)
            yield torch.cat([update, reset, candidate]).t()


class RecurrentTwins(Twins):
    def pairs(self):
        network = self.network
        tensors = char_lstm_tensors if hasattr(network, "lstm") else ragged_gru_tensors
        theirs = [*tensors(network), network.out.weight.T, network.out.bias]
        for (name, ours), tensor in zip(self.tensors().items(), theirs, strict=True):
            yield name, ours, tensor.detach().numpy()


@pytest.mark.parametrize("name", RECURRENT)
def test_recurrent_losses_follow_on_the_tuned_path(name, random, tmp_path):
    description = json.loads((ROOT / f"bench/{name}.json").read_text())
    work = torch_peer.WORKLOADS[name]
    assert description["train"]["batch"] == work.batch
    if work.tokens:
        arrays = {key: random.integers(65, size=(4 * work.batch, *work.example)) for key in "xy"}
    else:
        ragged.write(tmp_path / "ragged.npz", batches=4)
        arrays = dict(np.load(tmp_path / "ragged.npz"))
        arrays["x"] = arrays["x"].astype(np.float64)
    with RecurrentTwins(description, work.build(), TUNED) as twins:
        network = twins.network
        assert torch_peer.count_parameters(network) == sum(t.size for t in twins.tensors().values())
        ours, theirs = twins.train(arrays, "epochs=1, shuffle=false"), []
        optimizer = torch_peer.optimizer_for(work, network)
        for x, y in zip(
            *(torch.from_numpy(arrays[k]).split(work.batch) for k in "xy"), strict=True
        ):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(network(x), y.flatten())
            loss.backward()
            optimizer.step()
            theirs.append(loss.item())
        twins.check_close("losses", np.array(ours), np.array(theirs), 1e-5)
        twins.check_weights(2e-4)  # Adam's first steps are of 1e-4 whatever the gradient's size.
