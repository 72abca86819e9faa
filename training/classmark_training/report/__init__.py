"""The outputs of `classmark evaluate`: an HTML report, and a sheet of suspect labels."""

from classmark_training.report.page import write_report
from classmark_training.report.suspects import write_suspects

__all__ = ["write_report", "write_suspects"]
