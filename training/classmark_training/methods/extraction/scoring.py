"""Scores extracted values against accepted spellings: as whole phrases, and word by word."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

import numpy as np

from classmark.artifacts.manifest import Evaluation, LabelScores
from classmark.kinds.extractor import Extractor
from classmark.kinds.extractor.pages.answers import decode, matches
from classmark.kinds.tokens import tokenise
from classmark.model import Model
from classmark_training.data.rows import Row
from classmark_training.metrics.classification import binned_error, evaluation_of, label_scores

Values = Sequence[str | None]
Truths = Sequence[Sequence[str]]


def phrase_scores(values: Values, truths: Truths) -> LabelScores:
    found = [(value, own) for value, own in zip(values, truths, strict=True) if value is not None]
    return label_scores(sum(matches(*pair) for pair in found), len(found), sum(map(bool, truths)))


def word_scores(values: Values, truths: Truths) -> LabelScores:
    """Scores word overlap, comparing each value with its best-matching accepted spelling."""
    totals = np.zeros(3, np.int64)
    for value, spellings in zip(values, truths, strict=True):
        texts = value or "", *(spellings or [""])
        own, *bags = (Counter(tokenise([text]).keys.tolist()) for text in texts)
        counts = [((own & bag).total(), own.total(), bag.total()) for bag in bags]
        totals += max(counts, key=lambda three: label_scores(*three).f1)
    return label_scores(*totals.tolist())


def evaluate(model: Model, rows: Sequence[Row]) -> Evaluation:
    """Evaluates an extractor. Accuracy is the fraction of pages with every field right."""
    kind = cast(Extractor, model.kind)
    stored = [row.path[-1] for row in rows]
    answers = list(map(decode, stored))
    reading = kind.read([row.text for row in rows])
    per_label, given = {}, []
    for name, node in kind.nodes.items():
        values, truths = reading.values(name), [answer[name] for answer in answers]
        per_label[name] = phrase_scores(values, truths)
        cases = zip(values, truths, reading.scores.probabilities[:, node], strict=True)
        given += [(sure, matches(value, own)) for value, own, sure in cases if value is not None]
    sure, right = np.array(given, np.float64).reshape(-1, 2).T
    ece = binned_error(sure, right > 0)
    return evaluation_of(reading.agrees(stored), per_label, ece=ece, no_label=0, levels=[])
