"""POST /estimate: each label's share of a batch of texts."""

import asyncio
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import ConfigDict, Field

from classmark.encoder import Vectors
from classmark.shares import Count, Estimate
from classmark_service.http.fast_path import HotRoute
from classmark_service.schemas import Body, check_texts
from classmark_service.serving import encoder_batching
from classmark_service.serving.catalogue import Catalogue
from classmark_service.serving.predictor import slices
from classmark_service.serving.served import Served
from classmark_service.settings import ServiceSettings

# The most probabilities in a slice.
_CELLS = 1 << 17


class EstimateRequest(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"model": "joy", "texts": ["What a lovely day!", "Ugh"]}]}
    )

    model: str = Field(description="`joy` (the production version), `joy@3` or `joy@candidate`.")
    texts: Annotated[list[str], Field(fail_fast=True)]
    level: int = Field(1, ge=1, description="The level of a hierarchy. The top is 1.")

    def check(self, settings: ServiceSettings) -> None:
        check_texts(self.texts, settings)


class Proportions(Estimate, frozen=True):
    model: str = Field(examples=["joy"])
    version: str = Field(examples=["1"])


def _add(
    served: Served, count: Count, texts: list[str], vectors: Vectors | None = None
) -> memoryview:
    """A slice adds nothing to the reply, which is written at the end."""
    count.add(served.model.kind_for(texts, vectors).score(texts), texts)
    served.count(len(texts))
    return memoryview(b"")


def _encoded(served: Served, count: Count) -> bytes:
    reply = Proportions(
        model=served.model.name, version=served.model.version, **dict(count.estimate())
    )
    return reply.model_dump_json().encode()


@dataclass(frozen=True, slots=True)
class Estimator:
    catalogue: Catalogue
    pool: Executor
    batcher: encoder_batching.Batcher

    @property
    def route(self) -> HotRoute:
        description = "Each label's share of the texts, corrected for the model's errors."
        return HotRoute("estimate", description, EstimateRequest, Proportions, self.reply)

    async def reply(self, request: EstimateRequest) -> bytes:
        """Each slice queues for a thread afresh, so large requests take turns."""
        served = await self.catalogue.get(request.model)
        model, run = served.model, partial(asyncio.get_running_loop().run_in_executor, self.pool)
        count = await asyncio.wrap_future(self.pool.submit(Count.of, model, request.level))
        size = encoder_batching.TEXTS if model.encoder else _CELLS // len(model.label_set)
        for texts in slices(request.texts, size) if request.texts else ():
            add = partial(_add, served, count, texts)
            await (self.batcher.apart(model.encoder, texts, add) if model.encoder else run(add))
        return await asyncio.wrap_future(self.pool.submit(_encoded, served, count))
