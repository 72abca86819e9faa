"""What the adapters share: their messages' form, and the models that they can serve."""

from typing import Annotated

import orjson
from fastapi import Path, Response
from pydantic import ConfigDict

from classmark.errors import InputError
from classmark.model import Model
from classmark_service.schemas import Body
from classmark_service.service import Service

Name = Annotated[str, Path(examples=["joy"])]


class LenientBody(Body):
    """Another project's message. Its clients send fields that mean nothing here."""

    model_config = ConfigDict(extra="ignore")


async def classifier(service: Service, reference: str) -> Model:
    """These protocols speak only of labels, which a model of a value or of fields does not give."""
    model = await service.model(reference)
    if not model.task.gives_labels:
        raise InputError(
            f"{model.name} answers with `{model.task.answer_field}`, and this protocol carries "
            "only labels. Use POST /predict and POST /feedback."
        )
    return model


def as_json(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")
