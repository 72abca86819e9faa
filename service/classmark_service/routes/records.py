"""The routes that read stored feedback: the review queue, and a model's history."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import Annotated, TypeVar

from fastapi import APIRouter, Path, Request

from classmark.errors import UnavailableError
from classmark.feedback import open_store
from classmark_service.errors import documented
from classmark_service.http.access import requires
from classmark_service.http.openapi import request_body
from classmark_service.routes.history import History, count_feedback, read_history
from classmark_service.routes.review import Queue, ReviewRequest, queue
from classmark_service.service import Service
from classmark_service.serving.threads import Threads

_TIMEOUT_SECONDS = 20
Result = TypeVar("Result")


def routes(service: Service) -> APIRouter:
    router = APIRouter()
    threads = Threads(2, "records")  # Separate, so that a hung database holds up nothing else.
    store = cache(lambda: open_store(service.settings))

    async def read(work: Callable[[], Result]) -> Result:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                return await threads.run(work)
        except TimeoutError:
            raise UnavailableError("The stored records are slow to answer. Try again.") from None

    @router.post(
        "/review",
        tags=["texts"],
        responses=documented(400, 404, 413, 422, 503),
        openapi_extra=request_body(ReviewRequest),
    )
    @requires("admin")
    async def review(request: Request) -> Queue:
        """Hands a coder the pool's most useful texts, and holds them for half an hour."""
        asked = await service.parse(request, ReviewRequest)
        model = await service.model(asked.model)
        return await read(lambda: queue(service, store(), model, asked))

    @router.get("/models/{name}/history", tags=["models"], responses=documented(404, 422, 503))
    @requires("predict")
    async def history(name: Annotated[str, Path(examples=["joy"])]) -> History:
        """A model's latest versions with their held-out scores, its promotions and its feedback."""
        model = await service.model(name)
        try:
            counts = await read(lambda: count_feedback(store(), model))
        except UnavailableError:
            counts = None
        return await asyncio.to_thread(read_history, service.catalogue, model.name, counts)

    return router
