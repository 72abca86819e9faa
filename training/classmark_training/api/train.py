"""Training from tables, for `classmark train` and `classmark.train`."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from classmark.artifacts.archive import UNPUBLISHED, read_archive, write_archive
from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import About, Manifest
from classmark.errors import InputError
from classmark.model import Model
from classmark.system.cluster import open_cluster
from classmark_training.api.arguments import flag_of
from classmark_training.data.dataset import assemble, is_stray
from classmark_training.data.files import Sources, read_lexicon, read_tables
from classmark_training.data.rows import Row
from classmark_training.fitting.train import train
from classmark_training.labelling.expected_accuracy import Expected, expected

_FOR_A_LEXICON = {
    "learner",
    "positive",
    "text_columns",
    "label_columns",
    "skewed",
    *About.model_fields,
}


@dataclass(frozen=True)
class Trained:
    """A new artifact. Unless it is a lexicon, also its rows."""

    artifact: Artifact
    rows: Sequence[Row] | None = None


class TrainedModel(Model):
    """A model that is in no registry yet. It holds its rows, so that `publish` can keep them."""

    def __init__(self, trained: Trained) -> None:
        super().__init__(trained.artifact.amended(version=UNPUBLISHED))
        self.rows = trained.rows

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what `save` writes, and so no rows."""
        file = io.BytesIO()
        write_archive(Artifact(self.manifest, self.arrays), file)
        return _unpickled, (file.getvalue(),)


def _unpickled(archive: bytes) -> TrainedModel:
    return TrainedModel(Trained(read_archive(io.BytesIO(archive), "The pickled model")))


def train_model(name: str, sources: Sources, given: Mapping[str, Any]) -> Trained:
    """Trains on the tables. `given` holds the options that the user gave, and no others."""
    if given.get("learner") == "lexicon":
        return _build_lexicon(name, sources, given)
    if "positive" in given:
        raise InputError("--positive goes with --learner lexicon alone.")
    tables, options = read_tables(sources, given)
    rows = [row for _, own in tables for row in own]
    dataset = assemble(rows, sources.codes(), options.fewest_labels)
    with open_cluster(given.get("scheduler")) as cluster:
        artifact = train(name, dataset, options, About(**given), cluster)
    return Trained(artifact, dataset.rows)


def expected_of(manifest: Manifest, rows: Sequence[Row]) -> Expected:
    """The accuracy to expect of a version that was trained on these rows."""
    known, scores = {label.label for label in manifest.labels}, manifest.scores
    rows = [row for row in rows if not is_stray(row, known)]
    return expected(rows, scores.accuracy, scores.n) if scores else expected(rows)


def _build_lexicon(name: str, sources: Sources, given: Mapping[str, Any]) -> Trained:
    from classmark_training.methods import lexicon

    files = {
        "labels": sources.sheets,
        "unlabelled": sources.unlabelled,
        "codebook": sources.codebook,
        "out_of_scope": sources.out_of_scope,
    }
    for option in (*given, *(name for name, file in files.items() if file)):
        if option not in _FOR_A_LEXICON:
            raise InputError(f"--learner lexicon learns nothing, so leave out {flag_of(option)}.")
    categories, rows, options = read_lexicon(sources, given)
    about = About(**given)
    return Trained(lexicon.build(name, categories, given.get("positive"), rows, options, about))
