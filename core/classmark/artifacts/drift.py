"""How far a version's scores have moved since its promise and share corrections were measured.

A version that cannot measure those again keeps them as they were, beside an array named `drift`.
They are widened by it as they are loaded.
"""

import numpy as np

from classmark.artifacts.artifact import Arrays, checked

DRIFT = "drift"


def drift_of(arrays: Arrays) -> float:
    """The root mean square change in a text's score."""
    return abs(float(checked(arrays, DRIFT, np.float64, 1)[0])) if DRIFT in arrays else 0.0


def sharpness(arrays: Arrays) -> float:
    """The log odds that a unit of score is worth for a middling text (see `kernels.tree`)."""
    calibration = checked(arrays, "calibration", np.float32, None, 3).astype(np.float64)
    return float(np.exp((calibration @ [1, 1 / 3, 1 / 3]).clip(-10, 10)).max(initial=1e-3))


def log_odds_moved(arrays: Arrays) -> float:
    """The typical change in the log odds of a text's best label. Its rival moves the other way."""
    drift = drift_of(arrays)
    return min(2 * drift * sharpness(arrays), 20.0) if drift else 0.0
