"""Scores texts with a linear model.

    score = bias + sum(f * row) / sqrt(sum(f^2 * the row's norm)),  f = 1 + log(count)

The sums run over a text's distinct terms. A known word's row already includes its character n-grams
and its dictionary categories; an unknown word's are looked up one by one. Each occurrence of a
dictionary's phrase is one more term, with f = 1.

From featuriser 2, an unknown word is first replaced by a known one that differs only in accents.

The same rows tell how familiar the text is: see `tallies`.
"""

from typing import Any, NamedTuple

import numpy as np

from classmark.kernels.compiler import kernel, rare_step, step
from classmark.kernels.lanes import add_rows, prefetch
from classmark.kernels.lexicon import PHRASES, SINGLES, match
from classmark.kernels.tallies import (
    COLUMNS,
    EVIDENCE,
    MILLION,
    SCOPE,
    SEEN,
    TAUGHT,
    UNKNOWN,
    WORDS,
)
from classmark.kernels.text.accents import find_alike, is_accented, list_by_stem
from classmark.kernels.text.characters import POINT
from classmark.kernels.text.terms import (
    count_terms,
    frequency_weight,
    is_long_gram,
    probe,
    read_grams,
)
from classmark.kernels.text.tokens import (
    CONTENT,
    FIRST,
    FLAGS,
    SLOTS,
    Workspace,
    join_again,
    read_tokens,
    workspace,
)
from classmark.kernels.tree import END, to_probabilities

# The columns of Table.factors.
SCALE, NORM, SCOPE_WEIGHT = range(3)
FACTORS = 3
_ZERO, _NINE = b"09"


class Table(NamedTuple):
    """A row for each feature, found by open addressing."""

    places: Any  # A row's number, or -1. Its length is a power of two.
    keys: Any
    factors: Any
    weights: Any  # Integers, in units of the row's scale.
    bias: Any
    listed: int  # The kinds of dictionary entry that have rows: SINGLES, PHRASES, both or none.
    untrained: int  # This many rows, the first, are of words that are known by their vector alone.
    featuriser: int
    scope_bias: float
    seen: Any  # For each row, a bit for each top-level label whose texts had it. It may be empty.
    taught: Any  # A bit for each `fingerprint` of a text that a teacher labelled. It may be empty.


@kernel
def index_keys(keys: Any) -> Any:
    """Returns the `places` of a table with these keys. An accented key may take two."""
    size = 8
    while size < 4 * len(keys):
        size *= 2
    places = np.full(size, -1, np.int32)
    # `find_alike` meets rows in the order in which they were placed.
    for row, key in enumerate(keys):
        if not is_accented(key):
            places[probe(places, keys, key)] = row
    for row, key in enumerate(keys):
        if is_accented(key):
            list_by_stem(places, keys, row)
    for row, key in enumerate(keys):
        if is_accented(key):
            places[probe(places, keys, key)] = row
    return places


@kernel
def rows_of(places: Any, keys: Any, wanted: Any, alike: bool) -> Any:
    """Returns each key's row or -1. With `alike`, a missing word may have other accents."""
    rows = np.empty(len(wanted), np.int64)
    for at, key in enumerate(wanted):
        rows[at] = places[probe(places, keys, key)]
        if alike and rows[at] < 0:
            rows[at] = find_alike(places, keys, key, 0)
    return rows


@step
def look_up(keys: Any, count: int, table: Table, rows: Any, later: Any) -> None:
    """Looks up the keys' rows in branch-free passes, so that their cache misses overlap."""
    mask, width, left = np.uint64(len(table.places) - 1), table.weights.shape[1], 0
    for at in range(count):
        rows[at] = table.places[keys[at] & mask]
    for at in range(count):
        row = np.int64(max(rows[at], 0))
        prefetch(table.factors, FACTORS * row)
        prefetch(table.weights, width * row)
        later[np.uint64(left)] = at  # Kept for the last pass only if the key collides.
        left += (rows[at] >= 0) & (table.keys[np.uint64(row)] != keys[at])
    for index in range(left):
        own = np.uint64(later[index])
        rows[own] = table.places[probe(table.places, table.keys, keys[own], 1)]


@step
def _respell(tokens: int, work: Workspace, table: Table) -> bool:
    """Gives each unknown word the key of a known one with other accents. Says whether any was."""
    changed, rows, terms, untrained = False, work.rows, work.terms, np.int32(table.untrained)
    for token in range(tokens):
        slot = np.uint64(SLOTS * token)
        if rows[np.uint32(terms[slot])] < untrained:
            row = find_alike(table.places, table.keys, work.keys[slot], table.untrained)
            if row >= 0 and table.keys[row] != work.keys[slot]:
                work.keys[slot] = table.keys[row]
                changed = True
    return changed


@rare_step
def _find_terms_again(tokens: int, work: Workspace, table: Table) -> int:
    join_again(tokens, work)
    distinct = count_terms(tokens, work)
    look_up(work.distinct, distinct, table, work.rows, work.seen)
    return distinct


@step
def find_terms(tokens: int, work: Workspace, table: Table) -> int:
    """Fills `work` with a text's distinct terms and their rows, and returns their number."""
    distinct = count_terms(tokens, work)
    look_up(work.distinct, distinct, table, work.rows, work.seen)
    if table.featuriser > 1 and _respell(tokens, work, table):
        return _find_terms_again(tokens, work, table)
    return distinct


@step
def _is_near_known(grams: int, work: Workspace) -> bool:
    """Whether an unknown word is mostly made of known pieces, as a misspelling is."""
    long = known = 0
    for gram in range(grams):
        long += is_long_gram(work.grams[gram])
        known += is_long_gram(work.grams[gram]) and work.gram_rows[gram] >= 0
    return known >= 3 and 2 * known >= long


@step
def _add_rows(count: int, rows: Any, scales: Any, table: Table, sums: Any) -> tuple[float, int]:
    """Adds the rows that exist, each times its frequency in `scales`, and moves them to the front.

    Returns their norms' sum and their number. The last of `sums` takes their scope weights.
    """
    found, norm, scope = 0, np.float32(0), np.float32(0)
    for at in range(count):
        row = rows[at]
        rows[np.uint64(found)], scales[np.uint64(found)] = row, scales[at]
        found += row >= 0
    for at in range(found):
        norm += scales[at] * scales[at] * table.factors[np.uint64(rows[at]), NORM]
        scope += scales[at] * table.factors[np.uint64(rows[at]), SCOPE_WEIGHT]
        scales[at] *= table.factors[np.uint64(rows[at]), SCALE]
    add_rows(sums, table.weights, rows[:found], scales[:found])
    sums[len(sums) - 1] += scope
    return float(norm), found


@step
def entry_row(slot: int, work: Workspace, table: Table) -> int:
    if not table.listed & SINGLES or slot % SLOTS:
        return -1
    return match(slot // SLOTS, slot // SLOTS + 1, SINGLES, work, table)[0]


@step
def _add_entry(row: int, frequency: float, work: Workspace, table: Table, sums: Any) -> float:
    """Adds an entry's row. Returns its norm, which is 0 if training saw none of its categories."""
    scales = work.scales[len(work.scales) - 1 :]  # The others may hold the terms' scales.
    work.gram_rows[0], scales[0] = row, frequency
    return _add_rows(1, work.gram_rows, scales, table, sums)[0]


@step
def _add_phrases(tokens: int, work: Workspace, table: Table, sums: Any) -> tuple[float, int]:
    """Adds the phrases' rows. Returns the sum of their norms, and how many norms are not 0."""
    norm, found, token = 0.0, 0, 0
    while token < tokens:
        row, token = match(token, tokens, PHRASES, work, table)
        if row >= 0:
            own = _add_entry(row, 1.0, work, table, sums)
            norm, found = norm + own, found + (own > 0)
    return norm, found


@step
def _add_text(tokens: int, work: Workspace, table: Table, sums: Any, tally: Any) -> Any:
    """Adds up a text's rows and counts its words. Returns its norm, and how many terms had rows."""
    distinct = find_terms(tokens, work, table)
    norm = 0.0
    words = unknown = near = untrained = numbers = 0
    for token in range(tokens):
        term: Any = np.uint64(work.terms[SLOTS * token])
        content = work.tokens[token, FLAGS] & CONTENT > 0
        words += content
        untrained += content & (np.uint32(work.rows[term]) < table.untrained)
        if work.rows[term] < 0 and content and work.firsts[term] == SLOTS * token:
            count, entry = work.counts[term], entry_row(SLOTS * token, work, table)
            if entry >= 0:
                norm += _add_entry(entry, frequency_weight(count), work, table, sums)
            grams = read_grams(SLOTS * token, work)
            look_up(work.grams, grams, table, work.gram_rows, work.seen)
            if entry < 0 or not table.factors[entry, NORM]:
                unknown += count
                if _is_near_known(grams, work):
                    near += count
                elif _ZERO <= work.chars[work.tokens[token, FIRST]] & POINT <= _NINE:
                    numbers += count
            work.scales[:grams] = frequency_weight(count)
            norm += _add_rows(grams, work.gram_rows, work.scales, table, sums)[0]
    for term in range(distinct):
        work.scales[term] = frequency_weight(work.counts[term])
    of_terms, found = _add_rows(distinct, work.rows, work.scales, table, sums)
    norm += of_terms
    if table.listed & PHRASES:
        more, phrases = _add_phrases(tokens, work, table, sums)
        norm, near = norm + more, min(unknown, near + phrases)
    tally[WORDS], tally[UNKNOWN] = words, unknown + untrained
    tally[EVIDENCE] = words - unknown + near
    # An unknown number is no sign of a foreign text.
    tally[SEEN] = MILLION * min(tally[EVIDENCE] / max(1, words - numbers), 1.0)
    return norm, found


@step
def _seen_norm(found: int, label: int, work: Workspace, table: Table) -> float:
    """The part of a text's norm that comes from terms which the label's training texts had."""
    norm, byte, bit = np.float32(0), np.uint64(label >> 3), label & 7
    for at in range(found):
        row = np.uint64(work.rows[at])
        frequency = work.scales[at] / table.factors[row, SCALE]
        seen = np.float32(table.seen[row, byte] >> bit & 1)
        norm += seen * frequency * frequency * table.factors[row, NORM]
    return float(norm)


@step
def _was_taught(found: int, work: Workspace, table: Table) -> bool:
    """Looks up the text's fingerprint: the sum of the keys of its terms that training knows."""
    fingerprint = np.uint64(0)
    for row in work.rows[:found]:
        if row >= table.untrained:
            fingerprint += table.keys[np.uint64(row)]
    place = np.int64(fingerprint % np.uint64(8 * len(table.taught)))
    return bool(table.taught[place >> 3] >> (place & 7) & 1)


@step
def _tally_familiarity(
    top: Any, norm: float, found: int, work: Workspace, table: Table, tally: Any
) -> None:
    """Completes SEEN, and fills in TAUGHT. `top` has the scores of the top-level labels."""
    if len(table.seen) and norm > 0:
        best, most = 0, top[0]
        for label in range(1, len(top)):
            best = label if top[label] > most else best
            most = max(most, top[label])
        tally[SEEN] = tally[SEEN] * min(_seen_norm(found, best, work, table) / norm, 1.0)
    tally[TAUGHT] = len(table.taught) > 0 and _was_taught(found, work, table)


@kernel
def score(
    data: bytes, sizes: bytes, model: Any, calibrated: bool, scores: Any, tallies: Any
) -> None:
    """Fills in each text's scores or probabilities, and its tally unless `tallies` is empty."""
    (table, tree), lengths = model.contents, np.frombuffer(sizes, np.int64)
    work = workspace(data, lengths, table.featuriser)
    sums = np.empty(table.weights.shape[1] + 1, np.float32)
    at = 0
    for text, length in enumerate(lengths):
        tokens, at = read_tokens(data, at, length, work)
        row = scores[text]
        tally = tallies[text] if len(tallies) else work.tally
        for lane in range(len(sums)):
            sums[lane] = 0
        for column in range(COLUMNS):
            tally[column] = 0
        norm, found = _add_text(tokens, work, table, sums, tally)
        scale = np.float32(1 / np.sqrt(norm) if norm > 0 else 0)
        for node in range(len(row)):
            row[node] = table.bias[node] + scale * sums[node]
        tally[SCOPE] = MILLION * min(max(table.scope_bias + scale * sums[-1], -1e3), 1e3)
        _tally_familiarity(row[: tree.groups[0, END]], norm, found, work, table, tally)
        if calibrated:
            to_probabilities(row, tally, tree)
