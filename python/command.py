#!/usr/bin/env python3
"""The `ferrule` command of a wheel, which hands over to the program inside the package.

The program lies there so that it finds the wheel's libraries, wherever pip puts scripts. The
package is not imported, since that takes longer than many commands.
"""

import importlib.util
import os
import signal
import sys


def main() -> None:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    package = importlib.util.find_spec("ferrule")
    for folder in (package and package.submodule_search_locations) or []:
        if os.path.isfile(program := os.path.join(folder, "ferrule")):
            os.execv(program, ["ferrule", *sys.argv[1:]])
    sys.exit(f"ferrule: {sys.executable} does not find the built package; install it again")


if __name__ == "__main__":
    main()
