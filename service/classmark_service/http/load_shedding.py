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
        self._metrics = metrics

    def check(self) -> None:
        """Raises if there is no room for another request."""
        if self.requests >= self.settings.max_pending_requests:
            raise self.refusal()

    def refusal(self) -> UnavailableError:
        self._metrics.add("shed", 1)
        return UnavailableError("The service is overloaded. Send the request again shortly.")


class Reservation:
    """One request's part of the load, until `release`. It counts the body as that arrives."""

    _arrived = _bytes = _requests = 0
    _complete = _huge = False

    def __init__(self, load: Load, receive: Receive, declared: int) -> None:
        """A body that is too large is refused as it is read, so that its route words the reply."""
        self._load = load
        self._receive = receive
        self._size = declared
        if SMALL_BODY < declared <= load.settings.max_request_bytes:
            self._reserve_bytes(declared)

    def count_request(self) -> None:
        self._load.check()
        self._load.requests += 1
        self._requests = 1

    async def receive(self) -> Message:
        if self._complete:
            return await self._receive()
        self._check_size(self._size)
        message = await self._receive()
        self._arrived += len(message.get("body", b""))
        self._complete = not message.get("more_body")
        self._check_size(self._arrived)
        if self._arrived > SMALL_BODY:
            self._reserve_bytes(self._arrived)
        return message

    async def read_body(self) -> bytearray:
        body = bytearray()
        while not self._complete:
            if len(body) > _HUGE_BODY_BYTES and not self._huge:
                self._huge = await self._load.huge_bodies.acquire()
            message = await self.receive()
            if message["type"] != "http.request":
                raise ClientDisconnect
            body += message["body"]
        return body

    def release(self) -> None:
        self._load.requests -= self._requests
        self._load.bytes -= self._bytes
        if self._huge:
            self._load.huge_bodies.release()

    def _check_size(self, size: int) -> None:
        if size > (limit := self._load.settings.max_request_bytes):
            raise LimitError(f"The request is over {limit:,} bytes. Send fewer texts.")

    def _reserve_bytes(self, size: int) -> None:
        """Raises if the bodies in memory would pass their limit, unless this is the only one."""
        load = self._load
        if (more := size - self._bytes) > 0:
            if load.bytes > self._bytes and load.bytes + more > load.settings.max_pending_bytes:
                raise load.refusal()
            load.bytes += more
            self._bytes = size
