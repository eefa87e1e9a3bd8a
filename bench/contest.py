"""Running the contenders, and setting out their figures."""

import json
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent

Call = Sequence[str | int | float | Path]
Result = dict[str, Any]


def run(call: Call) -> str:
    words = [str(word) for word in call]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def ask(call: Call) -> Result:
    """The object on the last line of its output."""
    return dict(json.loads(run(call).splitlines()[-1]))


def script(name: str, *words: str | int | float | Path) -> Call:
    return [sys.executable, BENCH / name, *words]


@dataclass
class Contest:
    tool: Path
    folder: Path  # For files that last as long as the run.
    workloads: list[str]
    peers: list[str]
    fashion_mnist: Path
    rounds: int
    seconds: float
    threads: int

    def training(self, workload: str, threads: int = 0) -> Call:
        data: Call = ["--data", self.folder / "ragged.npz"] if workload == "ragged-gru" else []
        call: Call = [self.tool, "bench", BENCH / f"{workload}.json", "--json", *data]
        return [*call, "--threads", threads or self.threads]

    def race(self, title: str, calls: Mapping[str, Call]) -> dict[str, Result]:
        """Each one's best run, since a busy machine only ever adds time. "mib" is its memory."""
        best: dict[str, Result] = {}
        usage = self.folder / "usage"
        for number in range(1, self.rounds + 1):
            for name, call in calls.items():
                result = ask(["time", "-f", "%M", "-o", usage, *call, "--seconds", self.seconds])
                result["mib"] = int(usage.read_text()) / 1024
                best[name] = min(best.get(name, result), result, key=lambda each: each["ms"])
                build = result.get("isa") or result["version"]
                note = f"{title}, round {number}: {name} ({build}) {result['ms']:.4g} ms"
                print(note, file=sys.stderr)
        return best


def show(title: str, rows: Mapping[str, Mapping[str, float]], with_mean: bool = False) -> None:
    """Prints a table. The mean is of its last column."""
    names = list(next(iter(rows.values())))
    lines = [[title, *names]]
    lines += [[name, *(f"{value:.4g}" for value in row.values())] for name, row in rows.items()]
    if with_mean:
        mean = statistics.geometric_mean(row[names[-1]] for row in rows.values())
        lines.append(["geometric mean", *[""] * (len(names) - 1), f"{mean:.3g}"])
    for line in lines:
        print(line[0].ljust(30) + "".join(cell.rjust(15) for cell in line[1:]))
    print(flush=True)
