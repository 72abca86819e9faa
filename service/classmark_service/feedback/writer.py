"""The one thread that writes feedback. Whatever arrives during a commit shares the next one."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from time import monotonic
from typing import TYPE_CHECKING, Any

from classmark.errors import ClassmarkError, UnavailableError
from classmark.feedback import Item, Receipt, Submission, open_store
from classmark.settings import Settings

if TYPE_CHECKING:
    from classmark.feedback.store import Store

# A commit that takes longer has hung. Each entry earns a little more time.
_TIMEOUT_SECONDS, _SECONDS_PER_ENTRY = 3, 0.0005
# Loading the libraries, and rewriting SQLite's file after an erasure, are slow when all is well.
_SLOW_SECONDS = 15
_WATCH_SECONDS = 0.25
# Commits that follow each other within this time share a connection.
_BURST_SECONDS = 0.02
_MAX_WAITING_CHARACTERS, _CHARACTERS_PER_ENTRY = 64 << 20, 500

log = logging.getLogger(__name__)

OnStored = Callable[[str, list[Item]], None]


@dataclass(frozen=True, slots=True)
class Erasure:
    model: str
    id: str
    keep_pool: bool = False


@dataclass(frozen=True, slots=True)
class _Job:
    work: Any  # A Submission or an Erasure.
    outcome: "asyncio.Future[Any]"


def _not_answering() -> UnavailableError:
    return UnavailableError("The feedback database is not keeping up. Send this again shortly.")


def _resolve(jobs: Sequence[_Job], outcomes: Sequence[object]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        if not job.outcome.done():
            job.outcome.set_result(outcome)


class Writer:
    """Queues feedback from the event loop, for a thread that starts with the first job."""

    def __init__(self, settings: Settings, on_stored: OnStored) -> None:
        self._settings = settings
        self._on_stored = on_stored
        self._store: Store | None = None
        self._thread: threading.Thread | None = None
        self._changed = threading.Condition()
        self._waiting: list[_Job] = []
        self._running: list[_Job] = []
        self._characters = 0
        self._deadline = float("inf")
        self._watching = self._stopped = False
        self._fault: str | None = None

    def stop(self) -> None:
        """Finishes what is waiting, unless the database has hung."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        if self._thread:
            self._thread.join(_TIMEOUT_SECONDS)

    def submit(self, work: Submission | Erasure) -> "asyncio.Future[Any]":
        """Queues work. The future's result is its outcome, which may be an error."""
        loop = asyncio.get_running_loop()
        job = _Job(work, loop.create_future())
        entries = work.entries if isinstance(work, Submission) else ()
        size = sum(len(entry.text) + _CHARACTERS_PER_ENTRY for entry in entries)
        with self._changed:
            full = self._characters > _MAX_WAITING_CHARACTERS
            if full or self._stopped or monotonic() > self._deadline:
                job.outcome.set_result(_not_answering())
                return job.outcome
            self._waiting.append(job)
            self._characters += size
            self._changed.notify()
        if not self._thread:
            self._thread = threading.Thread(target=self._run, name="feedback", daemon=True)
            self._thread.start()
        if not self._watching:
            self._watch()
        return job.outcome

    async def write(self, work: Submission | Erasure) -> Any:
        """Returns a submission's `Receipt`, or whether an erased item existed."""
        outcome = await self.submit(work)
        if isinstance(outcome, UnavailableError):
            raise UnavailableError(str(outcome))  # A shared error would gather tracebacks.
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _watch(self) -> None:
        """Answers everyone who is waiting behind a commit that has hung."""
        with self._changed:
            jobs = self._running + self._waiting
            if hung := monotonic() > self._deadline:
                self._running, self._waiting, self._characters = [], [], 0
        if hung:
            _resolve(jobs, [self._report(_not_answering())] * len(jobs))
        self._watching = bool(jobs)
        if jobs:
            asyncio.get_running_loop().call_later(_WATCH_SECONDS, self._watch)

    def _run(self) -> None:
        while self._take_jobs():
            self._commit()
            with self._store.burst() if self._store else nullcontext():
                while self._take_jobs(_BURST_SECONDS):
                    self._commit()
        if self._store:
            self._store.close()

    def _take_jobs(self, timeout: float | None = None) -> bool:
        with self._changed:
            self._running = []
            self._changed.wait_for(lambda: self._waiting or self._stopped, timeout)
            self._running, self._waiting, self._characters = self._waiting, [], 0
            return bool(self._running)

    def _commit(self) -> None:
        # Only neighbours share a commit, so that an erasure keeps its place.
        for erases, run in groupby(
            self._running,
            lambda job: isinstance(job.work, Erasure) and (job.work.model, job.work.keep_pool),
        ):
            self._run_jobs(list(run), self._erase if erases else self._add)

    def _run_jobs(self, jobs: list[_Job], do: Callable[[list[Any]], Sequence[object]]) -> None:
        try:
            outcomes = do([job.work for job in jobs])
            if self._fault:
                self._fault = None
                log.info("The feedback database is back.")
        except ClassmarkError as error:
            outcomes = [self._report(UnavailableError(str(error)))] * len(jobs)
        except Exception as error:
            outcomes = [error] * len(jobs)
        self._deadline = float("inf")
        with suppress(RuntimeError):  # The loop has closed.
            jobs[0].outcome.get_loop().call_soon_threadsafe(partial(_resolve, jobs, outcomes))

    def _opened(self, seconds: float) -> "Store":
        """The store, for work that counts as hung after `seconds`."""
        if not self._store:
            self._deadline = monotonic() + _SLOW_SECONDS
            self._store = open_store(self._settings)
        self._deadline = monotonic() + seconds
        return self._store

    def _add(self, submissions: list[Submission]) -> Sequence[object]:
        entries = sum(len(submission.entries) for submission in submissions)
        store = self._opened(_TIMEOUT_SECONDS + entries * _SECONDS_PER_ENTRY)
        outcomes = store.add_together(submissions)
        labelled: dict[str, list[Item]] = {}
        for submission, outcome in zip(submissions, outcomes, strict=True):
            for item in outcome.written if isinstance(outcome, Receipt) else ():
                if item.label is not None:
                    labelled.setdefault(submission.model, []).append(item)
        for model, items in labelled.items():
            try:
                self._on_stored(model, items)
            except Exception:
                log.exception("Feedback was stored, but could not be counted.")
        return outcomes

    def _erase(self, erasures: list[Erasure]) -> Sequence[object]:
        ids = [erasure.id for erasure in erasures]
        first = erasures[0]
        found = set(self._opened(_SLOW_SECONDS).erase(first.model, ids, first.keep_pool))
        return [key in found for key in ids]

    def _report(self, error: UnavailableError) -> UnavailableError:
        """Logs a fault, but not again for each request."""
        if self._fault != str(error):
            self._fault = str(error)
            log.error("%s", error)
        return error
