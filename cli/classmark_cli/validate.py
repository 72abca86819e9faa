from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark_cli import options
from classmark_cli.printing import report, table
from classmark_training.api.summaries import evaluation_lines

if TYPE_CHECKING:
    from classmark.promise import Promise
    from classmark_training.evaluation.validate import Resampling, Spread, Study


@click.command()
@click.argument("data", type=options.FILE)
@options.training
@click.option(
    "--held-out", type=options.Fraction(ends=False), default=0.2, help="The share to score."
)
@click.option("--group-column", metavar="COLUMN", help="Keep each group on one side.")
@click.option("--date-column", metavar="COLUMN", help="Hold out the latest rows.")
@click.option("--resamples", type=click.IntRange(2), help="Also refit on this many resamples.")
@click.option(
    "--target-precision",
    type=options.Fraction(ends=False),
    help="Check a promise of this precision.",
)
@options.as_json
def validate(
    data: Path,
    held_out: float,
    group_column: str | None,
    date_column: str | None,
    resamples: int | None,
    target_precision: float | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Score training on rows that are set aside first. No version is stored."""
    from classmark.review import Targets
    from classmark.system.cluster import open_cluster
    from classmark_training.evaluation.evaluate import check
    from classmark_training.evaluation.validate import read_study, resample

    sources = options.sources(data, given)
    with open_cluster(given["scheduler"]) as cluster:
        study = read_study(
            sources, options.present(given), held_out, group_column, date_column, cluster
        )
        scores = check(study.model, study.split.held, Targets(target_precision))
        repeated = resample(study, resamples) if resamples else None
    promise = study.model.promise(target_precision) if target_precision else None
    manifest = study.model.manifest
    result = {
        **dict(scores),
        "promised": promise,
        "construction": {"labelled": manifest.data.labelled, "pool": manifest.data.pool},
        "left_out": study.split.left_out,
        "first_date": study.split.first_date,
        "chosen": manifest.chosen,
        "cross_validation": manifest.scores or manifest.errors,
        "resampling": repeated,
    }
    notes = [_promise_line(promise)] if promise else []
    lines = [*_split_lines(study), "", *evaluation_lines(scores, notes, "Held out, ")]
    report(as_json, result, [*lines, *(_resampling_lines(repeated) if repeated else [])])


def _split_lines(study: "Study") -> list[str]:
    split = study.split
    manifest = study.model.manifest
    since = f", from {split.first_date} on" if split.first_date else ""
    lines = [
        f"Held out {len(split.held):,} rows{since}. Trained on {manifest.data.labelled:,} labelled "
        f"and {manifest.data.pool:,} unlabelled ({study.recipe.method})."
    ]
    if split.left_out:
        lines.append(f"Left out {split.left_out:,} rows that would give the held-out ones away.")
    if inner := manifest.scores:
        lines.append(f"Cross-validation on the training rows: accuracy {inner.accuracy:.1%}")
    return lines


def _promise_line(promise: "Promise") -> str:
    if promise.reason:
        return promise.reason
    return f"It promised {promise.target:.1%}, and expected to decide {promise.coverage:.1%}"


def _resampling_lines(found: "Resampling") -> list[str]:
    def shown(spread: "Spread") -> str:
        return f"{spread.mean:.3f} ({spread.deviation:.3f})"

    levels = found.levels if len(found.levels) > 1 else []
    overall = {
        "Accuracy": found.accuracy,
        **{f"Accuracy at level {depth}": level for depth, level in enumerate(levels, 1)},
        "Macro-F1": found.macro_f1,
        "Kappa": found.kappa,
        "Accuracy on the rows drawn": found.inner_accuracy,
    }
    header = (f"Over {found.resamples:,} resamples", "Mean (standard deviation)")
    rows = ((label, *map(shown, own.values())) for label, own in found.per_label.items())
    return [
        "",
        *table(header, ((name, shown(spread)) for name, spread in overall.items() if spread)),
        "",
        *table(("Label", "Precision", "Recall", "F1"), rows),
    ]
