"""The contract that every protocol keeps. A new one adds a line to WIRES."""

import base64
import copy
import json
import struct
from collections.abc import Callable
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest

from classmark_service.protocols import PROTOCOLS
from tests.service.servers import problem, serving

SECRET = "my private words"
TEXTS = ["What a lovely day! 🎉", "I hate this\0 awful tax", "Student loans for higher education"]
SPLIT = "Inference-Header-Content-Length"


@dataclass
class Wire:
    path: str
    ask: Callable  # (texts, labels) -> JSON, and the bytes after it
    read: Callable  # (response, labels) -> for each text, its (label, probability), best first

    def post(self, server, model, texts, labels=("joy", "not_joy"), **headers):
        return self.send(server, model, *self.ask(texts, labels), **headers)

    def send(self, server, model, fields, rest, **headers):
        head = json.dumps(fields).encode()
        headers |= {SPLIT: str(len(head))} if rest else {}
        return server.client.post(self.path.format(model), content=head + rest, headers=headers)


def tensor(texts, **more):
    return {"inputs": [{"name": "text", "datatype": "BYTES", "shape": [len(texts)], **more}]}


def packed(texts, _=None):
    data = b"".join(struct.pack("<I", len(text.encode())) + text.encode() for text in texts)
    return tensor(texts, parameters={"binary_data_size": len(data)}), data


def read_tensors(response, labels):
    best, scores = response.json()["outputs"]
    rows = np.reshape(scores["data"], scores["shape"]).tolist()
    ranked = [sorted(zip(labels, row, strict=True), key=lambda p: -p[1]) for row in rows]
    assert best["data"] == [top[0][0] if top[0][1] else "" for top in ranked]
    return [top if top[0][1] else [] for top in ranked]


def tasks(texts, labels):
    choices = "".join(f"<Choice value={quoteattr(label)}/>" for label in labels)
    form = (
        f'<View><Text name="t" value="$t"/><Choices name="c" toName="t">{choices}</Choices></View>'
    )
    return {"label_config": form, "tasks": [{"data": {"t": text}} for text in texts]}, b""


def read_results(response, _):
    return [
        [(result["value"]["choices"][0], each["score"]) for result in each["result"]]
        for each in response.json()["results"]
    ]


WIRES = {
    "v2": Wire("/v2/models/{}/infer", lambda t, _: (tensor(t, data=t), b""), read_tensors),
    "v2-binary": Wire("/v2/models/{}/versions/2/infer", packed, read_tensors),
    "hf": Wire(
        "/hf/{}",
        lambda texts, _: ({"inputs": texts, "parameters": {"top_k": 999}}, b""),
        lambda reply, _: [[(c["label"], c["score"]) for c in top] for top in reply.json()],
    ),
    "label-studio": Wire("/label-studio/{}/predict", tasks, read_results),
}


@pytest.fixture(params=WIRES)
def wire(request):
    return WIRES[request.param]


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_texts": 3, "max_text_bytes": 100, "max_request_bytes": 4000}
    keys = {"predict_keys": "KEY:p", "feedback_keys": "KEY-f"}
    with serving(tmp_path_factory.mktemp("strict"), models="joy", **limits, **keys) as running:
        yield running


def refusal(response, status):
    assert response.status_code == status, response.text
    assert SECRET not in response.text
    assert response.json()["error"] == response.json()["detail"]
    return response.json()["error"]


def test_every_protocol_is_under_contract():
    assert {"/" + wire.path.split("/")[1] for wire in WIRES.values()} == PROTOCOLS.keys()


@pytest.mark.parametrize(("model", "copies"), [("joy", 1), ("bill-topics", 1), ("joy", 900)])
def test_answers_are_those_of_predict(server, wire, model, copies):
    labels = json.loads(server.client.get(f"/v2/models/{model}").json()["parameters"]["labels"])
    texts = ["", *TEXTS, " \n"] * copies
    expected = server.predictions(model=model, texts=texts, top_k=len(labels))
    found = wire.read(wire.post(server, model, texts, labels), labels)
    assert len(found) == len(texts)
    assert [bool(top) for top in found[:5]] == [False, True, True, True, False]
    for top, prediction in zip(found, expected, strict=True):
        assert (top[0][0] if top else None) == prediction["label"]
        usual = {choice["label"]: choice["probability"] for choice in prediction["top"]}
        assert all(abs(usual[label] - probability) < 1e-6 for label, probability in top)


def test_no_texts_and_no_model(server, wire):
    assert wire.read(wire.post(server, "joy", []), ["joy", "not_joy"]) == []
    assert "joy" in refusal(wire.post(server, "nothing", [SECRET]), 404)


def test_limits(strict, wire):
    key = {"X-API-Key": "KEY:p"}
    assert wire.post(strict, "joy", ["é" * 50] * 3, **key).is_success
    assert "at most 3 texts" in refusal(wire.post(strict, "joy", [SECRET] * 4, **key), 413)
    assert "over 100 bytes" in refusal(wire.post(strict, "joy", ["é" * 51], **key), 413)
    assert "over 4,000 bytes" in refusal(wire.post(strict, "joy", [SECRET * 300], **key), 413)
    path = wire.path.format("joy")
    chunked = strict.client.post(path, content=iter([b" " * 3000] * 2), headers=key)
    assert "over 4,000 bytes" in refusal(chunked, 413)
    with strict.begin("X-API-Key: KEY:p\r\nContent-Length: 4001", path) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


def test_scopes(strict, wire):
    for given in ("Bearer KEY:p", basic("anyone:KEY:p")):
        assert wire.post(strict, "joy", ["a"], Authorization=given).is_success
    for given in ("Bearer hf_dummy", basic("KEY-f:"), basic("KEY-f"), "Basic a", "Basic"):
        problem(wire.post(strict, "joy", ["a"], Authorization=given), 401)
    problem(wire.post(strict, "joy", ["a"], Authorization=basic("anyone:KEY-f")), 403)
    assert "KEY" not in strict.log.read_text()


def test_the_scopes_of_the_other_routes(strict):
    def statuses(method, path, **body):
        keys = ({}, {"X-API-Key": "KEY:p"}, {"X-API-Key": "KEY-f"})
        return [strict.client.request(method, path, headers=k, **body).status_code for k in keys]

    assert statuses("GET", "/v2/health/live") == statuses("GET", "/v2/health/ready") == [200] * 3
    for model in ("", "/models/joy", "/models/joy/versions/2"):
        assert statuses("GET", f"/v2{model}") == [401, 200, 403]
        assert not model or statuses("GET", f"/v2{model}/ready") == [401, 200, 403]
    assert statuses("GET", "/label-studio/joy/health") == [401, 200, 403]
    form = tasks([], ["joy"])[0]["label_config"]
    assert statuses("POST", "/label-studio/joy/setup", json={"schema": form}) == [401, 200, 403]
    assert statuses("POST", "/label-studio/joy/webhook", json={"action": "X"}) == [401, 403, 200]


def spoilt(value):
    """Copies of a JSON value, each with one part missing or replaced."""
    yield from (None, SECRET, -1, 2**63, 1.5, [], [[SECRET, 1]], {SECRET: SECRET}, "\ud800")
    for key in (
        value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    ):
        shorter = copy.copy(value)
        del shorter[key]
        yield shorter
        for part in spoilt(value[key]):
            changed = copy.copy(value)
            changed[key] = part
            yield changed


def test_bad_input_is_refused_without_an_echo(server, wire):
    fields, rest = wire.ask([SECRET], ["joy"])
    responses = [wire.send(server, "joy", each, rest) for each in spoilt(fields)]
    for body in (b"", b"\xff", SECRET.encode(), b"[" * 5000):
        refusal(server.client.post(wire.path.format("joy"), content=body), 400)
    assert {response.status_code for response in responses} <= {200, 400, 413, 422}
    assert not any(SECRET in response.text for response in responses)
    assert SECRET not in server.log.read_text()
