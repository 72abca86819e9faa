"""The service as routes outside the hot path see it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import Request

from classmark.kinds.base import Scores
from classmark.model import Model
from classmark_service.feedback.intake import Feedback
from classmark_service.schemas import check_texts
from classmark_service.schemas.parsing import SMALL_BODY
from classmark_service.serving.catalogue import Catalogue
from classmark_service.serving.predictor import Predictor
from classmark_service.settings import ServiceSettings

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Service:
    """All that a route or an adapter may use."""

    predictor: Predictor
    feedback: Feedback
    catalogue: Catalogue
    settings: ServiceSettings

    async def body(self, request: Request) -> bytearray:
        """The front bounds a body's size, the wait for it, and the memory of all bodies."""
        body = bytearray()
        async for part in request.stream():
            body += part
        return body

    async def model(self, reference: str) -> Model:
        return (await self.catalogue.get(reference)).model

    async def score(self, reference: str, texts: list[str]) -> tuple[Model, Scores]:
        check_texts(texts, self.settings)
        served, scores = await self.predictor.score(reference, texts)
        return served.model, scores

    async def run(self, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """Work on about `size` bytes. Only a little may hold up the event loop."""
        if size <= SMALL_BODY:
            return work(*arguments)
        return await asyncio.wrap_future(self.predictor.pool.submit(work, *arguments))
