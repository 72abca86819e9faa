"""A client for the service. It imports neither NumPy nor Numba.

>>> with Client("http://localhost:8000") as client:
...     client.predict("joy", "What a lovely day!").predictions[0]["label"]
'joy'
"""

import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from time import sleep
from typing import TYPE_CHECKING, Any, NotRequired, Self, TypedDict
from urllib.parse import quote

import httpx
import orjson

from classmark import errors

if TYPE_CHECKING:
    from classmark.replies import Prediction

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED = 0.25, 8, 60
_JSON = "application/json"
_PASSING = {408, 429, 502, 503, 504}
_ERRORS: Mapping[int, type[errors.ClassmarkError]] = {
    400: errors.InputError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    413: errors.LimitError,
    422: errors.InputError,
    **dict.fromkeys(_PASSING, errors.UnavailableError),
}


class Item(TypedDict):
    """An item of feedback. Without a label, its text joins the pool."""

    text: str
    label: NotRequired[str | None]
    labels: NotRequired[list[str]]
    uses: NotRequired[list[str | None]]
    fields: NotRequired[dict[str, str | None]]
    value: NotRequired[float]
    id: NotRequired[str]
    source: NotRequired[str]
    version: NotRequired[str]
    new_label: NotRequired[bool]
    parent: NotRequired[str]


class Share(TypedDict):
    estimate: float | None
    low: float | None
    high: float | None


class Estimate(TypedDict):
    model: str
    version: str
    level: int
    method: str
    corrected: bool
    reason: str | None
    texts: int
    blank: int
    no_label: int
    labelled_in_training: int
    unmeasured: list[str]
    proportions: dict[str, Share]


class ModelSummary(TypedDict):
    name: str
    version: str
    kind: str
    task: str
    description: str
    labels: list[str]


@dataclass(frozen=True, slots=True)
class Predictions:
    """One for each text, in order, and all from one version."""

    model: str
    version: str
    predictions: "list[Prediction]"
    promise: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Receipt:
    ids: list[str]
    stored: int


@dataclass(frozen=True, slots=True)
class Options:
    """`batch_bytes` counts a request's texts or items, as JSON. A longer one goes alone."""

    batch_texts: int = 1000
    batch_bytes: int = 1_000_000
    retries: int = 5
    timeout: float = 120

    def __post_init__(self) -> None:
        if min(self.batch_texts, self.batch_bytes) < 1 or self.retries < 0:
            raise errors.InputError("A batch's size must be at least 1, and retries at least 0.")


def _encode(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError as error:
        raise errors.InputError(f"The request cannot be written as JSON: {error}.") from None


def _each(texts: str | Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts


def _batches(values: Iterable[object], options: Options) -> Iterator[orjson.Fragment]:
    """JSON lists. There is always one, so that a call with no texts still learns the version."""
    batch: list[bytes] = []
    size = 0
    for encoded in map(_encode, values):
        size += len(encoded) + 1
        if batch and (len(batch) == options.batch_texts or size > options.batch_bytes):
            yield orjson.Fragment(b"[%b]" % b",".join(batch))
            batch, size = [], len(encoded) + 1
        batch.append(encoded)
    yield orjson.Fragment(b"[%b]" % b",".join(batch))


def _error(response: httpx.Response) -> errors.ClassmarkError:
    detail = f"The server answered {response.status_code}. Check that the URL is classmark's."
    if response.headers.get("content-type") == "application/problem+json":
        detail = response.json().get("detail", detail)
    return _ERRORS.get(response.status_code, errors.ClassmarkError)(detail)


def _pause(attempt: int, asked: str) -> float:
    """At least what Retry-After asks. Chance keeps many clients from coming back together."""
    least = min(float(asked), _LONGEST_ASKED) if asked.isdecimal() else 0
    return least + min(_FIRST_PAUSE * 2.0**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1)


class Client:
    """Safe to share between threads. Every failure is a `ClassmarkError`."""

    def __init__(
        self,
        url: str = "http://localhost:8000",
        key: str | None = None,
        options: Options | None = None,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        key = (key or "").strip()
        # Otherwise httpx would repeat the header, key and all, in its error.
        if not (key.isascii() and key.isprintable()):
            raise errors.InputError("The key must be printable ASCII.")
        if not url.startswith(("http://", "https://")):
            raise errors.InputError("The URL must start with http:// or https://.")
        self._options = options or Options()
        self._http = httpx.Client(
            base_url=url,
            headers={"Content-Type": _JSON} | ({"Authorization": f"Bearer {key}"} if key else {}),
            timeout=self._options.timeout,
            transport=transport,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def predict(
        self,
        model: str,
        texts: str | Iterable[str],
        *,
        top_k: int = 3,
        target_precision: float | None = None,
    ) -> Predictions:
        return self._score("/predict", model, texts, top_k=top_k, target_precision=target_precision)

    def explain(
        self,
        model: str,
        texts: str | Iterable[str],
        label: str | None = None,
        *,
        top_k: int = 3,
        max_contributions: int = 12,
    ) -> Predictions:
        return self._score(
            "/explain", model, texts, label=label, top_k=top_k, max_contributions=max_contributions
        )

    def estimate(self, model: str, texts: Iterable[str], *, level: int = 1) -> Estimate:
        """One request: the estimates of batches do not add up to that of the whole."""
        estimate: Estimate = self._post(
            "/estimate", model=model, texts=list(_each(texts)), level=level
        )
        return estimate

    def feedback(
        self,
        model: str,
        items: Iterable[Item],
        *,
        source: str | None = None,
        version: str | None = None,
    ) -> Receipt:
        """Each batch is stored whole or not at all. Repeating a call stores nothing twice."""
        ids: list[str] = []
        stored = 0
        for batch in _batches(items, self._options):
            reply = self._post(
                "/feedback", len(ids), model=model, items=batch, source=source, version=version
            )
            ids += reply["ids"]
            stored += reply["stored"]
        return Receipt(ids, stored)

    def delete(self, model: str, id: str) -> None:
        """Erases an item of feedback."""
        # A dot is quoted too, or an id of ".." would climb the path.
        path = "/".join(quote(part, safe="").replace(".", "%2E") for part in (model, id))
        self._send("DELETE", f"/feedback/{path}")

    def models(self) -> list[ModelSummary]:
        models: list[ModelSummary] = self._send("GET", "/models")["models"]
        return models

    def _score(
        self, path: str, model: str, texts: str | Iterable[str], **fields: object
    ) -> Predictions:
        predictions: list[Prediction] = []
        for batch in _batches(_each(texts), self._options):
            reply = self._post(path, len(predictions), model=model, texts=batch, **fields)
            model = f"{reply['model']}@{reply['version']}"  # A promotion may come between batches.
            predictions += reply["predictions"]
        return Predictions(reply["model"], reply["version"], predictions, reply.get("promise"))

    def _post(self, path: str, done: int = 0, **fields: object) -> Any:
        try:
            return self._send("POST", path, _encode(fields))
        except errors.ClassmarkError as error:
            if not done:
                raise
            place = f"The first {done:,} went through. In the batch after them"
            raise type(error)(f"{place}: {error}") from error.__cause__

    def _send(self, method: str, path: str, body: bytes | None = None) -> Any:
        """Any request may be repeated: feedback is known by its id, given or derived."""
        failure: errors.ClassmarkError
        for attempt in range(self._options.retries + 1):
            asked = ""
            try:
                response = self._http.request(method, path, content=body)
            except httpx.RequestError as error:
                failure = errors.UnavailableError(f"The service did not answer: {error!r}.")
                failure.__cause__ = error
            else:
                # An earlier attempt may have erased the item, and its reply been lost.
                gone = response.status_code == 204 or (attempt and response.status_code == 404)
                if method == "DELETE" and gone:
                    return None
                if response.is_success and _JSON in response.headers.get("content-type", ""):
                    return orjson.loads(response.content)
                failure, asked = _error(response), response.headers.get("retry-after", "")
            if not isinstance(failure, errors.UnavailableError) or attempt == self._options.retries:
                break
            sleep(_pause(attempt, asked))
        raise failure
