"""A decision list: of the rules that match, the strongest alone decides.

score for a label = that rule's log-likelihood ratio of the label against the others
"""

from collections.abc import Container, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from classmark.artifacts.artifact import Arrays, checked, featuriser_of
from classmark.errors import ArtifactError, InputError
from classmark.kernels.tallies import EVIDENCE, MILLION, SEEN, WORDS, all_known
from classmark.kernels.tree import calibrate
from classmark.kinds.base import Additions, Attributions, Columns, Reading, Scores, tree_of
from classmark.kinds.decision_list.collocations import FROM, PLACE, TEXT, TO, find_contexts, fire
from classmark.kinds.reader import Reader, strongest
from classmark.kinds.tokens import Index, tokenise
from classmark.label_sets import parse_json
from classmark.labels import LabelSet

# Before calibration is fitted, this makes a rule's probability of two labels its own estimate.
MARGIN = np.float32(1 / (2 * np.e))
MAX_USES = 10_000  # That a text's reply lists. Each takes about a kilobyte to make.


def senses_of(answer: str, known: Container[str]) -> list[str | None]:
    """Returns the sense of each use in a stored answer. A plain label is the first use's."""
    listed = None if answer in known else parse_json(answer, list)
    if listed is not None and all(isinstance(sense, str | None) for sense in listed):
        return listed
    return [answer]


class DecisionList(Reader):
    """The rules are in order of strength. The last is the default, and has no key."""

    def __init__(self, arrays: Arrays, labels: LabelSet) -> None:
        self.labels = labels
        self.forms = checked(arrays, "forms", np.uint64, None)
        keys = checked(arrays, "keys", np.uint64, None)
        self.index = Index(keys)
        self.featuriser = featuriser_of(arrays)
        self.ratios = checked(arrays, "ratios", np.float32, len(keys) + 1, len(labels))
        self.uses = checked(arrays, "uses", np.int32, len(keys) + 1)
        self.strengths = self.ratios[:-1].max(axis=1)
        wording = checked(arrays, "wording", np.uint8, None).tobytes().decode(errors="replace")
        self.word, *self.wording = wording.split("\n")
        if len(self.wording) != len(self.ratios):
            raise ArtifactError("wording.npy is damaged: it does not fit the rules.")
        self.tree = tree_of(arrays, labels)

    def read(self, texts: Sequence[str]) -> "Decisions":
        return Decisions(self, texts)

    def fire(self, contexts: NDArray[np.int64], keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        """For each context, its strongest rule or -1, and that rule's first and last tokens."""
        rules = self.index.places, self.index.keys, self.strengths
        return np.asarray(fire(contexts, keys, self.forms, *rules, self.featuriser > 1))

    def margins(self, texts: Sequence[str]) -> Scores:
        reading = self.read(texts)
        return Scores(MARGIN * self.ratios[reading.rules[reading.firsts]], reading.scores.tallies)

    def spell(self, text: str, answer: Any) -> str:
        if not self.word:
            return str(answer)
        senses = senses_of(answer, self.labels.index) if isinstance(answer, str) else list(answer)
        count = len(self.read([text]).contexts)
        if not count:
            raise InputError(f"The text does not have the word {self.word!r}, so it has no sense.")
        if senses != [answer] and len(senses) != count:
            raise InputError(
                f"The text has {count} uses of {self.word!r}, and the answer has {len(senses)}. "
                "Give a sense or null for each, in order."
            )
        if not any(senses):
            raise InputError("Give the sense of at least one use.")
        return orjson.dumps(senses).decode() if any(senses[1:]) else str(senses[0])

    def table(self) -> Columns:
        """The whole list, strongest rule first."""
        size = len(self.ratios) - (not self.word)  # Without a word, the default never answers.
        return {
            "rank": list(range(1, size + 1)),
            "rule": self.wording[:size],
            "label": [self.labels.ids[node] for node in self.ratios[:size].argmax(axis=1).tolist()],
            "log_ratio": self.ratios[:size].max(axis=1).astype(float).round(4).tolist(),
            "uses": self.uses[:size].tolist(),
        }


class Decisions(Reading):
    """Each context's rule. One more context, at -1, stands for a text that has none."""

    def __init__(self, kind: DecisionList, texts: Sequence[str]) -> None:
        self._kind = kind
        self._tokens = tokenise(texts, kind.featuriser)
        keys = self._tokens.keys
        found = find_contexts(texts, self._tokens, kind.forms, MAX_USES + 1)
        over = np.arange(len(found)) - np.searchsorted(found[:, TEXT], found[:, TEXT]) == MAX_USES
        self.contexts = found[~over]
        self._cut = np.zeros(len(texts), np.bool_)
        self._cut[found[over, TEXT]] = True
        self._fired = kind.fire(self.contexts, keys)
        self.rules = np.append(self._fired[:, 0], -1)
        self._bounds = np.searchsorted(self.contexts[:, TEXT], np.arange(len(texts) + 1))
        self.firsts = np.where(self._bounds[1:] > self._bounds[:-1], self._bounds[:-1], -1)
        answered = np.full(len(self.rules), True) if kind.word else self.rules >= 0
        answered[-1] = False
        ratios = kind.ratios[self.rules]
        self.nodes = ratios.argmax(axis=1)
        self.probabilities = calibrate(MARGIN * ratios, all_known(answered), kind.tree)
        tallies = self._tokens.tallies(kind.index.word_rows(keys, kind.featuriser) >= 0)
        tallies[:, EVIDENCE] = answered[self.firsts] & (tallies[:, WORDS] > 0)
        tallies[:, SEEN] = MILLION  # A rule needs no other word.
        self.scores = Scores(self.probabilities[self.firsts], tallies)

    def _by_text(self, values: list[Any]) -> list[list[Any]]:
        bounds = self._bounds.tolist()
        return [values[bounds[text] : bounds[text + 1]] for text in range(len(self.firsts))]

    def _spans(self, contexts: NDArray[np.int64]) -> NDArray[np.int64]:
        """What the rules of these contexts matched."""
        fired, spans = self._fired[contexts], self._tokens.spans
        return np.column_stack((spans[fired[:, FROM], 0], spans[fired[:, TO], 1]))

    @cached_property
    def _senses(self) -> list[str]:
        return [self._kind.labels.ids[node] for node in self.nodes[:-1].tolist()]

    def extras(self) -> Additions | None:
        if not self._kind.word:
            return None
        spans = self._tokens.spans[self.contexts[:, PLACE]].tolist()
        shares = self.probabilities[:-1].max(axis=1).astype(float).round(6).tolist()
        uses = [
            {"start": start, "end": end, "label": sense, "probability": share}
            for (start, end), sense, share in zip(spans, self._senses, shares, strict=True)
        ]
        extras: Additions = [{"uses": own} for own in self._by_text(uses)]
        for text in np.flatnonzero(self.rules[self.firsts] < 0).tolist():
            extras[text]["review"] = True
            if self.firsts[text] < 0 and self.scores.tallies[text, 0]:
                extras[text]["reason"] = f"The text does not have the word {self._kind.word!r}."
        for text in np.flatnonzero(self._cut).tolist():
            extras[text] |= {"review": True, "reason": f"Only {MAX_USES:,} uses were labelled."}
        return extras

    def columns(self, usual: Columns) -> Columns:
        if not self._kind.word:
            return usual
        doubtful = self._cut | (self.rules[self.firsts] < 0)
        return usual | {
            "review": (np.array(usual["review"], bool) | doubtful).tolist(),
            "predicted_uses": [
                orjson.dumps(own).decode() if own else None for own in self._by_text(self._senses)
            ],
        }

    def attribute(self, nodes: NDArray[np.int64], most: int) -> Attributions:
        rules = self.rules[self.firsts]
        scores = self._kind.ratios[rules, nodes]
        owners = np.flatnonzero(rules >= 0)
        spans = self._spans(self.firsts[owners])
        biases = np.where(rules < 0, scores, 0)
        return strongest(owners, spans, scores[owners], biases, most)

    def details(self, nodes: NDArray[np.int64]) -> Additions:
        kind, rules = self._kind, self.rules[:-1]
        spans = np.full((len(rules), 2), None)
        spans[rules >= 0] = self._spans(np.flatnonzero(rules >= 0))
        ratios = kind.ratios[rules, self.nodes[:-1]].astype(float).round(6).tolist()
        cells = zip(rules.tolist(), self._senses, ratios, spans.tolist(), strict=True)
        described = [
            {
                "rule": kind.wording[rule],
                "rank": rule % len(kind.ratios) + 1,
                "label": sense,
                "log_ratio": ratio,
                "start": start,
                "end": end,
            }
            for rule, sense, ratio, (start, end) in cells
        ]
        return [
            {"rule": own[0] if own else None} | ({"uses": own} if kind.word else {})
            for own in self._by_text(described)
        ]

    def agrees(self, answers: Sequence[str]) -> NDArray[np.bool_] | None:
        if not self._kind.word:
            return None
        wanted = (senses_of(answer, self._kind.labels.index) for answer in answers)
        return np.array(
            [
                len(given) <= len(own)
                and all(a in (None, b) for a, b in zip(given, own, strict=False))
                for given, own in zip(wanted, self._by_text(self._senses), strict=True)
            ],
            np.bool_,
        )
