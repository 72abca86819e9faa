"""The parts of the OpenAPI description that FastAPI cannot work out."""

from typing import Any

from fastapi import FastAPI

from classmark_service.errors import documented
from classmark_service.http.access import KEYLESS, need_of
from classmark_service.http.fast_path import HotRoute
from classmark_service.schemas import Body

_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}


def describe_route(app: FastAPI, path: str, route: HotRoute, *errors: int) -> None:
    """Gives a hot route its entry and its 405. `FastPathApp` takes every POST to it."""

    async def signature(body: object) -> None: ...

    signature.__annotations__["body"] = route.request
    app.post(
        path,
        name=route.name,
        description=route.description,
        response_model=route.reply,
        status_code=route.status,
        responses=documented(400, 404, 413, 422, 503, *errors),
        tags=["texts"],
    )(signature)


def describe_access(app: FastAPI, keyed: bool) -> None:
    """Adds each route's scope. The description is still built at its first request."""
    build = app.openapi
    refusals = {str(status): entry for status, entry in documented(401, 403).items()}

    def with_access() -> dict[str, object]:
        document = build()
        document["components"]["securitySchemes"] = _SCHEMES
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                if (need := need_of(method.upper(), path)) not in KEYLESS:
                    ways = [{scheme: [need]} for scheme in _SCHEMES]
                    operation["security"] = ways if keyed else [*ways, {}]
                    operation["responses"] |= refusals
        return document

    app.openapi = with_access  # type: ignore[method-assign]


def request_body(schema: type[Body]) -> dict[str, Any]:
    """The OpenAPI entry for a body that a route reads itself."""
    whole = schema.model_json_schema()
    parts = whole.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inline(parts[node["$ref"].rpartition("/")[2]])
        return {key: inline(item) for key, item in node.items()}

    content = {"application/json": {"schema": inline(whole)}}
    return {"requestBody": {"required": True, "content": content}}
