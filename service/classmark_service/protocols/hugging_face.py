"""Hugging Face's text-classification task."""

from typing import Annotated, Literal

import numpy as np
import orjson
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from classmark.kinds.base import Scores
from classmark.model import Model
from classmark_service.openapi import takes
from classmark_service.parsing import parse
from classmark_service.problems import documented
from classmark_service.protocols.base import Foreign, Name, Route, classifier
from classmark_service.service import Service

_BYTES_PER_SCORE = 32


class Parameters(Foreign):
    top_k: int | None = Field(None, ge=1, description="By default, every label.")
    function_to_apply: Literal["softmax", "sigmoid"] | None = Field(
        None, description="Either gives the model's calibrated probabilities."
    )


class Classification(Foreign):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"inputs": "Lovely!", "parameters": {"top_k": 2}}]}
    )

    inputs: str | Annotated[list[str], Field(fail_fast=True)]
    parameters: Parameters | None = None


class LabelScore(BaseModel):
    label: str
    score: float


def _encode(model: Model, scores: Scores, top_k: int | None) -> bytes:
    """A list for each text, even for one. A text with nothing to go on has an empty one."""
    leaves, lists = model.label_set.leaves, []
    for nodes, known in zip(scores.probabilities, scores.known, strict=True):
        row = nodes[leaves]
        top = np.argsort(-row, kind="stable")[: top_k if known else 0].tolist()
        choices = [{"label": model.labels[at], "score": row[at]} for at in top]
        lists.append(orjson.dumps(choices, option=orjson.OPT_SERIALIZE_NUMPY))
    return b"[%b]" % b",".join(lists)


def routes(service: Service) -> APIRouter:
    router = APIRouter(route_class=Route)

    @router.post(
        "/{model}",
        response_model=list[list[LabelScore]],
        responses=documented(400, 404, 413, 422, 503),
        openapi_extra=takes(Classification),
    )
    async def hugging_face(model: Name, request: Request) -> Response:
        """Each text's labels, most probable first, as `InferenceClient` reads them."""
        body = await service.body(request)
        asked = await service.run(len(body), parse, body, Classification, service.settings)
        texts = [asked.inputs] if isinstance(asked.inputs, str) else asked.inputs
        await classifier(service, model)
        loaded, scores = await service.score(model, texts)
        top_k = asked.parameters.top_k if asked.parameters else None
        size = scores.probabilities.size * _BYTES_PER_SCORE
        reply = await service.run(size, _encode, loaded, scores, top_k)
        return Response(reply, media_type="application/json")

    return router
