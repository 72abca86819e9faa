"""Solves `mean vote = sum of share x the label's mean vote` for the shares, with intervals."""

import numpy as np

from classmark.shares.moments import PRIOR_ROWS, Floats, Moments

Z = 1.96
# The prior: a Dirichlet's pull away from zero, and a wide normal around the plain shares.
_BARRIER, _WIDTH = 0.25, 0.3
# All labels' pulls together weigh no more than this part of the texts, or small sets would blur.
_MAX_PULL = 0.01
# The part of a correction that may be wrong however many rows measured it: those rows were
# scored by models that had a fifth less to learn from.
_DOUBT = 0.15
# Texts move both ways. About this part of a typical move is common to them, and shifts a share.
_SHARED_MOVE = 0.5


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


def _spread(moments: Moments, weights: Floats) -> Floats:
    """The weighted sum of the labels' covariance matrices.

    Whole matrices would take labels^3 numbers. Each is rebuilt from what goes with the vote for
    the true label, and a rest that is independent but for summing to zero.
    """
    along = moments.covariances / np.sqrt(moments.variances.diagonal() + 1e-9)[:, None]
    rest = np.maximum(moments.variances - along**2, 1e-12)
    rest /= np.maximum(1 - rest / rest.sum(axis=1, keepdims=True), 0.5)
    summed = (rest.T * (weights / rest.sum(axis=1))) @ rest
    return np.asarray((along.T * weights) @ along + np.diag(weights @ rest) - summed)


def adjust(
    moments: Moments, voted: Floats, counted: Floats, texts: int, repeats: Floats, moved: float = 0
) -> tuple[Floats, Floats, Floats]:
    """The shares among `texts` texts whose mean vote is `voted`, and their 95% limits.

    `counted` are the plain shares. `repeats` is how often a label's average text occurs.
    `moved` is the typical change in log odds since the moments were measured.
    """
    size = len(voted)
    if size == 1:
        return np.ones(1), np.ones(1), np.ones(1)
    moments = Moments(*(array.astype(np.float64) for array in moments))
    means = moments.means / moments.means.sum(axis=1, keepdims=True)

    barrier = min(_BARRIER, _MAX_PULL * texts / size)

    def weights(shares: Floats) -> Floats:
        """The noise of these texts' votes, plus that of the rows that measured the means."""
        return (shares * repeats + (barrier + 1e-3) / texts) / texts + shares**2 / (
            moments.rows + PRIOR_ROWS
        )

    shares = counted
    prior = 1 / (_WIDTH * (np.sqrt(counted) + size**-0.5)) ** 2
    for _ in range(2):
        noise = _spread(moments, weights(shares))
        # Votes sum to 1, so the noise is singular without a ridge.
        ridged = noise + np.diag(0.01 * noise.diagonal() + 1e-14)
        weighted = np.linalg.solve(ridged, means.T).T
        gram = weighted @ means.T + np.diag(prior)
        shares = on_simplex(gram, weighted @ voted + prior * counted, barrier)

    inverse = np.linalg.inv(gram)
    inverse -= np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()
    variances = np.maximum(inverse.diagonal(), 0) + (_DOUBT * (shares - counted)) ** 2
    # Two labels each take the whole move. More labels divide it among them.
    variances += (_SHARED_MOVE * moved * shares * (1 - shares)) ** 2 * 2 / size
    # A label's own noise grows with its share. As in Wilson's interval, take it at the limit.
    own = moments.variances.diagonal() * (inverse * weighted.T).sum(axis=1) ** 2
    high = shares
    for _ in range(8):
        grown = own * (weights(high) - weights(shares))
        high = np.minimum(shares + Z * np.sqrt(variances + grown), 1)
    return shares, np.maximum(shares - Z * np.sqrt(variances), 0), high
