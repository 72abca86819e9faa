"""Other wire formats. Each is an adapter over the one predict call and the one feedback call."""

from fastapi import APIRouter

from classmark_service.catalogue import Catalogue
from classmark_service.feedback import Feedback
from classmark_service.predictor import Predictor
from classmark_service.protocols import hugging_face, label_studio, open_inference
from classmark_service.protocols.base import Service
from classmark_service.settings import ServiceSettings

PROTOCOLS = {
    "/v2": open_inference.routes,
    "/hf": hugging_face.routes,
    "/label-studio": label_studio.routes,
}


def router(
    predictor: Predictor, feedback: Feedback, catalogue: Catalogue, settings: ServiceSettings
) -> APIRouter:
    service, everything = Service(predictor, feedback, catalogue, settings), APIRouter()
    for prefix, routes in PROTOCOLS.items():
        everything.include_router(routes(service), prefix=prefix, tags=["other protocols"])
    return everything
