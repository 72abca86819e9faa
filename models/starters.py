"""Trains a starter model: python starters.py NAME DATA OUTPUT

DATA is the folder of public data sets. No test file is read, and no check file of texts/.
"""

import logging
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cap_codebook import write_codebook
from classmark.artifacts.artifact import Artifact, to_files
from classmark.artifacts.manifest import About
from classmark_training.data.codebook import read_codebook
from classmark_training.data.dataset import Dataset, assemble
from classmark_training.data.rows import Row, read_rows, read_unlabelled
from classmark_training.fitting.cross_validation import CrossValidation, Recipe
from classmark_training.fitting.model_selection import finished
from classmark_training.fitting.train import fit_and_calibrate
from classmark_training.learners.examples import Tuning
from classmark_training.options import TrainOptions
from classmark_training.versions.card import card

TEXTS = Path(__file__).with_name("texts")
TEXT, LABEL = ("text",), ("label",)
NEVER_SCORED = "None of these is among the rows that are counted and scored on this card."
VECTORS = "The word vectors were made with all-MiniLM-L6-v2. word_vectors.txt credits their texts."


@dataclass(frozen=True)
class Starter:
    """Released weights keep their number, so raise `version` when new ones replace them."""

    version: int
    real: Dataset
    added: Sequence[Row]  # Always learnt from. The scores and the promise owe nothing to them.
    options: TrainOptions
    tuning: Tuning  # Chosen on training and dev files, and on the check files.
    about: About

    def train(self, name: str) -> Artifact:
        if unknown := {row.path[-1] for row in self.added} - self.real.labels.index.keys():
            raise SystemExit(f"{name} has no such labels: {', '.join(sorted(unknown))}.")
        # Like a codebook's examples, rows of this origin are never held out.
        added = [replace(row, origin="description") for row in self.added]
        dataset = replace(self.real, labelled=[*self.real.with_names().labelled, *added])
        validation = CrossValidation(dataset, self.options)
        recipe = finished(validation, Recipe(self.options.method, self.tuning))
        artifact = fit_and_calibrate(name, validation, recipe, {}, self.about)
        return artifact.amended(version=str(self.version))


def written(name: str, weight: float) -> list[Row]:
    return [replace(row, weight=weight) for row in read_rows(TEXTS / f"{name}.csv", TEXT, LABEL)]


def bill_topics(data: Path) -> Starter:
    levels = ("label", "subtopic")
    rows = read_rows(data / "bills_cap/train.csv.gz", TEXT, levels)
    rows += read_unlabelled(data / "bills_crs/train.csv.gz", TEXT)
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "codebook.csv")
        write_codebook(data / "cap_codebook", file)
        codebook = read_codebook(file)
    titles = written("bill-topics", weight=3)
    options = TrainOptions(
        label_columns=levels,
        method="kernel-ridge",
        skewed=True,
        max_features=52_500,
        keep_rows=False,
    )
    about = About(
        description="Codes the title of a US congressional bill with a Policy Agendas topic and "
        "subtopic.",
        credit="The titles were coded by the Congressional Bills Project (E. Scott Adler and John "
        "Wilkerson) and Policy Agendas coders. They come from the copies in RTextTools (Jurka et "
        "al. 2013) and TENOR (Li et al. 2024). TENOR gives topic names, whose mapping to codes is "
        "model-made. Names and descriptions are from the Policy Agendas Project's codebook (Jones, "
        "Baumgartner et al.). The unlabelled titles are of the 117th Congress, from the Government "
        "Publishing Office, and were model-labelled with the help of all-MiniLM-L6-v2. It also "
        f"learnt from {len(titles):,} short titles that are model-written and model-labelled. "
        f"{NEVER_SCORED} {VECTORS}",
        licence="Non-commercial use only. The Comparative Agendas Project's codes are quoted as "
        "CC BY-NC-SA 4.0, and these weights are offered on the same terms.",
        limits=[
            "The training mix is skewed: it over-samples topics 1, 3 to 7, 10 and 21.",
            "Topics 13 and 15 to 20 have no subtopic rows, only descriptions and model-written "
            "titles. Their subtopics, and the probabilities of those, could not be checked.",
            "Immigration lies under topic 5, as in the older codebook. There is no topic 9 or 23.",
            "The scores are for official titles. It is less accurate on short, plain ones.",
        ],
    )
    tuning = Tuning(focus=0.55, grams=0.75)
    return Starter(2, assemble(rows, codebook), titles, options, tuning, about)


def policy_areas(data: Path) -> Starter:
    rows = read_rows(data / "bills_crs/train.csv.gz", TEXT, LABEL)
    # Only the titles, which are public. The codes beside them are not for commercial use.
    rows += read_unlabelled(data / "bills_cap/train.csv.gz", TEXT)
    titles = written("policy-areas", weight=3)
    options = TrainOptions(method="kernel-ridge", max_features=90_000, keep_rows=False)
    about = About(
        description="Gives the title of a US congressional bill its Congressional Research Service "
        "policy area.",
        credit="Measures of the 117th Congress (2021-22), labelled by the Congressional Research "
        "Service and published by the Government Publishing Office. Most of the unlabelled titles "
        "come, without their codes, from the copies in RTextTools (Jurka et al. 2013) and TENOR "
        "(Li et al. 2024). They were model-labelled with the help of all-MiniLM-L6-v2. It also "
        f"learnt from {len(titles):,} short titles that are model-written and model-labelled. "
        f"{NEVER_SCORED} {VECTORS}",
        licence="Apache-2.0. The official titles and their policy areas are works of the US "
        "government, in the public domain in the US.",
        limits=[
            "The scores and the promise are for official titles from one Congress, in English. "
            "It is less accurate on short, plain titles, and full texts differ too."
        ],
    )
    return Starter(2, assemble(rows), titles, options, Tuning(focus=0.55), about)


def joy(data: Path) -> Starter:
    rows = read_rows(data / "goemotions/train.csv.gz", TEXT, LABEL)
    texts = written("joy", weight=5)
    queries = read_unlabelled(data / "banking77/train.csv.gz", TEXT)[::4]
    added = [*texts, *(replace(row, path=("not_joy",)) for row in queries)]
    options = TrainOptions(method="supervised", max_features=200_000, keep_rows=False)
    about = About(
        description="Says whether a short English text expresses joy, in Ekman's broad sense: it "
        "takes in approval, love, gratitude, amusement and optimism. Good news counts too.",
        credit="Reddit comments from GoEmotions (Demszky et al. 2020, Google Research), labelled "
        "by crowd raters. A comment is joy if any of its emotions maps to Ekman's joy. It also "
        f"learnt from {len(texts):,} short texts of other kinds that are model-written and "
        f"model-labelled, and from {len(queries):,} customers' queries of BANKING77 (Casanueva et "
        f"al. 2020, PolyAI), all taken to be not joy. {NEVER_SCORED} {VECTORS}",
        licence="Apache-2.0. The comments come from an Apache-2.0 copy of GoEmotions, whose own "
        "README states no licence for it. BANKING77 is under CC BY 4.0.",
        limits=[
            "The scores and the promise are for Reddit comments. Elsewhere it still misses much "
            "good news that names no feeling, and a warm word can outweigh a complaint.",
            "It misses sarcasm and most community slang, and carries the biases of Reddit, of its "
            "raters and of the model that wrote the other texts.",
            "It reads a text's words, not its writer's state of mind. Do not use it to judge "
            "people.",
        ],
    )
    tuning = Tuning(cost=0.2, focus=0.55, vectors=0.6)
    return Starter(2, assemble(rows), added, options, tuning, about)


STARTERS = {"bill-topics": bill_topics, "policy-areas": policy_areas, "joy": joy}


def main(name: str, data: Path, output: Path) -> None:
    artifact = STARTERS[name](data).train(name)
    files = to_files(artifact, card(artifact.manifest))
    if output.exists():
        shutil.rmtree(output)
    output.mkdir()
    for file, content in files.items():
        (output / file).write_bytes(content)
    print(f"Wrote {name}@{artifact.manifest.version}.")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(sys.argv[1], *map(Path, sys.argv[2:]))
