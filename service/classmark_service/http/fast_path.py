"""Answers the hot routes ahead of FastAPI, whose machinery costs more than a prediction."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import Executor
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from classmark.errors import ClassmarkError
from classmark_service import logs
from classmark_service.errors import from_error
from classmark_service.http.access import KEYLESS, Access, need_of
from classmark_service.http.load_shedding import Load, Upload
from classmark_service.http.request_limits import PATIENCE_SECONDS
from classmark_service.http.route_lookup import CLIENT_LEFT, Finder
from classmark_service.logs import ID_HEADER, is_sane_id, request_id
from classmark_service.metrics import Metrics
from classmark_service.schemas import Body
from classmark_service.schemas.parsing import SMALL_BODY, parse
from classmark_service.settings import ServiceSettings

_JSON = (b"content-type", b"application/json")
# Only so many bodies over this size are in memory. Others wait in their senders' buffers.
_HUGE_BODY, _MAX_HUGE_BODIES = 1 << 20, 4
_NOTHING_YET: Message = {"type": "http.request", "body": b"", "more_body": True}

log = logging.getLogger(__name__)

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
    # The same reply as `handle`, where that needs no waiting. Otherwise None, with nothing done.
    at_once: Callable[[Any], bytes | None] | None = None


def _marking(send: Send) -> Send:
    """Adds the request's id to the reply."""

    async def marked(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message.get("headers", ()), (ID_HEADER, request_id.get())]
        await send(message)

    return marked


class FastPathApp:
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
        self._metrics, self._pool = metrics, pool
        self._record = self._record_and_log if settings.access_log else metrics.request
        self._load, self._ids = Load(settings, metrics), logs.new_ids()
        self._check = access.check
        self._needs = {path: need_of("POST", path) for path in routes}
        self._most_at_once = min(settings.max_request_bytes, SMALL_BODY)
        self._huge_bodies = asyncio.Semaphore(_MAX_HUGE_BODIES)
        self._find = Finder(app).find
        self.quick_paths = {path.encode(): path for path in routes if routes[path].at_once}

    def at_once(
        self, url: bytes, headers: list[tuple[bytes, bytes]], body: bytes
    ) -> tuple[bytes, bytes] | None:
        """A reply and its id, if it needs no waiting. `__call__` takes the rest, and refuses."""
        began, path, given = perf_counter(), self.quick_paths[url], dict(headers)
        route: Any = self._routes[path]
        if len(body) > self._most_at_once or self._load.requests >= self._load.most_requests:
            return None
        try:
            trusted = self._check(self._needs[path], given)
            request = parse(body, route.request, self._settings)
            if (reply := route.at_once(request)) is None:
                return None
        except Exception:
            return None
        if trusted and route.sample:
            route.sample(request)
        mark = self._mark(given)
        self._record(path, route.status, perf_counter() - began)
        return reply, mark

    def refusal(self, error: ClassmarkError, counted: bool) -> Response:
        """The reply to a request that its connection gives up on, `counted` if a route has it."""
        response = from_error(error)
        response.raw_headers.append((ID_HEADER, self._mark({})))
        if not counted:
            self._record("other", response.status_code, 0)
        return response

    def _mark(self, given: dict[bytes, bytes]) -> bytes:
        mark = given.get(ID_HEADER)
        if mark is None or not is_sane_id(mark):
            mark = next(self._ids)
        request_id.set(mark)
        return mark

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        began, path, given = perf_counter(), scope["path"], dict(scope["headers"])
        mark, route = self._mark(given), self._routes.get(path)
        if route is None or scope["method"] != "POST":
            await self._pass_on(scope, receive, _marking(send), given)
            return
        load, held, admitted = self._load, None, False
        try:
            try:
                trusted = self._check(self._needs[path], given)
                declared = int(given.get(b"content-length", 0))
                message = await receive() if declared <= self._most_at_once else _NOTHING_YET
                body = message.get("body", b"")
                if message.get("more_body", True) or len(body) > self._most_at_once:
                    held = AsyncExitStack()
                    body = await self._read_on(message, receive, declared, held)
                # Only now, so that slow senders take no places.
                if load.requests >= load.most_requests:
                    raise load.refusal()
                load.requests += 1
                admitted = True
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
                self._record(path, CLIENT_LEFT, perf_counter() - began)
                return
            except Exception as error:
                response = from_error(error)
                self._record(path, response.status_code, perf_counter() - began)
                await response(scope, receive, _marking(send))
                return
            if not isinstance(reply, bytes):
                await self._stream(path, began, reply, receive, _marking(send))
                return
            # Counted first, so that a scrape of any worker after the reply includes it.
            self._record(path, route.status, perf_counter() - began)
            headers = [_JSON, (b"content-length", b"%d" % len(reply)), (ID_HEADER, mark)]
            await send({"type": "http.response.start", "status": route.status, "headers": headers})
            await send({"type": "http.response.body", "body": reply})
        finally:
            load.requests -= admitted
            if held:
                await held.aclose()

    def _record_and_log(self, route: str, status: int, seconds: float) -> None:
        self._metrics.request(route, status, seconds)
        logs.access(route, status, seconds)

    async def _read_on(
        self, message: Message, receive: Receive, declared: int, held: AsyncExitStack
    ) -> bytearray:
        upload = held.enter_context(closing(Upload(self._load, receive, declared)))
        upload.note(message)
        body = bytearray()
        while message["type"] == "http.request":
            before = len(body)
            body += message["body"]
            if not message["more_body"]:
                return body
            if before <= _HUGE_BODY < len(body):
                await held.enter_async_context(self._huge_bodies)
            message = await upload.receive()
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
                    async with asyncio.timeout(PATIENCE_SECONDS) as patience:
                        await send({"type": "http.response.body", "body": part, "more_body": True})
                if left.done() or patience.expired():
                    outcome = CLIENT_LEFT
                    return
            outcome = status
        finally:
            left.cancel()
            self._record(path, outcome, perf_counter() - began)
        await send({"type": "http.response.body", "body": b""})

    async def _pass_on(
        self, scope: Scope, receive: Receive, send: Send, given: dict[bytes, bytes]
    ) -> None:
        began = perf_counter()
        template, need, parameters, handle = self._find(scope["method"], scope["path"])

        async def measured(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = template or getattr(scope.get("route"), "path", "other")
                self._record(route, message["status"], perf_counter() - began)
            await send(message)

        load, upload = self._load, None
        try:
            self._check(need, given)
            if need not in KEYLESS:  # Probes and scrapes are never shed.
                if load.requests >= load.most_requests:
                    raise load.refusal()
                upload = Upload(load, receive, int(given.get(b"content-length", 0)))
        except ClassmarkError as error:
            if need == "feedback":  # A webhook's sender shows nobody the reply.
                log.error("A request to %s was refused: %s", template, error)
            await from_error(error)(scope, receive, measured)
            return
        if upload is None:
            await self._app(scope, receive, measured)
            return
        load.requests += 1
        try:
            if handle is None:
                await self._app(scope, upload.receive, measured)
                return
            request = Request({**scope, "path_params": parameters}, upload.receive)
            try:
                response = await handle(request)
            except Exception as error:
                response = from_error(error)
            await response(scope, receive, measured)
        finally:
            load.requests -= 1
            upload.close()
