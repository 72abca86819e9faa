"""Decides each text's label, and writes a batch's replies as JSON (see `classmark.replies`).

Building a dictionary for each text would take longer than scoring it.
"""

from typing import Any, NamedTuple

import numpy as np

from classmark.kernels.compiler import kernel, step
from classmark.kernels.review import DECIDED, DOUBTFUL, judge, millionths
from classmark.kernels.tallies import EVIDENCE, MILLION
from classmark.kernels.writing import literal, put, put_decimal, put_escaped, put_whole

# The two JSON strings that `Wording.pieces` holds for each node.
ID, NAME = range(2)
_WEIGHT = 10**9

_LABEL, _NAME, _PROBABILITY = map(literal, ('{"label":', ',"name":', ',"probability":'))
_REVIEW, _NO_REVIEW = literal(',"review":true,"top":['), literal(',"review":false,"top":[')
_PATH, _EXPLANATION, _NULL = map(literal, (',"path":[', ',"explanation":', "null"))
_SCORE, _BIAS, _REST = map(literal, (',"score":', ',"bias":', ',"rest":'))
_ENCODER = literal(',"encoder":')
_CONTRIBUTIONS, _TEXT = literal(',"contributions":['), literal('{"text":"')
_START, _END, _SPAN_WEIGHT = map(literal, ('","start":', ',"end":', ',"weight":'))
_NO_LABEL = literal('{"label":null,"name":null,"probability":null,"review":true,"top":[]')
_OPEN, _CLOSE, _NEXT = map(literal, ("[", "]", "},"))
_BRACE = literal("}")


class Wording(NamedTuple):
    leaves: Any
    paths: Any
    siblings: Any  # For each node, the start and end of its range of siblings.
    nodes: Any  # 0, 1, 2 and so on.
    pieces: Any  # Each node's id and name as JSON strings, then each verdict's reason, end to end.
    starts: Any
    longest: int  # Twice the most bytes that a piece takes.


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


@kernel
def decide(scores: Any, bundle: Any, packed: bytes) -> Any:
    """Returns each text's node, probability and verdict, exactly as `write` reports them."""
    (probabilities, tallies), wording = scores, bundle.contents
    count, top, rule = len(tallies), np.empty(1, np.int64), np.frombuffer(packed, np.float64)
    nodes, shares, verdicts = np.empty(count, np.int64), np.empty(count), np.empty(count, np.int64)
    for text, row in enumerate(probabilities):
        _rank(row, wording.leaves, top)
        nodes[text], verdicts[text] = judge(row, tallies[text], top[0], wording.paths, rule)
        shares[text] = millionths(row[nodes[text]]) / MILLION
    return nodes, shares, verdicts


@step
def _put_piece(out: Any, at: int, node: int, piece: int, wording: Wording) -> int:
    first, end = wording.starts[2 * node + piece], wording.starts[2 * node + piece + 1]
    return put(out, at, wording.pieces[first:end])


@step
def _put_label(out: Any, at: int, node: int, row: Any, named: bool, wording: Wording) -> int:
    at = _put_piece(out, put(out, at, _LABEL), node, ID, wording)
    if named:
        at = _put_piece(out, put(out, at, _NAME), node, NAME, wording)
    return put_decimal(out, put(out, at, _PROBABILITY), millionths(row[node]), MILLION, 6)


@step
def _put_list(out: Any, at: int, nodes: Any, row: Any, named: bool, wording: Wording) -> int:
    for node in nodes:
        if node >= 0:
            at = put(out, _put_label(out, at, node, row, named, wording), _NEXT)
    return put(out, at - 1, _CLOSE)


@step
def _put_prediction(
    out: Any, at: int, row: Any, top: Any, node: int, review: bool, wording: Wording
) -> int:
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
def _put_no_label(out: Any, at: int, wording: Wording) -> int:
    at = put(out, at, _NO_LABEL)
    if wording.paths.shape[1] > 1:
        at = put(out, put(out, at, _PATH), _CLOSE)
    return at


@step
def _put_reason(out: Any, at: int, verdict: int, wording: Wording) -> int:
    piece = 2 * len(wording.nodes) + verdict
    return put(out, at, wording.pieces[wording.starts[piece] : wording.starts[piece + 1]])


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
def write(scores: Any, bundle: Any, count: int, packed: bytes, note: bytes, explained: Any) -> Any:
    """Writes a batch's replies as a JSON array, adding the JSON `note` to each that is DOUBTFUL.

    `explained` is None, or the packed texts, the nodes explained and their attributions.
    """
    (probabilities, tallies), wording = scores, bundle.contents
    rule = np.frombuffer(packed, np.float64)
    room = len(tallies) * (300 + (count + 3 + wording.paths.shape[1]) * (wording.longest + 60))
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
        _rank(row, wording.leaves, top)
        node, verdict = judge(row, tallies[text], top[0], wording.paths, rule)
        if known:
            at = _put_prediction(out, at, row, top, node, verdict != DECIDED, wording)
        else:
            at = _put_no_label(out, at, wording)
        at = put(out, at, note) if verdict == DOUBTFUL else _put_reason(out, at, verdict, wording)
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
