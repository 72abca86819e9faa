"""A stand-in for S3 (moto), as a process on loopback."""

import socket
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.service.servers import until


@dataclass
class S3:
    port: int
    process: subprocess.Popen

    def create(self):
        """The address of a registry in a new bucket."""
        name = f"test-{uuid.uuid4().hex}"
        httpx.put(f"http://127.0.0.1:{self.port}/{name}", trust_env=False).raise_for_status()
        return f"s3://{name}/models"

    @contextmanager
    def faulty(self, faults):
        """The endpoint of a proxy that spoils a PUT with each of `faults`, taking it off the list.

        "refuse" answers 500. "500", "hang up" and "stall" pass the request on first.
        """
        upstream = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", trust_env=False)
        one_at_a_time = threading.Lock()  # moto checks and then writes, in two steps.

        class Proxy(BaseHTTPRequestHandler):
            def relay(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with one_at_a_time:
                    fault = faults.pop(0) if faults and self.command == "PUT" else None
                    if fault != "refuse":
                        answer = upstream.request(
                            self.command, self.path, headers=dict(self.headers), content=body
                        )
                if fault in ("refuse", "500"):
                    self.send_error(500)
                elif fault == "stall":
                    self.rfile.read()
                elif fault is None:
                    self.send_response_only(answer.status_code)
                    for header in answer.headers.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(answer.content)

            do_GET = do_HEAD = do_PUT = relay

            def log_message(self, *_):
                pass

        with upstream, ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def s3(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # With keys, no client asks a metadata address for any.
    variables = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_PROFILE", "AWS_ENDPOINT", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            until(lambda: listening(port))
            yield S3(port, process)
        finally:
            process.kill()
