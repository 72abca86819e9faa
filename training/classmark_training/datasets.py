"""Labelled texts and a pool of unlabelled ones, checked and ready to learn from."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.errors import InputError, LimitError
from classmark.labels import Label, LabelSet, nearest
from classmark.manifest import DataSummary
from classmark_training.corpus import Corpus, featurise
from classmark_training.tables import Row

MOST_LABELS = 2000


@dataclass(frozen=True)
class Dataset:
    labels: LabelSet
    labelled: Sequence[Row]
    pool: Sequence[Row]
    blank_texts: int = 0

    @cached_property
    def texts(self) -> list[str]:
        """The labelled texts, then the pool's."""
        return [row.text for row in (*self.labelled, *self.pool)]

    @cached_property
    def nodes(self) -> NDArray[np.int64]:
        """Each labelled row's deepest label."""
        return np.array([self.labels.index[row.path[-1]] for row in self.labelled], np.int64)

    @cached_property
    def trusted(self) -> NDArray[np.int64]:
        """The labelled rows that may be held out. Together they are the gate's *fixed set*."""
        return np.flatnonzero([row.origin != "feedback" for row in self.labelled])

    @cached_property
    def sample(self) -> NDArray[np.int64]:
        """The labelled rows that stand for the texts at large. Scores come from these alone."""
        origins = np.array([row.origin for row in self.labelled], np.str_)
        chosen = np.isin(origins, ["random", "active"]).any()
        return np.flatnonzero(origins == ("random" if chosen else "given"))

    @cached_property
    def corpus(self) -> Corpus:
        return featurise(self.texts)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for row in (*self.labelled, *self.pool):
            digest.update(orjson.dumps([row.views, row.path[-1:]]))
        return digest.hexdigest()

    def summary(self) -> DataSummary:
        distinct = len({" ".join(text.casefold().split()) for text in self.texts})
        leaves = (self.labels.nodes[leaf] for leaf in self.labels.leaves)
        return DataSummary(
            rows=len(self.texts) + self.blank_texts,
            labelled=len(self.labelled),
            unlabelled=len(self.pool),
            blank_texts=self.blank_texts,
            duplicates=len(self.texts) - distinct,
            near_duplicates=max(0, distinct - len(np.unique(self.corpus.groups))),
            rare_labels=[label.label for label in leaves if 0 < label.rows <= 2],
        )


def assemble(rows: Sequence[Row], codebook: Mapping[str, Label] | None = None) -> Dataset:
    usable = [row for row in rows if row.text.strip()]
    labelled = [row for row in usable if row.path]
    labels = _label_set(labelled, codebook)
    pool = [row for row in usable if not row.path]
    return Dataset(labels, labelled, pool, len(rows) - len(usable))


def _label_set(rows: Sequence[Row], codebook: Mapping[str, Label] | None) -> LabelSet:
    firsts = {row.path: row for row in reversed(rows)}
    examples = list(reversed(firsts.values()))
    if len(examples) > MOST_LABELS:
        raise LimitError(
            f"There are {len(examples):,} labels, and the limit is {MOST_LABELS:,}. "
            "Check that --label-column does not name a column of ids."
        )
    if codebook is None:
        _check_spellings(examples)
    else:
        _check_codes(examples, codebook)
    parents = _parents(examples, codebook or {})
    counts: Counter[str] = Counter()
    for deepest, count in Counter(row.path[-1] for row in rows).items():
        label: str | None = deepest
        for _ in parents:  # Bounded, in case the parents run in a circle.
            if label is not None:
                counts[label] += count
                label = parents.get(label)
    entries = [
        (codebook[label] if codebook else Label(label=label, name=label)).model_copy(
            update={"parent": parents.get(label), "rows": count}
        )
        for label, count in counts.items()
    ]
    if len(counts.keys() - {entry.parent for entry in entries}) < 2:
        found = f"only {next(iter(counts))!r}" if counts else "none"
        raise InputError(f"Training needs texts with at least two labels, and there is {found}.")
    return LabelSet(entries)


def _check_spellings(examples: Sequence[Row]) -> None:
    seen: dict[str, tuple[str, Row]] = {}
    for row in examples:
        for label in row.path:
            other, first = seen.setdefault(" ".join(label.casefold().split()), (label, row))
            if other != label:
                raise InputError(
                    f"{row.where} has the label {label!r}, and row {first.number} has {other!r}. "
                    "Spell them alike, or list both in a --codebook if they are two labels."
                )


def _check_codes(examples: Sequence[Row], codebook: Mapping[str, Label]) -> None:
    for row in examples:
        for label in row.path:
            if label not in codebook:
                raise InputError(
                    f"{row.where}: {label!r} is not in the codebook. "
                    f"The nearest codes: {nearest(label, codebook)}."
                )


def _parents(examples: Sequence[Row], codebook: Mapping[str, Label]) -> dict[str, str | None]:
    parents = {label: entry.parent for label, entry in codebook.items()}
    sources = {label: "the codebook" for label, parent in parents.items() if parent}
    for row in examples:
        for parent, label in zip((None, *row.path), row.path, strict=False):
            if parent is None and codebook:
                continue
            if label not in sources:
                parents[label], sources[label] = parent, f"row {row.number}"
            elif parents[label] != parent:
                here, there = (
                    f"under {p!r}" if p else "at the top" for p in (parent, parents[label])
                )
                raise InputError(
                    f"{row.where}: the label columns do not nest. {label!r} is {here}, but "
                    f"{sources[label]} has it {there}. Give each label one parent and its own code."
                )
    return parents
