"""Threads for models with an encoder, so that fast models never queue behind one."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from classmark.encoder import Encoder, Vectors
from classmark_service.serving.threads import Threads

# The most in a shared batch. Larger requests run apart, in slices.
MAX_TEXTS = 32
_MAX_CHARACTERS = 1 << 13

Work = Callable[[Vectors], Any]


@dataclass(frozen=True, slots=True)
class _Job:
    encoder: Encoder
    texts: list[str]
    work: Work
    result: Future[Any] = field(default_factory=Future)


def is_small(texts: list[str]) -> bool:
    return len(texts) <= MAX_TEXTS and sum(map(len, texts)) <= _MAX_CHARACTERS


def _run(encoder: Encoder, jobs: list[_Job]) -> None:
    """Embeds the jobs' distinct texts in one call, on one thread, and then runs each job."""
    distinct = list(dict.fromkeys(text for job in jobs for text in job.texts))
    rows = {text: row for row, text in enumerate(distinct)}
    vectors = None
    for job in jobs:
        try:
            vectors = encoder.embed(distinct, 1) if vectors is None else vectors
            job.result.set_result(job.work(vectors[[rows[text] for text in job.texts]]))
        except Exception as error:
            job.result.set_exception(error)


class Batcher:
    """Batches the small requests that arrive while the encoder is busy. It uses no timer."""

    def __init__(self) -> None:
        self._waiting: deque[_Job] = deque()
        self._shared = Threads(1, "batcher")
        self._apart = Threads(2, "encoder")

    def stop(self) -> None:
        for threads in (self._shared, self._apart):
            threads.shutdown(wait=False, cancel_futures=True)

    async def together(self, encoder: Encoder, texts: list[str], work: Work) -> Any:
        """Embeds the texts in the next shared batch, and returns `work(vectors)`."""
        job = _Job(encoder, texts, work)
        self._waiting.append(job)
        self._shared.submit(self._next_batch)
        return await asyncio.wrap_future(job.result)

    async def apart(self, encoder: Encoder, texts: list[str], work: Work) -> Any:
        """Embeds a slice of a large request by itself, and returns `work(vectors)`."""
        return await self._apart.run(lambda: work(encoder.embed(texts, 1)))

    def _next_batch(self) -> None:
        batches: dict[Encoder, list[_Job]] = defaultdict(list)
        taken: list[str] = []
        while self._waiting and (not taken or is_small(taken + self._waiting[0].texts)):
            job = self._waiting.popleft()
            if job.result.set_running_or_notify_cancel():
                batches[job.encoder].append(job)
                taken += job.texts
        for encoder, jobs in batches.items():
            _run(encoder, jobs)
