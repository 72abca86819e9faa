"""Puts the report together as one HTML file, which needs no network and runs no script."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from classmark.model import Model
from classmark.registry import Ref, Registry
from classmark.sheets import replacing
from classmark_training.data.rows import Row
from classmark_training.metrics.classification import evaluate
from classmark_training.rendering import html_template
from classmark_training.report import confidence, plots
from classmark_training.report.history import history
from classmark_training.report.levels import levels
from classmark_training.report.scored import Scored, rate
from classmark_training.report.slices import slices
from classmark_training.report.spans import confident_mistakes, strongest_terms
from classmark_training.report.suspects import suspects
from classmark_training.report.words import read_words


def _findings(registry: Registry, ref: Ref, scored: Scored) -> dict[str, Any]:
    found = scored.outcomes
    words = read_words(scored)
    past = history(registry, ref, scored)
    bins, curve = confidence.reliability(found), confidence.coverage_curve(found)
    return {
        "scores": evaluate(scored.scores, scored.paths, scored.model.label_set),
        "accuracy": rate(found.right),
        "errors": rate(~found.right),
        "lacking": sorted(
            {path[-1] for path in scored.paths} - scored.model.label_set.index.keys()
        ),
        "active": sum(row.origin == "active" for row in scored.rows),
        "levels": levels(scored),
        "terms": strongest_terms(scored),
        "reliability": bins and plots.svg(plots.reliability, bins),
        "coverage": curve and plots.svg(plots.coverage, curve),
        "cuts": confidence.cuts(found),
        "history": past,
        "learning": past.curve and plots.svg(plots.learning, past.curve),
        "slices": slices(scored, words.negated),
        "unknown_words": words.unknown,
        "mistakes": confident_mistakes(scored),
        "suspects": suspects(scored),
    }


def write_report(
    registry: Registry, ref: Ref, rows: Sequence[Row], output: Path, inputs: Sequence[Path]
) -> None:
    scored = Scored(Model(registry.artifact(ref)), rows)
    with replacing(output, inputs) as file:  # First, so that a bad path is refused at once.
        template = html_template("report")
        template.globals["name"] = scored.name
        page = template.render(
            ref=ref,
            manifest=scored.model.manifest,
            label_count=len(scored.model.labels),
            source=rows[0].file.name,
            **_findings(registry, ref, scored),
        )
        file.write(page.encode(errors="replace"))
