"""What results share: they print as text tables, and turn into DataFrames."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from classmark.errors import InputError, UnavailableError

if TYPE_CHECKING:
    from classmark.replies import Prediction


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """The lines of a table, with its columns aligned."""
    lines = [header, *([" ".join(str(cell).split()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


class Tabular:
    """A result that can be given as a table."""

    __slots__ = ()

    def to_records(self) -> list[dict[str, Any]]:
        """A dictionary for each row, which Polars and Arrow take too."""
        raise NotImplementedError

    def to_frame(self, index: Any = None) -> Any:
        """A pandas DataFrame. Pass the texts' own `index` to join it to their table."""
        try:
            pandas = import_module("pandas")
        except ImportError:
            raise UnavailableError(
                "to_frame needs pandas. Run `pip install pandas`, or use to_records."
            ) from None
        records = self.to_records()
        if index is not None and len(index) != len(records):
            raise InputError(f"`index` has {len(index):,} rows, and there are {len(records):,}.")
        return pandas.DataFrame(records, index=index)


class PredictionList(list["Prediction"], Tabular):
    """A list of plain dictionaries, one for each text."""

    __slots__ = ()

    def to_records(self) -> list[dict[str, Any]]:
        return list(map(dict, self))
