"""Decides each text's label, and writes a batch's replies as JSON (see `classmark.replies`).

Building a dictionary for each text would take longer than scoring it.
"""

from typing import Any, NamedTuple

import numpy as np

from classmark.kernels.compiler import kernel, step
from classmark.kernels.linear import EVIDENCE, WORDS
from classmark.kernels.writing import literal, put, put_decimal, put_escaped, put_whole

# The two JSON strings that `Wording.pieces` holds for each node.
ID, NAME = range(2)
_SHARE, _WEIGHT = 10**6, 10**9

_LABEL, _NAME, _PROBABILITY = map(literal, ('{"label":', ',"name":', ',"probability":'))
_REVIEW, _NO_REVIEW = literal(',"review":true,"top":['), literal(',"review":false,"top":[')
_PATH, _EXPLANATION, _NULL = map(literal, (',"path":[', ',"explanation":', "null"))
_SCORE, _BIAS, _REST = map(literal, (',"score":', ',"bias":', ',"rest":'))
_ENCODER = literal(',"encoder":')
_CONTRIBUTIONS, _TEXT = literal(',"contributions":['), literal('{"text":"')
_START, _END, _SPAN_WEIGHT = map(literal, ('","start":', ',"end":', ',"weight":'))
_NO_LABEL = literal('{"label":null,"name":null,"probability":null,"review":true,"top":[]')
_BLANK = literal(',"reason":"The text is blank, or has no words."')
_UNKNOWN = literal(',"reason":"The model knows none of this text\'s words."')
_OPEN, _CLOSE, _NEXT = map(literal, ("[", "]", "},"))
_BRACE = literal("}")


class Wording(NamedTuple):
    leaves: Any
    paths: Any
    siblings: Any  # For each node, the start and end of its range of siblings.
    nodes: Any  # 0, 1, 2 and so on.
    pieces: Any  # Each node's id and name as JSON strings, end to end.
    starts: Any
    longest: int  # The most bytes that a node's pieces take.


@step
def _rank(row: Any, leaves: Any, top: Any) -> None:
    least = np.float32(-1)
    for seen in range(len(leaves)):
        leaf = leaves[seen]
        if seen < len(top) or row[np.uint64(leaf)] > least:
            place = min(seen, len(top) - 1)
            while place and row[leaf] > row[top[place - 1]]:
                top[place] = top[place - 1]
                place -= 1
            top[place] = leaf
            least = row[top[min(seen, len(top) - 1)]]


@step
def _units(probability: Any) -> int:
    return min(_SHARE, int(np.rint(np.float64(probability) * _SHARE)))


@step
def _decide(row: Any, best: int, rule: Any, wording: Wording) -> tuple[int, bool]:
    """Returns the node to answer with, and whether a person should review it.

    A rule with a depth backs off to the deepest ancestor, within it, that reaches the threshold.
    """
    threshold, depth = rule
    if not depth:
        return best, _units(row[best]) / _SHARE < threshold
    for level in range(depth - 1, -1, -1):
        node = wording.paths[best, level]
        if node >= 0 and _units(row[node]) / _SHARE >= threshold:
            return node, False
    return best, True


@kernel
def decide(probabilities: Any, bundle: Any, rule: Any) -> Any:
    """Returns each text's node, probability and review flag, exactly as `write` reports them."""
    count, top = len(probabilities), np.empty(1, np.int64)
    nodes, shares, review = np.empty(count, np.int64), np.empty(count), np.empty(count, np.bool_)
    for text, row in enumerate(probabilities):
        _rank(row, bundle.contents.leaves, top)
        nodes[text], review[text] = _decide(row, top[0], rule, bundle.contents)
        shares[text] = _units(row[nodes[text]]) / _SHARE
    return nodes, shares, review


@step
def _put_piece(out: Any, at: int, node: int, piece: int, wording: Wording) -> int:
    first, end = wording.starts[2 * node + piece], wording.starts[2 * node + piece + 1]
    return put(out, at, wording.pieces[first:end])


@step
def _put_label(out: Any, at: int, node: int, row: Any, named: bool, wording: Wording) -> int:
    at = _put_piece(out, put(out, at, _LABEL), node, ID, wording)
    if named:
        at = _put_piece(out, put(out, at, _NAME), node, NAME, wording)
    return put_decimal(out, put(out, at, _PROBABILITY), _units(row[node]), _SHARE, 6)


@step
def _put_list(out: Any, at: int, nodes: Any, row: Any, named: bool, wording: Wording) -> int:
    for node in nodes:
        if node >= 0:
            at = put(out, _put_label(out, at, node, row, named, wording), _NEXT)
    return put(out, at - 1, _CLOSE)


@step
def _put_prediction(out: Any, at: int, row: Any, top: Any, rule: Any, wording: Wording) -> int:
    _rank(row, wording.leaves, top)
    node, review = _decide(row, top[0], rule, wording)
    listed = len(top)
    if node != top[0]:  # The answer backed off, so list its siblings instead of the leaves.
        siblings = wording.nodes[wording.siblings[node, 0] : wording.siblings[node, 1]]
        listed = min(listed, len(siblings))
        _rank(row, siblings, top[:listed])
    at = _put_label(out, at, node, row, True, wording)
    at = put(out, at, _REVIEW) if review else put(out, at, _NO_REVIEW)
    at = _put_list(out, at, top[:listed], row, False, wording)
    if wording.paths.shape[1] > 1:
        at = _put_list(out, put(out, at, _PATH), wording.paths[node], row, True, wording)
    return at


@step
def _put_no_label(out: Any, at: int, words: int, wording: Wording) -> int:
    at = put(out, at, _NO_LABEL)
    if wording.paths.shape[1] > 1:
        at = put(out, put(out, at, _PATH), _CLOSE)
    return put(out, at, _UNKNOWN if words else _BLANK)


@step
def _find_bytes(data: Any, length: int, offsets: Any) -> None:
    """Fills `offsets` with the byte at which each code point starts, given the first."""
    at = offsets[0]
    for point in range(length):
        lead = data[np.uint64(at)]
        at += 1
        if lead >= 128:
            at += 1 + (lead >= 0xE0) + (lead >= 0xF0)
        offsets[point + 1] = at


@step
def _put_explanation(out: Any, at: int, text: int, found: Any, data: Any, offsets: Any) -> int:
    """Writes an explanation. Its score is the sum of the rounded parts, so they add up exactly."""
    first, end = found.ends[text - 1] if text else 0, found.ends[text]
    bias, rest = np.rint(found.totals[text, 0] * _WEIGHT), np.rint(found.totals[text, 1] * _WEIGHT)
    score = bias + rest
    for span in range(first, end):
        score += np.rint(found.weights[span] * _WEIGHT)
    for key, units in ((_SCORE, score), (_BIAS, bias), (_REST, rest)):
        at = put_decimal(out, put(out, at, key), int(units), _WEIGHT, 9)
    if found.totals.shape[1] > 2:
        units = np.rint(found.totals[text, 2] * _WEIGHT)
        at = put_decimal(out, put(out, at, _ENCODER), int(units), _WEIGHT, 9)
    at = put(out, at, _CONTRIBUTIONS)
    for span in range(first, end):
        start, stop = found.spans[span, 0], found.spans[span, 1]
        at = put_escaped(out, put(out, at, _TEXT), data, offsets[start], offsets[stop])
        at = put_whole(out, put(out, at, _START), start)
        at = put_whole(out, put(out, at, _END), stop)
        units = np.rint(found.weights[span] * _WEIGHT)
        at = put(out, put_decimal(out, put(out, at, _SPAN_WEIGHT), int(units), _WEIGHT, 9), _NEXT)
    return put(out, put(out, at - (end > first), _CLOSE), _BRACE)


@kernel
def write(scores: Any, bundle: Any, count: int, rule: Any, note: bytes, explained: Any) -> Any:
    """Writes a batch's replies as a JSON array, adding the JSON `note` to each that has a label.

    `explained` is None, or the packed texts, the nodes explained and their attributions.
    """
    (probabilities, tallies), wording = scores, bundle.contents
    room = len(tallies) * (300 + (count + 2 + wording.paths.shape[1]) * (wording.longest + 60))
    room += len(tallies) * len(note)
    if explained is not None:
        data, sizes, nodes, found = explained
        lengths = np.frombuffer(sizes, np.int64)
        offsets = np.zeros(lengths.max() + 1 if len(lengths) else 1, np.int64)
        room += 40 * found.totals.size
        room += 110 * len(found.weights) + 24 * (found.spans[:, 1] - found.spans[:, 0]).sum()
    out, top = np.empty(room + 2, np.uint8), np.empty(count, np.int64)
    at = put(out, 0, _OPEN)
    for text, row in enumerate(probabilities):
        known = tallies[text, EVIDENCE] > 0
        if known:
            at = put(out, _put_prediction(out, at, row, top, rule, wording), note)
        else:
            at = _put_no_label(out, at, tallies[text, WORDS], wording)
        if explained is not None:
            _find_bytes(data, lengths[text], offsets)
            at = put(out, at, _EXPLANATION)
            if known:
                at = _put_piece(out, put(out, at, _LABEL), nodes[text], ID, wording)
                at = _put_explanation(out, at, text, found, data, offsets)
            else:
                at = put(out, at, _NULL)
            offsets[0] = offsets[lengths[text]]
        at = put(out, at, _NEXT)
    return out[: put(out, max(1, at - 1), _CLOSE)]
