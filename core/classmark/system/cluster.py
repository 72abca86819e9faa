"""Where heavy work runs: in this process, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from classmark.errors import InputError, UnavailableError

Item = TypeVar("Item")
Result = TypeVar("Result")
_CONNECT_SECONDS = 10


def _ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Gives each item only once `count` more have been taken."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    yield from waiting


class Cluster:
    """Runs work in this process. Functions and arguments must pickle, as on a real cluster."""

    def share(self, value: Item) -> Item:
        """Returns a handle to pass to many calls, so that the value is sent only once."""
        return value

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(*arguments)

    def map(
        self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        """Results in order. `calls` is read only a little ahead, so it may be endless."""
        # On a thread, so that a kernel runs while the caller reads and writes.
        with ThreadPoolExecutor(1) as thread:
            futures = (thread.submit(function, *arguments) for arguments in calls)
            yield from (future.result() for future in _ahead(futures, 1))

    @property
    def threads(self) -> int:
        """How many calls it can take at once, beyond this process's own."""
        return 0


class _Dask(Cluster):
    def __init__(self, client: Any) -> None:
        self._client = client

    def share(self, value: Item) -> Item:
        # A task, unlike scattered data, is run again if the worker that holds it dies.
        shared: Item = self._client.submit(_Held(value), pure=False)
        return shared

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return next(self.map(function, [arguments]))

    def map(
        self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        from distributed import Future

        def submit(arguments: tuple[Any, ...]) -> Any:
            # Dask would take a text that spells one of its keys for that task's result.
            given = [each if isinstance(each, Future) else _Held(each) for each in arguments]
            return self._client.submit(_apply, function, *given, pure=False)

        return map(_result, _ahead(map(submit, calls), 2 * self.threads))

    @property
    def threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))


class _Held:
    """Hides a value from Dask, which searches lists and tuples for tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __call__(self) -> Any:
        return self._value


def _apply(function: Callable[..., Result], *given: Any) -> Result:
    return function(*(each() if isinstance(each, _Held) else each for each in given))


def _result(future: Any) -> Any:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    try:
        return future.result()
    except (KilledWorker, FutureCancelledError) as error:
        raise UnavailableError(f"The Dask cluster could not finish the work: {error}") from error


LOCAL = Cluster()


@contextmanager
def open_cluster(scheduler: str | None) -> Iterator[Cluster]:
    if scheduler is None:
        yield LOCAL
        return
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs the dask extra: pip install '.[dask]'.") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UnavailableError(f"No Dask scheduler answers at {scheduler}. Check it.") from error
    # Weights are sent as tasks on purpose, so their size is no cause for a warning.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}):
        yield _Dask(client)
