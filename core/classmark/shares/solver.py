"""Solves `mean vote = sum of share x the label's mean vote` for the shares, with intervals."""

import numpy as np

from classmark.shares.moments import PRIOR_ROWS, Floats, Moments

Z = 1.96
# The prior: a Dirichlet term that keeps shares off zero, and a wide normal around the raw shares.
_BARRIER, _WIDTH = 0.25, 0.3
# Caps the Dirichlet's total pseudo-count at this fraction of the texts, for small sets' sake.
_MAX_PULL = 0.01
# The relative error of a correction that more rows cannot remove: the rows that measured it were
# scored by cross-validation models, trained on a fifth less data.
_CORRECTION_ERROR = 0.15
# The assumed fraction of score drift that is systematic, and so shifts a share. The rest cancels.
_SYSTEMATIC_DRIFT = 0.5


def on_simplex(gram: Floats, target: Floats, barrier: float) -> Floats:
    """Minimises x'Gx / 2 - t'x - barrier * sum(log x), where x sums to 1.

    By primal-dual Newton steps. As the barrier nears 0, this is constrained least squares.
    """
    size = len(target)
    shares, ones = np.full(size, 1 / size), np.ones(size)
    duals = np.full(size, np.abs(gram @ shares - target).max() + barrier * size)
    for _ in range(100):
        aim = max(barrier, 0.1 * shares @ duals / size)
        slope = target - gram @ shares + aim / shares
        free, level = np.linalg.solve(gram + np.diag(duals / shares), np.c_[slope, ones]).T
        step = free - level * free.sum() / level.sum()
        dual_step = (aim - duals * step) / shares - duals
        length = 1 / max(1, 1.01 * (-step / shares).max(), 1.01 * (-dual_step / duals).max())
        shares, duals = shares + length * step, duals + length * dual_step
        if aim == barrier and np.abs(step).max() < 1e-8:
            break
    return np.asarray(shares / shares.sum())


def _covariance(moments: Moments, weights: Floats) -> Floats:
    """Returns the weighted sum of the labels' covariance matrices.

    Storing them would take labels^3 numbers. So each is approximated by the part correlated with
    the true label's vote, plus residuals that are independent except that they sum to zero.
    """
    along = moments.covariances / np.sqrt(moments.variances.diagonal() + 1e-9)[:, None]
    rest = np.maximum(moments.variances - along**2, 1e-12)
    rest /= np.maximum(1 - rest / rest.sum(axis=1, keepdims=True), 0.5)
    summed = (rest.T * (weights / rest.sum(axis=1))) @ rest
    return np.asarray((along.T * weights) @ along + np.diag(weights @ rest) - summed)


def adjust(
    moments: Moments, voted: Floats, counted: Floats, texts: int, repeats: Floats, moved: float = 0
) -> tuple[Floats, Floats, Floats]:
    """Estimates the shares of `texts` texts with the mean vote `voted`, and their 95% limits.

    `counted` holds the uncorrected shares, and `repeats` how often a label's average text occurs.
    `moved` is the typical change in log odds since the moments were measured.
    """
    size = len(voted)
    if size == 1:
        return np.ones(1), np.ones(1), np.ones(1)
    moments = Moments(*(array.astype(np.float64) for array in moments))
    means = moments.means / moments.means.sum(axis=1, keepdims=True)

    barrier = min(_BARRIER, _MAX_PULL * texts / size)

    def weights(shares: Floats) -> Floats:
        """Weights each label's covariance by the sampling noise of the texts and of its moments."""
        of_texts = (shares * repeats + (barrier + 1e-3) / texts) / texts
        return of_texts + shares**2 / (moments.rows + PRIOR_ROWS)

    shares = counted
    prior = 1 / (_WIDTH * (np.sqrt(counted) + size**-0.5)) ** 2
    for _ in range(2):
        noise = _covariance(moments, weights(shares))
        # Votes sum to 1, so the noise is singular without a ridge.
        ridged = noise + np.diag(0.01 * noise.diagonal() + 1e-14)
        weighted = np.linalg.solve(ridged, means.T).T
        gram = weighted @ means.T + np.diag(prior)
        shares = on_simplex(gram, weighted @ voted + prior * counted, barrier)

    inverse = np.linalg.inv(gram)
    inverse -= np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()
    variances = np.maximum(inverse.diagonal(), 0) + (_CORRECTION_ERROR * (shares - counted)) ** 2
    # With two labels, drift shifts each in full. With more, it is divided among them.
    variances += (_SYSTEMATIC_DRIFT * moved * shares * (1 - shares)) ** 2 * 2 / size
    # A label's noise grows with its share, so evaluate it at the upper limit, as Wilson's does.
    own = moments.variances.diagonal() * (inverse * weighted.T).sum(axis=1) ** 2
    high = shares
    for _ in range(8):
        grown = own * (weights(high) - weights(shares))
        high = np.minimum(shares + Z * np.sqrt(variances + grown), 1)
    return shares, np.maximum(shares - Z * np.sqrt(variances), 0), high
