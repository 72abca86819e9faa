"""Bounds the work that a worker has taken on, whether it is running or waiting."""

import asyncio

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from classmark.errors import LimitError, UnavailableError
from classmark_service.metrics import Metrics
from classmark_service.schemas.parsing import SMALL_BODY
from classmark_service.settings import ServiceSettings

# Only a few bodies over this size are in memory. Others wait in their senders' buffers.
_HUGE_BODY_BYTES = 1 << 20
_MAX_HUGE_BODIES = 4


class Load:
    """The requests and bytes under way. Use it from the event loop only."""

    def __init__(self, settings: ServiceSettings, metrics: Metrics) -> None:
        self.requests = self.bytes = 0
        self.huge_bodies = asyncio.Semaphore(_MAX_HUGE_BODIES)
        self.settings = settings
        self.small_bytes = min(settings.max_request_bytes, SMALL_BODY)
        self._max_requests = settings.max_pending_requests
        self._metrics = metrics

    def check(self) -> None:
        """Raises if there is no room for another request."""
        if self.requests >= self._max_requests:
            raise self.refusal()

    def refusal(self) -> UnavailableError:
        self._metrics.add("shed", 1)
        return UnavailableError("The service is overloaded. Send the request again shortly.")


class Reservation:
    """One request's part of the load, until `release`. It counts the body as that arrives."""

    def __init__(self, load: Load, receive: Receive, declared: int) -> None:
        """A body that is too large is refused as it is read, so that its route words the reply."""
        self._load = load
        self._receive = receive
        self._size = declared  # As declared, or what has arrived if that is more.
        self._arrived = self._bytes = self._requests = 0
        self._complete = self._huge = False
        if SMALL_BODY < declared <= load.settings.max_request_bytes:
            self._reserve_bytes()

    def count_request(self) -> None:
        self._load.check()
        self._load.requests += 1
        self._requests = 1

    async def receive(self) -> Message:
        if self._complete:
            return await self._receive()
        if self._size > self._load.small_bytes:
            self._reserve_bytes()
        message = await self._receive()
        self._arrived += len(message.get("body", b""))
        self._complete = not message.get("more_body")
        if self._arrived > self._size:
            self._size = self._arrived
            self._reserve_bytes()
        return message

    async def read_body(self) -> bytes | bytearray:
        body = bytearray()
        while not self._complete:
            if len(body) > _HUGE_BODY_BYTES and not self._huge:
                self._huge = await self._load.huge_bodies.acquire()
            message = await self.receive()
            if message["type"] != "http.request":
                raise ClientDisconnect
            part: bytes = message["body"]
            if self._complete and not body:  # Most bodies come in one piece, and need no copy.
                return part
            body += part
        return body

    def release(self) -> None:
        self._load.requests -= self._requests
        self._load.bytes -= self._bytes
        if self._huge:
            self._load.huge_bodies.release()

    def _reserve_bytes(self) -> None:
        """Raises if the body is too large, or if it and others would take too much memory."""
        load = self._load
        if self._size > (limit := load.settings.max_request_bytes):
            raise LimitError(f"The request is over {limit:,} bytes. Send fewer texts.")
        if self._size > SMALL_BODY and (more := self._size - self._bytes):
            if load.bytes > self._bytes and load.bytes + more > load.settings.max_pending_bytes:
                raise load.refusal()
            load.bytes += more
            self._bytes = self._size
