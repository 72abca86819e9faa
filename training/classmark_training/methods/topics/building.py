"""Makes a model whose labels are a corpus's topics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Artifact
from classmark.artifacts.manifest import DataSummary, Manifest
from classmark.labels import Label
from classmark.texts import plain
from classmark_training.data.dataset import Dataset, assemble
from classmark_training.data.rows import Row
from classmark_training.learners.topics import lda
from classmark_training.learners.topics.words import Bags, bag
from classmark_training.options import TrainOptions
from classmark_training.rendering import markdown_table

_TOP_WORDS, _NAME_WORDS = 10, 3
# Words rank by p(word | topic) / p(word)^0.4, the relevance of Sievert and Shirley (2014).
_RARITY = 0.4


@dataclass(frozen=True)
class Found:
    """A corpus and its topics. Those that are the main topic of most texts come first."""

    dataset: Dataset
    bags: Bags
    fitted: lda.Fitted
    mixtures: NDArray[np.float64]

    @cached_property
    def mains(self) -> NDArray[np.int64]:
        return _mains(self.bags, self.mixtures)

    @cached_property
    def top_words(self) -> list[NDArray[np.int64]]:
        """Each topic's word ids: at least two, so that it has a coherence."""
        topics = self.fitted.topics.T
        relevance = topics / np.bincount(self.bags.ids) ** _RARITY
        # A word that a topic never drew has only its smoothing, which favours the rarest.
        relevance[topics == topics.min(axis=1, keepdims=True)] = 0
        sizes = np.clip(np.count_nonzero(relevance, axis=1), 2, _TOP_WORDS)
        ranked = np.argsort(-relevance, axis=1, kind="stable")
        return [own[:size] for own, size in zip(ranked, sizes, strict=True)]

    @cached_property
    def coherences(self) -> list[float]:
        """The mean NPMI of the pairs of each topic's top words, by the texts that hold them."""
        present = self.bags.counts().sign().tocsc()
        found = []
        for words in self.top_words:
            both = (present[:, words].T @ present[:, words]).toarray() / present.shape[0]
            first, second = np.triu_indices(len(words), 1)
            joint, apart = both[first, second], both[first, first] * both[second, second]
            with np.errstate(divide="ignore", invalid="ignore"):
                npmi = np.log(joint / apart) / -np.log(joint)
            found.append(float(np.select([joint == 0, joint == 1], [-1, 1], npmi).mean()))
        return found

    @cached_property
    def labels(self) -> list[Label]:
        words = [[self.bags.words[word] for word in own] for own in self.top_words]
        return [
            Label(
                label=str(at + 1),
                name=", ".join(own[:_NAME_WORDS]),
                description=", ".join(own),
                rows=int((self.mains == at).sum()),
            )
            for at, own in enumerate(words)
        ]


def _mains(bags: Bags, mixtures: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each text's main topic, or -1 if none of its words was kept."""
    return np.where(np.diff(bags.starts) > 0, mixtures.argmax(axis=1), -1)


def find(rows: Sequence[Row], count: int | None, seed: int) -> Found:
    dataset = assemble(rows, fewest_labels=0)
    bags = bag(dataset.texts)
    fitted = lda.fit(bags, count or lda.choose_count(bags, seed), seed)
    mixtures = fitted.mixtures(bags)
    sizes = np.bincount(_mains(bags, mixtures) + 1, minlength=mixtures.shape[1] + 1)[1:]
    order = np.argsort(-sizes, kind="stable")
    ordered = lda.Fitted(fitted.keys, fitted.topics.take(order, axis=1), fitted.left_out)
    return Found(dataset, bags, ordered, mixtures[:, order])


def _summary(found: Found) -> DataSummary:
    data = found.dataset
    distinct = len(set(map(plain, found.dataset.texts)))
    return DataSummary(
        rows=len(data.pool) + data.unused + data.blank_texts,
        labelled=0,
        unlabelled=len(data.pool) + data.unused,
        pool=len(data.pool),
        blank_texts=data.blank_texts,
        duplicates=len(data.pool) - distinct,
        near_duplicates=max(0, distinct - len(np.unique(found.bags.groups))),
        rare_labels=[],
    )


def build(
    name: str, found: Found, text_columns: Sequence[str], count: int | None, seed: int
) -> Artifact:
    options = TrainOptions(
        text_columns=tuple(text_columns or ["text"]),
        task="distribution",
        learner="lda",
        encoder="none",
        seed=seed,
        keep_rows=False,
    )
    manifest = Manifest(
        name=name,
        kind="topics",
        task="distribution",
        labels=found.labels,
        settings=options.model_dump(mode="json") | {"count": count or "auto"},
        chosen={
            "topics": len(found.labels),
            "words": len(found.bags.words),
            "coherence": round(float(np.mean(found.coherences)), 3),
        },
        seed=seed,
        data_hash=found.dataset.digest(),
        data=_summary(found),
        scores=None,
        no_promise="A topic's share of a text is no chance of being right.",
    )
    return Artifact(manifest, found.fitted.arrays())


def card_sections(manifest: Manifest) -> dict[str, str]:
    chosen = manifest.chosen
    return {
        "Training": f"LDA: {chosen['topics']} topics of {chosen['words']:,} words. "
        f"Seed {manifest.seed}.",
        "Scores": f"Mean coherence (NPMI) on the training texts: {chosen['coherence']:.3f}.",
        "Labels": markdown_table(
            ("Topic", "Top words", "Texts"),
            ((x.label, x.description, x.rows) for x in manifest.labels),
        ),
    }
