"""Cross-validation over near-duplicate groups. Teacher and student are refitted in every fold."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from classmark.encoder import open_encoder
from classmark.kernels.tallies import all_known
from classmark.kinds import kind_class
from classmark.kinds.accurate import Accurate
from classmark.kinds.base import Scores
from classmark.system.cluster import LOCAL, Cluster
from classmark.tasks import TASKS
from classmark_training.data.dataset import Dataset
from classmark_training.data.rows import Row
from classmark_training.features.breadth import Breadth, background, measure_breadth
from classmark_training.features.corpus import featurise
from classmark_training.features.near_duplicates import held_out_folds
from classmark_training.learners.dispatch import fit, kind_of, learner_of
from classmark_training.learners.examples import Examples, Tuning
from classmark_training.numerics.parallel import in_parallel
from classmark_training.options import TrainOptions
from classmark_training.tasks import trainer_for
from classmark_training.tasks.base import Trainer
from classmark_training.teachers.base import Lesson
from classmark_training.teachers.distillation import SUPERVISED, examples_for, lesson_for
from classmark_training.teachers.embedding import Embedder
from classmark_training.teachers.views import Views

# Folds are run until they have held out this many rows: to compare recipes, and to report scores.
ROWS_TO_TUNE, ROWS_TO_SCORE = 6000, 50_000


@dataclass(frozen=True)
class Recipe:
    """The method and tuning that cross-validation chose."""

    method: str = SUPERVISED
    tuning: Tuning = Tuning()  # noqa: RUF009

    def recorded(self) -> dict[str, Any]:
        settings = {name: x for name, x in asdict(self.tuning).items() if name != "rough"}
        return {"method": self.method, **settings}

    @classmethod
    def restore(cls, chosen: Mapping[str, Any]) -> Self:
        """Settings that were chosen without word vectors do not get them."""
        given = {f.name: chosen[f.name] for f in fields(Tuning) if f.name in chosen}
        return cls(chosen.get("method", SUPERVISED), Tuning(**{"vectors": 0.0, **given}))


@dataclass(frozen=True)
class HeldOut:
    """Scores, before calibration, of labelled rows by models that never saw them."""

    rows: NDArray[np.int64]
    margins: Scores
    strays: Sequence[Row] = ()  # Those of the random sample, which have margins of their own.
    stray_margins: Scores | None = None

    def among(self, rows: NDArray[np.int64]) -> "HeldOut":
        kept = np.flatnonzero(np.isin(self.rows, rows))
        return HeldOut(self.rows[kept], self.margins.take(kept))


@dataclass(frozen=True)
class CrossValidation:
    given: Dataset
    options: TrainOptions
    embedder: Embedder | None = None
    cluster: Cluster = LOCAL
    _examples: dict[tuple[str, int, bool], Examples] = field(default_factory=dict)
    _margins: dict[tuple[Recipe, int, bool], Scores] = field(default_factory=dict)

    @cached_property
    def dataset(self) -> Dataset:
        """The given one, with rows for the labels' names if the learner is the linear one."""
        return self.given if learner_of(self.options) else self.given.with_names()

    @cached_property
    def _embedder(self) -> Embedder:
        return self.embedder or Embedder(self.options.encoder, self.cluster)

    def of(self, dataset: Dataset) -> Self:
        """Returns a copy for another dataset."""
        return replace(self, given=dataset, _examples={}, _margins={})

    @property
    def trainer(self) -> Trainer:
        return trainer_for(self.options.task)

    @property
    def encoder(self) -> str | None:
        """The encoder as a manifest pins it, if it has been used."""
        return self._embedder.encoder.spec if self._embedder.encoder else None

    @cached_property
    def views(self) -> Views:
        return self._embedder.views(self.dataset)

    @cached_property
    def folds(self) -> list[NDArray[np.int64]]:
        trusted = self.dataset.trusted
        return [trusted[held] for held in held_out_folds(self.dataset.corpus.groups[trusted])]

    @cached_property
    def breadth(self) -> Breadth:
        if learner_of(self.options):
            return Breadth()
        dataset, rows = self.dataset, self.dataset.trusted
        classes = dataset.labels.path_table[dataset.nodes[rows], 0]
        texts = [row.text for row in dataset.at(rows)]
        return measure_breadth(texts, classes, self.views.word_vectors)

    @cached_property
    def _out_of_scope(self) -> dict[str, Any]:
        """The fields of `Examples` that say what is out of scope."""
        corpus, strays = self.dataset.corpus, self.dataset.strays
        rows = len(corpus.texts) + np.arange(len(strays))
        if strays:
            corpus = corpus.plus(featurise([row.text for row in strays]))
        first = len(corpus.texts)
        table = self.views.word_vectors
        if table and self.breadth.one_domain:
            corpus = corpus.plus(background(table))
        return {
            "corpus": corpus,
            "strays": rows,
            "exempt_strays": rows[[row.correction for row in strays]],
            "background": np.arange(first, len(corpus.texts)),
            "open_domain": bool(table) and not self.breadth.one_domain,
        }

    @cached_property
    def _embeddings(self) -> NDArray[np.float32]:
        """Those of the dataset's texts, then of its strays."""
        found, strays = self.views.embeddings, [row.text for row in self.dataset.strays]
        assert found is not None
        return np.vstack([found, self._embedder.embed(strays, set(strays))]) if strays else found

    def hidden_with(self, held_out: NDArray[np.int64]) -> NDArray[np.int64]:
        """Returns the rows that training must not see when these are held out."""
        return held_out

    def examples(self, method: str, held_out: NDArray[np.int64], pooled: bool = False) -> Examples:
        """If `pooled`, the held-out texts are in the pool, without their labels."""
        unseen = self.dataset.corpus.groups[self.hidden_with(held_out)]
        lesson = lesson_for(self.dataset, self.views, unseen, self.options.seed)
        if len(held_out) and TASKS[self.options.task].one_label:
            lesson = self._without_lone_names(lesson)
        if pooled:
            lesson = replace(lesson, unlabelled=np.concatenate([lesson.unlabelled, held_out]))
        embeddings = self._embeddings if self.options.tier == "accurate" else None
        problem = self.trainer.problem(self.dataset.at(lesson.labelled), lesson.labels)
        examples = examples_for(method, self.dataset, lesson)
        examples = replace(examples, embeddings=embeddings, problem=problem)
        if learner_of(self.options):
            return examples
        return replace(examples, word_vectors=self.views.word_vectors, **self._out_of_scope)

    def _without_lone_names(self, lesson: Lesson) -> Lesson:
        """Drops the name of a label whose rows are all held out.

        Such a row stands for the texts whose label no row has, of which not even a name is known.
        """
        is_name = lesson.labelled >= len(self.given.labelled)
        kept = ~is_name | np.isin(lesson.nodes, lesson.labels.path_table[lesson.nodes[~is_name]])
        rows, nodes, weights = lesson.labelled[kept], lesson.nodes[kept], lesson.weights[kept]
        return replace(lesson, labelled=rows, nodes=nodes, weights=weights)

    def run(self, recipe: Recipe, enough: int = ROWS_TO_SCORE, pooled: bool = False) -> HeldOut:
        if not self.folds:
            nothing = np.empty((0, len(self.dataset.labels)), np.float32)
            return HeldOut(np.empty(0, np.int64), Scores(nothing, all_known([])))
        if learner := learner_of(self.options):
            enough = min(enough, learner.rows_to_score)
        sizes = np.cumsum([len(fold) for fold in self.folds])
        numbers = range(min(len(self.folds), int(np.searchsorted(sizes, enough)) + 1))
        keys = [(recipe, number, pooled) for number in numbers]
        if missing := [key for key in keys if key not in self._margins]:
            in_parallel(lambda key: self._score_fold(*key), missing, self.cluster.threads)
        rows = np.concatenate([self._held_in(number) for number in numbers])
        margins = Scores.joined(self._margins[key] for key in keys)
        labelled = rows < len(self.dataset.labelled)
        held = HeldOut(rows[labelled], margins.take(np.flatnonzero(labelled)))
        if labelled.all():
            return held
        strays = [self.dataset.strays[row] for row in rows[~labelled] - len(self.dataset.texts)]
        return replace(held, strays=strays, stray_margins=margins.take(np.flatnonzero(~labelled)))

    def _held_in(self, number: int) -> NDArray[np.int64]:
        """Returns a fold's labelled rows, then its share of the sample's strays."""
        dataset, held = self.dataset, self.folds[number]
        if not dataset.strays:
            return held
        rows, groups = self._out_of_scope["strays"], self._out_of_scope["corpus"].groups
        sampled = np.array([row.origin == dataset.sample_origin for row in dataset.strays])
        return np.concatenate([held, rows[sampled & (groups[rows] % len(self.folds) == number)]])

    def soft_accuracy(self, recipe: Recipe, enough: int = ROWS_TO_SCORE) -> NDArray[np.float64]:
        held = self.run(recipe, enough)
        return self.trainer.soft_accuracy(
            held.margins, self.dataset.at(held.rows), self.dataset.labels
        )

    def _score_fold(self, recipe: Recipe, number: int, pooled: bool) -> None:
        held, key = self._held_in(number), (recipe.method, number, pooled)
        if key not in self._examples:
            examples = self.examples(recipe.method, self.folds[number], pooled)
            examples = replace(examples, strays=np.setdiff1d(examples.strays, held), closed=True)
            self._examples[key] = self.cluster.share(examples)
        fold = self._examples[key], held, recipe.tuning, self.options, self.encoder
        self._margins[recipe, number, pooled] = self.cluster.call(_fit_and_score, *fold)


def _fit_and_score(
    examples: Examples,
    held: NDArray[np.int64],
    tuning: Tuning,
    options: TrainOptions,
    encoder: str | None,
) -> Scores:
    """Scores come from the exported arrays and the serving kernel, not from the fit."""
    arrays = fit(examples, tuning, options)
    vectors = examples.embeddings
    texts = [examples.corpus.texts[row] for row in held.tolist()]
    if vectors is None:
        found: Scores = kind_class(kind_of(options))(arrays, examples.labels).margins(texts)
        return found
    opened = open_encoder(encoder) if encoder else None
    known = dict(zip(texts, vectors[held], strict=True))

    def embed(some: Sequence[str], _: int | None) -> NDArray[np.float32]:
        return np.array([known[text] for text in some])

    return Accurate(arrays, examples.labels, embed, opened).margins(texts)
