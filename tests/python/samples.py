"""Small data sets and models, and the programs of the build that made the package."""

import json
import subprocess
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import ferrule
from ferrule import layers

Array = NDArray[Any]

SOURCE = Path(__file__).parents[2]
BUILD = Path(ferrule.__file__).parents[2]


def run(*command: object, given: bytes = b"") -> bytes:
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def tool(*arguments: object) -> Any:
    return json.loads(run(BUILD / "ferrule", *arguments, "--json").splitlines()[-1])


def noise(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def points(count: int = 96) -> tuple[Array, Array]:
    """Four numbers each, in the class of the largest of the first three."""
    x = noise(count, 4)
    return x, x[:, :3].argmax(axis=1)


def classifier(**options: Unpack[ferrule.ModelOptions]) -> ferrule.Model:
    hidden, output = layers.Dense(16, activation="tanh"), layers.Output(3, loss="cross_entropy")
    return ferrule.Model([ferrule.Input(4), hidden, output], **options)


def table_model() -> ferrule.Model:
    network = [layers.Dense(16, activation="relu"), layers.Output()]
    return ferrule.Model(network, train={"learning_rate": 0.02, "epochs": 30})


def parcels(count: int = 200) -> Any:
    """The price follows from the weight and the zone, and the carrier from the price."""
    random = np.random.default_rng(0)
    weight, zone = random.uniform(1, 9, count), random.choice(["near", "far", "über"], count)
    price = 100 + 10 * weight + 30 * (zone == "far")
    carrier = np.where(price > 160, "lorry", "bicycle")
    return pd.DataFrame({"weight": weight, "zone": zone, "price": price, "carrier": carrier})
