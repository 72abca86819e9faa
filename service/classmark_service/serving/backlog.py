"""Work that no request waits for, and that is dropped when there is too much of it."""

import logging
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

# Jobs gather for this long: waking a thread for each would cost more than its request did.
_PAUSE_SECONDS = 0.1
# What a text counts for beyond its length, so that empty ones fill the backlog too.
_OVERHEAD = 100

Job = TypeVar("Job")
log = logging.getLogger(__name__)


class Backlog(Generic[Job]):
    """A queue with its own thread. It holds `characters` of text, and one job beyond that."""

    def __init__(self, work: Callable[[list[Job]], None], characters: int) -> None:
        self._work = work
        self._max_characters = characters
        self._jobs: list[Job] = []
        self._held = 0
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="backlog", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def offer(self, job: Job, texts: list[str]) -> bool:
        """Queues a job from any thread, without waiting. Returns whether there was room."""
        with self._lock:
            if self._held >= self._max_characters:
                return False
            self._held += sum(map(len, texts)) + _OVERHEAD * (len(texts) + 1)
            self._jobs.append(job)
        return True

    def _run(self) -> None:
        while not self._stopped.wait(_PAUSE_SECONDS):
            with self._lock:
                jobs, self._jobs, self._held = self._jobs, [], 0
            try:
                self._work(jobs)
            except Exception:
                log.exception("Scoring in the background failed.")
            del jobs  # They hold on to their versions.
