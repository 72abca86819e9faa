"""The learners that build a version in their own way, without cross-validation."""

from dataclasses import dataclass

from classmark.artifacts.manifest import Manifest


@dataclass(frozen=True)
class Builder:
    """What such a learner provides. Code is given by name, and imported on first use."""

    card_sections: str  # A function of a manifest: what the card says in place of the usual.
    relearner: str = ""  # The `retraining.learners.Learner` that learns from its feedback.
    unteachable: str = ""  # Or else, what `retrain` tells the user.


BUILDERS = {
    "extractor": Builder(
        "classmark_training.methods.extraction.training:card_sections",
        relearner="classmark_training.versions.retraining.extractor:Relearner",
    ),
    "senses": Builder(
        "classmark_training.methods.senses.building:card_sections",
        relearner="classmark_training.versions.retraining.senses:SenseLearner",
    ),
    "lda": Builder(
        "classmark_training.methods.topics.building:card_sections",
        unteachable="A topic model does not learn from feedback. "
        "`train` a model with its codebook.",
    ),
    "lexicon": Builder(
        "classmark_training.methods.lexicon:card_sections",
        unteachable="A lexicon does not learn. `train` a model with it.",
    ),
}


def builder_of(manifest: Manifest) -> Builder | None:
    return BUILDERS.get(manifest.settings["learner"])
