"""Plots as inline SVG. They hold numbers and fixed words only, never a user's text or label."""

import io
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from markupsafe import Markup

from classmark_training.report.confidence import Bin, Cut
from classmark_training.report.history import Point
from classmark_training.report.scored import Rate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Item = TypeVar("Item")

_INK, _GREY = "#1f5a96", "#7b8591"
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "xtick.color": "#4d5661",
    "ytick.color": "#4d5661",
}


def svg(draw: Callable[["Axes", Sequence[Item]], None], items: Sequence[Item]) -> Markup:
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    # The salt makes ids repeatable, and different in each plot of the page.
    with style.context(["default", {**_STYLE, "svg.hashsalt": draw.__name__}]):
        figure = Figure(figsize=(4.6, 3.4), layout="constrained")
        buffer = io.StringIO()
        axes = figure.subplots()
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        draw(axes, items)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(buffer, format="svg", metadata=metadata)
    drawing = buffer.getvalue()
    return Markup(re.sub(r'<g id="[^"]*"', "<g", drawing[drawing.index("<svg") :]))


def _with_intervals(axes: "Axes", places: Sequence[float], rates: Sequence[Rate]) -> None:
    lows, highs = [r.low for r in rates], [r.high for r in rates]
    axes.vlines(places, lows, highs, color=_INK, alpha=0.45, linewidth=1.2)
    axes.plot(places, [r.share for r in rates], "o-", color=_INK, markersize=4, clip_on=False)


def reliability(axes: "Axes", bins: Sequence[Bin]) -> None:
    axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1)
    _with_intervals(axes, [b.probability for b in bins], [b.right for b in bins])
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Probability of the answer", ylabel="Answers right")


def coverage(axes: "Axes", cuts: Sequence[Cut]) -> None:
    places, shares = [cut.coverage for cut in cuts], [cut.right.share for cut in cuts]
    lows, highs = [cut.right.low for cut in cuts], [cut.right.high for cut in cuts]
    axes.fill_between(places, lows, highs, color=_INK, alpha=0.15, linewidth=0)
    axes.plot(places, shares, "o-", color=_INK, markersize=4, markevery=[0], clip_on=False)
    axes.set(xlim=(0, 1), ylim=(max(0, min(shares) - 0.05), 1), ylabel="Precision")
    axes.set_xlabel("Coverage: rows decided, surest first")
    axes.xaxis.set_major_formatter("{x:.0%}")


def learning(axes: "Axes", points: Sequence[Point]) -> None:
    sizes = [point.labelled for point in points]
    _with_intervals(axes, sizes, [point.accuracy for point in points])
    axes.set(xscale="log", xlabel="Labelled training rows (log scale)", ylabel="Accuracy")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_ylim(max(0, axes.get_ylim()[0]), min(1, axes.get_ylim()[1]))
    axes.minorticks_off()
