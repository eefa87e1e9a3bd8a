"""Run fuzzers in turn, from the seeds that seeds.py wrote and what earlier runs have added."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build/fuzz/work"

# The folders of src/ whose string literals each one tries as words.
SOURCES = {
    "data": ["io/table", "io/array", "io/sequence", "io/open.c", "data"],
    "description": ["layer", "model", "train", "base/distribution.c"],
    "dl4j": ["io/dl4j", "io/open_model.c"],
    "keras": ["io/keras", "io/open_model.c"],
    "model_file": ["layer", "model", "train", "data", "io/pytorch.c"],
    "onnx": ["io/onnx/import"],
}


def words_of(name):
    words = set()
    for place in (ROOT / "src" / source for source in SOURCES[name]):
        for file in [place] if place.is_file() else place.rglob("*.c"):
            for literal in re.findall(r'"((?:[^"\\\n]|\\.)*)"', file.read_text()):
                found = re.findall(r"[\w@]+", literal)
                is_prose = len(found) > 3 and re.search(r"\b(the|a|is|its?|to|of)\b", literal)
                words.update([] if is_prose or literal.endswith(".h") else found)
    return sorted(words)


def fuzz(name, seconds):
    folder, words = WORK / name, words_of(name)
    for kind in "corpus", "faults":
        (folder / kind).mkdir(parents=True, exist_ok=True)
    (folder / "words").write_text("\n".join(words))
    (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in words))
    command = [ROOT / "build/fuzz/tests/fuzz/fuzzer", "corpus", "seeds"]
    command += [ROOT / "tests/fuzz/found" / name, f"-max_total_time={seconds}", "-timeout=60"]
    command += ["-max_len=20000", "-dict=dictionary", "-artifact_prefix=faults/"]
    environment = os.environ | {"FERRULE_FUZZER": name, "FERRULE_WORDS": "words"}
    with (folder / "log").open("w") as log:
        status = subprocess.run(command, cwd=folder, env=environment, stderr=log).returncode
    lines = (folder / "log").read_text(errors="replace").splitlines()
    if status:
        print(*[line for line in lines if not re.match(r'#\d+\t|"', line)][-70:], sep="\n")
    print(f"{name}: {f'a fault is in {folder}/faults' if status else lines[-1]}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SOURCES)}; by default all")
    parser.add_argument("--seconds", type=int, default=600, help="for each; by default 600")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(SOURCES):
        parser.error(f"there is no fuzzer '{name}'; choose from {', '.join(SOURCES)}")
    passes = [fuzz(name, arguments.seconds) for name in arguments.names or SOURCES]
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
