"""What scripts/test_wheel.sh runs in an environment that has only the package and NumPy."""

import csv
import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import ferrule

# Of those that the manylinux standard lets a wheel take from the system.
SYSTEM = re.compile(r"(ld-linux.*|linux-vdso|lib(c|m|dl|rt|pthread|resolv|z|gcc_s|stdc\+\+))\.so")


def run(command: str, *arguments: Path) -> list[str]:
    words = [*command.split(), *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def check_libraries() -> None:
    files = [Path(str(file.locate())) for file in importlib.metadata.files("ferrule") or []]
    assert not [file for file in files if re.match("lib(mpi|cud|cublas)", file.name)]
    assert {"py.typed", "layers.py"} <= {file.name for file in files}
    ours = [file for file in files if file.name in ("libferrule_python.so", "ferrule")]
    binaries = [file for file in ours if file.read_bytes().startswith(b"\x7fELF")]
    assert len(binaries) == 2, ours
    for binary in binaries:
        for line in run("/usr/bin/ldd", binary):
            is_inside = f"=> {sys.prefix}/" in line
            assert is_inside or SYSTEM.match(Path(line.split()[0]).name), f"{binary}: {line}"


def check_licences() -> None:
    files = importlib.metadata.files("ferrule") or []
    carried = {file.name for file in files if file.parent.name == "ferrule.libs"}
    notices = {file.stem: file.read_text() for file in files if file.parent.name == "carried"}
    assert carried
    assert set(notices) == carried, carried - set(notices)
    assert all("copyright" in text.lower() for text in notices.values())
    assert any(file.match("carried/common-licenses/Apache-2.0") for file in files)


def check_training() -> None:
    sizes = ["small" if weight < 50 else "large" for weight in range(0, 100, 2)]
    rows = [f"{2 * row},{size}\n" for row, size in enumerate(sizes)]
    Path("parcels.csv").write_text("".join(["weight,size\n", *rows]))
    Path("new.csv").write_text("weight\n5\n95\n")

    model = ferrule.Model([ferrule.layers.Dense(8, activation="relu"), ferrule.layers.Output()])
    model.fit("parcels.csv", epochs=50, learning_rate=0.05)
    assert model.classify("new.csv").tolist() == ["small", "large"]
    model.save("first.safetensors")

    train = "ferrule train first.safetensors --data parcels.csv --epochs 2 --out second.safetensors"
    run(train)
    answers = csv.DictReader(run("ferrule predict second.safetensors --data new.csv"))
    assert [row["size"] for row in answers] == ["small", "large"]


if __name__ == "__main__":
    assert Path(ferrule.__file__).is_relative_to(sys.prefix)
    assert ferrule.__version__ == importlib.metadata.version("ferrule")
    check_libraries()
    check_licences()
    check_training()
    print(f"{sys.prefix}: the package and the command train and predict")
