"""What the adapters share: reading a request, and the form of an error."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import ConfigDict
from starlette.requests import ClientDisconnect

from classmark.errors import ClassmarkError, LimitError
from classmark.kinds.base import Scores
from classmark.model import Model
from classmark_service.catalogue import Catalogue
from classmark_service.feedback import Feedback
from classmark_service.parsing import SMALL_BODY
from classmark_service.predictor import Predictor
from classmark_service.problems import MEDIA_TYPE, from_error
from classmark_service.schemas import Body, check_texts
from classmark_service.settings import ServiceSettings

_CLIENT_LEFT = 499

Name = Annotated[str, Path(examples=["joy"])]
Result = TypeVar("Result")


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


@dataclass(frozen=True, slots=True)
class Service:
    """All that an adapter may use."""

    predictor: Predictor
    feedback: Feedback
    catalogue: Catalogue
    settings: ServiceSettings

    async def body(self, request: Request) -> bytearray:
        """The front has already bounded the wait for a body, and the memory of all bodies."""
        body, most = bytearray(), self.settings.max_request_bytes
        if int(request.headers.get("content-length", 0)) <= most:
            async for part in request.stream():
                body += part
                if len(body) > most:
                    break
            else:
                return body
        raise LimitError(f"The request is over {most:,} bytes. Send fewer texts.")

    async def model(self, reference: str) -> Model:
        return (await self.catalogue.get(reference)).model

    async def score(self, reference: str, texts: list[str]) -> tuple[Model, Scores]:
        check_texts(texts, self.settings)
        served, scores = await self.predictor.score(reference, texts)
        return served.model, scores

    async def run(self, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """Work on about `size` bytes. Only a little may hold up the event loop."""
        if size <= SMALL_BODY:
            return work(*arguments)
        return await asyncio.wrap_future(self.predictor.pool.submit(work, *arguments))


def as_json(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


def takes(schema: type[Body]) -> dict[str, Any]:
    """The OpenAPI entry for a body that a route reads itself."""
    whole = schema.model_json_schema()
    parts = whole.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inline(parts[node["$ref"].rpartition("/")[2]])
        return {key: inline(item) for key, item in node.items()}

    content = {"application/json": {"schema": inline(whole)}}
    return {"requestBody": {"required": True, "content": content}}
