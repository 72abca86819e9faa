"""Limits on an unfinished request, and their enforcement around uvicorn's stock protocol.

Only asyncio's and ASGI's interfaces are used, so this suits any release of uvicorn.
"""

import asyncio
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from classmark_service.errors import StalledError

MAX_HEAD_BYTES = 64 << 10
TIMEOUT_SECONDS = 30
_BYTES_PER_SECOND = 1 << 10
_ENDS = ("peername", "sockname")
# Each connection's timer, by its two addresses. It is None while the app has a request.
_timers: dict[object, asyncio.TimerHandle | None] = {}


def extend_timeout(seconds: float, size: int) -> float:
    """Returns the time left for a body, once `size` more bytes of it have arrived."""
    return min(TIMEOUT_SECONDS, seconds + size / _BYTES_PER_SECOND)


class StockProtocol(H11Protocol):
    """Closes a connection whose request does not reach the app in time. h11 limits its size."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close = transport.close
        self._ends = tuple((transport.get_extra_info(end) or ())[:2] for end in _ENDS)
        self._start_timer()

    def data_received(self, data: bytes) -> None:
        self._start_timer()
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        _stop_timer(self._ends)
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        if self._ends not in _timers:
            loop = asyncio.get_running_loop()
            _timers[self._ends] = loop.call_later(TIMEOUT_SECONDS, self._close)


def _stop_timer(ends: object) -> None:
    if timer := _timers.pop(ends, None):
        timer.cancel()


def with_timeouts(app: ASGIApp) -> ASGIApp:
    """Wraps the app for `StockProtocol`: stops the timer of a head, and times the body."""

    async def timed_app(scope: Scope, receive: Receive, send: Send) -> None:
        ends: object = (scope.get("client"), scope.get("server"))
        seconds: float | None = TIMEOUT_SECONDS if scope["type"] == "http" else None

        async def timed_receive() -> Message:
            nonlocal seconds
            if seconds is None:  # The body is complete.
                return await receive()
            began = time.monotonic()
            try:
                async with asyncio.timeout(seconds):
                    message = await receive()
            except TimeoutError:
                raise StalledError from None
            left = seconds - (time.monotonic() - began)
            size = len(message.get("body", b""))
            seconds = extend_timeout(left, size) if message.get("more_body") else None
            return message

        async def watched_send(message: Message) -> None:
            nonlocal ends
            if message["type"] == "http.response.body" and not message.get("more_body"):
                _stop_timer(ends)
                ends = None  # The connection may go on to its next request before this call ends.
            await send(message)

        _stop_timer(ends)
        _timers[ends] = None
        try:
            await app(scope, timed_receive, watched_send)
        finally:
            _stop_timer(ends)

    return timed_app
