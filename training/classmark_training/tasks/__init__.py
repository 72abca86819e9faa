"""How each task of `classmark.tasks` is fitted and scored."""

from pkgutil import resolve_name

from classmark.tasks import TASKS
from classmark_training.tasks.base import Trainer


def trainer_for(task: str) -> Trainer:
    trainer: Trainer = resolve_name(TASKS[task].trainer)()
    return trainer
