"""With an untested release of uvicorn, the service uses none of its internals, and keeps limits."""

import json
import socket
import sys
from contextlib import suppress

import pytest

from classmark_service.http.request_limits import MAX_HEAD_BYTES
from tests.service.http import test_request_limits as limits
from tests.service.http.test_request_limits import closed, drip, with_head
from tests.service.http.test_uvicorn_protocol import reply, request
from tests.service.servers import serving

UNTESTED = """
import sys, uvicorn
uvicorn.__version__ = "99.0.0"
sys.modules["uvicorn.protocols.http.httptools_impl"] = None
from classmark_cli.main import main
from classmark_service.http import request_limits
request_limits.TIMEOUT_SECONDS = 1
main()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    command = [sys.executable, "-c", UNTESTED, "serve"]
    with serving(tmp_path_factory.mktemp("stock"), command=command, models="joy") as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def link(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as link:
        yield link


def test_requests_are_answered_without_the_short_cut(server, link):
    link.sendall(with_head(MAX_HEAD_BYTES))
    assert json.loads(reply(link)[2])["predictions"][0]["label"] == "joy"
    assert server.metric("classmark_short_cuts_total") == 0
    assert "uvicorn 99.0.0 is untested" in server.log.read_text()


def test_an_endless_head_is_refused(link):
    link.sendall(b"GET / HTTP/1.1\r\na: ".ljust(MAX_HEAD_BYTES + 1, b"b"))
    assert reply(link)[0] == 400
    assert closed(link)


@pytest.mark.parametrize("path", ["/predict", "/hf/joy", "/review"])
def test_a_half_sent_body_gets_408(link, path):
    link.sendall(request(path=path)[:-1])
    assert reply(link)[0] == 408
    assert closed(link)


@pytest.mark.parametrize("earlier", [request(), request(b"aa", "/nowhere")[:-2]])
def test_a_trickle_after_a_reply_closes_the_connection(link, earlier):
    link.sendall(earlier)
    reply(link)
    with suppress(ConnectionError):
        drip(link, b"a")
    assert closed(link)


test_a_silent_connection_is_closed = limits.test_a_silent_connection_is_closed
test_a_slow_but_steady_body_is_read = limits.test_a_slow_but_steady_body_is_read
