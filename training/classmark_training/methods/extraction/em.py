"""Learns one field: from the seeds, and then by EM over unlabelled pages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.kinds.extractor.pages.choice import LONGEST_VALUE, Choice, Stage, choose
from classmark.kinds.extractor.pages.features import BIAS_SLOT, Weights, prior
from classmark.kinds.extractor.pages.page import Ints
from classmark.kinds.extractor.pages.view import BIAS, WHOLE, View
from classmark_training.methods.extraction.fitting import Example, fit

_MINING_ROUNDS, ROUNDS, _SCOPED_ROUNDS = 5, 4, 2
_RANDOM_SPANS = 100
# All the unlabelled pages together count as at most so many seeds.
_POOL_WEIGHT = 30
# Feature dropout on self-labelled pages, or only the features that chose them would be reinforced.
_DROPOUT, _BUCKETS = 0.4, 4099
# Training pages score higher than new ones, so _LENIENCE is added to every span's bias afterwards.
_ABSENT, _LENIENCE = 0.3, 0.5


class Seed(NamedTuple):
    view: View
    mentions: Ints  # Empty if the page has no value.
    weight: float = 1.0


def two_means(scores: NDArray[np.float64]) -> float:
    """Returns the threshold between two 2-means clusters, exactly, by trying every split."""
    ordered = np.sort(scores)
    below = np.arange(1, len(ordered))
    sums = np.cumsum(ordered)[:-1]
    low, high = sums / below, (ordered.sum() - sums) / below[::-1]
    best = np.argmax(below * below[::-1] * (high - low) ** 2)
    return float(low[best] + high[best]) / 2


def _apart(spans: Ints, mentions: Ints) -> NDArray[np.bool_]:
    overlap = (spans[:, :1] < mentions[:, 1]) & (spans[:, 1:] > mentions[:, 0])
    return np.asarray(~overlap.any(axis=1))


def _among(spans: Ints, mentions: Ints) -> NDArray[np.bool_]:
    return np.asarray((spans[:, None] == mentions).all(axis=2).any(axis=1))


class _Seeds:
    """Labelled pages with their candidate spans: random ones, and every span shortlisted so far."""

    def __init__(self, seeds: Sequence[Seed], longest: int) -> None:
        self._seeds, self._spans = seeds, []
        rng = np.random.default_rng(0)
        self._missed: set[int] = set()
        for view, mentions, _ in seeds:
            count = len(view.table.page)
            first = rng.integers(0, count, _RANDOM_SPANS)
            drawn = np.column_stack((first, first + rng.integers(1, longest + 1, _RANDOM_SPANS)))
            self._spans.append(np.concatenate((mentions, drawn.clip(0, count))))

    def examples(self, stage: Stage, strict: bool = True) -> list[Example]:
        """With `strict`, adds examples that train the shortlist on the values that it missed."""
        examples = []
        for at, (view, mentions, weight) in enumerate(self._seeds):
            listed = view.shortlist(stage.weights, stage.longest)
            spans = self._spans[at] = np.unique(np.concatenate((self._spans[at], listed)), axis=0)
            found = view.features(spans)
            right, unrelated = _among(spans, mentions), _apart(spans, mentions)
            examples.append(Example(found, right, weight, unrelated))
            if strict and len(mentions) and not _among(listed, mentions).any():
                self._missed.add(at)
            if at in self._missed:
                examples.append(examples[-1]._replace(features=found.only(found.parts != WHOLE)))
        return examples


def _self_labelled(choice: Choice, present: bool) -> Example:
    values = choice.view.values(choice.spans)
    right = (values == values[choice.best]) & present
    return Example(choice.features, right, 1.0, _apart(choice.spans, choice.spans[right]))


def _expectation(stage: Stage, pool: Sequence[View], rng: np.random.Generator) -> list[Example]:
    """The E-step: self-labels the pages whose best span is in the upper 2-means cluster."""
    choices = [choose(view, stage) for view in pool]
    guesses = [(choice.scores, _self_labelled(choice, True)) for choice in choices]
    best = [scores[guess.right].max() for scores, guess in guesses]
    rivals = [scores[guess.unrelated].max(initial=scores.min()) for scores, guess in guesses]
    cut = two_means(np.array([*best, *rivals]))
    picked = []
    for (scores, guess), score in zip(guesses, best, strict=True):
        odds = np.exp(scores - scores.max())
        share = odds[guess.right].sum() / odds.sum()
        if score > cut and share > 0.5:
            found = guess.features
            shown = (rng.random(_BUCKETS) >= _DROPOUT)[found.slots % _BUCKETS]
            shown |= found.parts == BIAS
            picked.append(guess._replace(features=found.only(shown), weight=share))
    scale = min(1, _POOL_WEIGHT / max(1, len(picked)))
    return [guess._replace(weight=guess.weight * scale) for guess in picked]


def _longest(seeds: Sequence[Seed]) -> int:
    known = max((int(np.diff(seed.mentions).max(initial=1)) for seed in seeds), default=1)
    return min(LONGEST_VALUE, 2 * known + 6)


def _refit(
    stage: Stage, examples: list[Example], centre: Weights, absent: float = _ABSENT
) -> Stage:
    return stage._replace(weights=fit(examples, stage.weights, centre, absent))


def learn(
    field: int,
    fields: int,
    leans: bool,
    seeds: Sequence[Seed],
    pool: Sequence[View],
    scope: Sequence[View],
) -> Stage:
    centre = prior(fields, ((seed.view.table, seed.mentions) for seed in seeds))
    stage = Stage(field, _longest(seeds), leans, centre)
    rng = np.random.default_rng(0)
    taught = _Seeds(seeds, stage.longest)
    for at in range(_MINING_ROUNDS):
        stage = _refit(stage, taught.examples(stage, strict=at > 1), centre)
    for _ in range(ROUNDS if pool else 0):
        stage = _refit(stage, taught.examples(stage) + _expectation(stage, pool, rng), centre)
    # What the pool taught becomes the prior for the pages that are to be extracted.
    centre = stage.weights
    for _ in range(_SCOPED_ROUNDS if scope else 0):
        stage = _refit(stage, taught.examples(stage) + _expectation(stage, scope, rng), centre)
    stage.weights[BIAS_SLOT] += _LENIENCE
    return stage


def adjust(stage: Stage, seeds: Sequence[Seed], kept: Sequence[View], sure: float) -> Stage:
    """Refits to new seeds, near the old weights and the confident answers on the `kept` pages."""
    choices = (choose(view, stage) for view in kept)
    held = [_self_labelled(c, c.present) for c in choices if not 1 - sure < c.confidence < sure]
    centre = stage.weights
    stage = stage._replace(longest=max(stage.longest, _longest(seeds)))
    taught = _Seeds(seeds, stage.longest)
    for _ in range(_MINING_ROUNDS if seeds else 0):
        stage = _refit(stage, taught.examples(stage) + held, centre, absent=0)
    return stage
