"""Run clang-tidy on each file of a build, once, on every core."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clang_tidy", help="the program to run")
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    arguments = parser.parse_args()

    # A kernel file is compiled for each instruction set, and clang-tidy would run them all.
    commands = json.loads((arguments.build / "compile_commands.json").read_text())
    by_file = {command["file"]: command for command in commands}

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(by_file.values())))

        def passes(file: str) -> bool:
            call = [arguments.clang_tidy, "--quiet", "-p", folder, file]
            result = subprocess.run(call, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout + result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            failures = list(pool.map(passes, by_file)).count(False)

    print(f"clang-tidy: {failures} of {len(by_file)} files have faults")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
