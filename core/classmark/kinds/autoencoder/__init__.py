"""The recursive autoencoder: a text is a tree of phrases, and each phrase has a distribution."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked, featuriser_of
from classmark.kernels.tallies import all_known
from classmark.kernels.tree import calibrate
from classmark.kinds.autoencoder.phrases import (
    PAIR,
    WIDTH,
    classify,
    describe,
    embed,
    grow,
    weigh,
    words_of,
)
from classmark.kinds.base import Additions, Attributions, Columns, Reading, Scores, tree_of
from classmark.kinds.reader import Reader, strongest
from classmark.kinds.tokens import Index, tokenise
from classmark.labels import LabelSet

# Longer phrases count towards `rest`. Each contribution quotes its text, and phrases nest.
LONGEST_CONTRIBUTION = 8
# A token takes about a kilobyte to read, and several to list in an explanation's tree.
MAX_TOKENS, MAX_IN_TREE = 500_000, 20_000
MAX_LISTED = 20  # Of a phrase's labels.
_BLOCK = 1 << 12  # Phrases whose probabilities are held at once.


class Autoencoder(Reader):
    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        keys = checked(arrays, "keys", np.uint64, None)
        self.index = Index(keys)
        self.featuriser = featuriser_of(arrays)
        self.labels = labels.ids
        self.pieces = checked(arrays, "pieces", np.float32, len(keys), WIDTH)
        self.encoder_weights = checked(arrays, "encoder", np.float32, PAIR + 1, WIDTH)
        self.decoder_weights = checked(arrays, "decoder", np.float32, WIDTH + 1, PAIR)
        self.classifier = checked(arrays, "classifier", np.float32, len(labels), PAIR + 1)
        self.tree = tree_of(arrays, labels)

    def read(self, texts: Sequence[str]) -> "Parse":
        return Parse(self, texts)


class Parse(Reading):
    def __init__(self, model: Autoencoder, texts: Sequence[str]) -> None:
        self._model = model
        tokens = tokenise(texts, model.featuriser)
        rows = model.index.word_rows(tokens.keys, model.featuriser)
        tokens = tokens._replace(keys=np.where(rows >= 0, model.index.keys[rows], tokens.keys))
        words = words_of(texts, tokens, model.featuriser)
        vectors, found = embed(model.pieces, model.index.rows(words.pieces), words.starts)
        self._sizes = np.diff(tokens.starts)
        ids = words.ids
        if len(ids) > MAX_TOKENS:
            kept = tokens.within(MAX_TOKENS)
            tokens, ids = tokens.only(kept), ids[kept]
        self._spans = tokens.spans
        self._forest = grow(
            vectors, ids, tokens.starts, model.encoder_weights, model.decoder_weights
        )
        self.margins = Scores(self._margins(self._forest.roots), tokens.tallies(found[ids]))
        probabilities = calibrate(self.margins.probabilities, self.margins.tallies, model.tree)
        self.scores = Scores(probabilities, self.margins.tallies)

    def _margins(self, nodes: NDArray[np.int64]) -> NDArray[np.float32]:
        return np.asarray(classify(describe(self._forest, nodes), self._model.classifier))

    def _node_spans(self) -> NDArray[np.int64]:
        first, end = self._forest.bounds.T
        return np.column_stack((self._spans[first, 0], self._spans[end - 1, 1]))

    def extras(self) -> Additions | None:
        if not (cut := self._sizes > MAX_TOKENS).any():
            return None
        doubt = {"review": True, "reason": f"Only the first {MAX_TOKENS:,} tokens were read."}
        return [doubt if own else {} for own in cut.tolist()]

    def columns(self, usual: Columns) -> Columns:
        review = np.array(usual["review"], bool) | (self._sizes > MAX_TOKENS)
        return usual | {"review": review.tolist()}

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        """The score is linear in the root and in the sum of the nodes, so each has its part."""
        forest = self._forest
        own = self._model.classifier[nodes].astype(np.float64)
        owners, roots = forest.owners, forest.roots[forest.roots >= 0]
        counts = np.bincount(owners, minlength=len(nodes))
        weights = weigh(forest, np.ascontiguousarray(own[:, WIDTH:PAIR])) / np.sqrt(counts[owners])
        weights[roots] += (forest.vectors[roots] * own[owners[roots], :WIDTH]).sum(axis=1)
        short = forest.bounds[:, 1] - forest.bounds[:, 0] <= LONGEST_CONTRIBUTION
        spans = self._node_spans()[short]
        found = strongest(owners[short], spans, weights[short], own[:, PAIR], most)
        found.totals[:, 1] += np.bincount(owners[~short], weights[~short], len(nodes))
        return found

    def _distributions(
        self, phrases: NDArray[np.int64], explained: NDArray[np.int64]
    ) -> Iterator[tuple[str, dict[str, float]]]:
        """Each phrase's best label and its likeliest. The explained label is always among them."""
        model = self._model
        features = describe(self._forest, phrases)
        labels = np.array(model.labels, object)
        for first in range(0, len(phrases), _BLOCK):
            margins = classify(features[first : first + _BLOCK], model.classifier)
            shares = calibrate(margins, all_known(np.ones(len(margins))), model.tree)
            ranks = -shares
            ranks[np.arange(len(ranks)), explained[first : first + _BLOCK]] = -np.inf
            most = min(MAX_LISTED, len(labels))
            listed = np.sort(np.argpartition(ranks, most - 1, axis=1)[:, :most], axis=1)
            rows = np.take_along_axis(shares, listed, axis=1).astype(np.float64).round(6).tolist()
            pairs = map(zip, labels[listed].tolist(), rows)
            yield from zip(labels[shares.argmax(axis=1)], map(dict, pairs), strict=True)

    def details(self, nodes: NDArray[np.int64]) -> Additions:
        """Each phrase is classified as if it were the whole text, so the root is the answer."""
        forest, short = self._forest, self._sizes <= MAX_IN_TREE
        order = np.flatnonzero(short[forest.owners])
        order = order[np.argsort(forest.owners[order], kind="stable")]
        owners = forest.owners[order]
        places = np.empty_like(forest.owners)
        places[order] = np.arange(len(order)) - np.searchsorted(owners, owners)
        parents = order - len(self._spans)
        pairs = iter(places[forest.children[parents[parents >= 0]]].tolist())
        found: Additions = [{"tree": []} if own else {} for own in short.tolist()]
        for owner, parent, (start, end), (best, shares) in zip(
            owners.tolist(),
            parents.tolist(),
            self._node_spans()[order].tolist(),
            self._distributions(order, nodes[owners]),
            strict=True,
        ):
            found[owner]["tree"].append(
                {
                    "start": start,
                    "end": end,
                    "children": next(pairs) if parent >= 0 else [],
                    "label": best,
                    "probabilities": shares,
                }
            )
        return found
