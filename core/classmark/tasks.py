"""The table of tasks: what a model can be asked for, and all that differs between them."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from classmark.label_sets import as_list, parse_json

MAX_VALUE = 1e9  # How far from 0 a model of a value can learn.
_TRAINING = "classmark_training"


@dataclass(frozen=True)
class Task:
    """Code is given by name and imported on first use, so serving never imports training's."""

    trainer: str = f"{_TRAINING}.tasks.label:OneLabel"  # A `Trainer`, which fits and scores.
    targets: str = f"{_TRAINING}.data.targets:Targets"  # A `Targets`, which reads rows.
    evaluator: str = ""  # A function of a model and rows, to use in place of the trainer's scores.
    kinds: Mapping[str, str] = field(default_factory=dict)  # Classes to use in place of `KINDS`'.
    answer_field: str = "label"  # Which of a feedback request's fields holds a whole answer.
    stored_as: type = str  # A label, a JSON list of labels, or a JSON object with labels as keys.
    one_label: bool = False  # Teachers, hierarchies, shares and a promise of recall need this.
    multi_label: bool = False  # An answer is a whole set of labels.
    gives_labels: bool = True  # False if the labels only name the parts of an answer.
    share_columns: bool = False  # `predict` adds a column for each label's probability.
    checks_text: bool = False  # Checking an answer means reading its text, which is slow.
    respelt: bool = True  # Retraining may rewrite a stored answer as `Kind.spell` gives it.
    cross_validated: bool = True  # `train` makes it. Other tasks have commands of their own.

    def labels_in(self, answer: str, known: Container[str] = ()) -> list[str]:
        """Returns the labels that a stored answer names."""
        if self.stored_as is str or answer in known:
            return [answer]
        named = as_list(answer) if self.stored_as is list else parse_json(answer, dict)
        return [answer] if named is None else list(named)


TASKS = {
    "label": Task(one_label=True),
    "labels": Task(
        f"{_TRAINING}.tasks.multi_label:MultiLabelTask",
        f"{_TRAINING}.data.targets:LabelSets",
        kinds={"linear": "classmark.kinds.multi_label:MultiLabel"},
        answer_field="labels",
        stored_as=list,
        multi_label=True,
    ),
    "distribution": Task(
        f"{_TRAINING}.tasks.distribution:Distribution",
        f"{_TRAINING}.data.targets:Votes",
        share_columns=True,
    ),
    "value": Task(
        f"{_TRAINING}.tasks.value:Value",
        f"{_TRAINING}.data.targets:Values",
        kinds={"kernel": "classmark.kinds.kernel_machine:Regression"},
        answer_field="value",
        stored_as=dict,
        gives_labels=False,
    ),
    # The senses of a word. It is evaluated on the first use in each text.
    "uses": Task(answer_field="uses", stored_as=list, checks_text=True, cross_validated=False),
    "fields": Task(
        targets=f"{_TRAINING}.data.pages:Fields",
        evaluator=f"{_TRAINING}.methods.extraction.scoring:evaluate",
        answer_field="fields",
        stored_as=dict,
        gives_labels=False,
        checks_text=True,
        respelt=False,
        cross_validated=False,
    ),
}


def labels_in_any(answer: str, known: Container[str] = ()) -> list[str]:
    """As `Task.labels_in`, for stored feedback, which does not record the task it was given for."""
    readings = (task.labels_in(answer, known) for task in TASKS.values())
    return [answer] if answer in known else next((x for x in readings if x != [answer]), [answer])
