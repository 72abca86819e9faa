"""The columns of a batch's tallies: what scoring finds out about each text, as whole numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The text's words; those that training did not see; and those that give evidence, which are the
# known, the nearly known, and those with a word vector.
WORDS, UNKNOWN, EVIDENCE = range(3)
# The next three are in millionths.
# The share of the text that training saw in texts of its best top-level label. For a model that
# does not record that, it is the share of its words that give evidence.
SEEN = 3
SCOPE = 4  # Near 1 for a text like the training texts, and near -1 for any other. Or else 0.
CONFIDENCE = 5  # The probability that a set of labels is right. It is 0 for a single label.
TAUGHT = 6  # 1 if the text seems to be one that a teacher labelled for the model.
COLUMNS = 7
MILLION = 10**6


def tallies_of(words: Any, unknown: Any, evidence: Any) -> NDArray[np.int32]:
    """Makes tallies from each text's three counts, for a kind that knows no more than those."""
    tallies = np.zeros((len(words), COLUMNS), np.int32)
    tallies[:, WORDS], tallies[:, UNKNOWN], tallies[:, EVIDENCE] = words, unknown, evidence
    tallies[:, SEEN] = MILLION * (tallies[:, EVIDENCE] / tallies[:, WORDS].clip(1)).clip(0, 1)
    return tallies


def all_known(known: Any) -> NDArray[np.int32]:
    """Makes tallies for scores that come from no text, given which of them have evidence."""
    return tallies_of(np.ones(len(known)), 0, known)
