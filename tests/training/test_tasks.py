import json
import random

import numpy as np
import pytest

import classmark
from tests.samples import TOPICS, read_csv, text_about, write_csv
from tests.service.servers import problem, serving


def set_rows(count, seed):
    rng = random.Random(seed)
    sets = [rng.sample(list(TOPICS), rng.randrange(3)) for _ in range(count)]
    return [
        (" ".join(text_about(TOPICS[t], rng) for t in own) or text_about("", rng, 0), own)
        for own in sets
    ]


def write_sets(path, rows, separator):
    if separator is None:
        path.write_text(
            "".join(json.dumps({"text": text, "label": own}) + "\n" for text, own in rows)
        )
        return path
    return write_csv(path, [(text, separator.join(own) or "[]") for text, own in rows])


@pytest.mark.parametrize(
    ("name", "separator"), [("a.csv", "; "), ("a.csv", ","), ("a.jsonl", None)]
)
def test_several_labels_from_file_to_file(run, tmp_path, name, separator):
    flag = ["--multi-label"] if separator else []
    made = run(
        "train",
        write_sets(tmp_path / name, set_rows(400, 0), separator),
        "--name",
        "m",
        *flag,
        "--json",
    )
    assert made["task"] == "labels"
    rows = set_rows(100, 1)
    test = write_sets(tmp_path / f"test-{name}", rows, separator)
    assert run("evaluate", "m", test, "--json")["micro_f1"] > 0.97
    run("predict", "m", test, "--output", tmp_path / "out.csv")
    found = [
        sorted(filter(None, row["predicted_labels"].split(";")))
        for row in read_csv(tmp_path / "out.csv")
    ]
    assert sum(mine == sorted(own) for mine, (_, own) in zip(found, rows, strict=True)) > 95


def test_several_labels_are_served_explained_and_corrected(run, home, tmp_path):
    run("train", write_sets(tmp_path / "a.jsonl", set_rows(400, 0), None), "--name", "m")
    slang = "zorbly quenth report"
    with serving(home, models="m") as server:
        both, blank = server.predictions(
            "/explain",
            model="m",
            texts=["nurse doctor clinic wheat cattle dairy", ""],
            label="farm",
        )
        assert (sorted(both["labels"]), blank["labels"], blank["review"]) == (
            ["farm", "health"],
            [],
            True,
        )
        assert {"wheat", "cattle", "dairy"} & set(
            both["explanation"]["contributions"][0]["text"].split()
        )
        assert "'school'" in problem(
            server.post("/feedback", model="m", text=slang, labels=["schol"]), 422
        )
        for labels, stored in ((["school", "farm"], 1), (["farm", "school"], 0)):
            assert (
                server.post("/feedback", model="m", text=slang, labels=labels).json()["stored"]
                == stored
            )
    assert run("retrain", "m", "--json")["promoted"]
    assert sorted(classmark.load("m").predict(slang)[0]["labels"]) == ["farm", "school"]
    run("feedback", "export", "m", "--output", tmp_path / "out.csv")
    assert run("feedback", "import", "m", tmp_path / "out.csv", "--json")["stored"] == 0


def vote_rows(count, seed):
    """Six voters each follow one of the text's six topical words."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        topics = rng.choices(list(TOPICS), [rng.random() ** 2 + 0.01 for _ in TOPICS], k=6)
        text = " ".join(rng.choice(TOPICS[topic].split()) for topic in topics)
        rows.append((text, *(topics.count(topic) or "" for topic in TOPICS)))
    return rows


def test_shares_of_votes(run, tmp_path):
    columns = [part for topic in TOPICS for part in ("--share-column", topic)]
    train, test = (
        write_csv(tmp_path / f"{seed}.csv", vote_rows(400, seed), ("text", *TOPICS))
        for seed in (0, 1)
    )
    run("train", train, "--name", "m", *columns)
    scores = run("evaluate", "m", test, "--json")
    assert scores["kl"] < scores["kl_of_mean"] / 3
    (shares,) = classmark.load("m").predict_proba("nurse wheat doctor cattle clinic dairy")
    assert np.allclose(shares, [0.47, 0.47, 0.06], atol=0.1)
    run("predict", "m", test, "--output", tmp_path / "out.csv")
    row = read_csv(tmp_path / "out.csv")[0]
    assert sum(float(row[f"share_{topic}"]) for topic in TOPICS) == pytest.approx(1, abs=1e-4)
    bad = write_csv(tmp_path / "bad.csv", [("text", "1", "many", "")], ("text", *TOPICS))
    assert (
        "row 2: school is not a number" in run("train", bad, "--name", "m", *columns, code=2).stderr
    )


def test_task_names_what_no_other_option_implies(run, tmp_path):
    data = write_sets(tmp_path / "sets.csv", set_rows(40, 0), ";")
    run("train", data, "--name=m", "--task=labels")
    assert classmark.load("m").manifest.task == "labels"
    for wrong in (["--task=label", "--multi-label"], ["--task=uses"], ["--task=value"]):
        run("train", data, "--name=m", *wrong, code=2)
