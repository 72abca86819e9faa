"""Faults that the fuzzers in fuzz/ look for, and that were once there."""

import orjson
import pytest

from classmark.artifacts.artifact import MANIFEST, read_artifact, to_files
from classmark.errors import ArtifactError
from classmark.model import Model
from fuzz.samples import resealed, store
from tests import models
from tests.core.kinds.test_kinds import lexicon


def load(folder, artifact, spoil=bytes, **fields):
    files = to_files(artifact, "")
    files["keys.npy"] = spoil(files["keys.npy"])
    sealed = resealed(files, orjson.loads(files[MANIFEST]) | fields)
    return Model(read_artifact(store(sealed, folder)))


@pytest.mark.parametrize(
    ("old", "new"), [(b"), }", b"(, }"), (b"{'descr'", b"{[]:1,''"), (b"\x93NUM", b"PK\x03\x04")]
)
def test_an_array_with_a_broken_header_is_damaged(tmp_path, old, new):
    with pytest.raises(ArtifactError, match="not a plain array"):
        load(tmp_path, lexicon(), lambda data: data.replace(old, new, 1))


@pytest.mark.parametrize("labels", [[], [{"label": "a", "name": "a", "parent": "a"}]])
def test_labels_that_are_no_tree_are_damaged(tmp_path, labels):
    with pytest.raises(ArtifactError, match="do not form a tree"):
        load(tmp_path, models.flat(), labels=labels)


@pytest.mark.parametrize("wrong", [{"categories": None}, {"positive": "x"}, {"label": []}])
def test_a_rule_that_does_not_fit_its_dictionary_is_damaged(tmp_path, wrong):
    with pytest.raises(ArtifactError, match="rule does not fit"):
        load(tmp_path, lexicon(), chosen=lexicon().manifest.chosen | wrong)
