"""The featuriser's versions. A stored model is always read by the one that it was trained with.

1. The first.
2. Reads HTML entities, folds letters that differ by keyboard or locale, and falls back on a word
   with other accents. An ASCII word has the same key as before.
"""

FEATURISER_VERSION = 2
