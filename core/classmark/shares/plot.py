"""Plots shares with their intervals."""

from collections.abc import Mapping
from typing import IO, Any
from warnings import catch_warnings, filterwarnings

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from classmark.shares.counting import Estimate, Share

_MAX_BARS, _MAX_PANELS = 60, 24
_COLUMNS = 4
_MAX_NAME_LENGTH = 36
# Users' labels are text, not formulas. An SVG leaves fonts to its viewer, so any script shows.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "classmark"}


def _short(name: str) -> str:
    name = " ".join("".join(c if c.isprintable() else " " for c in name).split())
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"


def _bars(shares: list[Share]) -> tuple[np.ndarray, np.ndarray]:
    """The estimates, and how far the intervals reach below and above. None becomes NaN."""
    middle, low, high = np.array([(s.estimate, s.low, s.high) for s in shares], float).T
    return middle, np.abs([middle - low, high - middle])


def _overall(whole: Estimate, labels: list[str], names: Mapping[str, str]) -> Figure:
    figure = Figure((8, 1.5 + 0.25 * len(labels)), layout="constrained")
    axes = figure.subplots()
    middle, reach = _bars([whole.proportions[x] for x in labels])
    axes.errorbar(middle, range(len(labels)), xerr=reach, fmt="o")
    axes.set_yticks(range(len(labels)), [_short(names[label]) for label in labels])
    axes.set(xlim=(0, None), ylim=(len(labels) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    return figure


def _panels(groups: Mapping[str, Estimate], labels: list[str], names: Mapping[str, str]) -> Figure:
    columns = min(_COLUMNS, len(labels))
    rows = -(-len(labels) // columns)
    ticks = list(map(_short, groups))
    figure = Figure((max(7, 3.4 * columns), 1 + 2.3 * rows), layout="constrained")
    step = -(-len(ticks) // 8)
    for at, label in enumerate(labels, 1):
        axes = figure.add_subplot(rows, columns, at)
        middle, reach = _bars([group.proportions[label] for group in groups.values()])
        axes.errorbar(range(len(ticks)), middle, yerr=reach, fmt="o", markersize=3)
        axes.set_xticks(range(0, len(ticks), step), ticks[::step], rotation=45, ha="right")
        axes.set_title(_short(names[label]), fontsize=10)
        axes.set_ylim(0, None)
        axes.yaxis.set(major_locator=MaxNLocator(4), major_formatter=PercentFormatter(1))
        axes.grid(alpha=0.3)
    return figure


def draw(
    file: IO[bytes],
    kind: str,
    whole: Estimate,
    groups: Mapping[str, Estimate],
    names: Mapping[str, str],
) -> None:
    """Plots the largest labels: a row each, or with `groups` a panel each. `kind` is svg or png."""
    every = sorted(whole.proportions, key=lambda label: -(whole.proportions[label].estimate or 0))
    labels = every[: _MAX_PANELS if groups else _MAX_BARS]
    title = "Shares, with 95% intervals" if whole.corrected else "Plain counts, not corrected"
    if len(labels) < len(every):
        title += f": the largest {len(labels)} of {len(every)} labels"
    with rc_context(_STYLE), catch_warnings():
        if kind == "svg":
            filterwarnings("ignore", "Glyph .* missing")
        figure = _panels(groups, labels, names) if groups else _overall(whole, labels, names)
        figure.suptitle(title)
        figure.savefig(file, format=kind, dpi=150, metadata={"Date": None})
