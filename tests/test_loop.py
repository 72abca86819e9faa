"""The whole loop, with a real service, a real store and real retraining processes."""

import json
import signal
import subprocess

from classmark.registry import Ref, Registry
from tests.samples import topic_rows, write_csv
from tests.service.servers import COMMAND, environment, serving, until
from tests.training.versions.test_retrain import SLANG, accuracy, pairs, shuffled_labels


def start(home, name, **settings):
    command = [COMMAND[0], "retrain", name, "--json"]
    return subprocess.Popen(
        command,
        env=environment(home, **settings),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    printed, complaints = process.communicate()
    assert process.returncode == 0, complaints
    return json.loads(printed)


def send(server, rows, source):
    items = [{"text": text, "label": label, "source": source} for text, label in rows]
    response = server.post("/feedback", model="m", items=items)
    assert response.status_code == 201, response.text


def test_good_feedback_helps_and_random_feedback_neither_harms_nor_jams(run, data, home, tmp_path):
    rows, test = (pairs(data / f"bills_crs/{part}.csv.gz") for part in ("train", "test"))
    run("train", write_csv(tmp_path / "a.csv", rows[:1000]), "--name", "m")
    known = {label for _, label in rows[:1000]}
    rest = [row for row in rows[1000:] if row[1] in known]
    scores = [accuracy("m", test)]
    # The broken source is mended, so its good labels must be told from its bad ones.
    batches = [
        (rest[:3000], "app"),
        (shuffled_labels(rest[3000:7000]), "broken"),
        (rest[7000:10_000], "broken"),
    ]
    with serving(home, models="m") as server:
        for (batch, source), wanted in zip(batches, [True, False, True], strict=True):
            send(server, batch, source)
            outcome = finish(start(home, "m"))
            assert outcome["promoted"] == wanted, outcome
            scores.append(accuracy("m", test))
        assert "from source 'broken'" in outcome["set_aside"][0]
        until(lambda: server.post("/predict", model="m", text="tax").json()["version"] == "4")
    assert scores[0] + 8 <= scores[1] == scores[2] < scores[3]


def test_jobs_that_race_or_are_killed_leave_the_registry_whole(run, home, tmp_path):
    run("train", write_csv(tmp_path / "a.csv", topic_rows()), "--name", "m")
    run("feedback", "import", "m", write_csv(tmp_path / "b.csv", SLANG))
    registry = Registry()
    with start(home, "m") as doomed:
        next(line for line in doomed.stderr if line.startswith("Fitting"))
        doomed.send_signal(signal.SIGKILL)
    outcomes = [finish(process) for process in [start(home, "m"), start(home, "m")]]
    assert sum(outcome["promoted"] for outcome in outcomes) <= 1
    assert len(registry.history("m")) == 2
    assert accuracy("m", SLANG) == 100
    assert all(registry.artifact(Ref("m", version)) for version in registry.versions("m"))


def test_a_second_train_includes_feedback_unless_told_not_to(run, tmp_path):
    sheet = write_csv(tmp_path / "a.csv", topic_rows())
    run("train", sheet, "--name", "m")
    run("feedback", "import", "m", write_csv(tmp_path / "b.csv", SLANG))
    assert run("train", sheet, "--name", "m", "--promote", "--json")["feedback"]["labelled"] == 3
    assert run("retrain", "m", "--json")["version"] is None
    run("train", sheet, "--name", "m", "--no-feedback")
    assert (accuracy("m@2", SLANG), accuracy("m@3", SLANG)) == (100, 0)


def test_retraining_all_models_goes_on_past_a_failure(run, tmp_path, home, monkeypatch):
    monkeypatch.setenv("CLASSMARK_STARTERS", "false")
    sheet, slang = write_csv(tmp_path / "a.csv", topic_rows()), write_csv(tmp_path / "b.csv", SLANG)
    for name in "ab":
        run("train", sheet, "--name", name)
        run("feedback", "import", name, slang)
    (home / "registry/a/versions/1/rows.parquet").unlink()
    result = run("retrain", "--all", code=1)
    assert "a/versions/1/rows.parquet" in result.stderr
    assert "b@2. Promoted" in result.stdout
