"""A model's labels: a flat set, or a tree whose leaves are what it predicts."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from classmark.errors import InputError

MAX_LABELS = 2000
# Given in place of a label, it says that none of the labels fits a text. No model predicts it.
OUT_OF_SCOPE = "(out of scope)"


class Label(BaseModel, frozen=True):
    label: str
    name: str
    parent: str | None = None
    description: str = ""
    rows: int = 0


def nearest(label: str, known: Iterable[str]) -> str:
    """The known labels most like an unknown one, for a message."""
    matcher = difflib.SequenceMatcher(b=label[:100].casefold())

    def likeness(other: str) -> float:
        matcher.set_seq1(other.casefold())
        return matcher.ratio()

    return ", ".join(map(repr, sorted(known, key=likeness, reverse=True)[:3]))


def _natural_order(label: Label) -> tuple[list[str], str]:
    parts = re.split("([0-9]+)", label.label)
    return [part.zfill(20) if at % 2 else part for at, part in enumerate(parts)], label.label


class LabelSet:
    """Labels numbered as *nodes*: level by level, with siblings side by side."""

    def __init__(self, labels: Sequence[Label]) -> None:
        children: dict[str | None, list[Label]] = defaultdict(list)
        for label in sorted(labels, key=_natural_order):
            children[label.parent].append(label)
        self.nodes: list[Label] = []
        self.paths: list[tuple[int, ...]] = []
        groups: list[tuple[int, int, int, int]] = []
        parent = -1
        while parent < len(self.nodes):
            above = self.paths[parent] if parent >= 0 else ()
            siblings = children.pop(self.nodes[parent].label if parent >= 0 else None, [])
            first, end = len(self.nodes), len(self.nodes) + len(siblings)
            if siblings:
                groups.append((parent, first, end, len(above)))
            self.nodes += siblings
            self.paths += [(*above, node) for node in range(first, end)]
            parent += 1
        self.index = {label.label: node for node, label in enumerate(self.nodes)}
        if not labels or len(self.index) != len(labels):
            raise InputError("The labels do not form a tree: each needs one way up to the top.")
        self.groups = np.array(groups, np.int64)
        self.leaves = np.setdiff1d(np.arange(len(self.nodes)), self.groups[:, 0])
        self.depths = np.array(list(map(len, self.paths)))  # The top level is 1.
        self.depth = len(self.paths[-1])
        self.top_count = groups[0][2]  # The top-level labels are this many nodes, the first.
        self.ids = [label.label for label in self.nodes]
        self.names = [label.name for label in self.nodes]

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def path_table(self) -> NDArray[np.int64]:
        """Each node's path from the top, padded with -1."""
        return np.array([path + (-1,) * (self.depth - len(path)) for path in self.paths], np.int64)

    @cached_property
    def leaves_under(self) -> NDArray[np.bool_]:
        """Nodes x leaves. A leaf is under itself."""
        under = np.zeros((len(self), len(self.leaves)), bool)
        for column, leaf in enumerate(self.leaves):
            under[self.paths[leaf], column] = True
        return under

    def node(self, label: str) -> int:
        if label not in self.index:
            raise InputError(
                f"The model has no such label. The nearest: {nearest(label, self.ids)}."
            )
        return self.index[label]
