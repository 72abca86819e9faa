"""Runs each target in a process of its own, with bounds checks and a cap on memory."""

import faulthandler
import os
import resource
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from itertools import count
from pathlib import Path

import click
from hypothesis import HealthCheck, given, seed, settings

TARGETS = ["tokens", "artifacts", "tensors", "dictionaries", "pages"]
MEMORY, EXAMPLES = 4 << 30, 200
HANG_SECONDS = 300  # For one input, which may have kernels to compile.


def fuzz(name, seconds, first_seed):
    """Rounds of examples, each with the next seed. The first compiles, and is not timed."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    faulthandler.enable()
    target, tried = import_module(f"fuzz.{name}"), count()

    def attempt(case):
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        next(tried)
        target.check(case)

    quiet = settings(
        max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    end = None
    for number in count(first_seed):
        seed(number)(quiet(given(target.cases)(attempt)))()
        end = end or time.process_time() + seconds
        if time.process_time() >= end:
            break
    click.echo(f"{name}: no fault in {next(tried):,} inputs, from seeds {first_seed} to {number}")


@click.command(context_settings={"show_default": True})
@click.argument("targets", nargs=-1, type=click.Choice(TARGETS))
@click.option("--seconds", default=40.0, help="CPU time for each target.")
@click.option("--seed", "first_seed", default=0, help="The seed of the first round.")
@click.option("--cache", type=click.Path(path_type=Path), help="Keep kernels and models here.")
def main(targets, seconds, first_seed, cache):
    """Fuzz the TARGETS, or all of them. A fault is printed with its smallest input."""
    if "FUZZ_FOLDER" in os.environ:
        fuzz(*targets, seconds, first_seed)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder, targets = (cache or Path(scratch)).resolve(), targets or TARGETS
        if "artifacts" in targets:
            import_module("fuzz.samples").write(folder / "models")
        # Cached code ignores the flag, so checked kernels need a cache of their own.
        checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(folder / "numba")}
        checked |= {"FUZZ_FOLDER": str(folder), "CLASSMARK_HOME": scratch}
        command = [sys.executable, "-m", "fuzz", f"--seconds={seconds}", f"--seed={first_seed}"]
        failed = [t for t in targets if subprocess.run([*command, t], env=checked).returncode]
    if failed:
        raise click.ClickException(f"Faults in: {', '.join(failed)}.")


main()
