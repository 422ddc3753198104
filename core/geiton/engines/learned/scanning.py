"""The search's inner loops."""

import numpy as np
from numpy.typing import NDArray

from geiton.engines.learned.kernels import Floats
from geiton.runtime.compiled import kernel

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
_TEMPERATURE, _WARMING = np.float32(1.6), np.float32(1.2)
"""About what calibration finds on treebanks. They serve the fits that hold nothing out."""


@kernel
def poll(
    queries: Floats,
    fit: Floats,
    voters: Floats,
    starts: NDArray[np.int64],
    exact: bool,
    lane_count: int,
    labels: Numbers,
    nearness: Floats,
    likeness: Floats,
) -> None:
    """Shortlist the labels that fit each word best, and find each one's nearest voter.

    `lane_count` is an argument because numba unrolls a loop of known length, and does not
    vectorise it.
    """
    count, last = len(starts) - 1, labels.shape[1] - 1
    lanes, living = np.empty(lane_count, np.float32), np.empty(count + lane_count, np.float32)
    as_good, hot_lanes = np.empty(lane_count, np.float32), np.empty(lane_count, np.int64)
    near, alike = np.empty(count, np.float32), np.empty(count, np.float32)
    shortlist, ceiling = np.empty(count + 1, np.int64), np.empty(count + lane_count, np.float32)
    for label in range(count + lane_count):
        has_voters = label < count and starts[label] < starts[label + 1]
        living[label], ceiling[label] = NOWHERE, -NOWHERE if has_voters else NOWHERE
    for word in range(len(queries)):
        # Labels are dealt into lanes. The eighth best of the lanes' bests cuts off a shortlist of
        # eight or a few more, with none of the unpredictable branches of keeping one in order.
        for label in range(count):
            own, most = fit[word, label], ceiling[label]
            living[label] = own if own < most else most
        for lane in range(lane_count):
            lanes[lane] = NOWHERE
        for block in range(len(living) // lane_count):
            for lane in range(lane_count):
                value = living[np.uint64(block * lane_count + lane)]
                lanes[lane] = value if value > lanes[lane] else lanes[lane]
        cut = top = NOWHERE / 2
        for lane in range(lane_count):
            as_good[lane] = 0
        for other in range(lane_count):
            rival = lanes[other]
            for lane in range(lane_count):
                as_good[lane] += np.float32(1) if rival >= lanes[lane] else np.float32(0)
        for lane in range(0 if exact else lane_count):
            own = lanes[lane]
            cut, top = max(cut, own if as_good[lane] > last else cut), max(top, own)
        hot = listed = 0
        for lane in range(lane_count):
            hot_lanes[np.uint64(hot)] = lane
            hot += lanes[lane] >= cut
        for block in range(len(living) // lane_count):
            for rank in range(hot):
                label = block * lane_count + hot_lanes[rank]
                shortlist[np.uint64(listed)] = label
                listed += living[np.uint64(label)] >= cut
        for rank in range(listed):
            label = shortlist[rank]
            heard = living[label] > top - _IN_THE_RUNNING
            best = NOWHERE
            for voter in range(starts[label], starts[label + 1] if heard else starts[label] + 1):
                total = np.float32(0)
                for k in range(queries.shape[1]):
                    total += queries[word, k] * voters[np.uint64(voter), k]
                best = total if total > best else best
            alike[rank], near[rank] = best, living[label] + POINT_WEIGHT * best
        for rank in range(listed):
            place = 0
            for other in range(listed):
                place += (near[other] > near[rank]) | ((near[other] == near[rank]) & (other < rank))
            if place <= last:
                labels[word, place] = shortlist[rank]
                nearness[word, place], likeness[word, place] = near[rank], alike[rank]


@kernel
def temper(nearness: Floats, likeness: Floats, distance: Floats) -> None:
    """Give each word's distance from its nearest example, and flatten its scores if that is far."""
    for word in range(len(nearness)):
        distance[word] = np.sqrt(min(max(1 - likeness[word, 0], 0), 1))
        temperature = _TEMPERATURE * np.exp(_WARMING * distance[word])
        for place in range(nearness.shape[1]):
            nearness[word, place] /= temperature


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
