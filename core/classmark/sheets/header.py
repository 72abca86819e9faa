"""Finds the header among a table's first rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from classmark.sheets.cells import fold

SAMPLE_ROWS = 50
_REMARKS = ("#", "sep=")


@dataclass(frozen=True)
class Header:
    index: int
    matches: int


def find_header(rows: Sequence[Sequence[str]], expect: Sequence[str]) -> Header | None:
    """The row with most of the expected names, or else the first that is not a title."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    used = [index for index, count in enumerate(filled) if count]
    if not used:
        return None
    wanted = set(map(fold, expect)) - {""}
    best = Header(_below_titles(rows, filled, used), 0)
    widest = 0
    for place, index in enumerate(used):
        matches = len(wanted.intersection(map(fold, rows[index])))
        # A data cell may also say "text", and taking its row as the header would drop the rows
        # above. So those must be narrower or end with a blank row, unless a second name matches.
        stands_out = filled[index] > widest or not filled[index - 1] or matches > 1
        # With one column, a title is no narrower, so allow one line above, or only comment lines.
        titled = filled[index] == 1 and (
            place == 1 or all(rows[above][0].startswith(_REMARKS) for above in used[:place])
        )
        if (stands_out or titled) and matches > best.matches:
            best = Header(index, matches)
        widest = max(widest, filled[index])
    return best


def _below_titles(rows: Sequence[Sequence[str]], filled: list[int], used: list[int]) -> int:
    first = used[0]
    wide = next((index for index in used if filled[index] > 1), first)
    if wide == first or any(len(rows[i]) != len(rows[wide]) for i in used if i > wide):
        return first
    title = rows[first]
    set_apart = not filled[wide - 1]
    padded = len(title) > 1 and " " in title[0].strip()
    return wide if set_apart or padded or title[0].startswith(_REMARKS) else first
