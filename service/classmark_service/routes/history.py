"""A model's versions, promotions and feedback."""

from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from classmark.errors import InputError
from classmark.feedback.review import most_scored
from classmark.model import Model
from classmark.registry import Promotion, Ref, Registry
from classmark_service.serving.background_scoring import agreements
from classmark_service.serving.catalogue import Catalogue

if TYPE_CHECKING:
    from classmark.feedback.store import Store

_VERSIONS_SHOWN = 100


class Version(BaseModel):
    version: str
    created: datetime
    accuracy: float | None
    rows: int = Field(description="The held-out rows behind the accuracy.")
    feedback: int = Field(description="The labelled items that it learnt from.")
    refused: bool


class FeedbackCounts(BaseModel):
    labelled: int
    pool: int
    set_aside: int
    compared: int = Field(description="The latest labelled items, scored by the served version.")
    agreed: int


class History(BaseModel):
    versions: list[Version]
    promotions: list[Promotion]
    retraining: str | None = Field(description="How the last one ended.")
    feedback: FeedbackCounts | None = Field(description="Null while the database is unavailable.")


def count_feedback(store: "Store", model: Model) -> FeedbackCounts:
    tally = store.tally(model.name)
    latest = store.latest_labelled(model.name, most_scored(model))
    try:
        compared, agreed = len(latest), agreements(model, latest)
    except InputError:  # The answers were given for an earlier version, with another task.
        compared = agreed = 0
    return FeedbackCounts(**asdict(tally), compared=compared, agreed=agreed)


def _version(registry: Registry, ref: Ref) -> Version:
    manifest = registry.manifest(ref)
    scores = manifest.scores
    use = manifest.feedback
    return Version(
        version=ref.version,
        created=manifest.created,
        accuracy=scores.accuracy if scores else None,
        rows=scores.n if scores else 0,
        feedback=use.labelled if use else 0,
        refused=registry.refused(ref),
    )


def read_history(catalogue: Catalogue, name: str, counts: FeedbackCounts | None) -> History:
    with catalogue.reading() as registry:
        shown = registry.versions(name)[-_VERSIONS_SHOWN:]
        last = registry.last_outcome(name)
        return History(
            versions=[_version(registry, Ref(name, version)) for version in shown],
            promotions=registry.history(name),
            retraining=last.reason if last else None,
            feedback=counts,
        )
