"""Who may use which route. One check, on the headers alone, serves every route."""

import re
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from typing import Literal

from classmark_service.problems import ForbiddenError, UnauthorisedError
from classmark_service.settings import ServiceSettings

Need = Literal["nothing", "predict", "feedback", "admin"]
Headers = Mapping[bytes, bytes]

_NEEDS: Mapping[tuple[str, str], Need] = {
    ("GET", "/"): "nothing",
    ("GET", "/static/{name}"): "nothing",
    ("GET", "/docs"): "nothing",
    ("GET", "/openapi.json"): "nothing",
    ("GET", "/healthz"): "nothing",
    ("GET", "/readyz"): "nothing",
    ("GET", "/metrics"): "nothing",
    ("POST", "/predict"): "predict",
    ("POST", "/explain"): "predict",
    ("POST", "/estimate"): "predict",
    ("GET", "/models"): "predict",
    ("GET", "/models/{name}"): "predict",
    ("GET", "/models/{name}/history"): "predict",
    ("POST", "/sheets/columns"): "predict",
    ("POST", "/sheets/code"): "predict",
    ("POST", "/review"): "admin",
    ("POST", "/feedback"): "feedback",
    ("DELETE", "/feedback/{model}/{id}"): "feedback",
    ("GET", "/v2/health/live"): "nothing",
    ("GET", "/v2/health/ready"): "nothing",
    ("GET", "/v2"): "predict",
    ("GET", "/v2/models/{model}"): "predict",
    ("GET", "/v2/models/{model}/ready"): "predict",
    ("POST", "/v2/models/{model}/infer"): "predict",
    ("GET", "/v2/models/{model}/versions/{version}"): "predict",
    ("GET", "/v2/models/{model}/versions/{version}/ready"): "predict",
    ("POST", "/v2/models/{model}/versions/{version}/infer"): "predict",
    ("POST", "/hf/{model}"): "predict",
    ("GET", "/label-studio/{model}/health"): "predict",
    ("POST", "/label-studio/{model}/setup"): "predict",
    ("POST", "/label-studio/{model}/predict"): "predict",
    ("POST", "/label-studio/{model}/webhook"): "feedback",
}
# Names that nobody else's DNS can point here.
_LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_OWN_SITE = (None, b"same-origin", b"none")


def need_of(method: str, template: str) -> Need:
    """A route that is not listed is closed to all but admin."""
    return _NEEDS.get((method, template), "admin")


def _variable(need: Need) -> str:
    return f"CLASSMARK_{need.upper()}_KEYS"


def _is_local(headers: Headers) -> bool:
    """Whether a request came straight from a program here, or from the service's own page."""
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    return (
        (origin is None or origin == b"http://" + host)
        and headers.get(b"sec-fetch-site") in _OWN_SITE
        and b"x-forwarded-for" not in headers
        and b"forwarded" not in headers
        and _LOOPBACK_HOST.fullmatch(host) is not None
    )


def _token(authorization: bytes) -> bytes:
    """A bearer token, or a password: Label Studio can send nothing but Basic."""
    scheme, _, token = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return b64decode(token).partition(b":")[2]
    return token.lstrip() if scheme.lower() == b"bearer" else b""


class Access:
    def __init__(self, settings: ServiceSettings, address: str | None) -> None:
        """`address` is what the socket is bound to. When unknown, it counts as public."""
        self._loopback = address is not None and ip_address(address).is_loopback
        scopes = {
            "predict": settings.predict_keys,
            "feedback": settings.feedback_keys,
            "admin": settings.admin_keys,
        }
        self._keys = [
            (key.get_secret_value().encode(), scope)
            for scope, keys in scopes.items()
            for key in keys
        ]
        self.keyed = bool(self._keys)

    def check(self, need: Need, headers: Headers) -> bool:
        """Raises unless a request may go on. Returns whether its texts may be sampled."""
        if need == "nothing":
            return False
        if self.keyed:
            self._check_key(need, headers)
            return True
        if self._loopback and _is_local(headers):
            return True
        if need == "predict":
            return False
        if self._loopback:
            raise ForbiddenError(
                "With no key set, this route takes only direct requests to localhost, and none "
                f"from another site's page. For others, set {_variable(need)} and send the key."
            )
        raise ForbiddenError(
            "The service is not bound to loopback, so this route is closed. "
            f"Set {_variable(need)}, and send the key."
        )

    def _check_key(self, need: Need, headers: Headers) -> None:
        token = _token(headers.get(b"authorization", b""))
        # Either may hold the key: some clients fill Authorization with a token of their own.
        other = headers.get(b"x-api-key", b"")
        known = allowed = False
        for key, scope in self._keys:  # All of them, so that the time says nothing of which fits.
            fits = compare_digest(token, key) | compare_digest(other, key)
            known |= fits
            allowed |= fits & (scope in (need, "admin"))
        if not known:
            raise UnauthorisedError(
                "Send a valid key, as `Authorization: Bearer KEY` or `X-API-Key: KEY`."
            )
        if not allowed:
            raise ForbiddenError(
                f"This key lacks the {need} scope. Send one from {_variable(need)}."
            )
