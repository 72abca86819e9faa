"""Writes tables atomically: a file appears whole or not at all."""

import gzip
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from classmark.errors import InputError
from classmark.sheets.formats import format_of
from classmark.sheets.sheet import Append

# Level 9, the default, is several times slower for a few per cent.
_GZIP_LEVEL = 3
_BUILTIN = {str, int, float, bool, type(None)}


@dataclass(frozen=True)
class SheetWriter:
    path: Path
    columns: Sequence[str]
    _append: Append

    def write(self, columns: Sequence[Sequence[Any]]) -> None:
        """Add rows, given as one sequence of values for each column."""
        if len(columns) != len(self.columns) or len(set(map(len, columns))) != 1:
            raise ValueError(f"Expected {len(self.columns)} columns of one length.")
        if len(columns[0]):
            with _explained(self.path):
                self._append([_plain(column) for column in columns])


def _plain(column: Any) -> Sequence[Any]:
    values: Sequence[Any] = column.tolist() if hasattr(column, "tolist") else column
    if set(map(type, values)) <= _BUILTIN:
        return values
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check that its folder exists, is writable and has room."
        ) from None
    except UnicodeDecodeError:
        raise InputError(
            f"Cannot write {path}: a column holds bytes that are not text. Write .parquet instead."
        ) from None
    except UnicodeEncodeError:
        raise InputError(
            f"Cannot write {path}: a text holds half of a surrogate pair. Correct or remove it."
        ) from None


@contextmanager
def _drafting(path: Path, inputs: Sequence[Path]) -> Iterator[IO[bytes]]:
    _check_target(path, inputs)
    target = path.resolve()
    draft = target.with_name(f".classmark-{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _check_target(path: Path, inputs: Sequence[Path]) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is a folder or a device. Give the path of a file.")
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input, and would be lost. Choose another output.")


@contextmanager
def replacing(path: Path, inputs: Sequence[Path] = ()) -> Iterator[IO[bytes]]:
    """A binary file that appears at `path` whole or not at all, and never in place of an input.

    An OSError in the block is reported as a failure to write `path`.
    """
    with _explained(path), _drafting(path, inputs) as file:
        yield file


@contextmanager
def write_sheet(
    path: Path, columns: Sequence[str], inputs: Sequence[Path] = ()
) -> Iterator[SheetWriter]:
    """Write a table in the format of its extension. It never replaces one of `inputs`."""
    write = format_of(path, writing=True).function("write")
    with ExitStack() as stack:
        with _explained(path):
            stream = stack.enter_context(_drafting(path, inputs))
            if path.suffix.lower() == ".gz":
                packed = gzip.GzipFile("", "wb", _GZIP_LEVEL, stream, mtime=0)
                stream = cast(IO[bytes], stack.enter_context(packed))
            append = stack.enter_context(write(path, stream, columns))
        yield SheetWriter(path, columns, append)
        with _explained(path):
            stack.close()
