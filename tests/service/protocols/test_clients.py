"""Other projects' clients, unmodified. Each runs apart, to keep gevent out of pytest."""

import json
import os
import struct
import subprocess
import sys

import pytest

from classmark.errors import InputError
from classmark_service.protocols.open_inference import decode
from classmark_service.settings import ServiceSettings
from tests.service.protocols.test_protocols import TEXTS, packed, refusal, tensor

TRITON = """
import json, sys
import numpy as np
import tritonclient.http as triton

client, texts = triton.InferenceServerClient(sys.argv[1]), json.loads(sys.argv[2])
assert client.is_server_live() and client.is_server_ready()
assert client.is_model_ready("joy") and client.is_model_ready("joy", "2")
assert not client.is_model_ready("joy", "9") and not client.is_model_ready("nothing")
assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
assert client.get_model_metadata("joy", "2")["versions"] == ["2"]
assert client.get_model_metadata("joy")["outputs"][1]["shape"] == [-1, 2]
found = []
for shape in ([len(texts)], [len(texts), 1]):
    for binary in (True, False):
        tensor = triton.InferInput("text", shape, "BYTES")
        tensor.set_data_from_numpy(np.array(texts, object).reshape(shape), binary_data=binary)
        mixed = [
            triton.InferRequestedOutput("probabilities", binary),
            triton.InferRequestedOutput("label", not binary),
        ]
        for outputs in (None, mixed):
            result = client.infer("joy", [tensor], "2", outputs, request_id="seven")
            assert result.get_response()["id"] == "seven"
            labels = [x.decode() if type(x) is bytes else x for x in result.as_numpy("label")]
            found.append([labels, result.as_numpy("probabilities").max(axis=1).tolist()])
try:
    client.infer("nothing", [tensor])
except triton.InferenceServerException as error:
    assert error.message().startswith("There is no model"), error
    print(json.dumps(found))
"""
HUGGING_FACE = """
import json, sys
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

client = InferenceClient(model=f"http://{sys.argv[1]}/hf/joy", token="hf_dummy")
texts = json.loads(sys.argv[2])
assert len(client.text_classification(texts[0], top_k=1)) == 1
assert client.text_classification(" ") == []
found = [[[each.label, each.score] for each in client.text_classification(t)] for t in texts]
try:
    client.text_classification("a", top_k=0)
except HfHubHTTPError as error:
    assert "top_k" in error.server_message, error
    print(json.dumps(found))
"""


def run(program, server, tmp_path):
    quiet = {"HF_HOME": str(tmp_path), "HF_HUB_DISABLE_TELEMETRY": "1", "HF_ENDPOINT": server.url}
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    result = subprocess.run(
        [sys.executable, "-c", program, f"127.0.0.1:{server.port}", json.dumps(TEXTS)],
        env=inherited | quiet | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), server.predictions(model="joy", texts=TEXTS)


def test_tritonclient(server, tmp_path):
    found, expected = run(TRITON, server, tmp_path)
    probabilities = pytest.approx([each["probability"] for each in expected], abs=1e-6)
    assert found == [[[each["label"] for each in expected], probabilities]] * 8


def test_inference_client(server, tmp_path):
    found, expected = run(HUGGING_FACE, server, tmp_path)
    assert found == [
        [[top["label"], pytest.approx(top["probability"], abs=1e-6)] for top in each["top"]]
        for each in expected
    ]
    assert "hf_dummy" not in server.log.read_text() + server.client.get("/metrics").text


def test_every_truncated_or_lying_length_is_refused():
    texts, settings = ["día", "", "ab"], ServiceSettings()
    fields, data = packed(texts)

    def frame(data, count=3, size=None):
        size = len(data) if size is None else size
        head = json.dumps(tensor([""] * count, parameters={"binary_data_size": size})).encode()
        return head + data, str(len(head))

    body, split = frame(data)
    assert decode(body, split, settings)[1] == texts
    headers = [None, "", "-1", "²", "1e2", "9" * 5000, *map(str, range(len(body) + 9))]
    lies = [(body, header) for header in headers if header != split]
    lies += [(body[:end], split) for end in range(len(body))] + [(body + b"\0", split)]
    lies += [frame(data[:end]) for end in range(len(data))] + [frame(data + b"\0")]
    lies += [frame(data, size=size) for size in range(-1, 40) if size != len(data)]
    lies += [frame(data, count) for count in (0, 1, 2, 4, 20_000)]
    lies += [frame(data.replace("í".encode(), b"\xff\xff"))]
    for at, length in ((0, 4), (8, 0), (12, 2)):
        for wrong in {*range(30), 2**31, 2**32 - 1} - {length}:
            lies.append(frame(data[:at] + struct.pack("<I", wrong) + data[at + 4 :]))
    fields["inputs"][0]["data"] = texts
    lies.append((json.dumps(fields).encode() + data, str(len(json.dumps(fields)))))
    for lie in lies:
        with pytest.raises(InputError):
            decode(*lie, settings)


def test_what_cannot_be_honoured_is_refused(server):
    path, asked = "/v2/models/joy/infer", tensor(["a"], data=["a"])
    classes = [{"name": "probabilities", "parameters": {"classification": 2}}]
    assert "classification" in refusal(server.post(path, **asked, outputs=classes), 422)
    assert "shape" in refusal(server.post(path, **tensor([], data=["a", "b"], shape=[1, 2])), 422)
    zipped = server.client.post(path, content=b"\x1f\x8b", headers={"Content-Encoding": "gzip"})
    assert "compression" in refusal(zipped, 400)
    raw = {"function_to_apply": "none"}
    assert "softmax" in refusal(server.post("/hf/joy", inputs="a", parameters=raw), 422)
