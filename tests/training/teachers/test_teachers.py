"""What every teacher promises, and then what is particular to each."""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from classmark.errors import InputError
from classmark.kinds.linear import Linear
from classmark_training.data.dataset import assemble
from classmark_training.data.rows import Row
from classmark_training.fitting.cross_validation import CrossValidation
from classmark_training.fitting.model_selection import choose
from classmark_training.learners.examples import Tuning
from classmark_training.learners.linear import fit
from classmark_training.options import TrainOptions
from classmark_training.teachers import TEACHERS, Teacher
from classmark_training.teachers.base import Lesson
from classmark_training.teachers.co_training import applies
from classmark_training.teachers.views import Views
from tests import models
from tests.samples import TOPICS, in_cipher, topic_rows, tree_rows

TOPIC_OF = {word: topic for topic, words in TOPICS.items() for word in words.split()}


def embed(texts):
    """Words of one topic get vectors that are alike."""

    def vector(word):
        return np.random.default_rng(zlib.crc32(word.encode())).normal(size=48)

    def meaning(word):
        return vector(word) + vector(TOPIC_OF[word]) if word in TOPIC_OF else 0.3 * vector(word)

    return normalize([sum(map(meaning, text.split())) for text in texts]).astype(np.float32)


def lesson_of(rows, count, encoder=embed):
    """The first `count` rows keep their labels. Two views of a text are parted by a bar."""
    dataset = assemble(
        [
            Row(tuple(text.split("|")), tuple(filter(None, path)) * (at < count), Path("a"), at)
            for at, (text, *path) in enumerate(rows)
        ]
    )
    views, groups = Views(dataset, encoder), dataset.corpus.groups
    labelled, pool = np.split(np.arange(len(rows)), [count])
    return Lesson(views, dataset.labels, groups, labelled, dataset.nodes, np.ones(count), pool)


def check(taught, lesson):
    assert taught.shape == (len(lesson.unlabelled), len(lesson.labels.leaves))
    assert taught.dtype == np.float32
    assert (taught >= 0).all()
    assert taught.sum(axis=1) == pytest.approx(taught.any(axis=1).astype(float), abs=1e-4)


def accuracy(taught, lesson, rows):
    """On the rows that were taught, which must be a good part of the pool."""
    check(taught, lesson)
    kept = np.flatnonzero(taught.any(axis=1))
    assert len(kept) > len(taught) / 4
    said = [lesson.labels.ids[leaf] for leaf in lesson.labels.leaves[taught[kept].argmax(axis=1)]]
    return np.mean([x in rows[at][1:] for x, at in zip(said, lesson.unlabelled[kept], strict=True)])


@pytest.fixture(params=TEACHERS)
def teacher(request):
    return TEACHERS[request.param]


def test_the_pool_is_labelled_well_and_repeatably(teacher):
    rows = topic_rows(240)
    lesson = lesson_of(rows, 30)
    taught = teacher(lesson)
    assert accuracy(taught, lesson, rows) > 0.9
    assert taught == pytest.approx(teacher(lesson_of(rows, 30)), abs=1e-5)


def test_a_hierarchy_with_rows_that_stop_at_a_parent(teacher):
    rows = tree_rows(300)
    lesson = lesson_of(rows, 60)
    pool = [at for at in lesson.unlabelled if rows[at][2] or rows[at][1] == "farm"]
    lesson = replace(lesson, unlabelled=np.array(pool))
    assert accuracy(teacher(lesson), lesson, rows) > 0.85


def test_no_label_reaches_another_fold_through_the_shared_views(teacher):
    used, fresh = (lesson_of(topic_rows(120), 30) for _ in range(2))
    teacher(replace(used, nodes=np.roll(used.nodes, 1)))
    assert teacher(used) == pytest.approx(teacher(fresh), abs=1e-5)


def test_a_fold_may_lack_a_label(teacher):
    lesson = lesson_of(topic_rows(90), 15)
    for lacking in ([0], [0, 1]):
        kept = np.flatnonzero(~np.isin(lesson.nodes, lacking))
        fold = replace(lesson, labelled=kept, nodes=lesson.nodes[kept], weights=np.ones(len(kept)))
        check(teacher(fold), fold)


@pytest.mark.parametrize("pool", [["wheat"], ["nurse"] * 40, ["?!", "彗星", "wheat"]])
def test_tiny_repeated_and_strange_pools(teacher, pool):
    lesson = lesson_of([("nurse", "health"), ("wheat", "farm"), *((text,) for text in pool)], 2)
    check(teacher(lesson), lesson)


@pytest.mark.parametrize("name", ["co-training", "sgt"])
def test_two_columns_need_no_encoder_and_one_may_be_blank(name):
    pairs = enumerate(zip(topic_rows(300), topic_rows(300, seed=1), strict=True))
    rows = [(f"{a}|{b if at % 10 else ''}", label) for at, ((a, label), (b, _)) in pairs]
    lesson = lesson_of(rows, 9, encoder=None)
    assert applies(lesson.views)
    assert accuracy(TEACHERS[name](lesson), lesson, rows) > 0.95


def test_co_training_says_what_it_needs():
    lesson = lesson_of(topic_rows(30), 9, encoder=None)
    assert not applies(lesson.views)
    with pytest.raises(InputError, match="--text-column twice"):
        TEACHERS["co-training"](lesson)


def test_co_training_finds_shares_that_the_labelled_rows_hide():
    pairs = zip(topic_rows(600), topic_rows(600, seed=1), strict=True)
    rows = [(f"{a}|{b}", "farm" if label == "farm" else "other") for (a, label), (b, _) in pairs]
    rows = [
        *rows[:6],
        *rows[8:14:3],
        *(r for at, r in enumerate(rows[15:]) if at % 3 < 2 or at % 2),
    ]
    lesson = lesson_of(rows, 8, encoder=None)
    assert accuracy(TEACHERS["co-training"](lesson), lesson, rows) > 0.95


def test_the_student_keeps_the_teacher_s_doubts(monkeypatch):
    def teacher(lesson):
        """Sure of one text of the pool, and torn over the other."""
        return np.array([[0.98, 0.01, 0.01], [0.5, 0.45, 0.05]], np.float32)

    monkeypatch.setitem(TEACHERS, "sgt", teacher)
    rows = [("wheat", "farm"), ("nurse", "health"), ("pupil", "school")]
    dataset = models.dataset([*rows, ("barley oats",), ("organic diet",)])
    options = TrainOptions(encoder="none")
    examples = CrossValidation(dataset, options).examples("sgt", np.empty(0, np.int64))
    student = Linear(fit(examples, Tuning(), options), dataset.labels)
    sure, torn = student.margins(dataset.texts[-2:]).probabilities
    assert sure.argmax() == torn.argmax() == 0
    assert torn[0] - torn[1] < 0.3 * (sure[0] - sure[1])


@pytest.mark.parametrize(
    ("needs", "tried"),
    [({}, True), ({"needs_encoder": True}, False), ({"min_text_columns": 2}, False)],
)
def test_auto_tries_a_new_line_of_the_table_if_it_has_what_it_needs(monkeypatch, needs, tried):
    for name in list(TEACHERS):
        monkeypatch.delitem(TEACHERS, name)
    monkeypatch.setitem(TEACHERS, "new", Teacher("ridge:ngram_ridge", **needs))
    rows = models.rows(in_cipher(topic_rows(90)))
    dataset = assemble([*rows[:45], *(replace(row, path=()) for row in rows[45:])])
    _, methods = choose(CrossValidation(dataset, TrainOptions(encoder="none")), Tuning())
    assert ("new" in methods) == tried
