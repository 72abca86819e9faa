import json

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classmark_service.schemas.parsing import SMALL_BODY, load_in_pieces
from tests.service.servers import problem

MB = 1 << 20
BAD_BODIES = [
    (b"", 400, "JSON"),
    (b"SECRET", 400, "JSON"),
    (b'{"model": "joy", "text": "SECRET', 400, "JSON"),
    (b'{"model": "joy", "text": "SECRET \\ud800"}', 400, "surrogate"),
    (b'{"model": "joy", "text": "SECRET \xff"}', 400, "UTF-8"),
    (b'{"model": "joy", "text": "SECRET", "top_k": NaN}', 400, "JSON"),
    (b"[" * 2000 + b"]" * 2000, 400, "depth"),
    (b'["SECRET"]', 422, "object"),
    (b'{"text": "SECRET"}', 422, "model"),
    (b'{"model": "joy"}', 422, "either"),
    (b'{"model": "joy", "text": "SECRET", "texts": []}', 422, "either"),
    (b'{"model": "joy", "texts": "SECRET"}', 422, "texts"),
    (b'{"model": "joy", "texts": ["a", {"SECRET": 1}]}', 422, "texts.1"),
    (b'{"model": "joy", "text": "a", "SECRET": "SECRET"}', 422, "top_k"),
    (b'{"model": "joy", "text": "SECRET", "top_k": 0}', 422, "top_k"),
    (b'{"model": "joy", "texts": [], "label": "SECRET"}', 422, "not_joy"),
    (b'{"model": "SECRET", "text": "a"}', 404, "policy-areas"),
    (b'{"model": "joy@SECRET", "text": "a"}', 404, "versions"),
    (b'{"model": "joy@candidate", "text": "a"}', 404, "candidate"),
    (b'{"model": "../joy", "text": "a"}', 404, "no model"),
]


@pytest.mark.parametrize("padding", [0, SMALL_BODY])
@pytest.mark.parametrize(("body", "status", "hint"), BAD_BODIES, ids=range(len(BAD_BODIES)))
def test_bad_bodies_get_advice_and_no_echo(server, body, status, hint, padding):
    detail = problem(server.client.post("/explain", content=body + b" " * padding), status)
    assert hint in detail
    assert "SECRET" not in detail + server.log.read_text()


def test_unknown_routes_and_methods_are_problems(server):
    assert "SECRET" not in problem(server.client.get("/SECRET"), 404)
    assert "SECRET" not in problem(server.client.get("/models/SECRET"), 404)
    response = server.client.get("/predict")
    problem(response, 405)
    assert response.headers["allow"] == "POST"


def test_the_number_of_texts_is_limited(server):
    assert len(server.predictions(model="joy", texts=["good"] * 10_000)) == 10_000
    for texts in (["good"] * 10_001, [[]] * 500_000):
        assert "10,000 texts" in problem(server.post("/predict", model="joy", texts=texts), 413)


def test_a_text_is_limited_in_bytes_and_read_to_its_end(server):
    text = "I love it".rjust(8 * MB)
    (found,) = server.predictions("/explain", model="joy", text=text)
    assert max(span["end"] for span in found["explanation"]["contributions"]) > 8 * MB - 9
    response = server.post("/predict", model="joy", texts=["a", "é" + text[1:]])
    assert "Text 1 is over" in problem(response, 413)


def test_a_declared_size_is_refused_before_the_body(server):
    with server.begin(f"Content-Length: {32 * MB + 1}") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_chunked_bodies_are_refused_before_their_end(server):
    # More of them than may be in memory at once, so a refusal must give its place back.
    for _ in range(5):
        with server.begin("Transfer-Encoding: chunked") as connection:
            for _ in range(33):
                connection.sendall(b"%x\r\n%b\r\n" % (MB, b" " * MB))
            assert connection.recv(100).startswith(b"HTTP/1.1 413")


STRINGS = st.text('"\\,[{}]:0 aé😀\n', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | STRINGS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(STRINGS, inner, max_size=4),
)


@settings(max_examples=300)
@given(VALUES, st.booleans(), st.integers(0, 30), st.sampled_from([b"", b'"', b"\\", b"\xff"]))
def test_parsing_in_pieces_equals_parsing_whole(value, escaped, at, damage):
    def outcome(load, *arguments):
        try:
            return load(*arguments)
        except orjson.JSONDecodeError:
            return orjson.JSONDecodeError

    body = json.dumps(value, ensure_ascii=escaped).encode()
    body = body[:at] + damage + body[at:]
    assert outcome(load_in_pieces, body, 100) == outcome(orjson.loads, body)
