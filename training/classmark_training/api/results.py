"""The verbs' results. Each prints as its command does, and turns into a DataFrame."""

from dataclasses import asdict, dataclass
from typing import Any

from pydantic import Field

from classmark.artifacts.manifest import Evaluation, RegressionScores
from classmark.interop.results import Tabular, table
from classmark.predict import free_names
from classmark.shares import Estimate
from classmark_training.api.summaries import evaluation_lines, share_lines, status_line
from classmark_training.evaluation.overlap import Overlap
from classmark_training.labelling.expected_accuracy import Audit

_SUGGESTIONS_SHOWN = 20
_CHARACTERS_SHOWN = 70


class _Result(Tabular):
    """A notebook shows `repr`, so that gives the readable form too."""

    def lines(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    __str__ = __repr__

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def _caveat(overlap: Overlap) -> list[str]:
    line = "These are scores on the model's own training rows. Expect lower ones on new texts."
    return [line] if overlap.all_learnt else []


class LabelResults(_Result, Evaluation, frozen=True):
    """How well a model labelled some texts. Its table has a row for each label."""

    unknown_labels: list[str]
    overlap: Overlap
    notes: list[str] = Field(exclude=True)

    def lines(self) -> list[str]:
        return [*_caveat(self.overlap), *evaluation_lines(self, self.notes)]

    def to_records(self) -> list[dict[str, Any]]:
        return [{"label": label, **dict(scores)} for label, scores in self.per_label.items()]


class ValueResults(_Result, RegressionScores, frozen=True):
    """How near a model's values came to the true ones. Its table has one row."""

    unknown_labels: list[str]
    overlap: Overlap
    notes: list[str] = Field(exclude=True)

    def lines(self) -> list[str]:
        return [*_caveat(self.overlap), *evaluation_lines(self, self.notes)]

    def to_records(self) -> list[dict[str, Any]]:
        return [self.model_dump(exclude={"unknown_labels", "overlap"})]


class Shares(_Result, Estimate, frozen=True):
    """Each label's share of all the texts, and of each of the `groups`.

    Its table has a row for each label or, with groups, for each label of each group.
    """

    by: str | None
    groups: dict[str, Estimate]
    names: dict[str, str] = Field(exclude=True)

    def lines(self) -> list[str]:
        lines = list(share_lines("All", self, self.names))
        for value, group in self.groups.items():
            lines += ["", *share_lines(f"{self.by} {value!r}", group, self.names)]
        return lines

    def header(self) -> list[str]:
        own = ["label", "name", "estimate", "low", "high", "corrected", "texts"]
        return free_names([self.by] if self.by else [], own) + own

    def to_records(self) -> list[dict[str, Any]]:
        header = self.header()
        records = []
        for value, group in (self.groups if self.by else {"": self}).items():
            key = [value] if self.by else []
            for label, share in group.proportions.items():
                row = [*key, label, self.names[label], share.estimate, share.low, share.high]
                records.append(dict(zip(header, [*row, group.corrected, group.texts], strict=True)))
        return records


@dataclass(frozen=True)
class Suggestion:
    """A text to label. `index` is its position among the texts, whatever their own index."""

    index: int
    text: str
    reason: str
    guess: str | list[str] | None  # A list, if the labels were lists.


class Suggestions(_Result, list[Suggestion]):
    """The texts to label, most useful first. With `curve=True`, `audit` has the learning curve."""

    audit: Audit | None = None

    def lines(self) -> list[str]:
        shown = self[:_SUGGESTIONS_SHOWN]
        rows = ((s.index, s.reason, s.guess or "", s.text[:_CHARACTERS_SHOWN]) for s in shown)
        more = [f"and {len(self) - len(shown):,} more"] if len(self) > len(shown) else []
        return [*table(("Index", "Reason", "Guess", "Text"), rows), *more]

    def to_records(self) -> list[dict[str, Any]]:
        return list(map(asdict, self))


@dataclass(frozen=True, repr=False)
class Publication(_Result):
    """A new version in the registry."""

    name: str
    version: str
    promoted: bool

    def lines(self) -> list[str]:
        return [status_line(f"{self.name}@{self.version}", self.promoted)]

    def to_records(self) -> list[dict[str, Any]]:
        return [asdict(self)]
