import shutil
import zipfile

import pytest

import classmark
from classmark.artifacts.archive import save_archive
from classmark.errors import ArtifactError, InputError
from classmark.model import Model
from tests.fixtures.make import HERE
from tests.models import flat
from tests.samples import topic_rows

TEXTS = [text for text, _ in topic_rows()]


@pytest.fixture
def saved(tmp_path):
    Model(flat()).save(tmp_path / "m.classmark")
    return tmp_path / "m.classmark"


def test_a_saved_model_answers_alike_and_holds_no_texts(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    assert classmark.load("m.classmark").explain(TEXTS) == Model(flat()).explain(TEXTS)
    assert not any(text.encode() in saved.read_bytes() for text in TEXTS)
    assert saved.stat().st_mode & 0o777 == 0o600


def test_every_kind_can_be_saved_and_published(run, home, tmp_path):
    shutil.copytree(HERE / "format-1-featuriser-1/registry", home / "registry")
    for folder in sorted((home / "registry").iterdir()):
        model = classmark.load(folder.name)
        model.save(tmp_path / "m.classmark")
        classmark.publish(classmark.load(tmp_path / "m.classmark"), f"{folder.name}-copy")
        assert classmark.load(f"{folder.name}-copy").predict(TEXTS[:3]) == model.predict(TEXTS[:3])
        assert not run("retrain", f"{folder.name}-copy", "--json")["promoted"]


def test_a_file_does_not_shadow_a_name(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    saved.rename("joy")
    assert classmark.load("joy").labels == ["joy", "not_joy"]
    assert classmark.load("./joy").labels == ["farm", "health", "school"]
    with pytest.raises(InputError, match="no file"):
        classmark.load("m.classmark")


@pytest.mark.parametrize(
    ("changes", "compression", "message"),
    [
        ({"weights.npy": b"other"}, zipfile.ZIP_STORED, "m.classmark/weights.npy is damaged"),
        ({"manifest.json": b"[]"}, zipfile.ZIP_STORED, "not a manifest"),
        ({"../outside.npy": b""}, zipfile.ZIP_STORED, "cannot be unpacked"),
        ({}, zipfile.ZIP_DEFLATED, "cannot be unpacked"),
    ],
)
def test_a_repacked_file_is_refused(saved, changes, compression, message):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(saved, "w", compression) as archive:
        for name, data in (members | changes).items():
            archive.writestr(name, data)
    with pytest.raises(ArtifactError, match=message):
        classmark.load(saved)


def test_a_cut_or_flipped_file_is_refused(saved):
    data = saved.read_bytes()
    middle = len(data) // 2
    for damaged in (
        b"",
        data[:middle],
        data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :],
    ):
        saved.write_bytes(damaged)
        with pytest.raises(ArtifactError, match="damaged"):
            classmark.load(saved)


@pytest.mark.parametrize("changes", [{"name": "../m"}, {"kind": "other"}, {"kind": "extractor"}])
def test_a_well_sealed_manifest_that_makes_no_sense_is_refused(saved, changes):
    save_archive(flat().amended(**changes), saved)
    with pytest.raises(ArtifactError):
        classmark.load(saved)


def test_a_file_cannot_choose_an_encoder_unasked(saved, tmp_path):
    save_archive(flat().amended(kind="accurate", encoder=str(tmp_path / "encoder")), saved)
    with pytest.raises(InputError, match="trust_encoder=True"):
        classmark.load(saved)
    with pytest.raises(classmark.ClassmarkError, match="no encoder folder"):
        classmark.load(saved, trust_encoder=True)
