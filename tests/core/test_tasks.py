from pkgutil import resolve_name

import pytest

from classmark.errors import ArtifactError
from classmark.kinds.base import Kind
from classmark.model import Model
from classmark.tasks import TASKS, labels_in_any
from classmark_service.schemas.feedback import FeedbackItem
from classmark_training.data.targets import Targets
from tests import models


@pytest.mark.parametrize("name", TASKS)
def test_a_task_names_code_and_a_field_that_exist(name):
    task = TASKS[name]
    assert resolve_name(task.trainer)().evaluate
    assert issubclass(resolve_name(task.targets), Targets)
    assert not task.evaluator or callable(resolve_name(task.evaluator))
    assert all(issubclass(resolve_name(kind), Kind) for kind in task.kinds.values())
    assert task.answer_field in FeedbackItem.model_fields


@pytest.mark.parametrize(
    ("name", "answer", "labels"),
    [
        ("label", "[draft]", ["[draft]"]),
        ("label", '["a"]', ['["a"]']),
        ("labels", '["a","b"]', ["a", "b"]),
        ("labels", "[]", []),
        ("labels", "[1]", ["[1]"]),
        ("uses", '["a",null]', ["a"]),
        ("uses", "a", ["a"]),
        ("value", '{"size":2.5}', ["size"]),
        ("fields", '{"a":null,"b":"x"}', ["a", "b"]),
    ],
)
def test_the_task_says_which_labels_an_answer_names(name, answer, labels):
    assert TASKS[name].labels_in(answer, known={"[1]"}) == labels
    assert name == "label" or labels_in_any(answer, known={"[1]"}) == labels


def test_a_model_of_an_unknown_task_asks_for_an_upgrade():
    with pytest.raises(ArtifactError, match="Upgrade"):
        Model(models.flat().amended(task="ranking"))
