"""Turns the Policy Agendas tables into a classmark codebook."""

import csv
from pathlib import Path

# The training data follows the older codebook, which has immigration under topic 5.
LEFT_OUT = "9"


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["major"] != LEFT_OUT]


def write_codebook(folder: Path, output: Path) -> None:
    with output.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["label", "name", "parent", "description", "examples"])
        for row in read(folder / "us_pap_majors.csv"):
            writer.writerow([row["major"], row["name"], "", "", ""])
        for row in read(folder / "us_pap_subtopics.csv"):
            writer.writerow(
                [row["subtopic"], row["name"], row["major"], row["rule"], row["examples"]]
            )
