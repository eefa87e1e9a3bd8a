"""Two ranks beside one process, and a model of more machines that is checked over a slowed link."""

import math
import os

from contest import ROOT, Call, Contest, Result, show

WORKLOADS = ["resnet20", "mlp-wide"]  # Much arithmetic for each weight, and little.

# For each kind of link: the seconds that a message takes, and the bytes in a second. Assumed.
LINKS = {"1 Gbit": (50e-6, 0.118e9), "10 Gbit": (20e-6, 1.18e9), "100 Gbit": (2e-6, 11.8e9)}
SLOW_LINK = ("100mbit", (50e-6, 0.0118e9))


def modelled_ms(
    alone_ms: float, traffic: Result, machines: int, link: tuple[float, float]
) -> float:
    """Each exchange goes up and down a tree, and no sending is hidden behind the arithmetic."""
    latency, bandwidth = link
    waiting = traffic["exchanges"] * 2 * math.ceil(math.log2(machines)) * latency
    sending = traffic["exchanged_bytes"] * 2 * (machines - 1) / machines / bandwidth
    return alone_ms + 1e3 * float(waiting + sending)


def ranks(contest: Contest) -> None:
    if not contest.tool.with_name("ferrule-mpi").exists():
        print("This build has no MPI, so ranks are not measured.\n")
        return
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    two: Call = ["mpirun", "-n", 2, "--oversubscribe"]
    measured, modelled, checks = {}, {}, {}
    for workload in WORKLOADS:
        one = contest.training(workload, threads=1)
        calls = {"one": one, "two": [*two, *one]}
        if workload == "resnet20":
            calls["unsynchronised"] = [*two, *one, "--set", "sync_batch_norm=false"]
        best = contest.race(workload, calls)
        alone = best.pop("one")["ms"]
        for name, each in best.items():
            title = workload if name == "two" else f"{workload}, {name}"
            measured[title] = {"one": alone, "two": each["ms"], "speedup": alone / each["ms"]}
            measured[title] |= {"exchanges": each["exchanges"], "MB": each["exchanged_bytes"] / 1e6}
        for name, link in LINKS.items():
            modelled[f"{workload}, {name}"] = {
                str(count): count * alone / modelled_ms(alone, best["two"], count, link)
                for count in (2, 4, 8, 16, 32, 64)
            }
        if workload == "resnet20" and os.geteuid() == 0:
            hosts: Call = ["env", f"RATE={SLOW_LINK[0]}", ROOT / "tests/mpi/hosts.sh", 2]
            slow = contest.race(workload, {"slow": [*hosts, *one, "--batch", 128]})["slow"]["ms"]
            model = modelled_ms(alone, best["two"], 2, SLOW_LINK[1])
            checks[workload] = {"measured": slow, "modelled": model}
    show("ms for a step on ranks", measured)
    show("modelled speedup, by machines", modelled)
    if checks:
        show(f"ms on two hosts at {SLOW_LINK[0]}", checks)
