"""Stopping criteria: the learning curve flattens, or predictions stop changing."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton import entities
from geiton.active.corpus import CorpusPredictions, FlatCorpus, in_layer
from geiton.document import Sentence
from geiton.tagger import Tagger

Metric = Literal["accuracy", "f1", "las"]

STOP_SET_SENTENCES = 1_000
STABLE_AGREEMENT = 0.99
STABLE_REFITS = 3
MIN_GROWTH = 1.25
"""A few more labels change little at any stage, so a trend must span this factor in labels."""
MIN_LABELS = 500
NEXT_LABELS = 1_000
MIN_GAIN = 0.001
NEAR_TIE = 0.2
"""A word is a near tie when each tagger gives the other's tag at least this probability."""
_CANDIDATES = 5
_METRIC_NAMES: dict[Metric, str] = {"accuracy": "Accuracy", "f1": "Span F1", "las": "LAS"}


class CurvePoint(Struct, frozen=True):
    """One refit: its labelled words, score on dev, and agreement with the refit before."""

    labelled: int
    accuracy: float | None = None
    """Or span F1, for entities."""
    agreement: float | None = None


class Advice(Struct, frozen=True):
    """Whether to stop labelling, and why."""

    stop: bool
    reason: str
    expected_gain: float | None = None
    """What 1,000 more labels should add to the score, where the curve can tell."""


def agreement(before: Tagger, after: Tagger, sentences: Sequence[Sentence]) -> float | None:
    """Give Cohen's kappa between two taggers on the unlabelled words of a sample of `sentences`.

    This is the "stabilizing predictions" of Bloodgood and Vijay-Shanker (2009), except that near
    ties do not count as changes: two fits on the very same labels break them differently. It is of
    the main layer of `after`; for spans it is the F1 of one tagger against the other. None means
    that there was nothing to measure: no unlabelled word, no span, or no such layer in `before`.

        CurvePoint(after.examples, agreement=agreement(before, after, corpus))
    """
    layer = after.settings.task
    sentences, _ = in_layer(sentences, after.settings, layer)
    unfinished = [sentence for sentence in sentences if None in sentence.tags]
    sample = unfinished[:: max(1, math.ceil(len(unfinished) / STOP_SET_SENTENCES))]
    if not sample or layer not in before.layers:
        return None
    before = before.only(layer)
    words = FlatCorpus(sample, after.settings.language)
    tags = list(dict.fromkeys([*before.tags, *after.tags]))
    old, new = (CorpusPredictions(words, _CANDIDATES, tags) for _ in range(2))
    for predictions, tagger in ((old, before), (new, after)):
        predictions.fill(tagger.for_corpus(), np.arange(len(sample)))
    first, second = old.candidates[:, 0], new.candidates[:, 0]
    near_tie = np.minimum(_probability(old, second), _probability(new, first)) >= NEAR_TIE
    unlabelled = ~words.tagged(bool)
    changed = (first != second) & ~near_tie & unlabelled
    if after.settings.layer().kind == "span":
        return _span_f1(words, tags, first, np.where(changed, second, first))
    if not changed.any():
        return 1.0
    shares = [np.bincount(t[unlabelled], minlength=len(tags)) for t in (first, second)]
    by_chance = float(shares[0] @ shares[1]) / int(unlabelled.sum()) ** 2
    return 1 - float(changed[unlabelled].mean()) / (1 - by_chance)


def _probability(predictions: CorpusPredictions, tags: NDArray[np.int32]) -> NDArray[np.float32]:
    matching = predictions.candidates == tags[:, None]
    found: NDArray[np.float32] = (predictions.probabilities * matching).sum(axis=1)
    return found


def _span_f1(words: FlatCorpus, names: Sequence[str], *taggings: NDArray[np.int32]) -> float | None:
    """Compare the entities of two taggings, but for those that are wholly labelled."""
    labelled = words.tagged(bool)
    first, second = (
        {
            (start + span[0], start + span[1], span[2])
            for start, end in pairwise(words.offsets.tolist())
            for span in entities.spans([names[tag] for tag in tags[start:end].tolist()])
            if not labelled[start + span[0] : start + span[1]].all()
        }
        for tags in taggings
    )
    return 2 * len(first & second) / (len(first) + len(second)) if first or second else None


def advise(curve: Sequence[CurvePoint], metric: Metric = "accuracy") -> Advice:
    """Tell from a learning `curve`, oldest refit first, whether to stop labelling.

    The score on dev, whose name is `metric`, outranks agreement.

        advise([CurvePoint(200, 0.71)]).stop  # False: it is too early to tell.
    """
    if not curve or curve[-1].labelled < MIN_LABELS:
        return Advice(False, f"It is too early to tell with fewer than {MIN_LABELS} labels.")
    gain = _expected_gain(_recent([point for point in curve if point.accuracy is not None], 2))
    if gain is not None:
        outlook = f"{NEXT_LABELS:,} more labels should add about {100 * gain:.2f} points"
        if gain < MIN_GAIN:
            return Advice(True, f"{_METRIC_NAMES[metric]} has levelled off: {outlook}.", gain)
        return Advice(False, f"{_METRIC_NAMES[metric]} is still rising: {outlook}.", gain)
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
    """Extend the curve as a power law: the error falls by the same share whenever labels double."""
    if not points:
        return None
    sizes = np.log([point.labelled for point in points])
    errors = np.log([max(1 - (point.accuracy or 0), 1e-6) for point in points])
    slope, intercept = np.polyfit(sizes, errors, 1)
    now, later = np.exp(
        intercept + slope * np.log(points[-1].labelled + np.array([0, NEXT_LABELS]))
    )
    return max(float(now - later), 0.0)
