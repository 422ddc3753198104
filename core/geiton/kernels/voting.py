"""The vote's last steps: from scores to probabilities, and from votes to a winner."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from geiton.kernels.compiler import kernel

_TIE = 1e-6


@kernel
def share_out(
    tags: NDArray[np.int32],
    shares: NDArray[np.float32],
    rows: NDArray[np.int32],
    fitting: NDArray[np.bool_],
) -> None:
    """Give each partial label's share to the candidates that fit it, in proportion, in place.

    `rows` gives a partial label's row of `fitting` (partial labels, tags), and is -1 for others.
    """
    words, width = tags.shape
    for word in range(words):
        for giver in range(width):
            for taker in range(giver):  # After a rename, two labels may have one name.
                are_whole = rows[word, giver] < 0 and rows[word, taker] < 0
                if are_whole and tags[word, giver] >= 0 and tags[word, giver] == tags[word, taker]:
                    shares[word, taker] += shares[word, giver]
                    tags[word, giver], shares[word, giver] = -1, 0
        for giver in range(width):
            row = rows[word, giver]
            if row < 0:
                continue
            total = 0.0
            for taker in range(width):
                if rows[word, taker] < 0 <= tags[word, taker] and fitting[row, tags[word, taker]]:
                    total += shares[word, taker] + 1e-12
            if total == 0:
                rows[word, giver] = -1  # Nothing fits, so it stands as its own plainest tag.
                continue
            for taker in range(width):
                if rows[word, taker] < 0 <= tags[word, taker] and fitting[row, tags[word, taker]]:
                    shares[word, taker] += (
                        shares[word, giver] * (shares[word, taker] + 1e-12) / total
                    )
            tags[word, giver], shares[word, giver] = -1, 0


@kernel
def complete(
    voted: NDArray[np.int32],
    votes: NDArray[np.float32],
    rows: NDArray[np.int32],
    fitting: NDArray[np.bool_],
    candidates: NDArray[np.int32],
    totals: NDArray[np.float32],
) -> None:
    """Let each partial label vote for the tag that fits it and has the most whole labels' votes.

    When no whole voter fits, it takes the first candidate that does, or stays its plainest tag.
    """
    words, width = voted.shape
    for word in range(words):
        for voter in range(width):
            totals[voted[word, voter]] += votes[word, voter] if rows[word, voter] < 0 else 0
        for voter in range(width):
            row = rows[word, voter]
            if row < 0:
                continue
            for rank in range(candidates.shape[1] - 1, -1, -1):
                tag = candidates[word, rank]
                if tag >= 0 and fitting[row, tag]:
                    voted[word, voter] = tag
            for other in range(width):
                tag = voted[word, other]
                if tag >= 0 and fitting[row, tag] and totals[tag] > totals[voted[word, voter]]:
                    voted[word, voter] = tag
        for voter in range(width):
            totals[voted[word, voter]] = 0


@kernel
def elect(
    voted: NDArray[np.int32],
    votes: NDArray[np.float32],
    candidates: NDArray[np.int32],
    shares: NDArray[np.float32],
    totals: NDArray[np.float64],
) -> None:
    """Put the tag with the most votes first among each word's candidates, in place.

    A winner that was not the likeliest candidate splits their two shares evenly with it.
    `totals` is working space: a zero for each tag, and one more for the pads.
    """
    last = candidates.shape[1] - 1
    for word in range(len(voted)):
        winner = candidates[word, 0]
        for voter in range(voted.shape[1]):
            totals[voted[word, voter]] += votes[word, voter]
        if totals[winner] < 0.5:
            for rank in range(1, last + 1 + voted.shape[1]):
                tag = candidates[word, rank] if rank <= last else voted[word, rank - last - 1]
                winner = tag if totals[tag] > totals[winner] + _TIE else winner
        for voter in range(voted.shape[1]):
            totals[voted[word, voter]] = 0
        place = 0
        while place < last and candidates[word, place] != winner and candidates[word, place] >= 0:
            place += 1
        if place:
            own = shares[word, place] if candidates[word, place] == winner else np.float32(0)
            even = (shares[word, 0] + own) / 2
            shares[word, 0] = even * (1 - _TIE)
            for rank in range(place, 0, -1):
                candidates[word, rank] = candidates[word, rank - 1]
                shares[word, rank] = min(shares[word, rank - 1], shares[word, 0])
            candidates[word, 0], shares[word, 0] = winner, even


@kernel
def reserve_root(
    tags: NDArray[np.int32],
    shares: NDArray[np.float32],
    is_root: NDArray[np.bool_],
    root: int,
    unspecified: int,
) -> None:
    """Give the roots the relation `root` alone, and take it from the other arcs, in place."""
    for arc in range(len(tags)):
        kept = 0
        for rank in range(0 if is_root[arc] else tags.shape[1]):
            if tags[arc, rank] >= 0 and tags[arc, rank] != root:
                tags[arc, kept], shares[arc, kept] = tags[arc, rank], shares[arc, rank]
                kept += 1
        for rank in range(kept, tags.shape[1]):
            tags[arc, rank], shares[arc, rank] = -1, 0
        if not kept:
            tags[arc, 0], shares[arc, 0] = root if is_root[arc] else unspecified, is_root[arc]


@kernel
def break_ties(
    units: NDArray[np.int64],
    voted: NDArray[np.int32],
    winners: NDArray[np.int32],
    totals: NDArray[np.int64],
) -> None:
    """Give a winner that is level with another tag, once rounded, a lead of one unit."""
    widest_tie = units.shape[1] + 1  # Rounding moves each vote by less than a unit.
    for word in range(len(units)):
        first, rival = -1, 0
        for rank in range(units.shape[1]):
            tag = voted[word, rank]
            totals[tag] += units[word, rank]
            if tag != winners[word]:
                rival = max(rival, totals[tag])
            elif first < 0:
                first = rank
        behind = rival - totals[winners[word]]
        if first >= 0 and 0 <= behind <= widest_tie:
            units[word, first] += behind + 1
        for rank in range(units.shape[1]):
            totals[voted[word, rank]] = 0


LARGEST_CALIBRATION_WEIGHT = 30.0
Weight = Annotated[float, Meta(ge=-LARGEST_CALIBRATION_WEIGHT, le=LARGEST_CALIBRATION_WEIGHT)]
Weights = tuple[Weight, Weight, Weight, Weight]


@kernel
def predictors_of(seen: float, distance: float) -> Weights:
    return 1.0, 1.0 if seen == 0 else 0.0, 1 / math.sqrt(1.0 + seen), min(distance, 2.0)


@kernel
def softmax(
    labels: NDArray[np.int32],
    scores: NDArray[np.float32],
    distance: NDArray[np.float32],
    seen: NDArray[np.float32],
    sharpness: Weights,
    elsewhere: Weights,
    shares: NDArray[np.float32],
) -> None:
    """Turn scores, best first, into `shares`, leaving some probability for every other label."""
    for word in range(len(labels)):
        predictors, sharp, other = predictors_of(seen[word], distance[word]), 0.0, 0.0
        for k in range(len(predictors)):
            sharp, other = (
                sharp + predictors[k] * sharpness[k],
                other + predictors[k] * elsewhere[k],
            )
        factor, total = np.float32(math.exp(min(sharp, 30))), math.exp(min(other, 30)) + 1e-30
        for k in range(labels.shape[1]):
            gap = scores[word, k] - scores[word, 0]
            shares[word, k] = math.exp(gap * factor) if labels[word, k] >= 0 else 0
            total += shares[word, k]
        for k in range(labels.shape[1]):
            shares[word, k] /= total


# Neither is zero: people's own labels stand even when they break the rules.
_FORBIDDEN = 1e-30


@kernel
def viterbi(
    emissions: NDArray[np.float64],
    opener: NDArray[np.int32],
    offsets: NDArray[np.int64],
    backpointers: NDArray[np.int64],
    path: NDArray[np.int64],
    best: NDArray[np.float64],
) -> None:
    """Viterbi's algorithm, in time linear in the tags: most of them may follow anything."""
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        leader = 0
        for word in range(first, end):
            previous, leader = leader, 0
            for tag in range(len(opener)):
                source, reach = previous, 1.0 if opener[tag] < 0 else _FORBIDDEN
                if opener[tag] >= 0 and word > first:
                    inside = (
                        tag if best[word - 1, tag] > best[word - 1, opener[tag]] else opener[tag]
                    )
                    if best[word - 1, inside] > reach * best[word - 1, previous]:
                        source, reach = inside, best[word - 1, inside] / best[word - 1, previous]
                backpointers[word, tag], best[word, tag] = source, reach * emissions[word, tag]
                if best[word, tag] > best[word, leader]:
                    leader = tag
        for word in range(end - 1, first - 1, -1):
            path[word] = leader
            leader = backpointers[word, leader]


@kernel
def forward_backward(
    emissions: NDArray[np.float64],
    opener: NDArray[np.int32],
    offsets: NDArray[np.int64],
    backward: NDArray[np.float64],
    marginals: NDArray[np.float64],
) -> None:
    """The forward-backward algorithm. Each word's result is right up to a factor."""
    tags = len(opener)
    for sentence in range(len(offsets) - 1):
        first, end = offsets[sentence], offsets[sentence + 1]
        total = 1.0
        for word in range(first, end):
            before, total = total, 0.0
            for tag in range(tags):
                reach = 1.0 if opener[tag] < 0 else _FORBIDDEN
                if opener[tag] >= 0 and word > first:
                    reach += (marginals[word - 1, tag] + marginals[word - 1, opener[tag]]) / before
                marginals[word, tag] = reach * emissions[word, tag]
                total += marginals[word, tag]
        for word in range(end - 1, first - 1, -1):
            free, total = 0.0, 0.0
            for tag in range(tags):
                backward[word, tag] = 0
            for tag in range(tags):
                onward = (
                    emissions[word + 1, tag] * backward[word + 1, tag] if word + 1 < end else 1.0
                )
                total += onward
                free += onward if opener[tag] < 0 or word + 1 == end else _FORBIDDEN * onward
                if opener[tag] >= 0 and word + 1 < end:
                    backward[word, tag] += onward
                    backward[word, opener[tag]] += onward
            for tag in range(tags):
                backward[word, tag] = (backward[word, tag] + free) / total
                marginals[word, tag] *= backward[word, tag]


@kernel
def _place(keys: NDArray[np.int64], key: int) -> int:
    """Find a key by bisection. The last place answers for any key that is not there."""
    low, high = 0, len(keys) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low if keys[low] == key else len(keys) - 1


@kernel
def back_off(
    narrow: NDArray[np.int64],
    wide: NDArray[np.int64],
    probabilities: NDArray[np.float32],
    keys: NDArray[np.int64],
    trust: NDArray[np.float32],
    voting: NDArray[np.int64],
    distances: NDArray[np.float32],
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Share each probability between a narrow group, as far as that is trusted, and a wide one.

    `narrow` and `wide` are (words, n) and are looked up in the sorted `keys`. Gives the (words, 2n)
    groups and weights. `voting` gets each word's first narrow group or, failing that, the wide one.
    """
    words, count = narrow.shape
    groups = np.empty((words, 2 * count), np.int64)
    weights = np.empty((words, 2 * count), np.float32)
    for word in range(words):
        for k in range(count):
            group, share = _place(keys, narrow[word, k]), probabilities[word, k] + np.float32(1e-9)
            groups[word, k], groups[word, count + k] = group, _place(keys, wide[word, k])
            weights[word, k] = share * trust[group]
            weights[word, count + k] = share * (np.float32(1) - trust[group])
        is_known = trust[groups[word, 0]] > 0
        voting[word] = groups[word, 0] if is_known else groups[word, count]
        for rank in range(distances.shape[1]):
            distances[word, rank] = 0.0 if is_known else 0.5
    return groups, weights


@kernel
def mix(
    groups: NDArray[np.int64],
    weights: NDArray[np.float32],
    group_labels: NDArray[np.int32],
    group_shares: NDArray[np.float32],
    totals: NDArray[np.float32],
    labels: NDArray[np.int32],
    scores: NDArray[np.float32],
) -> None:
    """Add up each word's groups of labels by weight, and write the likeliest with their logarithms.

    `groups` and `weights` are (words, any); `group_labels` and `group_shares` are (groups, any),
    padded with -1. `totals` is working space: a zero for each label. `labels` comes filled with -1.
    """
    met = np.empty(groups.shape[1] * group_labels.shape[1], np.int32)
    for word in range(len(groups)):
        count = 0
        for k in range(groups.shape[1]):
            group = groups[word, k]
            for rank in range(group_labels.shape[1]):
                label, share = group_labels[group, rank], group_shares[group, rank]
                if label < 0 or weights[word, k] * share < 1e-20:
                    break
                if totals[label] == 0:
                    met[count], count = label, count + 1
                totals[label] += weights[word, k] * share
        for rank in range(min(count, labels.shape[1])):
            best = met[0]
            for k in range(count):
                best = met[k] if totals[met[k]] > totals[best] else best
            labels[word, rank], scores[word, rank] = best, math.log(totals[best])
            totals[best] = 0
        for k in range(count):
            totals[met[k]] = 0
