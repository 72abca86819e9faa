"""Any markup is read, and each token points at a place in it."""

import numpy as np
from hypothesis import strategies as st

from classmark.kinds.extractor.pages.choice import Stage, extract
from classmark.kinds.extractor.pages.features import prior, tabulate
from classmark.kinds.extractor.pages.page import read_page
from fuzz.tokens import PIECES

TAGS = ["p", "b", "h1", "li", "td", "pre", "br", "script", "style", "title", "textarea", "svg"]
TAGS += ["plaintext", "xmp", "iframe", "a class='x y'", "a id", "İ", "a\0"]
MARKUP = [form.format(tag) for tag in TAGS for form in ("<{}>", "</{}>", "<{}/>", "<{}")]
MARKUP += ["</>", "<!--", "-->", "<![CDATA[", "]]>", "<!DOCTYPE", "<?", "</", "\r\n", *"<>&\"'\r\f"]
REFERENCES = ["&amp;", "&amp", "&notit;", "&#", "&#x", "&#0;", "&#32", "&#xD800;", "&#x110000;"]
REFERENCES += ["&NotEqualTilde;", "&fjlig;", "&nbsp", "&#10;", "&#xFDFA;", "&#769;", "&nvlt;"]
parts = st.one_of(*map(st.sampled_from, (MARKUP, REFERENCES, PIECES)), st.text(max_size=3))
runs = st.builds(str.__mul__, parts, st.sampled_from([1] * 12 + [2, 600]))
cases = st.lists(runs, max_size=12).map("".join)

STAGES = [Stage(field, 4, True, np.abs(prior(2, []))) for field in range(2)]


def check(html):
    page = read_page(html)
    starts, ends = page.offsets.T
    assert ((starts >= 0) & (starts < ends) & (ends <= len(html))).all()
    if len(page):
        page.locate([page.value(0, len(page))[:50]])
        assert all(0 <= own.confidence <= 1.001 for own in extract(tabulate(page), STAGES).values())
