"""Which module reads and writes each extension. Each is imported on first use."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from classmark.errors import InputError
from classmark.sheets.memory import MemoryTable
from classmark.sheets.sheet import Sheet
from classmark.sheets.streams import check_gzip, empty


@dataclass(frozen=True)
class Format:
    module: str
    options: Mapping[str, str] = field(default_factory=dict)
    writable: bool = True
    reader: str = "read"

    def function(self, name: str) -> Callable[..., Any]:
        module = import_module(f"classmark.sheets.{self.module}")
        return partial(getattr(module, name), **self.options)


_FORMATS = {
    ".csv": Format("delimited", {"delimiter": ","}),
    ".tsv": Format("delimited", {"delimiter": "\t"}),
    ".xlsx": Format("excel"),
    ".xls": Format("excel", writable=False),
    ".ods": Format("excel", writable=False),
    ".jsonl": Format("jsonl"),
    ".ndjson": Format("jsonl"),
    ".json": Format("jsonl", writable=False, reader="read_list"),
    ".parquet": Format("parquet"),
}
# Only for a file that is given by name. In a folder, it is as likely a note or one whole document.
_TEXT = Format("delimited", writable=False, reader="read_text")


def _extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def format_of(path: Path, writing: bool = False) -> Format:
    known = {name: kind for name, kind in _FORMATS.items() if kind.writable or not writing}
    extension = _extension(path)
    if extension not in known:
        raise InputError(
            f"Cannot {'write' if writing else 'read'} {path}: its name must end in one of "
            f"{', '.join(known)}, with .gz after it if it is gzipped."
        )
    return known[extension]


def open_sheet(path: Path, expect: Sequence[str] = ()) -> Sheet:
    """Open a table. `expect` holds likely column names, which help to find the header."""
    if isinstance(path, MemoryTable):
        return path.sheet()
    try:
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not path.is_file():
        raise InputError(f"{path} is a folder or a pipe. Give the path of one file.")
    kind = _TEXT if _extension(path) == ".txt" else format_of(path)
    if not size:
        raise empty(path)
    check_gzip(path)
    sheet: Sheet = kind.function(kind.reader)(path, expect)
    return sheet
