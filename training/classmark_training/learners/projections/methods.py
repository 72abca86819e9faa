"""Fits each projection with a library, and restates it as plain arrays for serving."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA, FastICA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize

from classmark.kinds.kernel_machine import EXPONENTIAL, RECTIFIER
from classmark_training.learners.projections.basis import Basis, Dense

Transform = Callable[[Dense], Dense]
_GAMMA = 1.0  # Of the radial kernel, between coordinates of length 1.
_MAX_CENTRES, _TEXTS_PER_CENTRE = 1024, 3
_CCA_SHRINKAGE = 0.005
_FISHER_SHRINKAGE_ROWS = 400
_NETWORK_STEPS = 1500
_EXPECTED = ".*(converge|one sample|small singular|number of unique classes)"


@dataclass(frozen=True)
class Sample:
    """The rows that a projection is fitted on, with the labelled ones first."""

    basis: Basis
    views: Sequence[tuple[str, ...]]
    nodes: NDArray[np.int64]
    seed: int

    @property
    def points(self) -> Dense:
        return self.basis.coordinates

    def two_views(self) -> list[Dense]:
        """The first text column and the others, or else the halves of each text."""
        sides = zip(*map(_sides, self.views), strict=True)
        return np.split(self.basis.place([text for side in sides for text in side]), 2)


def _sides(views: tuple[str, ...]) -> tuple[str, str]:
    if len(views) > 1:
        return views[0], "\n".join(views[1:])
    text = views[0]
    middle = text.find(" ", len(text) // 2)
    middle = len(text) // 2 if middle < 0 else middle
    return text[:middle], text[middle:]


@dataclass(frozen=True)
class Layer:
    """activation(coordinates of length 1 @ weights + bias)"""

    weights: Dense
    bias: Dense
    activation: int


@dataclass(frozen=True)
class Projection:
    """transform(coordinates) = (the coordinates, or the layer's outputs) @ matrix + offset"""

    transform: Transform
    matrix: Dense
    offset: Dense
    layer: Layer | None = None


def _affine(transform: Transform, size: int) -> Projection:
    offset = transform(np.zeros((1, size)))
    return Projection(transform, transform(np.eye(size)) - offset, offset[0])


def _svd(sample: Sample, points: Dense, count: int) -> Transform:
    return lambda given: given[:, :count]


def _pca(sample: Sample, points: Dense, count: int) -> Transform:
    fitted: Transform = PCA(count, svd_solver="covariance_eigh").fit(points).transform
    return fitted


def _ica(sample: Sample, points: Dense, count: int) -> Transform:
    # Whitening would blow up any direction in which the texts do not vary.
    count = max(1, min(count, np.linalg.matrix_rank(points - points.mean(axis=0), tol=1e-4)))
    ica = FastICA(count, whiten_solver="eigh", max_iter=40, tol=1e-2, random_state=sample.seed)
    fitted: Transform = ica.fit(points).transform
    return fitted


def _cca(sample: Sample, points: Dense, count: int, lift: Transform = np.asarray) -> Transform:
    """Fits CCA. A text's coordinates sum both views' projections, weighted by correlation."""
    from cca_zoo.linear import RidgeCCA

    views = list(map(lift, sample.two_views()))
    cca = RidgeCCA(count, shrinkage=_CCA_SHRINKAGE).fit(list(views))
    left, right = cca.transform(list(views))
    strengths = np.abs((left * right).mean(axis=0)) ** 0.5
    return lambda given: strengths * sum(cca.transform([given, given]))


def _fisher(sample: Sample, points: Dense, count: int) -> Transform:
    rows, labels = len(sample.nodes), len(np.unique(sample.nodes))
    if not 1 < labels < rows:
        return _pca(sample, points, count)  # There is no spread between labels, or none within.
    shrinkage = _FISHER_SHRINKAGE_ROWS / (_FISHER_SHRINKAGE_ROWS + rows)
    fisher = LinearDiscriminantAnalysis("eigen", shrinkage, n_components=min(count, labels - 1))
    # A little noise keeps the spread within labels invertible when their texts repeat.
    noise = np.random.default_rng(sample.seed).normal(0, 1e-5, points[:rows].shape)
    fitted: Transform = fisher.fit(points[:rows] + noise, sample.nodes).transform
    return fitted


def nystroem(sample: Sample) -> Projection:
    """The radial kernel, approximated at the centres of clusters, so that no text is stored.

    For |x| = 1, exp(-g |x - c|^2) = exp(2g x.c - g - g |c|^2).
    """
    points = normalize(sample.points)
    count = int(np.clip(len(points) // _TEXTS_PER_CENTRE, 1, _MAX_CENTRES))
    means = MiniBatchKMeans(count, init="random", n_init=1, max_iter=10, random_state=sample.seed)
    sizes = np.bincount(means.fit_predict(points), minlength=count)
    centres = normalize(means.cluster_centers_[sizes >= min(2, sizes.max())])
    fitted = Nystroem(gamma=_GAMMA, n_components=len(centres), random_state=sample.seed)
    # Jitter separates centres that coincide, whose kernel matrix would be singular.
    centres += np.random.default_rng(sample.seed).normal(0, 2e-3, centres.shape)
    centres = fitted.fit(centres).components_
    layer = Layer(2 * _GAMMA * centres.T, -_GAMMA * (1 + (centres**2).sum(axis=1)), EXPONENTIAL)
    return Projection(
        lambda given: fitted.transform(normalize(given)),
        fitted.normalization_.T,
        np.zeros(len(centres)),
        layer,
    )


def _network(sample: Sample, count: int) -> Projection:
    rows = len(sample.nodes)
    passes = int(np.clip(_NETWORK_STEPS * 200 // rows, 1, 100))
    network = MLPClassifier(
        (count,), alpha=0.02, learning_rate_init=3e-3, max_iter=passes, random_state=sample.seed
    ).fit(normalize(sample.points[:rows]).astype(np.float32), sample.nodes)
    layer = Layer(network.coefs_[0], network.intercepts_[0], RECTIFIER)
    return Projection(
        lambda given: np.maximum(normalize(given) @ layer.weights + layer.bias, 0),
        np.eye(count),
        np.zeros(count),
        layer,
    )


Method = Callable[[Sample, Dense, int], Transform]
LINEAR: dict[str, Method] = {"pca": _pca, "svd": _svd, "ica": _ica, "cca": _cca, "fisher": _fisher}


def _in_kernel_space(name: str, sample: Sample, count: int) -> Projection:
    kernel = nystroem(sample)
    lifted = kernel.transform(sample.points)
    method = partial(_cca, lift=kernel.transform) if name == "kernel-cca" else _pca
    after = _affine(method(sample, lifted, min(count, *lifted.shape)), lifted.shape[1])
    return replace(
        kernel,
        transform=lambda given: after.transform(kernel.transform(given)),
        matrix=kernel.matrix @ after.matrix,
        offset=after.offset,
    )


def project(name: str, sample: Sample, count: int) -> Projection:
    points = sample.points
    # Early stopping and labels with one row are expected. The filter is global because folds run on
    # threads, and `catch_warnings` is not thread-safe.
    warnings.filterwarnings("ignore", _EXPECTED, module="sklearn")
    if points.std(axis=0).max() < 1e-4:  # The texts are all alike.
        name = "svd" if name in LINEAR else "hidden"
    if name == "hidden":
        return _network(sample, count)
    if name not in LINEAR:
        return _in_kernel_space(name, sample, count)
    return _affine(LINEAR[name](sample, points, min(count, *points.shape)), points.shape[1])
