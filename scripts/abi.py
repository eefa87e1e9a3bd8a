"""Compare the shared libraries with their recorded ABI, or record it anew.

A function, a constant or an enumerator may be added, and what is behind a handle may change. Any
other difference could break a program that is already built, and fails.
"""

import argparse
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
CONSTANT = re.compile(r"^#define FERRULE_\w+ \(?-?\d.*$", re.MULTILINE)
DEFINITION = re.compile(r"struct (\w+) \{|\} (\w+);")


def header_text(headers: Path) -> str:
    return "".join(header.read_text() for header in sorted(headers.rglob("*.h")))


def keep_what_is_public(corpus: ElementTree.Element, headers: Path) -> None:
    """Leaves the functions and what they reach. abidw's own filter lets inner structs through."""
    pairs = DEFINITION.findall(header_text(headers))
    defined = {name for pair in pairs for name in pair}
    for struct in corpus.iter("class-decl"):
        if struct.get("name") not in defined:
            del struct[:]
            struct.attrib.pop("size-in-bits", None)
            struct.set("is-declaration-only", "yes")

    by_id = {element.get("id"): element for element in corpus.iter() if element.get("id")}
    unread = [it for it in corpus.iter("function-decl") if it.get("elf-symbol-id")]
    reached = set(unread)
    while unread:
        for part in unread.pop().iter():
            for key in ["type-id", "naming-typedef-id", "id"]:
                target = by_id.get(part.get(key))
                if target is not None and target not in reached:
                    reached.add(target)
                    unread.append(target)
    for unit in corpus.findall("abi-instr"):
        unit[:] = [element for element in unit if element in reached]
    # The only variable is the table by which modules reach the core, which differs in each build.
    corpus[:] = [it for it in corpus if len(it) and it.tag != "elf-variable-symbols"]


def describe(library: Path, headers: Path) -> str:
    call = ["abidw", "--exported-interfaces-only", "--no-corpus-path", "--no-comp-dir-path"]
    call += ["--short-locs", "--no-show-locs", "--no-elf-needed", "--no-parameter-names"]
    call += ["--type-id-style", "hash", str(library)]
    corpus = ElementTree.fromstring(subprocess.check_output(call))
    keep_what_is_public(corpus, headers)
    described = {function.get("elf-symbol-id") for function in corpus.iter("function-decl")}
    for name in (symbol.get("name") for symbol in corpus.iter("elf-symbol")):
        if name not in described:
            sys.exit(f"{library} has no debugging information on {name}; use the preset dev")
    ElementTree.indent(corpus)
    return ElementTree.tostring(corpus, encoding="unicode") + "\n"


def constants(headers: Path) -> list[str]:
    """Macros are compiled into programs too, but are in no library."""
    return CONSTANT.findall(header_text(headers))


def libraries_in(folder: Path) -> dict[str, Path]:
    libraries = {library.stem: library for library in sorted(folder.glob("lib*.so"))}
    if not libraries:
        sys.exit(f"{folder} has no shared library")
    return libraries


def record(records: Path, folder: Path, headers: Path) -> None:
    records.mkdir(parents=True, exist_ok=True)
    for name, library in libraries_in(folder).items():
        (records / f"{name}.abi").write_text(describe(library, headers))
    (records / "constants.txt").write_text("".join(f"{line}\n" for line in constants(headers)))


def is_compatible(recorded: Path, library: Path, headers: Path) -> bool:
    with tempfile.NamedTemporaryFile("w") as current:
        print(describe(library, headers), file=current, flush=True)
        call = ["abidiff", "--no-default-suppression", "--no-added-syms", recorded, current.name]
        result = subprocess.run(list(map(str, call)), capture_output=True, text=True, check=False)
    print(f"{library.name}: {'BREAKS' if result.returncode else 'keeps'} the recorded ABI")
    if result.returncode:
        print(result.stdout + result.stderr)
    return result.returncode == 0


def check(records: Path, folder: Path, headers: Path) -> bool:
    libraries = libraries_in(folder)
    recorded = {path.stem: path for path in sorted(records.glob("*.abi"))}
    for name in sorted(libraries.keys() ^ recorded.keys()):
        print(f"{name}: skipped, because it is not {'built' if name in recorded else 'recorded'}")
    names = sorted(libraries.keys() & recorded.keys())
    results = [is_compatible(recorded[name], libraries[name], headers) for name in names]
    lost = set((records / "constants.txt").read_text().splitlines()) - set(constants(headers))
    for line in sorted(lost):
        print(f"The headers no longer say: {line}")
    return bool(results) and all(results) and not lost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "record"])
    parser.add_argument("--libraries", type=Path, default=ROOT / "build/dev/shared")
    parser.add_argument("--headers", type=Path, default=ROOT / "include/ferrule")
    parser.add_argument("--records", type=Path, default=ROOT / "tests/abi" / platform.machine())
    arguments = parser.parse_args()
    places = arguments.records, arguments.libraries, arguments.headers

    if arguments.records.exists() and not check(*places):
        print("Undo the change. A new major version starts by deleting the records.")
        return 1
    if arguments.action == "record":
        record(*places)
    elif not arguments.records.exists():
        print(f"skipped, because there is no {arguments.records}; `make record-abi` writes it")
    return 0


if __name__ == "__main__":
    sys.exit(main())
