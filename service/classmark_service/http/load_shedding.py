"""Bounds the work that a worker has taken on, whether it is running or waiting."""

from starlette.types import Message, Receive

from classmark.errors import LimitError, UnavailableError
from classmark_service.metrics import Metrics
from classmark_service.schemas.parsing import SMALL_BODY
from classmark_service.settings import ServiceSettings


class Load:
    """Used from the event loop only. Callers take off `requests` and `bytes` what they added."""

    def __init__(self, settings: ServiceSettings, metrics: Metrics) -> None:
        self.requests = self.bytes = 0
        self.most_requests = settings.max_pending_requests
        self.most_bytes = settings.max_pending_bytes
        self.most_in_body = settings.max_request_bytes
        self._metrics = metrics

    def refusal(self) -> UnavailableError:
        self._metrics.add("shed", 1)
        return UnavailableError("The service is overloaded. Send the request again shortly.")


class Upload:
    """A body on its way in. A large one counts against the load until `close`."""

    def __init__(self, load: Load, receive: Receive, declared: int) -> None:
        """A body that is too large is refused as it is read, so that its route words the reply."""
        self._load, self._receive, self._declared = load, receive, declared
        self._arrived = self._held = 0
        self._complete = False
        if declared <= load.most_in_body:
            self._hold(declared)

    def _check_size(self) -> None:
        if max(self._declared, self._arrived) > (most := self._load.most_in_body):
            raise LimitError(f"The request is over {most:,} bytes. Send fewer texts.")

    def _hold(self, size: int) -> None:
        """A body with no other beside it is always taken."""
        load, more = self._load, size - self._held
        if size > SMALL_BODY and more > 0:
            if load.bytes > self._held and load.bytes + more > load.most_bytes:
                raise load.refusal()
            load.bytes += more
            self._held = size

    def note(self, message: Message) -> Message:
        self._arrived += len(message.get("body", b""))
        self._complete = not message.get("more_body")
        self._check_size()
        self._hold(self._arrived)
        return message

    async def receive(self) -> Message:
        if self._complete:
            return await self._receive()
        self._check_size()
        return self.note(await self._receive())

    def close(self) -> None:
        self._load.bytes -= self._held
