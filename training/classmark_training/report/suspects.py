"""The rows whose label is probably wrong, by confident learning (Northcutt et al., 2021).

A label's threshold is its mean probability over the rows that carry it. A row is a suspect when
another label reaches its own threshold there. A hierarchy is checked from the top down. In a
set of labels, each label competes with its own absence.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from classmark.model import Model
from classmark.sheets import write_sheet
from classmark_training.data.rows import Row
from classmark_training.metrics.classification import NO_LABEL, by_level
from classmark_training.report.label_sets import ScoredSets, scored_rows
from classmark_training.report.scored import Rows, Scored

# Thresholds are clipped. A barely learnt label's is near 0, which almost any row would reach, and
# an easy label's is near 1, which even obvious mislabels would miss half of the time.
_THRESHOLD_LIMITS = 0.5, 0.9


@dataclass(frozen=True)
class Suspect:
    """A row that may be mislabelled. Both labels are at the highest level where it is flagged."""

    row: Row
    label: str
    label_probability: float
    suggested: str
    suggested_probability: float


def _at_level(scored: Scored, rows: Rows, given: Rows, depth: int) -> Iterator[tuple[int, Suspect]]:
    labels = scored.model.label_set
    probabilities = scored.scores.probabilities
    level = np.flatnonzero(labels.depths == depth)
    own = probabilities[rows, given]
    sums, counts = (np.bincount(given, weights, len(labels)) for weights in (own, None))
    thresholds = np.where(counts, sums / np.maximum(counts, 1), own.mean()).astype(np.float32)
    best = level[probabilities[np.ix_(rows, level)].argmax(axis=1)]
    rival = probabilities[rows, best]
    flagged = (rival > own) & (rival >= thresholds[best].clip(*_THRESHOLD_LIMITS))
    for at in np.flatnonzero(flagged).tolist():
        row, label, other = int(rows[at]), labels.ids[given[at]], labels.ids[best[at]]
        yield row, Suspect(scored.rows[row], label, float(own[at]), other, float(rival[at]))


def _in_sets(scored: ScoredSets) -> Iterator[Suspect]:
    """Yields each label that a row seems to lack, or to carry wrongly. Absence is `NO_LABEL`."""
    probabilities, given = scored.scores.probabilities, scored.given
    means = (probabilities * given).sum(axis=0) / np.maximum(given.sum(axis=0), 1)
    least, most = _THRESHOLD_LIMITS
    lacking = ~given & scored.chosen & (probabilities >= means.clip(least, most))
    # A barely learnt label is improbable everywhere, which says nothing against a row.
    needless = given & ~scored.chosen & (1 - probabilities >= most) & (means >= least)
    for row, node in np.argwhere((lacking | needless) & scored.scores.known[:, None]).tolist():
        own = float(probabilities[row, node])
        present, absent = (scored.model.label_set.ids[node], own), (NO_LABEL, 1 - own)
        carried, suggested = (present, absent) if given[row, node] else (absent, present)
        yield Suspect(scored.rows[row], *carried, *suggested)


def _in_paths(scored: Scored) -> Iterable[Suspect]:
    labels = scored.model.label_set
    found: dict[int, Suspect] = {}
    for depth, (rows, paths) in enumerate(islice(by_level(scored.paths), labels.depth), 1):
        given = np.array([labels.index.get(path[-1], -1) for path in paths], np.int64)
        usable = (given >= 0) & scored.scores.known[rows]
        if usable.any():
            found = dict(_at_level(scored, rows[usable], given[usable], depth)) | found
    return found.values()


def suspects(scored: Scored) -> list[Suspect]:
    """Returns the suspects, starting with the widest gap between the two probabilities."""
    found = _in_sets(scored) if isinstance(scored, ScoredSets) else _in_paths(scored)
    return sorted(
        found, key=lambda s: (s.label_probability - s.suggested_probability, s.row.number)
    )


def write_suspects(model: Model, rows: Sequence[Row], output: Path, inputs: Sequence[Path]) -> int:
    scored = scored_rows(model, rows)
    found = suspects(scored)
    columns: dict[str, Sequence[object]] = {
        "row": [s.row.number for s in found],
        "text": [s.row.text for s in found],
        "label": [s.label for s in found],
        "name": [scored.name(s.label) for s in found],
        "label_probability": [round(s.label_probability, 4) for s in found],
        "suggested_label": [s.suggested for s in found],
        "suggested_name": [scored.name(s.suggested) for s in found],
        "suggested_probability": [round(s.suggested_probability, 4) for s in found],
    }
    with write_sheet(output, list(columns), inputs) as sheet:
        sheet.write(list(columns.values()))
    return len(found)
