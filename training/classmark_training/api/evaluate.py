"""Scoring a model on a table, for `classmark evaluate` and `classmark.evaluate`."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from classmark.artifacts.archive import UNPUBLISHED
from classmark.artifacts.manifest import Evaluation
from classmark.errors import InputError
from classmark.model import Model
from classmark.registry import Ref, Registry
from classmark.review import Targets, recall_targets
from classmark_training.api.results import LabelResults, ValueResults
from classmark_training.api.train import TrainedModel
from classmark_training.data.dataset import is_stray
from classmark_training.data.targets import read_for
from classmark_training.evaluation.evaluate import check, in_scope, unknown_labels
from classmark_training.evaluation.overlap import fair_rows, learnt_by

log = logging.getLogger(__name__)


def evaluate_model(
    model: Model,
    data: Path,
    text_columns: Sequence[str] = (),
    label_columns: Sequence[str] = (),
    target_precision: float | None = None,
    report: Path | None = None,
    suspects: Path | None = None,
    pages: Path | None = None,
    target_recall: Mapping[str, float] | None = None,
) -> LabelResults | ValueResults:
    """Scores the labelled rows of `data`, and writes the `report` and `suspects` files if named.

    Rows that the model learnt are left out. If it learnt them all, they are scored with a warning.
    """
    every = read_for(model.manifest, data, text_columns, label_columns, pages)
    labelled = [row for row in every if row.path]
    unknown = unknown_labels(model, labelled, data)
    if (report or suspects) and not (model.task.one_label or model.task.multi_label):
        raise InputError(
            "--report and --suspects take a model of one label a text, or a multi-label one."
        )
    if report and suspects and report.resolve() == suspects.resolve():
        raise InputError("--report and --suspects name one file. Give each its own.")
    trained = model.rows if isinstance(model, TrainedModel) else None
    learnt = learnt_by(model.manifest, trained)
    (rows,), overlap = fair_rows((in_scope(model, labelled), learnt))
    strays = [row for row in labelled if is_stray(row, model.label_set.index)]
    (strays,), _ = fair_rows((strays, learnt))
    targets = Targets(target_precision, recall_targets(target_recall))
    scores = check(model, rows + strays, targets)
    if overlap.all_learnt:
        log.warning(
            "The model was trained on every one of these texts. For a fair score, give labelled "
            "texts that it did not learn from, or run `classmark validate` on these."
        )
    notes = ["A page is right if every field is"] if model.manifest.kind == "extractor" else []
    if target_precision is not None and (reason := model.promise(target_precision).reason):
        notes.append(reason)
    notes += [own.reason for own in model.promises.recalls(targets).values() if own.reason]
    notes += overlap.notes(len(rows))
    if len(every) > len(labelled):
        notes.append(f"{len(every) - len(labelled):,} more rows are unlabelled, and were left out")
    if unknown:
        notes.append(f"Labels that the model lacks count as wrong: {', '.join(unknown)}")
    if report or suspects:
        from classmark_training.report import write_report, write_suspects

        if report and model.version == UNPUBLISHED:
            raise InputError(
                "--report takes a version in the registry. Publish the model, and load it."
            )
        if report:
            ref = Ref(model.name, model.version)
            write_report(Registry(), ref, rows, overlap, report, [data])
        if suspects:
            # It is no score, and a wrong label is worth finding in a training row too.
            count = write_suspects(model, in_scope(model, labelled), suspects, [data])
            notes.append(f"{count:,} rows are in {suspects}")
    kind = LabelResults if isinstance(scores, Evaluation) else ValueResults
    return kind(**dict(scores), unknown_labels=unknown, overlap=overlap, notes=notes)
