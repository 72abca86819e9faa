"""`Sheet` and `Batch`: the interface to a table, the same for every format."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Self

from classmark.errors import InputError
from classmark.sheets.cells import as_code, as_texts, fold
from classmark.sheets.limits import check_width

_NAMES_SHOWN = 30
_NAME_LENGTH = 40


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. `rows` numbers them as a spreadsheet or an editor would."""

    path: Path
    rows: Sequence[int]
    _column: Callable[[int], list[Any]]

    def __len__(self) -> int:
        return len(self.rows)

    def cells(self, index: int) -> list[Any]:
        """One column as the file typed it, with None for a missing value."""
        return self._column(index)

    def strings(self, index: int) -> list[str]:
        """One column as text, with "" for a missing value."""
        cells = self.cells(index)
        try:
            return as_texts(cells)
        except UnicodeDecodeError as error:
            row = self.rows[cells.index(error.object)]
            raise InputError(
                f"{self.path}, row {row}: column {index + 1} holds bytes that are not UTF-8 text. "
                "Choose another column, or store this one as text."
            ) from None

    def codes(self, index: int | None) -> list[str]:
        """One column of labels or ids. A column that the table lacks is blank."""
        if index is None:
            return [""] * len(self)
        cells = self.strings(index)
        spelt = {cell: as_code(cell) for cell in set(cells)}
        return [spelt[cell] for cell in cells]


Batches = Generator[Batch, None, None]
# Adds rows, given column by column, to a file that is being written.
Append = Callable[[Sequence[Sequence[Any]]], None]


@dataclass(frozen=True)
class Sheet:
    """An open table. Each call of `batches` or `read` starts from the first row."""

    path: Path
    columns: list[str]
    _batches: Callable[[int], Batches]
    _readers: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        check_width(self.path, len(self.columns))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._readers.close()

    def find(self, name: str) -> int | None:
        """Returns a column's index or None. An exact name beats one in another case or spacing."""
        found = [i for i, column in enumerate(self.columns) if column == name] or [
            i for i, column in enumerate(self.columns) if fold(column) == fold(name)
        ]
        if len(found) > 1:
            places = " and ".join(str(i + 1) for i in found)
            raise InputError(
                f"{self.path}: columns {places} are each named {name!r}. Rename all but one."
            )
        return found[0] if found else None

    def column(self, name: str, option: str = "") -> int:
        """Like `find`, but raises if it is missing, suggesting the flag `option`."""
        index = self.find(name)
        if index is not None:
            return index
        names = ", ".join(repr(column[:_NAME_LENGTH]) for column in self.columns[:_NAMES_SHOWN])
        if len(self.columns) > _NAMES_SHOWN:
            names += f" and {len(self.columns) - _NAMES_SHOWN} more"
        advice = f"Choose one with {option}" if option else "Rename one"
        raise InputError(
            f"{self.path} has no column {name!r}. Its columns are {names}. "
            f"{advice}, or add a header row if it has none."
        )

    def batches(self, size: int = 10_000) -> Iterator[Batch]:
        """Batches of at most `size` rows, and of fewer where the rows are long."""
        if size < 1:
            raise ValueError("A batch needs at least one row.")
        return self._readers.enter_context(closing(self._batches(size)))

    def read(self) -> Batch:
        parts = list(self.batches())
        return Batch(
            self.path,
            list(chain.from_iterable(part.rows for part in parts)),
            lambda index: list(chain.from_iterable(part.cells(index) for part in parts)),
        )
