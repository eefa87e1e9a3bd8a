"""With `convention=pytorch`, each optimizer and schedule follows PyTorch's."""

import pytest
import torch
from torch import nn
from torch.optim import SGD, Adam, AdamW

from twins import Twins

EXAMPLES, BATCH, EPOCHS = 14, 4, 3  # The last batch is short.
STEPS = 12

OPTIMIZERS = [
    (SGD, {"lr": 0.1}),
    (SGD, {"lr": 0.1, "momentum": 0.9}),
    (SGD, {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    (SGD, {"lr": 0.1, "momentum": 0.5, "weight_decay": 0.1}),
    (Adam, {}),
    (Adam, {"lr": 0.05, "betas": (0.7, 0.9), "eps": 0.01}),
    (Adam, {"lr": 0.05, "weight_decay": 0.1}),
    (AdamW, {"lr": 0.05}),
    (AdamW, {"lr": 0.05, "weight_decay": 0.3}),
]


def in_our_words(kind, options):
    renamed = {"lr": "learning_rate", "eps": "epsilon"}
    ours = {renamed.get(name, name): value for name, value in options.items()}
    if "betas" in ours:
        ours["beta1"], ours["beta2"] = ours.pop("betas")
    return {"type": kind.__name__.lower(), **ours}


@pytest.mark.parametrize(("kind", "options"), OPTIMIZERS)
@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_optimizer(kind, options, schedule, path, random):
    description = {
        "inputs": {"x": [5]},
        "layers": [
            {"type": "dense", "units": 21, "activation": "tanh"},
            {"type": "output", "units": 3, "loss": "cross_entropy"},
        ],
        "train": {
            "optimizer": in_our_words(kind, options),
            "convention": "pytorch",
            "schedule": {"type": schedule, "final_fraction": 0.1},
        },
    }
    network = nn.Sequential(nn.Linear(5, 21), nn.Tanh(), nn.Linear(21, 3))
    inputs, classes = {"x": random.normal(size=(EXAMPLES, 5))}, random.integers(3, size=EXAMPLES)
    with Twins(description, network, path) as twins:
        optimizer = kind(network.parameters(), **options)
        if schedule == "cosine":
            floor = 0.1 * optimizer.defaults["lr"]
            scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS, floor)
            optimizer.register_step_post_hook(lambda *_: scheduler.step())
        twins.check_training(inputs, classes, nn.CrossEntropyLoss(), optimizer, BATCH, EPOCHS)
        twins.check_weights()
