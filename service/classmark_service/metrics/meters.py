"""Counts what one version predicts, with one compiled call for a batch."""

from typing import Any

import numpy as np

from classmark.kernels import review
from classmark.kernels.bundle import bundle
from classmark.kernels.compiler import UncheckedCall, kernel, step
from classmark.kernels.tallies import EVIDENCE, UNKNOWN, WORDS, all_known
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.model import Model
from classmark_service.metrics.shared_counters import CounterFolder, SeriesKey, SharedCounters

SIZES = (1, 4, 16, 64, 256, 1024, 4096)
TENTHS = 10
# The cells of a version's counters. A histogram has its buckets, then its sum.
TEXTS, REVIEWS, NO_LABEL, UNFAMILIAR, ALL_WORDS, UNKNOWN_WORDS, COMPARED, AGREED, SIZE = range(9)
CONFIDENCE = SIZE + len(SIZES) + 2
LABELS = CONFIDENCE + TENTHS + 1

_MAX_LABELS = 100
_OTHER = "(other)"
_MASK, _CELL = range(2)


@step
def _add_size(cells: Any, texts: int) -> None:
    bucket = 0
    while bucket < len(SIZES) and texts > SIZES[bucket]:
        bucket += 1
    cells[SIZE + bucket] += 1
    cells[CONFIDENCE - 1] += texts


@step
def _add_text(cells: Any, tally: Any, sure: float, verdict: int) -> None:
    cells[ALL_WORDS] += tally[WORDS]
    cells[UNKNOWN_WORDS] += tally[UNKNOWN]
    cells[NO_LABEL] += tally[EVIDENCE] == 0
    cells[UNFAMILIAR] += verdict == review.UNFAMILIAR
    cells[REVIEWS] += verdict != review.DECIDED
    cells[CONFIDENCE + min(max(int(np.ceil(sure * TENTHS)) - 1, 0), TENTHS - 1)] += 1
    cells[LABELS - 1] += sure


@step
def _best(bits: Any, text: int, table: Any) -> int:
    """Returns the most probable leaf, or the first of a tie.

    Floats of one sign are ordered as their bits are, and these loops over integers are vectorised.
    """
    nodes = bits.shape[1]
    most, first = np.int32(0), np.int32(nodes - 1)
    for node in range(nodes):
        most = max(most, np.int32(bits[text, node] & table[_MASK, node]))
    for node in range(nodes):
        found = np.int32(bits[text, node] & table[_MASK, node]) == most
        first = min(first, np.int32(node) if found else np.int32(nodes - 1))
    return int(first)


@kernel
def add(scores: Any, chosen: Any, version: Any, size: int) -> None:
    """Counts a batch. `chosen` is None, or a multi-label model's texts x labels."""
    (probabilities, tallies), (table, paths, rule, cells) = scores, version.contents
    bits = probabilities.view(np.int32)
    cells[TEXTS] += len(tallies)
    if size >= 0:
        _add_size(cells, size)
    for text, row in enumerate(probabilities):
        tally, best, sure = tallies[text], _best(bits, text, table), 0.0
        if tally[EVIDENCE] > 0:
            sure = review.confidence(row, tally, best)
            if chosen is None:
                cells[table[_CELL, best]] += 1
            else:
                for node in range(len(row)):
                    cells[table[_CELL, node]] += chosen[text, node]
        _add_text(cells, tally, sure, review.judge(row, tally, best, paths, rule)[1])


def _top_rows(labels: LabelSet) -> tuple[dict[str, int], list[str]]:
    """The training rows of each top-level series, and the series of each node."""
    rows = np.array([label.rows for label in labels.nodes if label.parent is None])
    common = set(np.argsort(-rows, kind="stable")[:_MAX_LABELS].tolist())
    series = [labels.ids[path[0]] if path[0] in common else _OTHER for path in labels.paths]
    totals = dict.fromkeys(series, 0)
    for node, count in enumerate(rows.tolist()):  # The top level comes first.
        totals[series[node]] += count
    return totals, series


class Meter:
    """Counts a version's predictions, from any thread. The version is loaded while it lives."""

    def __init__(self, model: Model, folder: CounterFolder) -> None:
        rows, series = _top_rows(model.label_set)
        total = sum(rows.values()) or 1
        self._labels = {"model": model.name, "version": model.version}
        self._folder = folder
        key = SeriesKey("version", self._labels, {name: n / total for name, n in rows.items()})
        self._counters = folder.open(key, LABELS + len(rows))
        self._shadow: tuple[str, SharedCounters] | None = None
        cells = {name: LABELS + at for at, name in enumerate(rows)}
        table = np.zeros((2, len(series)), np.int32)
        table[_MASK, model.label_set.leaves] = -1
        table[_CELL] = [cells[name] for name in series]
        rule = np.frombuffer(model.usual_rule.packed)
        self._version = bundle((table, model.label_set.path_table, rule, self._counters.cells))
        self._choose = model.kind.chosen
        self._add = UncheckedCall(add)
        self.add(Scores(np.zeros((0, len(series)), np.float32), all_known([])))

    def add(self, scores: Scores, size: int = -1) -> None:
        """Counts a batch. `size` is its request's number of texts, given with one slice only."""
        counters = self._counters
        chosen = self._choose(scores) if self._choose else None
        with counters.lock:
            self._add.call(scores, chosen, self._version, size)

    def count(self, texts: int) -> None:
        """Counts texts that were scored, but not labelled one by one."""
        with self._counters.lock:
            self._counters.cells[TEXTS] += texts

    def agreement(self, items: int, agreed: int) -> None:
        with self._counters.lock:
            self._counters.cells[[COMPARED, AGREED]] += items, agreed

    def shadowed(self, shadow: str, texts: int, differed: int) -> None:
        """Counts a comparison with a shadow. Call it from one thread only."""
        if not self._shadow or self._shadow[0] != shadow:
            key = SeriesKey("shadow", {**self._labels, "shadow": shadow})
            self._shadow = shadow, self._folder.open(key, 2)
        self._shadow[1].cells += texts, differed
