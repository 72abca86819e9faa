"""A table in memory that stands in for a file, so that Python's callers share every reader."""

import sys
from collections.abc import Mapping
from typing import Any, Self

from classmark.sheets.sheet import Batch, Batches, Sheet

# Python 3.11 can derive only from the concrete classes.
if sys.platform == "win32":
    from pathlib import WindowsPath as _Path
else:
    from pathlib import PosixPath as _Path


class MemoryTable(_Path):
    """A path that `open_sheet` opens from memory. Rows are numbered by position, from 0."""

    columns: Mapping[str, list[Any]]

    @classmethod
    def of(cls, name: str, columns: Mapping[str, list[Any]]) -> Self:
        """Errors call the table `name`. The columns must be of one length."""
        table = cls(name)
        table.columns = columns
        return table

    def sheet(self) -> Sheet:
        return Sheet(self, list(self.columns), self._batches)

    def _batches(self, size: int) -> Batches:
        columns = list(self.columns.values())
        rows = range(len(columns[0]) if columns else 0)
        for start in rows[::size]:
            cells = [column[start : start + size] for column in columns]
            yield Batch(self, rows[start : start + size], cells.__getitem__)
