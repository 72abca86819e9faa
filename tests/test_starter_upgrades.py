"""A release's starter has the number that a user's first retraining of the last one got."""

from datetime import UTC, datetime

import pytest

import classmark
from classmark.artifacts.artifact import to_files
from classmark.errors import NotFoundError
from classmark.registry import Promotion, Ref, Registry
from classmark.settings import Settings
from tests import models
from tests.service.servers import serving, until

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
STARTER_LABELS = {"joy", "not_joy"}


def store(home, version, *, promoted, own=True):
    """Writes a version of joy as an earlier release did, before this one's starter was made."""
    storage = Registry(Settings(home=home)).storage
    artifact = models.flat().amended(name="joy", version=version, created=LONG_AGO)
    files = {"claim": b""} if own else {}
    for name, data in (files | to_files(artifact, "A card.")).items():
        storage.create(f"joy/versions/{version}/{name}", data)
    if promoted:
        entry = Promotion(number=int(version), version=version, reason="Earlier.", time=LONG_AGO)
        storage.create(f"joy/promotions/{version}", entry.model_dump_json().encode())


def is_packaged(reference):
    return {label.label for label in classmark.load(reference).manifest.labels} == STARTER_LABELS


def serves_packaged(server, model):
    (reply,) = server.predictions(model=model, text="I love it")
    return reply["label"] in STARTER_LABELS


@pytest.mark.parametrize("promoted", [True, False])
def test_a_users_version_keeps_the_number_that_the_starter_now_has(home, promoted):
    assert is_packaged("joy@2")
    store(home, "1", promoted=True, own=False)
    store(home, "2", promoted=promoted)
    registry = Registry()
    registry.adopt("joy")
    assert registry.versions("joy") == ["1", "2"]
    assert registry.resolve("joy").version == ("2" if promoted else "1")
    assert not any(map(is_packaged, ["joy", "joy@1", "joy@2"]))


def test_an_earlier_starter_that_was_copied_in_stays_in_production(home):
    store(home, "1", promoted=True, own=False)
    assert Registry().resolve("joy") == Ref("joy", "1")
    with pytest.raises(NotFoundError, match="Its versions: 1"):
        classmark.load("joy@2")


def test_a_starter_is_not_copied_over_a_version_that_was_never_promoted(home):
    store(home, "2", promoted=False)
    registry = Registry()
    registry.adopt("joy")
    assert registry.resolve("joy") == Ref("joy", "3")
    assert is_packaged("joy")
    assert not is_packaged("joy@2")
    assert registry.file(Ref("joy", "3"), "card.md").startswith(b"# joy, version 3\n")


def test_a_registry_that_goes_missing_does_not_bring_in_a_newer_starter(home):
    store(home, "1", promoted=True, own=False)
    store(home, "2", promoted=True)
    with serving(home, models="joy", poll_seconds=0.02) as server:
        (home / "registry").rename(home / "away")
        # A brief fault makes the worker log the end of a poll that found no registry.
        (home / "registry").touch()
        until(lambda: "Cannot read the registry" in server.log.read_text())
        (home / "registry").unlink()
        until(lambda: "The registry is back" in server.log.read_text())
        assert not serves_packaged(server, "joy")


def test_a_worker_follows_an_earlier_release_that_copies_its_starter_in(home):
    with serving(home, models="joy", poll_seconds=0.02) as server:
        assert serves_packaged(server, "joy@2")
        store(home, "1", promoted=True, own=False)
        store(home, "2", promoted=False)
        until(lambda: not serves_packaged(server, "joy"), 30)
        assert not serves_packaged(server, "joy@2")
