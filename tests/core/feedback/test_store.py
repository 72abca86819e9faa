# ruff: noqa: F811
import random
import subprocess
import sys
import traceback
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from classmark.errors import ConflictError, InputError, UnavailableError
from classmark.feedback import Entry, Item, Selection, Submission, open_store
from classmark.feedback.items import resolve_votes
from classmark.feedback.store import tables
from classmark.feedback.store.database import Database
from classmark.labels import Label, LabelSet
from classmark.settings import Settings
from tests.databases import PASSWORD, database, postgres  # noqa: F401
from tests.service.servers import environment

TREE = LabelSet(
    [
        Label(label=label, name=label, parent=parent)
        for label, parent in [("fruit", None), ("apple", "fruit"), ("tool", None)]
    ]
)


@pytest.fixture
def store(database):
    with open_store(Settings(max_pool=3, **database)) as opened:
        yield opened


def add(store, *entries, labels=None):
    return store.add(Submission("m", entries, labels))


def unrevised(items):
    return [replace(item, revision=0) for item in items]


def pairs(store):
    return [(item.text, item.label) for item in store.items("m")]


def test_an_id_again_changes_nothing_or_corrects(store):
    batch = Entry("a\0é", "x\0", "1\0", "ana\0", "7"), Entry("b", "x"), Entry("b", "y")
    assert add(store, *batch).written == (first := store.items("m"))
    assert add(store, *batch, Entry("a\0é", id="1\0")).written == []
    assert unrevised(store.items("m")) == unrevised(first)
    add(store, Entry("a\0é", "z", "1\0"))
    assert pairs(store) == [("b", "y"), ("a\0é", "z")]
    corrected = store.items("m")[-1]
    assert (corrected.source, corrected.version) == ("ana\0", "7")
    assert store.erase("m", ["1\0", "other"]) == ["1\0"]
    (again,) = add(store, batch[0]).written
    assert first[0].revision < corrected.revision < again.revision
    assert store.items("another") == []


def test_a_refusal_in_a_shared_commit_fails_only_its_own_batch(store):
    good, conflict, undeclared, last = store.add_together(
        [
            Submission("m", [Entry("a", "apple", "1")], TREE),
            Submission("m", [Entry("b", "pear", new_label=True), Entry("c", "tool", "1")], TREE),
            Submission("m", [Entry("d", "pear")], TREE),
            Submission("other", [Entry("e", "tool", "1")], TREE),
        ]
    )
    assert (type(conflict), type(undeclared)) == (ConflictError, InputError)
    assert (store.items("m"), store.items("other")) == (good.written, last.written)


def test_a_new_label_is_declared_once(store):
    with pytest.raises(InputError, match="nearest: 'apple'"):
        add(store, Entry("a", "aple"), labels=TREE)
    with pytest.raises(InputError, match="parent is not a label"):
        add(store, Entry("a", "pear", new_label=True, parent="fruits"), labels=TREE)
    add(store, Entry("a", "pear", "1", new_label=True, parent="fruit"), labels=TREE)
    add(store, Entry("b", "pear"), Entry("c", "fruit", new_label=True), labels=TREE)
    with pytest.raises(ConflictError, match="another parent"):
        add(store, Entry("d", "pear", new_label=True, parent="tool"), labels=TREE)
    store.erase("m", ["1"])
    assert [(i.new_label, i.parent) for i in store.items("m")] == [(True, "fruit"), (False, None)]


def test_the_pool_loses_its_oldest_texts_and_never_a_label(store):
    add(store, Entry("kept", "x", "1"), *map(Entry, "abc"))
    add(store, Entry("a", "x"), Entry("kept", source="elsewhere"))
    store.erase("m", ["1"])
    assert pairs(store) == [("b", None), ("c", None), ("a", "x")]
    add(store, *map(Entry, "de"))
    assert pairs(store) == [("c", None), ("a", "x"), ("d", None), ("e", None)]


def test_setting_aside_and_restoring(store):
    days = [datetime(2026, 3, day, tzinfo=UTC) for day in (1, 2, 3)]
    entries = [Entry(t, "x", source=s, time=d) for t, s, d in zip("abc", "pqp", days, strict=True)]
    before = add(store, *entries).written
    assert store.set_aside("m", Selection(since=days[1], until=days[2])) == 1
    add(store, *entries)
    assert pairs(store) == [("a", "x"), ("c", "x")]
    assert store.set_aside("m", Selection("p")) == 2
    assert store.restore("m", Selection("q")) == 1
    assert pairs(store) == [("b", "x")]
    store.restore("m", Selection())
    assert unrevised(store.items("m")) == unrevised(before)


def test_erased_texts_leave_sqlites_private_files(home):
    draw = random.Random(0)
    texts = {str(n): f"<secret {n}>" * draw.randrange(1, 25) for n in range(1500)}
    with open_store(Settings()) as store:
        assert (store.items("m"), store.erase("m", ["1"]), home.exists()) == ([], [], False)
        add(store, *(Entry(text, "x", key) for key, text in texts.items()), Entry(texts["0"]))
        add(store, *(Entry(texts[key], "y", key) for key in draw.sample(list(texts), 1000)))
        erased = list(texts)[::2]
        store.erase("m", erased)
        stored = b"".join(file.read_bytes() for file in home.iterdir())
        assert [key for key in texts if f"<secret {key}>".encode() not in stored] == erased
        assert [file.stat().st_mode & 0o777 for file in home.iterdir()] == [0o600]


def test_processes_that_start_together_migrate_once(store, database, home):
    script = """if True:
        import sys, alembic.command, classmark.feedback as f, classmark.settings as s
        with f.open_store(s.Settings()) as store:
            print(flush=True), sys.stdin.read()
            store.add(f.Submission("m", [f.Entry("shared", "x"), f.Entry(sys.argv[1], "x")]))
    """
    env, pipes = environment(home, **database), dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    replicas = [
        subprocess.Popen([sys.executable, "-c", script, n], env=env, **pipes) for n in "abc"
    ]
    for replica in replicas:
        replica.stdout.readline()
        replica.stdout.close()
    for replica in replicas:
        replica.stdin.close()
    assert [replica.wait(60) for replica in replicas] == [0, 0, 0]
    assert sorted(pairs(store)) == [(text, "x") for text in ("a", "b", "c", "shared")]

    light = """if True:
        import sys, classmark_service.feedback.intake
        import classmark.feedback as f, classmark.settings as s
        assert "sqlalchemy" not in sys.modules
        with f.open_store(s.Settings()) as store:
            assert store.items("m") and "alembic" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", light], env=env, check=True)


def test_migrations_match_the_tables_and_a_newer_schema_is_refused(store, database):
    opened = Database(Settings(**database))
    with opened.writing() as connection:
        options = {"version_table": tables.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, tables.metadata) == []
        connection.execute(sa.text(f"UPDATE {tables.VERSION_TABLE} SET version_num = 'later'"))
    opened.close()
    with pytest.raises(UnavailableError, match="newer release"):
        store.items("m")


def test_both_schemes_work_and_errors_keep_secrets(postgres):
    url = postgres.create().replace("postgresql:", "postgres:")
    with open_store(Settings(database=url)) as store:
        assert add(store, Entry("a", "x")).written == store.items("m")
    for wrong, cause in [
        (url.replace(PASSWORD, PASSWORD + "!"), "password authentication failed"),
        (url.replace("postgres:", "mysql:"), "must be postgresql://"),
    ]:
        with (
            pytest.raises((InputError, UnavailableError), match=cause) as caught,
            open_store(Settings(database=wrong)) as store,
        ):
            store.items("m")
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("votes", "winner"),
    [
        ("ax bx cy", 0),
        ("ax by", None),
        ("ax ay", 1),
        ("ax ax ax by cy", 3),
        ("ax bx ay cy bz", 2),
        ("ax bx cy dy ez", None),
        ("ax a b", 0),
        ("a b", 1),
    ],
)
def test_disagreement(votes, winner):
    """A vote is a source's letter, and a label's."""
    blank = Item("", "text", None, "", None, False, None, 0, datetime.now(UTC))
    items = [
        replace(blank, id=str(at), source=vote[0], label=vote[1:] or None)
        for at, vote in enumerate(votes.split())
    ]
    other = replace(blank, text="other")
    kept = [other] if winner is None else [other, items[winner]] if winner else [items[0], other]
    assert resolve_votes([items[0], other, *items[1:]]) == (kept, items if winner is None else [])
