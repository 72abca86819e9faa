"""A request's head has a limit, and so has the wait for a request that is half sent."""

import json
import select
import socket
import sys
from contextlib import suppress

import psutil
import pytest

from classmark_service.http.request_limits import MAX_HEAD_BYTES
from tests.service.http.test_uvicorn_protocol import BODY, reply, request
from tests.service.servers import serving

IMPATIENT = """
from classmark_cli.main import main
from classmark_service import server
from classmark_service.http import bounded_protocol, request_limits
request_limits.TIMEOUT_SECONDS = bounded_protocol.TIMEOUT_SECONDS = 1
bounded_protocol.BoundedProtocol._seconds = 1
bounded_protocol._TICK_SECONDS = 0.05
configure = server._config
def config(*arguments):
    made = configure(*arguments)
    made.timeout_keep_alive = 3
    return made
server._config = config
main()
"""
PATHS = ["/predict", "/feedback", "/hf/joy"]  # The short cut, a JSON route and FastAPI's.


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    command = [sys.executable, "-c", IMPATIENT, "serve"]
    with serving(tmp_path_factory.mktemp("bounds"), command=command, models="joy") as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def link(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as link:
        yield link


def with_head(size, path="/predict"):
    bare = len(request(path=path, more="x: \r\n")) - len(BODY)
    return request(path=path, more=f"x: {'a' * (size - bare)}\r\n")


def refused(link):
    status, headers, body = reply(link)
    assert json.loads(body)["status"] == status
    assert headers["x-request-id"]
    assert closed(link)
    return status


def closed(link):
    with suppress(ConnectionResetError):
        return link.recv(1) == b""
    return True


def drip(link, data):
    """Sends data again and again, until the service says something or hangs up."""
    for _ in range(300):
        if select.select([link], [], [], 0.1)[0]:
            return
        link.sendall(data)
    pytest.fail("The service never gave up.")


def test_each_head_may_reach_the_limit_and_no_more(link):
    for _ in range(3):
        link.sendall(with_head(MAX_HEAD_BYTES))
        assert reply(link)[0] == 200
    link.sendall(with_head(MAX_HEAD_BYTES + 1))
    assert refused(link) == 431


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b"GET /healthz HTTP/1.1\r\n", b"a: b\r\n"),
        (b"POST /predict HTTP/1.1\r\na: ", b"bbbbbb"),
        (b"GET /", b"aaaaaa"),
    ],
)
def test_a_huge_head_is_refused_and_takes_no_memory(server, link, start, filler):
    process = psutil.Process(server.process.pid)
    before = process.memory_info().rss
    link.sendall(start + filler * (1 << 22))
    assert process.memory_info().rss - before < 16 << 20
    assert refused(link) == 431


def test_trailers_have_the_same_limit(server):
    with server.begin("Transfer-Encoding: chunked") as link:
        with suppress(ConnectionError):
            link.sendall(b"1\r\n{\r\n0\r\n" + b"a: b\r\n" * (MAX_HEAD_BYTES // 2))
        assert refused(link) == 431


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("missing", [1, len(BODY), len(BODY) + 9], ids=["byte", "body", "head"])
def test_a_half_sent_request_gets_408(link, path, missing):
    link.sendall(request())
    assert reply(link)[0] == 200
    link.sendall(request(path=path)[:-missing])
    assert refused(link) == 408


@pytest.mark.parametrize("start", [b"GET /", *(request(b" " * 9999, p)[:-9999] for p in PATHS)])
def test_a_trickle_gets_408(link, start):
    link.sendall(start)
    drip(link, b"1")
    assert refused(link) == 408


def test_a_slow_but_steady_body_is_read(link):
    pieces = [b" " * 2048] * 20 + [BODY]
    whole = b"".join(pieces)
    link.sendall(request(whole)[: -len(whole)])
    for piece in pieces:
        assert not select.select([link], [], [], 0.1)[0]
        link.sendall(piece)
    assert reply(link)[0] == 200


def test_a_silent_connection_is_closed(link):
    assert closed(link)


@pytest.mark.parametrize("rest", [b"a", b"aa", b"aa\r\n"], ids=["part", "all", "more"])
def test_a_connection_is_closed_after_an_early_reply(link, rest):
    link.sendall(request(b"aa", "/nowhere")[:-2])
    assert reply(link)[0] == 404
    link.sendall(rest)
    assert closed(link)


def test_a_caller_that_reads_no_replies_cannot_queue_without_end(server, link):
    process = psutil.Process(server.process.pid)
    before = process.memory_info().rss
    link.settimeout(3)
    with suppress(TimeoutError):
        link.sendall(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n" * 400_000)
    assert process.memory_info().rss - before < 64 << 20
