"""The featuriser and the linear model in plain Python, from their description in the docs."""

import math
import re
import unicodedata
from collections import Counter

from classmark.kernels.text.tokens import _NEGATORS

MASK, PRIME = (1 << 64) - 1, 0x9E3779B97F4A7C15
START, GRAM, NEGATION = 0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0
ENTRY = {False: 0x082EFA98EC4E6C89, True: 0x452821E638D01377}
NEGATORS = set(unicodedata.normalize("NFKD", _NEGATORS).split())
ACCENT = re.compile("[\u0300-\u036f]")
# Matched against a string with one letter for each character's kind.
TOKEN = re.compile(
    r"(?P<word>[adp3](?:[adp3m]|'(?=[adp3]))*)|(?P<unspaced>um*)|(?P<emoji>em*)|(?P<symbol>s)"
    r"|(?P<face>(?:[:;=][-']?[)(dp/|]|<3)(?![adp3/]))"
    r"|(?P<shout>[!?]+)|(?P<dots>\.\.+)|(?P<plain>[^ m])"
)


def fold(text):
    text = unicodedata.normalize("NFKD", text.translate(str.maketrans("’‘ʼ`。、،؛।", "''''.,,,,")))
    text = unicodedata.normalize("NFKD", text.upper().casefold())
    text = re.sub("[\u200c\u200d\u00ad\ufe0f\ufeff\U0001f3fb-\U0001f3ff]", "", text)
    text = re.sub("(i[\u0300-\u036f]*)\u0307", r"\1", text)
    return re.sub(" (\u0323*)\u0301", lambda found: f" {found[1]}"[:-1] + "'", text)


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


def token_key(name, spelt, negated):
    spelt, negation = spelt.replace("'", "") if name == "word" else spelt, NEGATION * negated
    bare = ACCENT.sub("", spelt) if name == "word" else spelt
    key = finish(absorb(START, bare) ^ negation)
    if bare == spelt:
        return key
    tag = finish(absorb(START, spelt)) % 2**21
    return 1 << 62 | tag << 41 | (key ^ tag * PRIME) % 2**41


def stem(key):
    return (key if key >> 63 else key ^ (key >> 41) % 2**21 * PRIME) % 2**41


def respelt(key, rows):
    """A known key, or else one with other accents: first without any, then in the model's order."""
    if key in rows:
        return key
    alike = [other for other in rows if stem(other) == stem(key)]
    return max(alike, key=lambda other: other >> 63, default=key)


def tokens(text):
    """(kind, spelling, negated, joined) for each token. Only a joined one goes on with a phrase."""
    folded, found, scope, end = fold(text), [], 0, 0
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
        found.append((name, spelt, negated, not kinds[end : match.start()].strip(" -")))
        end = match.end()
    return found


def gram_keys(word, negated):
    edged = f" {ACCENT.sub('', word)[:32]} "
    grams = [edged[at : at + n] for n in range(2, 6) for at in range(len(edged) - n + 1)]
    seed = GRAM ^ NEGATION if negated else GRAM
    return [finish(absorb(seed, gram)) & ~(1 << 62) | (len(gram) >= 4) << 62 for gram in grams]


def terms(text, rows=()):
    """Each term's count, and the n-grams of those that are words."""
    counts, grams, previous, pair, run = Counter(), {}, START, 0, 0
    for name, spelt, negated, _ in tokens(text):
        spelt = spelt.replace("'", "") if name == "word" else spelt
        key = respelt(token_key(name, spelt, negated), rows)
        run = run + 1 if name == "unspaced" else 0
        if run >= 3:
            counts[finish(pair * PRIME + key & MASK)] += 1
        pair, previous = finish(previous * PRIME + key & MASK), key
        counts.update([key, pair])
        grams[key] = gram_keys(spelt, negated) if name == "word" else []
    return counts, grams


def entry_keys(run):
    """The keys of the entries that would match these tokens, the most specific first."""
    *before, last = (spelt.replace("'", "") for _, spelt, _, _ in run)
    endings = [f"{last} ", *(f"{last[:end]}*" for end in range(len(last), 0, -1))]
    return [finish(absorb(ENTRY[run[0][2]], " ".join([*before, end]))) for end in endings]


def listed(text, rows):
    """The dictionary entry of each term that has one, and the entries of the text's phrases."""
    found, singles, phrases, free = tokens(text), {}, [], 0
    for at, (name, spelt, negated, _) in enumerate(found):
        term = token_key(name, spelt, negated)
        singles[term] = [key for key in entry_keys(found[at : at + 1]) if key in rows][:1]
        for end in range(len(found), at + 1, -1):
            if at >= free and all(token[3] for token in found[at + 1 : end]):
                keys = [key for key in entry_keys(found[at:end]) if key in rows][:1]
                phrases, free = phrases + keys, end if keys else free
    return singles, phrases


def margins(text, arrays):
    rows = {key: row for row, key in enumerate(arrays["keys"].tolist())}
    counts, grams = terms(text, rows)
    total, norm = 0.0, 0.0
    singles, phrases = listed(text, rows)
    for key, count in [*counts.items(), *((key, 1) for key in phrases)]:
        parts = [key] if key in rows else grams.get(key, []) + singles.get(key, [])
        frequency = 1 + math.log(count)
        for row in [rows[k] for k in parts if k in rows]:
            scale, row_norm = arrays["factors"][row, :2].tolist()
            total = total + frequency * scale * arrays["weights"][row, : len(arrays["bias"])]
            norm += frequency**2 * row_norm
    return arrays["bias"] + (total / math.sqrt(norm) if norm else 0)
