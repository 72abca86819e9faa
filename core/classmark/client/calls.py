"""Each call's batching, retries and errors, with no I/O, so that both clients share them.

A call is a generator. It yields a `Request`, is sent its outcome, and at last returns its result.
"""

import random
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx
import orjson

from classmark import errors
from classmark.client.shapes import Estimate, Item, ModelSummary, Predictions, Receipt
from classmark.interop.columns import as_column, as_python, as_text_list
from classmark.interop.results import PredictionList
from classmark.sheets.cells import as_text

_FIRST_PAUSE_SECONDS = 0.25
_MAX_PAUSE_SECONDS = 8
_MAX_RETRY_AFTER_SECONDS = 60
_JSON = "application/json"
_LABEL_FIELDS = ("label", "labels", "uses", "parent")
_TRANSIENT = {408, 429, 502, 503, 504}
_ERRORS: Mapping[int, type[errors.ClassmarkError]] = {
    400: errors.InputError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    413: errors.LimitError,
    422: errors.InputError,
    **dict.fromkeys(_TRANSIENT, errors.UnavailableError),
}


class Request(NamedTuple):
    method: str
    path: str
    body: bytes | None
    pause: float  # Seconds to wait before sending it.


T = TypeVar("T")
Outcome = httpx.Response | httpx.RequestError
Call = Generator[Request, Outcome, T]


@dataclass(frozen=True, slots=True)
class Options:
    """Batch sizes and retries. `batch_bytes` counts JSON, and a longer text is sent alone."""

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


def _batches(values: Iterable[object], options: Options) -> Iterator[orjson.Fragment]:
    """Splits values into JSON lists. No values give one list, so the version is still learnt."""
    batch: list[bytes] = []
    size = 0
    for encoded in map(_encode, values):
        size += len(encoded) + 1
        if batch and (len(batch) == options.batch_texts or size > options.batch_bytes):
            yield orjson.Fragment(b"[%b]" % b",".join(batch))
            batch, size = [], len(encoded) + 1
        batch.append(encoded)
    yield orjson.Fragment(b"[%b]" % b",".join(batch))


def _as_label(value: Any) -> Any:
    """Spells a number or a boolean, or each in a list, as training spells such a label."""
    if isinstance(value := as_python(value), list):
        return list(map(_as_label, value))
    return as_text(value) if isinstance(value, int | float) else value


def _spelt(item: Any) -> Any:
    """Returns an item of feedback with its labels as strings. The service checks the rest."""
    if not isinstance(item, dict):
        return item
    return item | {name: _as_label(item[name]) for name in _LABEL_FIELDS if name in item}


def _error(response: httpx.Response) -> errors.ClassmarkError:
    detail = f"The server answered {response.status_code}. Check that the URL is classmark's."
    if response.headers.get("content-type") == "application/problem+json":
        detail = response.json().get("detail", detail)
    return _ERRORS.get(response.status_code, errors.ClassmarkError)(detail)


def _pause(attempt: int, asked: str) -> float:
    """Seconds to wait: Retry-After, plus a backoff whose jitter spreads clients out."""
    least = min(float(asked), _MAX_RETRY_AFTER_SECONDS) if asked.isdecimal() else 0
    backoff = min(_FIRST_PAUSE_SECONDS * 2.0**attempt, _MAX_PAUSE_SECONDS)
    return least + backoff * random.uniform(0.5, 1)


def http_settings(url: str, key: str | None, options: Options) -> dict[str, Any]:
    """The arguments of either httpx client."""
    key = (key or "").strip()
    # Otherwise httpx would repeat the header, key and all, in its error.
    if not (key.isascii() and key.isprintable()):
        raise errors.InputError("The key must be printable ASCII.")
    if not url.startswith(("http://", "https://")):
        raise errors.InputError("The URL must start with http:// or https://.")
    headers = {"Content-Type": _JSON} | ({"Authorization": f"Bearer {key}"} if key else {})
    return {"base_url": url, "headers": headers, "timeout": options.timeout}


def predict(
    options: Options,
    /,
    model: str,
    texts: str | Iterable[str],
    *,
    top_k: int = 3,
    target_precision: float | None = None,
    target_recall: Mapping[str, float] | None = None,
) -> Call[Predictions]:
    """Labels any number of texts."""
    targets: dict[str, object] = {"target_precision": target_precision}
    if target_recall:
        targets["target_recall"] = {_as_label(label): x for label, x in target_recall.items()}
    return _score(options, "/predict", model, texts, top_k=top_k, **targets)


def explain(
    options: Options,
    /,
    model: str,
    texts: str | Iterable[str],
    label: str | int | None = None,
    *,
    top_k: int = 3,
    max_contributions: int = 12,
) -> Call[Predictions]:
    """As `predict`, with the spans that make up the score of `label`, or of the best label."""
    fields = {"label": _as_label(label), "top_k": top_k, "max_contributions": max_contributions}
    return _score(options, "/explain", model, texts, **fields)


def estimate(
    options: Options, /, model: str, texts: Iterable[str], *, level: int = 1
) -> Call[Estimate]:
    """Estimates each label's share. It is one request, because batches' estimates do not add up."""
    return _post(options, "/estimate", 0, model=model, texts=as_text_list(texts), level=level)


def feedback(
    options: Options,
    /,
    model: str,
    items: Iterable[Item],
    *,
    source: str | None = None,
    version: str | None = None,
) -> Call[Receipt]:
    """Stores feedback. A batch is stored whole or not at all, and a repeat stores nothing twice."""
    ids: list[str] = []
    stored = 0
    for batch in _batches(map(_spelt, as_column(items, "items")), options):
        reply = yield from _post(
            options, "/feedback", len(ids), model=model, items=batch, source=source, version=version
        )
        ids += reply["ids"]
        stored += reply["stored"]
    return Receipt(ids, stored)


def delete(options: Options, /, model: str, id: str) -> Call[None]:
    """Erases an item of feedback."""
    # A dot is quoted too, or an id of ".." would climb the path.
    path = "/".join(quote(part, safe="").replace(".", "%2E") for part in (model, id))
    return _send(options, "DELETE", f"/feedback/{path}")


def models(options: Options, /) -> Call[list[ModelSummary]]:
    """Lists the models that are served."""
    reply = yield from _send(options, "GET", "/models")
    return list(reply["models"])


def _score(
    options: Options, path: str, model: str, texts: str | Iterable[str], **fields: object
) -> Call[Predictions]:
    found = PredictionList()
    for batch in _batches(as_text_list(texts), options):
        reply = yield from _post(options, path, len(found), model=model, texts=batch, **fields)
        model = f"{reply['model']}@{reply['version']}"  # A promotion may come between batches.
        found += reply["predictions"]
    promises = reply.get("promise"), reply.get("recall_promises")
    return Predictions(reply["model"], reply["version"], found, *promises)


def _post(options: Options, path: str, done: int, **fields: object) -> Call[Any]:
    """Posts one batch. An error says that `done` texts or items were sent before it."""
    try:
        return (yield from _send(options, "POST", path, _encode(fields)))
    except errors.ClassmarkError as error:
        if not done:
            raise
        place = f"The first {done:,} went through. In the batch after them"
        raise type(error)(f"{place}: {error}") from error.__cause__


def _send(options: Options, method: str, path: str, body: bytes | None = None) -> Call[Any]:
    """Sends a request, with retries. A repeat is safe, because feedback is stored by its id."""
    failure: errors.ClassmarkError
    pause = 0.0
    for attempt in range(options.retries + 1):
        outcome = yield Request(method, path, body, pause)
        retry_after = ""
        if isinstance(outcome, httpx.RequestError):
            failure = errors.UnavailableError(f"The service did not answer: {outcome!r}.")
            failure.__cause__ = outcome
        else:
            # An earlier attempt may have erased the item, and its reply been lost.
            gone = outcome.status_code == 204 or (attempt and outcome.status_code == 404)
            if method == "DELETE" and gone:
                return None
            if outcome.is_success and _JSON in outcome.headers.get("content-type", ""):
                return orjson.loads(outcome.content)
            failure = _error(outcome)
            retry_after = outcome.headers.get("retry-after", "")
        if not isinstance(failure, errors.UnavailableError):
            break
        pause = _pause(attempt, retry_after)
    raise failure
