"""Which texts go to review: unfamiliar ones, likely rare labels, and a model's own pool."""

import random
from functools import cache

import numpy as np
import pytest

import classmark
from classmark.errors import InputError
from classmark.feedback import Entry, Submission, open_store
from classmark.kernels.tallies import TAUGHT
from classmark.labels import OUT_OF_SCOPE
from classmark.settings import Settings
from classmark.sheets import open_sheet, write_sheet

INTENTS = {
    "card": [
        "my card has not arrived",
        "the card is lost",
        "send a new card",
        "my card is blocked",
    ],
    "refund": ["I want a refund", "refund this payment", "my refund is late", "get my money back"],
    "transfer": [
        "my transfer failed",
        "cancel the transfer",
        "send money abroad",
        "wire the funds",
    ],
    "login": [
        "I forgot my password",
        "I cannot log in",
        "reset my passcode",
        "the app logs me out",
    ],
}
OPENINGS = ["", "hello,", "please help,", "hi, about my account:", "urgent:", "dear bank,"]
ENDINGS = ["", "today", "what can I do", "thanks", "since monday", "can you check", "again"]
UNRELATED = ["why is the sky blue", "the cat sat on a warm roof", "who painted this portrait"]
LOANS = [
    f"{a} I want a {b} loan {c}"
    for a, b, c in zip(OPENINGS, ["car", "home"] * 3, ENDINGS[1:], strict=True)
]


def messages(count, seed):
    draw = random.Random(seed).choice
    labels = [draw(list(INTENTS)) for _ in range(count)]
    texts = [f"{draw(OPENINGS)} {draw(INTENTS[x])} {draw(ENDINGS)}".strip() for x in labels]
    return texts, labels


@cache
def router():
    return classmark.train(*messages(200, 0))


def papers(count, seed):
    """One in 40 is to be included, and has a few telling words among many others."""
    draw = random.Random(seed)
    words = [f"w{at}x" for at in range(300)]
    labels = ["include" if at % 40 == 0 else "exclude" for at in range(count)]
    texts = [
        " ".join(
            draw.choices(words, k=25) + draw.choices(words[: 12 if x == "include" else 300], k=5)
        )
        for x in labels
    ]
    return texts, np.array(labels)


@cache
def screener():
    return classmark.train(*papers(2400, 0))


def sheet(file, texts, labels=None):
    columns = {"text": list(texts)} | ({} if labels is None else {"label": list(labels)})
    with write_sheet(file, list(columns)) as writer:
        writer.write(list(columns.values()))
    return file


def flags(replies):
    return np.array([reply["review"] for reply in replies])


@pytest.mark.parametrize("target", [None, 0.6, 0.9])
def test_an_unrelated_text_keeps_its_label_and_gets_a_reason_at_any_target(target):
    for reply in router().predict(UNRELATED, target_precision=target):
        assert reply["label"] in INTENTS
        assert reply["review"]
        assert "unlike" in reply["reason"]
    assert flags(router().predict(messages(300, 1)[0], target_precision=target)).mean() < 0.25


def test_joy_flags_another_language_and_no_ordinary_text():
    joy = classmark.load("joy")
    ordinary = [*UNRELATED, *messages(50, 1)[0], "Oh my Gaga!!!", "Senate passes farm bill"]
    ordinary.append("Profit 48213 vs 39907, sales 771934")
    assert not any("reason" in reply for reply in joy.predict(ordinary))
    assert "unlike" in joy.predict("Kiitos paljon, tämä on super")[0]["reason"]


def test_examples_teach_what_is_out_of_scope(run, tmp_path):
    rows = sheet(tmp_path / "rows.csv", *messages(200, 0))
    loans = sheet(tmp_path / "loans.csv", LOANS)
    near = ["hello, I want a new loan today", "please help, I want a loan thanks"]
    assert not router().unfamiliar(router().kind.score(near)).all()
    output = run("train", rows, "--name", "router", "--out-of-scope", loans).stdout
    model = classmark.load("router")
    assert "6 examples" in output
    assert model.labels == router().labels
    assert all("unlike" in reply["reason"] for reply in model.predict(near))
    assert not model.predict("hello, I want a refund today")[0]["review"]


@pytest.mark.parametrize("keep_rows", [True, False])
def test_feedback_teaches_what_is_out_of_scope(run, keep_rows):
    model = classmark.train(*messages(200, 0), keep_rows=keep_rows)
    classmark.publish(model, "router")
    texts = ["please help, cancel the loan today", "hello, my mortgage is late thanks", *LOANS]
    assert not model.unfamiliar(model.kind.score(texts)).all()
    with open_store(Settings.read()) as store:
        entries = [Entry(text, OUT_OF_SCOPE) for text in texts]
        store.add(Submission("router", entries, model.label_set))
    assert run("retrain", "router", "--json")["promoted"]
    after = classmark.load("router")
    assert after.labels == model.labels
    assert all("unlike" in reply["reason"] for reply in after.predict(texts))
    assert classmark.evaluate(after, *messages(300, 1)).accuracy == 1


@pytest.mark.parametrize("keep_rows", [True, False])
def test_feedback_makes_a_text_familiar(run, keep_rows):
    model, text = classmark.train(*messages(200, 0), keep_rows=keep_rows), "the dog ate our card"
    classmark.publish(model, "router")
    (before,) = model.predict(text)
    assert (before["label"], "unlike" in before["reason"]) == ("card", True)
    with open_store(Settings.read()) as store:
        store.add(Submission("router", [Entry(text, "card")], model.label_set))
    assert run("retrain", "router", "--json")["promoted"]
    assert "unlike" not in classmark.load("router").predict(text)[0].get("reason", "")


def test_a_sheets_own_strays_count_against_its_promise(run, tmp_path):
    texts, labels = messages(400, 0)
    draw = random.Random(0).random
    texts = [f"{text} {draw()} {draw()}" for text in texts]
    # Nothing tells these from the others, so no high precision can be promised.
    labels = ["(Out of scope)" if at % 5 == 0 else x for at, x in enumerate(labels)]
    file = sheet(tmp_path / "rows.csv", texts, labels)
    study = run("validate", file, "--target-precision", 0.95, "--json")
    assert study["review"]["out_of_scope"] > 5
    assert study["cross_validation"]["review"]["out_of_scope"] > 40
    assert not study["promised"]["promised"]


def test_strays_are_no_errors_in_a_comparison_or_beside_training_rows(run, tmp_path):
    classmark.publish(router(), "router")
    texts, labels = messages(200, 0)
    old = sheet(tmp_path / "old.csv", texts + UNRELATED, labels + [OUT_OF_SCOPE] * 3)
    assert run("evaluate", "router", old, "--json")["overlap"]["all_learnt"]
    new = [f"{text} sir" for text in texts] + UNRELATED
    new = sheet(tmp_path / "new.csv", new, labels + [OUT_OF_SCOPE] * 3)
    assert run("compare", "router", "router", new, "--json")["both_wrong"] == 0
    alone = sheet(tmp_path / "alone.csv", UNRELATED, [OUT_OF_SCOPE] * 3)
    assert "is out of scope" in run("evaluate", "router", alone, code=2).output


def test_a_sample_may_hold_texts_that_are_out_of_scope(run, tmp_path):
    classmark.publish(router(), "router")
    texts, labels = messages(150, 2)
    texts = [f"{text} ref {at}" for at, text in enumerate(texts)] + UNRELATED
    sample = sheet(tmp_path / "sample.csv", texts, labels + [OUT_OF_SCOPE] * 3)
    scores = run("evaluate", "router", sample, "--json")
    assert (scores["n"], scores["accuracy"], scores["unknown_labels"]) == (150, 1, [])
    assert scores["review"]["out_of_scope"] == scores["review"]["out_of_scope_flagged"] == 3
    run("calibrate", "router", sample, "--promote")
    calibrated = classmark.load("router")
    assert calibrated.labels == router().labels
    assert calibrated.manifest.scores.review.out_of_scope == 3
    assert flags(calibrated.predict(UNRELATED, target_precision=0.9)).all()


def test_shares_of_another_kind_of_text_have_no_intervals():
    texts = messages(300, 1)[0]
    assert classmark.estimate(router(), [f"{text} ok" for text in texts]).corrected
    shares = classmark.estimate(router(), texts[:50] + UNRELATED * 20)
    assert "unlike" in shares.reason
    assert {share.low for share in shares.proportions.values()} == {None}


def test_a_rare_label_is_found_or_flagged_and_its_probabilities_follow_the_ranking():
    texts, labels = papers(4000, 1)
    replies, wanted = screener().predict(texts), labels == "include"
    read = flags(replies) | [reply["label"] == "include" for reply in replies]
    assert read[wanted].mean() > 0.7
    assert read.mean() < 0.15
    assert any("'include'" in reply.get("reason", "") for reply in replies)
    chances = screener().predict_proba(texts)[:, 1]
    assert chances[wanted].mean() > 10 * chances[~wanted].mean()
    assert chances.mean() == pytest.approx(0.025, abs=0.01)


def test_a_target_recall_is_met_or_else_nothing_is_promised(run, tmp_path):
    classmark.publish(screener(), "screen")
    texts, labels = papers(4000, 1)
    file, coded = sheet(tmp_path / "papers.csv", texts, labels), tmp_path / "coded.csv"
    result = run(
        "predict", "screen", file, "--output", coded, "--target-recall", "include=0.9", "--json"
    )
    assert result["recall_promises"]["include"]["promised"]
    replies = screener().predict(texts, target_recall={"include": 0.9})
    with open_sheet(coded) as opened:
        reasons = opened.read().strings(opened.column("review_reason"))
    assert reasons == [reply.get("reason", "") for reply in replies]
    scores = classmark.evaluate(screener(), texts, labels, target_recall={"include": 0.9})
    assert scores.review.flagged == result["review"] == flags(replies).sum()
    assert scores.review.watched["include"].verdict == "kept"
    assert scores.review.watched["include"].to_read < 0.5
    assert str(scores).startswith("include is 2.5% of the rows: recall")

    refused = screener().predict(texts[:20], target_recall={"include": 0.999})
    assert flags(refused).all()
    assert "too few" in refused[1]["reason"]
    for wrong, message in (({"inclde": 0.9}, "nearest: 'include'"), ({"include": 90}, "between")):
        with pytest.raises(InputError, match=message):
            screener().predict(texts[0], target_recall=wrong)


def test_the_summary_says_when_a_model_is_no_better_than_the_commonest_label(run, tmp_path):
    texts, labels = papers(400, 0)
    output = run("train", sheet(tmp_path / "noise.csv", texts, np.roll(labels, 1)), "--name", "x")
    assert "no better than always giving exclude, which scores 97.5%" in output.stdout


def test_a_model_is_as_honest_about_its_pool_as_about_new_texts(data):
    with open_sheet(data / "bills_crs/train.csv.gz") as opened:
        batch = opened.read()
        rows = list(zip(*(batch.strings(opened.column(x)) for x in ("text", "label")), strict=True))
    rows = random.Random(0).sample([row for row in rows if row[1]], 1800)
    (texts, labels), pool, new = zip(*rows[:400], strict=True), rows[400:1000], rows[1000:]
    unlabelled = [text for text, _ in pool]
    model = classmark.train(texts, labels, unlabelled, method="kernel-ridge", encoder="none")
    for own, taught in ((pool, 1), (new, 0.06)):
        scores = model.kind.score([text for text, _ in own])
        guesses = np.array(model.labels)[scores.probabilities.argmax(axis=1)]
        accuracy = np.mean(guesses == [label for _, label in own])
        assert scores.tallies[:, TAUGHT].mean() == pytest.approx(taught, abs=0.04)
        assert scores.probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_a_multi_label_model_promises_that_whole_sets_are_right():
    def tagged(count, seed):
        draw = random.Random(seed)
        (first, a), (second, b) = messages(count, seed), messages(count, seed + 1)
        second = ["something else" if draw.random() < 0.3 else text for text in second]
        texts = [f"{x} and {y} {draw.random():.5f}" for x, y in zip(first, second, strict=True)]
        return texts, [sorted({x, y}) for x, y in zip(a, b, strict=True)]

    model, (texts, sets) = classmark.train(*tagged(900, 0)), tagged(900, 2)
    scores = classmark.evaluate(model, texts, sets, target_precision=0.9)
    assert scores.accuracy < 0.9 <= scores.promise.precision
    assert scores.promise.coverage > 0.4
    assert scores.review.flagged == 900 - scores.promise.decided
    assert (~flags(model.predict(texts, target_precision=0.9))).sum() == scores.promise.decided
