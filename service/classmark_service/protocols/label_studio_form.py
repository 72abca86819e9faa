"""A Label Studio project's labelling form: where its text is, and which choice is which label."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from classmark.errors import InputError, LimitError
from classmark.labels import LabelSet

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_MOST_CHARACTERS, _DEEPEST = 1 << 20, 32
_MOST_TO_REMEMBER = 1 << 16

Choice = tuple[str, ...]  # A choice's value, after those of the choices above it.


@dataclass(frozen=True, slots=True)
class Form:
    kind: str  # "choices" or "taxonomy"
    from_name: str
    to_name: str
    key: str
    multiple: bool
    nested: bool  # Whether a result spells a choice as its whole path.
    nodes: Mapping[Choice, int]
    choices: Mapping[int, Choice]

    def text(self, data: Mapping[str, Any]) -> str:
        """A task's text. A CSV import turns a text of digits into a number."""
        found: Any = data
        for part in [self.key] if self.key in data else self.key.split("."):
            found = found.get(part) if isinstance(found, dict) else None
        return str(found) if type(found) in (str, int, float) else ""

    def result(self, nodes: Sequence[int]) -> dict[str, Any]:
        values = [self.choices[node] if self.nested else self.choices[node][0] for node in nodes]
        names = {"from_name": self.from_name, "to_name": self.to_name}
        return {**names, "type": self.kind, "value": {self.kind: values}}


def _parse(xml: str) -> "Element":
    from defusedxml import ElementTree

    if len(xml) > _MOST_CHARACTERS:
        raise LimitError(f"The labelling config is over {_MOST_CHARACTERS:,} characters.")
    try:
        return ElementTree.fromstring(xml, forbid_dtd=True)
    except (ElementTree.ParseError, ValueError):
        raise InputError("The labelling config must be well-formed XML, with no DTD.") from None


def _attributes(element: "Element") -> dict[str, str]:
    """Label Studio ignores the case of their names."""
    return {name.lower(): value for name, value in element.items()}


def _offered(element: "Element", above: Choice, depth: int = 0) -> Iterator[tuple[Choice, str]]:
    """Each choice as a result spells it, which is by its alias if it has one, and as shown."""
    for child in element if depth < _DEEPEST else ():
        given, path = _attributes(child), above
        if child.tag == "Choice":
            shown = given.get("value", "")
            path = (*above, given.get("alias") or shown)
            yield path, shown
        yield from _offered(child, path, depth + 1)


def _match(control: "Element", labels: LabelSet, nested: bool) -> dict[Choice, int]:
    """A choice may spell a label's id or its name. Case matters only where it must."""
    known = {name.casefold(): node for node, name in enumerate(labels.names)}
    known |= {label.casefold(): node for node, label in enumerate(labels.ids)}
    known |= {name: node for node, name in enumerate(labels.names)} | labels.index
    # Names may repeat in a tree, under different parents.
    under = {(path[-2], labels.names[path[-1]]): path[-1] for path in labels.paths if len(path) > 1}
    nodes: dict[Choice, int] = {}
    for path, shown in _offered(control, ()):
        found = [labels.index.get(path[-1]), under.get((nodes.get(path[:-1], -1), shown))]
        found += [
            known.get(word) for word in (path[-1], shown, path[-1].casefold(), shown.casefold())
        ]
        if (node := next((each for each in found if each is not None), None)) is not None:
            nodes[path if nested else path[-1:]] = node
    return nodes


def _forms(root: "Element", labels: LabelSet) -> Iterator[Form]:
    texts = [_attributes(each) for each in root.iter() if each.tag in ("Text", "HyperText")]
    keys = {
        text.get("name"): text["value"][1:]
        for text in texts
        if text.get("value", "").startswith("$") and text.get("valuetype") != "url"
    }
    for control in root.iter():
        given, tree = _attributes(control), control.tag == "Taxonomy"
        to_name = given.get("toname", "")
        if (tree or control.tag == "Choices") and to_name in keys:
            nested = tree or given.get("allownested") == "true"
            nodes = _match(control, labels, nested)
            if nodes and given.get("perregion") != "true":
                choices = {node: choice for choice, node in nodes.items()}
                multiple = tree or given.get("choice") == "multiple"
                names = control.tag.lower(), given.get("name", ""), to_name, keys[to_name]
                yield Form(*names, multiple, nested, nodes, choices)


def read_form(xml: str, labels: LabelSet) -> Form:
    """The control that offers most of the model's labels. Each request repeats the config."""
    return (_remembered if len(xml) < _MOST_TO_REMEMBER else _read)(xml, labels)


def _read(xml: str, labels: LabelSet) -> Form:
    root = _parse(xml)
    if form := max(_forms(root, labels), key=lambda each: len(each.choices), default=None):
        return form
    raise InputError(
        'The labelling config needs a <Text value="$key">, and <Choices> or a <Taxonomy> for it '
        f"that lists the model's labels, such as {', '.join(map(repr, labels.ids[:3]))}."
    )


_remembered = lru_cache(16)(_read)
