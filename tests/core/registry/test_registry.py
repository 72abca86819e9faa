import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import classmark
from classmark.artifacts.artifact import to_files
from classmark.errors import ArtifactError, ConflictError, InputError, NotFoundError
from classmark.model import Model
from classmark.registry import Ref, Registry
from tests import models


def add(registry, promote=False):
    ref = registry.add(models.flat(), lambda manifest: f"card {manifest.version}", {})
    if promote:
        registry.promote(ref, "test")
    return ref


@pytest.fixture
def registry():
    registry = Registry()
    add(registry, promote=True)
    return registry


def test_references(registry):
    with pytest.raises(NotFoundError, match="no candidate"):
        registry.resolve("test@candidate")
    add(registry)
    assert [registry.resolve(f"test{at}").version for at in ("", "@2", "@candidate")] == [
        "1",
        "2",
        "2",
    ]
    for missing in ("test@3", "test@", "test@../1", "../test", "other", ""):
        with pytest.raises(NotFoundError):
            registry.resolve(missing)


def test_rollbacks_walk_back_through_promotions(registry):
    add(registry, promote=True)
    add(registry, promote=True)
    assert [registry.rollback("test").version for _ in range(2)] == ["2", "1"]
    with pytest.raises(InputError, match="no earlier"):
        registry.rollback("test")
    assert [entry.version for entry in registry.history("test")] == ["1", "2", "3", "2", "1"]


def test_racing_writers_get_their_own_versions_and_one_promotion(registry):
    def race(_):
        with suppress(ConflictError):
            return registry.promote(add(registry), "race", after=1)

    with ThreadPoolExecutor(8) as threads:
        (winner,) = filter(None, threads.map(race, range(8)))
    assert registry.versions("test") == [str(n) for n in range(1, 10)]
    assert registry.resolve("test").version == winner.version


def test_a_version_without_its_manifest_does_not_exist(registry):
    registry.storage.create("test/versions/2/weights.npy", b"half")
    assert registry.versions("test") == ["1"]
    assert add(registry).version == "3"


@pytest.mark.parametrize("name", to_files(models.flat(), ""))
@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_a_damaged_file_is_refused_by_name(registry, name, damage):
    ref = add(registry)
    path = registry.storage.local_folder(ref.folder) / name
    data = path.read_bytes()
    path.unlink()
    if damage != "delete":
        flipped = (
            data.replace(b'"farm"', b'"barn"')
            if "json" in name
            else data[:-1] + bytes([data[-1] ^ 1])
        )
        path.write_bytes(flipped if damage == "flip" else data[: len(data) // 2])
    with pytest.raises(ArtifactError, match=re.escape(name)):
        registry.promote(ref, "test")
    assert registry.resolve("test") == Ref("test", "1")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("keys", lambda a: a[:0]),
        ("weights", lambda a: a[:, :2]),
        ("factors", lambda a: a * np.nan),
        ("bias", lambda a: a.astype(np.float64)),
    ],
)
def test_arrays_that_would_mislead_the_kernel_are_refused(name, change):
    arrays = models.flat().arrays
    with pytest.raises(ArtifactError, match=name):
        Model(replace(models.flat(), arrays={**arrays, name: change(arrays[name])}))


def test_a_newer_format_asks_for_an_upgrade(registry):
    newer = models.flat().manifest.model_copy(update={"format": 99})
    ref = registry.add(replace(models.flat(), manifest=newer), lambda _: "", {})
    with pytest.raises(ArtifactError, match="Upgrade"):
        classmark.load(str(ref))


def test_a_starter_is_copied_in_at_the_first_write_to_its_name():
    registry = Registry()
    starter = registry.resolve("joy")
    own = replace(models.flat(), manifest=models.flat().manifest.model_copy(update={"name": "joy"}))
    ref = registry.add(own, lambda _: "", {})
    assert registry.versions("joy") == [starter.version, ref.version]
    assert registry.resolve("joy") == starter
    assert (registry.storage.local_folder(starter.folder) / "weights.npy").exists()


def test_a_model_scores_the_same_without_the_training_stack(registry):
    script = (
        "import sys; sys.modules.update(sklearn=None, pandas=None, classmark_training=None);"
        "import classmark; print(classmark.load('test').predict_proba('a nurse').tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == str(Model(models.flat()).predict_proba("a nurse").tolist())
