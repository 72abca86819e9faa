"""Chooses the unlabelled texts that are most useful to label (active learning).

It prefers a text that resembles many uncertain texts and is unlike those already labelled. This is
greedy facility location: a pick gains each neighbour's uncertainty, times how much nearer the pick
is to it than any labelled or picked text. With no labels, the picks spread over the corpus.
"""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from classmark.kinds.base import lead
from classmark.labels import Label
from classmark.texts import plain
from classmark_training.data.dataset import Dataset, assemble
from classmark_training.data.rows import Row
from classmark_training.numerics.linalg import leading_directions, unit
from classmark_training.numerics.neighbours import nearest
from classmark_training.options import TrainOptions
from classmark_training.teachers.distillation import from_the_top, lesson_for
from classmark_training.teachers.embedding import Embedder
from classmark_training.teachers.neighbour_graph import build_graph
from classmark_training.teachers.ridge import kernel_ridge
from classmark_training.teachers.views import Views

_DIMENSIONS = 96
_NEIGHBOURS = 100
_COSINE_POWER = 3


@dataclass(frozen=True)
class Pick:
    """A row to label: its position, why it was picked, and the guessed label and its name."""

    index: int
    reason: str
    guess: str | None = None
    name: str | None = None


def most_useful(
    rows: Sequence[Row], codebook: Mapping[str, Label] | None, options: TrainOptions, count: int
) -> list[Pick]:
    dataset = assemble(rows, codebook, fewest_labels=0).with_names()
    if not dataset.pool:
        return []
    views = Embedder(options.encoder).views(dataset)
    labels = dataset.labels
    doubts, reason = np.ones(len(dataset.pool)), "spread"
    guesses: Sequence[str | None] = [None] * len(dataset.pool)
    if len(labels.leaves) > 1:
        lesson = lesson_for(dataset, views, np.empty(0, np.uint64), options.seed)
        taught = kernel_ridge(replace(lesson, representative=False))[-len(dataset.pool) :]
        guesses = [labels.ids[leaf] for leaf in from_the_top(taught, labels)]
        if len(dataset.trusted):
            doubts, reason = doubt(taught), "uncertain"
    places = {id(row): at for at, row in enumerate(rows)}
    names: dict[str | None, str] = {code: label.name for code, label in (codebook or {}).items()}
    return [
        Pick(places[id(dataset.pool[at])], reason, guesses[at], names.get(guesses[at], guesses[at]))
        for at in islice(ranking(dataset, views, doubts, options.seed), count)
    ]


def doubt(probabilities: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.asarray(1.001 - lead(probabilities), np.float64) ** 1.5


def ranking(
    dataset: Dataset, views: Views, doubts: NDArray[np.float64], seed: int
) -> Iterator[int]:
    """The pool's rows, most useful first. Near-duplicates come last, and duplicates never."""
    count = len(dataset.labelled)
    groups = dataset.corpus.groups
    done = np.flatnonzero(dataset.origins != "description")
    forms = list(map(plain, dataset.texts))
    seen_texts, seen_groups = {forms[row] for row in done}, set(groups[done])
    deferred = []
    for row in _cover(views, np.concatenate([np.zeros(count), doubts]), done, count, seed):
        if forms[row] in seen_texts:
            continue
        seen_texts.add(forms[row])
        if groups[row] in seen_groups:
            deferred.append(row - count)
        else:
            seen_groups.add(groups[row])
            yield row - count
    yield from deferred


def _cover(
    views: Views, doubts: NDArray[np.float64], done: NDArray[np.int64], first: int, seed: int
) -> Iterator[int]:
    """Yields the rows from `first` on by greatest gain. Gains only fall, so are updated lazily."""
    land = build_graph(views, seed)
    both = np.hstack([land.meaning, 0.5 * unit(land.wording + land.graph @ land.wording)])
    near, cosines = nearest(unit(leading_directions(both, _DIMENSIONS, seed)), _NEIGHBOURS, seed)
    near = np.column_stack([np.arange(len(near)), near])
    closeness = np.column_stack([np.ones(len(near)), cosines.clip(0) ** _COSINE_POWER])
    covered = np.zeros(len(near))
    np.maximum.at(covered, near[done], closeness[done])

    def gains(rows: int | slice) -> NDArray[np.float64]:
        added = np.maximum(closeness[rows] - covered[near[rows]], 0)
        return np.asarray((doubts[near[rows]] * added).sum(axis=-1))

    heap = [(-gain, row) for row, gain in enumerate(gains(slice(first, None)).tolist(), first)]
    heapq.heapify(heap)
    while heap:
        row = heapq.heappop(heap)[1]
        gain = float(gains(row))
        if heap and gain < -heap[0][0] - 1e-9:
            heapq.heappush(heap, (-gain, row))
        else:
            covered[near[row]] = np.maximum(covered[near[row]], closeness[row])
            yield row
