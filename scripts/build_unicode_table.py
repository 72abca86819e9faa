"""Writes the tables, one for each featuriser, from which characters are folded and classified.

They ship with the package, so a text has the same features under every Python. Other Unicode data
or other rules change features, and so need a new FEATURISER_VERSION with a table of its own.

    python3.13 scripts/build_unicode_table.py    # Unicode 15.1; needs NumPy
"""

import re
import sys
import unicodedata
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parents[1] / "core/classmark/kernels/text/unicode.npz"
GAP, LETTER, MARK, ACCENT, UNSPACED, EMOJI, PUNCTUATION, SYMBOL = range(8)
POINT = 0x1FFFFF
UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "TAI "),
)
APOSTROPHES = "’‘ʼ`"
CLAUSE_ENDS = "。、،؛।"

# The rest are featuriser 2's. Rules that depend on the letter before a mark are in characters.py.
# Marks that writers often leave out: those of Latin, Greek and Cyrillic, and the optional points
# of Hebrew, Arabic and Syriac.
ACCENTS = re.compile(
    "[\u0300-\u0344\u0346-\u036f\u1ab0-\u1aff\u1dc0-\u1dff"
    "\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed\u0730-\u074a]"
)
STROKE = "\N{COMBINING SHORT STROKE OVERLAY}"
STROKED_LETTER = re.compile("LATIN SMALL LETTER ([A-Z]) WITH (STROKE|BAR|HOOK)")
HEH = "\N{ARABIC LETTER HEH}"
# What a folded character is read as, where keyboards or locales differ.
VARIANTS = {
    "\N{ARABIC LETTER KEHEH}": "\N{ARABIC LETTER KAF}",
    "\N{ARABIC LETTER FARSI YEH}": "\N{ARABIC LETTER YEH}",
    "\N{ARABIC LETTER ALEF MAKSURA}": "\N{ARABIC LETTER YEH}",
    "\N{ARABIC LETTER ALEF WASLA}": "\N{ARABIC LETTER ALEF}",
    "\N{ARABIC LETTER HEH GOAL}": HEH,
    "\N{ARABIC LETTER AE}": HEH,
    # Teh marbuta is a heh with two dots, which are often left out like an accent.
    "\N{ARABIC LETTER TEH MARBUTA}": HEH + "\N{COMBINING DIAERESIS}",
    "\N{ARABIC LETTER TEH MARBUTA GOAL}": HEH + "\N{COMBINING DIAERESIS}",
    "\N{ARABIC TATWEEL}": "",
    "\N{NKO LAJANYALAN}": "",
    "\N{ARABIC QUESTION MARK}": "?",
    "\N{ARABIC PERCENT SIGN}": "%",
    "\N{ARABIC DECIMAL SEPARATOR}": ".",
    "\N{ARABIC THOUSANDS SEPARATOR}": ",",
    "\N{ARABIC FULL STOP}": ".",
    "\N{HEBREW PUNCTUATION GERESH}": "'",
    "\N{HEBREW PUNCTUATION GERSHAYIM}": '"',
    "\N{HEBREW PUNCTUATION MAQAF}": "-",
    "\N{HEBREW LIGATURE YIDDISH DOUBLE VAV}": "\N{HEBREW LETTER VAV}" * 2,
    "\N{HEBREW LIGATURE YIDDISH VAV YOD}": "\N{HEBREW LETTER VAV}\N{HEBREW LETTER YOD}",
    "\N{HEBREW LIGATURE YIDDISH DOUBLE YOD}": "\N{HEBREW LETTER YOD}" * 2,
    "\N{HYPHEN}": "-",
    "\N{MODIFIER LETTER TURNED COMMA}": "'",
    "\N{MODIFIER LETTER PRIME}": "'",
    "\N{SINGLE HIGH-REVERSED-9 QUOTATION MARK}": "'",
    "\N{PRIME}": "'",
    "\N{COMBINING COMMA BELOW}": "\N{COMBINING CEDILLA}",
    "\N{LATIN SMALL LETTER TURNED E}": "\N{LATIN SMALL LETTER SCHWA}",
    "ð": "d" + STROKE,  # Its capital looks like that of đ, and stands in for it.
    "æ": "ae",
    "œ": "oe",
    # Older keyboards type these letters as a consonant, a virama and an invisible joiner.
    "\N{BENGALI LETTER KHANDA TA}": "\N{BENGALI LETTER TA}\N{BENGALI SIGN VIRAMA}",
    **{
        unicodedata.lookup(f"MALAYALAM LETTER CHILLU {chillu}"): (
            unicodedata.lookup(f"MALAYALAM LETTER {consonant}") + "\N{MALAYALAM SIGN VIRAMA}"
        )
        for chillu, consonant in zip(
            ("NN", "N", "RR", "L", "LL", "K"), ("NNA", "NA", "RA", "LA", "LLA", "KA"), strict=True
        )
    },
}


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


def usual_form(char):
    """Returns what featuriser 2 reads in place of a character that featuriser 1 has folded."""
    if unicodedata.category(char) == "Nd":
        return str(unicodedata.decimal(char))
    if stroked := STROKED_LETTER.fullmatch(unicodedata.name(char, "")):
        # Unicode does not take ł, ø, đ or ɗ apart, but they are typed as l, o and d.
        hook = "\N{COMBINING HOOK ABOVE}"
        return stroked[1].lower() + (hook if stroked[2] == "HOOK" else STROKE)
    return VARIANTS.get(char, char)


def fold_variants(char):
    folded = []
    for packed in fold(char):
        old = chr(packed & POINT)
        for new in usual_form(old):
            # A mark keeps its combining class, so that it sorts alike in every normal form.
            own = packed & ~POINT | ord(new) if new == old or packed >> 24 else pack(new, new)
            if own >> 21 & 7 == MARK and ACCENTS.match(new):
                own += ACCENT - MARK << 21
            folded.append(own)
    return folded


def main():
    assert unicodedata.unidata_version == "15.1.0", "run this with Python 3.13"
    entries, expansions, starts = [], [0], {(): 1}
    for folder in (fold, fold_variants):
        for point in range(sys.maxunicode + 1):
            folded = tuple(folder(chr(point)))
            if len(folded) == 1 and folded[0] & POINT == point:
                entries.append(folded[0] ^ point)
                continue
            if folded not in starts:
                starts[folded] = len(expansions)
                expansions += folded
            entries.append(starts[folded] << 5 | len(folded))
    assert len(expansions) < 1 << 16
    blocks, index = np.unique(np.reshape(entries, (-1, 128)), axis=0, return_inverse=True)
    np.savez_compressed(
        TARGET,
        blocks=index.reshape(2, -1).astype(np.uint16),
        entries=blocks.ravel().astype(np.uint32),
        expansions=np.array(expansions, np.uint32),
        ascii=np.array([fold(chr(point))[0] for point in range(128)], np.uint32),
    )


if __name__ == "__main__":
    main()
