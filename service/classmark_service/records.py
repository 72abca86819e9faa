"""The routes that read stored feedback: the review queue, and a model's history."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, TypeVar

from fastapi import APIRouter, Path, Request
from pydantic import BaseModel, ConfigDict, Field

from classmark.errors import UnavailableError
from classmark.feedback import open_store
from classmark.feedback.review import Turn, hand_out, most_scored
from classmark.model import Model
from classmark.registry import Promotion, Ref
from classmark_service.comparisons import agreements
from classmark_service.feedback_schemas import Short
from classmark_service.openapi import takes
from classmark_service.parsing import parse
from classmark_service.problems import documented
from classmark_service.schemas import Body
from classmark_service.service import Service

if TYPE_CHECKING:
    from classmark.feedback.store import Store

_PATIENCE_SECONDS = 20
_VERSIONS_SHOWN = 100
Result = TypeVar("Result")


class ReviewRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "joy", "coder": "ana"}]})

    model: str
    coder: Short = Field(description="Send it as the `source` of the feedback too.")
    count: int = Field(10, ge=1, le=100)
    skipped: list[Short] = Field([], max_length=10_000, description="Ids not to hand out again.")


class PoolText(BaseModel):
    id: str
    text: str
    source: str


class Queue(BaseModel):
    texts: list[PoolText] = Field(description="Most useful first. Others are not handed them.")
    waiting: int = Field(
        description="The texts that this coder could still label. In a large pool, at most so many."
    )


class Version(BaseModel):
    version: str
    created: datetime
    accuracy: float | None
    rows: int = Field(description="The held-out rows behind the accuracy.")
    feedback: int = Field(description="The labelled items that it learnt from.")
    refused: bool


class FeedbackCounts(BaseModel):
    labelled: int
    pool: int
    set_aside: int
    compared: int = Field(description="The latest labelled items, scored by the served version.")
    agreed: int


class History(BaseModel):
    versions: list[Version]
    promotions: list[Promotion]
    retraining: str | None = Field(description="How the last one ended.")
    feedback: FeedbackCounts | None = Field(description="Null while the database is unavailable.")


class Records:
    """Reads have threads of their own, so that a database that hangs holds up nothing else."""

    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, service.catalogue.registry
        self._threads = ThreadPoolExecutor(2, "records")
        self.router = APIRouter()
        self.router.post(
            "/review",
            name="review",
            tags=["texts"],
            responses=documented(400, 404, 413, 422, 503),
            openapi_extra=takes(ReviewRequest),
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
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await asyncio.wrap_future(self._threads.submit(work))
        except TimeoutError:
            raise UnavailableError("The stored records are slow to answer. Try again.") from None

    async def _review(self, request: Request) -> Queue:
        """Hands a coder the pool's most useful texts, and holds them for half an hour."""
        service, body = self._service, await self._service.body(request)
        asked = await service.run(len(body), parse, body, ReviewRequest, service.settings)
        model = await service.model(asked.model)
        return await self._run(lambda: self._queue(model, asked))

    def _queue(self, model: Model, asked: ReviewRequest) -> Queue:
        overlap = self._service.settings.review_overlap
        turn = Turn(asked.coder, asked.count, set(asked.skipped), overlap)
        last = self._registry.last_outcome(model.name)
        handed, waiting = hand_out(self._store, model, turn, last.ranking if last else ())
        texts = [PoolText(id=item.id, text=item.text, source=item.source) for item in handed]
        return Queue(texts=texts, waiting=waiting)

    async def _history(self, name: Annotated[str, Path(examples=["joy"])]) -> History:
        """A model's latest versions with their held-out scores, its promotions and its feedback."""
        model = await self._service.model(name)
        try:
            counts = await self._run(lambda: self._counts(model))
        except UnavailableError:
            counts = None
        try:
            return await asyncio.to_thread(self._read_history, model.name, counts)
        except UnavailableError:  # Its own message may name a bucket.
            raise UnavailableError("The registry cannot be read just now.") from None

    def _read_history(self, name: str, counts: FeedbackCounts | None) -> History:
        registry, versions = self._registry, []
        for ref in (Ref(name, version) for version in registry.versions(name)[-_VERSIONS_SHOWN:]):
            manifest = registry.manifest(ref)
            scores, use = manifest.scores, manifest.feedback
            versions.append(
                Version(
                    version=ref.version,
                    created=manifest.created,
                    accuracy=scores.accuracy if scores else None,
                    rows=scores.n if scores else 0,
                    feedback=use.labelled if use else 0,
                    refused=registry.refused(ref),
                )
            )
        last = registry.last_outcome(name)
        return History(
            versions=versions,
            promotions=registry.history(name),
            retraining=last.reason if last else None,
            feedback=counts,
        )

    def _counts(self, model: Model) -> FeedbackCounts:
        tally = self._store.tally(model.name)
        latest = self._store.latest_labelled(model.name, most_scored(model))
        return FeedbackCounts(
            **asdict(tally), compared=len(latest), agreed=agreements(model, latest)
        )
