"""Word senses from one cue word a sense, beside models that had every training label."""

from collections import Counter
from pathlib import Path

import classmark
from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.sheets import write_sheet

# The cues were fixed before any score was seen. Settings were chosen on training splits, and on
# none of the last five words.
CUES = {
    "plant": {"living": "life", "factory": "manufacturing"},
    "tank": {"vehicle": "army", "container": "water"},
    "java": {"java_java": "island", "java_java_(programming_language)": "programming"},
    "crane": {"crane_crane_(bird)": "bird", "crane_crane_(machine)": "lift"},
    "arm": {"arm_arm_architecture": "processor", "arm_arm": "leg"},
    "chair": {"chair_chairman": "committee", "chair_chair": "table"},
    "bass": {
        "bass_bass_guitar": "guitar",
        "bass_bass_(voice_type)": "opera",
        "bass_double_bass": "cello",
    },
}
PUBLISHED, TARGETS = {"plant": 97.1, "tank": 94.2}, {"plant": 94, "tank": 88}


def _write(file: Path, **columns: list[str]) -> Path:
    with write_sheet(file, list(columns)) as writer:
        writer.write(list(columns.values()))
    return file


def _splits(word: str) -> tuple[data.Rows, data.Rows]:
    source = data.path("wsd_plant_tank" if word in PUBLISHED else "coarsewsd20", "contexts")
    columns = data.read_columns(source, ["word", "split", "text", "sense"])
    train, test = data.Rows([], []), data.Rows([], [])
    for own, split, text, sense in zip(*columns, strict=True):
        if own == word:
            rows = train if split == "train" else test
            rows.texts.append(text)
            rows.labels.append(sense)
    return train, test


def _senses(file: Path, name: str, word: str, cues: dict[str, str], *options: str) -> dict:
    given = [f"--cue={sense}={cue}" for sense, cue in cues.items()]
    return run.ask("senses", file, "--name", name, "--word", word, *given, *options)


def _measure(word: str, folder: Path, quick: bool) -> list[float]:
    train, test = _splits(word)
    untagged = _write(folder / "untagged.csv", text=train.texts)
    tagged = _write(folder / "tagged.csv", text=train.texts, label=train.labels)
    _senses(untagged, f"{word}-cues", word, CUES[word], *(["--encoder", "none"] if quick else []))
    _senses(untagged, f"{word}-words", word, CUES[word], "--encoder", "none")
    run.train(tagged, f"{word}-list", "--learner", "decision-list", "--word", word)
    run.train(tagged, f"{word}-linear")
    models = [classmark.load(f"{word}-{name}") for name in ("cues", "words", "list", "linear")]
    answers = [[reply["label"] for reply in model.predict(test.texts)] for model in models]
    answers.append([Counter(train.labels).most_common(1)[0][0]] * len(test.texts))
    return [*map(test.accuracy, answers), len(train.texts), len(test.texts)]


def _discourse(folder: Path) -> None:
    names = ["word", "text", "sense", "doc_id"]
    columns = data.read_columns(data.path("semcor_nouns", "contexts"), names)
    rows = [row[1:] for row in zip(*columns, strict=True) if row[0] == "plant"]
    texts, senses, documents = map(list, zip(*rows, strict=True))
    file = _write(folder / "semcor.csv", text=texts, label=senses, document=documents)
    # The rule's figures come from the tags alone, whatever the cues.
    cues = {"living": "animal", "factory": "industrial"}
    options = "--document-column", "document", "--encoder", "none"
    found = _senses(file, "semcor", "plant", cues, *options)["discourse"]
    shares = (f"{100 * found[name]:.1f}" for name in ("accuracy", "applicability"))
    header = ["One sense per discourse", "Rows", "Accuracy", "Applicability"]
    print_table(header, [["plant, in SemCor", str(found["rows"]), *shares]])


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=CUES, help="run these alone")
    options, results = parser.parse_args(), {}
    with run.scratch() as folder:
        for word in options.only or (["crane"] if options.quick else CUES):
            run.progress(f"Measuring {word}")
            results[word] = _measure(word, folder, options.quick)
        models = "From cues", "No encoder", "Supervised list", "Linear", "Majority"
        print_table(
            ["Word", "Cues", *models, "Train", "Test", "Published"],
            (
                [
                    *(word, ", ".join(CUES[word].values())),
                    *(f"{score:.1f}" for score in found[:-2]),
                    *(f"{size:,}" for size in found[-2:]),
                    str(PUBLISHED.get(word, "")),
                ]
                for word, found in results.items()
            ),
        )
        _discourse(folder)
    print_checks(Check(w, results[w][0], TARGETS[w], unit="%") for w in TARGETS if w in results)


if __name__ == "__main__":
    main()
