"""Finds the route for a request, and defines the two types of route that bypass FastAPI."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute, iter_route_contexts
from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from classmark.errors import ClassmarkError
from classmark_service.errors import MEDIA_TYPE, from_error
from classmark_service.http.access import Scope, scope_of
from classmark_service.schemas import Body

CLIENT_LEFT = 499
_MAX_CACHED_PATH = 256


@dataclass(frozen=True, slots=True)
class JsonRoute:
    """A POST of JSON. `handle` takes the checked request, and returns encoded JSON."""

    path: str
    description: str
    request: type[Body]
    reply: type[BaseModel]
    handle: Callable[[Any], Awaitable[bytes | AsyncIterator[bytes]]]
    scope: Scope = "admin"
    status: int = 200
    # Sees each accepted request whose texts may be kept.
    sample: Callable[[Any], None] | None = None
    # The same reply as `handle`, where that needs no waiting. Otherwise None, with nothing done.
    at_once: Callable[[Any], bytes | None] | None = None


class Route(APIRoute):
    """An adapter's route. A POST's endpoint takes `model` and `request`.

    A problem repeats its detail as `error`, which is where other projects' clients look.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual = super().get_route_handler()

        # FastAPI's way of working out these two takes longer than a prediction.
        def directly(request: Request) -> Any:
            return self.endpoint(model=request.path_params["model"], request=request)

        handle = directly if self.methods == {"POST"} else usual

        async def guarded(request: Request) -> Response:
            try:
                return await handle(request)
            except ClientDisconnect:
                return Response(status_code=CLIENT_LEFT)
            except ClassmarkError as error:
                refusal = from_error(error)
                del refusal.headers["content-length"]
                document = orjson.loads(refusal.body)
                body = orjson.dumps(document | {"error": document["detail"]})
                return Response(body, refusal.status_code, refusal.headers, MEDIA_TYPE)

        return guarded


@dataclass(frozen=True, slots=True)
class Target:
    template: str | None
    scope: Scope
    parameters: dict[str, str]
    handle: Callable[[Request], Awaitable[Response]] | None = None  # For an adapter's POST.
    json: JsonRoute | None = None


class Finder:
    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._cached = lru_cache(256)(self._find)

    def short_cuts(self) -> dict[bytes, Target]:
        """Returns the routes that may answer without waiting, by path."""
        targets = (self._find("POST", r.path or "") for r in iter_route_contexts(self._app.routes))
        return {t.json.path.encode(): t for t in targets if t.json and t.json.at_once}

    def find(self, method: str, path: str) -> Target:
        return (self._cached if len(path) < _MAX_CACHED_PATH else self._find)(method, path)

    def _find(self, method: str, path: str) -> Target:
        """Matches as FastAPI does. A target with no template will get 404 or 405."""
        scope = {"type": "http", "method": method, "path": path, "root_path": ""}
        for route in iter_route_contexts(self._app.routes):
            match, found = route.matches(scope)
            if match is Match.FULL:
                own = route.original_route
                handle = own.get_route_handler() if isinstance(own, Route) else None
                return Target(
                    route.path_format or "other",
                    scope_of(route.endpoint),
                    found["path_params"],
                    handle if method == "POST" else None,
                    getattr(route.endpoint, "json_route", None),
                )
        # FastAPI falls back on the GET route.
        return self._find("GET", path) if method == "HEAD" else Target(None, "no key", {})
