"""Time a training step in Ferrule and in its peers, and print how they compare.

They run in turn, on the same processors, for several rounds. Each run gives its median step, and
each contender is credited with its best run, since a busy machine only ever adds time.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import ragged

BENCH = Path(__file__).resolve().parent
FERRULE = "ferrule"
PEERS = {
    "torch-eager": ["torch_peer.py"],
    "torch-compile": ["torch_peer.py", "--compile"],
    "jax": ["jax_peer.py"],
}

Times = dict[str, float]  # Milliseconds, by contender.


def run_once(contender: str, workload: str, arguments: argparse.Namespace) -> dict[str, Any]:
    if contender == FERRULE:
        call = [str(arguments.tool), "bench", str(BENCH / f"{workload}.json"), "--json"]
        if workload == "ragged-gru":
            call += ["--data", str(arguments.ragged_data)]
    else:
        script, *flags = PEERS[contender]
        call = [sys.executable, str(BENCH / script), workload, *flags]
    call += ["--threads", str(arguments.threads), "--seconds", str(arguments.seconds)]
    result = subprocess.run(call, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(call)} failed:\n{result.stderr}")
    return dict(json.loads(result.stdout.splitlines()[-1]))


def measure(workload: str, arguments: argparse.Namespace) -> Times:
    best: Times = {}
    parameters: dict[str, int] = {}
    for number in range(1, arguments.rounds + 1):
        for contender in [FERRULE, *arguments.peers]:
            result = run_once(contender, workload, arguments)
            parameters[contender] = result["parameters"]
            if len(set(parameters.values())) > 1:
                sys.exit(f"{workload} is not the same network in each; parameters: {parameters}")
            best[contender] = min(result["ms"], best.get(contender, result["ms"]))
            build = result["isa" if contender == FERRULE else "version"]
            print(
                f"{workload}, round {number}: {contender} ({build}) {result['ms']:.3f} ms",
                file=sys.stderr,
            )
    return best


def speedup(times: Times) -> float:
    """How many times as fast Ferrule is as the fastest peer."""
    return min(ms for contender, ms in times.items() if contender != FERRULE) / times[FERRULE]


def table(results: dict[str, Times]) -> str:
    contenders = list(next(iter(results.values())))
    mean = statistics.geometric_mean(map(speedup, results.values()))
    rows = [["ms a step", *contenders, "speedup"]]
    for workload, times in results.items():
        rows.append([workload, *(f"{ms:.3f}" for ms in times.values()), f"{speedup(times):.2f}"])
    rows.append(["geometric mean", *("" for _ in contenders), f"{mean:.2f}"])
    return "\n".join(row[0].ljust(17) + "".join(cell.rjust(15) for cell in row[1:]) for row in rows)


def parse_arguments() -> argparse.Namespace:
    workloads = sorted(path.stem for path in BENCH.glob("*.json"))
    # These are run only when named, and JAX lacks them.
    blocks = sorted(f"blocks/{path.stem}" for path in BENCH.glob("blocks/*.json"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", default=workloads, help=", ".join(workloads + blocks)
    )
    parser.add_argument(
        "--peers", type=lambda text: text.split(","), default=list(PEERS), help=",".join(PEERS)
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2.0, help="of each run")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tool", type=Path, default=BENCH.parent / "build/release/ferrule")
    arguments = parser.parse_args()
    for given, known in (arguments.workloads, workloads + blocks), (arguments.peers, list(PEERS)):
        for name in set(given) - set(known):
            parser.error(f"there is no '{name}'; choose from {', '.join(known)}")
    if set(arguments.workloads) & set(blocks) and "jax" in arguments.peers:
        parser.error("JAX lacks the blocks; add --peers torch-eager,torch-compile")
    if min(arguments.rounds, arguments.threads, arguments.seconds) <= 0:
        parser.error("--rounds, --seconds and --threads must be above 0")
    if not arguments.tool.is_file():
        parser.error(f"there is no {arguments.tool}; run make first")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    with tempfile.TemporaryDirectory() as folder:
        arguments.ragged_data = Path(folder) / "ragged.npz"
        ragged.write(arguments.ragged_data)
        print(table({workload: measure(workload, arguments) for workload in arguments.workloads}))
    print(f"The speedup is the fastest peer's time over Ferrule's. Threads: {arguments.threads}.")


if __name__ == "__main__":
    main()
