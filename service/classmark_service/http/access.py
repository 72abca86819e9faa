"""Who may use which route. One check, on the headers alone, serves every route."""

import re
from base64 import b64decode
from collections.abc import Callable, Mapping
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from typing import Any, Literal, TypeVar

from classmark_service.errors import ForbiddenError, UnauthorisedError
from classmark_service.settings import ServiceSettings

# Probes take "nothing". A "no key" route still refuses foreign requests on loopback.
Scope = Literal["nothing", "no key", "predict", "feedback", "admin"]
KEYLESS = ("nothing", "no key")
Headers = Mapping[bytes, bytes]
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

# Names that nobody else's DNS can point here.
_LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_OWN_SITE = (None, b"same-origin", b"none")
_PROXY_HEADERS = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-port x-forwarded-proto "
    b"x-forwarded-server x-real-ip x-client-ip true-client-ip cf-connecting-ip".split()
)


def requires(scope: Scope) -> Callable[[Endpoint], Endpoint]:
    """Declares the scope that a caller of the decorated endpoint must have."""

    def declare(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["scope"] = scope
        return endpoint

    return declare


def scope_of(endpoint: object) -> Scope:
    """Returns an endpoint's scope. One that declares none needs admin."""
    return getattr(endpoint, "scope", "admin")


def _variable(scope: Scope) -> str:
    return f"CLASSMARK_{scope.upper()}_KEYS"


def _is_loopback(address: str | None) -> bool:
    return address is not None and ip_address(address).is_loopback


def serves_only_starters(settings: ServiceSettings, address: str | None) -> bool:
    """Whether the service is beyond loopback, with neither a key nor PREDICT_WITHOUT_KEY."""
    return not (settings.keyed or settings.predict_without_key or _is_loopback(address))


def _is_local(scope: Scope, headers: Headers) -> bool:
    """Whether a request came straight from a program here, or from the service's own page."""
    host = headers.get(b"host", b"")
    origin = headers.get(b"origin")
    return (
        (origin is None or origin == b"http://" + host)
        and (
            headers.get(b"sec-fetch-site") in _OWN_SITE
            # Another site may link to the page. It cannot read what the link opens.
            or (scope == "no key" and headers.get(b"sec-fetch-mode") == b"navigate")
        )
        and _PROXY_HEADERS.isdisjoint(headers)
        and _LOOPBACK_HOST.fullmatch(host) is not None
    )


def _token(authorization: bytes) -> bytes:
    """Returns the bearer token, or the Basic password, which is all that Label Studio sends."""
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

    def check(self, scope: Scope, headers: Headers) -> bool:
        """Raises unless a request may go on. Returns whether its texts may be sampled."""
        if self.keyed:
            if scope not in KEYLESS:
                self._check_key(scope, headers)
            return True
        if self._loopback and _is_local(scope, headers):
            return True
        if scope == "nothing" or (self._anyone_predicts and scope in ("no key", "predict")):
            return False
        if self._loopback:
            remedy = f"{_variable(scope)} and send the key"
            if scope in ("no key", "predict"):
                remedy = f"{_variable('predict')}, or CLASSMARK_PREDICT_WITHOUT_KEY=true"
            raise ForbiddenError(
                "With no key set, this route takes only direct requests to localhost, and none "
                f"from another site's page. For others, set {remedy}."
            )
        raise ForbiddenError(
            "The service is not bound to loopback, so this route is closed. "
            f"Set {_variable(scope)}, and send the key."
        )

    def _check_key(self, scope: Scope, headers: Headers) -> None:
        token = _token(headers.get(b"authorization", b""))
        # Either may hold the key: some clients fill Authorization with a token of their own.
        other = headers.get(b"x-api-key", b"")
        known = allowed = False
        for key, granted in self._keys:  # All are tried, so the time does not reveal which fits.
            fits = compare_digest(token, key) | compare_digest(other, key)
            known |= fits
            allowed |= fits & (granted in (scope, "admin"))
        if not known:
            raise UnauthorisedError(
                "Send a valid key, as `Authorization: Bearer KEY` or `X-API-Key: KEY`."
            )
        if not allowed:
            raise ForbiddenError(
                f"This key lacks the {scope} scope. Send one from {_variable(scope)}."
            )
