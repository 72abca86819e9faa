"""Stands in for a coder: fills a sheet from `classmark suggest` with the example's labels."""

import csv
import sys
from pathlib import Path

from classmark.sheets import open_sheet, write_sheet

with Path(__file__).with_name("labels.csv").open(encoding="utf-8", newline="") as file:
    labels = {row["text"]: row["label"] for row in csv.DictReader(file)}

path = Path(sys.argv[1])
with open_sheet(path, expect=["text", "label"]) as sheet:
    rows = sheet.read()
    columns = {name: rows.strings(index) for index, name in enumerate(sheet.columns)}
columns["label"] = [labels[text] for text in columns["text"]]
with write_sheet(path, list(columns), inputs=[]) as writer:
    writer.write(list(columns.values()))
