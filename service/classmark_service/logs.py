"""The service's log, as JSON or as plain lines. Neither holds a text or a key."""

import logging
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from itertools import count
from secrets import token_hex
from typing import Any

import orjson

from classmark.errors import ClassmarkError
from classmark_service.settings import ServiceSettings

ID_HEADER = b"x-request-id"
is_sane_id = re.compile(rb"[A-Za-z0-9._:=+/-]{1,128}").fullmatch
request_id: ContextVar[bytes] = ContextVar("request_id", default=b"")

log = logging.getLogger(__name__)


def new_ids() -> Iterator[bytes]:
    """Yields request ids: a random prefix for the worker, then a counter."""
    return map((token_hex(6).encode() + b"-%x").__mod__, count())


def access(route: str, status: int, seconds: float) -> None:
    """Logs a request by its route's pattern, since a path may hold anything."""
    fields = {"route": route, "status": status, "seconds": round(seconds, 6)}
    log.info("%s %d %.6f", route, status, seconds, extra={"fields": fields})


def _trace(error: BaseException, seen: set[int]) -> Iterator[str]:
    """Formats a traceback. Only our errors keep their messages: others may quote a text."""
    seen.add(id(error))
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    for inner in (cause, *(error.exceptions if isinstance(error, BaseExceptionGroup) else ())):
        if inner is not None and id(inner) not in seen:
            yield from _trace(inner, seen)
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    yield type(error).__name__
    if isinstance(error, ClassmarkError):
        yield f": {error}"
    elif isinstance(error, OSError) and error.errno:
        yield f": errno {error.errno}"
    yield "\n"


class Formatter(logging.Formatter):
    def __init__(self, json: bool) -> None:
        super().__init__()
        self._json = json

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.name == "asyncio":  # It goes on to quote arguments, results and errors.
            message = re.split(r"[\n(<]", message)[0]
        request = request_id.get().decode()
        error = record.exc_info and record.exc_info[1]
        trace = "".join(_trace(error, set())).rstrip() if error else ""
        if not self._json:
            source = f"{record.process} {request}".rstrip()
            line = f"{self.formatTime(record)} {record.levelname} [{source}] {message}\n{trace}"
            return line.rstrip()
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": message.encode(errors="replace").decode(),
            "request_id": request,
            "traceback": trace.encode(errors="replace").decode(),
            **getattr(record, "fields", {}),
        }
        return orjson.dumps({key: value for key, value in entry.items() if value != ""}).decode()


def configuration(settings: ServiceSettings) -> dict[str, Any]:
    json = settings.log_format == "json" if settings.log_format else not sys.stderr.isatty()
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"own": {"()": f"{__name__}.Formatter", "json": json}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "own"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"classmark_service": {"level": "INFO"}},
    }


def capture() -> None:
    """Sends to the log what Python would print beside it."""
    logging.captureWarnings(True)
    threading.excepthook = lambda found: log.error("A thread failed.", exc_info=found.exc_value)
