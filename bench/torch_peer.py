"""Time one float32 training step in PyTorch: forward, loss, backward and update.

PyTorch gets its best settings: channels-last images, fused optimizers, no subnormal numbers, and
a batch that is assembled beforehand.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

import timing


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        self.skip = (
            nn.Identity()
            if stride == 1
            else nn.Sequential(
                nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
            )
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.skip(x))


class CharLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(65, 64)
        self.lstm = nn.LSTM(64, 256, num_layers=2, batch_first=True)
        self.out = nn.Linear(256, 65)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.out(self.lstm(self.embed(x))[0])
        return logits.flatten(0, 1)


class RaggedGru(nn.Module):
    """Example i of a batch has 64 - (7 * i) % 57 steps."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(32, 128, batch_first=True, bidirectional=True)
        self.out = nn.Linear(256, 10)

    def forward(self, x: Tensor) -> Tensor:
        if len(x) == 1:  # It has no padding.
            last = self.gru(x)[1]
        else:
            lengths = 64 - (7 * torch.arange(len(x))) % 57
            steps = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
            last = self.gru(steps)[1]
        logits: Tensor = self.out(torch.cat([last[0], last[1]], 1))
        return logits


def mlp(*sizes: int) -> nn.Module:
    layers = [m for a, b in pairwise(sizes) for m in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def convnet() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(3136, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def resnet20() -> nn.Module:
    plan = [(16, 16, 1)] * 3 + [(16, 32, 2)] + [(32, 32, 1)] * 2 + [(32, 64, 2)] + [(64, 64, 1)] * 2
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        *(Residual(*block) for block in plan),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )


class InvertedResidual(nn.Module):
    """MobileNetV2's block."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        wide = 6 * inputs
        self.adds = stride == 1
        self.body = nn.Sequential(
            *(nn.Conv2d(inputs, wide, 1, bias=False), nn.BatchNorm2d(wide), nn.ReLU6()),
            nn.Conv2d(wide, wide, 3, stride, 1, groups=wide, bias=False),
            *(nn.BatchNorm2d(wide), nn.ReLU6()),
            *(nn.Conv2d(wide, outputs, 1, bias=False), nn.BatchNorm2d(outputs)),
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x)
        return x + y if self.adds else y


def mobilenet() -> nn.Module:
    blocks = InvertedResidual(24, 24, 1), InvertedResidual(24, 32, 2)
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


class Decoder(nn.Sequential):
    """Doubles the image three times, and gives ten classes at each pixel."""

    def __init__(self) -> None:
        stages = [nn.ConvTranspose2d(a, b, 4, 2, 1) for a, b in pairwise((128, 64, 32, 16))]
        super().__init__(*(m for stage in stages for m in (stage, nn.ReLU())), nn.Conv2d(16, 10, 1))

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = super().forward(x)  # type: ignore[no-untyped-call, unused-ignore]
        return logits.permute(0, 2, 3, 1).flatten(0, 2)


@dataclass
class Workload:
    build: Callable[[], nn.Module]
    batch: int
    example: tuple[int, ...]
    optimizer: str = "adam"
    tokens: bool = False


WORKLOADS = {
    "mlp-small": Workload(lambda: mlp(784, 256, 128, 10), 64, (784,)),
    "mlp-wide": Workload(lambda: mlp(1024, 2048, 2048, 10), 256, (1024,)),
    "convnet": Workload(convnet, 64, (1, 28, 28)),
    "resnet20": Workload(resnet20, 64, (3, 32, 32), optimizer="momentum"),
    "char-lstm": Workload(CharLstm, 32, (64,), tokens=True),
    "ragged-gru": Workload(RaggedGru, 32, (64, 32)),
    "blocks/mobilenet": Workload(mobilenet, 32, (24, 28, 28)),
    "blocks/decoder": Workload(Decoder, 32, (128, 8, 8)),
}


def optimizer_for(work: Workload, model: nn.Module) -> torch.optim.Optimizer:
    if work.optimizer == "adam":
        return torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    return torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, fused=True)


def count_parameters(model: nn.Module) -> int:
    """An LSTM's two biases are only ever added together, so they count once."""
    return sum(
        parameter.numel()
        for module in model.modules()
        for name, parameter in module.named_parameters(recurse=False)
        if not (isinstance(module, nn.LSTM) and name.startswith("bias_hh"))
    )


def make_step(work: Workload, model: nn.Module, compiled: bool, device: str) -> timing.Step:
    shape = (work.batch, *work.example)
    x = torch.randint(65, shape) if work.tokens else torch.randn(shape)
    if x.dim() == 4:
        model.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
        x = x.to(memory_format=torch.channels_last)
    labels = torch.randint(10, (len(model(x)),)).to(device)
    model.to(device)
    x = x.to(device)
    forward = torch.compile(model) if compiled else model
    optimizer = optimizer_for(work, model)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(forward(x), labels).backward()
        optimizer.step()
        if x.is_cuda:
            torch.cuda.synchronize(device)

    return step


def main() -> None:
    parser = timing.parser(__doc__, WORKLOADS)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)  # Before the worker threads start, so that they inherit it.
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    work = WORKLOADS[arguments.workload]
    model = work.build()
    step = make_step(work, model, arguments.compile, arguments.device)
    timing.report(step, arguments.seconds, count_parameters(model), torch.__version__)


if __name__ == "__main__":
    main()
