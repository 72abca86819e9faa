"""What is served is what was verified, and the workers hold one copy of it."""

import os
from pathlib import Path

import numpy as np
import pytest

from classmark.artifacts.artifact import read_artifact, to_files
from tests import models
from tests.service.servers import add_version, serving, until, workers_of

TEXT = "To amend the Higher Education Act of 1965 to expand student loan forgiveness"


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(128)
        file.write(bytes(path.stat().st_size - 128))


def test_arrays_do_not_follow_their_files(tmp_path):
    original = models.flat()
    for name, data in to_files(original, "").items():
        (tmp_path / name).write_bytes(data)
    artifact = read_artifact(tmp_path)
    for path in tmp_path.glob("*.npy"):
        overwrite(path)
    for name, array in original.arrays.items():
        assert np.array_equal(artifact.arrays[name], array)


@pytest.mark.parametrize("workers", [1, 2])
def test_spoiling_a_served_file_changes_no_answer(tmp_path, workers):
    _, ref = add_version(tmp_path, "mine", "bill-topics")
    with serving(tmp_path, workers=workers, starters=False) as server:

        def answers():
            body, close = {"model": "mine", "text": TEXT}, {"Connection": "close"}
            return {server.client.post("/explain", json=body, headers=close).text for _ in range(9)}

        expected = answers()
        assert all("contributions" in answer for answer in expected)
        for spoil in (overwrite, lambda path: os.truncate(path, 0)):
            for path in (tmp_path / "registry" / ref.folder).glob("*.npy"):
                spoil(path)
            assert answers() == expected


def copies(worker):
    """The inodes of the files in memory that a worker has mapped, by checksum."""
    lines = Path(f"/proc/{worker.pid}/maps").read_text().splitlines()
    found = (line.split() for line in lines if "/memfd:" in line)
    return {fields[5].removeprefix("/memfd:"): fields[4] for fields in found}


def test_workers_share_one_sealed_copy_and_let_it_go(tmp_path):
    registry, ref = add_version(tmp_path, "mine", "bill-topics")
    weights = registry.manifest(ref).checksums["weights.npy"]
    with serving(tmp_path, workers=2, starters=False) as server:
        first, second = workers_of(server)
        assert copies(first)[weights] == copies(second)[weights]
        with pytest.raises(PermissionError):
            os.truncate(next(tmp_path.glob(f"*/arrays/{weights}-*")), 0)

        first.kill()
        until(lambda: server.log.read_text().count("Ready: ") == 3)
        workers = workers_of(server)
        assert [copies(worker)[weights] for worker in workers] == [copies(second)[weights]] * 2

        add_version(tmp_path, "mine", "joy")
        until(lambda: not any(weights in copies(worker) for worker in workers), 60)
        assert not any(link.exists() for link in tmp_path.glob(f"*/arrays/{weights}-*"))
