"""Runs jobs one at a time, in order of arrival, across all workers."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from classmark_service.settings import WORKERS_FOLDER

_POLL_SECONDS = 0.01


class OrderedQueue:
    """A queue. Among several workers, a job's place is a file named by its time and process."""

    def __init__(self, name: str) -> None:
        folder = os.environ.get(WORKERS_FOLDER)
        self._folder = Path(folder, name) if folder else None
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Waits until every earlier job has ended, or its worker has."""
        ticket = self._ticket()
        try:
            async with self._lock:
                while ticket and _is_behind(ticket):
                    await asyncio.sleep(_POLL_SECONDS)
                yield
        finally:
            if ticket:
                ticket.unlink(missing_ok=True)

    def _ticket(self) -> Path | None:
        if self._folder:
            with suppress(OSError):  # A full disk may cost the order, but not the job.
                self._folder.mkdir(exist_ok=True)
                ticket = self._folder / f"{time.monotonic_ns():020}-{os.getpid()}"
                ticket.touch()
                return ticket
        return None


def _is_behind(ticket: Path) -> bool:
    for other in ticket.parent.glob("*"):
        if other.name < ticket.name:
            try:
                os.kill(int(other.name.partition("-")[2]), 0)  # Only asks whether it is alive.
            except OSError:
                other.unlink(missing_ok=True)
            else:
                return True
    return False
