"""One run of a benchmark: its options, its scratch folder and the `classmark` command."""

import json
import os
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[2]
CLASSMARK = Path(sys.executable).with_name("classmark")
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def parser(description: str | None) -> ArgumentParser:
    options = ArgumentParser(description=description)
    options.add_argument(
        "--quick", action="store_true", help="only check that it runs; the figures mean nothing"
    )
    return options


def tunable_parser(description: str | None) -> ArgumentParser:
    options = parser(description)
    options.add_argument("--tuning", action="store_true", help="use the training files alone")
    options.add_argument("--embeddings", type=Path, help="an embedding cache to use and keep")
    return options


@contextmanager
def scratch(embeddings: Path | None = None) -> Iterator[Path]:
    """A temporary folder. Meanwhile classmark has its home there, and default settings."""
    with TemporaryDirectory(prefix="classmark-benchmark-") as folder:
        kept = {
            name: value
            for name, value in os.environ.items()
            if name == "CLASSMARK_DATA" or not name.startswith("CLASSMARK_")
        }
        kept |= {"CLASSMARK_EMBEDDINGS": str(embeddings)} if embeddings else {}
        with patch.dict(os.environ, kept, clear=True, CLASSMARK_HOME=str(Path(folder, "home"))):
            yield Path(folder)


def call(*command: str | Path) -> str:
    """A command's output. Its failure ends the run."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def train(data: Path, name: str, *options: str) -> str:
    """Runs `classmark train`, and gives back the model's name."""
    call(CLASSMARK, "train", data, "--name", name, *options)
    return name


def ask(*arguments: str | Path) -> dict:
    """What a `classmark` command reports."""
    return json.loads(call(CLASSMARK, *arguments, "--json"))


def measure(*command: str | Path) -> tuple[float, float]:
    """A command's seconds and peak megabytes.

    It runs under a small parent, since a child's peak starts at the size of its parent.
    """
    seconds, kilobytes = call(sys.executable, "-S", "-c", _MEASURE, *command).split()
    return float(seconds), int(kilobytes) / 1000


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
