"""Fixtures for tests that run on SQLite and on a real PostgreSQL. Import the ones you use."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa

from tests.buckets import listening
from tests.service.servers import until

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


def _require(found, name):
    if not found:
        stop = pytest.fail if os.environ.get("CLASSMARK_TEST_STRICT") else pytest.skip
        stop(f"{name} is not installed")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    _require(initdb, "PostgreSQL")
    _require(find_spec("psycopg"), "psycopg")
    port = _free_port()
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


@pytest.fixture
def pgbouncer(postgres):
    """The URL of an empty database behind PgBouncer, which changes session at each transaction."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    _require(program, "PgBouncer")
    port = _free_port()
    users, settings = postgres.folder / "users.txt", postgres.folder / "pgbouncer.ini"
    users.write_text(f'"classmark" "{PASSWORD}"\n')
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = {users}\n"
        "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
    )
    for file in (users, settings):
        file.chmod(0o644)
    with subprocess.Popen([program, "--quiet", settings], user=_USER) as process:
        try:
            until(lambda: listening(port) or process.poll() is not None)
            yield sa.make_url(postgres.create()).set(port=port).render_as_string(False)
        finally:
            process.kill()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The settings that choose an empty database of each kind."""
    if request.param == "sqlite":
        return {}
    return {"database": request.getfixturevalue("postgres").create()}
