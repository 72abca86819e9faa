"""Answers the hot routes ahead of FastAPI, whose machinery costs more than a prediction."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import Executor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import Message, Receive, Scope, Send

from classmark.errors import ClassmarkError, LimitError
from classmark_service.access import Access, need_of
from classmark_service.metrics import Metrics
from classmark_service.parsing import SMALL_BODY, parse
from classmark_service.problems import StalledError, from_error
from classmark_service.schemas import Body
from classmark_service.settings import ServiceSettings

_JSON = (b"content-type", b"application/json")
# Only so many bodies over this size are in memory. Others wait in their senders' buffers.
_HUGE_BODY, _MOST_HUGE_BODIES = 1 << 20, 4
_PATIENCE_SECONDS = 30
_CLIENT_LEFT = 499

Reply = bytes | AsyncIterator[bytes]


@dataclass(frozen=True, slots=True)
class HotRoute:
    """A POST of JSON. `handle` takes the checked request, and returns encoded JSON."""

    name: str
    description: str
    request: type[Body]
    reply: type[BaseModel]
    handle: Callable[[Any], Awaitable[Reply]]
    status: int = 200
    # Sees each accepted request whose texts may be kept.
    sample: Callable[[Any], None] | None = None


class Front:
    """The ASGI app. It hands whatever is not hot to `app`, and guards and measures both."""

    def __init__(
        self,
        app: FastAPI,
        routes: Mapping[str, HotRoute],
        settings: ServiceSettings,
        access: Access,
        metrics: Metrics,
        pool: Executor,
    ) -> None:
        self._app, self._routes, self._settings = app, routes, settings
        self._record, self._pool = metrics.request, pool
        self._check = access.check
        self._needs = {path: need_of("POST", path) for path in routes}
        self._most_bytes = settings.max_request_bytes
        self._huge_bodies = asyncio.Semaphore(_MOST_HUGE_BODIES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        route = self._routes.get(path)
        if route is None or scope["method"] != "POST":
            await self._pass_on(scope, receive, send)
            return
        began = perf_counter()
        held = None
        try:
            try:
                given = dict(scope["headers"])
                trusted = self._check(self._needs[path], given)
                if int(given.get(b"content-length", 0)) > self._most_bytes:
                    raise self._too_large()
                message = await receive()
                body = message.get("body", b"")
                if message.get("more_body", True) or len(body) > self._most_bytes:
                    held = AsyncExitStack()
                    body = await self._read_on(message, receive, held)
                if len(body) <= SMALL_BODY:
                    request = parse(body, route.request, self._settings)
                else:
                    parsing = self._pool.submit(parse, body, route.request, self._settings)
                    request = await asyncio.wrap_future(parsing)
                del body
                reply = await route.handle(request)
                if trusted and route.sample:
                    route.sample(request)
            except ClientDisconnect:
                self._record(path, _CLIENT_LEFT, perf_counter() - began)
                return
            except Exception as error:
                response = from_error(error)
                self._record(path, response.status_code, perf_counter() - began)
                await response(scope, receive, send)
                return
            if not isinstance(reply, bytes):
                await self._stream(path, began, reply, receive, send)
                return
            # Counted first, so that a scrape of any worker after the reply includes it.
            self._record(path, route.status, perf_counter() - began)
            headers = [_JSON, (b"content-length", b"%d" % len(reply))]
            await send({"type": "http.response.start", "status": route.status, "headers": headers})
            await send({"type": "http.response.body", "body": reply})
        finally:
            if held:
                await held.aclose()

    def _too_large(self) -> LimitError:
        return LimitError(f"The request is over {self._most_bytes:,} bytes. Send fewer texts.")

    async def _read_on(self, message: Message, receive: Receive, held: AsyncExitStack) -> bytearray:
        body = bytearray()
        while message["type"] == "http.request":
            before = len(body)
            body += message["body"]
            if len(body) > self._most_bytes:
                raise self._too_large()
            if not message["more_body"]:
                return body
            if before <= _HUGE_BODY < len(body):
                await held.enter_async_context(self._huge_bodies)
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise StalledError("The body stopped arriving. Send it again.") from None
        raise ClientDisconnect

    async def _stream(
        self, path: str, began: float, parts: AsyncIterator[bytes], receive: Receive, send: Send
    ) -> None:
        """Makes parts only as fast as the client reads them, and none once it has left."""
        status = self._routes[path].status
        await send({"type": "http.response.start", "status": status, "headers": [_JSON]})
        left = asyncio.ensure_future(receive())
        outcome = 500
        try:
            async for part in parts:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE_SECONDS) as patience:
                        await send({"type": "http.response.body", "body": part, "more_body": True})
                if left.done() or patience.expired():
                    outcome = _CLIENT_LEFT
                    return
            outcome = status
        finally:
            left.cancel()
            self._record(path, outcome, perf_counter() - began)
        await send({"type": "http.response.body", "body": b""})

    def _template(self, scope: Scope) -> str | None:
        """The route that FastAPI will run. With none, it answers 404 or 405."""
        for route in iter_route_contexts(self._app.routes):
            if route.matches(scope)[0] is Match.FULL:
                return route.path_format or "other"
        return None

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        began = perf_counter()
        method = scope["method"]
        template = self._template(scope)
        if template is None and method == "HEAD":  # FastAPI falls back on the GET route.
            template = self._template({**scope, "method": "GET"})

        async def measured(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = template or getattr(scope.get("route"), "path", "other")
                self._record(route, message["status"], perf_counter() - began)
            await send(message)

        try:
            if template is not None:
                need = need_of("GET" if method == "HEAD" else method, template)
                self._check(need, dict(scope["headers"]))
        except ClassmarkError as error:
            await from_error(error)(scope, receive, measured)
        else:
            await self._app(scope, receive, measured)
