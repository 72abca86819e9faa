"""GET /models and GET /models/{name}."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Path

from classmark.artifacts.artifact import CARD
from classmark.model import Model
from classmark.registry import Ref
from classmark_service.errors import documented
from classmark_service.http.access import requires
from classmark_service.schemas import ModelDetails, Models, ModelSummary
from classmark_service.service import Service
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
            answer_field=model.task.answer_field,
            manifest=model.manifest,
            card=(registry.file(Ref(model.name, model.version), CARD) or b"").decode(),
        )


def routes(service: Service) -> APIRouter:
    catalogue = service.catalogue
    router = APIRouter(tags=["models"])

    @router.get("/models")
    @requires("predict")
    async def list_models() -> Models:
        """The models that are being served."""
        served = sorted(catalogue.production.items())
        return Models(models=[ModelSummary(**_summary(each.model)) for _, each in served])

    @router.get("/models/{name}", responses=documented(404, 422, 503))
    @requires("predict")
    async def show_model(name: Annotated[str, Path(examples=["joy"])]) -> ModelDetails:
        """A model's versions, with the manifest and card of the one that `name` refers to."""
        served = await catalogue.get(name)
        return await asyncio.to_thread(_details, served.model, catalogue)

    return router
