"""Which of FastAPI's routes a request is for, and the routes that the front calls by itself."""

from collections.abc import Awaitable, Callable, Coroutine
from functools import lru_cache
from typing import Any, NamedTuple, cast

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute, iter_route_contexts
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from classmark.errors import ClassmarkError
from classmark_service.errors import MEDIA_TYPE, from_error
from classmark_service.http.access import Need, need_of

CLIENT_LEFT, _LONGEST_PATH = 499, 256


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


class Target(NamedTuple):
    template: str | None
    need: Need
    parameters: dict[str, str]
    handle: Callable[[Request], Awaitable[Response]] | None = None  # An adapter's own.


class Finder:
    def __init__(self, app: FastAPI) -> None:
        self._app, self._remembered = app, lru_cache(256)(self._find)

    def find(self, method: str, path: str) -> Target:
        return (self._remembered if len(path) < _LONGEST_PATH else self._find)(method, path)

    def _find(self, method: str, path: str) -> Target:
        """What FastAPI will run. With no template, it answers 404 or 405."""
        scope = {"type": "http", "method": method, "path": path, "root_path": ""}
        for route in iter_route_contexts(self._app.routes):
            match, found = route.matches(scope)
            if match is Match.FULL:
                template, own = route.path_format or "other", route.original_route
                direct = method == "POST" and isinstance(own, Route)
                handle = cast(Route, own).get_route_handler() if direct else None
                return Target(template, need_of(method, template), found["path_params"], handle)
        # FastAPI falls back on the GET route.
        return self._find("GET", path) if method == "HEAD" else Target(None, "no key", {})
