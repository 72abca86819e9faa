"""Labelled texts and a pool of unlabelled ones, checked and ready to learn from."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.artifacts.manifest import DataSummary
from classmark.errors import InputError, LimitError
from classmark.labels import MAX_LABELS, OUT_OF_SCOPE, Label, LabelSet, nearest
from classmark.texts import plain
from classmark_training.data.descriptions import description_rows, name_rows
from classmark_training.data.rows import Row
from classmark_training.features.corpus import Corpus, featurise

# A larger pool is sampled, which bounds time and memory.
MAX_POOL = 30_000


@dataclass(frozen=True)
class Dataset:
    labels: LabelSet
    labelled: Sequence[Row]
    pool: Sequence[Row]
    blank_texts: int = 0
    unused: int = 0  # Unlabelled texts that the pool's sample left out.
    strays: Sequence[Row] = ()  # The rows that are marked as out of scope.

    @cached_property
    def texts(self) -> list[str]:
        return [row.text for row in (*self.labelled, *self.pool)]

    @cached_property
    def views(self) -> list[tuple[str, ...]]:
        return [row.views for row in (*self.labelled, *self.pool)]

    @cached_property
    def nodes(self) -> NDArray[np.int64]:
        """Each labelled row's deepest label."""
        return np.array([self.labels.index.get(row.path[-1], 0) for row in self.labelled], np.int64)

    @cached_property
    def origins(self) -> NDArray[np.str_]:
        return np.array([row.origin for row in self.labelled], np.str_)

    @cached_property
    def trusted(self) -> NDArray[np.int64]:
        """The rows that may be held out (the gate's *fixed set*): not feedback or descriptions."""
        return np.flatnonzero(~np.isin(self.origins, ["feedback", "description"]))

    @cached_property
    def sample(self) -> NDArray[np.int64]:
        """The labelled rows that count as a random sample. Only these are used for evaluation."""
        return np.flatnonzero(self.origins == self.sample_origin)

    @cached_property
    def sample_origin(self) -> str:
        return "random" if np.isin(self.origins, ["random", "active"]).any() else "given"

    @cached_property
    def rows(self) -> list[Row]:
        """All the rows, but for those made from the codebook's descriptions."""
        return [
            row for row in (*self.labelled, *self.pool, *self.strays) if row.origin != "description"
        ]

    @cached_property
    def corpus(self) -> Corpus:
        return featurise(self.texts)

    def at(self, rows: NDArray[np.int64]) -> list[Row]:
        return [self.labelled[row] for row in rows.tolist()]

    def with_names(self) -> "Dataset":
        """Returns the dataset with a row for the name of each label that has no description."""
        described = {row.path[-1] for row in self.labelled if row.origin == "description"}
        others = [entry for entry in self.labels.nodes if entry.label not in described]
        names = name_rows(others, len(self.labelled[0].views)) if self.labelled else []
        return replace(self, labelled=[*self.labelled, *names]) if names else self

    def digest(self) -> str:
        digest = hashlib.sha256()
        for row in (*self.labelled, *self.pool, *self.strays):
            digest.update(orjson.dumps([row.views, row.shares or row.path[-1:]]))
        return digest.hexdigest()

    def summary(self) -> DataSummary:
        rows = self.rows[: len(self.rows) - len(self.strays)]
        distinct = len({plain(row.text) for row in rows})
        groups = np.delete(self.corpus.groups, np.flatnonzero(self.origins == "description"))
        leaves = (self.labels.nodes[leaf] for leaf in self.labels.leaves)
        return DataSummary(
            rows=len(self.rows) + self.unused + self.blank_texts,
            labelled=len(rows) - len(self.pool),
            out_of_scope=len(self.strays),
            unlabelled=len(self.pool) + self.unused,
            pool=len(self.pool),
            blank_texts=self.blank_texts,
            duplicates=len(rows) - distinct,
            near_duplicates=max(0, distinct - len(np.unique(groups))),
            rare_labels=[label.label for label in leaves if 0 < label.rows <= 2],
        )


def assemble(
    rows: Sequence[Row], codebook: Mapping[str, Label] | None = None, fewest_labels: int = 2
) -> Dataset:
    usable = [row for row in rows if row.text.strip()]
    strays = [row for row in usable if is_stray(row, codebook or ())]
    labelled = [row for row in usable if row.path and not is_stray(row, codebook or ())]
    # With no labelled rows and no descriptions, learn from the labels' names.
    described = [entry for entry in (codebook or {}).values() if entry.description]
    described = described if described or labelled else list((codebook or {}).values())
    entries = _labels([one for row in labelled for one in _each_label(row)], codebook, described)
    leaves = {entry.label for entry in entries} - {entry.parent for entry in entries}
    if len(leaves) < fewest_labels:
        found = f"only {leaves.pop()!r}" if leaves else "none"
        raise InputError(
            f"Training needs texts with at least two labels, and there is {found}. "
            "Label more rows, or describe the labels in a --codebook."
        )
    pool = [row for row in usable if not row.path]
    return Dataset(
        LabelSet(entries or [Label(label="", name="")]),
        [*labelled, *description_rows(described, len(rows[0].views) if rows else 1)],
        _sampled(pool),
        blank_texts=len(rows) - len(usable),
        unused=max(0, len(pool) - MAX_POOL),
        strays=strays,
    )


def strays_among(rows: Sequence[Row], known: Container[str]) -> NDArray[np.bool_]:
    return np.array([is_stray(row, known) for row in rows], np.bool_)


def is_stray(row: Row, known: Container[str]) -> bool:
    """Whether a row is marked as out of scope. A `known` label of that name is an ordinary one."""
    return row.path == (OUT_OF_SCOPE,) and OUT_OF_SCOPE not in known


def _each_label(row: Row) -> list[Row]:
    return [row] if row.shares is None else [replace(row, path=(label,)) for label, _ in row.shares]


def _sampled(pool: list[Row]) -> list[Row]:
    """Samples `MAX_POOL` rows by a hash of the text, so adding rows barely changes the sample."""
    if len(pool) <= MAX_POOL:
        return pool
    hashes = [zlib.crc32(row.text.encode(errors="surrogatepass")) for row in pool]
    firsts = np.unique(hashes, return_index=True)[1]
    repeats = np.setdiff1d(np.arange(len(pool)), firsts)
    return [pool[at] for at in np.sort(np.concatenate([firsts, repeats])[:MAX_POOL])]


def _labels(
    rows: Sequence[Row], codebook: Mapping[str, Label] | None, described: Sequence[Label]
) -> list[Label]:
    """Returns the labels that have rows or a description, and their ancestors, with row counts."""
    firsts = {row.path: row for row in reversed(rows)}
    examples = list(reversed(firsts.values()))
    if (most := max(len(examples), len(described))) > MAX_LABELS:
        raise LimitError(
            f"There are {most:,} labels, and the limit is {MAX_LABELS:,}. "
            "Check that --label-column does not name a column of ids."
        )
    if codebook is None:
        _check_spellings(examples)
    else:
        _check_codes(examples, codebook)
    parents = _parents(examples, codebook or {})
    counts: Counter[str] = Counter()
    own = {entry.label: 0 for entry in described} | Counter(row.path[-1] for row in rows)
    for deepest, count in own.items():
        label: str | None = deepest
        for _ in parents:  # Bounded, in case the parents run in a circle.
            if label is None:
                break
            counts[label] += count
            label = parents.get(label)
    return [
        (codebook[label] if codebook else Label(label=label, name=label)).model_copy(
            update={"parent": parents.get(label), "rows": count}
        )
        for label, count in counts.items()
    ]


def _check_spellings(examples: Sequence[Row]) -> None:
    seen: dict[str, tuple[str, Row]] = {}
    for row in examples:
        for label in row.path:
            other, first = seen.setdefault(plain(label), (label, row))
            if other != label:
                raise InputError(
                    f"{row.where} has the label {label!r}, and {first.where} has {other!r}. "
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
                parents[label], sources[label] = parent, row.where
            elif parents[label] != parent:
                here, there = (
                    f"under {p!r}" if p else "at the top" for p in (parent, parents[label])
                )
                raise InputError(
                    f"{row.where}: the label columns do not nest. {label!r} is {here}, but "
                    f"{sources[label]} has it {there}. Give each label one parent and its own code."
                )
    return parents
