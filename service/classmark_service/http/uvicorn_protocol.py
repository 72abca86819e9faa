"""uvicorn's connection, with a short cut for small requests that arrive in one piece.

An ASGI task, its messages and their checks take twice as long as a prediction. Whatever the app
cannot answer at once goes uvicorn's usual way. Only tested releases of uvicorn get this protocol.
"""

import logging
from time import monotonic
from typing import Any

from classmark_service.http.bounded_protocol import BoundedProtocol
from classmark_service.http.request_limits import MAX_HEAD_BYTES

_HEAD = (
    b"HTTP/1.1 200 OK\r\n%b: %b\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\nx-request-id: %b\r\n\r\n"
)

log = logging.getLogger(__name__)


class ShortCutProtocol(BoundedProtocol):
    # The body so far of a request that uvicorn has not yet been told of.
    _held: list[bytes] | None = None

    def data_received(self, data: bytes) -> None:
        self.feed(data)
        if self._held is not None and not self.transport.is_closing():
            self._hand_over(self._held)

    def on_headers_complete(self) -> None:
        self.room = MAX_HEAD_BYTES
        app: Any = self.app
        parser = self.parser
        if (
            self.url in app.short_cuts
            and parser.get_method() == b"POST"
            and (self.cycle is None or self.cycle.response_complete)
            and parser.should_keep_alive()
            and parser.get_http_version() == "1.1"
            and not (self.expect_100_continue or self.flow.write_paused or parser.should_upgrade())
            and monotonic() < self.deadline
            and self.server_state.default_headers
        ):
            self._held = []
        else:
            self._hand_over([])

    def on_body(self, body: bytes) -> None:
        self.room = MAX_HEAD_BYTES
        if self._held is None:
            self.earn_time(len(body))
            super().on_body(body)
        else:
            self._held.append(body)

    def on_message_complete(self) -> None:
        self.end_request()
        if (held := self._held) is not None:
            try:
                if self._answer(b"".join(held)):
                    return
            except Exception:  # uvicorn would only log that the request was invalid.
                log.exception("The short cut failed.")
                raise
            self._hand_over(held)
        if self.cycle.response_complete:  # It was answered early, so uvicorn has no timer running.
            self.await_next_request()
        super().on_message_complete()

    def _answer(self, body: bytes) -> bool:
        """Writes the reply, if the app has one at once."""
        app: Any = self.app
        answer = app.at_once(self.url, self.headers, body)
        if answer is None:
            return False
        if isinstance(answer, tuple):
            reply, mark = answer
            date = self.server_state.default_headers[0]
            self.transport.write(_HEAD % (*date, len(reply), mark) + reply)
        else:
            self.write_response(answer)
        self._held = None
        self.on_response_complete()
        return True

    def _hand_over(self, held: list[bytes]) -> None:
        self._held = None
        self._unset_keepalive_if_required()
        super().on_headers_complete()
        if held:
            super().on_body(b"".join(held))
