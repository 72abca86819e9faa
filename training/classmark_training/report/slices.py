"""Error rates by slice: negation, unknown words, text length and label rarity."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classmark.kernels.tallies import UNKNOWN, WORDS
from classmark_training.report.scored import Rate, Scored, rate

Masks = dict[str, NDArray[np.bool_]]
# A label is rare if it has under this fraction of the mean training rows at its level.
_RARE = 0.25


@dataclass(frozen=True)
class Slice:
    name: str
    errors: Rate


def _by_unknown_words(scored: Scored) -> Masks:
    words, unknown = scored.scores.tallies[:, WORDS], scored.scores.tallies[:, UNKNOWN]
    known = scored.scores.known
    return {
        "Every word is known": known & (unknown == 0),
        "Up to a fifth are unknown": known & (unknown > 0) & (5 * unknown <= words),
        "Over a fifth are unknown": known & (5 * unknown > words),
        "Nothing to go on": ~known,
    }


def _by_length(scored: Scored) -> Masks:
    words = scored.scores.tallies[:, WORDS]
    masks = {}
    quartiles = np.unique(np.quantile(words, [0.25, 0.5, 0.75, 1], method="lower")).tolist()
    for least, most in zip([words.min(), *(q + 1 for q in quartiles)], quartiles, strict=False):
        span = f"{least:,} to {most:,}" if least < most else f"{most:,}"
        masks[f"{span} word{'s' * (span != '1')}"] = (words >= least) & (words <= most)
    return masks


def _by_rarity(scored: Scored) -> Masks:
    labels = scored.model.label_set
    counts = np.array([label.rows for label in labels.nodes])
    depths = labels.depths - 1
    means = np.bincount(depths, counts) / np.bincount(depths)
    rare = (counts < _RARE * means[depths])[scored.nodes]
    held = scored.nodes >= 0
    return {
        "Common labels" if rare[held].any() else "Common labels (none is rare)": held & ~rare,
        "Rare labels": held & rare,
        "Labels that the model lacks": ~held,
    }


def slices(scored: Scored, negated: NDArray[np.bool_]) -> dict[str, list[Slice]]:
    causes = {
        "Negation": {"No negated word": ~negated, "A negated word": negated},
        "Unknown words": _by_unknown_words(scored),
        "Length": _by_length(scored),
    }
    if scored.model.task.one_label:
        causes["Rare labels"] = _by_rarity(scored)
    wrong = ~scored.right
    return {
        cause: [Slice(name, rate(wrong[mask])) for name, mask in masks.items() if mask.any()]
        for cause, masks in causes.items()
    }
