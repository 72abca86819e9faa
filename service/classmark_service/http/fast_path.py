"""The path of every request: check access and load, run the route, and count the reply.

JSON routes run ahead of FastAPI, whose machinery costs more than a prediction.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from time import perf_counter
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from classmark.errors import ClassmarkError
from classmark_service import logs
from classmark_service.errors import from_error
from classmark_service.http.access import KEYLESS, Access, Headers
from classmark_service.http.load_shedding import Load, Reservation
from classmark_service.http.request_limits import TIMEOUT_SECONDS
from classmark_service.http.route_lookup import CLIENT_LEFT, Finder, JsonRoute, Target
from classmark_service.logs import ID_HEADER, is_sane_id, request_id
from classmark_service.metrics import Metrics
from classmark_service.schemas.parsing import parse
from classmark_service.serving.threads import Threads
from classmark_service.settings import ServiceSettings

_JSON = (b"content-type", b"application/json")

log = logging.getLogger(__name__)


class FastPathApp:
    """The ASGI app, in front of FastAPI's."""

    def __init__(
        self,
        app: FastAPI,
        settings: ServiceSettings,
        access: Access,
        metrics: Metrics,
        threads: Threads,
    ) -> None:
        self._app = app
        self._settings = settings
        self._access = access
        self._metrics = metrics
        self._threads = threads
        self._record = self._record_and_log if settings.access_log else metrics.request
        self._load = Load(settings, metrics)
        self._ids = logs.new_ids()
        self._finder = Finder(app)
        self.short_cuts: dict[bytes, Any] = self._finder.short_cuts()

    def at_once(
        self, url: bytes, pairs: list[tuple[bytes, bytes]], body: bytes
    ) -> tuple[bytes, bytes] | Response | None:
        """Answers a whole request with JSON and its id, or an error. None means it must wait."""
        if len(body) > self._load.small_bytes:
            return None
        began = perf_counter()
        headers = dict(pairs)
        mark = self._assign_id(headers)
        target = self.short_cuts[url]
        route = target.json
        try:
            trusted = self._access.check(target.scope, headers)
            self._load.check()
            request = parse(body, route.request, self._settings)
            if (reply := route.at_once(request)) is None:
                return None
            if trusted and route.sample:
                route.sample(request)
        except Exception as error:
            return self._error_reply(error, route.path, perf_counter() - began)
        self._metrics.short_cuts[0] += 1
        self._record(route.path, route.status, perf_counter() - began)
        return reply, mark

    def refusal(self, error: ClassmarkError, counted: bool) -> Response:
        """The reply to a request past a connection's limit, `counted` if a route has it."""
        self._assign_id({})
        return self._error_reply(error, None if counted else "other", 0)

    def _error_reply(self, error: Exception, route: str | None, seconds: float) -> Response:
        response = from_error(error)
        response.raw_headers.append((ID_HEADER, request_id.get()))
        if route:
            self._record(route, response.status_code, seconds)
        return response

    def _assign_id(self, headers: Headers) -> bytes:
        mark = headers.get(ID_HEADER)
        if mark is None or not is_sane_id(mark):
            mark = next(self._ids)
        request_id.set(mark)
        return mark

    def _record_and_log(self, route: str, status: int, seconds: float) -> None:
        self._metrics.request(route, status, seconds)
        logs.access(route, status, seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        began = perf_counter()
        headers = dict(scope["headers"])
        mark = self._assign_id(headers)
        target = self._finder.find(scope["method"], scope["path"])
        reservation = None
        reply: Any = self._app
        try:
            try:
                trusted = self._access.check(target.scope, headers)
                if target.json or target.scope not in KEYLESS:  # Probes and scrapes are never shed.
                    declared = int(headers.get(b"content-length", 0))
                    reservation = Reservation(self._load, receive, declared)
                    if target.json:
                        reply = await self._run_json(target.json, reservation, trusted)
                    else:
                        reservation.count_request()
                        if target.handle:
                            with_path = {**scope, "path_params": target.parameters}
                            reply = await target.handle(Request(with_path, reservation.receive))
                        else:
                            receive = reservation.receive
            except ClientDisconnect:
                self._record(target.template or "other", CLIENT_LEFT, perf_counter() - began)
                return
            except Exception as error:
                reply = from_error(error)
                if target.scope == "feedback" and not target.json and reply.status_code != 500:
                    # A webhook's sender shows nobody the reply.
                    log.error("A request to %s was refused: %s", target.template, error)
            if not target.json or callable(reply):
                await reply(scope, receive, self._counting(send, scope, target, began))
            elif isinstance(reply, bytes):
                head = [_JSON, (b"content-length", b"%d" % len(reply)), (ID_HEADER, mark)]
                status = target.json.status
                self._record(target.json.path, status, perf_counter() - began)
                await send({"type": "http.response.start", "status": status, "headers": head})
                await send({"type": "http.response.body", "body": reply})
            else:
                await self._stream(target.json, began, reply, receive, send)
        finally:
            if reservation:
                reservation.release()

    def _counting(self, send: Send, scope: Scope, target: Target, began: float) -> Send:
        """Wraps `send` to add the request's id, and to count the reply before it is sent."""

        async def respond(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (ID_HEADER, request_id.get())]
                route = target.template or getattr(scope.get("route"), "path", "other")
                self._record(route, message["status"], perf_counter() - began)
            await send(message)

        return respond

    async def _run_json(
        self, route: JsonRoute, reservation: Reservation, trusted: bool
    ) -> bytes | AsyncIterator[bytes]:
        body = await reservation.read_body()
        reservation.count_request()  # Only now, so that slow senders keep nobody out.
        request = await self._threads.run_if_large(
            len(body), parse, body, route.request, self._settings
        )
        del body
        reply = await route.handle(request)
        if trusted and route.sample:
            route.sample(request)
        return reply

    async def _stream(
        self,
        route: JsonRoute,
        began: float,
        parts: AsyncIterator[bytes],
        receive: Receive,
        send: Send,
    ) -> None:
        """Makes parts only as fast as the client reads them, and none once it has left."""
        head = [_JSON, (ID_HEADER, request_id.get())]
        await send({"type": "http.response.start", "status": route.status, "headers": head})
        left = asyncio.ensure_future(receive())
        outcome = 500
        try:
            async for part in parts:
                with suppress(TimeoutError):
                    async with asyncio.timeout(TIMEOUT_SECONDS) as timeout:
                        await send({"type": "http.response.body", "body": part, "more_body": True})
                if left.done() or timeout.expired():
                    outcome = CLIENT_LEFT
                    return
            outcome = route.status
        finally:
            left.cancel()
            self._record(route.path, outcome, perf_counter() - began)
        await send({"type": "http.response.body", "body": b""})
