"""Attention, and a small transformer, against PyTorch's."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from sequences import (
    BATCH,
    CHANNELS,
    PADDINGS,
    STEPS,
    Each,
    Masked,
    Network,
    check,
    check_after_dense,
    draw,
    draw_mask,
)
from twins import all_tensors

padded = pytest.mark.parametrize("padding", PADDINGS)
either = pytest.mark.parametrize("causal", ["false", "true"])


def hidden_keys(queries, keys, causal):
    """[batch, queries, keys]. A padded query sees all, since PyTorch gives NaN if it sees none."""
    hidden = ~keys.real[:, None, :].expand(-1, queries.real.shape[1], -1)
    if causal == "true":
        hidden = hidden | torch.ones_like(hidden).triu(1)
    return hidden & queries.real[:, :, None]


def attend(module, queries, keys, values, causal):
    if causal == "true":
        hidden = hidden_keys(queries, keys, causal)
        masks = {"attn_mask": hidden.repeat_interleave(module.num_heads, 0)}
    else:
        masks = {"key_padding_mask": ~keys.real}
    return Masked(module(queries.values, keys.values, values.values, **masks)[0], queries.real)


@padded
@either
@pytest.mark.parametrize(
    ("heads", "bias", "steps"), [(1, True, STEPS), (3, True, 70), (4, False, 1 + STEPS)]
)
def test_self_attention(heads, bias, steps, causal, padding, path, random):
    layer = f"attention heads={heads} causal={causal} bias={str(bias).lower()}"
    module = nn.MultiheadAttention(CHANNELS, heads, bias=bias, batch_first=True)
    network = Network(lambda module, x: attend(module, x, x, x, causal), module)
    check_after_dense([layer], network, draw(random, padding, steps), path, random)


@padded
@either
@pytest.mark.parametrize("heads", [1, 3])
def test_attention_without_projections(heads, causal, padding, path, random):
    def forward(x):
        split = x.values.unflatten(-1, (heads, -1)).transpose(1, 2)
        seen = ~hidden_keys(x, x, causal)[:, None]
        result = functional.scaled_dot_product_attention(split, split, split, seen)
        return Masked(result.transpose(1, 2).flatten(2), x.real)

    layer = f"attention heads={heads} causal={causal} project=false"
    check_after_dense([layer], Network(forward), draw(random, padding), path, random)


@pytest.mark.parametrize(
    ("causal", "padding"),
    [*(("false", padding) for padding in PADDINGS), ("true", "none"), ("true", "right")],
)
@pytest.mark.parametrize("key_steps", [7, 18])
@pytest.mark.parametrize("sources", ["q,k", "q,k,v"])
def test_cross_attention(sources, key_steps, causal, padding, path, random):
    widths = {"q": CHANNELS, "k": 5, "v": 9}
    names = sources.split(",")
    layers = [
        *(
            f"dense name={n} units={widths[n]} inputs={'x' if n == 'q' else 'memory'}"
            for n in names
        ),
        f"attention heads=2 causal={causal} inputs={sources}",
    ]

    def forward(dense, module, x, memory):
        others = [layer(memory) for layer in dense[1:]]
        return attend(module, dense[0](x), others[0], others[-1], causal)

    dense = nn.ModuleList(Each(nn.Linear(CHANNELS, widths[name])) for name in names)
    module = nn.MultiheadAttention(CHANNELS, 2, kdim=5, vdim=widths[names[-1]], batch_first=True)
    inputs = {"x": draw(random, padding), "memory": draw(random, padding, key_steps)}
    check(layers, Network(forward, dense, module), inputs, path, random)


class Block(nn.TransformerEncoderLayer):
    def __init__(self):
        super().__init__(CHANNELS, 3, 20, 0, "gelu", batch_first=True, norm_first=True)

    def in_our_order(self):
        parts = self.norm1, self.self_attn, self.norm2, self.linear1, self.linear2
        return all_tensors(nn.ModuleList(parts))


def block_layers(source, name, causal):
    return [
        "layer_norm epsilon=1e-5",
        f"attention name={name}_attention heads=3 causal={causal}",
        f"add name={name}_middle inputs={source},{name}_attention",
        "layer_norm epsilon=1e-5",
        "dense units=20 activation=gelu",
        f"dense name={name}_dense units={CHANNELS}",
        f"add name={name} inputs={name}_middle,{name}_dense",
    ]


@padded
@either
def test_transformer(causal, padding, path, random):
    layers = [
        f"embedding vocabulary=17 units={CHANNELS}",
        f"position_embedding name=placed length={STEPS + 2}",
        *block_layers("placed", "first", causal),
        *block_layers("first", "second", causal),
    ]

    def forward(tokens, positions, blocks, x):
        values = tokens(x.values) + positions((x.real.cumsum(1) - 1).clamp(0))
        for block in blocks:
            values = block(values, hidden_keys(x, x, causal).repeat_interleave(3, 0))
        return Masked(values, x.real)

    tables = nn.Embedding(17, CHANNELS), nn.Embedding(STEPS + 2, CHANNELS)
    network = Network(forward, *tables, nn.ModuleList([Block(), Block()]))
    arrays = random.integers(17, size=(BATCH, STEPS)), draw_mask(random, padding)
    check(layers, network, {"x": Masked(*map(torch.from_numpy, arrays))}, path, random)
