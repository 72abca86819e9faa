"""Errors as RFC 9457 problem documents. None repeats anything that the caller sent."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from starlette.responses import Response

from classmark import errors

MEDIA_TYPE = "application/problem+json"

log = logging.getLogger(__name__)


class MalformedError(errors.InputError):
    """A body that is not JSON."""


class StalledError(errors.InputError):
    """A request that stopped arriving, or comes too slowly."""

    def __init__(self) -> None:
        super().__init__("The request stopped arriving, or came too slowly.")


class LongHeadError(errors.InputError):
    """A request whose line and headers are past their limit."""


class LoadError(errors.UnavailableError):
    """A model that cannot be loaded. The cause names files, so only the log gets it."""

    def __init__(self, what: object) -> None:
        super().__init__(f"{what} cannot be loaded. The service's log says why.")


class UnauthorisedError(errors.ClassmarkError):
    """No key, or an unknown one."""


class ForbiddenError(errors.ClassmarkError):
    """A caller that may not use this route."""


_STATUSES: dict[type, int] = {
    MalformedError: 400,
    UnauthorisedError: 401,
    ForbiddenError: 403,
    errors.NotFoundError: 404,
    StalledError: 408,
    errors.ConflictError: 409,
    errors.LimitError: 413,
    errors.InputError: 422,
    LongHeadError: 431,
}
_MEANINGS = {
    400: "The body is not JSON in UTF-8.",
    401: "The key is missing or unknown.",
    403: "The key lacks the scope, or the route is closed until a key is set.",
    404: "No such model or version.",
    409: "The id already belongs to another text.",
    413: "The request is past a limit.",
    422: "A field is missing, unknown or wrong.",
    503: "The service is overloaded, or a model, the registry or the store is out of reach.",
}
_HEADERS = {401: {"WWW-Authenticate": 'Bearer realm="classmark"'}, 408: {"Connection": "close"}}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(examples=["There is no model of that name. Models: joy."])


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


def from_error(error: Exception) -> Response:
    for kind in type(error).__mro__:
        if status := _STATUSES.get(kind):
            return problem(status, str(error), _HEADERS.get(status))
    if isinstance(error, errors.UnavailableError):
        return problem(503, str(error), {"Retry-After": "1"})
    log.error("A request failed.", exc_info=error)
    return problem(500, "The service failed. Its log says why.")


def invalid(error: ValidationError, schema: type[BaseModel]) -> errors.InputError:
    """Turns Pydantic's error into ours, without values or unknown keys, which may be texts."""
    findings: dict[str, None] = {}
    for found in error.errors(include_url=False, include_input=False):
        if found["type"] == "extra_forbidden":
            finding = f"A field is unknown. The fields are {', '.join(schema.model_fields)}."
        elif not found["loc"]:
            finding = "The body must be a JSON object."
        else:
            finding = f"{'.'.join(map(str, found['loc']))}: {found['msg']}."
        findings[finding] = None
    return errors.InputError(" ".join(findings))


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI entries for a route's errors."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}
