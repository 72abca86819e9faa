"""The featuriser and the linear model in plain Python, from their description in the docs."""

import math
import re
import unicodedata
from collections import Counter

from classmark.kernels.features import _NEGATORS

MASK, PRIME = (1 << 64) - 1, 0x9E3779B97F4A7C15
START, GRAM, NEGATION = 0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0
NEGATORS = set(unicodedata.normalize("NFKD", _NEGATORS).split())
# Matched against a string with one letter for each character's kind.
TOKEN = re.compile(
    r"(?P<word>[adp3](?:[adp3m]|'(?=[adp3]))*)|(?P<unspaced>um*)|(?P<emoji>em*)|(?P<symbol>s)"
    r"|(?P<face>(?:[:;=][-']?[)(dp/|]|<3)(?![adp3/]))"
    r"|(?P<shout>[!?]+)|(?P<dots>\.\.+)|(?P<plain>[^ m])"
)


def fold(text):
    text = unicodedata.normalize("NFKD", text.translate(str.maketrans("’‘ʼ`。、،؛।", "''''.,,,,")))
    text = unicodedata.normalize("NFKD", text.upper().casefold())
    return re.sub("[\u200c\u200d\u00ad\ufe0f\ufeff\U0001f3fb-\U0001f3ff]", "", text)


def kind(char):
    category = unicodedata.category(char)
    if char in "dp3':;=-)(/|<!?.,":
        return char
    if category[0] == "L" and unicodedata.name(char).startswith(
        ("CJK", "HIRAGANA", "KATAKANA", "THAI")
    ):
        return "u"
    if category == "Sc" or char in "%#@&+§":
        return "s"
    if category == "So":
        return "e"
    return {"L": "a", "N": "a", "M": "m", "P": "*", "S": "*"}.get(category[0], " ")


def finish(state):
    state = (state ^ state >> 32) * PRIME & MASK
    return state ^ state >> 29 | 1 << 63


def absorb(state, text):
    for char in text:
        state = (state ^ ord(char)) * PRIME & MASK
    return state


def tokens(text):
    """(kind, spelling, negated) for each token."""
    folded, found, scope = fold(text), [], 0
    kinds = "".join(map(kind, folded))
    for match in TOKEN.finditer(kinds):
        name, spelt = match.lastgroup, folded[match.start() : match.end()]
        if name in ("face", "shout", "dots") or spelt in ".,:;":
            scope = 0
        after_unspaced = found and found[-1][0] == "unspaced"
        if name == "plain" and not after_unspaced and kinds[match.end() :][:1] != "u":
            continue
        if name in ("face", "shout") and len(spelt) > 1:
            spelt = spelt[0] + spelt[-1]
        spelt = "." if name == "dots" else spelt
        negator = spelt.replace("'", "") in NEGATORS
        negated = bool(scope) and not negator and name != "emoji"
        scope = 2 if negator else scope - negated
        found.append((name, spelt, negated))
    return found


def gram_keys(word, negated):
    edged = f" {word[:32]} "
    grams = [edged[at : at + n] for n in range(2, 6) for at in range(len(edged) - n + 1)]
    seed = GRAM ^ NEGATION if negated else GRAM
    return [finish(absorb(seed, gram)) & ~(1 << 62) | (len(gram) >= 4) << 62 for gram in grams]


def terms(text):
    """Each term's count, and the n-grams of those that are words."""
    counts, grams, previous, pair, run = Counter(), {}, START, 0, 0
    for name, spelt, negated in tokens(text):
        spelt = spelt.replace("'", "") if name == "word" else spelt
        key = finish(absorb(START, spelt) ^ (NEGATION if negated else 0))
        run = run + 1 if name == "unspaced" else 0
        if run >= 3:
            counts[finish(pair * PRIME + key & MASK)] += 1
        pair, previous = finish(previous * PRIME + key & MASK), key
        counts.update([key, pair])
        grams[key] = gram_keys(spelt, negated) if name == "word" else []
    return counts, grams


def margins(text, arrays):
    rows = {key: row for row, key in enumerate(arrays["keys"].tolist())}
    counts, grams = terms(text)
    total, norm = 0.0, 0.0
    for key, count in counts.items():
        frequency = 1 + math.log(count)
        for row in [rows[k] for k in ([key] if key in rows else grams.get(key, [])) if k in rows]:
            scale, row_norm = arrays["factors"][row].tolist()
            total = total + frequency * scale * arrays["weights"][row, : len(arrays["bias"])]
            norm += frequency**2 * row_norm
    return arrays["bias"] + (total / math.sqrt(norm) if norm else 0)
