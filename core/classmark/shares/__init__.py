"""Each label's share of a set of texts, corrected for the classifier's errors."""

from classmark.shares.counting import Count, Estimate
from classmark.shares.moments import corrections

__all__ = ["Count", "Estimate", "corrections"]
