"""A row's text: which columns of a sheet hold it, and when two are the same."""

from collections.abc import Sequence

from classmark.artifacts.manifest import Manifest
from classmark.sheets import Batch, Sheet


def text_names(named: Sequence[str], manifest: Manifest | None = None) -> list[str]:
    """Every name that `text_indices` may look for, by which to find the header and the sheet."""
    return [*named] or ["text", *(manifest.settings.get("text_columns", ()) if manifest else ())]


def text_indices(sheet: Sheet, named: Sequence[str], manifest: Manifest | None = None) -> list[int]:
    """The columns that were named; or else those that the model was trained on; or else `text`."""
    trained = manifest.settings.get("text_columns", ()) if manifest else ()
    if (
        not named
        and trained
        and (sheet.find("text") is None or None not in map(sheet.find, trained))
    ):
        named = trained
    return [sheet.column(name, "--text-column") for name in named or ["text"]]


def join_views(views: Sequence[list[str]]) -> list[str]:
    return views[0] if len(views) == 1 else ["\n".join(parts) for parts in zip(*views, strict=True)]


def read_texts(batch: Batch, indices: Sequence[int]) -> list[str]:
    return join_views([batch.strings(index) for index in indices])


def plain(text: str) -> str:
    """The form in which texts or labels that differ only in case and spacing are equal."""
    return " ".join(text.casefold().split())
