"""Runs the examples of docs/python.md in order, as tests/docs does those of the other pages."""

import os
import re
from pathlib import Path

import pytest

from samples import BUILD, SOURCE, run

PAGE = SOURCE / "docs/python.md"
BLOCK = re.compile(r"^(<!-- not run: [^\n]*\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_c(code: str) -> None:
    Path("block.c").write_text(code)
    flags = "-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{SOURCE}/include", f"-L{BUILD}"
    run("cc", *flags, "block.c", "-o", "block", "-lferrule", "-ljansson", "-lpthread", "-lm")
    run("./block")


@pytest.mark.filterwarnings("error::ferrule.FerruleWarning")
def test_the_examples_run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BUILD), prepend=os.pathsep)
    text, names, languages = PAGE.read_text(), {"__name__": "manual"}, set()
    for block in BLOCK.finditer(text):
        is_left_out, language, code = block.groups()
        if is_left_out:
            continue
        languages.add(language)
        if language == "python":
            blank_lines = "\n" * text.count("\n", 0, block.start(3))  # For true line numbers.
            exec(compile(blank_lines + code, PAGE, "exec"), names)
        elif language == "sh":
            run("sh", "-ec", code)
        elif language == "c":
            run_c(code)
    assert languages == {"python", "sh", "c"}
