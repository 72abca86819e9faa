"""Hugging Face's text-classification task."""

from typing import Annotated, Literal

import numpy as np
import orjson
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from classmark.kinds.base import Scores
from classmark.model import Model
from classmark_service.errors import documented
from classmark_service.http.access import requires
from classmark_service.http.openapi import request_body
from classmark_service.http.route_lookup import Route
from classmark_service.protocols.base import LenientBody, Name, classifier
from classmark_service.schemas import documented_by
from classmark_service.service import Service

_BYTES_PER_SCORE = 32


class Parameters(LenientBody):
    top_k: int | None = Field(None, ge=1, description="By default, every label.")
    function_to_apply: Literal["softmax", "sigmoid"] | None = Field(
        None, description="Either gives the model's calibrated probabilities."
    )


class Classification(LenientBody):
    model_config = documented_by({"inputs": "Lovely!", "parameters": {"top_k": 2}})

    inputs: str | Annotated[list[str], Field(fail_fast=True)]
    parameters: Parameters | None = None


class LabelScore(BaseModel):
    label: str
    score: float


def _encode(model: Model, scores: Scores, top_k: int | None) -> bytes:
    """Writes a list of scores for each text. A text with no evidence gets an empty list."""
    rows = scores.probabilities.take(model.label_set.leaves, axis=1)
    top = np.argsort(-rows, axis=1, kind="stable")[:, :top_k]
    probabilities = np.take_along_axis(rows, top, axis=1).astype(np.float64).round(9).tolist()
    labels = model.labels
    cells = zip(top.tolist(), probabilities, scores.known.tolist(), strict=True)
    lists = (
        [{"label": labels[at], "score": x} for at, x in zip(own, xs, strict=False)] if known else []
        for own, xs, known in cells
    )
    # Text by text, so that other threads run in between.
    return b"[%b]" % b",".join(map(orjson.dumps, lists))


def routes(service: Service) -> APIRouter:
    router = APIRouter(route_class=Route)

    @router.post(
        "/{model}",
        response_model=list[list[LabelScore]],
        responses=documented(400, 404, 413, 422, 503),
        openapi_extra=request_body(Classification),
    )
    @requires("predict")
    async def hugging_face(model: Name, request: Request) -> Response:
        """Each text's labels, most probable first, as `InferenceClient` reads them."""
        asked = await service.parse(request, Classification)
        texts = [asked.inputs] if isinstance(asked.inputs, str) else asked.inputs
        await classifier(service, model)
        loaded, scores = await service.score(model, texts)
        top_k = asked.parameters.top_k if asked.parameters else None
        size = scores.probabilities.size * _BYTES_PER_SCORE
        reply = await service.threads.run_if_large(size, _encode, loaded, scores, top_k)
        return Response(reply, media_type="application/json")

    return router
