import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import classmark
from classmark.errors import InputError
from classmark_cli.main import main
from classmark_training.api import arguments
from tests.samples import TOPICS, read_csv, topic_rows, tree_rows, write_csv

ROWS = topic_rows(90)
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
NEW = pd.DataFrame(topic_rows(30, 1), columns=["text", "label"], index=range(130, 100, -1))
train = partial(classmark.train, encoder="none")


@pytest.fixture(scope="module")
def model():
    return train(TEXTS, LABELS)


def test_python_and_the_commands_give_the_same(run, tmp_path):
    data = write_csv(tmp_path / "d.csv", [*ROWS, *((text, "") for text in NEW["text"])])
    frame = pd.read_csv(data)
    options = {"method": "supervised", "seed": 3, "max_features": 200, "limit": "Made up."}
    model = train(frame["text"], frame["label"], **options)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    run("train", data, "--name=m", "--encoder=none", *flags)
    stored = classmark.load("m")
    assert (model.manifest.settings, model.manifest.about) == (
        stored.manifest.settings,
        stored.manifest.about,
    )
    assert model.predict(NEW["text"]) == stored.predict(NEW["text"])

    scores = classmark.evaluate(model, frame["text"], frame["label"], target_precision=0.8)
    assert f"{scores!r}\n" == run("evaluate", "m", data, "--target-precision=.8").stdout
    shares = classmark.estimate(model, frame["text"], by=frame["label"])
    assert shares.labelled_in_training == 90
    assert f"{shares}\n" == run("estimate", "m", data, "--by=label").stdout
    run(
        "suggest", data, "--count=5", "--encoder=none", "--no-curve", "--output", tmp_path / "s.csv"
    )
    picks = classmark.suggest(frame["text"], frame["label"], 5, encoder="none")
    assert [(frame["text"][p.index], p.reason, p.guess) for p in picks] == [
        (row["text"], row["classmark_chosen"], row["classmark_guess"])
        for row in read_csv(tmp_path / "s.csv")
    ]


@pytest.mark.parametrize(
    ("verb", "kind", "elsewhere"),
    [
        (
            "train",
            arguments.TrainArguments,
            {"name", "promote", "feedback", "unlabelled", "codebook", "out_of_scope"},
        ),
        ("evaluate", arguments.EvaluateArguments, {"model"}),
        ("suggest", arguments.SuggestArguments, {"count", "codebook"}),
        ("estimate", arguments.EstimateArguments, {"model", "by", "labelled"}),
    ],
)
def test_every_flag_is_an_option(verb, kind, elsewhere):
    flags = {"lexicon" if p.name == "dictionaries" else p.name for p in main.commands[verb].params}
    assert flags - {"data", "as_json", *elsewhere} == kind.__annotations__.keys()


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        lambda cells: np.array(cells, object if isinstance(cells[0], str) else np.float32),
        lambda cells: pd.Series(cells, index=range(len(cells), 0, -1)),
        lambda cells: pd.Series(cells).convert_dtypes(),
        lambda cells: pd.Series(cells, dtype="category"),
        pl.Series,
        lambda cells: pa.chunked_array([cells[:7], cells[7:]]),
    ],
)
def test_any_column(model, column):
    numbers = [None if at % 10 == 9 else 6 + at % 3 for at in range(90)]
    trained = train(column([*TEXTS, None]), column([*numbers, 6]), method="supervised")
    data = trained.manifest.data
    assert (trained.labels, data.unlabelled, data.blank_texts) == (["6", "7", "8"], 9, 1)
    assert classmark.evaluate(trained, column(TEXTS), column(numbers)).accuracy == 1
    assert model.predict(column([*TEXTS[:8], None])) == model.predict([*TEXTS[:8], ""])


@pytest.mark.parametrize(
    "table", [NEW, pl.DataFrame({"text": TEXTS}), pa.table({"text": TEXTS}), {"text": TEXTS}]
)
def test_a_table_is_refused_as_texts(model, table):
    for call in (
        model.predict,
        model.explain,
        model.predict_proba,
        classmark.suggest,
        partial(classmark.estimate, model),
        partial(classmark.evaluate, model, labels=LABELS),
        partial(train, labels=LABELS),
    ):
        with pytest.raises(InputError, match="`texts` is a whole"):
            call(table)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"teir": "accurate"}, "no option `teir`. The nearest is `tier`"),
        ({"tier": "best"}, "`tier` cannot be used: it should be 'fast' or 'accurate'"),
        ({"method": "magic"}, "`method` cannot be used: it should be one of 'auto'"),
        ({"seed": -1}, "`seed` cannot be used"),
        (
            {"tier": "accurate"},
            '`tier="accurate"` goes with neither `encoder="none"` nor `keep_rows=False`',
        ),
        ({"dimensions": 2}, "`dimensions` goes with `projection` alone"),
        ({"learner": "lexicon"}, "Give its file as `lexicon`"),
        ({"learner": "lexicon", "lexicon": "a.dic"}, "learns nothing, so leave out `encoder`"),
        ({"labels": LABELS[1:]}, "`labels` has 89, `texts` has 90"),
        ({"labels": "farm"}, "`labels` must be a list"),
        ({"labels": np.eye(90)}, "`labels` has 2 dimensions"),
        ({"labels": [None] * 90}, "describe the labels in a `codebook`"),
        ({"labels": ["--x", *LABELS[1:]], "codebook": TOPICS}, "`labels`, row 0: '--x' is not in"),
        ({"texts": range(90)}, "`texts[0]` is of type int"),
        ({"unlabelled": NEW}, "`unlabelled` is a whole DataFrame"),
    ],
)
def test_errors_name_the_argument(changes, message):
    with pytest.raises(InputError) as caught:
        train(**{"texts": TEXTS, "labels": LABELS, **changes})
    assert message in str(caught.value)


def test_a_command_in_an_error_keeps_its_flags():
    with pytest.raises(InputError) as caught, arguments.python_errors():
        raise InputError("Run `classmark train --promote`, or give --held-out or --coders 2.")
    assert str(caught.value) == "Run `classmark train --promote`, or give `held_out` or `coders=2`."


def test_tables_of_labels_and_of_texts():
    tree = pd.DataFrame(tree_rows(120), columns=["title", "topic", "sub"]).assign(body="a bill")
    columns = {"text_columns": ["title", "body"]}
    model = train(tree, tree[["topic", "sub"]], tree[:3], **columns)
    assert (model.label_set.depth, model.manifest.data.pool) == (2, 3)
    assert len(classmark.evaluate(model, tree, tree[["topic", "sub"]], **columns).levels) == 2
    shares = classmark.estimate(model, tree, "topic", level=2, method="hopkins-king", **columns)
    assert shares.to_frame().shape == (15, 8)


def test_other_tasks():
    sets = [{label, "all"} for label in LABELS]
    assert classmark.evaluate(train(TEXTS, sets), TEXTS, sets).micro_f1 == 1
    votes = pd.get_dummies(LABELS, dtype=int) + 1
    assert (
        classmark.evaluate(train(TEXTS, votes, share_columns=list(votes)), TEXTS, votes).kl < 0.05
    )
    sizes = np.array(list(map(len, LABELS))) / 2
    scores = classmark.evaluate(
        train(TEXTS, sizes, learner="kernel", value_column="size"), TEXTS, sizes
    )
    assert scores.to_frame()["correlation"].item() > 0.9


def test_a_coders_sheet_comes_back(tmp_path):
    picks = classmark.suggest(TEXTS, count=30, random=True, output=tmp_path / "round.csv")
    sheet = pd.read_csv(tmp_path / "round.csv").assign(label=[LABELS[p.index] for p in picks])
    sheet.to_csv(tmp_path / "round.csv", index=False)
    model = train(TEXTS, None, sheets=tmp_path / "round.csv", method="supervised")
    assert (model.manifest.data.labelled, model.manifest.data.pool) == (30, 60)
    assert "and 10 more" in repr(picks)
    assert list(picks.to_frame()) == ["index", "text", "reason", "guess"]


def test_lists_of_labels_get_lists_as_guesses_and_as_advice():
    sets = [[label, "x"] for label in LABELS]
    picks = classmark.suggest(TEXTS, [*sets[:60], *[None] * 30], 5, encoder="none")
    assert len(picks) == 5
    assert all(pick.guess in sets for pick in picks)
    with pytest.raises(InputError, match=r'as in \["a", "b"\]'):
        train(TEXTS, {"top": LABELS, "below": LABELS}, multi_label=True)


def test_results_as_tables(model, monkeypatch):
    found = model.predict(NEW["text"])
    assert isinstance(found, list)
    assert type(found[0]) is dict
    assert found.to_frame(NEW.index)["label"].equals(NEW["label"])
    scores = classmark.evaluate(model, NEW["text"], NEW["label"])
    assert pl.DataFrame(scores.to_records())["support"].to_list() == [10, 10, 10]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(classmark.ClassmarkError, match="pip install pandas"):
        found.to_frame()


def retrain_on_a_correction(run, name, tmp_path):
    sheet = write_csv(tmp_path / "feedback.csv", [("zebra quagga okapi", "farm")])
    run("feedback", "import", name, sheet)
    return run("retrain", name, "--json")


def test_a_published_model_retrains_and_the_next_takes_its_feedback(model, run, tmp_path):
    assert str(classmark.publish(model, "m")) == "m@1 is in production."
    assert retrain_on_a_correction(run, "m", tmp_path)["promoted"]
    assert classmark.publish(model, "m").to_records() == [
        {"name": "m", "version": "3", "promoted": False}
    ]
    assert classmark.load("m@3").manifest.feedback.labelled == 1
    assert classmark.publish(model, "m", promote=True, feedback=False).promoted
    assert classmark.load("m").manifest.feedback is None


@pytest.mark.parametrize("keep_rows", [True, False])
def test_a_published_file_has_no_rows(run, tmp_path, home, keep_rows):
    train(TEXTS, LABELS, keep_rows=keep_rows).save(tmp_path / "m.classmark")
    classmark.publish(classmark.load(tmp_path / "m.classmark"), "m")
    assert not list(home.rglob("rows*"))
    outcome = retrain_on_a_correction(run, "m", tmp_path)
    assert outcome["promoted"] is not keep_rows
    assert ("without its training rows" in outcome["reason"]) is keep_rows
    assert classmark.estimate(classmark.load("m"), TEXTS).labelled_in_training == 0


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("classmark, classmark_cli.main", "numpy pydantic httpx"),
        ("classmark_service.app", "classmark_training sklearn pandas"),
    ],
)
def test_what_is_not_imported(modules, unwanted):
    code = f"import sys, {modules}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(imported) & set(unwanted.split())


def test_a_table_of_labels_is_scored_at_every_level_whatever_its_names():
    frame = pd.DataFrame(tree_rows(90), columns=["text", "label", "fine"])
    model = classmark.train(frame.text, frame[["label", "fine"]], encoder="none")
    assert len(classmark.evaluate(model, frame.text, frame[["label", "fine"]]).levels) == 2
    assert len(classmark.evaluate(model, frame.text, frame.label).levels) == 1


def test_arguments_that_would_be_misread_are_refused():
    texts, labels = map(list, zip(*topic_rows(30), strict=True))
    model = classmark.train(texts, labels, encoder="none")
    indicators = pd.get_dummies(labels, dtype=int).to_numpy().tolist()
    for call, message in [
        (lambda: classmark.train(texts, indicators), "by name"),
        (lambda: classmark.train(texts, labels, max_features=True), "max_features"),
        (lambda: classmark.train(texts, labels, text_columns="a", text_column="b"), "twice"),
        (lambda: classmark.evaluate(model, texts, labels, label_columns="a"), "with a table"),
        (lambda: classmark.publish(model, "m", promote="no"), "promote"),
        (lambda: model.predict(texts[:1]).to_frame(range(30)), "30 rows"),
    ]:
        with pytest.raises(classmark.ClassmarkError, match=message):
            call()
