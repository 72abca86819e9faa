"""POST /feedback and DELETE /feedback/{model}/{id}."""

from fastapi import APIRouter

from classmark.errors import NotFoundError
from classmark_service.errors import documented
from classmark_service.http.access import requires
from classmark_service.http.openapi import json_router
from classmark_service.http.route_lookup import JsonRoute
from classmark_service.schemas.feedback import FeedbackReceipt, FeedbackRequest
from classmark_service.service import Service


def routes(service: Service) -> APIRouter:
    about = "Stores the right label for each text. The reply comes after the commit."
    handle = service.feedback.post
    post = JsonRoute("/feedback", about, FeedbackRequest, FeedbackReceipt, handle, "feedback", 201)
    router = json_router(post, errors=(409,))

    @router.delete(
        "/feedback/{model}/{id:path}", status_code=204, responses=documented(404, 422, 503)
    )
    @requires("feedback")
    async def erase_feedback(model: str, id: str, keep_pool: bool = False) -> None:
        """Erases an item and, unless `keep_pool` is true, its text's copies in the pool."""
        if not await service.feedback.erase(model.partition("@")[0], [id], keep_pool):
            raise NotFoundError("The model has no feedback with that id.")

    return router
