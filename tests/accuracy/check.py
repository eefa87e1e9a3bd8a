"""Train on data sets with the tool or an example, and check each mean score against its bound."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SEEDS = [1, 2, 3]
RISING = ["accuracy", "mean_iou", "gain", "roc_auc", "coverage"]


@dataclass(frozen=True)
class Case:
    name: str
    data: str  # {shared} and {fashion} stand for folders.
    arguments: str  # {beside} is the folder that the data is in.
    metric: str  # Those in RISING must reach the bound, and any other must not pass it.
    bound: float
    long: bool = False  # Over ten seconds for each seed.
    program: str = ""  # An example to run instead of the tool. It takes data, arguments, seed.
    needs: str = ""  # A file that another target makes.

    def passes(self, score: float) -> bool:
        return score >= self.bound if self.metric in RISING else score <= self.bound


# fmt: off
CASES = [
    Case("penguins", "{shared}/penguins/penguins.csv",
         "--target species --holdout 0.2", "accuracy", 0.95),
    Case("adult", "{shared}/adult/adult.data",
         "--holdout 0.2", "accuracy", 0.845),
    Case("adult-test", "{shared}/adult/adult.data",
         "--test {beside}/adult.test", "accuracy", 0.85),
    Case("white-wine", "{shared}/wine-quality/winequality-white.csv",
         "--target quality --holdout 0.2", "rmse", 0.73),
    Case("fashion-one-epoch", "{fashion}",
         "examples/fashion.json --epochs 1", "accuracy", 0.85),
    Case("fashion", "{fashion}",
         "examples/fashion.json", "accuracy", 0.916, long=True),
    Case("vowels", "{shared}/japanese-vowels",
         "examples/vowels.json", "accuracy", 0.96),
    Case("forecast", "{shared}/tables/AirQualityUCI.csv",
         "examples/forecast.json --holdout 0.1", "rmse_over_last_value", 0.9),
    Case("shakespeare-one-epoch", "{shared}/tinyshakespeare/input.txt",
         "examples/shakespeare.json --holdout 0.1 --epochs 1", "loss", 1.75, long=True),
    Case("transformer", "{shared}/tinyshakespeare/input.txt",
         "examples/transformer.json --holdout 0.1", "loss", 1.88, long=True),
    Case("shakespeare", "{shared}/tinyshakespeare/input.txt",
         "examples/shakespeare.json --holdout 0.1", "loss", 1.62, long=True),
    Case("sign-digits", "{shared}/sign-digits",
         "examples/sign-digits.json --holdout 0.2", "accuracy", 0.92),
    Case("resnet", "{shared}/sign-digits",
         "build/resnet18.onnx --holdout 0.2 --new-head --input-mean 0.485,0.456,0.406 "
         "--input-deviation 0.229,0.224,0.225 --freeze-until /layer3/layer3.1/act2/Relu "
         "--epochs 4 --batch 16 --learning-rate 0.0003 --schedule cosine",
         "accuracy", 0.95, long=True, needs="build/resnet18.onnx"),
    Case("movielens", "{shared}/movielens-small/ratings.csv",
         "examples/movielens.json --target rating --holdout 0.1", "rmse", 0.89),
    Case("cdae", "{shared}/movielens-small/ratings.csv",
         "examples/cdae.json", "gain", 1.2, program="recommend"),
    Case("deepfm", "{shared}/movielens-small/ratings.csv",
         "examples/deepfm.json", "gain", 1.2, long=True, program="recommend"),
    Case("siamese", "{shared}/omniglot", "", "accuracy", 0.8, long=True, program="siamese"),
    Case("anomaly", "{fashion}", "8", "roc_auc", 0.9, program="anomaly"),
    Case("finetune", "{fashion}", "", "accuracy", 0.87, program="finetune"),
    Case("gan", "", "", "coverage", 0.7, program="gan"),
    Case("segment", "", "", "mean_iou", 0.8, program="segment"),
]
# fmt: on


def run(call: list[str]) -> Any:
    """The JSON on the last line that a program prints."""
    result = subprocess.run(call, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(call)} failed:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def train_and_score(tool: Path, case: Case, data: Path, seed: int) -> float:
    """On one thread, which changes no bit, since the runs share the cores."""
    if case.program:
        operands = [str(data), *case.arguments.split(), str(seed)] if case.data else [str(seed)]
        return float(run([str(tool.parent / "examples" / case.program), *operands])[case.metric])
    with tempfile.TemporaryDirectory() as folder:
        flags = [word.format(beside=data.parent) for word in case.arguments.split()]
        call = [str(tool), "train", *flags, "--data", str(data)]
        call += ["--seed", str(seed), "--threads", "1", "--out", f"{folder}/model", "--json"]
        test = run(call)["test"]
    if case.metric == "rmse_over_last_value":
        return float(test["rmse"] / test["last_value_rmse"])
    return float(test[case.metric])


def parse_arguments() -> argparse.Namespace:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=names, help=f"any of {', '.join(names)}")
    parser.add_argument("--short", action="store_true", help="one seed, and no long case")
    parser.add_argument("--tool", type=Path, default=ROOT / "build/release/ferrule")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--fashion-mnist", type=Path, default="/usr/share/datasets/fashion-mnist")
    arguments = parser.parse_args()
    for name in set(arguments.cases) - set(names):
        parser.error(f"there is no case '{name}'; choose from {', '.join(names)}")
    return arguments


def is_wanted(case: Case, arguments: argparse.Namespace) -> bool:
    if case.name not in arguments.cases or (case.long and arguments.short):
        return False
    if case.needs and not (ROOT / case.needs).exists():
        print(f"{case.name}: skipped, because {case.needs} is absent; run make test-onnx")
        return False
    if "{shared}" in case.data and not arguments.shared.exists():
        print(f"{case.name}: skipped, because {arguments.shared} is absent")
        return False
    return True


def main() -> int:
    arguments = parse_arguments()
    cases = [case for case in CASES if is_wanted(case, arguments)]
    seeds = SEEDS[:1] if arguments.short else SEEDS

    def score(case: Case, seed: int) -> float:
        data = Path(case.data.format(shared=arguments.shared, fashion=arguments.fashion_mnist))
        return train_and_score(arguments.tool.resolve(), case, data.resolve(), seed)

    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = {case: [pool.submit(score, case, seed) for seed in seeds] for case in cases}
        for case in cases:
            scores = [future.result() for future in runs[case]]
            mean = statistics.mean(scores)
            failed |= not case.passes(mean)
            each = ", ".join(f"{value:.4f}" for value in scores)
            verdict = "passed" if case.passes(mean) else "FAILED"
            print(f"{case.name}: {case.metric} {mean:.4f} ({each}), bound {case.bound}: {verdict}")
            sys.stdout.flush()
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
