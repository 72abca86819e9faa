"""Opens a file as bytes or lines: decompresses, decodes and enforces the size limits."""

import gzip
import io
import json
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

from classmark.errors import InputError
from classmark.sheets.limits import MAX_CHARACTERS, check_expansion, too_long

_BLOCK = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b"


def damaged(path: Path, kind: str) -> InputError:
    return InputError(
        f"{path} is damaged, cut short or not {kind}. "
        "Check its extension, or save or download it again."
    )


def empty(path: Path) -> InputError:
    return InputError(f"{path} is empty. Give a table with named columns and a row for each text.")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            # Browsers may decompress a download but keep its .gz name, so check the content.
            if file.peek(2).startswith(_GZIP_MAGIC):
                with gzip.GzipFile(fileobj=file) as stream:
                    yield cast(IO[bytes], stream)
            else:
                yield file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise damaged(path, "a gzip file") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def check_gzip(path: Path) -> None:
    """Decompresses without parsing, to find damage or a compression bomb before any real work."""
    with open_bytes(path) as stream:
        while isinstance(stream, gzip.GzipFile) and stream.read(_BLOCK):
            check_expansion(path, stream.tell())


@contextmanager
def open_seekable(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file for random access, decompressing a gzip file to a temporary copy."""
    with open_bytes(path) as stream:
        if not isinstance(stream, gzip.GzipFile):
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield copy


class Lines:
    """Lines with their endings. `characters` counts what was read, a block at a time."""

    def __init__(self, path: Path, text: IO[str]) -> None:
        self.characters = 0
        self._lines = chain.from_iterable(self._blocks(path, text))

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def _blocks(self, path: Path, text: IO[str]) -> Iterator[list[str]]:
        count = 0
        while block := text.read(_BLOCK):
            lines = io.StringIO(block, newline="").readlines()
            if not block.endswith("\n"):
                rest = text.readline(MAX_CHARACTERS + 1)
                lines[-1:] = io.StringIO(lines[-1] + rest, newline="").readlines()
                self.characters += len(rest)
            self.characters += len(block)
            count += len(lines)
            if len(lines[-1]) > MAX_CHARACTERS:
                raise too_long(path, f"line {count}")
            yield lines


@contextmanager
def open_lines(path: Path, advice: str = 'In Excel, choose "CSV UTF-8".') -> Iterator[Lines]:
    with open_bytes(path) as stream:
        encoding = json.detect_encoding(cast(Any, stream).peek(4)[:4])
        with io.TextIOWrapper(stream, encoding, newline="") as text:
            try:
                yield Lines(path, text)
            except UnicodeError:
                raise InputError(
                    f"{path}, line {_undecodable_line(text)}: these bytes are not UTF-8 or UTF-16 "
                    f"text, but perhaps Windows-1252. Save the file as UTF-8. {advice}"
                ) from None


def _undecodable_line(text: IO[str]) -> int:
    text.seek(0)
    line = 1
    try:
        while piece := text.readline(_BLOCK):
            line += piece.endswith(("\n", "\r"))
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
    return line
