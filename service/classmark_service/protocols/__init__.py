"""Other wire formats. Each is an adapter over the one predict call and the one feedback call."""

from fastapi import APIRouter

from classmark_service.protocols import hugging_face, label_studio, open_inference
from classmark_service.service import Service

PROTOCOLS = {
    "/v2": open_inference.routes,
    "/hf": hugging_face.routes,
    "/label-studio": label_studio.routes,
}


def routes(service: Service) -> APIRouter:
    everything = APIRouter()
    for prefix, adapter in PROTOCOLS.items():
        everything.include_router(adapter(service), prefix=prefix, tags=["other protocols"])
    return everything
