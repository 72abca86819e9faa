"""Each verb's options: their names and types, their checks, and how errors spell them."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from classmark.errors import ClassmarkError, InputError
from classmark.interop.columns import as_python
from classmark.shares.counting import Method
from classmark_training.learners import NAMES, PROJECTIONS
from classmark_training.options import TRAINED_TASKS, Loss
from classmark_training.teachers import METHODS


def _one_of(choices: Collection[str]) -> AfterValidator:
    def check(value: str) -> str:
        if value not in choices:
            raise ValueError(f"Input should be one of {', '.join(map(repr, choices))}")
        return value

    return AfterValidator(check)


_repeatable = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_as_tuple = AfterValidator(lambda values: tuple(values))
_path_as_text = BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value)
Names = Annotated[str | tuple[str, ...] | list[str], _repeatable, _as_tuple]
File = Annotated[str | Path, AfterValidator(lambda path: Path(path))]
Files = Annotated[File | tuple[File, ...] | list[File], _repeatable, _as_tuple]
NameOrPath = Annotated[str | Path, _path_as_text]


class Columns(TypedDict, total=False):
    """The columns to use, where `texts` or `labels` is a table."""

    text_columns: Names
    label_columns: Names


class _Learning(Columns, total=False):
    sheets: Files
    encoder: NameOrPath
    seed: Annotated[int, Field(ge=0, lt=2**32)]


class TrainArguments(_Learning, total=False):
    task: Annotated[str, _one_of(TRAINED_TASKS)]
    multi_label: bool
    share_columns: Names
    value_column: str
    skewed: bool
    learner: Annotated[str, _one_of(NAMES)]
    lexicon: Files
    positive: Annotated[str, Field(coerce_numbers_to_str=True)]
    vectors: NameOrPath
    words: Names
    projection: Annotated[str, _one_of(PROJECTIONS)]
    dimensions: Annotated[int, Field(ge=1, le=1000, strict=True)]
    method: Annotated[str, _one_of(METHODS)]
    tier: Literal["fast", "accurate"]
    loss: Loss
    max_features: Annotated[int, Field(ge=1, strict=True)]
    keep_rows: bool
    description: str
    credit: str
    licence: str
    limits: Names
    scheduler: str


class EvaluateArguments(Columns, total=False):
    target_precision: float
    target_recall: dict[Annotated[str, Field(coerce_numbers_to_str=True)], float]
    report: File
    suspects: File
    pages: File


class SuggestArguments(_Learning, total=False):
    random: bool
    output: File
    coders: Annotated[int, Field(ge=1, le=50)]
    overlap: Annotated[float, Field(ge=0, le=1)]
    curve: bool


class EstimateArguments(Columns, total=False):
    level: Annotated[int, Field(ge=1)]
    method: Method
    plot: File
    output: File


# A flag that can be repeated is a plural in Python, where its own spelling works too.
_PLURALS = {
    name: f"{name}s" for name in ("text_column", "label_column", "share_column", "word", "limit")
}
# The flags whose argument is not simply their name with underscores.
_ARGUMENTS = {
    "--text-column": "texts",
    "--label-column": "labels",
    "--labels": "sheets",
    "--no-rows": "keep_rows=False",
}
_VALUES = "|".join((r"\d+", "none", "accurate", "pool", "hopkins-king", *NAMES, *PROJECTIONS))
# A whole command, which stays as it is, or a flag with perhaps its value.
_FLAG = re.compile(
    rf"classmark [\w@ -]+|(?<![^ `(])`?(?P<flag>--[a-z][a-z-]*)(?: (?P<value>{_VALUES})\b(?!-))?`?"
)


def checked_options(verb: str, kind: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options, checked against the TypedDict `kind`. One that is None is left out."""
    known = kind.__annotations__
    options = {}
    for name, value in given.items():
        if (option := _PLURALS.get(name, name)) not in known:
            (nearest,) = difflib.get_close_matches(name, known, n=1, cutoff=0)
            raise InputError(f"{verb} has no option `{name}`. The nearest is `{nearest}`.")
        if (value := as_python(value)) not in (None, []):
            if option in options:
                raise InputError(f"`{option}` is given twice, under two spellings. Keep one.")
            options[option] = value
    return dict(checked_value(kind, options))


def checked_value(kind: Any, value: object, name: str = "") -> Any:
    """A value as the type `kind`. An error names the argument `name`, or else the key at fault."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        raise InputError(f"`{name or first['loc'][0]}` cannot be used: {why}.") from None


def flag_of(option: str) -> str:
    """The command's flag for an option."""
    spellings = {"keep_rows": "no_rows", **{plural: own for own, plural in _PLURALS.items()}}
    return "--" + spellings.get(option, option).replace("_", "-")


def _as_argument(match: re.Match[str]) -> str:
    if not (flag := match["flag"]):
        return match[0]
    name = _ARGUMENTS.get(flag, flag.removeprefix("--").replace("-", "_"))
    if not (value := match["value"]):
        return f"`{name}`"
    return f"`{name}={value}`" if value.isdecimal() else f'`{name}="{value}"`'


@contextmanager
def python_errors() -> Iterator[None]:
    """Rewrites the flags in an error as Python's arguments: `--tier accurate` as `tier="accurate"`.

    Messages below this boundary are written once, with the command's flags.
    """
    try:
        yield
    except ClassmarkError as error:
        message = str(error).replace("as in a;b", 'as in ["a", "b"]')
        error.args = (_FLAG.sub(_as_argument, message),)
        raise
