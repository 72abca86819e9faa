"""HTML entities, accents, and letters that differ by keyboard: featuriser 2."""

import hashlib
import sys
from functools import cache
from html.entities import html5

import numpy as np
import pytest

from classmark.kernels.text.accents import stem_of
from classmark.kinds.linear import UNTRAINED, Linear
from classmark.kinds.tokens import tokenise
from classmark.model import Model
from classmark_training.features.corpus import featurise
from classmark_training.learners.topics.words import bag
from tests import encoders, models

WORDS = {
    "health": "médico clínica papá łódź йод كِتاب مدرسة καφές",
    "post": "envio buzon papa việt がっこう किताब ข้าว don't",
}


def keys(text, featuriser=2):
    return tokenise([text], featuriser).keys.tolist()


@cache
def rows():
    rng = np.random.default_rng(0)
    return [
        (" ".join([*rng.choice(words.split(), 3), f"filler{rng.integers(30)}"]), label)
        for _ in range(60)
        for label, words in WORDS.items()
    ]


@cache
def artifact(**options):
    return models.artifact(rows(), **options)


@pytest.mark.parametrize(
    ("escaped", "plain"),
    [
        *((f"don{x}t go", "don't go") for x in ("&#39;", "&#x27;", "&#X2019;", "&apos;", "&#146;")),
        ("a &amp; b &amp;amp;amp; c", "a & b & c"),
        ("don&amp;#39;t &amp;quot;go&amp;quot;", 'don\'t "go"'),
        ("M&Eacute;DICO me&#769;dico é&nbsp;&#00000233;", "médico médico é é"),
        ("i &lt;3 &#128512; &#55357;&#56832;", "i <3 😀 😀"),
        ("&fjlig;ord so&shy;ft", "fjord soft"),
        ("a&#0;b&#xD800;c&#99999999999999999999999;d", "a b c d"),
        ("&#xFDFA;" * 50, "\ufdfa" * 50),
    ],
)
def test_an_entity_reads_as_its_character(escaped, plain):
    assert keys(escaped) == keys(plain)


def test_every_named_entity_is_known():
    named = {name: meaning for name, meaning in html5.items() if name.endswith(";")}
    escaped = tokenise([f"a&{name}b" for name in named])
    plain = tokenise([f"a{meaning}b" for meaning in named.values()])
    assert np.array_equal(escaped.keys, plain.keys)


@pytest.mark.parametrize(
    "text",
    ["AT&T", "R&D; Q&A;", "a.org/?a=1&copy=1&reg&lt=2", "&amp", "&#39", "&#;", "&#x;", "&;", "&"],
)
def test_what_only_looks_like_an_entity_stays(text):
    assert keys(text) == keys(text, featuriser=1)


def test_an_entity_does_not_reach_into_the_next_text():
    batch = ["a &am", "p; &#3", "9;", "é&lt", ";"]
    assert tokenise(batch).keys.tolist() == [key for text in batch for key in keys(text)]


def test_spans_cover_whole_entities():
    text = "é &quot;m&eacute;dico&quot; &amp;amp; caf&#233; don&#39;t &#55357;&#56832;&#127997;"
    tokens = tokenise([text])
    spelt = ["é", "m&eacute;dico", "&amp;amp;", "caf&#233;", "don&#39;t", text.split()[-1]]
    assert [text[start:end] for start, end in tokens.spans] == spelt
    assert tokens.spellings([text], np.arange(5)) == ["é", "médico", "&", "café", "don't"]


@pytest.mark.parametrize(
    "spellings",
    [
        "کتاب كتاب کتـــاب ﻛﺘﺎﺏ",
        "شیرینی شيريني شىرىنى",
        "خانه خانہ",
        "2024 ٢٠٢٤ ۲۰۲۴ २०२४ ๒๐๒๔ ２０２４",
        "istanbul İSTANBUL ıstanbul I\u0307stanbul",
        "știință ştiinţă ȘTIINȚĂ",
        "ёлка елка Ёлка е\u0308лка",
        "cœur coeur",
        "don't don´t donʻt",
        "അവൻ അവന്\u200d",
    ],
)
def test_keyboard_variants_are_one_word(spellings):
    first, *others = map(keys, spellings.split())
    assert len(first) == 1
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    "pair", ["йод иод", "їх іх", "किताब कताब", "ज़रा जरा", "が か", "ぱ は", "ข้ ข", "ดี ด"]
)
def test_some_marks_are_not_accents(pair):
    with np.errstate(over="ignore"):
        marked, bare = (stem_of(tokenise([word]).keys[0]) for word in pair.split())
    assert marked != bare


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"learner": "kernel"},
        {"learner": "autoencoder"},
        {"learner": "decision-list"},
        {"projection": "topics", "dimensions": 2},
        {"lexicon": (("some", ("clin*", "buzon envio")),)},
    ],
    ids=str,
)
def test_an_unknown_word_falls_back_on_other_accents(options):
    model = Model(artifact(**options))
    sent = ["medico", "mèdico", "envío", "lodz", "viet", "كتاب", "مدرسه", "ΚΑΦΕΣ", "m&eacute;dico"]
    known = ["médico", "médico", "envio", "łódź", "việt", "كِتاب", "مدرسة", "καφές", "médico"]
    found, wanted = model.kind.score(sent), model.kind.score(known)
    assert wanted.known.all()
    assert np.array_equal(found.probabilities, wanted.probabilities)
    assert np.array_equal(found.tallies, wanted.tallies)
    assert [reply["label"] for reply in model.predict(["papá", "papa"])] == ["health", "post"]


def test_pairs_and_counts_follow_the_fallback_and_explanations_agree():
    model, text = Model(artifact()), "medico médico cl&iacute;nica env&iacute;o buzón"
    sent, known = (
        x["explanation"] for x in model.explain([text, "médico médico clínica envio buzon"])
    )
    assert sent["score"] == known["score"]
    assert sent["score"] == pytest.approx(model.kind.margins([text]).probabilities.max(), abs=1e-4)
    weights = [[span["weight"] for span in x["contributions"]] for x in (sent, known)]
    assert weights[0] == weights[1]
    assert all(span["text"] == text[span["start"] : span["end"]] for span in sent["contributions"])


def test_the_fallback_prefers_no_accents_but_a_trained_word_to_a_vector():
    model = Model(artifact())
    assert np.array_equal(*model.predict_proba(["pàpa", "papa"]))
    # Two words known by their vectors alone come first in the table.
    arrays = {**model.arrays, UNTRAINED: np.array([2])}
    arrays["keys"] = np.concatenate([tokenise(["medico cafe"]).keys, arrays["keys"]])
    for name in arrays.keys() & {"factors", "weights", "seen"}:
        arrays[name] = np.concatenate([arrays[name][:2], arrays[name]])
    scores = Linear(arrays, model.label_set).margins(["medico", "médico", "café", "cafe"])
    assert np.array_equal(scores.probabilities[::2], scores.probabilities[1::2])
    assert scores.tallies[:, :3].tolist() == [[1, 0, 1], [1, 0, 1], [1, 1, 1], [1, 1, 1]]


def test_negation_survives_lost_accents():
    model = models.model([("não médico", "no"), ("médico clínica", "yes")] * 5)
    assert np.array_equal(*model.predict_proba(["nao medico", "não médico"]))


def test_a_word_left_out_of_topics_does_not_fall_back():
    texts = [f"the thé {text}" for text, _ in rows()[:40]] + [text for text, _ in rows()[40:]]
    assert bag(texts).left_out.tolist() == keys("the")
    labels = [label for _, label in rows()]
    model = models.model(list(zip(texts, labels, strict=True)), projection="topics", dimensions=2)
    assert model.kind.score(["the", "thé", "medico"]).known.tolist() == [False, True, True]


def test_an_accurate_model_keeps_its_featuriser():
    made = encoders.accurate_flat()
    kinds = (Model(made.amended(featuriser=version)).kind for version in (1, 2))
    assert [kind.score(["nurse&#39;s"]).tallies[0, 0] for kind in kinds] == [3, 1]


def test_ascii_text_has_the_features_and_folds_that_it_had():
    texts = ["Not a good day :-( at AT&T!!", "it's 12:30, and $5"]
    old, new = featurise(texts, 1), featurise(texts)
    assert np.array_equal(old.keys, new.keys)
    assert np.array_equal(old.groups, new.groups)


@pytest.mark.parametrize(
    ("featuriser", "digest"), [(1, "8158221fd27e5bfe"), (2, "4f85dceea47232b2")]
)
def test_no_character_changes_its_key(featuriser, digest):
    tokens = tokenise(
        [f"a{chr(point)}b {chr(point)}" for point in range(sys.maxunicode + 1)], featuriser
    )
    found = hashlib.sha256(tokens.keys.tobytes() + tokens.spans.tobytes())
    assert found.hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("start", "repeated"),
    [("", "&"), ("&", "amp;"), ("&", "a"), ("&#", "0"), ("", "&#xD800;"), ("i", "&#775;&#803;")],
)
def test_a_long_run_of_escapes_is_read(start, repeated):
    """At this length, a reader that took quadratic time would not finish."""
    assert np.isfinite(Model(artifact()).predict_proba(start + repeated * 1_000_000)).all()
