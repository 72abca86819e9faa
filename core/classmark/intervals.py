"""Confidence intervals for a share."""

from math import sqrt
from statistics import NormalDist


def wilson(share: float, n: int, confidence: float = 0.95) -> tuple[float, float]:
    """The two-sided score interval (Wilson, 1927) for a `share` that was seen in `n` trials."""
    if not n:
        return 0.0, 1.0
    spread = NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / n
    centre = (share + spread / 2) / (1 + spread)
    half = sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))
