"""Explains a missing package in the serving image, in place of a traceback.

Python imports this at its start, through a .pth file.
"""

import sys


def _explain(kind, error, traceback):
    if not isinstance(error, ModuleNotFoundError):
        sys.__excepthook__(kind, error, traceback)
        return
    print(
        f"Error: This needs {error.name}, which the serving image leaves out. "
        "Use the full image, which `docker build` makes without --target.",
        file=sys.stderr,
    )
    sys.exit(2)


sys.excepthook = _explain
