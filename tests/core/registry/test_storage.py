"""Writes to a bucket whose answers go astray."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from classmark.errors import UnavailableError
from classmark.registry import Registry, storage
from tests import models
from tests.buckets import s3  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def faults(s3, monkeypatch):
    """The faults that the next PUTs to the registry will meet."""
    monkeypatch.setenv("CLASSMARK_REGISTRY", s3.create())
    monkeypatch.setitem(storage._CLIENT, "timeout", "2s")
    faults = []
    with s3.faulty(faults) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        yield faults


def test_create_reports_what_the_bucket_did(faults):
    bucket = Registry().storage
    stored_at_once = [["500"], ["hang up"], ["stall"], ["500", "refuse", "refuse"]]
    for at, met in enumerate([*stored_at_once, ["refuse"] * 3]):
        faults[:] = met
        assert bucket.create(str(at), b"same"), met
        assert (faults, bucket.get(str(at))) == ([], b"same")
    for met in ([], ["500"], ["refuse"] * 3):
        faults[:] = met
        assert not bucket.create("0", b"same"), met
    faults[:] = ["refuse"] * 100
    with pytest.raises(UnavailableError):
        bucket.create("never", b"")
    assert bucket.get("never") is None

    faults[:] = ["500"] * 4
    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(bucket.create, ["claim"] * 4, [b""] * 4)) == 1


def test_a_lost_answer_skips_no_version_and_doubles_no_promotion(faults, run):
    registry = Registry()
    for _ in range(2):
        faults[:] = ["500"]
        ref = registry.add(models.flat(), lambda _: "", {})
        faults[:] = ["500"]
        registry.promote(ref, "A test.")
    faults[:] = ["500"]
    run("models", "rollback", "test")
    assert [entry.version for entry in registry.history("test")] == ["1", "2", "1"]
