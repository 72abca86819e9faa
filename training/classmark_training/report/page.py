"""Puts the report together as one HTML file, which needs no network and runs no script."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from classmark.artifacts.manifest import Evaluation
from classmark.model import Model
from classmark.registry import Ref, Registry
from classmark.sheets import replacing
from classmark_training.data.rows import Row
from classmark_training.evaluation.evaluate import check
from classmark_training.evaluation.overlap import Overlap
from classmark_training.rendering import html_template
from classmark_training.report import confidence, plots
from classmark_training.report.history import history
from classmark_training.report.label_sets import ScoredSets, scored_rows
from classmark_training.report.levels import commonest, levels
from classmark_training.report.scored import Scored, rate
from classmark_training.report.slices import slices
from classmark_training.report.spans import confident_mistakes, mistaken_labels, strongest_terms
from classmark_training.report.suspects import suspects
from classmark_training.report.words import read_words


def _of_one_label(registry: Registry, ref: Ref, scored: Scored) -> dict[str, Any]:
    past = history(registry, ref, scored)
    curve = confidence.coverage_curve(scored.outcomes)
    return {
        "levels": levels(scored),
        "coverage": curve and plots.svg(plots.coverage, curve),
        "history": past,
        "learning": past.curve and plots.svg(plots.learning, past.curve),
        "mistakes": confident_mistakes(scored),
    }


def _of_sets(scored: ScoredSets, scores: Evaluation) -> dict[str, Any]:
    return {
        "levels": [{"scores": scores, "labels": commonest(scores, scored.model.label_set)}],
        "precision": rate(scored.outcomes.right),
        "carried": sum(own.support for own in scores.per_label.values()),
        "mistakes": list(mistaken_labels(scored)),
    }


def _findings(registry: Registry, ref: Ref, scored: Scored) -> dict[str, Any]:
    model = scored.model
    scores = cast(Evaluation, check(model, scored.rows))
    words = read_words(scored)
    bins = confidence.reliability(scored.outcomes)
    named = {label for row in scored.rows for label, _ in row.targets}
    if isinstance(scored, ScoredSets):
        own = _of_sets(scored, scores)
    else:
        own = _of_one_label(registry, ref, scored)
    return own | {
        "scores": scores,
        "accuracy": rate(scored.right),
        "errors": rate(~scored.right),
        "lacking": sorted(named - model.label_set.index.keys()),
        "active": sum(row.origin == "active" for row in scored.rows),
        "terms": strongest_terms(scored),
        "reliability": bins and plots.svg(plots.reliability, bins),
        "cuts": confidence.cuts(scored.outcomes),
        "slices": slices(scored, words.negated),
        "unknown_words": words.unknown,
        "suspects": suspects(scored),
    }


def write_report(
    registry: Registry,
    ref: Ref,
    rows: Sequence[Row],
    overlap: Overlap,
    output: Path,
    inputs: Sequence[Path],
) -> None:
    scored = scored_rows(Model(registry.artifact(ref)), rows)
    with replacing(output, inputs) as file:  # First, so that a bad path is refused at once.
        template = html_template("report")
        template.globals["name"] = scored.name
        page = template.render(
            ref=ref,
            manifest=scored.model.manifest,
            label_count=len(scored.model.labels),
            sets=scored.model.task.multi_label,
            overlap=overlap,
            source=rows[0].file.name,
            **_findings(registry, ref, scored),
        )
        file.write(page.encode(errors="replace"))
