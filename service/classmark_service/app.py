"""Puts a worker together."""

import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from classmark.errors import ClassmarkError
from classmark_service.catalogue import Catalogue
from classmark_service.hot import Front, HotRoute
from classmark_service.metrics import Metrics
from classmark_service.predictor import Predictor
from classmark_service.problems import documented, from_error, problem
from classmark_service.routes import model_routes, operation_routes
from classmark_service.schemas import ExplainRequest, Predictions, PredictRequest
from classmark_service.settings import ServiceSettings

# Workers fill the CPU quota. A second thread only keeps one long text from blocking the pool.
_THREADS = 2
# How long the event loop waits for the GIL while a thread runs Python. The default is 5 ms.
_SWITCH_SECONDS = 0.0005
_ADVICE = {
    404: "There is no such route. /docs lists them.",
    405: "This route takes another method. The Allow header names it.",
}


def _hot_routes(predictor: Predictor) -> dict[str, HotRoute]:
    return {
        "/predict": HotRoute(
            "predict", "Labels each text.", PredictRequest, Predictions, predictor.reply
        ),
        "/explain": HotRoute(
            "explain",
            "Labels each text, and splits the score among spans of the text.",
            ExplainRequest,
            Predictions,
            predictor.reply,
        ),
    }


def _describe(app: FastAPI, path: str, route: HotRoute) -> None:
    """Gives a hot route its OpenAPI entry and its 405. `Front` takes every POST to it."""

    async def signature(body: object) -> None: ...

    signature.__annotations__["body"] = route.request
    app.post(
        path,
        name=route.name,
        description=route.description,
        response_model=route.reply,
        status_code=route.status,
        responses=documented(400, 404, 413, 422, 503),
        tags=["texts"],
    )(signature)


async def _handle(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        detail = _ADVICE.get(error.status_code, error.detail)
        return problem(error.status_code, detail, error.headers)
    return from_error(error)


def create_app() -> Front:
    settings, metrics = ServiceSettings.read(), Metrics()
    catalogue = Catalogue(settings, metrics)
    pool = ThreadPoolExecutor(_THREADS, "scorer")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sys.setswitchinterval(_SWITCH_SECONDS)
        catalogue.start()
        yield
        catalogue.stop()
        pool.shutdown(wait=False, cancel_futures=True)

    app = FastAPI(
        title="classmark",
        summary="Fast, exactly explained text classification.",
        version=version("classmark"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys([HTTPException, ClassmarkError, Exception], _handle),
    )
    routes = _hot_routes(Predictor(catalogue, pool))
    for path, route in routes.items():
        _describe(app, path, route)
    app.include_router(model_routes(catalogue))
    app.include_router(operation_routes(catalogue, metrics))
    return Front(app, routes, settings, metrics, pool)
