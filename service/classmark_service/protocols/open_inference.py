"""The Open Inference Protocol (KServe V2) over HTTP, with Triton's binary extension."""

import asyncio
import re
import struct
from importlib.metadata import version as release
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from fastapi import APIRouter, Request, Response
from pydantic import Field, NonNegativeInt

from classmark.errors import InputError, LimitError, UnavailableError
from classmark.kinds.base import Scores
from classmark.model import Model
from classmark_service.errors import MalformedError, documented
from classmark_service.http.access import requires
from classmark_service.http.openapi import request_body
from classmark_service.http.route_lookup import Route
from classmark_service.protocols.base import LenientBody, Name, as_json, classifier
from classmark_service.schemas import documented_by
from classmark_service.schemas.parsing import parse
from classmark_service.service import Service
from classmark_service.settings import ServiceSettings

HEADER = "Inference-Header-Content-Length"
_LENGTH = struct.Struct("<I")

Single = Annotated[list[str], Field(min_length=1, max_length=1)]


class Parameters(LenientBody):
    """Those of a request, an input and an output."""

    binary_data_output: bool = False
    binary_data_size: NonNegativeInt | None = None
    binary_data: bool | None = None
    classification: int = Field(0, ge=0, le=0, description="This extension is not offered.")


class Input(LenientBody):
    name: str
    datatype: Literal["BYTES"]
    shape: list[NonNegativeInt] = Field(min_length=1, max_length=2, description="[n] or [n, 1].")
    data: Annotated[list[str | Single], Field(fail_fast=True)] | None = None
    parameters: Parameters | None = None


class Output(LenientBody):
    name: Literal["label", "probabilities"]
    parameters: Parameters | None = None


class Inference(LenientBody):
    model_config = documented_by(
        {"inputs": [{"name": "text", "datatype": "BYTES", "shape": [1], "data": ["Yay"]}]}
    )

    id: str | None = None
    inputs: list[Input] = Field(min_length=1, max_length=1)
    outputs: list[Output] | None = Field(None, max_length=2)
    parameters: Parameters | None = None


def _unpack(data: memoryview, count: int) -> list[str]:
    """Reads exactly `count` strings, each after its length."""
    texts: list[str] = []
    end = 0
    while len(texts) < count and end + _LENGTH.size <= len(data):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(data, end)[0]
        try:
            texts.append(str(data[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise MalformedError(f"Text {len(texts)} is not UTF-8, or is cut short.") from None
    if len(texts) != count or end != len(data):
        raise MalformedError("The binary data's lengths do not fit its size and the shape.")
    return texts


def decode(
    body: bytes | bytearray, header: str | None, settings: ServiceSettings
) -> tuple[Inference, list[str]]:
    """Returns the request and its texts. `header` says how many bytes are JSON."""
    if header is not None and not (
        re.fullmatch("[0-9]{1,18}", header) and int(header) <= len(body)
    ):
        raise MalformedError(f"{HEADER} must be a number of bytes within the body.")
    split = len(body) if header is None else int(header)
    asked = parse(body[:split], Inference, settings)
    data = memoryview(body)[split:]
    (tensor,) = asked.inputs
    count = tensor.shape[0]
    size = (tensor.parameters or Parameters()).binary_data_size
    if tensor.shape[1:] not in ([], [1]):
        raise InputError("The input's shape must be [n] or [n, 1].")
    if count > settings.max_texts:
        raise LimitError(f"Send at most {settings.max_texts:,} texts in a request.")
    if (size or 0) != len(data):
        raise MalformedError(f"binary_data_size must be the number of bytes after {HEADER}.")
    if (size is None) == (tensor.data is None):
        raise InputError("Give the input either data or binary_data_size.")
    if tensor.data is None:
        return asked, _unpack(data, count)
    if len(tensor.data) != count:
        raise InputError("The input's shape does not fit the number of texts in its data.")
    return asked, [item if isinstance(item, str) else item[0] for item in tensor.data]


def _pack(values: Any) -> bytes:
    if isinstance(values, list):
        return b"".join(_LENGTH.pack(len(each)) + each for each in map(str.encode, values))
    return bytes(values.astype("<f4", copy=False).tobytes())


def _encode(model: Model, scores: Scores, asked: Inference) -> Response:
    """Writes the reply. A tensor has no null, so an unlabelled text gets "" and zeros."""
    rows = scores.probabilities.take(model.label_set.leaves, axis=1)
    rows[~scores.known] = 0
    best = np.where(scores.known, rows.argmax(axis=1), -1).tolist()
    labels = [model.labels[at] if at >= 0 else "" for at in best]
    tensors = {
        "label": ("BYTES", [len(labels)], labels),
        "probabilities": ("FP32", rows.shape, rows.ravel()),
    }
    usually = (asked.parameters or Parameters()).binary_data_output
    wanted: dict[str, bool | None] = {
        each.name: (each.parameters or Parameters()).binary_data for each in asked.outputs or ()
    }
    outputs, packed = [], []
    for name, binary in (wanted or dict.fromkeys(tensors)).items():
        datatype, shape, values = tensors[name]
        output: dict[str, Any] = {"name": name, "datatype": datatype, "shape": shape}
        if usually if binary is None else binary:
            packed.append(_pack(values))
            outputs.append(output | {"parameters": {"binary_data_size": len(packed[-1])}})
        else:
            outputs.append(output | {"data": values})
    reply = {"model_name": model.name, "model_version": model.version, "outputs": outputs}
    echo = {} if asked.id is None else {"id": asked.id}
    head = orjson.dumps(reply | echo, option=orjson.OPT_SERIALIZE_NUMPY)
    if not packed:
        return Response(head, media_type="application/json")
    headers = {HEADER: str(len(head))}
    return Response(b"".join([head, *packed]), 200, headers, "application/octet-stream")


def _metadata(model: Model, versions: list[str]) -> dict[str, Any]:
    return {
        "name": model.name,
        "versions": versions,
        "platform": "classmark",
        "inputs": [{"name": "text", "datatype": "BYTES", "shape": [-1]}],
        "outputs": [
            {"name": "label", "datatype": "BYTES", "shape": [-1]},
            {"name": "probabilities", "datatype": "FP32", "shape": [-1, len(model.labels)]},
        ],
        # The protocol allows no list as a parameter.
        "parameters": {"version": model.version, "labels": orjson.dumps(model.labels).decode()},
    }


def _server_routes(router: APIRouter, service: Service) -> None:
    about = {"name": "classmark", "version": release("classmark")}

    @router.get("")
    @requires("predict")
    async def v2_server() -> Response:
        """The Open Inference Protocol's server metadata."""
        return as_json(about | {"extensions": ["binary_tensor_data"]})

    @router.get("/health/live", include_in_schema=False)
    @requires("nothing")
    async def v2_live() -> Response:
        return as_json({"live": True})

    @router.get("/health/ready", include_in_schema=False)
    @requires("nothing")
    async def v2_ready() -> Response:
        if reason := service.catalogue.unready:
            return as_json({"ready": False, "error": reason}, 503)
        return as_json({"ready": True})


def _reference(request: Request) -> str:
    return "@".join(request.path_params.values())


def routes(service: Service) -> APIRouter:
    router = APIRouter(route_class=Route)
    _server_routes(router, service)
    run = service.threads.run_if_large

    @requires("predict")
    async def v2_model(model: Name, request: Request) -> Response:
        """A model's tensors. `parameters.labels` names the columns of `probabilities`."""
        loaded = await classifier(service, _reference(request))
        with service.catalogue.reading() as registry:
            versions = await asyncio.to_thread(registry.versions, loaded.name)
        return as_json(_metadata(loaded, versions))

    @requires("predict")
    async def v2_model_ready(model: Name, request: Request) -> Response:
        """Succeeds if the model can answer."""
        catalogue = service.catalogue
        if (reason := catalogue.unready) and model not in catalogue.production:
            raise UnavailableError(reason)
        loaded = await classifier(service, _reference(request))
        return as_json({"name": loaded.name, "ready": True})

    @requires("predict")
    async def v2_infer(model: Name, request: Request) -> Response:
        """Labels the texts of one BYTES tensor."""
        if request.headers.get("content-encoding", "identity") != "identity":
            raise MalformedError("Send the body without compression.")
        body = await service.body(request)
        header = request.headers.get(HEADER)
        asked, texts = await run(len(body), decode, body, header, service.settings)
        await classifier(service, _reference(request))
        loaded, scores = await service.score(_reference(request), texts)
        return await run(scores.probabilities.nbytes, _encode, loaded, scores, asked)

    lookup = documented(404, 422, 503)
    inference = documented(400, 413) | lookup
    inference[200] = {"content": {"application/octet-stream": {}}}
    # OpenAPI lists the first form alone: the second differs only in its path.
    for path, listed in (("/models/{model}", True), ("/models/{model}/versions/{version}", False)):
        router.get(path, responses=lookup, include_in_schema=listed)(v2_model)
        router.get(f"{path}/ready", responses=lookup, include_in_schema=listed)(v2_model_ready)
        router.post(
            f"{path}/infer",
            responses=inference,
            openapi_extra=request_body(Inference),
            include_in_schema=listed,
        )(v2_infer)
    return router
