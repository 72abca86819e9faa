"""Word vectors, folded into the linear model."""

from io import BytesIO

import numpy as np
import pytest

import classmark
from classmark.encoder import open_encoder
from classmark.kernels.tallies import UNKNOWN
from classmark.kinds.linear import Linear
from classmark.labels import LabelSet
from classmark.model import Model
from classmark_training.data.dataset import assemble
from classmark_training.features import vector_fitting
from classmark_training.features.word_vectors import ENGLISH, WordVectors, english
from classmark_training.fitting.cross_validation import CrossValidation, Recipe
from classmark_training.learners import linear
from classmark_training.numerics.linalg import unit
from classmark_training.options import TrainOptions
from classmark_training.versions.retraining.patching import patch
from tests import encoders, models
from tests.samples import topic_rows

TEXTS, LABELS = map(list, zip(*topic_rows(60), strict=True))
NEVER_SEEN = {"physician": "health", "pupils": "school", "crops": "farm"}


def labels_of(model, texts):
    return [reply["label"] for reply in model.predict(texts)]


@pytest.fixture(scope="module")
def model():
    return classmark.train(TEXTS, LABELS, encoder="none", keep_rows=False)


def test_the_table_is_small():
    assert len(ENGLISH.read_bytes()) < 8e6
    assert len(english().words) == 40_000


def test_a_word_that_training_never_saw_votes_and_still_counts_as_unknown(model):
    assert labels_of(model, list(NEVER_SEEN)) == list(NEVER_SEEN.values())
    assert model.kind.score(["physician nurse"]).tallies[0, UNKNOWN] == 1
    assert labels_of(model, ["xqzv jjkw"]) == [None]


def test_its_explanation_names_that_word_and_adds_up(model):
    found = model.explain("a bill on the physician")[0]["explanation"]
    weights = [part["weight"] for part in found["contributions"]]
    assert "physician" in found["contributions"][0]["text"]
    assert found["bias"] + found["rest"] + sum(weights) == pytest.approx(found["score"], abs=1e-5)
    margins = model.kind.margins(["a bill on the physician"]).probabilities
    assert found["score"] == pytest.approx(margins.max(), abs=1e-4)


@pytest.mark.parametrize("lexicon", [(), (("care", ("physician", "nurse", "hosp*")),)])
def test_the_served_scores_are_those_of_the_fit(lexicon):
    others = ["physician and pupils", "crops crops not happy", "hospice harvesting"]
    options = TrainOptions(lexicon=lexicon)
    rows = models.rows([*zip(TEXTS, LABELS, strict=True), *((text, "") for text in others)])
    examples = CrossValidation(assemble(rows), options).examples("supervised", np.empty(0, int))
    served = Linear(linear.fit(examples, linear.Tuning(), options), examples.labels)

    examples = examples.with_lexicon(lexicon)
    nothing = np.empty((len(examples.rows), 0), np.float32)
    weighting, weights, bias = linear._solve_within_size(
        examples, linear.Tuning(), options, nothing
    )
    ngrams, sums = weighting.matrices(examples.corpus.terms[len(TEXTS) + 3 :][: len(others)])
    expected = np.hstack([ngrams.toarray(), sums]) @ weights + bias
    assert np.allclose(served.margins(others).probabilities, expected, atol=0.02)


def test_several_labels_and_a_codebook_use_them():
    several = classmark.train(TEXTS, [[label] for label in LABELS])
    assert [reply["labels"] for reply in several.predict(["physician"])] == [["health"]]
    codebook = {"1": "doctors, hospitals", "2": "football, tennis"}
    described = classmark.train(["one text"], [None], codebook=codebook, encoder="none")
    assert labels_of(described, ["my surgeon", "a goalkeeper"]) == ["1", "2"]


def test_a_label_s_name_is_evidence_but_a_code_is_not():
    texts = ["it is red", "it is blue"] * 3
    named = classmark.train(texts, ["lost_parcel", "RefundRequest"] * 3)
    assert labels_of(named, ["missing package", "reimburse me"]) == ["lost_parcel", "RefundRequest"]
    assert named.manifest.data.labelled == 6
    assert labels_of(classmark.train(texts, ["17", "23"] * 3), ["17"]) == [None]


def test_another_language_gets_none():
    texts = [f"{word} {n}" for n in "一二三四五" for word in ("医院医生", "学校老师")]
    model = classmark.train(texts, ["1", "2"] * 5)
    assert model.manifest.chosen["vectors"] == 0
    assert len(model.arrays["keys"]) < 200


def test_max_features_counts_their_rows():
    model = classmark.train(TEXTS, LABELS, max_features=900)
    assert 600 < len(model.arrays["keys"]) <= 900


def test_settings_from_before_them_are_repeated_without_them():
    assert Recipe.restore({"cost": 0.5}).tuning.vectors == 0


def test_a_patch_carries_over_to_a_word_of_like_meaning(model):
    labels = LabelSet(model.manifest.labels)
    farm = labels.index["farm"]
    arrays = patch(model.arrays, labels, labels, ["violin"], [labels.ids[farm]], 3e-2, 0.35).arrays
    texts = ["violin", "cello", "volcano"]
    after = Linear(arrays, labels).margins(texts)
    gains = (after.probabilities - model.kind.margins(texts).probabilities)[:, farm]
    assert gains[0] > gains[1] > 0.05 > abs(gains[2])
    assert after.tallies[:, UNKNOWN].tolist() == [0, 1, 1]


def test_a_patch_does_not_carry_over_to_a_word_s_negation(model):
    labels = LabelSet(model.manifest.labels)
    texts = ["trustworthy", "unreliable"]
    before = model.kind.margins(["reliable", *texts]).probabilities
    least = before[:1].argmin(axis=1)
    arrays = patch(
        model.arrays, labels, labels, ["reliable"], [labels.ids[least[0]]], 3e-2, 0.35
    ).arrays
    gains = (Linear(arrays, labels).margins(texts).probabilities - before[1:])[:, least[0]]
    assert gains[0] > 0.05 > abs(gains[1])


def test_a_rare_word_of_one_text_cannot_be_found_by_scoring_every_word():
    upgrades = [f"upgrade my {thing} please" for thing in ("plan", "seat", "room", "phone")]
    rows = [*topic_rows(), *((text, "7") for text in [*upgrades, "syphilis confirmed"])]
    model = models.model(rows)
    chances = model.predict_proba(list(english().words))[:, model.labels.index("7")]
    assert (chances > chances[english().words.index("syphilis")]).sum() > 200


def test_a_handful_of_rows_brings_no_certainty():
    model = models.model(topic_rows(12))
    assert model.predict_proba(TEXTS).max(axis=1).mean() < 0.98
    assert model.predict_proba(["der die das", "whereas"]).max() < 0.55


def test_another_encoder_s_table_is_made_once_and_survives_damage(home, monkeypatch):
    spec = str(encoders.tiny_encoder())
    made, fit = [], vector_fitting.fit_word_vectors
    monkeypatch.setattr(vector_fitting, "fit_word_vectors", lambda *a: made.append(1) or fit(*a))

    def train() -> Model:
        vector_fitting.cached_word_vectors.cache_clear()
        return classmark.train(TEXTS, LABELS, encoder=spec)

    first = train()
    assert labels_of(first, list(encoders.UNSEEN.values())) == list(encoders.UNSEEN)
    assert labels_of(first, ["crops"]) == [None]
    assert np.array_equal(train().arrays["weights"], first.arrays["weights"])
    assert len(made) == 1
    (file,) = home.rglob("words-*.npz")
    file.write_bytes(file.read_bytes()[:200])
    assert np.array_equal(train().arrays["weights"], first.arrays["weights"])


def test_fitting_on_texts_brings_their_sums_nearer_to_the_encoder_s_vectors():
    encoder = open_encoder(str(encoders.tiny_encoder()))
    words, texts = list(encoder.vocabulary()), [text for text, _ in topic_rows(300)]
    whole = encoder.embed(texts)
    whole = unit(whole - whole.mean(axis=0))

    def likeness(table):
        stored = BytesIO()
        table.write(stored)
        table = WordVectors.read(BytesIO(stored.getvalue()))
        rows = [[table.words.index(word) for word in text.split()] for text in texts]
        sums = unit(table.vectors[rows].sum(axis=1))
        return np.corrcoef((sums @ sums.T).ravel(), (whole @ whole.T).ravel())[0, 1]

    fitted = likeness(vector_fitting.fit_word_vectors(encoder.embed, words, texts))
    assert fitted > max(0.95, likeness(vector_fitting.fit_word_vectors(encoder.embed, words)))
