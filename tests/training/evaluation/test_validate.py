import random
from pathlib import Path

import numpy as np
import pytest

from classmark.errors import InputError
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.evaluation.splits import Cell, Design, split
from classmark_training.evaluation.validate import prepare, resample
from classmark_training.options import TrainOptions
from tests.samples import topic_rows

PLAIN = TrainOptions(encoder="none", method="supervised")


def rows_of(pairs, origin="given"):
    return [
        Row((text,), (label,) if label else (), Path(origin), at, origin)
        for at, (text, label) in enumerate(pairs)
    ]


def cells(rows, value):
    return {row: Cell(str(value(row.number)), row.where) for row in rows}


@pytest.mark.parametrize("by", [None, "groups", "dates"])
def test_no_near_duplicate_of_a_held_out_text_is_learnt_from(by):
    pairs = topic_rows(100)
    copies = [(f"{text} again", label) for text, label in pairs] + [(t, "") for t, _ in pairs]
    rows = rows_of(pairs + copies)
    design = Design(**{by: cells(rows, lambda at: 2000 + at % 23)} if by else {})
    parts = split(assemble(rows), design, 0)
    assert 30 <= len(parts.held) <= 50
    assert not {r.number % 100 for r in parts.held} & {r.number % 100 for r in parts.construction}
    assert len(parts.held) + len(parts.construction) + parts.left_out == 300
    held, kept = ({r.number % 23 for r in side} for side in (parts.held, parts.construction))
    assert bool(held & kept) == (by is None)
    assert (min(held) > max(kept)) == (by == "dates")


def test_only_random_rows_are_held_out():
    active = rows_of(topic_rows(60), "active")
    parts = split(assemble(active + rows_of(topic_rows(50, 1), "random")), Design(), 0)
    assert [row.origin for row in parts.held] == ["random"] * 10
    with pytest.raises(InputError, match="suggest --random"):
        split(assemble(active), Design(), 0)


def test_groups_hold_in_the_inner_folds_and_resamples_too():
    """A text gives its author away, and nothing but the author gives its label away."""
    rng = random.Random(0)

    def word():
        return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=7))

    authors = [word() for _ in range(40)]
    rows = rows_of((f"{authors[at % 40]} {word()}", "ab"[at % 2]) for at in range(320))
    for groups, low, high in ((None, 0.9, 1), (cells(rows, lambda at: at % 40), 0, 0.65)):
        study = prepare(rows, None, PLAIN, Design(groups=groups))
        found = resample(study, 4)
        scores = (
            study.model.manifest.scores.accuracy,
            found.accuracy.mean,
            found.inner_accuracy.mean,
        )
        assert low <= np.min(scores) <= np.max(scores) <= high


@pytest.mark.parametrize("date", ["03/04/2005", "45123", "2005-13-01", "2005", "2005-03"])
def test_an_ambiguous_date_is_refused_with_its_row(date):
    rows = rows_of(topic_rows(9))
    dates = cells(rows, lambda at: date if at == 4 else f"2005-03-0{at + 1}")
    with pytest.raises(InputError, match=r"given, row 4.*ambiguous"):
        split(assemble(rows), Design(dates=dates), 0)
