"""What the peers' scripts share: their options, their clock and their output line."""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterable

Step = Callable[[], object]


def parser(description: str, workloads: Iterable[str]) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("workload", choices=list(workloads))
    options.add_argument("--threads", type=int, default=2)
    options.add_argument("--seconds", type=float, default=2.0)
    return options


def median_ms(step: Step, seconds: float) -> float:
    for _ in range(3):
        step()
    times: list[float] = []
    stop = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < stop:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def report(step: Step, seconds: float, parameters: int, version: str) -> None:
    """Prints a line with the keys of `ferrule bench --json`."""
    ms = median_ms(step, seconds)
    print(json.dumps({"ms": ms, "parameters": parameters, "version": version}))
