"""The web page and the API's docs, from the package's own files."""

from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, Response
from starlette.responses import FileResponse

from classmark.errors import NotFoundError
from classmark_service.http.access import requires
from classmark_service.service import Service

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_STRICT = f"{_POLICY}; require-trusted-types-for 'script'"
# Swagger UI writes its own HTML, styles and icons.
_FOR_SWAGGER = _POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'").replace(
    "img-src 'self'", "img-src 'self' data:"
)
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}


def routes(_: Service) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    package = find_spec("fastapi_offline")
    assert package and package.origin  # noqa: PT018
    swagger = Path(package.origin).with_name("static").glob("swagger-ui*")
    own = Path(str(files("classmark_service")), "static").iterdir()
    known = {path.name: path for path in (*swagger, *own) if path.suffix in _TYPES}

    def send(name: str, policy: str = _STRICT) -> Response:
        if name not in known:
            raise NotFoundError("The page has no such file.")
        headers = {
            "Content-Security-Policy": policy,
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-cache",
        }
        return FileResponse(known[name], headers=headers, media_type=_TYPES[known[name].suffix])

    @router.get("/")
    @requires("no key")
    async def page() -> Response:
        return send("index.html")

    @router.get("/docs")
    @requires("no key")
    async def docs() -> Response:
        return send("docs.html", _FOR_SWAGGER)

    @router.get("/static/{name}")
    @requires("no key")
    async def static(name: str) -> Response:
        return send(name)

    return router
