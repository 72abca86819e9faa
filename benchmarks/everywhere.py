"""Every way in, on inputs that nothing was tuned to, each beside a peer or a baseline."""

import os
from argparse import ArgumentParser
from pathlib import Path

from benchmarks.doors import command, http, python
from benchmarks.harness import run

PARTS = {
    "python": python.beside_fasttext,
    "kinds": python.every_kind,
    "http": http.protocols,
    "coding": command.coding,
    "training": command.training,
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the models between runs")
    options = parser.parse_args()
    with run.scratch() as folder:
        if options.keep:
            os.environ["CLASSMARK_HOME"] = str(options.keep)
        for name in options.only:
            PARTS[name](folder)


if __name__ == "__main__":
    main()
