"""The names of models, of their versions, and of the files beside a version."""

import re
from dataclasses import dataclass

from classmark.errors import InputError

# Files that may lie beside a version.
LEARNT = "feedback.parquet"  # The feedback that it learnt.
REFUSED = "refused"  # Why the gate refused it.
BLAMED = "blamed.parquet"  # The labels that the gate found to do harm while it was being made.
WITHDRAWN = "withdrawn"  # It learnt a text that has since been erased.
# Only read: the labels that it brought in or, if it was refused, those that were blamed.
INTRODUCED = "introduced.parquet"
CLAIM = "claim"  # Reserves a number. A starter that keeps its own number has none.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


@dataclass(frozen=True)
class Ref:
    """One version of one model."""

    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def folder(self) -> str:
        return f"{self.name}/versions/{self.version}"


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise InputError(
            "A model's name has up to 64 letters, digits, dots, dashes and underscores, "
            "and starts with a letter or a digit."
        )
    return name
