"""Enforces the limits on an unfinished request inside uvicorn's httptools protocol.

It builds on uvicorn's internals. A request that arrives in one piece starts no timer here.
"""

import asyncio
from collections.abc import Sized
from typing import Any

from starlette.responses import Response
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from classmark.errors import ClassmarkError
from classmark_service.errors import LongHeadError, StalledError
from classmark_service.http.request_limits import MAX_HEAD_BYTES, TIMEOUT_SECONDS, extend_timeout

_TICK_SECONDS = 1


class _Flow(FlowControl):
    """Reads no more while pipelined requests are queued, so that the queue cannot grow for ever."""

    def __init__(self, transport: asyncio.Transport, queue: Sized) -> None:
        super().__init__(transport)
        self._queue = queue

    def resume_reading(self) -> None:
        if self.read_paused and not self._queue:
            super().resume_reading()


class BoundedProtocol(HttpToolsProtocol):
    """Enforces the limits. A subclass passes data to `feed`, and reports the parser's progress."""

    # How many more bytes may come before a head ends or a body goes on. It bounds trailers too.
    room = MAX_HEAD_BYTES
    _seconds: float = TIMEOUT_SECONDS
    _timer: asyncio.TimerHandle | None = None
    # This is `self.headers` for as long as nothing has come since a request ended.
    _ended: object = ()
    _running: RequestResponseCycle | None = None
    _refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport, self.pipeline)
        self._timer = self.loop.call_later(_TICK_SECONDS, self._tick)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        if self.pipeline and self._running:  # uvicorn tells only the last request in the queue.
            self._running.disconnected = True
            self._running.message_event.set()
        super().connection_lost(exc)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def feed(self, data: bytes) -> None:
        """Parses data, but never more of a head than its limit allows."""
        while len(data) > self.room:
            if not self.room:
                self._refuse_head()
                break
            part, data = data[: self.room], data[self.room :]
            self.feed(part)
            if self.transport.is_closing():
                return
        else:
            self.room -= len(data)
            self._ended = ()
            HttpToolsProtocol.data_received(self, data)
        if self._ended is not self.headers and not self._timer:
            self._timer = self.loop.call_later(_TICK_SECONDS, self._tick)

    def earn_time(self, size: int) -> None:
        """Extends the wait for a body that is arriving, unless its request has been answered."""
        if not self.cycle.response_complete:
            self._seconds = extend_timeout(self._seconds, size)

    def end_request(self) -> None:
        """Renews both limits for the next request."""
        self.room = MAX_HEAD_BYTES
        self._seconds = TIMEOUT_SECONDS
        self._ended = self.headers

    def await_next_request(self) -> None:
        """Starts uvicorn's timer for an idle connection."""
        self._unset_keepalive_if_required()
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    @property
    def _serving(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    @property
    def _in_body(self) -> bool:
        return self.cycle is not None and self.cycle.scope is self.scope

    def _tick(self) -> None:
        """Counts the time for which the caller, and not the service, holds a request up."""
        self._timer = None
        if self._ended is self.headers or self.transport.is_closing():
            return
        held_up_here = self._serving and (
            self.flow.read_paused or self.cycle.waiting_for_100_continue or not self.cycle.more_body
        )
        if not held_up_here:
            self._seconds -= _TICK_SECONDS
        if self._seconds > 0:
            self._timer = self.loop.call_later(_TICK_SECONDS, self._tick)
        else:
            self._refuse(StalledError())
            self.transport.close()

    def _refuse_head(self) -> None:
        """Leaves the connection to the timer: closing it on unread data could lose the reply."""
        advice = f"The request's line and headers are over {MAX_HEAD_BYTES:,} bytes. Send fewer."
        self._refuse(LongHeadError(advice))
        if self._serving:
            self.transport.close()
        else:
            self.transport.write_eof()

    def _refuse(self, error: ClassmarkError) -> None:
        """Writes a last reply, if a request has begun and no other reply is in the way."""
        if self._in_body:
            blocked = self.cycle.response_started or bool(self.pipeline)
        else:
            blocked = self._serving or self.scope is None
        if not (blocked or self._refused):
            app: Any = self.app
            response = app.refusal(error, counted=self._in_body)
            response.headers["connection"] = "close"
            self.write_response(response)
        self._refused = True

    def write_response(self, response: Response) -> None:
        headers = [*self.server_state.default_headers, *response.raw_headers]
        lines = b"".join(b"%b: %b\r\n" % header for header in headers)
        self.transport.write(STATUS_LINE[response.status_code] + lines + b"\r\n" + response.body)
