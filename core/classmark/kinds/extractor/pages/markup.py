"""Extracts a page's visible text, keeping each piece's element and position in the HTML."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from turbohtml import Token, TokenType, tokenize

MAX_CHARACTERS = 500_000  # A longer page is cut off here.
_MAX_DEPTH = 512  # Browsers also stop nesting at about this depth.
# The kinds of gap between two tokens, from the weakest to the strongest.
GLUED, SPACE, INLINE, LINE, BLOCK = range(5)

_HEADINGS = frozenset({"title", "h1", "h2", "h3", "h4", "h5", "h6"})
_BLOCKS = _HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "button", "caption", "center", "dd"),
    *("details", "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form"),
    *("head", "header", "hr", "html", "legend", "li", "main", "menu", "nav", "ol", "option", "p"),
    *("pre", "section", "select", "summary", "table", "tbody", "td", "textarea", "tfoot", "th"),
    *("thead", "tr", "ul"),
}
_VOID = {
    *("area", "base", "br", "col", "embed", "frame", "hr", "img", "input", "link", "meta"),
    *("param", "source", "track", "wbr"),
}
_UNSEEN = {"script", "style", "iframe", "noembed", "noframes"}
_STRESSED = _HEADINGS | {"b", "strong", "big"}
# A start tag ends the open block if that is of its family.
_FAMILIES = {"p": "p", "li": "li", "option": "option", "dd": "dd", "dt": "dd", "td": "td"}
_FAMILIES |= {"th": "td"} | dict.fromkeys(_HEADINGS, "h")
# Replacements that keep offsets unchanged. Without line ends, a token's column is its offset. The
# tokeniser would silently drop "</>" from the middle of a text.
_SAME_LENGTH = (("\r", " "), ("\n", " "), ("</>", "<!>"), ("\ufeff", " "))


class Style(NamedTuple):
    tag: str = ""
    named: str = ""  # The tag with its class.
    parent: str = ""
    nearest: str = ""  # The closest class, its own or an ancestor's.
    block: str = ""
    heading: str = ""
    stressed: bool = False
    linked: bool = False


class Element(NamedTuple):
    style: Style
    start: int  # Of its start tag.
    end: int


class Markup(NamedTuple):
    text: str
    # pieces x (start in the text, start in the HTML, length in the HTML if it is a character
    # reference or else 0, the kind of gap before it)
    pieces: NDArray[np.int64]
    elements: list[Element]  # One for each piece.


class _OpenElements:
    """The stack of open elements. Each is pushed and popped once, however tags are nested."""

    def __init__(self) -> None:
        self.stack = [Element(Style(), 0, 0)]
        self._counts: Counter[str] = Counter()

    def enter(self, tag: str, token: Token) -> None:
        block = self.stack[-1].style.block
        if _FAMILIES.get(tag, 0) == _FAMILIES.get(block):
            self.leave(block)
        if len(self.stack) > _MAX_DEPTH and tag not in _UNSEEN:
            return
        outer = self.stack[-1].style
        name = (token.attr("itemprop") or token.attr("class") or token.attr("id") or "")[:100]
        style = Style(
            tag,
            f"{tag[:100]}.{name}",
            outer.named,
            name or outer.nearest,
            tag if tag in _BLOCKS else outer.block,
            tag if tag in _HEADINGS else outer.heading,
            outer.stressed or tag in _STRESSED,
            outer.linked or tag == "a",
        )
        self.stack.append(Element(style, token.col, token.col + len(token.source or "")))
        self._counts[tag] += 1

    def leave(self, tag: str) -> None:
        if tag in _HEADINGS:
            tag = self.stack[-1].style.heading
        while self._counts[tag]:
            closed = self.stack.pop().style.tag
            self._counts[closed] -= 1
            if closed == tag:
                break


def _runs(token: Token, html: str) -> list[tuple[str, int, int]]:
    """A token's text, where it starts, and its length in the HTML if it is a reference."""
    text, start, source = token.data or "", token.col, token.source or ""
    if token.type == TokenType.TEXT:
        return [(html[start : start + len(text)], start, 0)]
    # With no semicolon, a reference is one character, and its token holds the letters after it.
    if len(text) > 1 and source.endswith(text[1:]):
        written = len(source) - len(text) + 1
        return [(text[0], start, written), (text[1:], start + written, 0)]
    return [(text, start, len(source))]


def read_markup(html: str) -> Markup:
    """Extracts the visible text. A block's edge or a <br> becomes a space; other tags vanish."""
    flat = html
    for old, new in _SAME_LENGTH:
        flat = flat.replace(old, new)
    parts, pieces, elements = [], [], []
    opened = _OpenElements()
    length, gap, spaced = 0, BLOCK, ""
    for token in tokenize(flat, resolve_references=False, capture_source=True):
        kind = token.type
        if tag := token.tag:
            gap = max(gap, BLOCK if tag in _BLOCKS else LINE if tag == "br" else INLINE)
            if kind == TokenType.END_TAG:
                opened.leave(tag)
            elif tag not in _VOID and (tag in _UNSEEN or not token.self_closing):
                opened.enter(tag, token)
        elif kind in (TokenType.TEXT, TokenType.CHARACTER_REFERENCE):
            element = opened.stack[-1]
            for text, start, written in () if element.style.tag in _UNSEEN else _runs(token, html):
                if not text.strip():
                    spaced = "\n" if "\n" in text else spaced or " "
                    continue
                if spaced or gap >= LINE:
                    parts.append(spaced or " ")
                    length += 1
                parts.append(text)
                pieces.append((length, start, written, gap))
                elements.append(element)
                length, gap, spaced = length + len(text), GLUED, ""
            if length > MAX_CHARACTERS:
                break
    seen = "".join(parts)[: MAX_CHARACTERS + 1]
    return Markup(seen, np.array(pieces, np.int64).reshape(-1, 4), elements)
