"""The parts of the OpenAPI description that FastAPI cannot work out."""

from typing import Any

from fastapi import APIRouter, FastAPI

from classmark_service.errors import documented
from classmark_service.http.access import KEYLESS, requires
from classmark_service.http.route_lookup import Finder, JsonRoute
from classmark_service.schemas import Body

_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}


def json_router(*routes: JsonRoute, errors: tuple[int, ...] = ()) -> APIRouter:
    """Gives each route its OpenAPI entry and its 405. `FastPathApp` answers every POST to it."""
    router = APIRouter(tags=["texts"])
    for route in routes:

        async def signature(body: object) -> None: ...

        signature.__annotations__["body"] = route.request
        vars(signature)["json_route"] = route
        router.post(
            route.path,
            name=route.path.strip("/"),
            description=route.description,
            response_model=route.reply,
            status_code=route.status,
            responses=documented(400, 404, 413, 422, 503, *errors),
        )(requires(route.scope)(signature))
    return router


def describe_access(app: FastAPI, keyed: bool) -> None:
    """Adds each route's scope. The description is still built at its first request."""
    build = app.openapi
    refusals = {str(status): entry for status, entry in documented(401, 403).items()}

    def with_access() -> dict[str, object]:
        document = build()
        document["components"]["securitySchemes"] = _SCHEMES
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                if (scope := Finder(app).find(method.upper(), path).scope) not in KEYLESS:
                    ways = [{scheme: [scope]} for scheme in _SCHEMES]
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
