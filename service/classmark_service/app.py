"""Puts a worker together."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from classmark.errors import ClassmarkError
from classmark.system.startup import start_numba_without_blas
from classmark_service.errors import from_error, problem
from classmark_service.feedback.intake import Feedback
from classmark_service.http.access import Access, requires, serves_only_starters
from classmark_service.http.fast_path import FastPathApp
from classmark_service.http.openapi import describe_access
from classmark_service.metrics import Metrics
from classmark_service.service import Service
from classmark_service.serving.background_scoring import Comparisons
from classmark_service.serving.catalogue import Catalogue
from classmark_service.serving.encoder_threads import EncoderThreads
from classmark_service.serving.exposure import without_registry
from classmark_service.serving.predictor import Predictor
from classmark_service.serving.starters_only import StartersOnly
from classmark_service.serving.threads import Threads
from classmark_service.settings import ServiceSettings

# Workers fill the CPU quota. A second thread only keeps one long text from blocking the rest.
_THREADS = 2
# How long the event loop waits for the GIL while a thread runs Python. The default is 5 ms.
_SWITCH_SECONDS = 0.0005
# Modules whose `routes(service)` returns a router.
ROUTES = (
    "routes.predict",
    "routes.estimate",
    "routes.feedback",
    "protocols",
    "routes.records",
    "routes.sheets",
    "routes.page",
    "routes.models",
    "routes.operations",
)
_ADVICE = {
    404: "There is no such route. /docs lists them.",
    405: "This route takes another method. The Allow header names it.",
}


async def _handle(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        detail = _ADVICE.get(error.status_code, error.detail)
        return problem(error.status_code, detail, error.headers)
    if isinstance(error, RequestValidationError):  # FastAPI's own reply would repeat the values.
        return problem(422, " ".join(f"{e['loc'][-1]}: {e['msg']}." for e in error.errors()))
    return from_error(error)


def create_app(address: str | None = None) -> FastPathApp:
    """Builds a worker's app. `address` is the one that the socket is bound to, if known."""
    start_numba_without_blas()
    settings = ServiceSettings.read()
    metrics = Metrics()
    if serves_only_starters(settings, address):
        catalogue: Catalogue = StartersOnly(settings, metrics)
        settings = without_registry(settings)
    else:
        catalogue = Catalogue(settings, metrics)
    access = Access(settings, address)
    comparisons = Comparisons(catalogue, metrics)
    feedback = Feedback(settings, catalogue, comparisons.feedback)
    threads = Threads(_THREADS, "scorer")
    encoder_threads = EncoderThreads()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sys.setswitchinterval(_SWITCH_SECONDS)
        catalogue.start()
        comparisons.start()
        feedback.start()
        yield
        feedback.stop()
        comparisons.stop()
        catalogue.stop()
        encoder_threads.stop()
        threads.shutdown(wait=False, cancel_futures=True)

    app = FastAPI(
        title="classmark",
        summary="Fast, exactly explained text classification.",
        version=version("classmark"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(
            [HTTPException, RequestValidationError, ClassmarkError, Exception], _handle
        ),
    )
    requires("no key")(app.routes[0].endpoint)  # type: ignore[attr-defined]  # /openapi.json
    predictor = Predictor(catalogue, comparisons, threads, encoder_threads)
    service = Service(predictor, feedback, catalogue, settings, metrics, threads)
    for module in ROUTES:
        app.include_router(import_module(f"classmark_service.{module}").routes(service))
    describe_access(app, access.keyed)
    return FastPathApp(app, settings, access, metrics, threads)
