"""What a model is asked for: one label, several, a distribution of votes, or a value."""

from classmark_training.tasks.base import Task
from classmark_training.tasks.distribution import Distribution
from classmark_training.tasks.label import OneLabel
from classmark_training.tasks.multi_label import MultiLabelTask
from classmark_training.tasks.value import Value

TASKS: dict[str, Task] = {
    "label": OneLabel(),
    "labels": MultiLabelTask(),
    "distribution": Distribution(),
    "value": Value(),
}
