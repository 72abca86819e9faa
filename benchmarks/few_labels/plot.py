"""Learning curves, one panel a data set."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.few_labels.learners import AUTO, CHOSEN, MODEL2VEC, NAMES, SMALL_TEXT, SUPERVISED

# Set, then method, then number of labels: accuracy in percent.
Curves = dict[str, dict[str, dict[int, float]]]

# Okabe and Ito's colours, which colour-blind readers can tell apart. A solid line's method has the
# pool, and a broken one's has only the labels.
_STYLES = {
    CHOSEN: {"color": "#0072B2", "marker": "o", "linewidth": 2.6, "zorder": 4},
    AUTO: {"color": "#56B4E9", "marker": "o", "linewidth": 2.2, "zorder": 3},
    SUPERVISED: {"color": "#0072B2", "marker": "o", "linestyle": "--", "zorder": 3},
    SMALL_TEXT: {"color": "#D55E00", "marker": "P", "linewidth": 1.6, "zorder": 3},
    "minilm": {"color": "#E69F00", "marker": "s", "linestyle": "--"},
    MODEL2VEC: {"color": "#000000", "marker": "x", "linestyle": "-.", "linewidth": 1.1},
    "characters": {"color": "#009E73", "marker": "^", "linestyle": "--"},
    "words": {"color": "#CC79A7", "marker": "v", "linestyle": "--"},
    "fasttext": {"color": "#666666", "marker": "D", "linestyle": ":"},
}


def draw(curves: Curves, file: Path) -> None:
    figure, legend = Figure(figsize=(9, 7.6), layout="constrained"), {}
    for place, (name, lines) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(2, 2, place, title=name, xscale="log")
        for method, style in _STYLES.items():
            if line := lines.get(method):
                (legend[NAMES[method]],) = axes.plot(line.keys(), line.values(), ms=4, **style)
        counts = sorted({count for line in lines.values() for count in line})
        axes.set_xticks(counts, [f"{count:,}" for count in counts])
        axes.set(xlabel="Labels" * (place > 2), ylabel="Test accuracy, %" * (place % 2))
        axes.minorticks_off()
        axes.grid(color="#e8e8e8")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=3, frameon=False)
    with rc_context({"svg.hashsalt": "classmark"}):
        figure.savefig(
            file, metadata={"Date": None, "Creator": None} if file.suffix == ".svg" else None
        )
