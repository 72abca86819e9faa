"""The recursive autoencoder: a text is a tree of phrases, and each phrase has a distribution."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from classmark.artifact import Arrays, checked
from classmark.kernels.tree import Tree, calibrate
from classmark.kinds.base import Attributions, Scores
from classmark.kinds.phrases import PAIR, WIDTH, classify, describe, embed, grow, words_of
from classmark.kinds.reader import Additions, Reader, Reading, strongest
from classmark.labels import LabelSet
from classmark.tokens import Index, tokenise

# Longer phrases count towards `rest`. Each contribution quotes its text, and phrases nest.
LONGEST_CONTRIBUTION = 8


class Autoencoder(Reader):
    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        keys = checked(arrays, "keys", np.uint64, None)
        self.index, self.labels = Index(keys), labels.ids
        self.pieces = checked(arrays, "pieces", np.float32, len(keys), WIDTH)
        self.encoder_weights = checked(arrays, "encoder", np.float32, PAIR + 1, WIDTH)
        self.decoder_weights = checked(arrays, "decoder", np.float32, WIDTH + 1, PAIR)
        self.classifier = checked(arrays, "classifier", np.float32, len(labels), PAIR + 1)
        calibration = checked(arrays, "calibration", np.float32, labels.depth, 3)
        self.tree = Tree(labels.groups, labels.leaves, calibration)

    def read(self, texts: Sequence[str]) -> "Parse":
        return Parse(self, texts)

    def margins(self, texts: Sequence[str]) -> Scores:
        """Scores before calibration."""
        return self.read(texts).margins


class Parse(Reading):
    def __init__(self, model: Autoencoder, texts: Sequence[str]) -> None:
        self._model, tokens = model, tokenise(texts)
        words = words_of(texts, tokens)
        vectors, found = embed(model.pieces, model.index.rows(words.pieces), words.starts)
        self._spans = tokens.spans
        self._forest = grow(
            vectors, words.ids, tokens.starts, model.encoder_weights, model.decoder_weights
        )
        self.margins = Scores(self._margins(self._forest.roots), tokens.tallies(found[words.ids]))
        probabilities = calibrate(self.margins.probabilities, self.margins.known, model.tree)
        self.scores = Scores(probabilities, self.margins.tallies)

    def _margins(self, nodes: NDArray[np.int64]) -> NDArray[np.float32]:
        return np.asarray(classify(describe(self._forest, nodes), self._model.classifier))

    def _node_spans(self) -> NDArray[np.int64]:
        first, end = self._forest.bounds.T
        return np.column_stack((self._spans[first, 0], self._spans[end - 1, 1]))

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        """The score is linear in the root and in the sum of the nodes, so each has its part."""
        forest, own = self._forest, self._model.classifier[nodes].astype(np.float64)
        owners, roots = forest.owners, forest.roots[forest.roots >= 0]
        counts = np.bincount(owners, minlength=len(nodes))
        weights = (forest.vectors * own[owners, WIDTH:PAIR]).sum(axis=1) / np.sqrt(counts[owners])
        weights[roots] += (forest.vectors[roots] * own[owners[roots], :WIDTH]).sum(axis=1)
        short = forest.bounds[:, 1] - forest.bounds[:, 0] <= LONGEST_CONTRIBUTION
        spans = self._node_spans()[short]
        found = strongest(owners[short], spans, weights[short], own[:, PAIR], most)
        found.totals[:, 1] += np.bincount(owners[~short], weights[~short], len(nodes))
        return found

    def details(self, nodes: NDArray[np.int64]) -> Additions:
        """Each phrase is classified as if it were the whole text, so the root is the answer."""
        forest, labels = self._forest, self._model.labels
        order = np.argsort(forest.owners, kind="stable")
        owners, places = forest.owners[order], np.empty_like(order)
        places[order] = np.arange(len(order)) - np.searchsorted(owners, owners)
        children = [[] for _ in self._spans] + places[forest.children].tolist()
        shares = calibrate(self._margins(order), np.ones(len(order), np.bool_), self._model.tree)
        found: Additions = [{"tree": []} for _ in nodes]
        for owner, node, (start, end), best, row in zip(
            owners.tolist(),
            order.tolist(),
            self._node_spans()[order].tolist(),
            shares.argmax(axis=1).tolist(),
            shares.astype(np.float64).round(6).tolist(),
            strict=True,
        ):
            found[owner]["tree"].append(
                {
                    "start": start,
                    "end": end,
                    "children": children[node],
                    "label": labels[best],
                    "probabilities": dict(zip(labels, row, strict=True)),
                }
            )
        return found
