"""The report of `classmark evaluate`: one HTML file, and a sheet of the labels in doubt."""

from classmark_training.report.page import write_report
from classmark_training.report.suspects import write_suspects

__all__ = ["write_report", "write_suspects"]
