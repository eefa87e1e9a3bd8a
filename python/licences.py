"""Puts into a wheel the licence of each library that auditwheel has copied into it."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Debian's notices cite the common licences, and do not repeat them.
CITATION = re.compile(rb"/usr/share/common-licenses/([\w.+-]*\w)")
COMMON = Path("/usr/share/common-licenses")


def _notice(library: str) -> Path | None:
    """The copyright file of the Debian package that a carried library came from."""
    if not shutil.which("dpkg-query"):
        return None
    original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library)  # auditwheel adds a hash.
    search = ["dpkg-query", "--search", f"*/{original}"]
    owners = subprocess.run(search, capture_output=True, text=True, check=False).stdout
    paths = (
        Path("/usr/share/doc", line.split(":")[0], "copyright") for line in owners.splitlines()
    )
    return next((path for path in paths if path.is_file()), None)


def _copy_notices(unpacked: Path) -> list[str]:
    """Returns the libraries that have none."""
    (metadata,) = unpacked.glob("*.dist-info")
    folder = metadata / "licenses" / "carried"
    (folder / COMMON.name).mkdir(parents=True)
    lacking = []
    for library in sorted(unpacked.glob("*.libs/*")):
        notice = _notice(library.name)
        if notice is None:
            lacking.append(library.name)
            continue
        shutil.copyfile(notice, folder / f"{library.name}.txt")
        for name in map(bytes.decode, CITATION.findall(notice.read_bytes())):
            if (COMMON / name).is_file():
                shutil.copyfile(COMMON / name, folder / COMMON.name / name)
    return lacking


def add_licences(wheel: Path) -> None:
    tool = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*tool, "unpack", "--dest", folder, wheel], check=True)
        (unpacked,) = Path(folder).iterdir()
        lacking = _copy_notices(unpacked)
        wheel.unlink()  # Its tags may be packed in another order, and so under another name.
        subprocess.run([*tool, "pack", "--dest-dir", wheel.parent, unpacked], check=True)
    if lacking:
        print(
            f"warning: no licence was found for {', '.join(lacking)}; "
            "add theirs before you pass the wheel on",
            file=sys.stderr,
        )
