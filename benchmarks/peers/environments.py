"""Runs a peer in a virtual environment of its own, where its packages cannot clash with ours."""

import atexit
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from benchmarks.harness.run import ROOT, call

UV = ROOT / "scripts" / "uv"
_TORCH = "torch==2.13.0"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


def install(name: str, *packages: str, torch: bool = False) -> Path:
    """Makes or updates the environment of this name, and returns its Python."""
    folder = user_cache_path("classmark-benchmarks") / f"{name}-{sys.implementation.cache_tag}"
    python = folder / "bin" / "python"
    if not python.exists():
        call(sys.executable, "-m", "venv", folder)
    if torch:  # With pip, whose settings may point to a build for this machine's hardware.
        call(python, "-m", "pip", "install", "--no-compile", _TORCH)
    call(UV, "pip", "install", "--python", python, *packages)
    return python


class Worker:
    """A process that imports a module once, and calls its functions on one thread."""

    def __init__(self, python: Path, module: str) -> None:
        self._module = module
        self._process = subprocess.Popen(
            [python, "-m", "benchmarks.peers.answer_calls", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **_ONE_THREAD, "PYTHONPATH": str(ROOT), "TQDM_DISABLE": "1"},
        )
        atexit.register(self._process.communicate)  # It ends when its input is closed.

    def call(self, function: str, *arguments: object) -> Any:
        try:
            pickle.dump((function, arguments), self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            raise SystemExit(f"{self._module}.{function} failed. Its error is above.") from None

    def share_cores(self) -> None:
        """Confines the process to the cores that this one may use now."""
        os.sched_setaffinity(self._process.pid, os.sched_getaffinity(0))
