"""The one predict call behind every route, and how large batches are cut up for it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import orjson

from classmark.encoder import Vectors
from classmark.kinds.base import Scores
from classmark.model import Options
from classmark_service.schemas import PredictRequest
from classmark_service.serving import encoder_batching
from classmark_service.serving.background_scoring import Comparisons
from classmark_service.serving.catalogue import Catalogue
from classmark_service.serving.served import Served

# The event loop takes up to this many characters, and small objects in the reply. A thread's
# slice may have more characters, since the kernels run without the GIL.
_CHARACTERS = 1 << 15
_OBJECTS = 1 << 13


def predict(
    served: Served, texts: list[str], options: Options, size: int, vectors: Vectors | None = None
) -> memoryview:
    """A JSON list with a prediction for each text. `size` is as in `Meter.add`."""
    replies, scores = served.model.answer(texts, options, vectors)
    served.meter.add(scores, size)
    return replies


def _slice_size(served: Served, options: Options) -> int:
    """The most texts in a slice."""
    labels = len(served.model.labels)
    spans = options.max_contributions if options.explain else 0
    return _OBJECTS // (4 + min(options.top_k, labels) + spans + labels // 64) or 1


def _is_small(served: Served, texts: list[str], options: Options) -> bool:
    """Whether the event loop may do the work itself."""
    if served.model.encoder or sum(map(len, texts)) > _CHARACTERS:
        return False
    return len(texts) == 1 or len(texts) <= _slice_size(served, options)


def _opening(served: Served, options: Options) -> bytes:
    if options.target_precision is None:
        return served.opening
    promise = orjson.dumps(served.model.promise(options.target_precision))
    return served.opening.replace(b'"predictions":', b'"promise":%b,"predictions":' % promise)


def _small_reply(served: Served, texts: list[str], options: Options) -> bytes | None:
    if not _is_small(served, texts, options):
        return None
    return b"".join((_opening(served, options), predict(served, texts, options, len(texts)), b"}"))


def slices(texts: list[str], size: int) -> Iterator[list[str]]:
    first = characters = 0
    for at, text in enumerate(texts):
        characters += len(text)
        if at > first and (at - first == size or characters > 8 * _CHARACTERS):
            yield texts[first:at]
            first, characters = at, len(text)
    yield texts[first:]


@dataclass(frozen=True, slots=True)
class Predictor:
    catalogue: Catalogue
    comparisons: Comparisons
    pool: Executor
    batcher: encoder_batching.Batcher

    async def score(self, reference: str, texts: list[str]) -> tuple[Served, Scores]:
        """As `reply`, for protocols that write their own: the version, and its scores."""
        parts: list[Scores] = []
        served = await self.catalogue.get(reference)
        served = self._on_trial(reference, served, texts)

        def finish(some: list[str], vectors: Vectors | None = None) -> memoryview:
            scores = served.model.kind_for(some, vectors).score(some)
            served.meter.add(scores, -1 if parts else len(texts))
            parts.append(scores)
            return memoryview(b"")

        encoder = served.model.encoder
        if encoder and encoder_batching.is_small(texts):
            await self.batcher.share(encoder, texts, partial(finish, texts))
        elif _is_small(served, texts, Options()):
            finish(texts)
        else:
            size = _slice_size(served, Options())
            for some in slices(texts, min(size, encoder_batching.TEXTS) if encoder else size):
                await self._apart(served, some, partial(finish, some))
        return served, Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def _on_trial(self, reference: str, served: Served, texts: list[str]) -> Served:
        """Trials are listed by name, so a request that names a version meets neither."""
        rollouts = self.catalogue.rollouts
        if (canary := rollouts.canaries.get(reference)) and texts and canary.takes(texts[0]):
            served = canary.served
        if shadow := rollouts.shadows.get(reference):
            self.comparisons.shadow(served, shadow.model, texts)
        return served

    async def _apart(
        self, served: Served, texts: list[str], finish: Callable[..., memoryview]
    ) -> memoryview:
        if encoder := served.model.encoder:
            return await self.batcher.apart(encoder, texts, finish)
        return await asyncio.wrap_future(self.pool.submit(finish))

    def at_once(self, request: PredictRequest) -> bytes | None:
        """The reply to a small request for a model in production, unless that is on trial."""
        served, rollouts = self.catalogue.production.get(request.model), self.catalogue.rollouts
        if not served or request.model in rollouts.canaries or request.model in rollouts.shadows:
            return None
        return _small_reply(served, request.batch(), request.options())

    async def reply(self, request: PredictRequest) -> bytes | AsyncIterator[bytes]:
        """A small request's reply, or a large one's, in parts. Encoders run off the event loop."""
        served = await self.catalogue.get(request.model)
        texts, options = request.batch(), request.options()
        served = self._on_trial(request.model, served, texts)
        if reply := _small_reply(served, texts, options):
            return reply
        if options.label is not None:
            served.model.label_set.node(options.label)  # Refused before any part is sent.
        opening, size = _opening(served, options), _slice_size(served, options)
        if encoder := served.model.encoder:
            if encoder_batching.is_small(texts):
                finish = partial(predict, served, texts, options, len(texts))
                replies = await self.batcher.share(encoder, texts, finish)
                return b"".join((opening, replies, b"}"))
            size = min(size, encoder_batching.TEXTS)
        return self._parts(served, texts, size, options, opening)

    async def _parts(
        self, served: Served, texts: list[str], size: int, options: Options, opening: bytes
    ) -> AsyncIterator[bytes]:
        """Each slice queues for the pool afresh, so large requests take turns."""
        before = opening + b"["
        for at, some in enumerate(slices(texts, size)):
            finish = partial(predict, served, some, options, -1 if at else len(texts))
            encoded = await self._apart(served, some, finish)
            yield before + encoded[1:-1]
            before = b","
        yield b"]}"
