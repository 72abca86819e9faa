"""Who may use which route. One check, on the headers alone, serves every route."""

import re
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from typing import Literal

from classmark_service.errors import ForbiddenError, UnauthorisedError
from classmark_service.settings import ServiceSettings

# Only probes need "nothing". A route that needs "no key" is still closed to foreign requests.
Need = Literal["nothing", "no key", "predict", "feedback", "admin"]
KEYLESS = ("nothing", "no key")
Headers = Mapping[bytes, bytes]

_NEEDS: Mapping[tuple[str, str], Need] = {
    ("GET", "/"): "no key",
    ("GET", "/static/{name}"): "no key",
    ("GET", "/docs"): "no key",
    ("GET", "/openapi.json"): "no key",
    ("GET", "/healthz"): "nothing",
    ("GET", "/readyz"): "nothing",
    ("GET", "/metrics"): "no key",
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
_PROXY_HEADERS = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-port x-forwarded-proto "
    b"x-forwarded-server x-real-ip x-client-ip true-client-ip cf-connecting-ip".split()
)


def need_of(method: str, template: str) -> Need:
    """A route that is not listed is closed to all but admin."""
    return _NEEDS.get((method, template), "admin")


def _variable(need: Need) -> str:
    return f"CLASSMARK_{need.upper()}_KEYS"


def _is_loopback(address: str | None) -> bool:
    return address is not None and ip_address(address).is_loopback


def serves_only_starters(settings: ServiceSettings, address: str | None) -> bool:
    """Whether anyone could call the service, although its owner has not chosen that."""
    return not (settings.keyed or settings.predict_without_key or _is_loopback(address))


def _is_local(need: Need, headers: Headers) -> bool:
    """Whether a request came straight from a program here, or from the service's own page."""
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    return (
        (origin is None or origin == b"http://" + host)
        and (
            headers.get(b"sec-fetch-site") in _OWN_SITE
            # Another site may link to the page. It cannot read what the link opens.
            or (need == "no key" and headers.get(b"sec-fetch-mode") == b"navigate")
        )
        and _PROXY_HEADERS.isdisjoint(headers)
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
        self._loopback = _is_loopback(address)
        self._anyone_predicts = settings.predict_without_key or not self._loopback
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
        self.keyed = settings.keyed

    def check(self, need: Need, headers: Headers) -> bool:
        """Raises unless a request may go on. Returns whether its texts may be sampled."""
        if self.keyed:
            if need not in KEYLESS:
                self._check_key(need, headers)
            return True
        if self._loopback and _is_local(need, headers):
            return True
        if need == "nothing" or (self._anyone_predicts and need in ("no key", "predict")):
            return False
        if self._loopback:
            remedy = f"{_variable(need)} and send the key"
            if need in ("no key", "predict"):
                remedy = f"{_variable('predict')}, or CLASSMARK_PREDICT_WITHOUT_KEY=true"
            raise ForbiddenError(
                "With no key set, this route takes only direct requests to localhost, and none "
                f"from another site's page. For others, set {remedy}."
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
