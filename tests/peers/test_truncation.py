"""Truncated backpropagation against a PyTorch loop that detaches its state."""

import pytest
import torch
from torch import nn

from sequences import (
    BATCH,
    CHANNELS,
    PADDINGS,
    STEPS,
    UNITS,
    Masked,
    as_arrays,
    descend,
    describe,
    draw,
    squared_error,
)
from twins import ChannelsFirst, Twins, scatter

KINDS = {"lstm": nn.LSTM, "gru": nn.GRU, "simple_rnn": nn.RNN}
EPOCHS, RATE = 2, 0.2


def advance(module, x, state):
    """One step. The state is [hidden] or [hidden, cell], stacked."""
    if isinstance(module, nn.LSTM):
        return torch.cat(module(x[None], state.split(1))[1])
    return module(x[None], state)[1]


def run_piece(module, x, state, backward):
    """Gradients pass through the module only at the last `backward` real steps of each row."""
    outputs = []
    for step in range(x.real.shape[1]):
        state = advance(module, x.values[:, step], state).where(x.real[:, step, None], state)
        reached = x.real[:, step:].sum(1, keepdim=True) <= backward
        state = state.where(reached, state.detach())
        outputs.append(state[0])
    return torch.stack(outputs, 1), state.detach()


def check(first_layer, front, kind, lengths, x, path, random):
    """`front` is the twin of the first layer. The state starts anew with each batch."""
    layers = [
        first_layer,
        f"{kind} units={UNITS} return_sequences=true",
        "output units=3 loss=squared_error",
    ]
    forward, backward = lengths
    target = torch.from_numpy(random.normal(size=(BATCH, STEPS, 3)))
    module, back = KINDS[kind](CHANNELS, UNITS), nn.Linear(UNITS, 3)
    description = describe(layers, {"x": x}, learning_rate=RATE, epochs=EPOCHS, batch=BATCH)
    with Twins(description, scatter(nn.ModuleList([front, module, back])), path) as twins:
        arrays = {**as_arrays({"x": x}), "y": target.numpy()}
        twins.train(arrays, f"truncate={forward}, truncate_backward={backward}")
        optimizer = torch.optim.SGD(twins.network.parameters(), RATE)
        for _ in range(EPOCHS):
            state = torch.zeros(2 if kind == "lstm" else 1, BATCH, UNITS).double()
            for steps in torch.arange(STEPS).split(forward):
                piece = Masked(front(x.values)[:, steps], x.real[:, steps])
                hidden, state = run_piece(module, piece, state, backward)
                output = Masked(back(hidden), piece.real)
                descend(optimizer, squared_error(output, target[:, steps]))
        twins.check_weights()


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("lengths", [(4, 4), (4, 2), (5, 1), (STEPS, 3)], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_each_piece_is_an_update(kind, lengths, padding, path, random):
    front = nn.Linear(CHANNELS, CHANNELS)
    check(f"dense units={CHANNELS}", front, kind, lengths, draw(random, padding), path, random)


@pytest.mark.parametrize("padding", ["none", "right"])
@pytest.mark.parametrize("lengths", [(3, 3), (6, 2)], ids=str)
def test_a_causal_convolution_sees_earlier_pieces(lengths, padding, path, random):
    layer = f"conv1d filters={CHANNELS} kernel=3 dilation=2 padding=causal"
    front = ChannelsFirst(nn.ZeroPad1d((4, 0)), nn.Conv1d(CHANNELS, CHANNELS, 3, dilation=2))
    check(layer, front, "gru", lengths, draw(random, padding), path, random)
