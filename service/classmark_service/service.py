"""What a route is given: the models, feedback, settings, metrics and threads."""

from dataclasses import dataclass

from fastapi import Request

from classmark.kinds.base import Scores
from classmark.model import Model
from classmark_service.feedback.intake import Feedback
from classmark_service.metrics import Metrics
from classmark_service.schemas import check_texts
from classmark_service.schemas.parsing import Schema, parse
from classmark_service.serving.catalogue import Catalogue
from classmark_service.serving.predictor import Predictor
from classmark_service.serving.threads import Threads
from classmark_service.settings import ServiceSettings


@dataclass(frozen=True, slots=True)
class Service:
    predictor: Predictor
    feedback: Feedback
    catalogue: Catalogue
    settings: ServiceSettings
    metrics: Metrics
    threads: Threads

    async def body(self, request: Request) -> bytearray:
        """Reads a body. `FastPathApp` limits its size, and the memory of all bodies."""
        body = bytearray()
        async for part in request.stream():
            body += part
        return body

    async def parse(self, request: Request, schema: type[Schema]) -> Schema:
        """Reads a JSON body, and checks it against the schema."""
        body = await self.body(request)
        return await self.threads.run_if_large(len(body), parse, body, schema, self.settings)

    async def model(self, reference: str) -> Model:
        return (await self.catalogue.get(reference)).model

    async def score(self, reference: str, texts: list[str]) -> tuple[Model, Scores]:
        check_texts(texts, self.settings)
        served, scores = await self.predictor.score(reference, texts)
        return served.model, scores
