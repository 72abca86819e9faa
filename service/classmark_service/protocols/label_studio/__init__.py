"""A Label Studio ML backend for each model."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from classmark.errors import ClassmarkError, UnavailableError
from classmark.kinds.base import Scores
from classmark.model import Model
from classmark_service.http.access import requires
from classmark_service.http.route_lookup import Route
from classmark_service.protocols.base import LenientBody, as_json, classifier
from classmark_service.protocols.label_studio.events import ACTIONS, Action, Event, Task, apply
from classmark_service.protocols.label_studio.form import Form, read_form
from classmark_service.protocols.label_studio.labels import check_form
from classmark_service.protocols.label_studio.ordered_queue import OrderedQueue
from classmark_service.schemas.parsing import SMALL_BODY, Schema, parse
from classmark_service.service import Service

# Label Studio waits a second for its webhook, and never sends an event again. So the work
# outlasts the request. Other senders may wait longer.
_ANSWER_SECONDS = 10
_RETRY_SECONDS = 1
_GIVE_UP_SECONDS = 600
_STOP_SECONDS = 5
_MAX_WAITING_BYTES = 64 << 20
# A task comes with its dates, annotations and predictions: far more JSON values than a text.
_TEXTS_PER_TASK = 16

log = logging.getLogger(__name__)


class Setup(LenientBody):
    """A request to check a project's form. The user's token comes with it, and is never read."""

    label_config: str = Field(alias="schema")


class Tasks(LenientBody):
    label_config: str
    tasks: list[Task] = Field(fail_fast=True)


async def _parse(service: Service, body: bytearray, schema: type[Schema]) -> Schema:
    settings = service.settings
    if len(body) > SMALL_BODY:  # Only a large body's values are counted.
        settings = settings.model_copy(update={"max_texts": settings.max_texts * _TEXTS_PER_TASK})
    return await service.threads.run_if_large(len(body), parse, body, schema, settings)


def _version(model: Model) -> dict[str, str]:
    return {"model_version": f"{model.name}@{model.version}"}


def _chosen(model: Model, scores: Scores) -> list[list[int]]:
    """Returns the labels that each text gets, as nodes, most probable first."""
    if model.kind.chosen:
        return scores.ranked(model.kind.chosen(scores))
    best = model.replies.decide(scores).nodes.tolist()
    return [[node] if known else [] for node, known in zip(best, scores.known, strict=True)]


def _encode(model: Model, scores: Scores, form: Form) -> Response:
    """Fills in each control with the predicted label, or the nearest one above it that it has."""
    results: list[dict[str, Any]] = []
    version = _version(model)
    probability = scores.probabilities.item
    for text, chosen in enumerate(_chosen(model, scores)):
        paths = [model.label_set.paths[node] for node in chosen]
        result = []
        shown: set[int] = set()
        for control in form.controls:
            offered = ([node for node in path if node in control.choices] for path in paths)
            nodes = [path[-1] for path in offered if path][: None if control.multiple else 1]
            if nodes:
                result.append(control.result(nodes))
                shown.update(nodes)
        score = round(min([probability(text, node) for node in shown], default=0), 6)
        results.append({"result": result, "score": score, **version})
    return as_json({"results": results})


def _logged(error: ClassmarkError) -> ClassmarkError:
    """Logs why an event was refused, since Label Studio shows nobody the reply."""
    log.error("A Label Studio event was not stored: %s", error)
    return error


class Webhook:
    """Applies events in order of arrival. Only a committed event gets 200."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._queue = OrderedQueue("label-studio")
        self._waiting = 0
        self._unfinished: set[asyncio.Task[ClassmarkError | None]] = set()

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        yield
        if self._unfinished:
            _, lost = await asyncio.wait(self._unfinished, timeout=_STOP_SECONDS)
            if lost:
                log.error("Stopping with %d Label Studio events not stored.", len(lost))

    async def take(self, reference: str, request: Request) -> Response:
        """Replies after the commit. The work goes on if the caller leaves, or is told 503."""
        try:
            body = await self._service.body(request)
            if self._waiting > _MAX_WAITING_BYTES:
                raise UnavailableError("Too many events are waiting for the feedback database.")
        except ClassmarkError as error:
            raise _logged(error) from None
        self._waiting += len(body)
        work = asyncio.create_task(self._attempt(reference, body))
        self._unfinished.add(work)
        work.add_done_callback(self._unfinished.discard)
        if not (await asyncio.wait([work], timeout=_ANSWER_SECONDS))[0]:
            log.warning("A Label Studio event is still waiting to be stored.")
            raise UnavailableError("The event is not stored yet. It is safe to send it again.")
        if refusal := work.result():
            raise refusal
        return as_json({"status": "ok"})

    async def _attempt(self, reference: str, body: bytearray) -> ClassmarkError | None:
        deadline = monotonic() + _GIVE_UP_SECONDS
        try:
            async with self._queue.turn():
                if (await _parse(self._service, body, Action)).action in ACTIONS:
                    await self._persist(
                        await _parse(self._service, body, Event), reference, deadline
                    )
        except ClassmarkError as error:
            return _logged(error)
        finally:
            self._waiting -= len(body)
        return None

    async def _persist(self, event: Event, reference: str, deadline: float) -> None:
        while True:
            try:
                return await apply(event, reference, self._service)
            except UnavailableError:
                if monotonic() > deadline:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)


def routes(service: Service) -> APIRouter:
    """Builds the backend's routes. Only Label Studio calls them, so OpenAPI leaves them out."""
    events = Webhook(service)
    run = service.threads.run_if_large
    router = APIRouter(
        prefix="/{model}", route_class=Route, include_in_schema=False, lifespan=events.lifespan
    )

    @router.get("/health")
    @requires("predict")
    async def health(model: str) -> Response:
        return as_json({"status": "UP", **_version(await classifier(service, model))})

    @router.post("/setup")
    @requires("predict")
    async def setup(model: str, request: Request) -> Response:
        body = await service.body(request)
        asked = await _parse(service, body, Setup)
        loaded = await classifier(service, model)
        form = await run(len(body), read_form, asked.label_config, loaded.label_set)
        check_form(form, loaded)
        return as_json(_version(loaded))

    @router.post("/predict")
    @requires("predict")
    async def predict(model: str, request: Request) -> Response:
        body = await service.body(request)
        asked = await _parse(service, body, Tasks)
        loaded = await classifier(service, model)
        form = await run(len(body), read_form, asked.label_config, loaded.label_set)
        # The form's nodes belong to this version.
        reference = f"{loaded.name}@{loaded.version}"
        _, scores = await service.score(reference, [form.text(t.data) for t in asked.tasks])
        return await run(len(body), _encode, loaded, scores, form)

    @router.post("/webhook")
    @requires("feedback")
    async def webhook(model: str, request: Request) -> Response:
        return await events.take(model, request)

    return router
