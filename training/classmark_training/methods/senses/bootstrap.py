"""Learns a decision list of word senses from cue words and unlabelled texts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.preprocessing import normalize

from classmark.errors import InputError
from classmark.kernels.tallies import all_known
from classmark.kinds.base import Scores
from classmark.kinds.decision_list import MARGIN, senses_of
from classmark.kinds.decision_list.collocations import FROM, TO, WINDOW
from classmark.labels import LabelSet
from classmark_training.data.rows import Row
from classmark_training.features.corpus import featurise
from classmark_training.features.near_duplicates import held_out_folds
from classmark_training.learners.decision_list import rules
from classmark_training.learners.decision_list.contexts import Contexts, forms_of
from classmark_training.methods.senses.teacher import Shares, Teacher, one_hot
from classmark_training.metrics.calibration import fit_calibration
from classmark_training.options import TrainOptions
from classmark_training.teachers.embedding import NO_ENCODER, Embedder

log = logging.getLogger(__name__)

MAX_USES = 30_000  # More are sampled, which bounds time and memory.
_FEW_ITEMS = 12  # With more feedback items than this, their rare words are not stored as rules.
_LEANING = 0.75  # How far a word's vector tilts its smoothing, for each standard deviation.
_LEANING_WEIGHT = 2  # Multiplies the smoothing when word vectors inform it.


class SenseOptions(TrainOptions, frozen=True):
    learner: str = "senses"
    cues: tuple[tuple[str, str], ...]  # Each is a sense and a word.
    document_column: str | None = None


def answered(contexts: Contexts, answers: Sequence[str], labels: LabelSet) -> NDArray[np.int64]:
    """Returns each use's sense or -1, given a stored answer or a blank for each text."""
    senses = [dict(enumerate(senses_of(answer, labels.index))) for answer in answers]
    cells = zip(contexts.owners.tolist(), contexts.turns.tolist(), strict=True)
    nodes = [labels.index.get(senses[text].get(turn) or "", -1) for text, turn in cells]
    return np.array(nodes, np.int64)


@dataclass(frozen=True)
class Bootstrap:
    rows: Sequence[Row]
    labels: LabelSet
    options: SenseOptions
    embedder: Embedder

    @cached_property
    def _rows(self) -> list[Row]:
        """One row for each distinct text. Labelled feedback replaces any earlier row."""
        kept: dict[str, Row] = {}
        for row in self.rows:
            first = kept.setdefault(row.text, row)
            if row.origin == "feedback" and row.path:
                kept[row.text] = replace(row, document=first.document)
        return list(kept.values())

    @cached_property
    def _found(self) -> tuple[Contexts, NDArray[np.int64]]:
        every = Contexts.find([row.text for row in self._rows], self.options.words).present()
        answers = [
            row.path[0] if row.origin == "feedback" and row.path else "" for row in self._rows
        ]
        given = answered(every, answers, self.labels)
        draws = np.random.default_rng(self.options.seed).random(len(every)) - (given >= 0)
        # A rare cue's uses must survive the sampling.
        cued = self._cued(every)
        draws -= (cued * (MAX_USES / 100 / cued.sum(axis=0).clip(1))).max(axis=1).clip(max=1)
        kept = np.sort(np.argsort(draws)[:MAX_USES])
        return every.take(kept), given[kept]

    @property
    def contexts(self) -> Contexts:
        return self._found[0]

    def _cued(self, contexts: Contexts) -> NDArray[np.bool_]:
        """Uses x cues: whether the cue is among the use's own words."""
        uses, keys = contexts.around(WINDOW)
        found = np.zeros((len(contexts), len(self.options.cues)), np.bool_)
        for column, (_, cue) in enumerate(self.options.cues):
            found[uses[np.isin(keys, forms_of([cue]))], column] = True
        return found

    @cached_property
    def seeds(self) -> Shares:
        """Uses x senses: 1 where a use has the cues of that sense and of no other."""
        cued, word = self._cued(self.contexts), self.contexts.word
        for (_, cue), found in zip(self.options.cues, cued.sum(axis=0), strict=True):
            if not found:
                raise InputError(
                    f"The cue {cue!r} never occurs within {WINDOW} words of {word!r}. "
                    "Choose a word that does."
                )
        nodes = np.array([self.labels.index[sense] for sense, _ in self.options.cues])
        seeds = np.sign(cued @ one_hot(nodes, len(self.labels)))
        seeds[seeds.sum(axis=1) > 1] = 0
        for node in nodes[seeds.sum(axis=0)[nodes] == 0]:
            raise InputError(
                f"The cues of {self.labels.ids[node]!r} only occur beside another sense's cues. "
                "Give it a cue of its own."
            )
        return np.asarray(seeds)

    @cached_property
    def _teacher(self) -> Teacher:
        rows = [self._rows[text] for text in self.contexts.owners.tolist()]
        vectors = None
        if self.embedder.spec != NO_ENCODER:
            passages = self.contexts.passages()
            erasable = {
                p for p, row in zip(passages, rows, strict=True) if row.origin == "feedback"
            }
            vectors = self.embedder.embed(passages, erasable)
            vectors = normalize(vectors - vectors.mean(axis=0))
        numbers: dict[str | int, int] = {}
        documents = [
            numbers.setdefault(r.document or at, len(numbers)) for at, r in enumerate(rows)
        ]
        return Teacher(self.contexts, vectors, np.array(documents), self.options.seed)

    @cached_property
    def nodes(self) -> NDArray[np.int64]:
        """The sense of each use that the list learns from, or -1."""
        given, size = self._found[1], len(self.labels)
        seeds = np.where(given[:, None] >= 0, one_hot(given, size), self.seeds)
        log.info("Spreading %s seeds over %s uses", f"{seeds.sum():,.0f}", f"{len(seeds):,}")
        return np.where(given >= 0, given, self._teacher.teach(seeds))

    def _leanings(self, columns: NDArray[np.int64]) -> Shares:
        """Returns each rule's prior over senses from its word's embedding, to help rare words."""
        size = len(self.labels)
        vectors = self._teacher.vectors
        rows = self.contexts.collocations.rows[columns]
        scores = np.zeros((len(columns), size))
        short = np.flatnonzero(rows[:, TO] - rows[:, FROM] < 2)
        if vectors is not None and len(short):
            use_first = np.isin(self.contexts.tokens.keys[rows[short, FROM]], self.contexts.forms)
            places = np.where(use_first, rows[short, TO], rows[short, FROM])
            words = self.contexts.tokens.spellings(self.contexts.texts, places)
            erasable = any(row.origin == "feedback" for row in self._rows)
            own = self.embedder.embed(words, set(words) if erasable else set())
            centres = normalize(one_hot(self.nodes, size).T @ vectors)
            cosines = (own - own.mean(axis=0)) @ (centres - centres.mean(axis=0)).T
            scores[short] = _LEANING * cosines / max(cosines.std(), 1e-6)
        return np.asarray(softmax(scores, axis=1) * (1 if vectors is None else _LEANING_WEIGHT))

    def arrays(self) -> dict[str, NDArray[Any]]:
        contexts, given = self._found
        nodes, labels = self.nodes, self.labels
        found = contexts.collocations
        told = np.flatnonzero(given >= 0)
        weights = np.where(given >= 0, rules.FEEDBACK_WEIGHT, nodes >= 0)
        evidence = rules.Evidence(contexts, nodes.clip(0), weights, len(labels))
        exempt = np.isin(found.keys, forms_of([cue for _, cue in self.options.cues]))
        if len(told) <= _FEW_ITEMS:
            exempt |= found.matrix[told].sum(axis=0) > 0
        groups = featurise(contexts.texts).groups[contexts.owners]
        columns = rules.candidates(contexts, groups, exempt, len(labels))
        leanings = self._leanings(columns)
        ratios = rules.estimate(evidence, columns, leanings)
        arrays = rules.export(contexts, columns, ratios, labels)
        # Calibrate by cross-validation, taking the teacher's senses as the truth.
        margins = np.zeros((len(nodes), len(labels)), np.float32)
        for held in held_out_folds(groups):
            rest = replace(evidence, weights=weights * ~np.isin(np.arange(len(nodes)), held))
            ratios = rules.estimate(rest, columns, leanings)
            fold = {**arrays, "keys": found.keys[columns], "ratios": ratios}
            margins[held] = MARGIN * ratios[rules.decide(fold, labels, contexts.take(held))]
        known = np.flatnonzero((nodes >= 0) & margins.any(axis=1))
        held_out = Scores(margins[known], all_known(np.ones(len(known))))
        arrays["calibration"] = fit_calibration(held_out, nodes[known], labels)
        return rules.pin(arrays, labels, contexts.take(told), given[told])
