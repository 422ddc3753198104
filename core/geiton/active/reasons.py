"""Why a question is asked, in plain words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.active.predictions import CorpusPredictions
from geiton.active.words import FlatCorpus, Positions

SURE = 0.9
RIVAL = 0.05
NAMED_WORDS = 3
NAMED_FEATURES = 3
AT_RANDOM = "Picked at random."


def contrast(first: str, second: str) -> tuple[str, str]:
    """Name two tags by what sets them apart: `Case=Nom` and `Case=Acc`, or `DET` and `PRON`."""
    one, other = labels.parse(first), labels.parse(second)
    if one.head and other.head and one.head != other.head:
        return one.head, other.head
    ones, others = dict(one.features), dict(other.features)
    names = [name for name in ones if others.get(name, ones[name]) != ones[name]][:NAMED_FEATURES]
    if not names:
        return first, second
    own, rival = ("|".join(f"{name}={tag[name]}" for name in names) for tag in (ones, others))
    return own, rival


def quoted(forms: Sequence[str]) -> str:
    """List forms as in: “το”, “σπίτι” and “μας”."""
    *leading, last = (f"“{form}”" for form in forms)
    return f"{', '.join(leading)} and {last}" if leading else last


def for_variety(words: FlatCorpus, targets: Positions) -> str:
    """Explain a question that was chosen with no tagger to consult."""
    if len(targets) > 1:
        return "There is no tagger yet, and this sentence adds common words to a varied start."
    form = quoted([words.text(targets[0])])
    return f"There is no tagger yet, and {form} adds variety.{_reach(words, targets[0])}"


def for_word(predictions: CorpusPredictions, position: int) -> str:
    form = quoted([predictions.words.text(position)])
    best, second = predictions.tag(position), predictions.tag(position, 1)
    confidence, rival_confidence = predictions.probabilities[position, :2]
    if best and second and rival_confidence >= RIVAL:
        one, other = contrast(best, second)
        doubt = f"{form} could be {one} ({confidence:.0%}) or {other} ({rival_confidence:.0%})."
    else:
        doubt = (
            f"The tagger is {'' if confidence >= SURE else 'only '}{confidence:.0%} sure of {form}."
        )
    novelty = "" if predictions.words.known[position] else " It has no labelled example yet."
    return doubt + novelty + _reach(predictions.words, position)


def for_sentence(predictions: CorpusPredictions, targets: Positions) -> str:
    confidences = predictions.probabilities[targets, 0]
    unsure = int((confidences < SURE).sum())
    if len(targets) == 1 or unsure <= 1:
        return for_word(predictions, targets[confidences.argmin()])
    worst = targets[np.argsort(confidences, kind="stable")[: min(unsure, NAMED_WORDS)]]
    forms = quoted(list(dict.fromkeys(map(predictions.words.text, worst))))
    new = int((~predictions.words.known[targets]).sum())
    novelty = f" {new} {'has' if new == 1 else 'have'} no labelled example yet." if new else ""
    return f"The tagger is unsure of {unsure} of {len(targets)} words, above all {forms}.{novelty}"


def for_committee(words: FlatCorpus, targets: Positions, member_tags: NDArray[np.int32]) -> str:
    """Give a sentence to put before the tagger's own reason, or nothing if the vote is one."""
    opinions = [len(set(votes)) for votes in member_tags[targets].tolist()]
    if max(opinions) == 1:
        return ""
    form = quoted([words.text(targets[np.argmax(opinions)])])
    size = member_tags.shape[1]
    return f"A committee of {size} taggers gives {form} {max(opinions)} different tags. "


def _reach(words: FlatCorpus, position: int) -> str:
    count = words.frequency[words.form[position]]
    return f" Words spelled like it occur {count:,} times." if count > 1 else ""
