"""Small requests take a short cut past ASGI. However they arrive, the replies are the same."""

import json
import socket
from http.client import HTTPResponse

import pytest

from tests.service.faulty import COMMAND
from tests.service.servers import serving

BODY = json.dumps({"model": "joy", "text": "What a lovely day"}).encode()


def request(body=BODY, path="/predict", more=""):
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}\r\n{more}\r\n"
    return head.encode() + body


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("connection"), command=COMMAND, models="joy") as server:
        yield server


@pytest.fixture
def link(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as link:
        yield link


def reply(link):
    response = HTTPResponse(link)
    response.begin()
    return response.status, dict(response.getheaders()), response.read()


def test_a_request_in_one_piece_and_one_in_two_get_the_same_reply(server, link):
    whole, before = (
        request(more="x-request-id: mine\r\n"),
        server.metric("classmark_predictions_total"),
    )
    link.sendall(whole)
    status, headers, body = reply(link)
    link.sendall(whole[:-5])
    server.samples()  # By its reply, the worker has read the first piece.
    link.sendall(whole[-5:])
    slow = reply(link)
    assert (status, body, headers["x-request-id"]) == (200, slow[2], "mine")
    assert headers == slow[1] | {"date": headers["date"]}
    assert server.metric("classmark_predictions_total") == before + 2


def test_the_locked_uvicorn_takes_the_short_cut_for_whole_requests(server, link):
    before = server.metric("classmark_short_cuts_total")
    for path in ("/predict", "/explain"):
        link.sendall(request(path=path))
        assert reply(link)[0] == 200
    link.sendall(request(more="connection: close\r\n"))
    assert reply(link)[0] == 200
    assert server.metric("classmark_short_cuts_total") == before + 2


def test_a_failure_in_the_short_cut_is_logged_and_counted(server, link):
    link.sendall(request(BODY.replace(b"What", b"crash"), more="x-request-id: fails\r\n"))
    status, headers, _ = reply(link)
    assert (status, headers["x-request-id"]) == (500, "fails")
    (entry,) = (line for line in server.log.read_text().splitlines() if '"fails"' in line)
    assert "in at_once" in entry
    assert server.metric("classmark_requests_total", status="500") == 1
    link.sendall(request())
    assert reply(link)[0] == 200


def test_pipelined_requests_are_answered_in_order(link):
    pooled = json.dumps({"model": "joy", "text": "hello"}).encode()
    sent = [request(), request(b"{"), request(), request(pooled, "/feedback"), request()]
    link.sendall(b"".join(sent) + request(more="connection: close\r\n"))
    with link.makefile("rb") as stream:
        statuses = [int(part[:3]) for part in stream.read().split(b"HTTP/1.1 ")[1:]]
    assert statuses == [200, 400, 200, 201, 200, 200]


def test_a_chunked_body_is_read(link):
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (BODY[:9], BODY[9:], b""))
    link.sendall(
        b"POST /explain HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n" + chunks
    )
    assert json.loads(reply(link)[2])["predictions"][0]["explanation"]["label"] == "joy"
