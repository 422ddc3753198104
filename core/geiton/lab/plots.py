"""Plots of comparisons, and of the learning curves of simulated annotation."""

import warnings
from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from geiton.active.simulation import SimulationPoint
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
        style = f"-{MARKERS[number % len(MARKERS)]}"
        axes.plot(sizes, value, style, color=f"C{number}", label=result.title)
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
    picture = BytesIO()
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "geiton"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()


def draw(
    curves: Mapping[str, Sequence[SimulationPoint]], *, title: str = "", format: str = "png"
) -> bytes:
    """Plot each named curve against the words labelled and read, and give the image's bytes.

    Entities are scored by span F1: nearly every word is outside one, so accuracy would flatter.

        png = draw({"default": simulate(pool, test, settings, budgets=[500, 1000]).points})
    """
    spans = any(point.span_f1 is not None for points in curves.values() for point in points)
    image = BytesIO()
    # Names come from users, and a pair of dollar signs would otherwise be read as TeX.
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(10, 4.2), layout="constrained")
        figure.suptitle(title)
        by_labelled, by_read = figure.subplots(1, 2, sharey=True)
        for points in curves.values():
            scores = [(point.span_f1 or 0) if spans else point.accuracy for point in points]
            by_labelled.plot([point.labelled for point in points], scores, marker="o")
            by_read.plot([point.read for point in points], scores, marker="o")
        for axes, name in ((by_labelled, "Words labelled"), (by_read, "Words read")):
            axes.set_xlabel(name)
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            axes.locator_params(axis="x", nbins=6)
            axes.grid(alpha=0.3)
        by_labelled.set_ylabel("Span F1" if spans else "Accuracy of the whole tag")
        by_labelled.yaxis.set_major_formatter(PercentFormatter(1))
        by_labelled.legend(by_labelled.lines, list(curves), loc="lower right")
        figure.savefig(image, format=format, dpi=110)
    return image.getvalue()
