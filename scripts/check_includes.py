"""Check that includes point one way: each folder includes only from those before it.

Of the library, only src/base may include the headers that declare system calls.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/ferrule"
LIBRARY = [
    PUBLIC,
    "src/base",
    "src/tensor",
    "src/op",
    "src/backend",
    "src/plan",
    "src/layer",
    "src/data",
    "src/model",
    "src/train",
    "src/io",
    "src/mpi",
    "src/cuda",
]
CLIENTS = ["cli", "examples", "python"]

ALLOWED = {folder: LIBRARY[: index + 1] for index, folder in enumerate(LIBRARY)} | {
    client: [PUBLIC, client] for client in CLIENTS
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
SYSTEM_HEADER = re.compile(r"(dirent|dlfcn|fcntl|poll|pthread|sched|signal|unistd|sys/.*)\.h")


def folder_of(root: Path, file: Path) -> str | None:
    return next((folder for folder in ALLOWED if file.is_relative_to(root / folder)), None)


def find_header(root: Path, file: Path, name: str) -> Path | None:
    """The project's file that an include names, or None if it is the system's."""
    places = [file.parent, root / "include", root / "src", root]
    return next(((place / name).resolve() for place in places if (place / name).is_file()), None)


def faults_in(root: Path, file: Path) -> Iterator[str]:
    folder = folder_of(root, file)
    if folder is None:
        yield f"{file.relative_to(root)}: its folder has no place in scripts/check_includes.py"
        return
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        match = INCLUDE.match(line)
        if match and SYSTEM_HEADER.fullmatch(match[1]) and folder not in ["src/base", *CLIENTS]:
            yield f"{file.relative_to(root)}:{number}: system calls belong in src/base"
        header = find_header(root, file, match[1]) if match else None
        if match and header and folder_of(root, header) not in ALLOWED[folder]:
            yield (
                f"{file.relative_to(root)}:{number}: {folder} may not include {match[1]}; "
                f"it may use {', '.join(ALLOWED[folder])}"
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parents[1])
    root = parser.parse_args().root.resolve()
    files = [file for top in ["include", "src", *CLIENTS] for file in (root / top).rglob("*.[ch]")]
    faults = [fault for file in sorted(files) for fault in faults_in(root, file)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
