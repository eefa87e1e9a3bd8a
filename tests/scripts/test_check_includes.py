"""The include check passes what points the right way, and fails what does not."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check_includes.py"
HEADERS = ["include/ferrule/core.h", "src/base/error.h", "src/op/graph.h", "cli/flags.h"]


def check(root, file, line):
    for name, text in [*((header, "") for header in HEADERS), (file, f"// A file.\n{line}\n")]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    call = [sys.executable, SCRIPT, root]
    return subprocess.run(call, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("src/op/add.c", '#include "base/error.h"'),
        ("src/op/add.c", '#include "op/graph.h"'),
        ("src/backend/cpu/kernels/tile.c", '#include "op/graph.h"'),
        ("src/base/error.c", "#include <ferrule/core.h>"),
        ("src/base/error.c", "#include <stdio.h>"),
        ("src/base/file.c", "#include <unistd.h>"),
        ("cli/main.c", "#include <signal.h>"),
        ("cli/main.c", '#include "flags.h"'),
        ("examples/first.c", "#include <ferrule/core.h>"),
    ],
)
def test_allowed(tmp_path, file, line):
    result = check(tmp_path, file, line)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("src/base/error.c", '#include "op/graph.h"'),
        ("src/base/error.c", '#include "../op/graph.h"'),
        ("src/base/error.c", "#  include <op/graph.h>"),
        ("src/io/table.c", '#include "cli/flags.h"'),
        ("src/io/table.c", "#include <sys/stat.h>"),
        ("src/train/loop.c", "#include <pthread.h>"),
        ("include/ferrule/model.h", '#include "base/error.h"'),
        ("cli/main.c", '#include "base/error.h"'),
        ("examples/first.c", '#include "../src/base/error.h"'),
    ],
)
def test_refused_with_file_and_line(tmp_path, file, line):
    result = check(tmp_path, file, line)
    assert result.returncode == 1
    assert result.stdout.startswith(f"{file}:2: ")


def test_a_new_folder_must_be_given_a_place(tmp_path):
    result = check(tmp_path, "src/extras/new.c", "")
    assert result.returncode == 1
    assert "has no place" in result.stdout
