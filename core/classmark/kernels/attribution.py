"""Splits a linear model's score (see `linear`) exactly among the spans of a text."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from classmark.kernels.compiler import kernel, step
from classmark.kernels.lexicon import PHRASES, match
from classmark.kernels.linear import NORM, SCALE, Table, entry_row, find_terms, look_up
from classmark.kernels.text.terms import frequency_weight, read_grams
from classmark.kernels.text.tokens import (
    CONTENT,
    END,
    FIRST,
    FLAGS,
    NEGATED,
    SLOTS,
    Workspace,
    read_tokens,
    workspace,
)

_LONGEST_PHRASE = 4


def _along(values: Any, row: int, path: Any) -> Any:
    """Sums a row over a path's nodes. If `path` holds floats, takes the dot product instead."""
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
    """Sets each token's weight to its part of a dictionary phrase. Returns the sum of the norms."""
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

    `total` is the norm of the text's phrases. Returns 1 / sqrt(the text's whole norm).
    """
    for term in range(distinct):
        own = work.rows[term] if work.rows[term] >= 0 else entry_row(work.firsts[term], work, table)
        weight, norm = _row_weight(own, path, table)
        grams = read_grams(work.firsts[term], work) if work.rows[term] < 0 else 0
        look_up(work.grams, grams, table, work.gram_rows, work.seen)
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
        return True  # Both tokens come from one character, such as ½.
    left, right = weights[token - 1], weights[token]
    pair = shares[work.terms[SLOTS * token + 1]]
    if size >= _LONGEST_PHRASE or left * right <= 0 or not work.tokens[token - 1, FLAGS] & CONTENT:
        return False
    bound = pair * right > 0 and abs(pair) >= 0.1 * abs(left + right)
    return bool(bound or work.tokens[token, FLAGS] & NEGATED)


@step
def _offer(span: Any, weight: float, spans: Any, weights: Any, kept: int) -> int:
    """Inserts a span among the strongest, in descending order. Returns how many are kept."""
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
    work = workspace(data, lengths, table.featuriser)
    longest = len(work.tokens)
    shares, token_weights = np.empty(SLOTS * longest), np.empty(longest)
    room = min(most * len(lengths), len(data))
    spans, weights = np.empty((room, 2), np.int64), np.empty(room)
    ends, totals = np.empty(len(lengths), np.int64), np.zeros((len(lengths), 2))
    bias, at, filled = table.bias.reshape(1, -1), 0, 0
    for text, length in enumerate(lengths):
        tokens, at = read_tokens(data, at, length, work)
        distinct = find_terms(tokens, work, table)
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
