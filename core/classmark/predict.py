"""Codes a whole sheet, a batch at a time: one row out for each row in."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from classmark.artifacts.artifact import Artifact
from classmark.errors import InputError
from classmark.kinds.base import Columns, Scores
from classmark.model import Model
from classmark.review import NO_TARGETS, Targets
from classmark.sheets import Batch, Sheet, open_sheet, write_sheet
from classmark.sheets.formats import format_of
from classmark.system.cluster import LOCAL, Cluster
from classmark.texts import read_texts, text_indices, text_names

Watch = Callable[[Scores, Sequence[str]], None]


def free_names(wanted: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Names for added columns. One that the sheet already has gets a number, so nothing is lost."""
    used = {name.strip().casefold() for name in taken}
    names = []
    for name in wanted:
        tries = (name if n == 1 else f"{name}_{n}" for n in range(1, len(used) + 2))
        names.append(next(free for free in tries if free.casefold() not in used))
    return names


def coded_columns(
    model: Model, texts: Sequence[str], targets: Targets = NO_TARGETS, watch: Watch | None = None
) -> Columns:
    reading = model.read(texts)
    scores = reading.scores
    labels = model.label_set
    if watch:
        watch(scores, texts)
    rule = model.rule(targets)
    nodes, probabilities, _ = decisions = model.replies.decide(scores, rule)

    def if_known(values: Any) -> Any:
        return np.where(scores.known, np.asarray(values, object), np.array(None)).tolist()

    # Node -1, where a path has ended, picks the None at the end.
    ids, names = (np.array([*words, None], object) for words in (labels.ids, labels.names))
    columns: Columns = {
        "predicted_label": if_known(ids[nodes]),
        "predicted_name": if_known(names[nodes]),
        "probability": if_known(probabilities),
        "review": decisions.review.tolist(),
    }
    for depth in range(labels.depth if labels.depth > 1 else 0):
        columns[f"predicted_level_{depth + 1}"] = if_known(ids[labels.path_table[nodes, depth]])
    if model.task.share_columns:
        rounded = scores.probabilities.astype(np.float64).round(6)
        columns |= {
            f"share_{label}": if_known(rounded[:, at]) for at, label in enumerate(labels.ids)
        }
    columns = {**reading.columns(columns), "model_version": [model.version] * len(texts)}
    if model.task.gives_labels:
        columns["review_reason"] = model.replies.reasons(decisions, rule)
    return columns


@dataclass(frozen=True)
class FileScorer:
    """Writes a copy of a sheet, or of a folder of them, with predictions added."""

    artifact: Artifact
    targets: Targets = NO_TARGETS
    text_columns: Sequence[str] = ()
    cluster: Cluster = LOCAL
    watch: Watch | None = None  # Sees each batch and its scores, in the process that scores it.

    def code(self, source: Path, target: Path) -> Iterator[Columns]:
        """Yields each batch's added columns. A file appears once its last batch has been taken.

        A folder's tables go, in order of name, into one table or into a folder of the same shape.
        """
        if not source.is_dir():
            return self._code([source], target, [source])
        files = _tables_in(source, target)
        if target.suffix and not target.is_dir():
            return self._code(files, target, files)
        parts = (self._code([file], _beside(file, source, target), files) for file in files)
        return chain.from_iterable(parts)

    @cached_property
    def _shared(self) -> "_Portable":
        return self.cluster.share(_Portable(self.artifact))

    def _code(
        self, files: Sequence[Path], target: Path, inputs: Sequence[Path]
    ) -> Iterator[Columns]:
        with self._open(files[0]) as sheet:
            columns = sheet.columns
            indices = text_indices(sheet, self.text_columns, self.artifact.manifest)
        added = free_names(
            list(self.cluster.call(_code, self._shared, [""], self.targets)), columns
        )
        waiting: deque[Batch] = deque()

        def calls() -> Iterator[tuple[Any, ...]]:
            for batch in self._batches(files, columns):
                waiting.append(batch)
                yield self._shared, read_texts(batch, indices), self.targets, self.watch

        with write_sheet(target, [*columns, *added], inputs) as writer:
            for coded in self.cluster.map(_code, calls()):
                writer.write([*map(waiting.popleft().cells, range(len(columns))), *coded.values()])
                yield coded

    def _open(self, file: Path) -> Sheet:
        return open_sheet(file, expect=text_names(self.text_columns, self.artifact.manifest))

    def _batches(self, files: Sequence[Path], columns: list[str]) -> Iterator[Batch]:
        size = 1000 if self.artifact.manifest.kind == "accurate" else 10_000
        for file in files:
            with self._open(file) as sheet:
                if sheet.columns != columns:
                    raise InputError(
                        f"{file} and {files[0]} differ in their columns. Give a folder as --output."
                    )
                yield from filter(len, sheet.batches(size))


@dataclass
class _Portable:
    """A model that is loaded wherever it is first used."""

    artifact: Artifact

    @cached_property
    def model(self) -> Model:
        return Model(self.artifact)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Portable, (self.artifact,)


def _code(
    portable: _Portable, texts: Sequence[str], targets: Targets, watch: Watch | None = None
) -> Columns:
    return coded_columns(portable.model, texts, targets, watch)


def _tables_in(source: Path, target: Path) -> list[Path]:
    """Hidden files, and marks such as _SUCCESS, are passed over. Anything else must be a table."""
    if target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target} is inside {source}, and would be read too. Write elsewhere.")
    files = [
        file
        for file in sorted(source.rglob("*"))
        if file.is_file() and not any(part[0] in "._" for part in file.relative_to(source).parts)
    ]
    if not list(map(format_of, files)):
        raise InputError(f"{source} holds no tables. Check the path.")
    return files


def _beside(file: Path, source: Path, target: Path) -> Path:
    output = target / file.relative_to(source)
    with suppress(OSError):  # Writing will say what is wrong.
        output.parent.mkdir(parents=True, exist_ok=True)
    return output
