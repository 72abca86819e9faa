"""The one reader and writer of tables: CSV, TSV, Excel, JSON Lines and Parquet."""

from classmark.sheets.formats import open_sheet
from classmark.sheets.sheet import Batch, Sheet
from classmark.sheets.writer import SheetWriter, replacing, write_sheet

__all__ = ["Batch", "Sheet", "SheetWriter", "open_sheet", "replacing", "write_sheet"]
