# ruff: noqa: F811
import pytest

from classmark.feedback import Entry, Selection, Submission, open_store, review
from classmark.feedback.items import Tally
from classmark.model import Model
from classmark.settings import Settings
from tests import models
from tests.databases import database, postgres  # noqa: F401

TEXTS = [f"wheat number {at}" for at in range(100)]


@pytest.fixture
def store(database, monkeypatch):
    monkeypatch.setattr(review, "_READ", 10)
    monkeypatch.setattr(review, "_ENOUGH", 5)
    with open_store(Settings(**database)) as opened:
        opened.add(Submission("test", [Entry(text, id=text) for text in TEXTS]))
        yield opened


def label(store, texts, source):
    store.add(Submission("test", [Entry(text, "farm", source=source) for text in texts]))


def hand_out(store, coder, ranking=()):
    turn = review.ReviewCall(coder, 100, (), 0)
    handed, waiting = review.hand_out(store, Model(models.flat()), turn, ranking)
    return [item.text for item in handed], waiting


def test_only_the_newest_and_the_ranked_are_read(store):
    label(store, TEXTS[-2:], "bo")
    handed, waiting = hand_out(store, "ana", ranking=[TEXTS[3], "erased"])
    assert (handed[0], set(handed[1:]), waiting) == (TEXTS[3], set(TEXTS[90:98]), 98)


def test_older_texts_come_once_the_newest_are_labelled(store):
    label(store, TEXTS[2:], "bo")
    handed, waiting = hand_out(store, "ana")
    assert (set(handed), waiting) == (set(TEXTS[:2]), 2)
    assert hand_out(store, "cy") == ([], 2)


def test_the_tally_counts_a_text_once_and_leaves_out_what_is_set_aside(store):
    store.add(Submission("test", [Entry(TEXTS[50], source="again")]))
    label(store, TEXTS[:3], "ana")
    label(store, TEXTS[2:6], "spam")
    store.set_aside("test", Selection("spam"))
    assert store.tally("test") == Tally(labelled=3, pool=97, set_aside=4)
    assert [item.text for item in store.latest_labelled("test", 2)] == TEXTS[1:3]
    assert store.tally("another") == Tally(0, 0, 0)
