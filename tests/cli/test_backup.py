import os
import resource
import subprocess
from contextlib import closing

import pytest
import sqlalchemy as sa

from classmark.feedback import Entry, Selection, Submission, open_store
from classmark.feedback.review import ReviewSlot
from classmark.feedback.store.database import Database
from classmark.feedback.store.tables import metadata
from classmark.settings import Settings
from tests.databases import database, postgres  # noqa: F401
from tests.service.servers import COMMAND

# ruff: noqa: F811


@pytest.fixture
def store(database, monkeypatch):
    if database:
        monkeypatch.setenv("CLASSMARK_DATABASE", database["database"])
    with open_store(Settings()) as store:
        yield store


@pytest.fixture
def output(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "copy.db"


def contents(settings):
    with closing(Database(settings)) as opened, opened.reading() as connection:
        return {
            table.name: sorted(map(repr, connection.execute(table.select())))
            for table in metadata.sorted_tables
        }


def test_a_backup_is_one_private_snapshot_of_every_table(store, output, run):
    store.add(Submission("a", [Entry(f"{n} \0 é", "x", str(n), "ann") for n in range(1100)]))
    (pooled,) = store.add(Submission("b", [Entry("pooled")])).written
    store.lease("b", "ann", [ReviewSlot(pooled, 1, frozenset())], 1)
    store.set_aside("a", Selection("ann"))
    store.erase("a", ["7"])
    before = contents(Settings())
    output.write_text("an earlier backup")
    output.chmod(0o644)
    late = []

    def write_meanwhile(connection, statement, *_):
        copying = isinstance(statement, sa.Insert) and statement.table in metadata.sorted_tables
        if copying and not late:
            late.append(Submission("late", [Entry("late", "x")]))
            store.add(late[0])

    sa.event.listen(sa.Engine, "before_execute", write_meanwhile)
    try:
        result = run("feedback", "backup", "--output", output, "--json")
    finally:
        sa.event.remove(sa.Engine, "before_execute", write_meanwhile)
    assert contents(Settings()) != before
    assert result == {"rows": {k: len(rows) for k, rows in before.items()}, "output": str(output)}
    assert (list(output.parent.iterdir()), output.stat().st_mode & 0o777) == ([output], 0o600)
    copy = Settings(database=f"sqlite:///{output}")
    assert contents(copy) == before
    with open_store(copy) as restored:
        assert restored.add(Submission("b", [Entry("more")])).written[0].revision > pooled.revision


def test_no_database_is_an_error_and_none_is_made(store, output, run, home):
    for _ in range(2):
        refusal = run("feedback", "backup", "--output", output, code=2)
        assert "no feedback database" in refusal.stderr
    assert (list(output.parent.iterdir()), home.exists()) == ([], False)


def test_outputs_that_cannot_be_used(home, tmp_path, run):
    with open_store(Settings()) as store:
        store.add(Submission("a", [Entry("text", "x")]))
    (tmp_path / "link").symlink_to(home / "feedback.db")
    os.mkfifo(tmp_path / "pipe")
    for output, message in {
        home / "feedback.db": "live database",
        home / "feedback.db-wal": "live database",
        tmp_path / "link": "live database",
        tmp_path / "pipe": "a device",
        tmp_path / "missing/copy.db": "Cannot write",
    }.items():
        assert message in run("feedback", "backup", "--output", output, code=2).stderr


def test_a_full_disk_leaves_the_earlier_backup(output):
    with open_store(Settings()) as store:
        store.add(Submission("a", [Entry(f"{n} " * 500, "x") for n in range(500)]))
    output.write_text("an earlier backup")
    done = subprocess.run(
        [COMMAND[0], "feedback", "backup", "--output", output],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Cannot write" in done.stderr) == (2, True), done.stderr
    assert [file.read_text() for file in output.parent.iterdir()] == ["an earlier backup"]
