"""What the adapters share: the forms of a request and of an error."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import orjson
from fastapi import Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import ConfigDict
from starlette.requests import ClientDisconnect

from classmark.errors import ClassmarkError, InputError
from classmark.model import Model
from classmark_service.problems import MEDIA_TYPE, from_error
from classmark_service.schemas import Body
from classmark_service.service import Service

_CLIENT_LEFT = 499

Name = Annotated[str, Path(examples=["joy"])]


class Foreign(Body):
    """Another project's message. Its clients send fields that mean nothing here."""

    model_config = ConfigDict(extra="ignore")


class Route(APIRoute):
    """Repeats a problem's detail as `error`, which is where other projects' clients look."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                return await handle(request)
            except ClientDisconnect:
                return Response(status_code=_CLIENT_LEFT)
            except ClassmarkError as error:
                refusal = from_error(error)
                del refusal.headers["content-length"]
                document = orjson.loads(refusal.body)
                body = orjson.dumps(document | {"error": document["detail"]})
                return Response(body, refusal.status_code, refusal.headers, MEDIA_TYPE)

        return guarded


async def classifier(service: Service, reference: str) -> Model:
    """These protocols speak only of labels, which a model of a value or of fields does not give."""
    model = await service.model(reference)
    if (task := model.manifest.task) in ("value", "fields"):
        raise InputError(
            f"{model.name} answers with `{task}`, and this protocol carries only labels. "
            "Use POST /predict and POST /feedback."
        )
    return model


def as_json(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")
