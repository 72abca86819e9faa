"""Threads for models with an encoder, so that fast models never queue behind one."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from classmark.encoder import Encoder, Vectors

# The most in a shared batch. Larger requests run apart, in slices.
TEXTS, _CHARACTERS = 32, 1 << 13

Finish = Callable[[Vectors], memoryview]


@dataclass(frozen=True, slots=True)
class _Job:
    encoder: Encoder
    texts: list[str]
    finish: Finish
    result: Future[memoryview] = field(default_factory=Future)


def is_small(texts: list[str]) -> bool:
    return len(texts) <= TEXTS and sum(map(len, texts)) <= _CHARACTERS


def _run(encoder: Encoder, jobs: list[_Job]) -> None:
    """One call embeds the jobs' distinct texts, on one thread: a worker has one processor."""
    distinct = list(dict.fromkeys(text for job in jobs for text in job.texts))
    rows = {text: row for row, text in enumerate(distinct)}
    vectors = None
    for job in jobs:
        try:
            vectors = encoder.embed(distinct, 1) if vectors is None else vectors
            job.result.set_result(job.finish(vectors[[rows[text] for text in job.texts]]))
        except Exception as error:
            job.result.set_exception(error)


class Batcher:
    """Small requests that arrive during one batch share the next. None waits on a timer."""

    def __init__(self) -> None:
        self._waiting: deque[_Job] = deque()
        self._shared = ThreadPoolExecutor(1, "batcher")
        self._apart = ThreadPoolExecutor(2, "encoder")

    def stop(self) -> None:
        for pool in (self._shared, self._apart):
            pool.shutdown(wait=False, cancel_futures=True)

    async def share(self, encoder: Encoder, texts: list[str], finish: Finish) -> memoryview:
        """What `finish` makes of the texts' vectors."""
        job = _Job(encoder, texts, finish)
        self._waiting.append(job)
        self._shared.submit(self._next_batch)
        return await asyncio.wrap_future(job.result)

    async def apart(self, encoder: Encoder, texts: list[str], finish: Finish) -> memoryview:
        """The same, for a slice of a large request."""
        return await asyncio.wrap_future(
            self._apart.submit(lambda: finish(encoder.embed(texts, 1)))
        )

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
