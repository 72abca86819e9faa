"""How far a version's scores have moved since its promise and share corrections were measured.

A version that cannot measure them again keeps the old ones, and stores an array named `drift`. On
loading, the drift makes them more conservative.
"""

import numpy as np

from classmark.artifacts.artifact import Arrays, checked

DRIFT = "drift"


def drift_of(arrays: Arrays) -> float:
    """The root mean square change in a text's score."""
    return abs(float(checked(arrays, DRIFT, np.float64, 1)[0])) if DRIFT in arrays else 0.0


def sharpness(arrays: Arrays) -> float:
    """The change in log odds for a unit of score, for a typical text (see `kernels.tree`)."""
    calibration = checked(arrays, "calibration", np.float32, None, None)
    typical = np.array([1, 1 / 3, 1 / 3, -0.2, 0])[: calibration.shape[1]]
    powers = calibration[:, : len(typical)].astype(np.float64) @ typical
    return float(np.exp(powers.clip(-10, 10)).max(initial=1e-3))


def log_odds_moved(arrays: Arrays) -> float:
    """The typical change in the best label's log odds: doubled, as its rival also moves."""
    drift = drift_of(arrays)
    return min(2 * drift * sharpness(arrays), 20.0) if drift else 0.0
