"""The guard of the ABI passes additions and fails breaks, on a library made for the purpose."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/abi.py"
FILES = {
    "include/toy.h": """
#define FERRULE_MOST 8
typedef enum { GOOD = 0, BAD = 1 } status;
typedef struct { int rank; long size; } shape;
typedef struct handle handle;
typedef void callback(int event);
""",
    "toy.c": """
#include "include/toy.h"
struct handle { int inside; };
status ferrule_use(handle *it, shape sizes, callback *call, int count) { return it->inside; }
void ferrule_free(handle *it) {}
const void *const ferrule_bridge_1[] = {0};
""",
}


def guard(folder: Path, action: str, old: str = "", new: str = "") -> int:
    (folder / "include").mkdir(exist_ok=True)
    assert any(old in text for text in FILES.values())
    for name, text in FILES.items():
        (folder / name).write_text(text.replace(old, new))
    build = ["cc", "-g", "-shared", "-fPIC", "toy.c", "-o", "libtoy.so"]
    subprocess.run(build, cwd=folder, check=True)
    call = [sys.executable, str(SCRIPT), action, "--libraries=.", "--headers=include"]
    return subprocess.run([*call, "--records=records"], cwd=folder, check=False).returncode


@pytest.mark.parametrize(
    ("old", "new", "passes"),
    [
        ("void ferrule_free", "void ferrule_more(void) {}\nvoid ferrule_free", True),
        ("BAD = 1", "BAD = 1, WORSE = 2", True),
        ("MOST 8", "MOST 8\n#define FERRULE_LEAST 1", True),
        ("int inside;", "double more; long inside;", True),
        ("bridge_1", "bridge_2", True),
        ("ferrule_free", "ferrule_release", False),
        ("int count", "long count", False),
        ("int count", "int count, int more", False),
        ("long size;", "long size, stride;", False),
        ("int rank; long size;", "long size; int rank;", False),
        ("BAD = 1", "BAD = 2", False),
        ("int event", "double event", False),
        ("MOST 8", "MOST 9", False),
    ],
)
def test_a_change(tmp_path: Path, old: str, new: str, passes: bool) -> None:
    assert guard(tmp_path, "record") == 0
    assert guard(tmp_path, "check", old, new) == (0 if passes else 1)


def test_what_is_behind_a_handle_is_not_recorded(tmp_path: Path) -> None:
    assert guard(tmp_path, "record") == 0
    recorded = (tmp_path / "records/libtoy.abi").read_text()
    assert "rank" in recorded
    assert "inside" not in recorded


def test_a_break_is_not_recorded(tmp_path: Path) -> None:
    assert guard(tmp_path, "record") == 0
    assert guard(tmp_path, "record", "int count", "long count") == 1
    assert guard(tmp_path, "check") == 0
