# ruff: noqa: F811
"""What is erased stays gone, and what is merely absent is never taken for erased."""

import shutil

import pytest
from click.testing import CliRunner

import classmark
from classmark.errors import NotFoundError
from classmark.feedback import open_store
from classmark.registry import Registry
from classmark.registry.parquet import from_parquet
from classmark.settings import Settings
from classmark_cli.main import main
from tests.databases import database, postgres  # noqa: F401
from tests.fixtures.make import HERE
from tests.samples import read_csv, topic_rows, write_csv
from tests.service.servers import serving, until
from tests.training.versions.test_retrain import SLANG, accuracy, retrain, send

NAMED = [("Zorbly Quenth called", "farm")]


@pytest.fixture
def sheet(run, tmp_path):
    file = write_csv(tmp_path / "a.csv", topic_rows())
    run("train", file, "--name", "m", "--encoder", "none")
    return file


@pytest.fixture
def switch(tmp_path, monkeypatch):
    return lambda name: monkeypatch.setenv("CLASSMARK_DATABASE", f"sqlite:///{tmp_path}/{name}.db")


def stored(name="m"):
    with open_store(Settings()) as store:
        return store.items(name, with_set_aside=True)


def test_another_database_is_refused_until_a_fresh_start(run, sheet, switch):
    retrain("m", SLANG)
    switch("wrong")
    for _ in ("empty", "with the same labels"):
        for command in (["retrain", "m"], ["train", sheet, "--name", "m", "--promote"]):
            message = run(*command, code=2).stderr
            assert "not the one that m@2 learnt from" in message
        send("m", SLANG)
    assert Registry().versions("m") == ["1", "2"]
    assert "`classmark models promote m@1`" in message
    run("models", "promote", "m@1")
    assert retrain("m", SLANG).promoted


def test_a_stale_backup_is_refused(run, sheet, switch, tmp_path):
    send("m", SLANG[:1])
    run("feedback", "backup", "--output", tmp_path / "old.db")
    retrain("m", SLANG)
    switch("old")
    assert "lacks 2 labels that m@2 learnt" in run("retrain", "m", code=2).stderr


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_a_move_keeps_rollbacks_and_erasures(
    run, sheet, database, tmp_path, monkeypatch, extension
):
    first, *_ = send("m", SLANG)
    retrain("m")
    retrain("m", [("blimvex", "school")])
    run("models", "rollback", "m")
    stale, fresh = tmp_path / f"stale.{extension}", tmp_path / f"fresh.{extension}"
    run("feedback", "export", "m", "--output", stale)
    run("feedback", "delete", "m", first)
    run("feedback", "export", "m", "--output", fresh)
    monkeypatch.setenv("CLASSMARK_DATABASE", database.get("database", f"sqlite:///{tmp_path}/b.db"))
    send("m", [("crandle", "health")])  # The service moved first.
    for file in (stale, fresh, stale):
        run("feedback", "import", "m", file)
    assert first not in [item.id for item in stored()]
    outcome = retrain("m")
    assert outcome.reason.startswith("Promoted: it drops what was erased")
    assert outcome.set_aside == ["1 labels from version 3, which was rolled back"]
    assert accuracy("m", [*SLANG[1:], ("crandle", "health")]) == 100


def test_an_old_export_undoes_no_correction_but_an_edited_row_corrects(run, sheet, tmp_path):
    send("m", [("a", "farm"), ("b", "farm"), ("c", None)])
    run("feedback", "export", "m", "--output", file := tmp_path / "b.csv")
    send("m", [("a", "school")])
    rows = read_csv(file)
    rows[1]["label"] = rows[2]["label"] = "health"
    run("feedback", "import", "m", write_csv(file, [row.values() for row in rows], rows[0]))
    assert {i.text: i.label for i in stored()} == {"a": "school", "b": "health", "c": "health"}


def test_an_export_carries_erasures_when_no_item_is_left(run, sheet, switch, tmp_path):
    ids = send("m", [*SLANG, *((f"text {n}", None) for n in range(600))])
    retrain("m")
    run("feedback", "delete", "m", *ids)
    run("feedback", "export", "m", "--output", tmp_path / "b.csv")
    switch("new")
    assert run("feedback", "import", "m", tmp_path / "b.csv", "--json")["rows"] == 0
    assert retrain("m").promoted
    assert accuracy("m", SLANG) < 100


def test_a_version_that_learnt_an_erased_item_is_not_served_pinned_or_restored(run, sheet, home):
    (key,) = send("m", NAMED)
    retrain("m")
    retrain("m", [("blimvex", "school")])
    with serving(home, models="m") as server:

        def status(version):
            return server.post("/predict", model=f"m@{version}", text="Zorbly").status_code

        assert status(2) == 200
        assert server.client.delete(f"/feedback/m@3/{key}").status_code == 204
        until(lambda: status(2) == 404)
        assert status(3) == 200
        assert retrain("m").promoted
        until(lambda: status(3) == 404)
    for command in (["rollback", "m"], ["promote", "m@2", "--force"]):
        assert "is withdrawn" in run("models", *command, code=2).stderr
    with pytest.raises(NotFoundError, match="withdrawn"):
        classmark.load("m@3")
    run("models", "prune", "m")
    weights = (home / "registry/m/versions").glob("*/weights.npy")
    assert sorted(path.parent.name for path in weights) == ["1", "4"]


def test_taking_back_a_label_can_leave_its_text_in_the_pool(sheet, home):
    pooled, labelled = send("m", [("zorbly", None)], source="app") + send(
        "m", [("zorbly", "farm")], source="ana"
    )
    with serving(home, models="m") as server:
        assert server.client.delete(f"/feedback/m/{labelled}?keep_pool=true").status_code == 204
        (home / "registry/m/retrainings").mkdir()
        (home / "registry/m/retrainings/1").write_text("damaged")
        texts = server.post("/review", model="m", coder="ana").json()["texts"]
    assert [text["id"] for text in texts] == [pooled]


def test_an_erasure_gets_a_clean_version_though_the_gate_has_nothing_to_check_on(run, tmp_path):
    sheet = write_csv(tmp_path / "a.csv", topic_rows(9))
    run("train", sheet, "--name", "m")
    (key,) = send("m", NAMED)
    run("train", sheet, "--name", "m", "--promote")
    assert accuracy("m", [("Zorbly", "farm")]) == 100
    run("feedback", "delete", "m", key)
    assert retrain("m").promoted
    assert accuracy("m", [("Zorbly", "farm")]) == 0


def test_erasing_by_words_covers_feedback_the_pool_and_stored_rows(run, home, tmp_path):
    named = [
        (f"ZORBLY  Quenth {text}", label) for text, label in topic_rows(30, 1) if label == "farm"
    ]
    rows = write_csv(tmp_path / "a.csv", topic_rows() + named[:5])
    run("train", rows, "--name=m", "--encoder=none")
    run("calibrate", "m", write_csv(tmp_path / "b.csv", topic_rows(90, 2) + named[5:]), "--promote")
    retrain("m", [*NAMED, ("to zorbly quenth", None), ("blimvex", "school")])

    command = ["feedback", "delete", "m", "--containing", "zorbly quenth"]
    declined = CliRunner().invoke(main, command, input="n\n")
    assert "'Zorbly Quenth called'" in declined.stderr
    assert "m@1, stored rows: 5 of 305 to erase" in declined.stderr
    assert (declined.exit_code, len(stored())) == (1, 3)
    assert run(*command, "--yes", "--json") == {"items": 2, "rows": 15}
    assert [item.text for item in stored()] == ["blimvex"]

    assert retrain("m").promoted
    assert classmark.load("m").predict("zorbly quenth")[0]["label"] is None
    assert classmark.load("m").manifest.calibrated
    for path in home.rglob("*.parquet"):
        assert "zorbly" not in str(from_parquet(path.read_bytes(), "")).lower(), path
    run("models", "prune", "m")
    assert [path.parent.name for path in home.rglob("weights.npy")] == ["4"]
    assert retrain("m", [("crandle", "health")]).promoted
    assert accuracy("m", [("blimvex", "school"), *topic_rows(30, 3)]) == 100


def test_restoring_a_backup_brings_no_erased_text_back(run, sheet, switch, tmp_path):
    key, *_ = send("m", [*NAMED, ("blimvex", "school")])
    retrain("m")
    run("feedback", "backup", "--output", tmp_path / "old.db")
    run("feedback", "delete", "m", key)
    retrain("m")
    run("models", "prune", "m")
    switch("old")
    assert retrain("m").version is None
    assert [item.text for item in stored()] == ["blimvex"]


def test_erasing_by_words_withdraws_a_version_whose_pool_texts_are_gone(run, tmp_path, monkeypatch):
    monkeypatch.setenv("CLASSMARK_MAX_POOL", "40")
    sheet = write_csv(tmp_path / "a.csv", topic_rows(30))
    train = ("train", sheet, "--name=m", "--encoder=none", "--method=self-training", "--promote")
    run(*train)
    send("m", [(f"zorbly {text}", None) for text, _ in topic_rows(40, 1)])
    run(*train)
    assert classmark.load("m").predict("zorbly")[0]["label"]
    send("m", [(text, None) for text, _ in topic_rows(40, 2)])
    assert "m@2" in run("feedback", "delete", "m", "--containing=zorbly", "--yes").stderr
    assert retrain("m").promoted
    assert classmark.load("m").predict("zorbly")[0]["label"] is None


def test_erasing_by_words_needs_words(run, sheet):
    assert "every text" in run("feedback", "delete", "m", "--containing", " ", code=2).stderr
    assert "either" in run("feedback", "delete", "m", code=2).stderr


def test_a_home_from_before_erasures_were_recorded(run, home, switch):
    """Its version 2 was rolled back, and production learnt a label that was then erased."""
    shutil.copytree(HERE / "loop-database-2", home)
    switch("wrong")
    assert "lacks 2 labels" in run("retrain", "m", code=2).stderr
    shutil.move(home / "feedback.db", home.parent / "right.db")
    switch("right")
    outcome = retrain("m")
    assert outcome.reason.startswith("Promoted: it drops what was erased")
    assert outcome.set_aside == [
        "1 labels from version 2, which was rolled back",
        "45 labels that the gate refused for version 4",
    ]
    replies = classmark.load("m").predict(["blimvex", "crandle", "dwoskit"])
    assert [reply["label"] for reply in replies] == [None, "farm", None]
    assert "withdrawn" in run("models", "rollback", "m", code=2).stderr
