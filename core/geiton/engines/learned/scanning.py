"""The search's inner loops."""

import numpy as np
from numpy.typing import NDArray

from geiton.compiled import kernel
from geiton.engines.learned.kernels import Floats
from geiton.engines.learned.network import POINT

Numbers = NDArray[np.int32]

POINT_WEIGHT = np.float32(12)
NOWHERE = np.float32(-1e9)
"""Below any nearness."""
LANES = 32

_IN_THE_RUNNING = np.float32(6)
"""A label that fits a word this much worse than the best is heard through one voter alone."""
_SAME_FORM_BONUS = np.float32(12)
_REACH = np.float32(0.08)
_STEEPNESS = np.float32(100)


@kernel
def poll(
    queries: Floats,
    fit: Floats,
    voters: Floats,
    starts: NDArray[np.int64],
    exact: bool,
    scratch: Floats,
    labels: Numbers,
    nearness: Floats,
    likeness: Floats,
) -> None:
    """Shortlist the labels that fit each word best, and find each one's nearest voter.

    `scratch` holds NOWHERE, for LANES and then the labels, rounded up to a multiple of LANES.
    """
    count, last = len(starts) - 1, labels.shape[1] - 1
    lanes, living = scratch[:LANES], scratch[LANES:]
    for word in range(len(queries)):
        # Labels are dealt into lanes. The eighth best of the lanes' bests cuts off a shortlist of
        # eight or a few more, with none of the unpredictable branches of keeping one in order.
        for label in range(count):
            living[label] = fit[word, label] if starts[label] < starts[label + 1] else NOWHERE
        for lane in range(LANES):
            lanes[lane] = NOWHERE
        for block in range(len(living) // LANES):
            for lane in range(LANES):
                value = living[np.uint64(block * LANES + lane)]
                lanes[lane] = value if value > lanes[lane] else lanes[lane]
        cut = top = NOWHERE / 2
        for lane in range(0 if exact else LANES):
            as_good = np.int32(0)
            for other in range(LANES):
                as_good = np.int32(as_good + np.int32(lanes[other] >= lanes[lane]))
            cut, top = max(cut, lanes[lane] if as_good > last else cut), max(top, lanes[lane])
        for label in range(count):
            if living[label] >= cut:
                heard = living[label] > top - _IN_THE_RUNNING
                best = NOWHERE
                for voter in range(
                    starts[label], starts[label + 1] if heard else starts[label] + 1
                ):
                    total = np.float32(0)
                    for k in range(POINT):
                        total += queries[word, k] * voters[np.uint64(voter), k]
                    best = total if total > best else best
                near = living[label] + POINT_WEIGHT * best
                if near > nearness[word, last]:
                    _promote(word, last, label, near, best, labels, nearness, likeness)


@kernel
def weigh_amendments(
    likeness: Floats,
    fit: Floats,
    word_form: Numbers,
    to_beat: Floats,
    label: Numbers,
    form: Numbers,
    rarity: Floats,
    nearness: Floats,
) -> None:
    """Give each word's nearness to each amendment.

    The encoder has yet to learn from amendments, so one with the word's own form is moved nearer,
    and within a small reach it outdoes every fitted example. Both effects shrink for common
    forms: one slip on an article must not retag them all.
    """
    for word in range(len(likeness)):
        for example in range(len(label)):
            alike = likeness[word, example]
            near = fit[word, label[example]] + POINT_WEIGHT * alike
            if form[example] == word_form[word]:
                near += _SAME_FORM_BONUS * rarity[example]
                within = alike - np.float32(1) + _REACH * rarity[example]
                near = max(near, to_beat[word] + _STEEPNESS * within)
            nearness[word, example] = near


@kernel
def admit(
    near: Floats, alike: Floats, label: Numbers, labels: Numbers, nearness: Floats, likeness: Floats
) -> None:
    """Let more examples, at `near` from each word, better their labels' places."""
    last = labels.shape[1] - 1
    for word in range(len(near)):
        for example in range(len(label)):
            value = near[word, example]
            if value > nearness[word, last]:
                place = 0
                while place < last and labels[word, place] != label[example]:
                    place += 1
                if value > nearness[word, place]:
                    own = alike[word, example]
                    _promote(word, place, label[example], value, own, labels, nearness, likeness)


@kernel
def _promote(
    word: int,
    place: int,
    label: int,
    near: np.float32,
    alike: np.float32,
    labels: Numbers,
    nearness: Floats,
    likeness: Floats,
) -> None:
    """Put a label among a word's best, in order, instead of the one at `place`."""
    while place and nearness[word, place - 1] < near:
        labels[word, place] = labels[word, place - 1]
        nearness[word, place] = nearness[word, place - 1]
        likeness[word, place] = likeness[word, place - 1]
        place -= 1
    labels[word, place], nearness[word, place], likeness[word, place] = label, near, alike


@kernel
def keep_best(near: Floats, numbers: Numbers, found: Numbers, nearness: Floats) -> None:
    """Fill `found` and `nearness` with each word's nearest examples, in order."""
    last = found.shape[1] - 1
    for word in range(len(near)):
        worst = nearness[word, last]
        for example in range(len(numbers)):
            if near[word, example] > worst:
                place = last
                while place and nearness[word, place - 1] < near[word, example]:
                    found[word, place] = found[word, place - 1]
                    nearness[word, place] = nearness[word, place - 1]
                    place -= 1
                found[word, place], nearness[word, place] = numbers[example], near[word, example]
                worst = nearness[word, last]
