"""Fixtures for tests that run on SQLite and on a real PostgreSQL. Import the ones you use."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

PASSWORD = "hunter2-hunter2"
# PostgreSQL refuses to run as root.
_USER = "postgres" if os.geteuid() == 0 else None


@dataclass
class Postgres:
    programs: Path
    folder: Path
    port: int

    def run(self, program, *arguments):
        done = subprocess.run(
            [self.programs / program, *map(str, arguments)],
            user=_USER,
            cwd=self.folder,
            env={"PGPASSWORD": PASSWORD, "PGDATA": str(self.folder / "data"), "LC_ALL": "C"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self.run("pg_ctl", "start", "--wait", "--log", "log", "--options", options)

    def crash(self):
        self.run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    def create(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self.run("createdb", "-h", "127.0.0.1", "-p", self.port, "-U", "classmark", name)
        return f"postgresql://classmark:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        main = psutil.Process(int((self.folder / "data/postmaster.pid").read_text().split()[0]))
        main.suspend()
        processes = [main]
        try:
            for child in main.children():
                child.suspend()
                processes.append(child)
            yield
        finally:
            for process in processes:
                process.resume()


@pytest.fixture(scope="session")
def postgres():
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    try:
        if not initdb:
            pytest.skip("PostgreSQL is not installed")
        pytest.importorskip("psycopg")
    except pytest.skip.Exception as reason:
        if os.environ.get("CLASSMARK_TEST_STRICT"):
            pytest.fail(str(reason))
        raise
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="classmark-postgres-") as folder:
        if _USER:
            shutil.chown(folder, _USER)
        server = Postgres(Path(initdb).resolve().parent, Path(folder), port)
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        access = ("--username=classmark", "--pwfile=password", "--auth=scram-sha-256")
        server.run("initdb", "--no-sync", "--encoding=UTF8", *access)
        server.start()
        try:
            yield server
        finally:
            server.crash()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The settings that choose an empty database of each kind."""
    if request.param == "sqlite":
        return {}
    return {"database": request.getfixturevalue("postgres").create()}
