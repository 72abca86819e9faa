"""Builds a model of a word's senses, and scores it on tagged rows."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import orjson

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import DataSummary, Manifest
from classmark.errors import InputError
from classmark.kernels.versions import FEATURISER_VERSION
from classmark.labels import Label, LabelSet
from classmark.model import Model
from classmark_training.data.rows import MAX_LABEL_CHARACTERS, Row, open_table, read_rows
from classmark_training.learners.decision_list.contexts import Contexts, forms_of
from classmark_training.methods.senses.bootstrap import Bootstrap, SenseOptions
from classmark_training.metrics.classification import evaluate
from classmark_training.rendering import markdown_text
from classmark_training.teachers.embedding import Embedder


@dataclass(frozen=True)
class Discourse:
    """How well one sense per discourse holds on the tagged rows."""

    rows: int
    applicability: float  # The share of rows whose document has another.
    accuracy: float | None  # Of those, the share that have their document's commonest sense.


def read_cues(given: Sequence[str], words: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Parses SENSE=WORD, or SENSE=WORD,WORD."""
    cues: dict[int, tuple[str, str]] = {}
    forms = forms_of(words)
    for entry in given:
        sense, _, listed = (part.strip() for part in entry.rpartition("="))
        if not sense or not listed or len(sense) > MAX_LABEL_CHARACTERS:
            raise InputError(f"Write --cue {entry!r} as SENSE=WORD, such as factory=manufacturing.")
        for cue in map(str.strip, listed.split(",")):
            own = forms_of([cue])
            if np.isin(own, forms).any():
                raise InputError(f"The cue {cue!r} is the word itself. Give a word found near it.")
            if cues.setdefault(int(own[0]), (sense, cue))[0] != sense:
                raise InputError(f"{cue!r} is a cue for two senses. Give it to one.")
    if len({sense for sense, _ in cues.values()}) < 2:
        raise InputError("The cues name only one sense. Give a --cue for each of two or more.")
    return tuple(cues.values())


def read_texts(
    file: Path, text_columns: Sequence[str], label_column: str | None, document_column: str | None
) -> list[Row]:
    tags = [label_column] if label_column else []
    rows = read_rows(file, text_columns, tags, need_labels=bool(tags))
    if document_column is None:
        return rows
    with open_table(file, text_columns, tags) as sheet:
        column = sheet.column(document_column, "--document-column")
        documents = sheet.read().codes(column)
    return [replace(row, document=own) for row, own in zip(rows, documents, strict=True)]


def with_word(rows: Sequence[Row], words: Sequence[str]) -> list[Row]:
    owners = Contexts.find([row.text for row in rows], words).present().owners
    return [rows[at] for at in np.unique(owners).tolist()]


def discourse(rows: Sequence[Row]) -> Discourse | None:
    tagged = [row for row in rows if row.path]
    documents = defaultdict(list)
    for row in tagged:
        if row.document:
            documents[row.document].append(row.path[-1])
    if not documents:
        return None
    shared = [senses for senses in documents.values() if len(senses) > 1]
    covered = sum(map(len, shared))
    usual = sum(max(Counter(own).values()) for own in shared)
    return Discourse(len(tagged), covered / len(tagged), usual / covered if covered else None)


def scored(artifact: Artifact, rows: Sequence[Row]) -> Artifact:
    """Adds the model's scores on the tagged rows, if their tags are its senses."""
    model = Model(artifact)
    tagged = [row for row in rows if row.path]
    if not any(row.path[-1] in model.label_set.index for row in tagged):
        return artifact.amended(scores=None)
    found = model.kind.score([row.text for row in tagged])
    return artifact.amended(scores=evaluate(found, [row.path for row in tagged], model.label_set))


def learnt(base: Manifest, bootstrap: Bootstrap) -> Artifact:
    arrays = bootstrap.arrays()
    labels = bootstrap.labels
    encoder = bootstrap.embedder.encoder
    counts = Counter(bootstrap.nodes.tolist())
    seeds = bootstrap.seeds.sum(axis=0).astype(int)
    chosen = {
        "method": "bootstrapping",
        "uses": len(bootstrap.contexts),
        "seeds": dict(zip(labels.ids, seeds.tolist(), strict=True)),
    }
    return Artifact(base, arrays).amended(
        featuriser=FEATURISER_VERSION,
        labels=[x.model_copy(update={"rows": counts[at]}) for at, x in enumerate(labels.nodes)],
        encoder=encoder.spec if encoder else None,
        chosen=chosen,
    )


def build(name: str, rows: Sequence[Row], read: int, options: SenseOptions) -> Artifact:
    """Makes the artifact. `rows` have the word, and `read` counts all rows that were read."""
    senses = [Label(label=sense, name=sense) for sense in dict(options.cues)]
    tagged = sum(bool(row.path) for row in rows)
    manifest = Manifest(
        name=name,
        kind="decision-list",
        task="uses",
        labels=senses,
        settings=options.model_dump(mode="json"),
        seed=options.seed,
        data_hash=hashlib.sha256(orjson.dumps([(r.views, r.document) for r in rows])).hexdigest(),
        data=DataSummary(
            rows=read,
            labelled=tagged,
            unlabelled=len(rows) - tagged,
            blank_texts=0,
            duplicates=len(rows) - len({row.text for row in rows}),
            near_duplicates=0,
            rare_labels=[],
        ),
        scores=None,
        no_promise="Only a model of one label a text can.",
    )
    bootstrap = Bootstrap(rows, LabelSet(senses), options, Embedder(options.encoder))
    return scored(learnt(manifest, bootstrap), rows)


def card_sections(manifest: Manifest) -> dict[str, str]:
    data, settings, scores = manifest.data, manifest.settings, manifest.scores
    cues = ", ".join(f"{cue} for {sense}" for sense, cue in settings["cues"])
    return {
        "Data": f"{data.labelled + data.unlabelled:,} texts with the word "
        f"{markdown_text(settings['words'][0])}. "
        "A label's rows are the uses that training gave it.",
        "Training": f"A decision list, bootstrapped from the cues: {markdown_text(cues)}.",
        "Scores": f"On {scores.n:,} tagged texts, whose tags training never read: accuracy "
        f"{scores.accuracy:.1%}, macro-F1 {scores.macro_f1:.1%}."
        if scores
        else "None: no text was tagged with one of its senses.",
    }
