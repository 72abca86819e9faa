import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import pytest

from tests.service.faulty import COMMAND
from tests.service.servers import problem, serving, until

LARGE = json.dumps({"model": "joy", "text": "good " * 120_000}).encode()


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    limits = {"max_pending_requests": 3, "max_pending_bytes": 1_000_000}
    with serving(tmp_path_factory.mktemp("narrow"), command=COMMAND, **limits) as server:
        yield server


def is_shed(response):
    return "overloaded" in problem(response, 503) and response.headers["retry-after"] == "1"


def test_requests_past_the_limit_are_shed_but_probes_are_not(narrow):
    busy, before = narrow.log.with_name("busy"), narrow.metric("classmark_shed_total")
    busy.touch()
    with ThreadPoolExecutor(4) as pool:
        try:
            text = "wait " * 10_000
            sent = [pool.submit(narrow.post, "/predict", model="joy", text=text) for _ in range(4)]
            assert is_shed(next(as_completed(sent, 60)).result())
            assert is_shed(narrow.post("/predict", model="joy", text="a"))
            assert is_shed(narrow.client.get("/models"))
            with narrow.begin(f"Content-Length: {1 << 30}") as too_large:  # A retry cannot help.
                assert too_large.recv(12) == b"HTTP/1.1 413"
            for path in ("/healthz", "/readyz", "/metrics"):
                assert narrow.client.get(path).status_code == 200
            assert narrow.metric("classmark_shed_total") == before + 3
        finally:
            busy.unlink()
    assert sorted(each.result().status_code for each in sent) == [200, 200, 200, 503]
    assert narrow.predictions(model="joy", text="good")


def test_large_bodies_are_shed_by_their_size_and_small_ones_go_on(narrow):
    with narrow.begin(f"Content-Length: {len(LARGE)}\r\nExpect: 100-continue") as first:
        assert first.recv(100).startswith(b"HTTP/1.1 100")
        assert is_shed(narrow.client.post("/predict", content=LARGE))
        assert is_shed(narrow.client.post("/predict", content=iter([LARGE])))
        assert narrow.predictions(model="joy", text="good")
    until(lambda: narrow.client.post("/predict", content=LARGE).status_code == 200, 20)
    assert narrow.predictions(model="joy", text="good " * 300_000)  # Past the limit, but alone.


def test_by_default_a_burst_of_hundreds_is_answered(server):
    body = json.dumps({"model": "joy", "text": "good " * 8000}).encode()
    with ExitStack() as stack:
        heads = (server.begin(f"Content-Length: {len(body)}") for _ in range(400))
        connections = list(map(stack.enter_context, heads))
        for connection in connections:
            connection.sendall(body)
        assert {connection.recv(12) for connection in connections} == {b"HTTP/1.1 200"}
