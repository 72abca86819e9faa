"""Small generated data. The labels follow from how each text is made."""

import codecs
import csv
import random

TOPICS = {
    "health": "hospital doctor nurse vaccine patient clinic medicine surgery insurance therapy",
    "school": "teacher student classroom college tuition library curriculum campus lesson exam",
    "farm": "wheat cattle harvest tractor orchard irrigation dairy barley livestock pasture",
}
FILLER = "a bill to amend the law on new rules for each state and program with annual report funds"


def text_about(words, rng, own=3):
    chosen = rng.sample(words.split(), own) + rng.sample(FILLER.split(), 5)
    rng.shuffle(chosen)
    return " ".join(chosen)


def topic_rows(count=300, seed=0, topics=TOPICS):
    rng = random.Random(seed)
    labels = [list(topics)[at % len(topics)] for at in range(count)]
    return [(text_about(topics[label], rng), label) for label in labels]


def in_cipher(rows):
    """The rows in a language that no word vector knows."""
    return [(codecs.encode(text, "rot13"), *rest) for text, *rest in rows]


def tree_rows(count=360, seed=0):
    """(text, topic, subtopic). `farm` has no subtopics, and every fifth row stops at its topic."""
    rng, rows = random.Random(seed), []
    for at in range(count):
        topic, half = list(TOPICS)[at % 3], at // 3 % 2
        words = " ".join(TOPICS[topic].split()[5 * half : 5 * half + 5])
        subtopic = "" if topic == "farm" or at % 5 == 0 else f"{topic}-{half + 1}"
        rows.append((text_about(words, rng), topic, subtopic))
    return rows


def write_csv(path, rows, header=("text", "label")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
