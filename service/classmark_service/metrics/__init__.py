"""Prometheus metrics. No label takes its value from a request, so the series are bounded."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.utils import floatToGoString

from classmark.model import Model
from classmark_service.metrics import meters
from classmark_service.metrics.shared_counters import (
    Cells,
    CounterFolder,
    SeriesKey,
    SharedCounters,
    Total,
)
from classmark_service.settings import WORKERS_FOLDER

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_CONFIDENCES = [tenth / meters.TENTHS for tenth in range(1, meters.TENTHS + 1)]
_FAMILIES = {
    "requests": ("counter", "Requests answered."),
    "request_duration_seconds": ("histogram", "Time from a request's headers to its reply."),
    "short_cuts": ("counter", "Requests answered by the short cut past ASGI."),
    "shed": ("counter", "Requests refused because of load."),
    "predictions": ("counter", "Texts scored for callers."),
    "batch_size": ("histogram", "Texts in a request."),
    "predicted_labels": ("counter", "Predictions, by top-level label."),
    "training_share": ("gauge", "A top-level label's share of the training rows."),
    "confidence": ("histogram", "The probability of each answer: 0 where there is no label."),
    "reviews": ("counter", "Answers that go to review when no target is given."),
    "unfamiliar": ("counter", "Texts unlike those that the model learnt from."),
    "unlabelled": ("counter", "Texts that got no label."),
    "words": ("counter", "Words in the texts."),
    "unknown_words": ("counter", "Words that the model does not know."),
    "feedback": ("counter", "Labelled items stored."),
    "feedback_comparisons": ("counter", "Labelled items scored."),
    "feedback_agreements": ("counter", "Items whose label was predicted."),
    "shadow_comparisons": ("counter", "Texts scored by a shadow too."),
    "shadow_disagreements": ("counter", "Texts given another label."),
    "comparisons_dropped": ("counter", "Texts not compared, because of load."),
    "version_loaded": ("gauge", "Workers that have a version loaded."),
    "load_failures": ("counter", "Attempts to load a version that failed."),
    "workers": ("gauge", "Workers alive."),
    "registry_up": ("gauge", "Whether the last poll could read the registry."),
    "last_retraining_timestamp_seconds": ("gauge", "When a retraining last ran to its end."),
}
_VERSION_CELLS = {
    "predictions": meters.TEXTS,
    "reviews": meters.REVIEWS,
    "unlabelled": meters.NO_LABEL,
    "unfamiliar": meters.UNFAMILIAR,
    "words": meters.ALL_WORDS,
    "unknown_words": meters.UNKNOWN_WORDS,
    "feedback_comparisons": meters.COMPARED,
    "feedback_agreements": meters.AGREED,
}

Labels = dict[str, str]
Sample = tuple[str, str, Labels, float]  # Its family, suffix, labels and value.


def _histogram(
    family: str, labels: Labels, bounds: Sequence[float], buckets: Cells, total: float
) -> Iterator[Sample]:
    counts = buckets.cumsum().tolist()
    for at, bound in enumerate([*bounds, float("inf")]):
        edge = floatToGoString(bound)  # type: ignore[no-untyped-call]
        yield family, "_bucket", {**labels, "le": edge}, counts[min(at, len(counts) - 1)]
    yield family, "_count", labels, counts[-1]
    yield family, "_sum", labels, total


def _version_samples(total: Total) -> Iterator[Sample]:
    _, labels, shares = total.key
    cells = total.cells
    yield "version_loaded", "", labels, total.holders
    for family, cell in _VERSION_CELLS.items():
        yield family, "_total", labels, cells[cell]
    sizes = cells[meters.SIZE : meters.CONFIDENCE]
    yield from _histogram("batch_size", labels, meters.SIZES, sizes[:-1], sizes[-1])
    tenths = cells[meters.CONFIDENCE : meters.LABELS]
    yield from _histogram("confidence", labels, _CONFIDENCES, tenths[:-1], tenths[-1])
    for cell, (label, share) in enumerate((shares or {}).items(), meters.LABELS):
        yield "predicted_labels", "_total", {**labels, "label": label}, cells[cell]
        if any((shares or {}).values()):
            yield "training_share", "", {**labels, "label": label}, share


def _samples(total: Total) -> Iterator[Sample]:
    kind, labels, _ = total.key
    cells = total.cells
    if kind == "version":
        yield from _version_samples(total)
    elif kind == "shadow":
        yield "shadow_comparisons", "_total", labels, cells[0]
        yield "shadow_disagreements", "_total", labels, cells[1]
    elif kind == "workers":
        yield kind, "", labels, total.holders
    elif kind == "requests":
        yield kind, "_total", labels, cells[:-1].sum()
        route = {"route": labels["route"]}
        yield from _histogram("request_duration_seconds", route, _SECONDS, cells[:-1], cells[-1])
    else:
        yield kind, "_total", labels, cells[0]


class Metrics:
    def __init__(self) -> None:
        # Every worker reads the same registry, so the one that is scraped speaks for all.
        self.registry_up = False
        self.retrained: Mapping[str, float] = {}
        folder = os.environ.get(WORKERS_FOLDER)
        self._folder = CounterFolder(folder)
        self._registry = CollectorRegistry()
        self._held: dict[tuple[str, ...], SharedCounters] = {}
        self._requests: dict[tuple[str, int], memoryview] = {}
        self._registry.register(self)
        if not folder:
            ProcessCollector(registry=self._registry)
        self._counters("workers", 1)
        self.add("shed", 0)
        self.short_cuts = self._counters("short_cuts", 1).cells.data  # For the event loop only.

    def meter(self, model: Model) -> meters.Meter:
        # A series that starts at 0 shows its first increase.
        for family in ("feedback", "load_failures"):
            self.add(family, 0, model=model.name)
        return meters.Meter(model, self._folder)

    def request(self, route: str, status: int, seconds: float) -> None:
        """Counts a request. Call it from the event loop only."""
        cells = self._requests.get((route, status))
        if cells is None:
            counters = self._counters(
                "requests", len(_SECONDS) + 2, route=route, status=str(status)
            )
            cells = self._requests[route, status] = counters.cells.data
        cells[bisect_left(_SECONDS, seconds)] += 1
        cells[-1] += seconds  # type: ignore[call-overload]

    def add(self, family: str, amount: int, /, **labels: str) -> None:
        """Adds to a counter that belongs to no version, from any thread."""
        counters = self._counters(family, 1, **labels)
        with counters.lock:
            counters.cells[0] += amount

    def scrape(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> list[Metric]:
        samples = [sample for total in self._folder.totals() for sample in _samples(total)]
        samples.append(("registry_up", "", {}, self.registry_up))
        for name, time in self.retrained.items():
            samples.append(("last_retraining_timestamp_seconds", "", {"model": name}, time))
        sums: dict[tuple[str, str, tuple[tuple[str, str], ...]], float] = defaultdict(float)
        for family, suffix, labels, value in samples:
            sums[family, suffix, tuple(labels.items())] += value
        families = {
            family: Metric(f"classmark_{family}", meaning, kind)
            for family, (kind, meaning) in _FAMILIES.items()
        }
        for (family, suffix, pairs), value in sums.items():
            families[family].add_sample(f"classmark_{family}{suffix}", dict(pairs), value)
        return list(families.values())

    def _counters(self, kind: str, size: int, /, **labels: str) -> SharedCounters:
        key = (kind, *labels.values())
        return self._held.get(key) or self._held.setdefault(
            key, self._folder.open(SeriesKey(kind, labels), size)
        )
