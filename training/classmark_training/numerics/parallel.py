from collections.abc import Callable, Iterable
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from classmark.system import cpus

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], least: int = 1
) -> list[Result]:
    """Maps a function over items on threads, which share memory. Kernels release the GIL."""
    with threadpool_limits(1, "blas"):
        threads = Parallel(max(least, cpus.available()), prefer="threads")
        return list(threads(delayed(function)(item) for item in items))
