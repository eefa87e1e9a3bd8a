"""Time the six workloads on a GPU, in float32 and in TF32, beside this machine's CPU.

It needs only the standard library. Where this Python has PyTorch with CUDA, that is timed too.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from contest import BENCH, ROOT, Call, ask, script, show

STEPS = 64  # Of ragged-gru's longest example. A GPU works through the padding of the others.


def has_torch() -> bool:
    code = "import torch; assert torch.cuda.is_available()"
    return not subprocess.run([sys.executable, "-c", code], capture_output=True).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    workloads = sorted(path.stem for path in BENCH.glob("*.json"))
    parser.add_argument("workloads", nargs="*", default=workloads, help=", ".join(workloads))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=2.0, help="of each run")
    parser.add_argument("--tool", type=Path, default=ROOT / "build/release/ferrule")
    arguments = parser.parse_args()
    has_peer = has_torch()
    device = ""
    rows = {}
    for workload in arguments.workloads:
        ours: Call = [
            arguments.tool,
            "bench",
            BENCH / f"{workload}.json",
            "--length",
            STEPS,
            "--json",
        ]
        calls: dict[str, Call] = {
            "gpu": [*ours, "--device", arguments.device],
            "gpu, tf32": [*ours, "--device", arguments.device, "--tf32"],
            "gpu, no graph": [*ours, "--device", arguments.device, "--replay", "false"],
            "cpu": ours,
        }
        if has_peer:
            calls["torch"] = script("torch_peer.py", workload, "--device", arguments.device)
        results = {
            name: ask([*call, "--seconds", arguments.seconds]) for name, call in calls.items()
        }
        device = results["gpu"]["device"]
        row = rows[workload] = {name: result["ms"] for name, result in results.items()}
        peer = "torch" if has_peer else "cpu"
        row[f"{peer} / gpu"] = row[peer] / row["gpu"]
    print(f"on {device}" + ("" if has_peer else "; this Python has no PyTorch with CUDA"))
    show("ms for a training step", rows, with_mean=True)


if __name__ == "__main__":
    main()
