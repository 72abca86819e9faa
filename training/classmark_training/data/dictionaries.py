"""Reads dictionaries: LIWC's .dic format, a list of words, or a table of words and categories."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from classmark.errors import InputError, LimitError
from classmark.kernels.lexicon import WILDCARD, spell
from classmark.sheets import open_sheet
from classmark.sheets.streams import open_lines
from classmark_training.options import Categories

log = logging.getLogger(__name__)

MAX_LINES = 200_000
MAX_CATEGORIES = 1000
_MAX_LINE_LENGTH = 10_000
_MAX_ENTRY_LENGTH = 200
_CATEGORY = re.compile(r"([0-9]{1,9})\s+(.+?)(?: \(.*\))?")
_IDS = re.compile(r"[0-9]{1,9}(\s+[0-9]{1,9})*")
# As in `like (02 134)125/464` and `kind <of>131/125`: the category depends on a neighbour.
_CONDITION = re.compile(r"\s(<[^<>]+>|\([0-9 ]+\))[0-9]")


class Line(NamedTuple):
    number: int
    entry: str  # Blank if the line's syntax is not supported.
    categories: Sequence[str]


def read_dictionaries(paths: Sequence[Path]) -> Categories:
    """Merges dictionaries. A word also keeps the categories of other files' matching wildcards."""
    read = [_read(path) for path in paths]
    members: dict[str, set[str]] = {name: set() for names, _ in read for name in names}
    _check_categories(" with ".join(map(str, paths)), len(members))
    for entry in {entry for _, entries in read for entry in entries}:
        stem = entry.removesuffix(WILDCARD)
        wildcards = [stem[:end] + WILDCARD for end in range(len(stem), stem.rfind(" ") + 1, -1)]
        for _, entries in read:
            for name in next((entries[x] for x in (entry, *wildcards) if x in entries), ()):
                members[name].add(entry)
    return tuple((name, tuple(sorted(entries))) for name, entries in members.items())


def _check_categories(where: object, count: int) -> None:
    if count > MAX_CATEGORIES:
        raise LimitError(f"{where} has over {MAX_CATEGORIES:,} categories. Keep those you need.")


def _check_lines(path: Path, count: int) -> None:
    if count > MAX_LINES:
        raise LimitError(f"{path} has over {MAX_LINES:,} lines. Keep the entries you need.")


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with open_lines(path) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            _check_lines(path, number)
            if len(line) > _MAX_LINE_LENGTH:
                raise LimitError(
                    f"{path}, line {number}: over {_MAX_LINE_LENGTH:,} characters. "
                    "Give one entry a line."
                )
            if line:
                yield number, line


def _read(path: Path) -> tuple[list[str], dict[str, set[str]]]:
    """Returns a file's category names in order, and the categories of each normalised entry."""
    names, lines = _parse(path)
    _check_categories(path, len(names))
    stems = [line.entry.removesuffix(WILDCARD) for line in lines]
    entries: dict[str, set[str]] = defaultdict(set)
    refused = []
    for line, stem, spelt in zip(lines, stems, spell(stems), strict=True):
        wild = stem != line.entry
        if not spelt or WILDCARD in spelt or len(stem) > _MAX_ENTRY_LENGTH:
            refused.append(line.number)
        elif wild and (stem[-1].isspace() or spelt[-1].isascii() > spelt[-1].isalnum()):
            refused.append(line.number)  # The * stands alone, or is part of an emoticon.
        else:
            entries[spelt + WILDCARD * wild].update(line.categories)
    if not entries:
        raise InputError(f"{path} has no usable entry. Give a word or a phrase on each line.")
    if refused:
        log.warning(
            "%s: left out %d of %d entries, which have a condition, a * that ends no word, a "
            "number that may be a category, or punctuation that is not matched. "
            "Their lines: %s",
            *(path, len(refused), len(lines), ", ".join(map(str, refused))),
        )
    return names, entries


def _parse(path: Path) -> tuple[list[str], list[Line]]:
    name = Path(path.name.removesuffix(".gz"))
    if name.suffix.lower() not in (".dic", ".txt"):
        lines = list(_table(path))
        return list(dict.fromkeys(line.categories[0] for line in lines)), lines
    texts = list(_numbered_lines(path))
    if name.suffix.lower() == ".dic" or (texts and texts[0][1] == "%"):
        return _liwc(path, texts)
    for number, text in texts:
        if "\t" in text:
            raise InputError(
                f"{path}, line {number}: a word list has one entry a line, and this has a tab. "
                "For categories, use a .tsv file with the columns word and category."
            )
    return [name.stem], [Line(number, text, [name.stem]) for number, text in texts]


def _table(path: Path) -> Iterator[Line]:
    with open_sheet(path, expect=("word", "category")) as sheet:
        indices, batch = [sheet.column("word"), sheet.column("category")], sheet.read()
    _check_lines(path, len(batch.rows))
    for row, *cells in zip(batch.rows, *map(batch.strings, indices), strict=True):
        entry, category = (cell.strip() for cell in cells)
        if entry and category:
            yield Line(row, entry, [category])
        elif entry or category:
            raise InputError(f"{path}, row {row}: give both a word and a category, or neither.")


def _liwc(path: Path, texts: Sequence[tuple[int, str]]) -> tuple[list[str], list[Line]]:
    marks = [at for at, (_, text) in enumerate(texts) if text == "%"]
    if len(marks) < 2 or marks[0]:
        raise InputError(
            f"{path} must start with its categories, between two lines that hold only %. "
            "If it is a plain list of words, name it .txt."
        )
    _check_categories(path, marks[1] - 1)
    names: dict[int, str] = {}
    for number, text in texts[1 : marks[1]]:
        found = _CATEGORY.fullmatch(text)
        if not found or int(found[1]) in names or found[2] in names.values():
            raise InputError(
                f"{path}, line {number}: give a category as its own number, then its own name."
            )
        names[int(found[1])] = found[2]
    return list(names.values()), [_entry(path, *line, names) for line in texts[marks[1] + 1 :]]


def _entry(path: Path, number: int, text: str, names: dict[int, str]) -> Line:
    if _CONDITION.search(text):
        return Line(number, "", ())
    entry, _, ids = text.partition("\t")
    if not ids:
        words = text.split()
        end = len(words)
        while end > 1 and _IDS.fullmatch(words[end - 1]):
            end -= 1
        entry, ids = " ".join(words[:end]), " ".join(words[end:])
    elif (last := re.search(r" ([0-9]{1,9}) *$", entry)) and int(last[1]) in names:
        return Line(number, "", ())  # The number may be a word, or a category after a space.
    if not _IDS.fullmatch(ids.strip()):
        raise InputError(f"{path}, line {number}: give an entry, then its categories' numbers.")
    if unknown := [own for own in ids.split() if int(own) not in names]:
        raise InputError(
            f"{path}, line {number}: there is no category {unknown[0]}. Add it at the top."
        )
    return Line(number, entry.strip(), [names[int(own)] for own in ids.split()])
