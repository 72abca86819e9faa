"""Reads the files that training is given, and turns the user's options into `TrainOptions`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from classmark.errors import InputError
from classmark.labels import OUT_OF_SCOPE, Label
from classmark_training.data.codebook import read_codebook
from classmark_training.data.dictionaries import read_dictionaries
from classmark_training.data.rows import Row, read_unlabelled
from classmark_training.data.targets import read_training
from classmark_training.options import TRAINED_TASKS, Categories, TrainOptions


@dataclass(frozen=True)
class Sources:
    """The tables to learn from. `sheets` are those that coders have filled in."""

    data: Path
    sheets: Sequence[Path] = ()
    unlabelled: Sequence[Path] = ()
    codebook: Path | None = None
    dictionaries: Sequence[Path] = ()
    out_of_scope: Sequence[Path] = ()

    def codes(self) -> Mapping[str, Label] | None:
        return read_codebook(self.codebook) if self.codebook else None


def read_tables(
    sources: Sources, given: Mapping[str, Any]
) -> tuple[list[tuple[Path, list[Row]]], TrainOptions]:
    """Reads the data's rows, then each other file's. `given` holds the user's options."""
    data = sources.data
    if data.suffix.lower() == ".dic":
        raise InputError(f"{data} is a dictionary. Add --learner lexicon to make a model of it.")
    named = {**given, **_word_vectors(given), "task": _task(given)}
    options = TrainOptions(**named, lexicon=read_dictionaries(sources.dictionaries))
    # A misspelt --label-column must not leave a model to learn from the codebook alone.
    need_labels = not sources.sheets and (not sources.codebook or "label_columns" in given)
    rows, options = read_training(data, sources.sheets, options, need_labels)
    pools = [(file, read_unlabelled(file, options.text_columns)) for file in sources.unlabelled]
    for file in sources.out_of_scope:
        texts = read_unlabelled(file, options.text_columns)
        # They were picked out, so they are no part of a random sample.
        pools.append((file, [replace(row, path=(OUT_OF_SCOPE,), origin="active") for row in texts]))
    return [(data, rows), *pools], options


def read_lexicon(
    sources: Sources, given: Mapping[str, Any]
) -> tuple[Categories, list[Row], TrainOptions]:
    """Reads a dictionary and any rows to score it on. With no `dictionaries`, `data` is one."""
    lexicon = read_dictionaries(sources.dictionaries or [sources.data])
    if not sources.dictionaries:
        return lexicon, [], TrainOptions(**given)
    return lexicon, *read_training(sources.data, (), TrainOptions(**given), need_labels=True)


def _task(given: Mapping[str, Any]) -> str:
    if given.get("task", "label") not in TRAINED_TASKS:
        raise InputError(f"--task takes one of: {', '.join(TRAINED_TASKS)}.")
    if "task" in given and any(map(given.get, ("multi_label", "value_column", "share_columns"))):
        raise InputError("Leave --task out with --multi-label, --share-column or --value-column.")
    if given.get("multi_label"):
        return "labels"
    if "value_column" in given:
        return "value"
    return "distribution" if "share_columns" in given else given.get("task", "label")


def _word_vectors(given: Mapping[str, Any]) -> dict[str, Any]:
    """Reads the file that --vectors names, if it names one, and returns it as options."""
    if "vectors" in given and given.get("learner") != "autoencoder":
        raise InputError("--vectors goes with --learner autoencoder alone.")
    if given.get("vectors", "random") in ("random", "pool"):
        return {}
    from classmark_training.data.vector_files import read_vectors

    if not (file := Path(given["vectors"])).is_file():
        raise InputError(f"--vectors takes random, pool or a file, and there is no file {file}.")
    return {"vectors": "file", "file_vectors": read_vectors(file)}
