"""What a training step costs from Python, beside the same step in a C program.

The two take turns at whole runs, the making of the trainer included, on one thread. Times are the
processor's, so other work on the machine matters less. Their losses must be equal.
"""

import argparse
import json
import math
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import ferrule

BENCH = Path(__file__).parent
TINY = {
    "inputs": {"x": [4]},
    "layers": [
        {"type": "dense", "units": 16, "activation": "relu"},
        {"type": "output", "units": 3, "loss": "cross_entropy"},
    ],
    "train": {"batch": 32},
}
# The steps in an epoch, and the epochs in a run, which takes about a tenth of a second.
WORKLOADS = {"tiny": (5, 3000), "mlp-small": (20, 8), "convnet": (4, 2)}


class EveryStep(ferrule.Callback):
    def on_step(self, run: ferrule.Run) -> None:
        pass


def measure(name: str, program: Path, rounds: int, folder: Path) -> str:
    description: Any = TINY if name == "tiny" else json.loads((BENCH / f"{name}.json").read_text())
    path = folder / f"{name}.json"
    path.write_text(json.dumps(description))
    (steps, epochs), (shape,) = WORKLOADS[name], description["inputs"].values()
    count, width = steps * description["train"]["batch"], math.prod(shape)
    random = np.random.default_rng(0)
    x, y = random.random((count, width), np.float32), random.integers(3, size=count, dtype=np.int32)

    models = [ferrule.load(path, threads=1) for _ in range(2)]
    c_times: list[float] = []
    ratios: tuple[list[float], list[float]] = [], []
    command = [str(each) for each in (program, path, count, width, epochs)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as c:
        assert c.stdin
        assert c.stdout
        c.stdin.write(x.tobytes() + y.tobytes())
        for _ in range(rounds):
            c.stdin.write(b"\n")
            c.stdin.flush()
            seconds, loss = map(float, c.stdout.readline().split())
            c_times.append(seconds)
            for model, found, callbacks in zip(models, ratios, ([], [EveryStep()]), strict=True):
                start = time.thread_time()
                history = model.fit(x, y, epochs=epochs, callbacks=callbacks, progress=False)
                found.append((time.thread_time() - start) / seconds)
                if history.loss[-1] != loss:
                    raise SystemExit(f"{name}: the loss is {history.loss[-1]}, but {loss} in C")

    cells = [name, f"{1e6 * statistics.median(c_times) / (steps * epochs):,.1f}"]
    for found in ratios:
        low, middle, high = statistics.quantiles(found)
        cells.append(f"{middle:.3f} ({low:.2f} to {high:.2f})")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="fit.c, from the build that made the package")
    parser.add_argument("--rounds", type=int, default=41)
    arguments = parser.parse_args()
    print("| Model | A step in C, µs | From Python | With `on_step` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in WORKLOADS:
            print(measure(name, arguments.program, arguments.rounds, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
