"""Networks in PyTorch and Keras, and the ONNX files that their exporters make of them."""

import math
import warnings

import torch
from torch import nn
from torch.nn import functional


def dense():
    return nn.Sequential(
        nn.Linear(7, 12),
        nn.BatchNorm1d(12),
        nn.GELU(),
        nn.Dropout(0.3),
        nn.Linear(12, 9, bias=False),
        nn.LayerNorm(9),
        nn.PReLU(),
        nn.Linear(9, 8),
        nn.SiLU(),
        nn.Linear(8, 4),
    )


def flattening():
    return nn.Sequential(
        nn.Conv2d(3, 6, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.Conv2d(6, 8, (3, 2), stride=(1, 2), groups=2, padding=(2, 1), padding_mode="reflect"),
        nn.LeakyReLU(0.1),
        nn.AvgPool2d(3, 2, padding=1),
        nn.Flatten(),
        nn.Linear(8 * 4 * 2, 4),
        nn.LogSoftmax(1),
    )


class Mobile(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.Hardswish())
        self.block = nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.GroupNorm(2, 8), nn.ReLU6()
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Hardsigmoid())
        self.norm = nn.LayerNorm(8)
        self.head = nn.Linear(8, 4)

    def forward(self, x):
        x = self.stem(x)
        y = self.block(x)
        x = x + y * self.gate(y)
        x = self.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        x = x.mean((2, 3), keepdim=True)
        return self.head(x.view(x.size(0), -1))


class Segmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.InstanceNorm2d(4, affine=True))
        self.up = nn.ConvTranspose2d(4, 8, 3, 2, 1, output_padding=1)
        self.mix = nn.Conv2d(17, 4, 1)

    def forward(self, x):
        y = functional.elu(self.down(x))
        parts = [
            self.up(y),
            functional.interpolate(y, scale_factor=2),
            functional.interpolate(y, size=x.shape[2:], mode="bilinear"),
            functional.pixel_shuffle(y, 2),
        ]
        return self.mix(torch.cat(parts, 1))


class Temporal(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv1d(5, 12, 3, dilation=2)
        self.second = nn.Conv1d(6, 7, 2, padding="same")
        self.head = nn.Linear(14, 4)

    def forward(self, x):
        x = functional.glu(self.first(functional.pad(x.transpose(1, 2), (4, 0))), 1)
        x = functional.mish(self.second(x))
        return self.head(torch.cat([x.mean(2), x.max(2).values], 1))


class Recurrent(nn.Module):
    def __init__(self, cell, takes, tokens=False, **options):
        super().__init__()
        self.embedding = nn.Embedding(11, 5) if tokens else nn.Identity()
        self.cell = cell(5, 6, batch_first=True, **options)
        self.head = nn.Linear(12 if self.cell.bidirectional else 6, 4)
        self.takes = takes

    def forward(self, x):
        steps, state = self.cell(self.embedding(x))
        hidden = state[0] if isinstance(state, tuple) else state
        if self.takes == "state":
            both = self.cell.bidirectional
            return self.head(torch.cat([hidden[-2], hidden[-1]], 1) if both else hidden[-1])
        return self.head(steps[:, -1] if self.takes == "last" else steps)


class Encoder(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.embedding = nn.Embedding(11, 8)
        self.positions = nn.Embedding(32, 8)
        layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True, **options)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(8, 4)

    def forward(self, tokens):
        x = self.embedding(tokens) + self.positions(torch.arange(tokens.shape[1]))
        padding = tokens == 0
        x = self.encoder(x, src_key_padding_mask=padding)
        real = (~padding).unsqueeze(-1).float()
        return self.head((x * real).sum(1) / real.sum(1).clamp(min=1))


class Causal(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(5, 8)
        self.first = nn.Parameter(torch.randn(1, 1, 8))
        self.register_buffer("waves", torch.sin(torch.arange(32 * 8).reshape(1, 32, 8) / 3))
        self.qkv = nn.Linear(8, 24)
        self.head = nn.Linear(8, 4)

    def forward(self, x):
        x = torch.cat([self.first.expand(x.shape[0], -1, -1), self.project(x)], 1)
        batch, time, width = x.shape
        x = x + self.waves[:, :time]
        q, k, v = (
            part.view(batch, time, 2, -1).transpose(1, 2) for part in self.qkv(x).chunk(3, -1)
        )
        scores = q @ k.transpose(-2, -1) / math.sqrt(4)
        scores = scores.masked_fill(torch.ones(time, time).tril() == 0, -math.inf)
        y = scores.softmax(-1) @ v + functional.scaled_dot_product_attention(q, k, v)
        y = y.transpose(1, 2).reshape(batch, time, width)
        return self.head(functional.normalize(y[:, 0] + y[:, 1:].mean(1), dim=1))


TIME = None
TOKENS = "tokens"

# Each network's maker, and the shape of an example.
TORCH = {
    "dense": (dense, (7,)),
    "flattening": (flattening, (3, 9, 11)),
    "mobile": (Mobile, (3, 10, 12)),
    "segmenter": (Segmenter, (3, 8, 6)),
    "temporal": (Temporal, (TIME, 5)),
    "lstm": (lambda: Recurrent(nn.LSTM, "last", num_layers=2), (TIME, 5)),
    "bilstm": (lambda: Recurrent(nn.LSTM, "state", tokens=True, bidirectional=True), TOKENS),
    "gru": (lambda: Recurrent(nn.GRU, "steps", num_layers=2, bidirectional=True), (TIME, 5)),
    "rnn": (lambda: Recurrent(nn.RNN, "state", nonlinearity="relu"), (TIME, 5)),
    "encoder": (lambda: Encoder(activation="gelu", norm_first=True), TOKENS),
    "causal": (Causal, (TIME, 5)),
}


def examples(shape, batch, length):
    if shape == TOKENS:
        tokens = torch.randint(1, 11, (batch, length))
        tokens[0, 1 + length // 2 :] = 0
        return tokens
    return torch.randn(batch, *(size or length for size in shape))


def trained(name):
    """The network after a few steps, so that no weight or statistic is as it started."""
    torch.manual_seed(1)
    make, shape = TORCH[name]
    network = make()
    optimizer = torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(3):
        optimizer.zero_grad()
        y = network(examples(shape, 6, 5))
        functional.mse_loss(y, torch.randn_like(y)).backward()
        optimizer.step()
    return network.eval()


def export(network, shape, path, *, dynamo, batch="free", is_timed=True, **options):
    """With a number for `batch`, every size is fixed, as it is by default."""
    free = {0: "batch"} | ({1: "time"} if is_timed and (shape == TOKENS or TIME in shape) else {})
    if batch == "free" and dynamo:
        options["dynamic_shapes"] = (dict.fromkeys(free, torch.export.Dim.DYNAMIC),)
    elif batch == "free":
        options["dynamic_axes"] = {"x": free}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (examples(shape, 3 if batch == "free" else batch, 7),),
            path,
            input_names=["x"],
            output_names=["y"],
            dynamo=dynamo,
            verbose=False,
            **options,
        )
