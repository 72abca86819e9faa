"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from classmark_training import learners
from classmark_training.teachers import METHODS

if TYPE_CHECKING:
    from classmark_training.data.files import Sources

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)
PROJECTIONS = tuple(learners.PROJECTIONS)


class Fraction(click.FloatRange):
    """A number from 0 to 1. Unlike a plain range, it refuses NaN."""

    def __init__(self, ends: bool = True) -> None:
        super().__init__(0, 1, min_open=not ends, max_open=not ends)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if 0 <= number <= 1 else self.fail(f"{value} is no share.", param, ctx)


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Makes one decorator of several options, which --help lists in this order."""

    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
output = click.option("--output", type=FILE, required=True, help="Its extension sets its format.")
text_columns = click.option(
    "--text-column",
    "text_columns",
    multiple=True,
    metavar="COLUMN",
    help="The column of texts. Repeat it to join columns.  [default: text]",
)
label_columns = click.option(
    "--label-column",
    "label_columns",
    multiple=True,
    metavar="COLUMN",
    help="The column of labels. Repeat it, top level first, for a hierarchy.  [default: label]",
)
columns = together(text_columns, label_columns)
codebook = click.option(
    "--codebook", type=FILE, help="A table of label, name and optionally parent and description."
)
labels = click.option(
    "--labels",
    "sheets",
    type=FILE,
    multiple=True,
    metavar="SHEET",
    help="A sheet from `suggest`, filled in. Repeat it for every round.",
)
encoder = click.option(
    "--encoder", default="default", help="The sentence encoder: a hub name, a folder, or none."
)
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
unlabelled = click.option("--unlabelled", type=FILE, multiple=True, help="More texts for the pool.")
method = click.option(
    "--method", type=click.Choice(METHODS), default="auto", help="How to use the pool."
)


def _label_and_number(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> Any:
    try:
        return {label: float(number) for label, number in (x.rsplit("=", 1) for x in pairs)}
    except ValueError:
        raise click.BadParameter("Write a label and a share, as in spam=0.9.") from None


target_recall = click.option(
    "--target-recall",
    multiple=True,
    metavar="LABEL=R",
    callback=_label_and_number,
    help="Give this label, or review, to this share of its texts. It can be repeated.",
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
name = click.option("--name", required=True, help="The model's name.")
promote = click.option("--promote", is_flag=True, help="Put this version in production.")
feedback = click.option(
    "--feedback/--no-feedback", default=True, help="Include the name's feedback."
)


# What to learn from and how. `train` and `validate` share these.
training = together(
    columns,
    click.option("--task", metavar="NAME", help="The task, if no other option implies it."),
    click.option("--multi-label", is_flag=True, help="A text has any number of labels, as a;b."),
    click.option(
        "--share-column",
        "share_columns",
        multiple=True,
        metavar="COLUMN",
        help="A label's votes or share. Repeat it for each label.",
    ),
    click.option(
        "--value-column", metavar="COLUMN", help="For --learner kernel: a number to predict."
    ),
    click.option("--skewed", is_flag=True, help="The rows are no random sample: promise nothing."),
    codebook,
    labels,
    click.option(
        "--learner",
        type=click.Choice(learners.NAMES),
        default="linear",
        help="The kind of model. A lexicon serves a dictionary as it is.",
    ),
    click.option(
        "--lexicon",
        "dictionaries",
        type=FILE,
        multiple=True,
        help="A dictionary, whose categories become features. It can be repeated.",
    ),
    click.option(
        "--vectors",
        metavar="random|pool|FILE",
        help="For --learner autoencoder: where word vectors start. The default is random.",
    ),
    click.option(
        "--word",
        "words",
        multiple=True,
        metavar="WORD",
        help="For --learner decision-list: the labels are this word's senses.",
    ),
    click.option(
        "--projection", type=click.Choice(PROJECTIONS), help="Learn from this, not n-grams."
    ),
    click.option("--dimensions", type=click.IntRange(1, 1000), help="The projection's size."),
    unlabelled,
    click.option("--out-of-scope", type=FILE, multiple=True, help="Texts that fit no label."),
    method,
    click.option(
        "--tier",
        type=click.Choice(["fast", "accurate"]),
        default="fast",
        help="Serve n-grams alone, or with the encoder.",
    ),
    encoder,
    click.option("--loss", type=click.Choice(["svm", "logistic"]), default="svm"),
    seed,
    click.option("--max-features", type=click.IntRange(1), help="Keep the model this small."),
    scheduler,
)


def present(given: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed. The library has the defaults of the others."""
    source = click.get_current_context().get_parameter_source
    return {
        name: value for name, value in given.items() if source(name) is not ParameterSource.DEFAULT
    }


def sources(data: Path, given: dict[str, Any]) -> "Sources":
    """Takes the options that name files to learn from out of `given`."""
    from classmark_training.data.files import Sources

    names = ("sheets", "unlabelled", "codebook", "dictionaries", "out_of_scope")
    return Sources(data, **{name: given.pop(name) for name in names if name in given})
