"""Learning curves as a picture: accuracy against the words labelled, and against those read."""

from collections.abc import Mapping, Sequence
from io import BytesIO

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from geiton.active.simulation import SimulationPoint


def draw(
    curves: Mapping[str, Sequence[SimulationPoint]], *, title: str = "", format: str = "png"
) -> bytes:
    """Draw one line for each named curve, and give the image file's bytes."""
    image = BytesIO()
    # Names come from users, and a pair of dollar signs would otherwise be read as TeX.
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(10, 4.2), layout="constrained")
        figure.suptitle(title)
        by_labelled, by_read = figure.subplots(1, 2, sharey=True)
        for points in curves.values():
            accuracies = [point.accuracy for point in points]
            by_labelled.plot([point.labelled for point in points], accuracies, marker="o")
            by_read.plot([point.read for point in points], accuracies, marker="o")
        for axes, name in ((by_labelled, "Words labelled"), (by_read, "Words read")):
            axes.set_xlabel(name)
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            axes.locator_params(axis="x", nbins=6)
            axes.grid(alpha=0.3)
        by_labelled.set_ylabel("Accuracy of the whole tag")
        by_labelled.yaxis.set_major_formatter(PercentFormatter(1))
        by_labelled.legend(by_labelled.lines, list(curves), loc="lower right")
        figure.savefig(image, format=format, dpi=110)
    return image.getvalue()
