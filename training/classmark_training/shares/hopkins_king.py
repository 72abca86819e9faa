"""Hopkins and King's (2010) estimator of class shares, which classifies no text.

With S the pattern of a random subset of word stems, it solves P(S) = P(S | label) P(label) for
the shares, and averages over many subsets.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from classmark.errors import InputError
from classmark.kinds.base import Scores
from classmark.labels import LabelSet
from classmark.model import Model
from classmark.registry import Ref, Registry
from classmark.shares.counting import Count, Ends, Estimate
from classmark.shares.moments import Floats, nodes_at
from classmark.shares.solver import Z, on_simplex
from classmark_training.data.rows import Row, read_rows
from classmark_training.data.stored_rows import has_rows, restore

_SUBSETS, _FEW_SUBSETS, _RESAMPLES = 300, 20, 30
# Stems in a subset. With too many for the rows, patterns are unique and shares come out even.
_SIZES = (3, 6, 10, 15)
# The stems in at least this share of the labelled rows, or else the commonest few.
_COMMON, _FEWEST = 0.01, 100
_STEM_LETTERS = 6
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


def _stems(text: str) -> set[str]:
    """Words' first letters, which need no language. Without spaces, each character is one."""
    return {word[:_STEM_LETTERS] for word in _WORD.findall(text.casefold())}


def _node(row: Row, labels: LabelSet) -> int:
    try:
        return labels.node(row.path[-1])
    except InputError as error:
        raise InputError(f"{row.where}: {error}") from None


class HopkinsKing:
    """What the labelled rows say. `count` gives a batch's part of the input to `solve`."""

    def __init__(self, rows: Sequence[Row], labels: LabelSet, level: int) -> None:
        self.labels, self.level, nodes = labels, level, nodes_at(labels, level)
        rows = [row for row in rows if row.path and row.text.strip()]
        given = [_node(row, labels) for row in rows]
        truth = labels.path_table[given, :level].max(axis=1)[:, None] == nodes
        self.rows: Floats = truth.sum(axis=0).astype(np.float64)
        self._truth = np.nonzero(truth[:, self.rows > 0])[1]
        texts = [row.text for row, usable in zip(rows, truth.any(axis=1), strict=True) if usable]
        seen = Counter(stem for text in texts for stem in sorted(_stems(text)))
        if np.count_nonzero(self.rows) < 2 or not seen:
            raise InputError(
                f"Hopkins and King's method needs texts of at least two labels at level {level}. "
                "Give them with --labelled."
            )
        kept = seen.most_common(max(_FEWEST, sum(n >= _COMMON * len(texts) for n in seen.values())))
        self._columns = {stem: column for column, (stem, _) in enumerate(kept)}
        self._frequencies = np.array([n for _, n in kept]) / len(texts)
        held = self._held(texts)
        _, self._bias, size = min((*self._trial(held, size), size) for size in _SIZES)
        self._draw(held, size, _SUBSETS)

    def _held(self, texts: Sequence[str]) -> list[list[int]]:
        """The columns of each text's stems."""
        return [[self._columns[s] for s in _stems(text) if s in self._columns] for text in texts]

    def _draw(self, held: list[list[int]], size: int, subsets: int) -> None:
        """Draws subsets, favouring stems that vary, and finds the labelled rows' patterns."""
        rng, size = np.random.default_rng(0), min(size, len(self._columns))
        odds = self._frequencies * (1 - self._frequencies) + 1e-9
        # Each stem's bit in each subset's pattern.
        self._bits = np.zeros((len(odds), subsets), np.int16)
        for column in self._bits.T:
            column[rng.choice(len(odds), size, False, odds / odds.sum())] = 1 << np.arange(size)
        # Only a pattern that a labelled row has can bear on the shares.
        self._patterns, self._cells = zip(
            *(np.unique(codes, return_inverse=True) for codes in self._codes(held)), strict=True
        )
        self._ends = np.cumsum([0, *map(len, self._patterns)])

    def _trial(self, held: list[list[int]], size: int) -> tuple[float, float]:
        """Half of the rows estimate random shares of the other half.

        Gives the error, and the same as a part of the estimates' distance from even shares.
        """
        self._draw(held, size, _FEW_SUBSETS)
        rng, error, reach = np.random.default_rng(0), 0.0, 1e-9
        for _ in range(3):
            half = (rng.random(len(held)) < 0.5).astype(np.float64)
            shares = rng.dirichlet(np.ones(np.count_nonzero(self.rows)))
            weights = self._within_labels(half + 1e-9) * shares[self._truth]
            observed = np.concatenate(
                [np.bincount(cells, weights) for cells in self._cells], dtype=np.float64
            )
            found = self._average(observed, 1 - half + 1e-9, range(_FEW_SUBSETS))
            error += np.abs(found[self.rows > 0] - shares).sum()
            reach += np.abs(found[self.rows > 0] - shares.mean()).sum()
        return error, error / reach

    def _within_labels(self, weights: Floats) -> Floats:
        return np.asarray(weights / np.bincount(self._truth, weights)[self._truth])

    def _codes(self, held: list[list[int]]) -> NDArray[np.int16]:
        """Subsets x texts."""
        codes = np.zeros((self._bits.shape[1], len(held)), np.int16)
        for at, columns in enumerate(held):
            codes[:, at] = self._bits[columns].sum(axis=0)
        return codes

    def count(self, texts: Sequence[str]) -> NDArray[np.int32]:
        """How many of the texts have each pattern."""
        pairs = zip(self._codes(self._held(texts)), self._patterns, strict=True)
        parts = [np.bincount(codes, minlength=1 << max(_SIZES))[known] for codes, known in pairs]
        return np.concatenate(parts, dtype=np.int32)

    def shares(self, counts: NDArray[np.int32], texts: int) -> Floats:
        return self._average(counts / texts, np.ones(len(self._truth)), range(_SUBSETS))

    def solve(self, counts: NDArray[np.int32], texts: int) -> Ends:
        """The intervals are from a bootstrap, and allow for the method's lean to even shares."""
        rng, some = np.random.default_rng(0), range(_FEW_SUBSETS)
        draws = [
            self._average(rng.poisson(counts) / texts, rng.exponential(size=len(self._truth)), some)
            for _ in range(_RESAMPLES)
        ]
        shares, even = self.shares(counts, texts), (self.rows > 0) / np.count_nonzero(self.rows)
        half = Z * np.hypot(np.std(draws, axis=0, ddof=1), self._bias * (shares - even))
        return shares, np.maximum(shares - half, 0), np.minimum(shares + half, 1)

    def _average(self, observed: Floats, weights: Floats, subsets: range) -> Floats:
        weights = self._within_labels(weights)
        shares, size = np.zeros(len(self.rows)), np.count_nonzero(self.rows)
        for cells, (first, end), _ in zip(self._cells, pairwise(self._ends), subsets, strict=False):
            sums = np.bincount(cells * size + self._truth, weights, (end - first) * size)
            given = sums.astype(np.float64, copy=False).reshape(-1, size)
            found = on_simplex(given.T @ given, given.T @ observed[first:end], 1e-10)
            shares[self.rows > 0] += found / len(subsets)
        return shares


class PatternCount(Count):
    """Counts patterns too. The model only says which texts have anything to go on."""

    def __init__(self, method: HopkinsKing) -> None:
        super().__init__(method.labels, {}, method.level)
        self._method, self._patterns = method, method.count([])

    def fresh(self) -> "PatternCount":
        return PatternCount(self._method)

    def add(self, scores: Scores, texts: Sequence[str]) -> None:
        super().add(scores, texts)
        self._patterns += self._method.count(list(compress(texts, scores.known)))

    def estimate(self) -> Estimate:
        if not self.labelled:
            return super().estimate()
        limits = self._method.solve(self._patterns, self.labelled)
        return self.corrected("hopkins-king", limits, self._method.rows)


def coded_rows(
    model: Model, file: Path | None, text_columns: Sequence[str], label_columns: Sequence[str]
) -> list[Row]:
    """Those of a file, or else those that trained the model."""
    if file:
        return read_rows(file, text_columns, label_columns, model.manifest)
    registry = Registry()
    base = Ref(model.name, model.manifest.base or model.version)
    if not has_rows(registry, base):
        raise InputError(f"{base} has no rows kept beside it. Give coded texts with --labelled.")
    # Actively chosen rows are not typical of their labels.
    return [row for row in restore(registry, base) if row.origin in ("given", "random")]
