import os
import re
import subprocess
import sys
import unicodedata
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from classmark.kernels.tallies import all_known
from classmark.kernels.tree import Tree, calibrate
from classmark.kinds.linear import Linear
from classmark.labels import Label, LabelSet
from classmark.model import Model
from classmark_training.features.corpus import featurise
from classmark_training.features.weighting import weigh
from classmark_training.learners.examples import Examples, Tuning, build_problem
from classmark_training.learners.linear import _TOLERANCE, fit
from classmark_training.numerics.solver import solve
from classmark_training.options import TrainOptions
from tests import models
from tests.core.kernels import reference

PIECES = [
    *"not never don't happy Happy happiest café cafe\u0301 STRASSE straße 3 d p ".split(),  # noqa: SIM905
    *["ﬁne", "½", "İ", "ΟΔΟΣ", "cafe", "cafè"],
    *"不 高兴 新闻 がっこう น้ำ हिन्दी مرحبا 한국어 😀 👍🏽 ❤️ $ % :) ;-) :D <3 ://".split(),  # noqa: SIM905
    *"!?.,:;'’-()/\"。、…\u0323\u0301\u200d\u00ad\0\n\t",
    "x" * 40,
    *[" "] * 12,
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
any_texts = st.one_of(
    texts, st.text(st.characters(), max_size=60), st.just("\ufdfa" * 9 + "\ud800")
)


ESCAPES = ["&", "&#", "amp;", "&amp;", "&eacute;", "&#xFDFA;", "&#769;", "&#xD83D;", "&fjlig;"]
escaped_texts = st.lists(st.sampled_from([*ESCAPES, *PIECES[:9], " "]), max_size=25).map("".join)

LEXICON = (
    ("one", ("happ*", "don't", ":)", "x*", "高 兴", "happy d*", "😀 👍", "$ 3")),
    ("two", ("happi*", "happy", "d*", "😀", "不 高 兴", "strasse p", "新 闻 高 兴")),
)
lexicons = st.sampled_from([(), LEXICON])


@cache
def rows():
    rng = np.random.default_rng(0)
    return [("".join(rng.choice(PIECES, 12)), "abc"[at % 3]) for at in range(200)]


@cache
def model(lexicon=()):
    return Model(models.artifact(rows(), lexicon=lexicon))


@given(texts)
@settings(max_examples=400)
def test_training_counts_the_terms_of_the_reference(text):
    corpus, (counts, grams) = featurise([text]), reference.terms(text)
    keys = corpus.keys[corpus.terms.indices].tolist()
    found = dict(zip(keys, corpus.terms.data, strict=True))
    assert found == pytest.approx({key: 1 + np.log(count) for key, count in counts.items()})
    assert set(corpus.keys.tolist()) == set(counts).union(*grams.values())


@given(st.lists(texts, max_size=4), lexicons)
@example(["not happy dp, happy-d happy. d 不高兴 新闻高兴 😀👍🏽 $3 never happiness :-)"], LEXICON)
@settings(max_examples=300)
def test_the_kernel_scores_as_the_reference(batch, lexicon):
    for text, row in zip(batch, model(lexicon).kind.margins(batch).probabilities, strict=True):
        assert row == pytest.approx(reference.margins(text, model(lexicon).arrays), abs=1e-4)


def test_a_dictionarys_features_are_served_as_they_were_fitted():
    dataset, every = models.dataset(rows()), np.arange(len(rows()))
    examples = Examples(
        dataset.corpus, dataset.labels, every, dataset.nodes, np.ones(len(every)), every < 0
    )
    arrays = fit(examples, Tuning(focus=0), TrainOptions(lexicon=LEXICON))
    extended = examples.with_lexicon(LEXICON)
    emphasis = Tuning().by_kind[extended.corpus.kinds[extended.vocabulary.features]]
    matrix = weigh(extended.vocabulary, len(every), emphasis).matrix(extended.terms)
    weights, bias = solve(
        matrix, build_problem(dataset.labels, dataset.nodes, examples.weights / 2), 0, _TOLERANCE
    )
    served = Linear(arrays, dataset.labels).margins(dataset.texts).probabilities
    # A word too rare to be kept may fall back on other accents, which only serving does.
    kept = dict.fromkeys(arrays["keys"].tolist())
    same = [reference.terms(text) == reference.terms(text, kept) for text in dataset.texts]
    assert sum(same) > 150
    assert served[same] == pytest.approx((matrix @ weights + bias)[same], abs=0.01)


@given(any_texts, st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_normal_form_does_not_matter(text, form):
    first, second = model().predict_proba([text, unicodedata.normalize(form, text)])
    assert first == pytest.approx(second, abs=1e-6)


@given(texts)
def test_case_does_not_matter(text):
    first, *others = model().predict_proba([text, text.upper(), text.lower(), text.title()])
    assert np.allclose(others, first, atol=1e-6)


@given(
    st.lists(any_texts | escaped_texts, max_size=4),
    st.sampled_from("abc"),
    st.sampled_from([1, 3, 1000]),
    lexicons,
)
@settings(max_examples=300)
def test_explanations_add_up_to_the_kernels_score(batch, label, most, lexicon):
    margins = model(lexicon).kind.margins(batch).probabilities[:, "abc".index(label)]
    replies = model(lexicon).explain(batch, label, max_contributions=most)
    for text, reply, margin in zip(batch, replies, margins, strict=True):
        if found := reply["explanation"]:
            whole = re.sub("[\ud800-\udfff]", "\ufffd", text)
            spans = sorted(found["contributions"], key=lambda span: span["start"])
            total = found["bias"] + found["rest"] + sum(span["weight"] for span in spans)
            assert total == pytest.approx(found["score"], abs=1e-9)
            assert found["score"] == pytest.approx(margin, abs=1e-4)
            assert len(spans) == most or found["rest"] == pytest.approx(0, abs=1e-9)
            assert all(span["text"] == whole[span["start"] : span["end"]] != "" for span in spans)
            assert all(a["end"] <= b["start"] for a, b in zip(spans, spans[1:], strict=False))  # noqa: RUF007


@given(st.lists(st.floats(-4, 4, width=32), min_size=9, max_size=9), st.floats(-1, 3))
def test_a_tree_of_probabilities_is_coherent(scores, sharpness):
    parents = {
        "a": None,
        "b": None,
        "c": None,
        "a1": "a",
        "a2": "a",
        "a3": "a",
        "b1": "b",
        "x": "a1",
        "y": "a1",
    }
    labels = LabelSet([Label(label=k, name=k, parent=v) for k, v in parents.items()])
    tree = Tree(labels.groups, labels.leaves, np.full((3, 5), sharpness / 3, np.float32))
    (row,) = calibrate(np.array([scores], np.float32), all_known([True]), tree)
    chosen = -1
    for parent, first, end, _ in labels.groups:
        assert row[first:end].sum() == pytest.approx(1 if parent < 0 else row[parent], abs=1e-5)
        if parent == chosen:
            chosen = first + np.argmax(scores[first:end])
    assert row[chosen] == row[labels.leaves].max()


@pytest.mark.skipif("NUMBA_BOUNDSCHECK" in os.environ, reason="This is that run.")
def test_kernels_stay_inside_their_arrays(tmp_path):
    # Cached code ignores the flag, so the run needs a cache of its own.
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    result = subprocess.run(command, env=checked, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
