"""Writes the table from which the tokeniser folds and classifies characters.

The table ships with the package, so a text has the same features under every Python. Rebuilding it
from other Unicode data changes features, and so needs a new FEATURISER_VERSION.

    python3.13 scripts/build_unicode_table.py    # Unicode 15.1; needs NumPy
"""

import sys
import unicodedata
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parents[1] / "core/classmark/kernels/unicode.npz"
GAP, LETTER, MARK, UNSPACED, EMOJI, PUNCTUATION, SYMBOL = range(7)
UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "TAI "),
)
APOSTROPHES = "’‘ʼ`"
CLAUSE_ENDS = "。、،؛।"


def is_ignored(char):
    """Invisible characters and skin tones, which change how a text looks and not what it says."""
    if char == "\u200b":  # The zero-width space parts words.
        return False
    return (
        unicodedata.category(char) == "Cf"
        or "VARIATION SELECTOR" in unicodedata.name(char, "")
        or "\U0001f3fb" <= char <= "\U0001f3ff"
    )


def kind(char):
    category = unicodedata.category(char)
    if category == "Cn":  # Blocks that Unicode reserves for emoji and ideographs to come.
        return {0x1F: EMOJI}.get(ord(char) >> 12, UNSPACED if ord(char) >> 17 == 1 else GAP)
    if category[0] == "L" and unicodedata.name(char, "").startswith(UNSPACED_SCRIPTS):
        return UNSPACED
    if category == "So" and char != "\ufffd":
        return EMOJI
    if category == "Sc" or char in "%#@&+§":
        return SYMBOL
    kinds = {"L": LETTER, "N": LETTER, "M": MARK, "P": PUNCTUATION, "S": PUNCTUATION}
    return GAP if char == "\ufffd" else kinds.get(category[0], GAP)


def pack(char, like):
    return ord(char) | kind(like) << 21 | unicodedata.combining(like) << 24


def fold(char):
    if char in APOSTROPHES or char in CLAUSE_ENDS:
        plain = "'" if char in APOSTROPHES else "," if char != "。" else "."
        return [pack(plain, plain)]
    folded = []
    for part in unicodedata.normalize("NFKD", char):
        if part != char:
            folded += fold(part)
        elif not is_ignored(part):
            caseless = unicodedata.normalize("NFKD", part.upper().casefold())
            # The Greek iota subscript folds to a letter, but must still sort as a mark.
            folded += [pack(c, part if unicodedata.combining(part) else c) for c in caseless]
    return folded


def main():
    entries, expansions = [], [0]
    for point in range(sys.maxunicode + 1):
        folded = fold(chr(point))
        if len(folded) == 1 and folded[0] & 0x1FFFFF == point:
            entries.append(folded[0] ^ point)
        elif not folded:
            entries.append(1 << 5)
        else:
            entries.append(len(expansions) << 5 | len(folded))
            expansions += folded
    assert len(expansions) < 1 << 16
    blocks, index = np.unique(np.reshape(entries, (-1, 128)), axis=0, return_inverse=True)
    np.savez_compressed(
        TARGET,
        blocks=index.ravel().astype(np.uint16),
        entries=blocks.ravel().astype(np.uint32),
        expansions=np.array(expansions, np.uint32),
        ascii=np.array([fold(chr(point))[0] for point in range(128)], np.uint32),
    )


if __name__ == "__main__":
    main()
