"""Measure Ferrule's speed and memory beside its peers, and print how they compare.

The contenders run in turn, on the same processors, for several rounds. Each run gives its median
time, and each contender is credited with its best run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ragged
from contest import BENCH, ROOT, Call, Contest, ask, run, script, show
from ranks import ranks
from tables import tables

PEERS = {
    "torch-eager": ["torch_peer.py"],
    "torch-compile": ["torch_peer.py", "--compile"],
    "jax": ["jax_peer.py"],
}


def share_of_peak(contest: Contest, workload: str, ms: float) -> dict[str, float]:
    call: Call = [*contest.training(workload), "--profile", "--seconds", 0.2]
    profiles = [ask(call)["profile"] for _ in range(contest.rounds)]
    peak = max(profile["peak_operations_per_second"] for profile in profiles)
    rate = sum(op["operations"] for op in profiles[0]["ops"]) / profiles[0]["steps"] / (ms / 1e3)
    return {"GFLOP/s": rate / 1e9, "peak": peak / 1e9, "share": rate / peak}


def training(contest: Contest) -> None:
    times, memory, shares = {}, {}, {}
    for workload in contest.workloads:
        calls = {"ferrule": contest.training(workload)}
        for peer in contest.peers:
            calls[peer] = script(*PEERS[peer], workload, "--threads", contest.threads)
        best = contest.race(workload, calls)
        parameters = {name: result["parameters"] for name, result in best.items()}
        if len(set(parameters.values())) > 1:
            sys.exit(f"{workload} is not the same network in each; parameters: {parameters}")
        times[workload] = {name: result["ms"] for name, result in best.items()}
        memory[workload] = {name: result["mib"] for name, result in best.items()}
        shares[workload] = share_of_peak(contest, workload, best["ferrule"]["ms"])
        for row, title in (times[workload], "speedup"), (memory[workload], "times less"):
            row[title] = min(row[peer] for peer in contest.peers) / row["ferrule"]
    show("ms for a training step", times, with_mean=True)
    show("MiB resident at the peak", memory)
    show("a step's products", shares)


def against_runtime(contest: Contest, ours: Path, theirs: Path, length: int) -> dict[str, float]:
    call: Call = [contest.tool, "bench", ours, "--infer", "--batch", 1, "--threads", 1, "--json"]
    calls = {
        "ferrule": [*call, "--length", length],
        "onnxruntime": script("onnx_peer.py", theirs, "--length", length),
    }
    own, peer = contest.race(theirs.stem, calls).values()
    figures = {"ferrule": own["ms"], "its 99.9%": own["ms_99_9"], "onnxruntime": peer["ms"]}
    return figures | {"speedup": peer["ms"] / own["ms"]}


def prediction(contest: Contest) -> None:
    rows = {}
    for workload in contest.workloads:
        exported = contest.folder / f"{Path(workload).name}.onnx"
        run(script("onnx_peer.py", exported, "--export", workload))
        rows[workload] = against_runtime(
            contest, BENCH / f"{workload}.json", exported, ragged.STEPS
        )
    show("ms for one prediction", rows, with_mean=True)


def imported(contest: Contest) -> None:
    from huggingface_hub import hf_hub_download

    resnet = contest.folder / "resnet18.onnx"
    run([sys.executable, ROOT / "examples/export_resnet.py", resnet])
    minilm = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    rows = {"ResNet-18": against_runtime(contest, resnet, resnet, 1)}
    for length in 16, 128:
        rows[f"MiniLM, {length} tokens"] = against_runtime(contest, minilm, minilm, length)
    show("ms for one prediction", rows)


def budget(contest: Contest) -> None:
    """resnet20 with half of what it usually takes beyond its weights and their optimizer."""
    call: Call = [contest.tool, "summary", BENCH / "resnet20.json", "--threads", contest.threads]
    summary = ask([*call, "--json"])
    fixed = summary["train_memory"]["parameters"] + summary["train_memory"]["optimizer"]
    limit = fixed + (summary["train_bytes"] - fixed) // 2
    usual = contest.training("resnet20")
    best = contest.race("resnet20", {"usual": usual, "half": [*usual, "--memory-limit", limit]})
    rows = {
        name: {"ms": each["ms"], "MiB": each["mib"], "slower by": each["ms"] / best["usual"]["ms"]}
        for name, each in best.items()
    }
    show("resnet20's arena", rows)


def threads(contest: Contest) -> None:
    rows = {}
    for workload in contest.workloads:
        counts = {"1": 1, f"{contest.threads}": contest.threads, "8": 8}
        best = contest.race(workload, {k: contest.training(workload, n) for k, n in counts.items()})
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbor:
            try:
                best |= contest.race(workload, {"with neighbour": contest.training(workload)})
            finally:
                neighbor.kill()
        rows[workload] = {name: best["1"]["ms"] / each["ms"] for name, each in best.items()}
    show("speed by threads", rows)


def demo(contest: Contest) -> None:
    """An epoch of the demo beside its steps alone, and then the start of a program that uses it."""
    description, saved = ROOT / "examples/fashion.json", contest.folder / "fashion.safetensors"
    common: Call = [description, "--data", contest.fashion_mnist, "--threads", contest.threads]
    epochs, steps = [], []
    for _ in range(contest.rounds):
        epoch = ask([contest.tool, "train", *common, "--epochs", 1, "--out", saved, "--json"])
        epochs.append(epoch["seconds"])
        step = ask([contest.tool, "bench", *common, "--json", "--seconds", contest.seconds])
        steps.append(epoch["examples"] / step["examples_per_second"])
    row = {"epoch": min(epochs), "its steps": min(steps), "ratio": min(epochs) / min(steps)}
    show("seconds", {"Fashion-MNIST": row})
    start = ask([contest.tool.parent / "bench/startup", saved, 28 * 28, 10])
    show("ms to the first prediction", {"Fashion-MNIST": start})


PARTS = {
    part.__name__: part
    for part in (training, prediction, imported, budget, threads, demo, tables, ranks)
}


def parse_arguments() -> argparse.Namespace:
    workloads = sorted(path.stem for path in BENCH.glob("*.json"))
    # These are run only when named, and JAX lacks them.
    blocks = sorted(f"blocks/{path.stem}" for path in BENCH.glob("blocks/*.json"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", default=workloads, help=", ".join(workloads + blocks)
    )
    for flag, names in ("--parts", PARTS), ("--peers", PEERS):
        parser.add_argument(
            flag, type=lambda text: text.split(","), default=list(names), help=",".join(names)
        )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.0, help="of each run")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tool", type=Path, default=ROOT / "build/release/ferrule")
    parser.add_argument("--fashion-mnist", type=Path, default="/usr/share/datasets/fashion-mnist")
    arguments = parser.parse_args()
    for given, known in (
        (arguments.workloads, workloads + blocks),
        (arguments.peers, list(PEERS)),
        (arguments.parts, list(PARTS)),
    ):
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
    settings = vars(parse_arguments())
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: settings["threads"]])
    parts = settings.pop("parts")
    with tempfile.TemporaryDirectory() as folder:
        ragged.write(Path(folder, "ragged.npz"))
        for name in parts:
            PARTS[name](Contest(folder=Path(folder), **settings))


if __name__ == "__main__":
    main()
