"""POST /sheets/columns and /sheets/code: a whole sheet, through the command line's reader."""

import asyncio
import os
import re
import sys
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from starlette.responses import StreamingResponse

from classmark.errors import InputError, LimitError, UnavailableError
from classmark.sheets.formats import format_of
from classmark_service.errors import documented
from classmark_service.http.access import requires
from classmark_service.service import Service

_MAX_JOBS = 2
_MAX_LINE_BYTES = 1 << 24
_SUFFIX = re.compile(r"(\.\w{1,8}(\.gz)?)\Z", re.ASCII)
_LINES = "application/x-ndjson"
_FILE: Any = {
    "requestBody": {"required": True, "content": {"application/octet-stream": {"schema": {}}}}
}
_TOO_LARGE = "The sheet is too large to code here. Use `classmark predict`."
_STOPPED = orjson.dumps(
    {"error": _TOO_LARGE, "kind": "LimitError"}, option=orjson.OPT_APPEND_NEWLINE
)
Name = Annotated[
    str, Query(description="The file's name, for its extension.", examples=["bills.csv"])
]


def _check(line: bytes) -> None:
    found = orjson.loads(line)
    if "error" in found:
        kind = {"InputError": InputError, "LimitError": LimitError}.get(found["kind"])
        raise (
            kind(found["error"]) if kind else UnavailableError("The model cannot be read just now.")
        )


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["sheets"])
    slots = asyncio.Semaphore(_MAX_JOBS)
    problems = documented(404, 413, 422, 503)

    async def job(
        request: Request, name: str, reference: str | None, columns: list[str]
    ) -> AsyncGenerator[bytes]:
        """Yields the lines of a process that reads the sheet, which is deleted afterwards."""
        suffix = _SUFFIX.search(name.lower())
        file = Path(f"sheet{suffix[1] if suffix else ''}")
        format_of(file)
        body = await service.body(request)
        async with slots:
            with TemporaryDirectory(prefix="classmark-sheet-") as folder:
                await asyncio.to_thread((folder / file).write_bytes, body)
                command = sys.executable, "-m", "classmark_service.routes.sheet_job"
                # The job sees the registry that the service sees, which may be none.
                env = os.environ | {"CLASSMARK_REGISTRY": service.settings.registry or ""}
                process = await asyncio.create_subprocess_exec(
                    *command,
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=DEVNULL,
                    limit=_MAX_LINE_BYTES,
                    env=env,
                )
                assert process.stdin and process.stdout  # noqa: PT018
                try:
                    process.stdin.write(orjson.dumps([str(folder / file), reference, columns]))
                    process.stdin.close()
                    async for line in process.stdout:
                        yield line
                    if await process.wait():
                        yield _STOPPED
                finally:
                    with suppress(ProcessLookupError):
                        process.kill()

    @router.post("/sheets/columns", responses=problems, openapi_extra=_FILE)
    @requires("predict")
    async def sheet_columns(request: Request, name: Name) -> Response:
        """A sheet's `columns`, and its number of `rows`."""
        async with aclosing(job(request, name, None, [])) as lines:
            _check(line := await anext(lines))
        return Response(line, media_type="application/json")

    @router.post(
        "/sheets/code", responses={200: {"content": {_LINES: {}}}, **problems}, openapi_extra=_FILE
    )
    @requires("predict")
    async def code_sheet(
        request: Request,
        name: Name,
        model: Annotated[str, Query(examples=["joy"])],
        text_column: Annotated[list[str] | None, Query()] = None,
    ) -> Response:
        """JSON lines: `progress`, the coded file as base64 `part`s, then a summary or `error`."""
        served = await service.catalogue.get(model)
        lines = job(request, name, f"{served.model.name}@{served.model.version}", text_column or [])
        first = await anext(lines)

        async def rest() -> AsyncIterator[bytes]:
            async with aclosing(lines):
                yield first
                async for line in lines:
                    if line.startswith(b'{"rows"'):
                        served.meter.count(orjson.loads(line)["rows"])
                    yield line

        if first.startswith(b'{"error"'):
            await lines.aclose()
            _check(first)
        return StreamingResponse(rest(), media_type=_LINES)

    return router
