"""Model kinds. Each loads from an artifact, and scores and explains a batch as arrays."""

from pkgutil import resolve_name
from typing import Any

from classmark.artifacts.artifact import Artifact
from classmark.errors import ArtifactError
from classmark.kinds.base import Kind
from classmark.labels import LabelSet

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
# Tasks that a kind serves with another class.
_BY_TASK = {
    ("linear", "labels"): "classmark.kinds.multi_label:MultiLabel",
    ("kernel", "value"): "classmark.kinds.kernel_machine:Regression",
}


def kind_class(name: str, task: str = "label") -> Any:
    if name not in KINDS:
        raise ArtifactError(f"This release has no {name} models. Upgrade it.")
    return resolve_name(_BY_TASK.get((name, task), KINDS[name]))


def load_kind(artifact: Artifact, labels: LabelSet) -> Kind:
    kind: Kind = kind_class(artifact.manifest.kind, artifact.manifest.task).load(artifact, labels)
    return kind
