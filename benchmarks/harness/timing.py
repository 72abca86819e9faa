"""Timing on a machine that may be doing other things."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter
from typing import TypeVar

Key = TypeVar("Key")


def best_seconds(
    jobs: Mapping[Key, Callable[[], object]], repeats: int, in_a_row: int = 1
) -> dict[Key, float]:
    """Each job's shortest time. The jobs take turns, so a busy moment falls on all alike.

    With runs `in_a_row`, the later ones find the caches as a busy server would.
    """
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(repeats):
        for key, job in (item for item in jobs.items() for _ in range(in_a_row)):
            start = perf_counter()
            job()
            best[key] = min(best[key], perf_counter() - start)
    return best


def two_cores() -> tuple[int, int]:
    """A core for the load, and another for the server."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise SystemExit("This benchmark needs two cores: one for the server and one for wrk.")
    # Neighbours, and the first of each half, are often two threads of one physical core.
    return cores[0], cores[-1]


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
