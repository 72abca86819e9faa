"""A model of featuriser 1 keeps it for as long as it keeps its weights."""

import shutil

import numpy as np
import pytest

import classmark
from classmark.feedback import Entry, Submission, open_store
from classmark.registry import Registry
from classmark.settings import Settings
from classmark_training.features.lexicon_features import tabulate
from classmark_training.versions.card import card
from tests import models
from tests.fixtures.make import HERE
from tests.samples import topic_rows, write_csv


def teach(name, *pairs):
    with open_store(Settings.read()) as store:
        store.add(Submission(name, [Entry(text, label) for text, label in pairs]))


def publish(artifact):
    registry = Registry()
    registry.promote(registry.add(artifact, card, {}), "The first.")


def stored(name, home):
    shutil.copytree(HERE / "format-1-featuriser-1/registry" / name, home / "registry" / name)
    return classmark.load(name)


def test_a_stored_model_reads_text_as_it_did(home):
    scores = stored("linear", home).kind.score(["nurse", "nu&#114;se", "núrse"])
    assert scores.tallies[:, :2].tolist() == [[1, 0], [3, 3], [1, 1]]


@pytest.mark.parametrize("featuriser", [1, 2])
def test_a_patch_keeps_the_featuriser_and_uses_it(featuriser, run):
    # These rows are ASCII, so both featurisers give them the same keys.
    publish(models.artifact(topic_rows(), keep_rows=False).amended(featuriser=featuriser))
    before = classmark.load("test").kind.margins(["núrse", "nurse"]).probabilities
    teach("test", ("zórp", "farm"), ("کتاب", "school"), ("núrse", "farm"))
    assert run("retrain", "test", "--json")["promoted"]
    model = classmark.load("test")
    assert model.manifest.featuriser == featuriser
    assert [reply["label"] for reply in model.predict(["zórp", "کتاب"])] == ["farm", "school"]
    # The spelling that was taught gets weights of its own, and the trained one keeps its.
    after = model.kind.margins(["núrse", "nurse"]).probabilities
    farm = model.labels.index("farm")
    assert after[0, farm] > before[0, farm] + 0.3
    assert after[1] == pytest.approx(before[1], abs=1e-3)
    assert model.kind.score(["zorp", "كتاب"]).known.tolist() == [featuriser == 2] * 2


def test_calibration_keeps_the_featuriser(run, tmp_path):
    publish(models.artifact(topic_rows(), keep_rows=False).amended(featuriser=1))
    before = classmark.load("test")
    write_csv(tmp_path / "sample.csv", topic_rows(90, seed=5))
    run("calibrate", "test", tmp_path / "sample.csv")
    after, texts = classmark.load("test@2"), ["núrse &amp; whe&#97;t"]
    assert after.manifest.featuriser == 1
    assert np.array_equal(*(model.kind.margins(texts).probabilities for model in (before, after)))


@pytest.mark.parametrize("name", ["linear", "with-lexicon"])
def test_a_refit_takes_the_newest_featuriser_through_the_gate(name, home, run):
    shutil.copytree(HERE / "database-3", home)
    stored(name, home)
    if name == "linear":
        run("models", "rollback", name)
    teach(name, ("zórp bl&iacute;ck", "farm"))
    assert run("retrain", name, "--json")["promoted"]
    model = classmark.load(name)
    assert model.manifest.featuriser == 2
    assert [reply["label"] for reply in model.predict(["zorp blick", "núrse"])] == [
        "farm",
        "health",
    ]


def test_a_stored_dictionary_is_spelt_anew_for_a_refit():
    older = (("some", ("е\u0308ж*", "کم", "cafe\u0301", "tea")),)
    assert tabulate(older, literal=False)[0] == ["еж*", "كم ", "cafe\u0301 ", "tea "]
