"""Learning curves as a picture: the score against the words labelled, and against those read."""

from collections.abc import Mapping, Sequence
from io import BytesIO

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from geiton.active.simulation import SimulationPoint


def draw(
    curves: Mapping[str, Sequence[SimulationPoint]], *, title: str = "", format: str = "png"
) -> bytes:
    """Draw one line for each named curve, and give the image file's bytes.

    Entities are scored by span F1: nearly every word is outside one, so accuracy would flatter.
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
