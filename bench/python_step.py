"""What a training step costs from Python, beside the same step in a C program.

fit.c and fit.py take turns at whole runs, the making of the trainer included, on one core. Times
are the processor's, so other work on the machine matters less. Their losses must be equal.
"""

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

import numpy as np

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


def take_turns(commands: list[list[str]], data: bytes) -> list[list[float]]:
    """The seconds of each program's runs, in as many rounds as lets each go first once."""
    times: list[list[float]] = [[] for _ in commands]
    with ExitStack() as stack:
        pipes = []
        for command in commands:
            program = stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE))
            assert program.stdin
            assert program.stdout
            program.stdin.write(data)
            pipes.append((program.stdin, program.stdout))
        for first in range(len(commands)):
            losses = set()
            for turn in range(len(commands)):
                index = (first + turn) % len(commands)
                given, answers = pipes[index]
                given.write(b"\n")
                given.flush()
                seconds, loss = map(float, answers.readline().split())
                times[index].append(seconds)
                losses.add(loss)
            if len(losses) > 1:
                raise SystemExit(f"the programs' losses differ: {losses}")
    return times


def measure(name: str, program: Path, launches: int, folder: Path) -> str:
    description: Any = TINY if name == "tiny" else json.loads((BENCH / f"{name}.json").read_text())
    path = folder / f"{name}.json"
    path.write_text(json.dumps(description))
    (steps, epochs), (shape,) = WORKLOADS[name], description["inputs"].values()
    count, width = steps * description["train"]["batch"], math.prod(shape)
    random = np.random.default_rng(0)
    x, y = random.random((count, width), np.float32), random.integers(3, size=count, dtype=np.int32)

    arguments = [str(each) for each in (path, count, width, epochs)]
    python = [sys.executable, str(BENCH / "fit.py"), *arguments]
    commands = [[str(program), *arguments], python, [*python, "on_step"]]
    # Where a process happens to lie in memory changes all its times by a few percent.
    results = [take_turns(commands, x.tobytes() + y.tobytes()) for _ in range(launches)]
    in_c, *others = np.concatenate(results, axis=1).tolist()
    cells = [name, f"{1e6 * statistics.median(in_c) / (steps * epochs):,.1f}"]
    for times in others:
        low, middle, high = statistics.quantiles(a / b for a, b in zip(times, in_c, strict=True))
        cells.append(f"{middle:.3f} ({low:.2f} to {high:.2f})")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="fit.c, from the build that made the package")
    parser.add_argument("--launches", type=int, default=20)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| Model | A step in C, µs | From Python | With `on_step` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in WORKLOADS:
            print(measure(name, arguments.program, arguments.launches, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
