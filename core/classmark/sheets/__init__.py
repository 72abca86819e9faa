"""The one reader and writer of tables: CSV, TSV, Excel, JSON Lines and Parquet."""

from classmark.sheets.formats import open_sheet
from classmark.sheets.sheet import Batch, Sheet
from classmark.sheets.writer import SheetWriter, write_sheet

__all__ = ["Batch", "Sheet", "SheetWriter", "open_sheet", "write_sheet"]
