"""Model kinds. Each loads from an artifact, and scores and explains a batch as arrays."""

from pkgutil import resolve_name
from typing import Any

from classmark.errors import ArtifactError
from classmark.tasks import TASKS

KINDS = {
    "linear": "classmark.kinds.linear:Linear",
    "accurate": "classmark.kinds.accurate:Accurate",
    "extractor": "classmark.kinds.extractor:Extractor",
    "kernel": "classmark.kinds.kernel_machine:Kernel",
    "lexicon": "classmark.kinds.lexicon:Lexicon",
    "decision-list": "classmark.kinds.decision_list:DecisionList",
    "autoencoder": "classmark.kinds.autoencoder:Autoencoder",
    "topics": "classmark.kinds.topics:Topics",
}


def kind_class(name: str, task: str = "label") -> Any:
    """Imports the class that serves a kind for a task."""
    if name not in KINDS or task not in TASKS:
        raise ArtifactError(f"This release has no {name} models of the task {task}. Upgrade it.")
    return resolve_name(TASKS[task].kinds.get(name, KINDS[name]))
