"""The routes that read stored feedback: the review queue, and a model's history."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, TypeVar

from fastapi import APIRouter, Path, Request

from classmark.errors import UnavailableError
from classmark.feedback import open_store
from classmark_service.errors import documented
from classmark_service.http.openapi import request_body
from classmark_service.routes.history import History, count_feedback, read_history
from classmark_service.routes.review import Queue, ReviewRequest, queue
from classmark_service.schemas.parsing import parse
from classmark_service.service import Service

if TYPE_CHECKING:
    from classmark.feedback.store import Store

_TIMEOUT_SECONDS = 20
Result = TypeVar("Result")


class Records:
    """Reads have threads of their own, so that a database that hangs holds up nothing else."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._threads = ThreadPoolExecutor(2, "records")
        self.router = APIRouter()
        self.router.post(
            "/review",
            name="review",
            tags=["texts"],
            responses=documented(400, 404, 413, 422, 503),
            openapi_extra=request_body(ReviewRequest),
        )(self._review)
        self.router.get(
            "/models/{name}/history",
            name="history",
            tags=["models"],
            responses=documented(404, 422, 503),
        )(self._history)

    @cached_property
    def _store(self) -> "Store":
        return open_store(self._service.settings)

    async def _run(self, work: Callable[[], Result]) -> Result:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                return await asyncio.wrap_future(self._threads.submit(work))
        except TimeoutError:
            raise UnavailableError("The stored records are slow to answer. Try again.") from None

    async def _review(self, request: Request) -> Queue:
        """Hands a coder the pool's most useful texts, and holds them for half an hour."""
        service, body = self._service, await self._service.body(request)
        asked = await service.run(len(body), parse, body, ReviewRequest, service.settings)
        model = await service.model(asked.model)
        return await self._run(lambda: queue(service, self._store, model, asked))

    async def _history(self, name: Annotated[str, Path(examples=["joy"])]) -> History:
        """A model's latest versions with their held-out scores, its promotions and its feedback."""
        model = await self._service.model(name)
        try:
            counts = await self._run(lambda: count_feedback(self._store, model))
        except UnavailableError:
            counts = None
        return await asyncio.to_thread(read_history, self._service.catalogue, model.name, counts)
