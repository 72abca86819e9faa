"""Scores texts with a linear model, and says where each score came from.

    score = bias + sum(f * row) / sqrt(sum(f^2 * the row's norm)),  f = 1 + log(count)

The sums run over a text's distinct terms. A known word's row already holds its character n-grams;
an unknown word's are looked up one by one. So it is with a dictionary's categories. A dictionary's
phrase is one more term, with f = 1, each time it occurs.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from classmark.kernels.characters import longest_folded
from classmark.kernels.compiler import kernel, step
from classmark.kernels.features import (
    CONTENT,
    END,
    FIRST,
    FLAGS,
    NEGATED,
    SLOTS,
    Workspace,
    frequency_weight,
    is_long_gram,
    probe,
    read_grams,
    read_text,
    workspace,
)
from classmark.kernels.lanes import add_rows, prefetch
from classmark.kernels.lexicon import PHRASES, SINGLES, match
from classmark.kernels.tree import to_probabilities

# The columns of Table.factors.
SCALE, NORM = range(2)
# The columns of a batch's tallies: a text's words, those without a row, and those to go on.
WORDS, UNKNOWN, EVIDENCE = range(3)
_LONGEST_PHRASE = 4


class Table(NamedTuple):
    """A row for each feature, found by open addressing."""

    places: Any  # A row's number, or -1. Its length is a power of two.
    keys: Any
    factors: Any
    weights: Any  # Integers, in units of the row's scale.
    bias: Any
    listed: int  # The kinds of dictionary entry that have rows: SINGLES, PHRASES, both or none.


@kernel
def index_keys(keys: Any) -> Any:
    size = 8
    while size < 4 * len(keys):
        size *= 2
    places = np.full(size, -1, np.int32)
    for row, key in enumerate(keys):
        places[probe(places, keys, key)] = row
    return places


@kernel
def rows_of(places: Any, keys: Any, wanted: Any) -> Any:
    rows = np.empty(len(wanted), np.int64)
    for at, key in enumerate(wanted):
        rows[at] = places[probe(places, keys, key)]
    return rows


@step
def _look_up(keys: Any, count: int, table: Table, rows: Any, later: Any) -> None:
    """In stages without branches, so that the loads from a large table all wait together."""
    mask, width, left = np.uint64(len(table.places) - 1), table.weights.shape[1], 0
    for at in range(count):
        rows[at] = table.places[keys[at] & mask]
    for at in range(count):
        row = np.int64(max(rows[at], 0))
        prefetch(table.factors, 2 * row)
        prefetch(table.weights, width * row)
        later[np.uint64(left)] = at  # It stays there only if another key has its place.
        left += (rows[at] >= 0) & (table.keys[np.uint64(row)] != keys[at])
    for index in range(left):
        own = np.uint64(later[index])
        rows[own] = table.places[probe(table.places, table.keys, keys[own], 1)]


@step
def _is_near_known(grams: int, work: Workspace) -> bool:
    """Whether an unknown word is mostly made of known pieces, as a misspelling is."""
    long = known = 0
    for gram in range(grams):
        long += is_long_gram(work.grams[gram])
        known += is_long_gram(work.grams[gram]) and work.gram_rows[gram] >= 0
    return known >= 3 and 2 * known >= long


@step
def _add_rows(count: int, rows: Any, scales: Any, table: Table, sums: Any) -> float:
    """Adds the rows that exist, each times its frequency in `scales`. Returns their norms' sum."""
    found, norm = 0, np.float32(0)
    for at in range(count):
        row = rows[at]
        rows[np.uint64(found)], scales[np.uint64(found)] = row, scales[at]
        found += row >= 0
    for at in range(found):
        norm += scales[at] * scales[at] * table.factors[np.uint64(rows[at]), NORM]
        scales[at] *= table.factors[np.uint64(rows[at]), SCALE]
    add_rows(sums, table.weights, rows[:found], scales[:found])
    return float(norm)


@step
def _entry_row(slot: int, work: Workspace, table: Table) -> int:
    """The row of the dictionary entry that a term matches, or -1."""
    if not table.listed & SINGLES or slot % SLOTS:
        return -1
    return match(slot // SLOTS, slot // SLOTS + 1, SINGLES, work, table)[0]


@step
def _add_entry(row: int, frequency: float, work: Workspace, table: Table, sums: Any) -> float:
    """Returns the entry's norm, which is 0 if training met none of its categories."""
    work.gram_rows[0], work.scales[0] = row, frequency
    return _add_rows(1, work.gram_rows, work.scales, table, sums)


@step
def _add_phrases(tokens: int, work: Workspace, table: Table, sums: Any) -> tuple[float, int]:
    """Returns the sum of the phrases' norms, and how many of them are evidence."""
    norm, found, token = 0.0, 0, 0
    while token < tokens:
        row, token = match(token, tokens, PHRASES, work, table)
        if row >= 0:
            own = _add_entry(row, 1.0, work, table, sums)
            norm, found = norm + own, found + (own > 0)
    return norm, found


@step
def _add_text(tokens: int, distinct: int, work: Workspace, table: Table, sums: Any) -> Any:
    """Adds up a text's rows, and returns the sum of their norms, then its tally."""
    _look_up(work.distinct, distinct, table, work.rows, work.seen)
    norm = 0.0
    words = unknown = near = 0
    for token in range(tokens):
        term: Any = np.uint64(work.terms[SLOTS * token])
        content = work.tokens[token, FLAGS] & CONTENT > 0
        words += content
        if work.rows[term] < 0 and content and work.firsts[term] == SLOTS * token:
            count, entry = work.counts[term], _entry_row(SLOTS * token, work, table)
            if entry >= 0:
                norm += _add_entry(entry, frequency_weight(count), work, table, sums)
            grams = read_grams(SLOTS * token, work)
            _look_up(work.grams, grams, table, work.gram_rows, work.seen)
            if entry < 0 or not table.factors[entry, NORM]:
                unknown += count
                near += count * _is_near_known(grams, work)
            work.scales[:grams] = frequency_weight(count)
            norm += _add_rows(grams, work.gram_rows, work.scales, table, sums)
    for term in range(distinct):
        work.scales[term] = frequency_weight(work.counts[term])
    norm += _add_rows(distinct, work.rows, work.scales, table, sums)
    if table.listed & PHRASES:
        more, phrases = _add_phrases(tokens, work, table, sums)
        norm, near = norm + more, min(unknown, near + phrases)
    return norm, words, unknown, words - unknown + near


@kernel
def score(
    data: bytes, sizes: bytes, model: Any, calibrated: bool, scores: Any, tallies: Any
) -> None:
    """Fills in each text's scores or probabilities, and its tally unless `tallies` is empty."""
    (table, tree), lengths = model.contents, np.frombuffer(sizes, np.int64)
    work = workspace(longest_folded(data, lengths))
    sums = np.empty(table.weights.shape[1], np.float32)
    at = 0
    for text, length in enumerate(lengths):
        tokens, distinct, at = read_text(data, at, length, work)
        for lane in range(len(sums)):
            sums[lane] = 0
        norm, words, unknown, evidence = _add_text(tokens, distinct, work, table, sums)
        scale = np.float32(1 / np.sqrt(norm) if norm > 0 else 0)
        row = scores[text]
        for node in range(len(row)):
            row[node] = table.bias[node] + scale * sums[node]
        if calibrated:
            to_probabilities(row, evidence > 0, tree)
        if len(tallies):
            tallies[text, WORDS], tallies[text, UNKNOWN] = words, unknown
            tallies[text, EVIDENCE] = evidence


def _along(values: Any, row: int, path: Any) -> Any:
    """A row's sum over a path's nodes. A path of floats gives every column's multiplier."""
    raise NotImplementedError


@overload(_along, jit_options={"_nrt": False, "fastmath": True, "forceinline": True})  # type: ignore[untyped-decorator]
def _compile_along(values: Any, row: Any, path: Any) -> Any:
    def over_nodes(values: Any, row: Any, path: Any) -> Any:
        total = 0.0
        for node in path:
            total += values[row, node] if node >= 0 else 0
        return total

    def over_columns(values: Any, row: Any, path: Any) -> Any:
        total = 0.0
        for column in range(len(path)):
            total += values[row, column] * path[column]
        return total

    return over_columns if isinstance(path.dtype, types.Float) else over_nodes


@step
def _row_weight(row: int, path: Any, table: Table) -> tuple[float, float]:
    if row < 0:
        return 0.0, 0.0
    total = _along(table.weights, row, path)
    return total * np.float64(table.factors[row, SCALE]), np.float64(table.factors[row, NORM])


@step
def _weigh_phrases(tokens: int, path: Any, work: Workspace, table: Table, weights: Any) -> float:
    """Starts each token's weight with its part of a dictionary's phrase. Returns their norms."""
    weights[:tokens] = 0
    total, token = 0.0, 0
    while table.listed & PHRASES and token < tokens:
        row, end = match(token, tokens, PHRASES, work, table)
        weight, norm = _row_weight(row, path, table)
        weights[token:end] = weight / (end - token)
        total, token = total + norm, end
    return total


@step
def _weigh_terms(
    distinct: int, total: float, path: Any, work: Workspace, table: Table, shares: Any
) -> float:
    """Fills `shares` with what one occurrence of each term adds to the path's score.

    `total` is the norm of the text's phrases. Returns the scale that the whole norm gives.
    """
    _look_up(work.distinct, distinct, table, work.rows, work.seen)
    for term in range(distinct):
        own = (
            work.rows[term] if work.rows[term] >= 0 else _entry_row(work.firsts[term], work, table)
        )
        weight, norm = _row_weight(own, path, table)
        grams = read_grams(work.firsts[term], work) if work.rows[term] < 0 else 0
        _look_up(work.grams, grams, table, work.gram_rows, work.seen)
        for row in work.gram_rows[:grams]:
            more = _row_weight(row, path, table)
            weight, norm = weight + more[0], norm + more[1]
        frequency = frequency_weight(work.counts[term])
        shares[term] = frequency * weight / work.counts[term]
        total += frequency * frequency * norm
    scale = 1 / np.sqrt(total) if total > 0 else 0.0
    for term in range(distinct):
        shares[term] *= scale
    return scale


@step
def _weigh_tokens(tokens: int, scale: float, work: Workspace, shares: Any, weights: Any) -> None:
    """Splits each term's share evenly among the tokens that it covers."""
    for token in range(tokens):
        weights[token] *= scale
        for back in range(SLOTS):
            if work.keys[SLOTS * token + back]:
                covered = min(back, token) + 1
                share = shares[work.terms[SLOTS * token + back]] / covered
                for other in range(token + 1 - covered, token + 1):
                    weights[other] += share


@step
def _continues(token: int, size: int, work: Workspace, shares: Any, weights: Any) -> bool:
    """Whether a token belongs in one span with the token before it."""
    if work.origins[work.tokens[token, FIRST]] < work.reaches[work.tokens[token - 1, END] - 1]:
        return True  # One character, such as ½, that folds to both.
    left, right = weights[token - 1], weights[token]
    pair = shares[work.terms[SLOTS * token + 1]]
    if size >= _LONGEST_PHRASE or left * right <= 0 or not work.tokens[token - 1, FLAGS] & CONTENT:
        return False
    bound = pair * right > 0 and abs(pair) >= 0.1 * abs(left + right)
    return bool(bound or work.tokens[token, FLAGS] & NEGATED)


@step
def _offer(span: Any, weight: float, spans: Any, weights: Any, kept: int) -> int:
    """Keeps the strongest spans, strongest first. Returns how many there are."""
    place = kept
    while place and abs(weight) > abs(weights[place - 1]):
        if place < len(weights):
            weights[place] = weights[place - 1]
            spans[place, 0], spans[place, 1] = spans[place - 1, 0], spans[place - 1, 1]
        place -= 1
    if place < len(weights):
        weights[place] = weight
        spans[place, 0], spans[place, 1] = span
    return min(kept + 1, len(weights))


@kernel
def attribute(data: bytes, sizes: bytes, model: Any, paths: Any, most: int) -> Any:
    """Explains each text's score for its path. Returns the fields of `Attributions`."""
    table, lengths = model.contents[0], np.frombuffer(sizes, np.int64)
    longest = longest_folded(data, lengths)
    work = workspace(longest)
    shares, token_weights = np.empty(SLOTS * longest), np.empty(longest)
    room = min(most * len(lengths), len(data))
    spans, weights = np.empty((room, 2), np.int64), np.empty(room)
    ends, totals = np.empty(len(lengths), np.int64), np.zeros((len(lengths), 2))
    bias, at, filled = table.bias.reshape(1, -1), 0, 0
    for text, length in enumerate(lengths):
        tokens, distinct, at = read_text(data, at, length, work)
        norm = _weigh_phrases(tokens, paths[text], work, table, token_weights)
        scale = _weigh_terms(distinct, norm, paths[text], work, table, shares)
        _weigh_tokens(tokens, scale, work, shares, token_weights)
        own_spans, own_weights = spans[filled : filled + most], weights[filled : filled + most]
        kept = first = 0
        weight = total = 0.0
        for token in range(tokens):
            weight += token_weights[token]
            size = token + 1 - first
            if token + 1 == tokens or not _continues(token + 1, size, work, shares, token_weights):
                start, last = work.tokens[first, FIRST], work.tokens[token, END] - 1
                if weight:
                    span = work.origins[start], work.reaches[last]
                    kept = _offer(span, weight, own_spans, own_weights, kept)
                first, weight, total = token + 1, 0.0, total + weight
        totals[text] = _along(bias, 0, paths[text]), total - own_weights[:kept].sum()
        filled += kept
        ends[text] = filled
    return ends, spans[:filled], weights[:filled], totals
