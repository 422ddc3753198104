"""Choose tags a sentence at a time, where not every tag may follow every other (IOB2)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geiton.labels.entities import is_iob
from geiton.runtime.compiled import kernel

# Neither is zero: people's own labels stand even when they break the rules.
_FORBIDDEN = 1e-30
_UNSUGGESTED = 1e-9


class EntityDecoder:
    """Lets `I-X` follow only `B-X` or `I-X`."""

    def __init__(self, tags: Sequence[str]) -> None:
        numbers = {tag: number for number, tag in enumerate(tags)}
        # Where a corpus never begins an entity with B-X, as in IOB1, I-X has to be free to.
        self._opener = np.array(
            [numbers.get(f"B{tag[1:]}", -1) if tag.startswith("I-") else -1 for tag in tags],
            np.int32,
        )

    @classmethod
    def of(cls, tags: Sequence[str]) -> "EntityDecoder | None":
        return cls(tags) if is_iob(tags) else None

    def decode(
        self,
        candidates: NDArray[np.int32],
        probabilities: NDArray[np.float32],
        offsets: NDArray[np.int64],
        fixed: NDArray[np.bool_],
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Put the tags of the likeliest valid sequence first, with their marginal probabilities.

        A `fixed` word keeps its first candidate.
        """
        words, width = candidates.shape
        emissions = np.full((words, len(self._opener) + 1), _UNSUGGESTED)
        emissions[fixed] = 0
        np.put_along_axis(emissions, candidates, probabilities + _UNSUGGESTED, axis=1)
        emissions = np.ascontiguousarray(emissions[:, :-1])  # The last column took the pads.
        path, marginals = np.empty(words, np.int64), np.empty_like(emissions)
        _viterbi(
            emissions, self._opener, offsets, np.empty(emissions.shape, np.int64), path, marginals
        )
        _forward_backward(emissions, self._opener, offsets, np.empty_like(emissions), marginals)
        marginals *= probabilities.sum(axis=1, keepdims=True) / marginals.sum(axis=1, keepdims=True)
        rank = -marginals
        rank[np.arange(words), path] = -2
        order = np.argsort(rank, axis=1, kind="stable")[:, :width]
        tags, shares = np.full_like(candidates, -1), np.zeros_like(probabilities)
        tags[:, : order.shape[1]] = order
        shares[:, : order.shape[1]] = np.take_along_axis(marginals, order, axis=1)
        tags[fixed], shares[fixed] = candidates[fixed], probabilities[fixed]
        return tags, shares


@kernel
def _viterbi(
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
def _forward_backward(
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
