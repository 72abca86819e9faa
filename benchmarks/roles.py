"""The Author-Recipient-Topic model: on mail with planted roles, and on two sets of Enron's mail.

For perplexity, every model learns from the same words. One message in twenty hides all of its
words, and another a random half (document completion). A model gives each message a mixture of
topics: LDA the message's own, author-topic its sender's, and ART the mean of its pairs'.
"""

import time
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import cosine_similarity

from benchmarks.harness import data, run
from benchmarks.harness.tables import Check, print_checks, print_table
from classmark.sheets import write_sheet
from classmark_training.methods.roles import model, sampler
from classmark_training.methods.roles.messages import Columns, Message, read_messages
from classmark_training.methods.roles.sampler import Ragged

TOPICS = 50
PEER_BETA = 0.02  # The peers do not learn it. This is near what ours learns from the inboxes.
ROLES, OFFICES, PLANTED_TOPICS, PLANTED_WORDS = 4, 8, 8, 400


@dataclass(frozen=True)
class Planted:
    messages: list[Message]
    topics: np.ndarray  # topics x words, where word n is spelt "w<n>x"
    subjects: np.ndarray  # The main topic from each role to each role.


def plant(count: int, seed: int = 0) -> Planted:
    """Person "<office>-<role>" writes within the office, on topics that both people's roles set.

    So the network tells offices and not roles, and the sender alone does not tell the topic.
    """
    random = np.random.default_rng(seed)
    topics = random.dirichlet(np.full(PLANTED_WORDS, 0.1), PLANTED_TOPICS)
    subjects = (2 * np.arange(ROLES)[:, None] + np.arange(ROLES)) % PLANTED_TOPICS
    mixtures = 0.8 * np.eye(PLANTED_TOPICS)[subjects] + 0.2 / PLANTED_TOPICS
    messages = []
    for _ in range(count):
        office, (sender, *others) = random.integers(OFFICES), random.permutation(ROLES)
        others = others[: random.integers(1, 4)]
        words = random.choice(PLANTED_WORDS, 20, p=mixtures[sender, others].mean(axis=0) @ topics)
        recipients = tuple(f"{office}-{role}" for role in others)
        messages.append(
            Message(f"{office}-{sender}", recipients, " ".join(f"w{n}x" for n in words))
        )
    return Planted(messages, topics, subjects)


def recovery(planted: Planted, count: int = 2 * PLANTED_TOPICS) -> tuple[float, float]:
    """The worst cosine of a planted topic, and the share of pairs whose main topic is right.

    Spare topics split planted ones, so each found topic is pooled with the nearest planted one.
    """
    mail = model.encode(planted.messages)
    counts = sampler.sample(mail.words, mail.pairs, count, 0)
    true = planted.topics[:, [int(word[1:-1]) for word in mail.vocabulary]]
    pool = np.eye(PLANTED_TOPICS)[cosine_similarity(counts.words.T, true).argmax(axis=1)]
    roles = np.array([int(name[-1]) for name in mail.people])[mail.ends]
    right = (counts.pairs @ pool).argmax(axis=1) == planted.subjects[tuple(roles.T)]
    return cosine_similarity(true, (counts.words @ pool).T).diagonal().min(), right.mean()


def write_messages(path: Path, messages: list[Message]) -> Path:
    with write_sheet(path, ["from", "to", "text"]) as writer:
        rows = [(m.sender, ";".join(m.recipients), m.text) for m in messages]
        writer.write(list(zip(*rows, strict=True)))
    return path


def nearest(pairs: Path, view: str) -> tuple[list[str], np.ndarray]:
    """From a table of `--output`: the people, and each one's nearest other. Ties share a row."""
    a, b, scores = data.read_columns(pairs, ["a", "b", view])
    names, ends = np.unique([a, b], return_inverse=True)
    table = np.full((len(names),) * 2, -1.0)
    table[tuple(ends)] = table[tuple(ends[::-1])] = np.array(scores, float)
    best = table == table.max(axis=1, keepdims=True)
    return names.tolist(), best / best.sum(axis=1, keepdims=True)


def agreement(neighbours: np.ndarray, labels: list[str]) -> tuple[float, float, float]:
    """How often the nearest shares a label, the chance of that, and a permutation p-value."""
    codes, random = np.unique(labels, return_inverse=True)[1], np.random.default_rng(0)
    orders = [codes, *(random.permutation(codes) for _ in range(1999))]
    rates = np.array([(neighbours * (c[:, None] == c)).sum() / len(c) for c in orders])
    sizes = np.bincount(codes)
    chance = (sizes * (sizes - 1)).sum() / (len(codes) * (len(codes) - 1))
    return 100 * rates[0], 100 * chance, (rates >= rates[0] - 1e-12).mean()


def _planted(folder: Path) -> list[Check]:
    planted, pairs = plant(3000), folder / "planted-pairs.csv"
    source = write_messages(folder / "planted.csv", planted.messages)
    run.call(run.CLASSMARK, "roles", source, "--output", pairs)
    (cosine, right), same = recovery(planted), {}
    for view in ("topic", "network"):
        names, neighbours = nearest(pairs, view)
        same[view] = agreement(neighbours, [name[-1] for name in names])[0]
    exact = sum(recovery(plant(3000, seed), PLANTED_TOPICS)[0] >= 0.95 for seed in range(8))
    print(f"With no spare topic, all are recovered from {exact} of 8 sets of planted mail.")
    print(f"By network, the nearest has the same planted role for {same['network']:.0f}%.\n")
    return [
        Check("Planted topics: worst cosine", cosine, 0.95, unit=""),
        Check("Planted pairs: main topic right", 100 * right, 95, unit="%"),
        Check("Planted roles: the nearest by topic has the same", same["topic"], 95, unit="%"),
    ]


def _core(folder: Path) -> list[Check]:
    source, pairs = data.path("enron_core", "messages", "jsonl.gz"), folder / "core-pairs.csv"
    run.call(run.CLASSMARK, "roles", source, "--output", pairs)
    staff, rows, checks = data.path("enron_core", "employees"), [], []
    for column in ("department", "long_department", "title"):
        label = dict(zip(*data.read_columns(staff, ["id", column]), strict=True))
        found = {}
        for view in ("topic", "network"):
            names, neighbours = nearest(pairs, view)
            found[view] = agreement(neighbours, [label[name] for name in names])
        cells = [f"{rate:.1f}% (p = {p:.4f})" for rate, _, p in found.values()]
        rows.append([column, str(len(names)), f"{found['topic'][1]:.1f}%", *cells])
        checks.append(Check(f"Same {column}: p by topic", 100 * found["topic"][2], None, 1, "%"))
    print_table(["The nearest shares", "People", "Chance", "By topic", "By network"], rows)
    return checks


def _ours(words: Ragged, pairs: Ragged, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    """Each message's mixture of topics, and each word's probability in each topic."""
    counts = sampler.sample(words, pairs, TOPICS, 0, sweeps)
    run.progress(f"It learnt a beta of {counts.beta:.3f}")
    mixtures, topics = counts.pairs + counts.alpha, counts.words + counts.beta
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    return _mean_of(pairs, mixtures), topics / topics.sum(axis=0)


def _mean_of(pairs: Ragged, mixtures: np.ndarray) -> np.ndarray:
    parts = (np.repeat(1 / pairs.sizes, pairs.sizes), pairs.ids, pairs.starts)
    return csr_array(parts, (len(pairs.sizes), pairs.width)) @ mixtures


def _lists(ragged: Ragged) -> list[list[str]]:
    return [list(map(str, ragged.ids[a:b].tolist())) for a, b in pairwise(ragged.starts)]


def _by_id(words: Ragged, vocabulary: list[str], topics: np.ndarray) -> np.ndarray:
    found = np.zeros((words.width, TOPICS))
    found[np.array(list(vocabulary), int)] = topics.T
    return found


def _tomotopy(words: Ragged, _: Ragged, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    import tomotopy

    lda = tomotopy.LDAModel(k=TOPICS, eta=PEER_BETA, seed=0)
    for text in filter(None, _lists(words)):
        lda.add_doc(text)
    lda.train(sweeps, workers=1)
    mixtures = np.tile(lda.alpha / lda.alpha.sum(), (len(words.sizes), 1))
    mixtures[words.sizes > 0] = [text.get_topic_dist() for text in lda.docs]
    topics = np.array([lda.get_topic_word_dist(z) for z in range(TOPICS)])
    return mixtures, _by_id(words, lda.used_vocabs, topics)


def _topica(words: Ragged, pairs: Ragged, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    """ART's pairs are its recipients under one author, which is the same model."""
    import topica

    texts, ends = zip(
        *(x for x in zip(_lists(words), _lists(pairs), strict=True) if x[0]), strict=True
    )
    art = topica.ART(TOPICS, alpha=0.1, beta=PEER_BETA, seed=0)
    art.fit(list(texts), authors=["all"] * len(texts), recipients=list(ends), iters=sweeps)
    mixtures = np.tile(np.mean(art.doc_topic, axis=0), (pairs.width, 1))
    mixtures[[int(pair) for _, pair in art.pair_labels]] = art.pair_topic
    return _mean_of(pairs, mixtures), _by_id(words, art.vocabulary, np.asarray(art.topic_word))


def perplexities(mail: model.Mail, sweeps: int, names: list[str]) -> None:
    random, count, ids = np.random.default_rng(0), len(mail.senders), mail.words.ids
    owner = np.repeat(np.arange(count), mail.words.sizes)
    part = random.integers(20, size=count)[owner]
    hidden = [(part == 0) & (random.random(len(ids)) < 0.5), part == 1]
    shown = ~(hidden[0] | hidden[1])
    words = Ragged(
        np.searchsorted(owner[shown], np.arange(count + 1)), ids[shown], mail.words.width
    )
    frequency = np.bincount(words.ids, minlength=words.width)
    scored, each = [own & (frequency[ids] > 0) for own in hidden], np.arange(count + 1)
    models = {
        "ART": (_ours, mail.pairs),
        "Author-topic": (_ours, Ragged(each, mail.senders, len(mail.people))),
        "LDA": (_ours, Ragged(each, np.arange(count, dtype=np.int32), count)),
        "LDA, tomotopy": (_tomotopy, mail.pairs),
        "ART, topica": (_topica, mail.pairs),
    }

    def cells(chances: list[np.ndarray]) -> list[str]:
        return [f"{np.exp(-np.log(own).mean()):,.0f}" for own in chances]

    rows = [["Word frequencies", *cells([frequency[ids[s]] / shown.sum() for s in scored]), ""]]
    for name in names:
        run.progress(f"Fitting {name}")
        (fit, pairs), start = models[name], time.process_time()
        mixtures, topics = fit(words, pairs, sweeps)
        seconds = time.process_time() - start
        chances = [(mixtures[owner[s]] * topics[ids[s]]).sum(axis=1) for s in scored]
        rows.append([name, *cells(chances), f"{seconds:.1f}"])
    print_table(["Perplexity", "Half of a message", "A whole message", "CPU seconds"], rows)


def _inbox(folder: Path, quick: bool) -> list[Check]:
    source = data.path("enron_inbox", "messages", "jsonl.gz")
    messages = read_messages(source, Columns())[:: 40 if quick else 1]
    mail, names = model.encode(messages), ["ART", "Author-topic", "LDA", "LDA, tomotopy"]
    perplexities(mail, 20 if quick else sampler.SWEEPS, names)
    if find_spec("topica"):
        print("Ten sweeps alone, since topica's cost grows with the recipients:\n")
        perplexities(mail, 10, ["ART", "ART, topica"])
    if quick:
        source = write_messages(folder / "inbox.csv", messages)
    start = time.perf_counter()
    run.call(run.CLASSMARK, "roles", source, "--report", folder / "inbox.html")
    return [Check("The inboxes, from file to report", time.perf_counter() - start, None, 60, " s")]


def main() -> None:
    parser = run.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=("planted", "core", "inbox"))
    options = parser.parse_args()
    parts = {"planted": _planted, "core": _core, "inbox": lambda at: _inbox(at, options.quick)}
    with run.scratch() as folder:
        print_checks([check for name in options.only or parts for check in parts[name](folder)])


if __name__ == "__main__":
    main()
