"""The Spectral Graph Transducer as a teacher, on the summed graphs of every view."""

import numpy as np
from numpy.typing import NDArray

from classmark_training.numerics.neighbours import Matrix
from classmark_training.numerics.sgt import Spectra, spectra, transduce
from classmark_training.teachers.base import Lesson


def sgt(lesson: Lesson) -> NDArray[np.float32]:
    views = lesson.views
    targets = lesson.targets()

    def make() -> Spectra:
        matrices: list[Matrix] = [*views.columns]
        if views.embeddings is not None:
            matrices.append(views.embeddings)
        return spectra(matrices, targets.shape[1], seed=lesson.seed)

    found = views.shared(("sgt", lesson.seed), make)
    shares = transduce(found, lesson.labelled, targets, lesson.weights)
    return shares[lesson.unlabelled].astype(np.float32)
