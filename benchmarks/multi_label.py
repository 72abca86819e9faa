"""Several labels a text on reuters21578, and shares of votes on semeval2007_affective."""

import gzip
import json
import os
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.harness import run
from benchmarks.harness.tables import Check, print_checks, print_table

EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")


def _peer(train: list[dict], test: list[dict]) -> tuple[float, float]:
    words, sets = TfidfVectorizer(sublinear_tf=True), MultiLabelBinarizer()
    sets.fit([doc["topics"] for doc in train + test])
    seen = words.fit_transform(doc["text"] for doc in train)
    peer = OneVsRestClassifier(LinearSVC()).fit(
        seen, sets.transform(doc["topics"] for doc in train)
    )
    found = peer.predict(words.transform(doc["text"] for doc in test))
    truth = sets.transform(doc["topics"] for doc in test)
    return tuple(
        100 * f1_score(truth, found, average=a, zero_division=0) for a in ("micro", "macro")
    )


def main() -> None:
    step = 10 if run.parser(__doc__).parse_args().quick else 1
    data = Path(os.environ["CLASSMARK_DATA"])
    with gzip.open(data / "reuters21578/docs.jsonl.gz") as lines:
        docs = list(map(json.loads, lines))[::step]
    parts = {split: [doc for doc in docs if doc["split"] == split] for split in ("train", "test")}
    with run.scratch() as folder:
        for split, part in parts.items():
            (folder / f"{split}.jsonl").write_text("".join(json.dumps(doc) + "\n" for doc in part))
        run.ask("train", folder / "train.jsonl", "--name", "news", "--label-column", "topics")
        scores = run.ask("evaluate", "news", folder / "test.jsonl")
        # This set has no training file, so its larger file trains and its smaller one tests.
        columns = [part for emotion in EMOTIONS for part in ("--share-column", emotion)]
        run.ask("train", data / "semeval2007_affective/test.csv.gz", "--name", "votes", *columns)
        votes = run.ask("evaluate", "votes", data / "semeval2007_affective/dev.csv.gz")
    ours, peer = (100 * scores["micro_f1"], 100 * scores["macro_f1"]), _peer(*parts.values())
    rows = {"classmark": ours, "scikit-learn, one against the rest": peer}
    print_table(
        ["reuters21578", "Micro-F1", "Macro-F1"],
        ([k, *(f"{x:.1f}" for x in v)] for k, v in rows.items()),
    )
    print_checks(
        [
            Check("Micro-F1", ours[0], max(85.7, peer[0]), unit="%"),
            Check("Macro-F1", ours[1], max(39.7, peer[1]), unit="%"),
            Check(
                "KL divergence, against the mean shares'",
                votes["kl"],
                at_most=votes["kl_of_mean"],
                unit="",
            ),
        ]
    )


if __name__ == "__main__":
    main()
