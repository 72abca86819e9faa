"""Puts a worker together."""

import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from classmark.errors import ClassmarkError
from classmark.system.startup import start_numba_without_blas
from classmark_service import protocols
from classmark_service.errors import from_error, problem
from classmark_service.feedback.intake import Feedback
from classmark_service.http.access import Access, serves_only_starters
from classmark_service.http.fast_path import FastPathApp, HotRoute
from classmark_service.http.openapi import describe_access, describe_route
from classmark_service.metrics import Metrics
from classmark_service.routes.estimate import Estimator
from classmark_service.routes.models import model_routes, operation_routes
from classmark_service.routes.page import page_routes
from classmark_service.routes.records import Records
from classmark_service.routes.sheets import upload_routes
from classmark_service.schemas import ExplainRequest, Predictions, PredictRequest
from classmark_service.service import Service
from classmark_service.serving.background_scoring import Comparisons
from classmark_service.serving.catalogue import Catalogue
from classmark_service.serving.encoder_batching import Batcher
from classmark_service.serving.exposure import without_registry
from classmark_service.serving.predictor import Predictor
from classmark_service.serving.starters_only import StartersOnly
from classmark_service.settings import ServiceSettings

# Workers fill the CPU quota. A second thread only keeps one long text from blocking the pool.
_THREADS = 2
# How long the event loop waits for the GIL while a thread runs Python. The default is 5 ms.
_SWITCH_SECONDS = 0.0005
_ADVICE = {
    404: "There is no such route. /docs lists them.",
    405: "This route takes another method. The Allow header names it.",
}


def _scoring_routes(predictor: Predictor, feedback: Feedback) -> dict[str, HotRoute]:
    def sample(request: PredictRequest) -> None:
        feedback.sample(request.model.partition("@")[0], request.batch())

    return {
        "/predict": HotRoute(
            "predict",
            "Labels each text.",
            PredictRequest,
            Predictions,
            predictor.reply,
            sample=sample,
            at_once=predictor.at_once,
        ),
        "/explain": HotRoute(
            "explain",
            "Labels each text, and splits the score among spans of the text.",
            ExplainRequest,
            Predictions,
            predictor.reply,
            at_once=predictor.at_once,
        ),
    }


async def _handle(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        detail = _ADVICE.get(error.status_code, error.detail)
        return problem(error.status_code, detail, error.headers)
    if isinstance(error, RequestValidationError):  # FastAPI's own reply would repeat the values.
        return problem(422, " ".join(f"{e['loc'][-1]}: {e['msg']}." for e in error.errors()))
    return from_error(error)


def create_app(address: str | None = None) -> FastPathApp:
    """`address` is the one that the socket is bound to, if that is known."""
    start_numba_without_blas()
    settings, metrics = ServiceSettings.read(), Metrics()
    if serves_only_starters(settings, address):
        catalogue: Catalogue = StartersOnly(settings, metrics)
        settings = without_registry(settings)
    else:
        catalogue = Catalogue(settings, metrics)
    access, comparisons = Access(settings, address), Comparisons(catalogue, metrics)
    feedback = Feedback(settings, catalogue, comparisons.feedback)
    pool, batcher = ThreadPoolExecutor(_THREADS, "scorer"), Batcher()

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
        batcher.stop()
        pool.shutdown(wait=False, cancel_futures=True)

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
    predictor = Predictor(catalogue, comparisons, pool, batcher)
    routes = _scoring_routes(predictor, feedback)
    routes["/estimate"] = Estimator(catalogue, pool, batcher).route
    for path, route in routes.items():
        describe_route(app, path, route)
    routes["/feedback"] = feedback.route
    describe_route(app, "/feedback", feedback.route, 409)
    app.include_router(feedback.router)
    service = Service(predictor, feedback, catalogue, settings)
    app.include_router(protocols.router(service))
    app.include_router(Records(service).router)
    app.include_router(upload_routes(service))
    app.include_router(page_routes())
    app.include_router(model_routes(catalogue))
    app.include_router(operation_routes(catalogue, metrics))
    describe_access(app, access.keyed)
    return FastPathApp(app, routes, settings, access, metrics, pool)
