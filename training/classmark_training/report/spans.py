"""Uses explanations to find each label's strongest terms, and to mark up confident mistakes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark_training.data.rows import Row
from classmark_training.metrics.classification import NO_LABEL
from classmark_training.report.label_sets import ScoredSets
from classmark_training.report.scored import Rows, Scored, spread

_TEXTS_A_LABEL = 1000
_TERMS, _SPANS_READ = 8, 12
_MISTAKES, _SPANS_SHOWN = 15, 6
_MISTAKES_OF_A_KIND = 10  # In sets of labels: so many added, and so many missed.
_FAINT = 0.1  # Spans below this fraction of the strongest one's weight are not marked.
# A longer text is cut down to its spans, with this many characters on each side.
_MAX_TEXT_LENGTH, _CONTEXT = 600, 60


class Span(NamedTuple):
    start: int
    end: int
    weight: float


class Piece(NamedTuple):
    """A stretch of a text. Outside the spans, its weight is 0."""

    text: str
    weight: float = 0.0


@dataclass(frozen=True)
class Mistake:
    row: Row
    label: str
    guess: str
    probability: float
    pieces: list[Piece]


def _explained(
    scored: Scored, rows: Rows, nodes: Rows, most: int
) -> Iterator[tuple[str, list[Span]]]:
    if not len(rows):
        return
    texts = [scored.texts[row] for row in rows.tolist()]
    found = scored.model.kind.attribute(texts, nodes, most)
    spans = list(map(Span, *found.spans.T.tolist(), found.weights.tolist()))
    ends = found.ends.tolist()
    for text, first, end in zip(texts, [0, *ends], ends, strict=False):
        yield text, spans[first:end]


def _terms(scored: Scored, rows: Rows, node: int) -> list[str]:
    totals, counts = defaultdict[str, float](float), Counter[str]()
    for text, spans in _explained(scored, rows, np.full(len(rows), node), _SPANS_READ):
        for start, end, weight in spans:
            term = " ".join(text[start:end].lower().split())
            totals[term] += weight
            counts[term] += 1
    # Rank by mean weight, shrunk towards 0 so that one short text cannot put a term on top.
    ranked = sorted(totals, key=lambda term: -totals[term] / (counts[term] + 4))
    kept: list[str] = []
    for term in ranked:
        if len(kept) == _TERMS or totals[term] <= 0:
            break
        if not any(f" {term} " in f" {other} " or f" {other} " in f" {term} " for other in kept):
            kept.append(term)
    return kept


def strongest_terms(scored: Scored) -> dict[str, list[str]]:
    """Finds each label's strongest terms in its texts, since an artifact holds only hashes."""
    labels = scored.model.label_set
    found = {}
    for node in range(len(labels)):
        rows = spread(np.flatnonzero(scored.concerns(node) & scored.scores.known), _TEXTS_A_LABEL)
        found[labels.ids[node]] = _terms(scored, rows, node)
    return found


def pieces(text: str, spans: Sequence[Span]) -> list[Piece]:
    """Splits a text into marked and unmarked pieces. Spans count code points."""

    def between(start: int, end: int) -> Piece:
        if len(text) <= _MAX_TEXT_LENGTH or end - start <= 3 * _CONTEXT:
            return Piece(text[start:end])
        return Piece(f"{text[start : start + _CONTEXT]} […] {text[end - _CONTEXT : end]}")

    found, at = [], 0
    faint = _FAINT * max((abs(span.weight) for span in spans), default=0)
    for start, end, weight in sorted(spans):
        if start >= at and abs(weight) >= faint:
            found += [between(at, start), between(start, end)._replace(weight=weight)]
            at = end
    return [piece for piece in [*found, between(at, len(text))] if piece.text]


def _surest(scored: Scored, rows: Rows, confidence: NDArray[np.floating], most: int) -> Rows:
    """Returns the places in `rows` with the highest confidence, one for each text."""
    firsts: dict[str, int] = {}
    for at in np.argsort(-confidence, kind="stable").tolist():
        if len(firsts) < most:
            firsts.setdefault(scored.texts[rows[at]], at)
    return np.array(list(firsts.values()), np.int64)


def confident_mistakes(scored: Scored) -> list[Mistake]:
    """Returns the most confident errors, one a text, except for labels that the model lacks."""
    found = scored.outcomes
    index = scored.model.label_set.index
    wrong = np.flatnonzero(~found.right & scored.scores.known & (scored.nodes >= 0))
    rows = wrong[_surest(scored, wrong, found.confidence[wrong], _MISTAKES)]
    nodes = np.array([index[guess] for guess in found.guess[rows]], np.int64)
    marked = [pieces(text, spans) for text, spans in _explained(scored, rows, nodes, _SPANS_SHOWN)]
    columns = (column[rows].tolist() for column in (found.truth, found.guess, found.confidence))
    return list(map(Mistake, [scored.rows[row] for row in rows.tolist()], *columns, marked))


def mistaken_labels(scored: ScoredSets) -> Iterator[Mistake]:
    """Yields the labels most confidently added to a set, then those most confidently missed.

    An added label has no `label`, and a missed one has no `guess`.
    """
    wrong = (scored.chosen != scored.given) & scored.scores.known[:, None]
    for added in (True, False):
        rows, nodes = np.nonzero(wrong & (scored.chosen == added))
        own = scored.scores.probabilities[rows, nodes]
        kept = _surest(scored, rows, own if added else -own, _MISTAKES_OF_A_KIND)
        explained = _explained(scored, rows[kept], nodes[kept], _SPANS_SHOWN)
        for at, (text, spans) in zip(kept.tolist(), explained, strict=True):
            label = scored.model.label_set.ids[nodes[at]]
            given, guess = (NO_LABEL, label) if added else (label, NO_LABEL)
            yield Mistake(scored.rows[rows[at]], given, guess, float(own[at]), pieces(text, spans))
