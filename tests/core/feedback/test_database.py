"""The feedback store while its files, or its server, change under it."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from threading import Event

import pytest
import sqlalchemy as sa

from classmark.errors import UnavailableError
from classmark.feedback import Entry, Submission, open_store
from classmark.feedback.store import sqlite_file
from classmark.feedback.store.backup import back_up
from classmark.feedback.store.database import Database
from classmark.settings import Settings
from tests.databases import pgbouncer, postgres  # noqa: F401
from tests.service.servers import serving, until

# ruff: noqa: F811

KILLED = """if True:
    import os
    from classmark.feedback import Entry, Submission, open_store
    from classmark.feedback.store.database import Database
    from classmark.settings import Settings
    with Database(Settings()).reading():
        open_store(Settings()).add(Submission("joy", [Entry("logged", "joy")]))
        os._exit(0)
"""


def add(store, *texts):
    store.add(Submission("joy", [Entry(text, "joy") for text in texts]))


def texts_in(file):
    with open_store(Settings(database=f"sqlite:///{file}")) as store:
        texts = [item.text for item in store.items("joy")]
    with closing(sqlite3.connect(file)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return texts


def other_database(folder):
    with open_store(Settings(home=folder)) as store:
        add(store, "other")
    return folder / "feedback.db"


def remove(home, pattern):
    for file in home.glob(pattern):
        file.unlink(missing_ok=True)


# What happens to a home that holds "before", what it then holds, and where "before" has gone.
MISHAPS = {
    "file removed": (lambda home, _: remove(home, "feedback.db"), [], None),
    "all removed": (lambda home, _: remove(home, "feedback.db*"), [], None),
    "log removed": (lambda home, _: remove(home, "*-wal"), ["before"], None),
    "index removed": (lambda home, _: remove(home, "*-shm"), ["before"], None),
    "lock removed": (lambda home, _: remove(home, "*-lock"), ["before"], None),
    "home removed": (lambda home, _: shutil.rmtree(home), [], None),
    "file moved": (lambda home, away: (home / "feedback.db").rename(away), [], ""),
    "home moved": (lambda home, away: home.rename(away), [], "feedback.db"),
    "file replaced": (
        lambda home, away: other_database(away).replace(home / "feedback.db"),
        ["other"],
        None,
    ),
}


@pytest.mark.parametrize("name", MISHAPS)
def test_a_write_that_a_mishap_overtakes_is_refused_and_the_next_is_kept(name, home, tmp_path):
    mishap, left, moved = MISHAPS[name]
    with open_store(Settings()) as store:

        def overtaken():
            with Database(Settings()).reading():  # A reader keeps commits in the log.
                add(store, "before")
                with Database(Settings()).writing():
                    mishap(home, tmp_path / "away")

        with pytest.raises(UnavailableError, match="removed or replaced"):
            overtaken()
        add(store, "after")
    assert texts_in(home / "feedback.db") == [*left, "after"]
    assert [file.name for file in home.iterdir()] == ["feedback.db"]
    if moved is not None:
        assert texts_in(tmp_path / "away" / moved) == ["before"]


def test_a_new_file_is_not_opened_while_the_old_ones_log_is_in_use(home, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "LOCK_SECONDS", 0.05)
    with open_store(Settings()) as store:
        with closing(sqlite_file.Connection(home / "feedback.db")):
            add(store, "before")
            other_database(tmp_path / "other").replace(home / "feedback.db")
            with pytest.raises(UnavailableError, match="holding it open"):
                add(store, "too soon")
        add(store, "after")
    assert texts_in(home / "feedback.db") == ["other", "after"]


def test_a_killed_process_leaves_a_log_that_only_its_own_file_takes(home, tmp_path):
    file, other = home / "feedback.db", other_database(tmp_path / "other")
    back_up(Settings(home=other.parent), tmp_path / "backup.db")

    subprocess.run([sys.executable, "-c", KILLED], check=True)
    assert b"logged" not in file.read_bytes()
    copies = [shutil.copytree(home, tmp_path / name) / "feedback.db" for name in "abc"]
    assert texts_in(copies[0]) == ["logged"]
    shutil.copyfile(tmp_path / "backup.db", copies[1])
    assert texts_in(copies[1]) == ["other"]
    copies[2].unlink()
    with open_store(Settings(home=copies[2].parent)) as store:
        add(store, "new")
    assert texts_in(copies[2]) == ["new"]
    other.replace(file)
    assert texts_in(file) == ["other"]


def test_a_service_acknowledges_only_what_export_finds(home, tmp_path, run):
    def exported():
        output = tmp_path / "export.csv"
        run("feedback", "export", "joy", "--output", output)
        return [line.partition(",")[0] for line in output.read_text().splitlines()[1:]]

    def copy_over(home, away):
        shutil.copyfile(other_database(away), home / "feedback.db")

    with serving(tmp_path / "service", models="joy", database=f"sqlite:///{home}/feedback.db") as s:
        for name, (mishap, left, _) in {**MISHAPS, "copy": (copy_over, ["other"], None)}.items():
            remove(home, "feedback.db")
            assert s.post("/feedback", model="joy", text="before", label="joy").status_code == 201
            until(lambda: not (home / "feedback.db-lock").exists())
            assert texts_in(shutil.copy(home / "feedback.db", tmp_path)) == ["before"]
            mishap(home, tmp_path / name)
            assert s.post("/feedback", model="joy", text="after", label="joy").status_code == 201
            assert exported() == [*left, "after"], name


def test_busy_workers_lose_nothing_when_their_file_is_moved_and_their_log_removed(home, tmp_path):
    acknowledged, done = [], Event()

    def write(writer):
        for n in count():
            text = f"{writer} {n}"
            if server.post("/feedback", model="joy", text=text, label="joy").status_code == 201:
                acknowledged.append(text)
            if done.is_set():
                return

    def some_more():
        goal = len(acknowledged) + 10
        until(lambda: len(acknowledged) > goal, 60)

    with serving(home, workers=2, models="joy") as server, ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write, writer) for writer in range(6)]
        try:
            for turn in range(6):
                some_more()
                remove(home, "*-wal")
                some_more()
                (home / "feedback.db").rename(tmp_path / f"{turn}.db")
            some_more()
        finally:
            done.set()
        for writer in writers:
            writer.result()
    files = [*tmp_path.glob("*.db"), home / "feedback.db"]
    assert set(acknowledged) <= {text for file in files for text in texts_in(file)}


def test_writes_resume_after_a_failover(postgres):
    url = postgres.create()

    def new_sessions_are_read_only(value):
        """Sessions that are open keep what they had, as those to a demoted server do."""
        name = sa.make_url(url).database
        change = f"ALTER DATABASE {name} SET default_transaction_read_only = {value}"
        postgres.run("psql", url.replace(name, "postgres"), "--command", change)

    with open_store(Settings(database=url)) as store:
        add(store, "before")
        new_sessions_are_read_only(True)
        postgres.crash()
        postgres.start()
        with pytest.raises(UnavailableError, match="ReadOnly"):
            add(store, "during")
        new_sessions_are_read_only(False)
        add(store, "after")
        assert [item.text for item in store.items("joy")] == ["before", "after"]


def test_replicas_share_pgbouncers_sessions(pgbouncer, tmp_path):
    settings = Settings(database=pgbouncer)

    def write(replica):
        with open_store(settings) as store:
            for n in range(20):  # With no rollback between them, psycopg would prepare these.
                add(store, f"{replica} {n}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    back_up(settings, tmp_path / "backup.db")
    assert len(texts_in(tmp_path / "backup.db")) == 80
