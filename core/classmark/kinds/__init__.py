"""Model kinds. Each loads from an artifact, and scores and explains a batch as arrays."""

from importlib import import_module

from classmark.artifact import Artifact
from classmark.errors import ArtifactError
from classmark.kinds.base import Kind
from classmark.labels import LabelSet

KINDS = {
    "linear": "classmark.kinds.linear:Linear",
    "accurate": "classmark.kinds.accurate:Accurate",
    "lexicon": "classmark.kinds.lexicon:Lexicon",
}


def load_kind(artifact: Artifact, labels: LabelSet) -> Kind:
    if artifact.manifest.kind not in KINDS:
        raise ArtifactError(f"This release has no {artifact.manifest.kind} models. Upgrade it.")
    module, _, name = KINDS[artifact.manifest.kind].partition(":")
    kind: Kind = getattr(import_module(module), name).load(artifact, labels)
    return kind
