"""The probes and the metrics."""

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import PlainTextResponse, Response

from classmark.errors import UnavailableError
from classmark_service.errors import documented
from classmark_service.http.access import requires
from classmark_service.schemas import Status
from classmark_service.service import Service
from classmark_service.serving.threads import Threads


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["operations"])
    scraper = Threads(1, "scraper")  # Other threads may all be waiting on the registry.

    @router.get("/healthz")
    @requires("nothing")
    async def health() -> Status:
        """Answers while the process is alive, even before the models have loaded."""
        return Status(status="ok")

    @router.get("/readyz", responses=documented(503))
    @requires("nothing")
    async def readiness() -> Status:
        """Succeeds once every model is loaded and warm."""
        if reason := service.catalogue.unready:
            raise UnavailableError(reason)
        return Status(status="ready")

    @router.get("/metrics", response_class=PlainTextResponse)
    @requires("no key")
    async def scrape() -> Response:
        """Prometheus metrics, summed over the workers."""
        text = await scraper.run(service.metrics.scrape)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
