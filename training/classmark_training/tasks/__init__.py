"""What a model is asked for: one label, several, or a distribution of votes."""

from classmark_training.tasks.base import Task
from classmark_training.tasks.distribution import Distribution
from classmark_training.tasks.label import OneLabel
from classmark_training.tasks.several import SeveralLabels

TASKS: dict[str, Task] = {
    "label": OneLabel(),
    "labels": SeveralLabels(),
    "distribution": Distribution(),
}
