"""Two models on the same rows. Only the rows on which they differ say which is better."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.stats import binom

from classmark.errors import InputError
from classmark.intervals import wilson
from classmark.model import Model
from classmark_training.data.rows import Row, read_rows
from classmark_training.evaluation.evaluate import in_scope, unknown_labels
from classmark_training.evaluation.overlap import Overlap, fair_rows, learnt_by
from classmark_training.metrics.classification import full_paths, outcomes

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    n: int
    accuracy_a: Interval
    accuracy_b: Interval
    difference: Interval  # B's accuracy less A's.
    p_value: float
    both_right: int
    only_a_right: int
    only_b_right: int
    both_wrong: int


def mcnemar(gains: int, losses: int) -> float:
    """The exact two-sided test: the discordant rows as tosses of a fair coin."""
    return min(1.0, 2 * float(binom.cdf(min(gains, losses), gains + losses, 0.5)))


def _lower_limit(gains: int, losses: int, n: int) -> float:
    """The lower end of the score interval for a paired difference (Tango, 1998)."""

    def excess(difference: float) -> float:
        # The likeliest share of losses, given the difference, is a root of 2n q^2 + b q + c.
        b = (2 * n - gains + losses) * difference - gains - losses
        c = -losses * difference * (1 - difference)
        share = (sqrt(max(0, b * b - 8 * n * c)) - b) / (4 * n)
        variance = n * (2 * share + difference * (1 - difference))
        return gains - losses - n * difference - _Z * sqrt(max(0, variance))

    # With no discordant rows, or none of another kind, the estimate is itself a root.
    return -1.0 if losses == n else float(brentq(excess, -1, (gains - losses - 1e-3) / n))


def paired(a: NDArray[np.bool_], b: NDArray[np.bool_]) -> Comparison:
    """Compares two models, given whether each got each row right."""
    neither, gains, losses, both = np.bincount(2 * a + b, minlength=4).tolist()
    n = len(a)
    first, second = (Interval(x, *wilson(x, n)) for x in (float(a.mean()), float(b.mean())))
    limits = _lower_limit(gains, losses, n), -_lower_limit(losses, gains, n)
    difference = Interval((gains - losses) / n, *limits)
    p_value = mcnemar(gains, losses)
    return Comparison(n, first, second, difference, p_value, both, losses, gains, neither)


def _right(model: Model, rows: Sequence[Row]) -> NDArray[np.bool_]:
    labels = model.label_set
    scores = model.kind.score([row.text for row in rows])
    return outcomes(scores, full_paths([row.path for row in rows], labels), labels).right


def compare(
    a: Model, b: Model, file: Path, text_columns: Sequence[str], label_columns: Sequence[str]
) -> tuple[Comparison, Overlap]:
    """Compares two models on the rows in scope that neither learnt.

    Each model reads the text columns that it was trained on, unless others are named.
    """
    for model in (a, b):
        if not model.task.one_label:
            raise InputError(
                f"{model.name} does not give one label a text, which a paired comparison needs. "
                "Run classmark evaluate on each model instead."
            )
    first, second = (
        [row for row in read_rows(file, text_columns, label_columns, model.manifest) if row.path]
        for model in (a, b)
    )
    if [(r.number, r.path[-1]) for r in first] != [(r.number, r.path[-1]) for r in second]:
        raise InputError(
            "The models were trained on different label columns. Choose with --label-column."
        )
    unknown_labels(a, first, file)
    unknown_labels(b, second, file)
    first, second = in_scope(a, first), in_scope(a, second)
    (first, second), overlap = fair_rows(
        (first, learnt_by(a.manifest)), (second, learnt_by(b.manifest))
    )
    if overlap.all_learnt:
        raise InputError(
            f"Every labelled text of {file} trained {a.name}@{a.version} or {b.name}@{b.version}, "
            "so none is left to compare them on. Give labelled texts that neither learnt from, or "
            "run `classmark validate` on this file with each model's options."
        )
    return paired(_right(a, first), _right(b, second)), overlap
