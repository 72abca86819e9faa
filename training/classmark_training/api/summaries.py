"""Results as lines of text. It imports nothing heavy, so that `classmark --help` stays quick."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from classmark.interop.results import table

if TYPE_CHECKING:
    from classmark.artifacts.manifest import Delivered, Evaluation, RegressionScores, Reviewed
    from classmark.shares import Estimate

_LABELS_SHOWN = 3
_VERDICTS = {
    "kept": "The promise of {} was kept",
    "within_chance": "The promise of {} was missed, but by no more than chance can explain",
    "broken": (
        "The promise of {} was broken, by more than chance can explain. "
        "Calibrate or train the model on texts like these"
    ),
}


def status_line(ref: str, promoted: bool) -> str:
    if promoted:
        return f"{ref} is in production."
    return f"{ref} is the candidate. To put it in production: classmark models promote {ref}"


def evaluation_lines(
    scores: "Evaluation | RegressionScores", notes: Sequence[str], start: str = ""
) -> list[str]:
    """The scores, then the notes, then a table of the labels if there are any."""
    from classmark.artifacts.manifest import Evaluation

    by_label = ["", *_label_table(scores)] if isinstance(scores, Evaluation) else []
    return [*score_lines(scores, start), *(f"  {note}" for note in notes), *by_label]


def score_lines(scores: "Evaluation | RegressionScores", start: str = "") -> list[str]:
    from classmark.artifacts.manifest import RegressionScores

    if isinstance(scores, RegressionScores):
        return [start + scores.summary]
    lines = [
        *_rare_lines(scores),
        f"{start}{scores.n:,} rows: accuracy {scores.accuracy:.1%}, "
        f"macro-F1 {scores.macro_f1:.1%}, calibration error {scores.ece:.3f}",
    ]
    details = [f"95% interval of accuracy {scores.accuracy_low:.1%} to {scores.accuracy_high:.1%}"]
    if scores.kappa is not None:
        details.append(f"Cohen's kappa {scores.kappa:.3f}")
    if scores.micro_f1 is not None:
        details.append(f"micro-F1 {scores.micro_f1:.1%}")
    if scores.kl is not None:
        details.append(
            f"KL divergence {scores.kl:.3f} (the mean distribution: {scores.kl_of_mean:.3f})"
        )
    lines.append(f"  {', '.join(details)}")
    if len(scores.levels) > 1:
        lines += [
            f"  Level {depth}, {level.n:,} rows: accuracy {level.accuracy:.1%}, "
            f"macro-F1 {level.macro_f1:.1%}"
            for depth, level in enumerate(scores.levels, 1)
        ]
    if scores.no_label:
        lines.append(f"  {scores.no_label:,} had nothing known to go on, and count as wrong")
    if scores.review:
        lines += [f"  {line}" for line in _review_lines(scores.review)]
    if scores.promise:
        lines += [f"  {line}" for line in _promise_lines(scores.promise)]
    return lines


def _rare_lines(scores: "Evaluation") -> Iterator[str]:
    """Says first what accuracy would hide, when one label has most of the rows."""
    if not scores.review:
        return
    commonest, most = max(scores.per_label.items(), key=lambda pair: pair[1].support)
    baseline = most.support / scores.n
    watched = scores.review.watched
    for label, caught in watched.items() if baseline > 0.5 or len(watched) <= _LABELS_SHOWN else ():
        if own := scores.per_label.get(label):
            precision = f"precision {own.precision:.0%}" if own.recall else "never found"
            yield (
                f"{label} is {own.support / scores.n:.1%} of the rows: recall {own.recall:.0%}, "
                f"{precision}. With review, recall is {caught.recall:.0%}, "
                f"from reading {caught.to_read:.0%} of the rows"
            )
    if scores.accuracy_low <= baseline < 1:
        than = "no better than" if scores.accuracy <= baseline else "not clearly better than"
        yield f"Its accuracy is {than} always giving {commonest}, which scores {baseline:.1%}"


def _review_lines(found: "Reviewed") -> Iterator[str]:
    unfamiliar = f" ({found.unfamiliar:,} as unfamiliar)" if found.unfamiliar else ""
    yield (
        f"{found.flagged:,} of {found.rows:,} rows went to review{unfamiliar}"
        + f", with {found.errors_flagged:,} of the {found.errors:,} errors" * (found.errors > 0)
    )
    if found.out_of_scope:
        yield (
            f"{found.out_of_scope_flagged:,} of the {found.out_of_scope:,} rows that are out of "
            "scope went to review"
        )
    for label, caught in found.watched.items():
        if caught.target is not None and caught.verdict in _VERDICTS:
            promised = f"{100 * caught.target:g}% recall of {label}"
            yield f"{_VERDICTS[caught.verdict].format(promised)}: it found {caught.recall:.1%}"


def _promise_lines(kept: "Delivered") -> list[str]:
    if kept.precision is None:
        untested = kept.verdict == "untested"
        return ["The promise decided none of them, so it was not tested"] if untested else []
    lines = [
        f"The promise decided {kept.coverage:.1%} of all rows, {kept.precision:.1%} rightly "
        f"(95% interval {kept.precision_low:.1%} to {kept.precision_high:.1%})"
    ]
    if kept.target is not None:
        lines.append(_VERDICTS[kept.verdict].format(f"{100 * kept.target:g}%"))
    lowest = sorted(kept.per_label.items(), key=lambda pair: pair[1])[:5]
    return [*lines, f"Its least precise labels: {', '.join(f'{k} {v:.0%}' for k, v in lowest)}"]


def _label_table(scores: "Evaluation") -> list[str]:
    rows = (
        (label, f"{s.precision:.3f}", f"{s.recall:.3f}", f"{s.f1:.3f}", s.support)
        if s.support
        else (label, f"{s.precision:.3f}", "untested", "untested", 0)
        for label, s in scores.per_label.items()
    )
    return table(("Label", "Precision", "Recall", "F1", "Rows"), rows)


def share_lines(title: str, found: "Estimate", names: Mapping[str, str]) -> Iterator[str]:
    yield f"{title}: {found.texts:,} texts, {found.blank:,} blank, {found.no_label:,} with no label"
    if found.labelled_in_training:
        yield f"{found.labelled_in_training:,} were labelled for training, and count as labelled."
    if found.reason:
        yield found.reason
    if found.unmeasured:
        yield "* No coded row has this label, so its correction is a guess."
    cells = (
        [
            label + "*" * (label in found.unmeasured),
            "" if names[label] == label else names[label],
            *("" if x is None else f"{x:.1%}" for x in (share.estimate, share.low, share.high)),
        ]
        for label, share in found.proportions.items()
    )
    yield from table(("Label", "Name", "Share", "Low", "High"), cells)
