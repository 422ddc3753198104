"""When more labels no longer pay: the learning curve flattens, or predictions stop changing."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from geiton.active.predictions import CorpusPredictions
from geiton.active.words import FlatCorpus
from geiton.corpus import Sentence
from geiton.engines.corpus_work import corpus_work
from geiton.tagger import Tagger

STOP_SET_SENTENCES = 1_000
STABLE_AGREEMENT = 0.99
STABLE_REFITS = 3
MIN_GROWTH = 1.25
"""A few more labels change little at any stage, so a trend must span this factor in labels."""
MIN_LABELS = 500
NEXT_LABELS = 1_000
MIN_GAIN = 0.001
TOSS_UP = 0.2
"""A word is a toss-up when each tagger gives the other's tag at least this probability."""
_CANDIDATES = 5


class CurvePoint(Struct, frozen=True):
    """One refit: its labelled words, accuracy on dev, and agreement with the refit before."""

    labelled: int
    accuracy: float | None = None
    agreement: float | None = None


class Advice(Struct, frozen=True):
    """Whether to stop labelling, and why."""

    stop: bool
    reason: str
    expected_gain: float | None = None
    """The accuracy that 1,000 more labels should add, where the curve can tell."""


@corpus_work()
def agreement(before: Tagger, after: Tagger, sentences: Sequence[Sentence]) -> float | None:
    """Give Cohen's kappa between two taggers on the unlabelled words of a fixed sample.

    This is the "stabilising predictions" of Bloodgood and Vijay-Shanker (2009), except that
    toss-ups do not count as changes: two fits on the very same labels settle them differently.
    Without unlabelled words there is nothing to measure, and None comes back.
    """
    unfinished = [sentence for sentence in sentences if None in sentence.tags]
    sample = unfinished[:: max(1, math.ceil(len(unfinished) / STOP_SET_SENTENCES))]
    if not sample:
        return None
    words = FlatCorpus(sample, after.settings.language)
    unlabelled = ~words.tagged(bool)
    tags = list(dict.fromkeys([*before.tags, *after.tags]))
    views = []
    for tagger in (before, after):
        predictions = CorpusPredictions(words, _CANDIDATES, tags)
        predictions.fill(tagger, np.arange(len(sample)))
        tags = predictions.tags
        views.append((predictions.candidates[unlabelled], predictions.probabilities[unlabelled]))
    chosen = [candidates[:, 0] + 1 for candidates, _ in views]
    least_for_the_other = np.minimum(
        *(
            (shares * (candidates + 1 == other[:, None])).sum(axis=1)
            for (candidates, shares), other in zip(views, chosen[::-1], strict=True)
        )
    )
    changed = float(np.mean((chosen[0] != chosen[1]) & (least_for_the_other < TOSS_UP)))
    first, second = (np.bincount(tag, minlength=len(tags) + 1) / len(tag) for tag in chosen)
    return 1 - changed / (1 - float(first @ second)) if changed else 1.0


def advise(curve: Sequence[CurvePoint]) -> Advice:
    """Read a learning curve, oldest refit first. Accuracy on dev outranks agreement."""
    if not curve or curve[-1].labelled < MIN_LABELS:
        return Advice(False, f"It is too early to tell with fewer than {MIN_LABELS} labels.")
    gain = _expected_gain(_recent([point for point in curve if point.accuracy is not None], 2))
    if gain is not None:
        outlook = f"{NEXT_LABELS:,} more labels should add about {100 * gain:.2f} points"
        if gain < MIN_GAIN:
            return Advice(True, f"Accuracy has levelled off: {outlook}.", gain)
        return Advice(False, f"Accuracy is still rising: {outlook}.", gain)
    recent = _recent(curve, MIN_GROWTH)
    agreements = [point.agreement for point in recent[1:] if point.agreement is not None]
    if len(agreements) < STABLE_REFITS:
        return Advice(False, "It is too early to tell: that takes a few refits on more labels.")
    span = f"from {recent[0].labelled:,} to {recent[-1].labelled:,} labels"
    if min(agreements) >= STABLE_AGREEMENT:
        return Advice(True, f"Predictions have been stable {span}.")
    return Advice(
        False, f"Predictions still changed {span}: agreement fell to {min(agreements):.3f}."
    )


def _recent(curve: Sequence[CurvePoint], growth: float) -> Sequence[CurvePoint]:
    """Give the shortest end of the curve that shows a trend, or nothing if none does."""
    # Refits on no new labels say nothing about what labels bring.
    points = [
        point
        for index, point in enumerate(curve)
        if point.labelled > (curve[index - 1].labelled if index else 0)
    ]
    for start in reversed(range(len(points) - STABLE_REFITS)):
        if points[start].labelled * growth <= points[-1].labelled:
            return points[start:]
    return ()


def _expected_gain(points: Sequence[CurvePoint]) -> float | None:
    """Extend the curve as a power law: the error falls by a like share whenever labels double."""
    if not points:
        return None
    sizes = np.log([point.labelled for point in points])
    errors = np.log([max(1 - (point.accuracy or 0), 1e-6) for point in points])
    slope, intercept = np.polyfit(sizes, errors, 1)
    now, later = np.exp(
        intercept + slope * np.log(points[-1].labelled + np.array([0, NEXT_LABELS]))
    )
    return max(float(now - later), 0.0)
