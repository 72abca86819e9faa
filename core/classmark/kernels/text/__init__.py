"""The one featuriser, shared by training, predicting and explaining.

A text is a list of tokens. Its *terms* are each token, each pair of neighbours and, in scripts
without spaces, each three characters in a row. A word also contributes its character n-grams. Every
feature is identified by a 64-bit hash, its key. Changing any needs a new FEATURISER_VERSION.

A workspace says which version to follow. In version 2, n-grams leave accents out, and an accented
word has a key of a special form: see `accents`.
"""
