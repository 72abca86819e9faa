"""The routes that FastAPI itself answers."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Path
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import PlainTextResponse, Response

from classmark.artifacts.artifact import CARD
from classmark.errors import UnavailableError
from classmark.model import Model
from classmark.registry import Ref
from classmark_service.errors import documented
from classmark_service.metrics import Metrics
from classmark_service.schemas import ModelDetails, Models, ModelSummary, Status
from classmark_service.serving.catalogue import Catalogue


def _summary(model: Model) -> dict[str, Any]:
    return {
        "name": model.name,
        "version": model.version,
        "kind": model.manifest.kind,
        "task": model.manifest.task,
        "description": model.manifest.about.description,
        "labels": model.labels,
    }


def _details(model: Model, catalogue: Catalogue) -> ModelDetails:
    with catalogue.reading() as registry:
        return ModelDetails(
            **_summary(model),
            production=registry.resolve(model.name).version,
            candidate=registry.candidate(model.name),
            versions=registry.versions(model.name),
            manifest=model.manifest,
            card=(registry.file(Ref(model.name, model.version), CARD) or b"").decode(),
        )


def model_routes(catalogue: Catalogue) -> APIRouter:
    router = APIRouter(tags=["models"])

    @router.get("/models")
    async def list_models() -> Models:
        """The models that are being served."""
        served = sorted(catalogue.production.items())
        return Models(models=[ModelSummary(**_summary(each.model)) for _, each in served])

    @router.get("/models/{name}", responses=documented(404, 422, 503))
    async def show_model(name: Annotated[str, Path(examples=["joy"])]) -> ModelDetails:
        """A model's versions, with the manifest and card of the one that `name` refers to."""
        served = await catalogue.get(name)
        return await asyncio.to_thread(_details, served.model, catalogue)

    return router


def operation_routes(catalogue: Catalogue, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["operations"])
    scraper = ThreadPoolExecutor(1, "scraper")  # Other threads may all be waiting on the registry.

    @router.get("/healthz")
    async def health() -> Status:
        """Answers while the process is alive, even before the models have loaded."""
        return Status(status="ok")

    @router.get("/readyz", responses=documented(503))
    async def readiness() -> Status:
        """Succeeds once every model is loaded and warm."""
        if reason := catalogue.unready:
            raise UnavailableError(reason)
        return Status(status="ready")

    @router.get("/metrics", response_class=PlainTextResponse)
    async def scrape() -> Response:
        """Prometheus metrics, summed over the workers."""
        text = await asyncio.wrap_future(scraper.submit(metrics.scrape))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
