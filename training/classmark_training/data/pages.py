"""Reads pages, and the values that are known for some of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from classmark.artifacts.manifest import Manifest
from classmark.errors import InputError
from classmark.kinds.extractor.pages.answers import encode
from classmark.label_sets import as_list
from classmark.sheets import Sheet, open_sheet
from classmark_training.data.rows import Row, strings_or_blank
from classmark_training.data.targets import Targets

_ID, _USUAL = "id", ("html", "text")


class Fields(Targets):
    def for_model(self, manifest: Manifest) -> list[Row]:
        return self.with_pages(manifest, None)

    def with_pages(self, manifest: Manifest, pages: Path | None) -> list[Row]:
        if self.label_columns or len(self.text_columns) > 1:
            raise InputError("An extractor takes one --text-column, and no --label-column.")
        column = (self.text_columns or manifest.settings["text_columns"])[0]
        named = read_pages(pages, column if self.text_columns else None)[0] if pages else None
        return read_answers(self.file, manifest.settings["fields"], column, named)


def _page_column(sheet: Sheet, names: Sequence[str]) -> int | None:
    return next((at for at in map(sheet.find, names) if at is not None), None)


def read_pages(file: Path, column: str | None) -> tuple[list[Row], str]:
    """Unlabelled rows, each with its id as its `document`, and the name of the pages' column."""
    with open_sheet(file, expect=[column] if column else _USUAL) as sheet:
        at = None if column else _page_column(sheet, _USUAL)
        at = sheet.column(column or _USUAL[0], "--text-column") if at is None else at
        batch = sheet.read()
        cells = batch.strings(at), batch.rows, batch.codes(sheet.find(_ID))
    rows = [Row((html,), (), file, n, document=id_) for html, n, id_ in zip(*cells, strict=True)]
    return rows, sheet.columns[at]


def _spellings(cell: str) -> list[str]:
    listed = as_list(cell)
    return listed if listed is not None else [cell] if cell else []


def read_answers(
    file: Path, fields: Sequence[str], column: str, pages: Sequence[Row] | None = None
) -> list[Row]:
    """Labelled rows. One with no page of its own names one of `pages` by its id."""
    with open_sheet(file, expect=[_ID, column, *fields]) as sheet:
        own = _page_column(sheet, [column, _USUAL[0]])
        ids = sheet.find(_ID)
        if own is None and (ids is None or pages is None):
            other = (
                "(`evaluate` can also find them by id, with --pages)"
                if pages is None
                else f"or their ids in a column {_ID!r}"
            )
            raise InputError(f"{file} has no pages. Add them in a column {column!r} {other}.")
        columns = [sheet.column(name) for name in fields]
        if len({own, *columns}) <= len(fields):
            raise InputError(f"{file}: a column is named twice. Give each column one job.")
        batch = sheet.read()
        texts = [""] * len(batch) if own is None else batch.strings(own)
        values = zip(*(strings_or_blank(batch, at) for at in columns), strict=True)
        cells = list(zip(texts, batch.rows, batch.codes(ids), values, strict=True))
    by_id: dict[str, set[str]] = {}
    for page in pages or ():
        by_id.setdefault(page.document, set()).add(page.text)
    rows = []
    for text, number, id_, given in cells:
        if text or id_ or any(given):
            answer = encode(dict(zip(fields, map(_spellings, given), strict=True)))
            row = Row((text,), (answer,), file, number, document=id_)
            rows.append(row if text.strip() or pages is None else _with_page(row, by_id))
    return rows


def _with_page(row: Row, by_id: dict[str, set[str]]) -> Row:
    if not row.document:
        raise InputError(f"{row.where}: its id is blank. Give the id of a page, or the page.")
    found = by_id.get(row.document, set())
    if len(found) != 1:
        fault = f"{len(found)} different pages have" if found else "no page has"
        raise InputError(f"{row.where}: {fault} its id. Check the {_ID!r} column of both files.")
    return replace(row, views=tuple(found))
