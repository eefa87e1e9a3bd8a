"""Embeddings, windows, statistics and losses over padded steps, against PyTorch's."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn

from sequences import (
    BATCH,
    CHANNELS,
    PADDINGS,
    STEPS,
    UNITS,
    Each,
    Masked,
    Network,
    as_arrays,
    check,
    check_after_dense,
    descend,
    describe,
    draw,
    draw_mask,
    whole,
)
from twins import ChannelsFirst, Twins

padded = pytest.mark.parametrize("padding", PADDINGS)


def conv(filters, kernel, *, pad=0, **options):
    return lambda: ChannelsFirst(nn.ZeroPad1d(pad), nn.Conv1d(CHANNELS, filters, kernel, **options))


def first(*modules):
    return lambda: ChannelsFirst(*modules)


WINDOWS = {
    "conv1d filters=20 kernel=3": conv(20, 3),
    "conv1d filters=5 kernel=1 bias=false": conv(5, 1, bias=False),
    "conv1d filters=5 kernel=3 stride=2": conv(5, 3, stride=2),
    "conv1d filters=5 kernel=2 dilation=3": conv(5, 2, dilation=3),
    "conv1d filters=6 kernel=3 groups=3": conv(6, 3, groups=3),
    "conv1d filters=24 kernel=3 groups=12 padding=same": conv(24, 3, groups=12, padding="same"),
    "conv1d filters=5 kernel=4 padding=same": conv(5, 4, pad=(1, 2)),
    "conv1d filters=5 kernel=3 padding=2": conv(5, 3, padding=2),
    "conv1d filters=19 kernel=4 padding=causal": conv(19, 4, pad=(3, 0)),
    "conv1d filters=5 kernel=3 padding=causal dilation=4": conv(5, 3, dilation=4, pad=(8, 0)),
    "conv1d filters=5 kernel=3 padding=causal stride=2": conv(5, 3, stride=2, pad=(2, 0)),
    "max_pool1d": first(nn.MaxPool1d(2)),
    "max_pool1d size=3 stride=1 padding=same": first(nn.MaxPool1d(3, 1, 1)),
    "max_pool1d size=3 stride=2 padding=1": first(nn.MaxPool1d(3, 2, 1)),
    "max_pool1d padding=same": first(nn.MaxPool1d(2, ceil_mode=True)),
    "max_pool1d size=3 stride=1 padding=causal": first(
        nn.ConstantPad1d((2, 0), -torch.inf), nn.MaxPool1d(3, 1)
    ),
    "avg_pool1d size=3": first(nn.AvgPool1d(3)),
    "avg_pool1d size=3 stride=2 padding=1": first(nn.AvgPool1d(3, 2, 1, count_include_pad=False)),
    "avg_pool1d size=3 stride=2 padding=1 count_padding=true": first(nn.AvgPool1d(3, 2, 1)),
    "avg_pool1d padding=same": first(nn.AvgPool1d(2, ceil_mode=True)),
}


def real_rows(x):
    return [row[real] for row, real in zip(*x, strict=True)]


def slide_alone(module, x):
    """Results keep their steps' places if there are as many, and otherwise move to the front."""
    results = [module(row[None])[0] for row in real_rows(x)]
    values = rnn.pad_sequence(results, batch_first=True)
    if values.shape[1] == STEPS:
        return Masked(torch.zeros_like(values).index_put((x.real,), torch.cat(results)), x.real)
    lengths = torch.tensor([len(result) for result in results])
    return Masked(values, torch.arange(values.shape[1]) < lengths[:, None])


@padded
@pytest.mark.parametrize("layer", WINDOWS)
def test_window(layer, padding, path, random):
    module = Network(slide_alone, WINDOWS[layer]())
    check_after_dense([layer], module, draw(random, padding, shortest=4), path, random)


@padded
@pytest.mark.parametrize(
    ("mode", "reduce"), [("avg", torch.mean), ("max", torch.amax), ("sum", torch.sum)]
)
def test_global_pool(mode, reduce, padding, path, random):
    module = Network(lambda x: whole(torch.stack([reduce(row, 0) for row in real_rows(x)])))
    check_after_dense([f"global_pool mode={mode}"], module, draw(random, padding), path, random)


@padded
def test_batch_norm_sees_only_real_steps(padding, path, random):
    def forward(norm, x):
        return Masked(x.values.index_put((x.real,), norm(x.values[x.real])), x.real)

    norm = nn.BatchNorm1d(CHANNELS)
    for statistic in norm.running_mean, norm.running_var:
        statistic.uniform_(0.5, 1.5)
    layer = "batch_norm unbiased=true momentum=0.9 epsilon=1e-5"
    check_after_dense([layer], Network(forward, norm), draw(random, padding), path, random)


@padded
def test_embedding_adds_the_gradients_of_repeated_indices(padding, path, random):
    arrays = random.integers(9, size=(BATCH, STEPS)), draw_mask(random, padding)
    inputs = {"x": Masked(*map(torch.from_numpy, arrays))}
    layer = f"embedding vocabulary=10 units={UNITS}"
    check([layer], Each(nn.Embedding(10, UNITS)), inputs, path, random)


# SparseAdam adds epsilon before the bias correction, as Keras does.
TABLE_OPTIMIZERS = {
    "optimizer=sgd, sparse=true": (torch.optim.SGD, True),
    "optimizer=adam, epsilon=0.001, sparse=true": (partial(torch.optim.SparseAdam, eps=1e-3), True),
    "optimizer=adam, epsilon=0.001, convention=pytorch": (
        partial(torch.optim.Adam, eps=1e-3),
        False,
    ),
}


@pytest.mark.parametrize("padding", ["none", "gaps"])
@pytest.mark.parametrize("options", TABLE_OPTIMIZERS)
def test_embedding_over_several_steps(options, padding, path, random):
    """Each batch names some rows twice and others not at all, and padding names none."""
    kind, sparse = TABLE_OPTIMIZERS[options]
    arrays = random.integers(30, size=(BATCH, STEPS)), draw_mask(random, padding)
    x, target = Masked(*map(torch.from_numpy, arrays)), random.normal(size=(BATCH, STEPS, UNITS))
    layers = [f"embedding vocabulary=30 units={UNITS}", "loss loss=squared_error"]
    table = nn.Embedding(30, UNITS, sparse=sparse)
    with Twins(describe(layers, {"x": x}, learning_rate=0.1), table, path) as twins:
        twins.train({**as_arrays({"x": x}), "y": target}, f"batch=2, epochs=2, {options}")
        optimizer = kind(table.parameters(), 0.1)
        for rows in torch.arange(BATCH).split(2) * 2:
            real, wanted = x.real[rows], torch.from_numpy(target)[rows]
            descend(optimizer, functional.mse_loss(table(x.values[rows][real]), wanted[real]))
        twins.check_weights()


def cross_entropy(logits, classes, counted):
    return functional.cross_entropy(logits.mT, classes.where(counted, -1), ignore_index=-1)


def selecting(loss):
    return lambda outputs, targets, counted: loss(outputs[counted], targets[counted])


LOSSES = {
    "cross_entropy": cross_entropy,
    "binary_cross_entropy": selecting(functional.binary_cross_entropy_with_logits),
    "squared_error": selecting(functional.mse_loss),
}


@pytest.mark.parametrize("padding", ["none", "gaps"])
@pytest.mark.parametrize(
    ("loss", "rank"),
    [(loss, rank) for loss in LOSSES for rank in (1, 2, 3) if (loss, rank) != ("cross_entropy", 3)],
)
def test_label_mask(loss, rank, padding, path, random):
    """Labels are masked by example, by step or by output, and count only at real steps."""
    x, shape = draw(random, padding), (BATCH, STEPS, 5)
    values = torch.randint(5, shape[:2]) if loss == "cross_entropy" else torch.rand(shape).double()
    y = Masked(values, torch.rand(shape[:rank]) < 0.6)
    counted = Masked(Masked(torch.ones_like(values), x.real).filled(0), y.real).filled(0) == 1
    network = nn.Linear(CHANNELS, 5)
    with Twins(describe([f"output units=5 loss={loss}"], {"x": x}), network, path) as twins:
        ours = twins.train(as_arrays({"x": x, "y": y}), f"batch={BATCH}")
        value = LOSSES[loss](network(x.values), values, counted)
        theirs = descend(torch.optim.SGD(network.parameters(), 1), value)
        twins.check_close("loss", np.array(ours), np.array([theirs]))
        twins.check_weights()
