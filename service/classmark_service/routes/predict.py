"""POST /predict and POST /explain."""

from functools import partial

from fastapi import APIRouter

from classmark_service.http.openapi import json_router
from classmark_service.http.route_lookup import JsonRoute
from classmark_service.schemas import ExplainRequest, Predictions, PredictRequest
from classmark_service.service import Service


def routes(service: Service) -> APIRouter:
    def sample(request: PredictRequest) -> None:
        service.feedback.sample(request.model.partition("@")[0], request.batch())

    route = partial(
        JsonRoute,
        reply=Predictions,
        handle=service.predictor.reply,
        scope="predict",
        at_once=service.predictor.at_once,
    )
    explains = "Labels each text, and splits the score among spans of the text."
    return json_router(
        route("/predict", "Labels each text.", PredictRequest, sample=sample),
        route("/explain", explains, ExplainRequest),
    )
