"""What POST /review takes and gives."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from classmark.feedback.review import ReviewCall, hand_out
from classmark.model import Model
from classmark_service.schemas import Body, documented_by
from classmark_service.schemas.feedback import Short
from classmark_service.service import Service

if TYPE_CHECKING:
    from classmark.feedback.store import Store


class ReviewRequest(Body):
    model_config = documented_by({"model": "joy", "coder": "ana"})

    model: str
    coder: Short = Field(description="Send it as the `source` of the feedback too.")
    count: int = Field(10, ge=1, le=100)
    skipped: list[Short] = Field([], max_length=10_000, description="Ids not to hand out again.")


class PoolText(BaseModel):
    id: str
    text: str
    source: str


class Queue(BaseModel):
    texts: list[PoolText] = Field(description="Most useful first. Others are not handed them.")
    waiting: int = Field(
        description="The texts that this coder could still label. In a large pool, at most so many."
    )


def queue(service: Service, store: "Store", model: Model, asked: ReviewRequest) -> Queue:
    call = ReviewCall(asked.coder, asked.count, set(asked.skipped), service.settings.review_overlap)
    with service.catalogue.reading() as registry:
        last = registry.last_outcome(model.name)
    handed, waiting = hand_out(store, model, call, last.ranking if last else ())
    texts = [PoolText(id=item.id, text=item.text, source=item.source) for item in handed]
    return Queue(texts=texts, waiting=waiting)
