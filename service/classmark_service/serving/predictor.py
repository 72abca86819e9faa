"""The one predict call behind every route, and how large batches are cut up for it."""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import orjson

from classmark.kinds.base import Scores
from classmark.model import Options
from classmark.review import NO_TARGETS
from classmark_service.schemas import PredictRequest
from classmark_service.serving.background_scoring import Comparisons
from classmark_service.serving.catalogue import Catalogue
from classmark_service.serving.encoder_threads import MAX_TEXTS, EncoderThreads, is_small
from classmark_service.serving.served import Served
from classmark_service.serving.threads import Threads

# The event loop takes up to this many characters, and small objects in the reply. A thread's
# slice may have more characters, since the kernels run without the GIL.
_CHARACTERS = 1 << 15
_OBJECTS = 1 << 13

Result = TypeVar("Result")


def _predict(served: Served, options: Options, texts: list[str], size: int) -> memoryview:
    """Returns a JSON list with a prediction for each text. `size` is as in `Meter.add`."""
    replies, scores = served.model.answer(texts, options)
    served.meter.add(scores, size)
    return replies


def _score(served: Served, texts: list[str], size: int) -> Scores:
    scores = served.model.kind.score(texts)
    served.meter.add(scores, size)
    return scores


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
    if (targets := options.targets) == NO_TARGETS:
        return served.opening
    fields: dict[str, object] = {}
    if targets.precision is not None:
        fields["promise"] = served.model.promise(targets.precision)
    if targets.recall:
        fields["recall_promises"] = served.model.promises.recalls(targets)
    return served.opening.replace(
        b'"predictions":', orjson.dumps(fields)[1:-1] + b',"predictions":'
    )


def _small_reply(served: Served, texts: list[str], options: Options) -> bytes | None:
    if not _is_small(served, texts, options):
        return None
    return b"".join((_opening(served, options), _predict(served, options, texts, len(texts)), b"}"))


def _slices(texts: list[str], size: int) -> Iterator[list[str]]:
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
    threads: Threads
    encoder_threads: EncoderThreads

    async def in_slices(
        self, served: Served, texts: list[str], size: int, work: Callable[..., Result]
    ) -> AsyncIterator[Result]:
        """Yields `work(texts, batch size)` for each slice, run off the event loop.

        Each slice queues for a thread afresh, so large requests take turns. Only the first is told
        the size of the batch, and the others get -1.
        """
        threads = self.threads
        if served.model.encoder:
            threads = self.encoder_threads.for_request(texts)
            size = min(size, MAX_TEXTS)
        for at, some in enumerate(_slices(texts, size)):
            yield await threads.run(work, some, -1 if at else len(texts))

    async def score(self, reference: str, texts: list[str]) -> tuple[Served, Scores]:
        """Returns the version and its scores, for protocols that write their own replies."""
        served = self._apply_rollouts(reference, await self.catalogue.get(reference), texts)
        if _is_small(served, texts, Options()):
            return served, _score(served, texts, len(texts))
        size = _slice_size(served, Options())
        parts = [s async for s in self.in_slices(served, texts, size, partial(_score, served))]
        return served, Scores.joined(parts)

    def _apply_rollouts(self, reference: str, served: Served, texts: list[str]) -> Served:
        """Applies the canary and the shadow. A request for an explicit version skips both."""
        rollouts = self.catalogue.rollouts
        if (canary := rollouts.canaries.get(reference)) and texts and canary.serves_text(texts[0]):
            served = canary.served
        if shadow := rollouts.shadows.get(reference):
            self.comparisons.shadow(served, shadow.model, texts)
        return served

    def at_once(self, request: PredictRequest) -> bytes | None:
        """Answers a small request for a production model that has no canary or shadow."""
        served = self.catalogue.production.get(request.model)
        rollouts = self.catalogue.rollouts
        if not served or request.model in rollouts.canaries or request.model in rollouts.shadows:
            return None
        return _small_reply(served, request.batch(), request.options())

    async def reply(self, request: PredictRequest) -> bytes | AsyncIterator[bytes]:
        """Returns a small request's reply whole, and a large one's in parts."""
        served = await self.catalogue.get(request.model)
        texts = request.batch()
        options = request.options()
        served = self._apply_rollouts(request.model, served, texts)
        if reply := _small_reply(served, texts, options):
            return reply
        if options.label is not None:
            served.model.label_set.node(options.label)  # Refused before any part is sent.
        work = partial(_predict, served, options)
        lists = self.in_slices(served, texts, _slice_size(served, options), work)
        parts = _join_lists(_opening(served, options), lists)
        if served.model.encoder and is_small(texts):
            return b"".join([part async for part in parts])
        return parts


async def _join_lists(opening: bytes, lists: AsyncIterator[memoryview]) -> AsyncIterator[bytes]:
    before = opening + b"["
    async for encoded in lists:
        yield before + encoded[1:-1]
        before = b","
    yield b"]}"
