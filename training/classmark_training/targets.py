"""Reads a text's several labels, or its shares of votes."""

from collections.abc import Sequence
from pathlib import Path

from classmark_training.options import TrainOptions
from classmark_training.rounds import read_master
from classmark_training.tables import Row


def read_training(
    file: Path, sheets: Sequence[Path], options: TrainOptions, need_labels: bool
) -> tuple[list[Row], TrainOptions]:
    return read_master(file, sheets, options, need_labels).rows, options
