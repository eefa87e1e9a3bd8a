"""Run clang-tidy on each file of a build, once, on every core.

The short form takes what differs from the commit in .ci/tidied, all of which has passed: each such
source, and one that includes each such header. A whole run that passes moves that mark.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MARK = ".ci/tidied"
INCLUDE = re.compile(r'^#include ["<]([^">]+)[">]', re.MULTILINE)
PRECOMPILED = re.compile(r" -Winvalid-pch| -include \S*cmake_pch\.h")  # Clang cannot read GCC's.


def git(root: Path, *words: str) -> list[str] | None:
    result = subprocess.run(["git", *words], cwd=root, capture_output=True, text=True, check=False)
    return None if result.returncode else result.stdout.splitlines()


def changed_files(root: Path) -> set[Path] | None:
    """None if the mark is not in this repository, or the checks themselves have changed."""
    changed = git(root, "diff", "--name-only", (root / MARK).read_text().strip(), "--")
    if changed is None or ".clang-tidy" in changed:
        return None
    untracked = git(root, "ls-files", "--others", "--exclude-standard") or []
    return {root / name for name in changed + untracked}


def headers_of(root: Path, source: Path) -> set[Path]:
    found, unread = set(), [source]
    while unread:
        file = unread.pop()
        for name in INCLUDE.findall(file.read_text(encoding="utf-8")):
            places = [file.parent, root / "include", root / "src", root / "tests"]
            header = next((place / name for place in places if (place / name).is_file()), None)
            if header and header.resolve() not in found:
                found.add(header.resolve())
                unread.append(header)
    return found


def new_sources(root: Path, sources: Iterable[Path]) -> list[Path]:
    changed = changed_files(root)
    if changed is None:
        return list(sources)
    chosen = []
    for source in sorted(sources, key=lambda source: source not in changed):
        covered = ({source} | headers_of(root, source)) & changed
        if covered:
            chosen.append(source)
            changed -= covered
    return chosen


def move_mark(root: Path) -> None:
    commit = git(root, "rev-parse", "HEAD")
    if commit and git(root, "status", "--porcelain") == []:
        (root / MARK).write_text(f"{commit[0]}\n")
        print(f"{MARK} now names this commit; commit that, and the short form starts from here")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clang_tidy", help="the program to run")
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    parser.add_argument("--short", action="store_true", help="only what is new")
    parser.add_argument("--root", type=Path, default=ROOT, help="the checkout")
    arguments = parser.parse_args()
    root = arguments.root.resolve()

    # A kernel file is compiled for each instruction set, and clang-tidy would run them all.
    commands = {
        Path(entry["directory"], entry["file"]).resolve(): entry
        | {"command": PRECOMPILED.sub("", entry["command"])}
        for entry in json.loads((arguments.build / "compile_commands.json").read_text())
    }
    build = arguments.build.resolve()
    sources = [file for file in commands if file.suffix == ".c" and build not in file.parents]
    if arguments.short:
        sources = new_sources(root, sources)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(file: Path) -> bool:
            call = [arguments.clang_tidy, "--quiet", "-p", folder, str(file)]
            result = subprocess.run(call, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout + result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            failures = list(pool.map(passes, sources)).count(False)

    print(f"clang-tidy: {failures} of {len(sources)} files have faults")
    if not failures and not arguments.short:
        move_mark(root)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
