"""Every release opens what earlier ones stored. tests/fixtures/make.py adds a set for a new format.

A failure here means that users' files would break. Mend the code, and leave the fixture alone.
"""

import shutil
import sqlite3
from contextlib import closing

import orjson
import pytest
from pydantic import ValidationError

import classmark
from classmark.artifacts.artifact import parse_manifest
from classmark.artifacts.manifest import FORMAT_VERSION, Manifest
from classmark.feedback import Entry, Submission, open_store
from classmark.feedback.review import ReviewSlot
from classmark.feedback.store.tables import REVISION, VERSION_TABLE
from classmark.kernels.versions import FEATURISER_VERSION
from classmark.kinds import KINDS
from classmark.registry import Ref, Registry
from classmark.settings import Settings
from tests import models
from tests.fixtures.make import HERE

SETS = sorted(HERE.glob("format-*"))
MODELS = sorted(HERE.glob("format-*/*.json"))
DATABASES = sorted(HERE.glob("database-*"))
ADVICE = "Add the missing fixture: python -m tests.fixtures.make"


def named(path):
    return path.relative_to(HERE).as_posix()


def assert_holds(found, kept, where="replies"):
    """A reply may gain fields. Its numbers may differ by rounding, as between processors."""
    if isinstance(kept, dict):
        for key, value in kept.items():
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(kept, list):
        assert len(found) == len(kept), where
        for at, value in enumerate(kept):
            assert_holds(found[at], value, f"{where}[{at}]")
    else:
        assert found == (pytest.approx(kept, abs=1e-4) if type(kept) is float else kept), where


def test_settings_are_written_back_as_they_were_stored():
    for file in HERE.glob("format-*/registry/*/versions/*/manifest.json"):
        stored = orjson.loads(file.read_bytes())["settings"]
        written = parse_manifest(file.read_bytes(), file).model_dump(mode="json")["settings"]
        assert orjson.dumps(written) == orjson.dumps(stored), file


@pytest.mark.parametrize("settings", [{"text_columns": "body"}, {"keep_rows": "no"}, []])
def test_settings_of_the_wrong_type_are_refused(settings):
    fields = models.flat().manifest.model_dump(mode="json")
    with pytest.raises(ValidationError, match="settings"):
        Manifest.model_validate(fields | {"settings": settings})


def revision(file):
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as connection:
        return connection.execute(f"SELECT version_num FROM {VERSION_TABLE}").fetchone()[0]


def test_every_format_and_kind_has_a_fixture():
    files = HERE.glob("format-*/registry/*/versions/*/manifest.json")
    kept = [orjson.loads(file.read_bytes()) for file in files]
    assert {each["format"] for each in kept} == set(range(1, FORMAT_VERSION + 1)), ADVICE
    assert {each["featuriser"] for each in kept} == set(range(1, FEATURISER_VERSION + 1)), ADVICE
    today = FORMAT_VERSION, FEATURISER_VERSION
    kinds = {each["kind"] for each in kept if (each["format"], each["featuriser"]) == today}
    assert kinds == KINDS.keys() - {"accurate"}, ADVICE


def test_every_schema_has_a_fixture():
    kept = {int(revision(folder / "feedback.db")) for folder in DATABASES}
    assert kept == set(range(1, int(REVISION) + 1)), ADVICE


@pytest.mark.parametrize("file", MODELS, ids=named)
def test_a_stored_model_replies_as_it_did(file, home):
    name, kept = file.stem, orjson.loads(file.read_bytes())
    shutil.copytree(file.parent / "registry" / name, home / "registry" / name)
    registry = Registry()
    assert registry.versions(name) == [entry.version for entry in registry.history(name)]
    assert registry.versions(name) == list(kept["replies"])
    for version, replies in kept["replies"].items():
        model = classmark.load(f"{name}@{version}")
        assert_holds(model.explain(kept["texts"], max_contributions=3), replies)


@pytest.mark.parametrize("folder", DATABASES, ids=named)
def test_a_stored_database_keeps_its_items_and_takes_more(folder, home):
    shutil.copytree(folder, home)
    with open_store(Settings.read()) as store:
        items = store.items("linear", with_set_aside=True)
        assert_holds(
            orjson.loads(orjson.dumps(items)), orjson.loads((folder / "items.json").read_bytes())
        )
        (added,) = store.add(Submission("linear", [Entry("one more")])).written
        assert added.revision > max(item.revision for item in items)
        assert store.lease("linear", "ann", [ReviewSlot(added, 1, frozenset())], 1) == [added]
        assert store.erase("linear", ["a"]) == ["a"]
    assert revision(home / "feedback.db") == REVISION


@pytest.mark.parametrize("database", DATABASES, ids=named)
@pytest.mark.parametrize("models", SETS, ids=named)
def test_a_stored_registry_rolls_back_and_retrains(models, database, home, run):
    shutil.copytree(database, home)
    shutil.copytree(models / "registry/linear", home / "registry/linear")
    registry = Registry()
    assert registry.last_outcome("linear").version == "2"
    run("models", "rollback", "linear")
    assert registry.resolve("linear") == Ref("linear", "1")

    assert run("retrain", "linear", "--json")["promoted"]
    model = classmark.load("linear")
    # The first label comes from the database, and the second from the rows that were kept.
    replies = model.predict(["mimsy borogove", "a teacher on campus"])
    assert (model.version, [reply["label"] for reply in replies]) == ("3", ["farm", "school"])
