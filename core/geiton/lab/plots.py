"""Pictures of a comparison, as SVG."""

import io
import warnings

import matplotlib as mpl
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from geiton.lab.comparison import Comparison, Result
from geiton.lab.methods import METHODS

MEASURES = {"accuracy": "Accuracy", "span_f1": "Span F1"}
MARKERS = "os^D"
LABEL_CHARACTERS = 24


def curve_svg(comparison: Comparison) -> bytes:
    """Plot each method's score, with its interval, against the size of the training set."""
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    axes = figure.subplots()
    sizes = [point.words for point in comparison.results[0].curve]
    for result in comparison.results:
        number = list(METHODS).index(result.method)  # A method looks the same in every plot.
        scores = [point.score for point in result.curve]
        value, low, high = 100 * np.array([(s.value, s.low, s.high) for s in scores]).T
        axes.plot(
            sizes,
            value,
            f"-{MARKERS[number % len(MARKERS)]}",
            color=f"C{number}",
            label=result.title,
        )
        axes.vlines(sizes, low, high, color=f"C{number}", alpha=0.5)
    axes.set(xscale="log", xlabel="Training words")
    axes.set_ylabel(f"{MEASURES[comparison.measure]} (%), with 95% intervals")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return _svg(figure)


def confusion_svg(result: Result) -> bytes:
    """Draw a confusion matrix: the counts, shaded by their share of the row."""
    labels = [label[:LABEL_CHARACTERS] for label in result.confusion.labels]
    counts = np.array(result.confusion.counts)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = 2.5 + 0.42 * len(labels)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="none")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.4 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", c=colour, size=8)
    # Labels are the user's text, in which a dollar sign starts no formula.
    axes.set_xticks(range(len(labels)), labels, rotation=90, parse_math=False)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set(title=result.title, xlabel="Tag given", ylabel="Right tag")
    return _svg(figure)


def _svg(figure: Figure) -> bytes:
    # Text stays text, so the viewer's fonts draw the scripts that matplotlib's own lacks.
    picture = io.BytesIO()
    with (
        mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "geiton"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()
