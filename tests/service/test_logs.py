import json
import logging

import httpx
import pytest

from classmark_service.logs import Formatter
from tests.service.faulty import COMMAND
from tests.service.servers import problem, serving


def test_every_kind_of_reply_has_an_id_and_only_a_sane_one_is_echoed(server):
    def ids(headers):
        bodies = [{"model": "joy", "texts": ["a"] * n} for n in (1, 5000)] + [{}]
        replies = [server.client.post("/predict", json=body, headers=headers) for body in bodies]
        replies += [server.client.get(path, headers=headers) for path in ("/models", "/nowhere")]
        return {reply.headers["x-request-id"] for reply in replies}

    assert ids({"X-Request-ID": "trace-7"}) == {"trace-7"}
    for headers in ({}, {"X-Request-ID": 'a "text"'}, {"X-Request-ID": "a" * 129}):
        assert len(ids(headers)) == 5
    assert '"route"' not in server.log.read_text()


def test_the_log_is_json_with_ids_and_without_texts_or_keys(tmp_path):
    settings = {"models": "joy", "access_log": True, "admin_keys": "SECRET-key"}
    with serving(tmp_path, command=COMMAND, **settings) as server:
        server.client.headers.update({"X-API-Key": "SECRET-key", "X-Request-ID": "small"})
        problem(server.post("/predict", model="joy", text="crash SECRET"), 500)
        server.client.headers["X-Request-ID"] = "streamed"
        body = {"model": "joy", "texts": ["crash SECRET"] * 5000}
        with pytest.raises(httpx.RemoteProtocolError):
            server.post("/predict", **body)
        server.client.headers["X-Request-ID"] = "path"
        server.client.get("/models/SECRET?text=SECRET")
    assert "SECRET" not in server.log.read_text()
    entries = [json.loads(line) for line in server.log.read_text().splitlines()]
    errors = {e["request_id"]: e["traceback"] for e in entries if e["level"] == "ERROR"}
    assert errors.keys() == {"small", "streamed"}
    for trace in errors.values():
        assert "\nKeyError\n" in trace
        assert trace.endswith("\nValueError")
    accesses = {e["request_id"]: (e["route"], e["status"]) for e in entries if "route" in e}
    assert accesses["small"] == ("/predict", 500)
    assert accesses["path"] == ("/models/{name}", 404)


def test_plain_lines_quote_neither_errors_nor_the_event_loop():
    error = ExceptionGroup("SECRET", [KeyError("SECRET")])
    fields = {"name": "asyncio", "msg": "Exception in callback f('SECRET')\nhandle: SECRET"}
    record = logging.makeLogRecord({**fields, "exc_info": (type(error), error, None)})
    line = Formatter(json=False).format(record)
    assert "Exception in callback f\n" in line
    assert "KeyError" in line
    assert "SECRET" not in line
