"""Prometheus metrics. No label takes its value from a request, so the series are bounded."""

import os
from collections.abc import Callable
from functools import cache

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
Record = Callable[[float], None]


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        own: CollectorRegistry | None = None
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        else:
            own = self._registry
            ProcessCollector(registry=own)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"classmark_{name}", meaning, labels, registry=own)

        version, pair = ("model", "version"), ("model", "version", "shadow")
        self._predictions = counter("predictions", "Texts scored for callers.", *version)
        self._requests = counter("requests", "Requests answered.", "route", "status")
        self._feedback = counter("feedback", "Labelled items stored.", "model")
        self._checked = counter("feedback_comparisons", "Labelled items scored.", *version)
        self._agreed = counter("feedback_agreements", "Items whose label was predicted.", *version)
        self._shadowed = counter("shadow_comparisons", "Texts scored by a shadow too.", *pair)
        self._differed = counter("shadow_disagreements", "Texts given another label.", *pair)
        self._dropped = counter(
            "comparisons_dropped", "Texts not compared, because of load.", "model", "kind"
        )
        self._seconds = Histogram(
            "classmark_request_duration_seconds",
            "Time from a request's headers to its reply.",
            ["route"],
            buckets=_SECONDS,
            registry=own,
        )
        # Finding a series by its labels costs more than adding to it.
        self._series = cache(self._find_series)

    def predictions(self, model: str, version: str) -> Record:
        """What counts the texts that a version scores."""
        return self._predictions.labels(model, version).inc

    def request(self, route: str, status: int, seconds: float) -> None:
        count, observe = self._series(route, status)
        count(1)
        observe(seconds)

    def feedback(self, model: str, items: int) -> None:
        self._feedback.labels(model).inc(items)

    def agreement(self, series: tuple[str, str], items: int, agreed: int) -> None:
        self._agreed.labels(*series).inc(agreed)
        self._checked.labels(*series).inc(items)

    def shadowed(self, series: tuple[str, str, str], texts: int, differed: int) -> None:
        self._differed.labels(*series).inc(differed)
        self._shadowed.labels(*series).inc(texts)

    def dropped(self, model: str, kind: str, texts: int) -> None:
        self._dropped.labels(model, kind).inc(texts)

    def scrape(self) -> bytes:
        return generate_latest(self._registry)

    def _find_series(self, route: str, status: int) -> tuple[Record, Record]:
        return self._requests.labels(route, status).inc, self._seconds.labels(route).observe
