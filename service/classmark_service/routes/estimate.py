"""POST /estimate: each label's share of a batch of texts."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from classmark.shares import Count, Estimate
from classmark_service.http.openapi import json_router
from classmark_service.http.route_lookup import JsonRoute
from classmark_service.schemas import Body, check_texts, documented_by
from classmark_service.service import Service
from classmark_service.settings import ServiceSettings

# The most probabilities in a slice.
_CELLS = 1 << 17


class EstimateRequest(Body):
    model_config = documented_by({"model": "joy", "texts": ["What a lovely day!", "Ugh"]})

    model: str = Field(description="`joy` (the production version), `joy@3` or `joy@candidate`.")
    texts: Annotated[list[str], Field(fail_fast=True)]
    level: int = Field(1, ge=1, description="The level of a hierarchy. The top is 1.")

    def check(self, settings: ServiceSettings) -> None:
        check_texts(self.texts, settings)


class Proportions(Estimate, frozen=True):
    model: str = Field(examples=["joy"])
    version: str = Field(examples=["1"])


def routes(service: Service) -> APIRouter:
    async def estimate(request: EstimateRequest) -> bytes:
        served = await service.catalogue.get(request.model)
        model = served.model
        count = await service.threads.run(Count.of, model, request.level)

        def add(texts: list[str], _: int) -> None:
            count.add(model.kind.score(texts), texts)
            served.meter.count(len(texts))

        def encode() -> bytes:
            reply = Proportions(model=model.name, version=model.version, **dict(count.estimate()))
            return reply.model_dump_json().encode()

        if request.texts:
            size = _CELLS // len(model.label_set)
            async for _ in service.predictor.in_slices(served, request.texts, size, add):
                pass
        return await service.threads.run(encode)

    description = "Each label's share of the texts, corrected for the model's errors."
    return json_router(
        JsonRoute("/estimate", description, EstimateRequest, Proportions, estimate, "predict")
    )
