"""FastAPI + fastText, as lean as FastAPI allows. It answers with the best label alone."""

import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path

import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel

from benchmarks.harness.run import ROOT
from benchmarks.harness.servers import HOST, Server, free_ports, serve
from benchmarks.peers.fast_text import FastText


class Texts(BaseModel):
    texts: list[str]


def body(texts: list[str]) -> object:
    return {"texts": texts}


def create_app() -> FastAPI:
    model = FastText(Path(os.environ["FASTTEXT_MODEL"]))
    app = FastAPI()

    @app.post("/predict")
    async def predict(request: Texts) -> Response:
        best = (model.one(text, 1)[0] for text in request.texts)
        replies = [{"label": label, "probability": probability} for probability, label in best]
        return Response(orjson.dumps({"predictions": replies}), media_type="application/json")

    return app


def serve_fasttext(model: Path) -> AbstractContextManager[Server]:
    (port,) = free_ports(1)
    command = [
        *(sys.executable, "-m", "uvicorn", f"{__name__}:create_app", "--factory"),
        *(f"--app-dir={ROOT}", f"--host={HOST}", f"--port={port}", "--loop=uvloop"),
        *("--http=httptools", "--no-access-log", "--no-proxy-headers"),
    ]
    return serve(command, port, "/openapi.json", {"FASTTEXT_MODEL": str(model)})
