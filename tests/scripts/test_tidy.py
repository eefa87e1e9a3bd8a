"""Which files the short form of clang-tidy takes. A program that always fails stands in for it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/tidy.py"
FILES = {
    ".clang-tidy": "",
    ".gitignore": "/build/\n",
    "src/inner.h": "",
    "src/outer.h": '#include "inner.h"\n',
    "src/first.c": '#include "outer.h"\n',
    "src/second.c": '#include "outer.h"\n',
    "src/apart.c": "#include <stdio.h>\n",
    ".ci/tidied": "unknown\n",
    "build/tidy": '#!/bin/sh\necho "took $(basename "$4" .c)"; exit 1\n',
}


def tidy(root: Path, program: str, *flags: str) -> list[str]:
    sources = sorted(root.glob("src/*.c"))
    commands = [{"directory": str(root), "file": str(it), "command": "cc"} for it in sources]
    (root / "build/compile_commands.json").write_text(json.dumps(commands))
    call = [sys.executable, str(SCRIPT), program, "build", "--root=.", *flags]
    lines = subprocess.run(call, cwd=root, capture_output=True, text=True, check=False).stdout
    assert "files have faults" in lines
    return sorted(line.split()[1] for line in lines.splitlines() if line.startswith("took"))


@pytest.fixture
def root(tmp_path: Path) -> Path:
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "build/tidy").chmod(0o755)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@invalid"]
    for words in ["init", "add --all", "commit --no-gpg-sign --message=First"]:
        subprocess.run(git + words.split(), cwd=tmp_path, check=True)
    return tmp_path


@pytest.mark.parametrize(
    ("changed", "taken"),
    [
        ([], []),
        (["src/apart.c", "src/new.c"], ["apart", "new"]),
        (["src/inner.h"], ["first"]),
        (["src/inner.h", "src/second.c"], ["second"]),
        ([".clang-tidy"], ["apart", "first", "second"]),
    ],
)
def test_it_takes_what_is_new(root: Path, changed: list[str], taken: list[str]) -> None:
    tidy(root, "true")
    for name in changed:
        (root / name).write_text(FILES.get(name, "") + "\n")
    assert tidy(root, "build/tidy", "--short") == taken


def test_a_run_that_fails_sets_no_mark_and_with_none_all_is_taken(root: Path) -> None:
    tidy(root, "false")
    assert tidy(root, "build/tidy", "--short") == ["apart", "first", "second"]
