from dataclasses import replace

import pytest

from classmark.feedback import Entry, Submission, open_store
from classmark.settings import Settings


def stored():
    with open_store(Settings()) as store:
        return [replace(item, revision=0) for item in store.items("joy", with_set_aside=True)]


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_export_and_import_round_trip(run, tmp_path, monkeypatch, extension):
    entries = [
        *(Entry(odd, odd, odd, odd, odd, new_label=True) for odd in ("NA", "None", "01", "1")),
        Entry('=1+1, "two"\nlines ', "joy", "a/b", "ana"),
        Entry("for the pool"),
    ]
    with open_store(Settings()) as store:
        store.add(Submission("joy", entries))
    assert run("feedback", "set-aside", "joy", "--source", "ana", "--json") == {"items": 1}
    before, file = stored(), tmp_path / f"feedback.{extension}"
    assert run("feedback", "export", "joy", "--output", file, "--json")["items"] == 6
    monkeypatch.setenv("CLASSMARK_HOME", str(tmp_path / "elsewhere"))
    assert run("feedback", "import", "joy", file, "--json") == {"rows": 6, "stored": 6}
    assert run("feedback", "import", "joy", file, "--json") == {"rows": 6, "stored": 0}
    assert stored() == before


def test_a_bad_row_is_named_and_nothing_is_stored(run, tmp_path):
    file = tmp_path / "labels.csv"
    file.write_text("Text,Label\nLovely,joy \n,\nUgh,not_jo\n")
    message = run("feedback", "import", "joy", file, code=2).output
    assert "Row 4: The model has no such label. The nearest: 'not_joy'" in message
    assert stored() == []


def test_set_aside_restore_and_delete(run, tmp_path):
    file = tmp_path / "labels.csv"
    file.write_text("id,text,label,time\n1,a,joy,2026-03-01\n2,b,joy,2026-03-02T01:00+02:00\n")
    run("feedback", "import", "joy", file, "--source", "ana")
    assert "--source" in run("feedback", "set-aside", "joy", code=2).output
    run("feedback", "set-aside", "jo", "--source", "ana", code=2)
    run("feedback", "set-aside", "joy", "--since", "yesterday", code=2)
    run("feedback", "set-aside", "joy", "--since", "2026-03-01T12:00", "--until", "2026-03-02")
    assert [item.set_aside for item in stored()] == [False, True]
    assert run("feedback", "restore", "joy", "--json") == {"items": 1}
    assert "id '3'" in run("feedback", "delete", "joy", "1", "3", code=2).output
    assert [(item.id, item.source, item.set_aside) for item in stored()] == [("2", "ana", False)]
