"""Reads or codes one uploaded sheet, and prints JSON lines.

It is a process of its own, so that a file that unpacks to gigabytes cannot take a worker down.
"""

import resource
import sys
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from classmark.errors import ClassmarkError, LimitError
from classmark.sheets import open_sheet

MAX_ROWS = 1_000_000
_MAX_MEMORY = 3 << 30
PART_BYTES = 3 << 14
Line = dict[str, Any]


def _code(source: Path, reference: str, columns: list[str], rows: int) -> Iterator[Line]:
    from classmark.model import Model
    from classmark.predict import FileScorer
    from classmark.registry import Registry
    from classmark.shares import Count
    from classmark.texts import text_indices, text_names

    registry = Registry()
    artifact = registry.artifact(registry.resolve(reference))
    model, done, review = Model(artifact), 0, 0
    count = Count.of(model) if model.task.one_label else None
    # The first line decides the reply's status, so the columns are checked before it.
    with open_sheet(source, text_names(columns, model.manifest)) as sheet:
        text_indices(sheet, columns, model.manifest)
    yield {"progress": 0}
    name = source.name.removesuffix(".gz")
    suffix = {".xls": ".xlsx", ".ods": ".xlsx"}.get(Path(name).suffix.lower(), Path(name).suffix)
    target = source.with_name(f"coded{suffix}")
    coder = FileScorer(artifact, text_columns=columns, watch=count.add if count else None)
    for coded in coder.code(source, target):
        done, review = done + len(coded["review"]), review + sum(coded["review"])
        yield {"progress": done / max(1, rows)}
    with target.open("rb") as file:
        while part := file.read(PART_BYTES):
            yield {"part": b64encode(part).decode()}
    yield {
        "rows": rows,
        "review": review,
        "version": model.version,
        "suffix": suffix,
        "shares": count.estimate().model_dump() if count else None,
    }


def _lines(source: Path, reference: str | None, columns: list[str]) -> Iterator[Line]:
    with open_sheet(source, columns or ["text"]) as sheet:
        rows = 0
        for batch in sheet.batches():
            if (rows := rows + len(batch)) > MAX_ROWS:
                raise LimitError(f"The sheet has over {MAX_ROWS:,} rows. Use `classmark predict`.")
    if reference is None:
        yield {"columns": sheet.columns, "rows": rows}
    else:
        yield from _code(source, reference, columns, rows)


def main() -> None:
    file, reference, columns = orjson.loads(sys.stdin.buffer.read())
    source = Path(file)
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(
        resource.RLIMIT_DATA, (_MAX_MEMORY if hard < 0 else min(hard, _MAX_MEMORY), hard)
    )
    try:
        for line in _lines(source, reference, columns):
            print(orjson.dumps(line).decode(), flush=True)
    except ClassmarkError as error:
        detail = str(error).replace(file, "The sheet").replace(f"{source.parent}/", "")
        print(orjson.dumps({"error": detail, "kind": type(error).__name__}).decode())


if __name__ == "__main__":
    main()
