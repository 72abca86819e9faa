"""Stores, samples and erases feedback for every route."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from contextlib import suppress

import orjson

from classmark.errors import ClassmarkError
from classmark.feedback import Entry, Receipt, Submission, open_store
from classmark.model import Model
from classmark.settings import Settings
from classmark_service.feedback.sampling import Sampler
from classmark_service.feedback.writer import Erasure, OnStored, Writer
from classmark_service.schemas.feedback import FeedbackRequest
from classmark_service.serving.catalogue import Catalogue

_SAMPLE_SECONDS = 1
_REGISTRY_SECONDS = 2
_RETRY_SECONDS = 60

log = logging.getLogger(__name__)


class Feedback:
    """A worker's way to the store. Use it from the event loop. The writer calls `on_stored`."""

    def __init__(self, settings: Settings, catalogue: Catalogue, on_stored: OnStored) -> None:
        self._settings = settings
        self._catalogue = catalogue
        self._writer = Writer(settings, on_stored)
        self._sampler = Sampler(settings.pool_sample) if settings.pool_sample else None
        self._timer: asyncio.TimerHandle | None = None
        self._adopted: set[str] = set()
        self._adopting = asyncio.Lock()
        self._withdrawing = threading.Lock()

    def start(self) -> None:
        if self._sampler:
            self._store_samples()
            self._timer = asyncio.get_running_loop().call_later(_SAMPLE_SECONDS, self.start)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._store_samples()
        self._writer.stop()

    def sample(self, model_name: str, texts: Sequence[str]) -> None:
        if self._sampler:
            self._sampler.offer(model_name, texts)

    def _store_samples(self) -> None:
        """Queues the sampled texts without waiting. The writer logs a failure."""
        for submission in self._sampler.take() if self._sampler else ():
            self._writer.submit(submission)

    async def add(self, model: Model, entries: Sequence[Entry]) -> Receipt:
        """Stores entries, and returns after the commit."""
        if model.name not in self._adopted:
            await self._adopt(model.name)
        submission = Submission(model.name, entries, model.label_set, task=model.manifest.task)
        receipt: Receipt = await self._writer.write(submission)
        return receipt

    async def erase(self, name: str, ids: Sequence[str], keep_pool: bool = False) -> int:
        """Erases items, and returns how many of them existed."""
        self._store_samples()  # A copy that was still waiting would bring the text back.
        erasures = (self._writer.write(Erasure(name, id, keep_pool)) for id in ids)
        count: int = sum(await asyncio.gather(*erasures))
        if count:
            with suppress(TimeoutError):  # The thread goes on.
                async with asyncio.timeout(_REGISTRY_SECONDS):
                    await asyncio.to_thread(self._withdraw, name)
        return count

    def _withdraw(self, name: str) -> None:
        """Withdraws the versions that learnt what is erased. If it cannot, `retrain` does."""
        from classmark.feedback.erasures import follow_erasures

        try:
            with self._withdrawing, open_store(self._settings) as store:
                follow_erasures(self._catalogue.registry, store, name)
        except ClassmarkError as error:
            log.warning("Cannot withdraw versions of %s until it is retrained: %s", name, error)

    async def post(self, request: FeedbackRequest) -> bytes:
        model = (await self._catalogue.get(request.model)).model
        if model.task.checks_text:
            entries = await asyncio.to_thread(request.entries, model)
        else:
            entries = request.entries(model)
        receipt = await self.add(model, entries)
        return orjson.dumps(
            {"model": model.name, "ids": receipt.ids, "stored": len(receipt.written)}
        )

    async def _adopt(self, name: str) -> None:
        """Copies a starter model to the registry. A failure is logged, and loses no label."""
        async with self._adopting:
            if name in self._adopted:
                return
            try:
                async with asyncio.timeout(_REGISTRY_SECONDS):
                    await asyncio.to_thread(self._catalogue.registry.adopt, name)
            except (ClassmarkError, OSError) as error:
                log.warning("Cannot copy %s into the registry: %r", name, error)
                asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._adopted.discard, name)
            self._adopted.add(name)
