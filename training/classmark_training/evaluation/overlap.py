"""Finds the rows that a model learnt with a label, so that they can be left out of its scores.

A text is learnt if it equals a labelled training text, whatever its case and spacing. A
near-duplicate is only counted, since a fair sample has some too.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from pydantic import BaseModel, Field

from classmark.artifacts.archive import UNPUBLISHED
from classmark.artifacts.manifest import Manifest
from classmark.errors import ClassmarkError
from classmark.feedback import open_store
from classmark.feedback.records import read_record
from classmark.registry import Ref, Registry
from classmark.settings import Settings
from classmark.texts import plain
from classmark_training.data.rows import Row
from classmark_training.data.stored_rows import restore
from classmark_training.evaluation.splits import unseen_rows

log = logging.getLogger(__name__)

USUAL_NEAR_DUPLICATES = 0.1  # A fair sample seldom has a larger share of them.


class Overlap(BaseModel, frozen=True):
    """How the rows of a test overlap the labelled texts that were learnt."""

    checked: bool = Field(description="False if some of the learnt texts are not at hand.")
    left_out: int = Field(0, description="The rows that were learnt, and so were not scored.")
    near_duplicates: int = Field(0, description="The rows scored that nearly repeat a learnt one.")
    all_learnt: bool = Field(False, description="No row was new, so the learnt ones were scored.")

    def many_near_duplicates(self, scored: int) -> bool:
        return self.near_duplicates > USUAL_NEAR_DUPLICATES * scored

    def notes(self, scored: int, who: str = "the model") -> list[str]:
        """Says what was left out, and what could not be checked."""
        notes = []
        if self.left_out:
            rows = "row, whose text" if self.left_out == 1 else "rows, whose texts"
            notes.append(f"Left out {self.left_out:,} more {rows} {who} was trained on")
        if self.many_near_duplicates(scored):
            notes.append(
                f"Near-duplicates of training texts were kept: {self.near_duplicates:,} of the "
                "rows. Expect lower scores on texts that repeat less"
            )
        if not self.checked:
            notes.append(f"Overlap with the training rows could not be checked for {who}")
        return notes


@dataclass(frozen=True)
class Learnt:
    """The labelled texts that a model learnt, and whether those are all of them."""

    texts: Sequence[str]
    complete: bool = True


def _labelled(rows: Sequence[Row]) -> list[str]:
    return [row.text for row in rows if row.path and row.text.strip()]


def _training_texts(registry: Registry, manifest: Manifest) -> list[str]:
    if not manifest.settings["keep_rows"]:
        return []
    return _labelled(restore(registry, Ref(manifest.name, manifest.base or manifest.version)))


def _feedback_texts(registry: Registry, manifest: Manifest) -> list[str]:
    if not manifest.feedback or not manifest.feedback.labelled:
        return []
    record = read_record(registry, Ref(manifest.name, manifest.version))
    ids = {id_ for id_, label in record if label is not None}
    with open_store(Settings.read()) as store:
        items = store.items(manifest.name, with_set_aside=True)
    return [item.text for item in items if item.id in ids]


def learnt_texts(registry: Registry, manifest: Manifest) -> list[str]:
    """A version's labelled training texts, if it keeps them, and the feedback that it learnt."""
    return _training_texts(registry, manifest) + _feedback_texts(registry, manifest)


def learnt_by(manifest: Manifest, rows: Sequence[Row] | None = None) -> Learnt:
    """As `learnt_texts`, but makes do with what can be read. An unpublished model gives `rows`."""
    if rows is not None:
        return Learnt(_labelled(rows))
    needs_no_rows = not manifest.data.labelled
    if manifest.version == UNPUBLISHED:
        return Learnt([], needs_no_rows)
    registry = Registry()
    texts = []
    complete = needs_no_rows or manifest.settings["keep_rows"]
    for read in (_training_texts, _feedback_texts):
        try:
            texts += read(registry, manifest)
        except ClassmarkError as error:
            log.warning("Some of what %s learnt cannot be read. %s", manifest.name, error)
            complete = False
    return Learnt(texts, complete)


def fair_rows(*tests: tuple[Sequence[Row], Learnt]) -> tuple[list[list[Row]], Overlap]:
    """Leaves out the rows that any of the models learnt. If no text would remain, all stay.

    Each test is the same rows as one model reads them, with what that model learnt.
    """
    checked = all(learnt.complete for _, learnt in tests)
    new = [True] * len(tests[0][0])
    for rows, learnt in tests:
        known = set(map(plain, learnt.texts))
        new = [own and plain(row.text) not in known for own, row in zip(new, rows, strict=True)]
    kept = [list(compress(rows, new)) for rows, _ in tests]
    if not all(new) and not any(row.text.strip() for row in kept[0]):
        return [list(rows) for rows, _ in tests], Overlap(checked=checked, all_learnt=True)
    near: set[int] = set()
    for rows, (_, learnt) in zip(kept, tests, strict=True):
        if learnt.texts:
            unseen = set(unseen_rows(rows, learnt.texts))
            near.update(at for at, row in enumerate(rows) if row not in unseen)
    return kept, Overlap(checked=checked, left_out=new.count(False), near_duplicates=len(near))
