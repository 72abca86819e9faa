"""Who can read what classmark stores."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import classmark
from classmark.encoder import cached_embeddings, open_encoder
from classmark.feedback import Entry, Submission, open_store
from classmark.registry import Registry
from classmark.settings import Settings
from tests import models
from tests.buckets import s3  # noqa: F401
from tests.encoders import tiny_encoder
from tests.fixtures.make import HERE

# ruff: noqa: F811

JOB, SERVICE, STRANGER, GROUP = 61001, 61002, 61003, 61000
AS_USER = """if True:
    import os, sys
    from pathlib import Path
    from classmark.errors import UnavailableError
    from classmark.registry.storage import Storage
    user, *groups = map(int, sys.argv[3:])
    os.setgroups(groups), os.setgid(user), os.setuid(user), os.umask(0o077)
    storage = Storage(sys.argv[1], Path(sys.argv[1], "cache"))
    try:
        print(eval(sys.argv[2]))
    except UnavailableError:
        print("refused")
"""


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.fixture
def shared():
    """A folder that every user can reach."""
    if os.geteuid():
        pytest.skip("Only root can act as other users")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def as_user(folder, expression, user, *groups):
    command = [sys.executable, "-c", AS_USER, folder, expression, str(user), *map(str, groups)]
    return subprocess.check_output(command, text=True).strip()


def store_a_model():
    registry = Registry()
    registry.promote(registry.add(models.flat(), lambda _: "", {"rows.parquet": b"x"}), "A test.")


def test_everything_in_a_new_home_is_private(open_umask, home, s3, monkeypatch):
    store_a_model()
    monkeypatch.setenv("CLASSMARK_REGISTRY", s3.create())
    store_a_model()
    cached_embeddings(open_encoder(str(tiny_encoder())), ["a text"])
    with open_store(Settings()) as store:
        store.add(Submission("m", [Entry("a text")]))
    made = {path.name for path in home.iterdir()}
    assert made == {"registry", "cache", "embeddings", "feedback.db"}
    for path in [home, *home.rglob("*")]:
        assert mode(path) == (0o700 if path.is_dir() else 0o600), path


def test_an_earlier_home_opens_and_is_closed_to_others(home, tmp_path, monkeypatch):
    shutil.copytree(HERE / "format-1-featuriser-1/registry/linear", home / "registry/linear")
    elsewhere = shutil.copytree(home / "registry", tmp_path / "elsewhere")
    (home / "cache").mkdir()
    folders = [home / "registry", home / "cache", home, elsewhere]
    for folder in folders:
        folder.chmod(0o755)
    assert classmark.load("linear").version == "2"
    monkeypatch.setenv("CLASSMARK_REGISTRY", str(elsewhere))
    store_a_model()
    assert list(map(mode, folders)) == [0o750, 0o750, 0o755, 0o755]
    assert {mode(path) & 0o007 for path in (elsewhere / "test").rglob("*")} == {0}


@pytest.mark.parametrize("access", [0o2770, 0o775], ids=oct)
def test_two_users_share_a_registry_through_its_group(shared, access):
    os.chown(shared, JOB, GROUP)
    shared.chmod(access)
    assert as_user(shared, "storage.create('m/versions/1/rows', b'job')", JOB, GROUP) == "True"
    both = "storage.get('m/versions/1/rows'), storage.create('m/versions/2/rows', b'service')"
    assert as_user(shared, both, SERVICE, GROUP) == "(b'job', True)"
    both = "storage.get('m/versions/2/rows'), storage.delete('m/versions/2/rows')"
    assert as_user(shared, both, JOB, GROUP) == "(b'service', None)"
    for attempt in ("storage.get('m/versions/1/rows')", "storage.children('m/versions')"):
        assert as_user(shared, attempt, STRANGER) == "refused"


def test_what_root_stores_in_a_users_home_is_that_users(shared, monkeypatch):
    os.chown(shared, SERVICE, SERVICE)
    monkeypatch.setenv("CLASSMARK_HOME", str(shared))
    store_a_model()
    with open_store(Settings()) as store:
        store.add(Submission("m", [Entry("a text")]))
    assert {path.stat().st_uid for path in shared.rglob("*")} == {SERVICE}
