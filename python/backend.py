"""scikit-build-core, and then auditwheel, which copies into a wheel the libraries that it needs.

`pip install . -C bundle=false` leaves those to the system, as a distribution's package should.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
)

from licences import add_licences

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

Settings = dict[str, str | list[str]]

TOOLS = ["auditwheel>=6", "patchelf>=0.14", "wheel>=0.42"]
WAY_OUT = "to use this system's libraries instead, give pip `--config-settings bundle=false`"


def _split(given: Settings | None) -> tuple[bool, Settings]:
    """Whether to bundle, and the settings that are for scikit-build-core."""
    others = dict(given or {})
    bundle = others.pop("bundle", "true")
    if bundle not in ("true", "false"):
        sys.exit(f"the setting 'bundle' must be true or false, but is {bundle!r}")
    return bundle == "true", others


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    bundles, settings = _split(config_settings)
    return [*build.get_requires_for_build_wheel(settings), *(TOOLS if bundles else [])]


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    bundles, settings = _split(config_settings)
    if not bundles:
        return str(build.build_wheel(wheel_directory, settings, metadata_directory))
    # Without build isolation, the tools may be in an environment that is not on the PATH.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    has_programs = all(shutil.which(tool, path=path) for tool in ("auditwheel", "patchelf"))
    if not has_programs or not importlib.util.find_spec("wheel"):
        sys.exit(f"a wheel needs `pip install auditwheel patchelf wheel`; {WAY_OUT}")
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, build.build_wheel(folder, settings, metadata_directory))
        repair = ["auditwheel", "repair", "--wheel-dir", f"{folder}/whole", str(plain)]
        if subprocess.run(repair, env=os.environ | {"PATH": path}, check=False).returncode != 0:
            sys.exit(f"auditwheel could not copy the libraries into the wheel; {WAY_OUT}")
        add_licences(*Path(folder, "whole").iterdir())
        (whole,) = Path(folder, "whole").iterdir()
        Path(wheel_directory).mkdir(parents=True, exist_ok=True)
        shutil.move(whole, Path(wheel_directory, whole.name))
        return whole.name
