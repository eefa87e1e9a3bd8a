"""The benchmark networks train as the very PyTorch networks that they are timed against do."""

import json

import pytest
from torch import nn

import torch_peer
from binding import ROOT
from twins import REFERENCE, TUNED, ChannelsFirst, Twins

STEPS = 10
NAMES = sorted(path.stem for path in (ROOT / "bench").glob("*.json"))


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


@pytest.mark.parametrize("name", NAMES)
def test_losses_follow_on_the_tuned_path(name, random):
    twins, work = twins_of(name, TUNED)
    with twins:
        follow(twins, work, work.batch, 1e-3 / 3, random)  # Relative to a loss of about ln 10.
