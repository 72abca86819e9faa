"""A Label Studio project's labelling form: where its text is, and which choice is which label."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from classmark.errors import InputError, LimitError
from classmark.labels import LabelSet
from classmark_service.protocols.label_studio.text import fill, has_variable

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_MAX_CHARACTERS = 1 << 20
_MAX_DEPTH = 32
_MAX_TO_REMEMBER = 1 << 16

Choice = tuple[str, ...]  # A choice's value, after those of the choices above it.
_Placed = tuple["Element", str]


@dataclass(frozen=True, slots=True)
class Control:
    """A <Choices> or a <Taxonomy> that offers some of the model's labels."""

    kind: str  # "choices" or "taxonomy"
    name: str
    to_name: str
    multiple: bool
    nested: bool  # Whether a result spells a choice as its whole path.
    parent: int | None  # The label whose choice makes this control appear.
    shown: Sequence[str]  # All its choices, labels or not.
    nodes: Mapping[Choice, Sequence[int]]  # A name that repeats in a tree may mean several.
    choices: Mapping[int, Choice]

    @property
    def numbered(self) -> bool:
        """Whether it shows only numbers, as a rating does."""
        return all(map(str.isdigit, self.shown))

    def result(self, nodes: Sequence[int]) -> dict[str, Any]:
        values = [self.choices[node] if self.nested else self.choices[node][0] for node in nodes]
        names = {"from_name": self.name, "to_name": self.to_name}
        return {**names, "type": self.kind, "value": {self.kind: values}}


@dataclass(frozen=True, slots=True)
class Form:
    """One text, and the controls that together give its label."""

    template: str
    controls: Sequence[Control]
    rivals: frozenset[str]  # The other controls that offer labels.
    names: frozenset[str]  # The name of every element on the form.

    def text(self, data: Mapping[str, Any]) -> str:
        """A task's text, which is empty if the task has none."""
        return fill(self.template, data)


def _parse(xml: str) -> "Element":
    from defusedxml import ElementTree

    if len(xml) > _MAX_CHARACTERS:
        raise LimitError(f"The labelling config is over {_MAX_CHARACTERS:,} characters.")
    try:
        return ElementTree.fromstring(xml, forbid_dtd=True)
    except (ElementTree.ParseError, ValueError):
        raise InputError("The labelling config must be well-formed XML, with no DTD.") from None


def _attributes(element: "Element") -> dict[str, str]:
    """Returns an element's attributes by lower-case name, since Label Studio ignores case."""
    return {name.lower(): value for name, value in element.items()}


def _offered(element: "Element", above: Choice, depth: int = 0) -> Iterator[tuple[Choice, str]]:
    """Yields each choice's path as results spell it, with any aliases, and its visible text."""
    for child in element if depth < _MAX_DEPTH else ():
        given = _attributes(child)
        path = above
        if child.tag == "Choice":
            shown = given.get("value", "")
            path = (*above, given.get("alias") or shown)
            yield path, shown
        yield from _offered(child, path, depth + 1)


class _Matcher:
    """Finds the labels that choices mean. A choice may spell a label's id or its name."""

    def __init__(self, labels: LabelSet) -> None:
        self._index = labels.index
        self.parents = [path[-2] if len(path) > 1 else None for path in labels.paths]
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for node, spellings in enumerate(zip(labels.ids, labels.names, strict=True)):
            for word in set(spellings):
                self._exact.setdefault(word, []).append(node)
            for word in {word.casefold() for word in spellings}:
                self._folded.setdefault(word, []).append(node)

    def find(self, value: str, shown: str, parents: Container[int | None] = ()) -> list[int]:
        """Returns the labels that a choice spells. Exact case wins, then being under `parents`."""
        found = self._exact.get(value) or self._exact.get(shown)
        found = found or self._folded.get(value.casefold()) or self._folded.get(shown.casefold())
        found = [node for node in found or () if self.parents[node] in parents] or found or []
        return [self._index[value]] if self._index.get(value) in found else found

    def match(self, control: "Element", parent: int | None) -> dict[Choice, list[int]]:
        """Maps each choice to its labels. Its parent and siblings settle an ambiguous name."""
        offered = list(_offered(control, ()))
        sure = [self.find(path[-1], shown) for path, shown in offered if len(path) == 1]
        beside = {self.parents[found[0]] for found in sure if len(found) == 1}
        above: dict[Choice, Container[int | None]] = {(): beside if parent is None else [parent]}
        nodes: dict[Choice, list[int]] = {}
        for path, shown in offered:
            if found := self.find(path[-1], shown, above.get(path[:-1], ())):
                above[path] = nodes[path] = found
        return nodes


def _conditions(element: "Element", when: str = "", depth: int = 0) -> Iterator[_Placed]:
    """Yields each control, and the choice that must be selected for it to be visible, if any."""
    given = _attributes(element)
    if given.get("visiblewhen") == "choice-selected":
        when = given.get("whenchoicevalue", "")
    if element.tag in ("Choices", "Taxonomy"):
        yield element, when
    elif depth < _MAX_DEPTH:
        for child in element:
            yield from _conditions(child, when, depth + 1)


def _controls(root: "Element", labels: LabelSet) -> Iterator[Control]:
    matcher = _Matcher(labels)
    for element, when in _conditions(root):
        given = _attributes(element)
        tree = element.tag == "Taxonomy"
        nested = tree or given.get("allownested") == "true"
        topics = [node for node in matcher.find(when, when, [None]) if node in matcher.parents]
        parent = topics[0] if len(topics) == 1 else None
        matched = matcher.match(element, parent)
        nodes = {path if nested else path[-1:]: found for path, found in matched.items()}
        if nodes and given.get("perregion") != "true":
            yield Control(
                kind=element.tag.lower(),
                name=given.get("name", ""),
                to_name=given.get("toname", ""),
                multiple=tree or given.get("choice") == "multiple",
                nested=nested,
                parent=parent,
                shown=[shown for _, shown in _offered(element, ())],
                nodes=nodes,
                choices={node: choice for choice, found in nodes.items() for node in found},
            )


def _together(controls: Sequence[Control], labels: LabelSet) -> list[Control]:
    """Picks the controls to read: the one with most labels, and any that add to it."""
    first, *others = sorted(controls, key=lambda control: -len(control.nodes))
    taken, offered = [first], set(first.choices)
    for control in others:
        rating = control.numbered and not first.numbered
        if control.to_name == first.to_name and not rating and _adds(control, offered, labels):
            taken.append(control)
            offered.update(control.choices)
    return [control for control in controls if control in taken]


def _adds(control: Control, offered: set[int], labels: LabelSet) -> bool:
    """Whether a control adds labels to those `offered`.

    An unrelated question may share a choice, such as "Other", with the model. So most choices must
    be new labels, or one must have a unique name and be above or below an offered label.
    """
    fresh = [nodes for nodes in control.nodes.values() if not offered.issuperset(nodes)]
    if 2 * len(fresh) > len(control.shown):
        return True
    above = {node for each in offered for node in labels.paths[each][:-1]}
    return any(
        (node in above or control.parent is not None or offered.intersection(labels.paths[node]))
        and labels.names.count(labels.names[node]) == 1
        for node, *_ in fresh
    )


def read_form(xml: str, labels: LabelSet) -> Form:
    """Reads a labelling config. Each request repeats it, so small ones are remembered."""
    return (_remembered if len(xml) < _MAX_TO_REMEMBER else _read)(xml, labels)


def _read(xml: str, labels: LabelSet) -> Form:
    root = _parse(xml)
    texts = [_attributes(each) for each in root.iter() if each.tag in ("Text", "HyperText")]
    templates = {
        text.get("name"): text["value"]
        for text in texts
        if has_variable(text.get("value", "")) and text.get("valuetype") != "url"
    }
    controls = list(_controls(root, labels))
    if not (usable := [control for control in controls if control.to_name in templates]):
        raise InputError(
            'The labelling config needs a <Text value="$key">, and <Choices> or a <Taxonomy> for '
            f"it that lists the model's labels, such as {', '.join(map(repr, labels.ids[:3]))}."
        )
    taken = _together(usable, labels)
    rivals = frozenset(control.name for control in controls if control not in taken)
    names = frozenset(name for each in root.iter() if (name := _attributes(each).get("name")))
    return Form(templates[taken[0].to_name], taken, rivals, names)


_remembered = lru_cache(16)(_read)
