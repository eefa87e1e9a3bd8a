"""How reading and training scale with a table's length, under a cap on memory."""

import random
import timeit
from pathlib import Path

from contest import Call, Contest, ask, show

CAP_BYTES = 512 << 20


def write(path: Path, megabytes: int) -> None:
    """Sixteen columns of numbers, three of categories, and a class. A block of rows is repeated."""
    dice = random.Random(1)
    lines = []
    for _ in range(20_000):
        reals = [dice.gauss(0, 10**i) for i in range(4) for _ in range(3)]
        cells = [f"{value:.4f}" for value in reals] + [
            str(dice.randrange(10**i)) for i in (1, 2, 3, 4)
        ]
        cells += [f"town {dice.randrange(count)}" for count in (3, 12, 30)]
        lines.append(",".join([*cells, "yes" if reals[0] > reals[1] else "no"]) + "\n")
    block = "".join(lines)
    with path.open("w") as file:
        file.write(",".join(f"c{i}" for i in range(20)) + "\n")
        for _ in range(round(megabytes * 1e6 / len(block))):
            file.write(block)


def pandas_seconds(path: Path) -> float:
    """The best of three, as in reading.c."""
    import pandas

    return min(timeit.repeat(lambda: pandas.read_csv(path), number=1, repeat=3))


def tables(contest: Contest) -> None:
    table, usage = contest.folder / "table.csv", contest.folder / "usage"
    capped: Call = ["prlimit", f"--as={CAP_BYTES}", "time", "-f", "%e %M", "-o", usage]
    train: Call = [contest.tool, "train", "--data", table, "--epochs", 1, "--batch", 256, "--json"]
    rows = {}
    for megabytes in 20, 200, 2000:
        write(table, megabytes)
        reading = ask([contest.tool.parent / "bench/reading", table])["seconds"]
        peer = pandas_seconds(table)
        ask([*capped, *train, "--threads", contest.threads, "--out", contest.folder / "model"])
        seconds, kib = map(float, usage.read_text().split())
        size = table.stat().st_size / 1e6
        speeds = {"MB/s read": size / reading, "by pandas": size / peer}
        rows[f"{megabytes} MB"] = speeds | {"s to train": seconds, "MiB": kib / 1024}
    table.unlink()
    show("a table, for one epoch", rows)
