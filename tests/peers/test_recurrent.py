"""Recurrent layers against PyTorch's, which are given ragged batches packed."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import rnn

from binding import Predictor
from sequences import (
    BATCH,
    CHANNELS,
    UNITS,
    Masked,
    Network,
    check,
    check_after_dense,
    describe,
    draw,
    whole,
)
from twins import TUNED, ChannelsFirst, Twins

KINDS = {
    "lstm": nn.LSTM,
    "gru": nn.GRU,
    "simple_rnn": nn.RNN,
    "simple_rnn activation=relu": partial(nn.RNN, nonlinearity="relu"),
    "lstm bias=false": partial(nn.LSTM, bias=False),
    "gru bias=false": partial(nn.GRU, bias=False),
}
PLAIN = ["lstm", "gru", "simple_rnn"]
ragged = pytest.mark.parametrize("padding", ["none", "right"])


def cell(kind, units=UNITS, **options):
    return KINDS[kind](CHANNELS, units, batch_first=True, **options)


def run(module, x, initial=None):
    """Returns the outputs, and a list of the final states, each [layers * directions, ...]."""
    packed = rnn.pack_padded_sequence(x.values, x.real.sum(1), True, enforce_sorted=False)
    outputs, final = module(packed, initial)
    values, _ = rnn.pad_packed_sequence(outputs, True, total_length=x.real.shape[1])
    return Masked(values, x.real), list(final) if isinstance(final, tuple) else [final]


def every_step(module, x):
    return run(module, x)[0]


def final_hidden(module, x):
    hidden = run(module, x)[1][0]
    return whole(torch.cat(list(hidden[-2:] if module.bidirectional else hidden[-1:]), -1))


RESULTS = {"true": every_step, "false": final_hidden}


@ragged
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sequences", RESULTS)
@pytest.mark.parametrize("wrapper", ["", "bidirectional layer="])
def test_cell(wrapper, kind, sequences, padding, path, random):
    layer = f"{wrapper}{kind} units={UNITS} return_sequences={sequences}"
    module = Network(RESULTS[sequences], cell(kind, bidirectional=bool(wrapper)))
    check_after_dense([layer], module, draw(random, padding), path, random)


@ragged
@pytest.mark.parametrize("kind", PLAIN)
@pytest.mark.parametrize("units", [1, 32, 70])
@pytest.mark.parametrize("wrapper", ["", "bidirectional layer="])
def test_stack(wrapper, kind, units, padding, path, random):
    layer = f"{wrapper}{kind} units={units}"
    module = Network(final_hidden, cell(kind, units, num_layers=2, bidirectional=bool(wrapper)))
    layers = [f"{layer} return_sequences=true", layer]
    check_after_dense(layers, module, draw(random, padding), path, random)


@ragged
@pytest.mark.parametrize("kind", PLAIN)
@pytest.mark.parametrize("wrapper", ["", "bidirectional layer="])
def test_enough_work_to_share_between_threads(wrapper, kind, padding, random):
    layer = f"{wrapper}{kind} units=130 return_sequences=true"
    module = Network(every_step, cell(kind, 130, bidirectional=bool(wrapper)))
    check_after_dense([layer], module, draw(random, padding, steps=20, batch=67), TUNED, random)


def flip_real(x):
    rows = [torch.cat([row[real].flip(0), row[~real]]) for row, real in zip(*x, strict=True)]
    return Masked(torch.stack(rows), x.real)


REVERSED = {
    "true": lambda module, x: flip_real(every_step(module, flip_real(x))),
    "false": lambda module, x: final_hidden(module, flip_real(x)),
}


@ragged
@pytest.mark.parametrize("kind", PLAIN)
@pytest.mark.parametrize("sequences", REVERSED)
def test_reversed(kind, sequences, padding, path, random):
    layer = f"{kind} units={UNITS} reversed=true return_sequences={sequences}"
    module = Network(REVERSED[sequences], cell(kind))
    check_after_dense([layer], module, draw(random, padding), path, random)


@ragged
@pytest.mark.parametrize("kind", PLAIN)
@pytest.mark.parametrize("wrapper", ["", "bidirectional layer="])
def test_initial_and_final_states(wrapper, kind, padding, path, random):
    """Dense layers make the initial states. The outputs' sum and the final states are scored."""
    roles = ["hidden", "cell"] if kind == "lstm" else ["hidden"]
    starts = [f"start_{way}_{role}" for way in range(2 if wrapper else 1) for role in roles]
    layers = [
        *(f"dense name={name} units={UNITS} inputs=s" for name in starts),
        f"{wrapper}{kind} name=loop units={UNITS} return_sequences=true "
        f"inputs=x,{','.join(starts)}",
        "global_pool name=total mode=sum",
        *(f"final_state name={role} state={role} inputs=loop" for role in roles),
        f"concat inputs=total,{','.join(roles)}",
    ]

    def forward(dense, module, x, s):
        states = torch.stack([layer(s.values) for layer in dense])
        outputs, final = run(module, x, (states[::2], states[1::2]) if kind == "lstm" else states)
        return whole(torch.cat([outputs.values.sum(1), *torch.cat(final)], -1))

    dense = nn.ModuleList(nn.Linear(3, UNITS) for _ in starts)
    network = Network(forward, dense, cell(kind, bidirectional=bool(wrapper)))
    s = whole(torch.from_numpy(random.normal(size=(BATCH, 3))))
    check(layers, network, {"x": draw(random, padding), "s": s}, path, random)


@pytest.mark.parametrize("kind", PLAIN)
def test_stepping_equals_one_pass(kind, path, random):
    """The convolution has a state too: the steps before."""
    layers = [
        f"conv1d filters={CHANNELS} kernel=3 dilation=2 padding=causal",
        f"{kind} units={UNITS} return_sequences=true",
    ]
    x = draw(random, "none")
    front = ChannelsFirst(nn.ZeroPad1d((4, 0)), nn.Conv1d(CHANNELS, CHANNELS, 3, dilation=2))
    network = nn.Sequential(front, cell(kind))
    with Twins(describe(layers, {"x": x}), network, path) as twins:
        with Predictor(twins, "stateful=true") as predictor:
            ours = [
                predictor.run({"x": piece.numpy()}) for piece in x.values.split([1, 3, 1, 6], 1)
            ]
        theirs = network(x.values)[0].detach().numpy()
        twins.check_close("outputs", np.concatenate(ours, 1), theirs)
