"""Any text has tokens that lie inside it, in order, whatever its neighbours in the batch."""

from functools import cache

import numpy as np
from hypothesis import strategies as st

import classmark
from classmark.kernels.lexicon import spell
from classmark.kinds.autoencoder.phrases import words_of
from classmark.kinds.tokens import tokenise
from classmark.kinds.topics.terms import terms_of

# Characters that fold to many or to none, marks that are reordered, and every kind of token.
PIECES = [*"\ufdfa\ufdfb㌀㈝⑽…‼⁇½ﬃßİᾷ한각\u0f77\u0344\u0323\u0301\u200d\u00ad\ufeff\ud800\udfff\0"]
PIECES += [*"a3dp!?.,:;='’-()/<$% \n不がน้😀🏽\U0010ffff", "not ", "don't ", ":-)", "happy "]
PIECES += [*"&#;xёـł´", "&amp;", "amp;", "&#xFDFA;", "&#769;", "&#55357;", "&nvlt;", "&eacute"]
pieces = st.sampled_from(PIECES) | st.text(st.characters(), max_size=4)
runs = st.builds(str.__mul__, pieces, st.sampled_from([1, 1, 1, 2, 3, 31, 33, 64, 257, 1100]))
texts = st.lists(runs, max_size=8).map("".join)
cases = st.lists(texts, max_size=5)

_model = cache(classmark.load)


def check(batch):
    tokens = tokenise(batch)
    for text, first, end in zip(batch, tokens.starts, tokens.starts[1:], strict=False):
        alone, (starts, ends) = tokenise([text]), tokens.spans[first:end].T
        assert np.array_equal(alone.keys, tokens.keys[first:end])
        assert np.array_equal(alone.spans, tokens.spans[first:end])
        assert ((starts >= 0) & (starts < ends) & (ends <= len(text))).all()
    assert len(words_of(batch, tokens).ids) == len(tokens.keys)
    assert len(terms_of(batch).starts) == len(spell(batch)) + 1
    for name in ("joy", "bill-topics"):
        assert np.isfinite(_model(name).predict_proba(batch)).all()
        assert len(_model(name).explain(batch, max_contributions=1000)) == len(batch)
