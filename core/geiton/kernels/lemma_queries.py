"""From tagged words to the lemmatizer's queries, and from their answers back to words.

In numpy these steps would take most of the time that a short sentence spends on lemmas.
"""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Floats, Offsets
from geiton.kernels.compiler import kernel
from geiton.kernels.lemmas import Integers, Records, record

SHAPE, IS_LOWER, IS_UPPER, IS_PLAIN, IS_SIMPLE, IS_COMPOUND = 3, 4, 8, 16, 32, 64
"""The bits of a form's traits. After a plain one, a word needs no capital. One that is neither
simple nor a compound is no word, or an endless one."""
QUERY = record("word tag stands_out is_unsure", "weight")
"""A word with one of its tags, whose probability is the weight. It `stands_out` if it has a capital
where a sentence needs none, and `is_unsure` if it is new and its word class is much in doubt."""

_SURE = 0.7
_RUNNER_UP = 0.15
"""An unsure word's other tags have a say in its lemma if they are so likely."""
_TAG_BITS = 20


@kernel
def list_queries(
    numbers: NDArray[np.int32],
    traits: NDArray[np.int8],
    offsets: Offsets,
    known: NDArray[np.bool_],
    tags: NDArray[np.int32],
    probabilities: Floats,
    classes: Integers,
    queries: Records,
    keys: Integers,
    rivals: Integers,
) -> tuple[int, int]:
    """List a query for each word, and then for the runners-up. Count them, and the `rivals`.

    Those are the places of the unsure words' queries. `classes` is by tag. The last three arrays
    have room for all of `tags`, which is (words, any).
    """
    count, listed = len(numbers), 0
    for sentence in range(len(offsets) - 1):
        for word in range(offsets[sentence], offsets[sentence + 1]):
            is_inside = word > offsets[sentence] and traits[word - 1] & IS_PLAIN > 0
            stands_out, chance = is_inside and traits[word] & SHAPE > 0, 0.0
            for rank in range(0 if known[word] else tags.shape[1]):
                is_alike = classes[tags[word, rank]] == classes[tags[word, 0]]
                chance += probabilities[word, rank] if is_alike else 0
            is_unsure = 0 < chance < _SURE  # A tag that was given has no probability.
            context = int(np.int64(numbers[word])) << 2 | int(is_unsure) << 1 | int(stands_out)
            for rank in range(tags.shape[1] if is_unsure else 1):
                if rank and probabilities[word, rank] < _RUNNER_UP:
                    continue
                place = count if rank else word
                query, count = queries[place], count + (rank > 0)
                query["word"], query["tag"] = word, tags[word, rank]
                query["stands_out"], query["is_unsure"] = stands_out, is_unsure
                query["weight"] = probabilities[word, rank]
                keys[place] = context << _TAG_BITS | tags[word, rank]
                rivals[listed], listed = place, listed + is_unsure
    return count, listed


@kernel
def choose_likeliest(
    queries: Records,
    rivals: Integers,
    lemmas: Integers,
    has_capital: NDArray[np.bool_],
    confidences: NDArray[np.float64],
    chosen: Integers,
) -> None:
    """Find the lemma that each unsure word's queries weigh most for.

    `lemmas`, which are hashes, and `has_capital` are by rival. The word's place in `chosen` gets
    the winner's, whose confidence becomes the share of the weight that its lemma has.
    """
    first = 0
    while first < len(rivals):
        word, end, total = rivals[first], first, 0.0
        while end < len(rivals) and queries[rivals[end]]["word"] == word:
            total, end = total + queries[rivals[end]]["weight"], end + 1
        best, most = word, -1.0
        for one in range(first, end):
            support = 0.0
            for other in range(first, end):
                if lemmas[other] == lemmas[one]:
                    support += queries[rivals[other]]["weight"] * confidences[rivals[other]]
            # No other tag takes a name's capital away.
            if support > most and (has_capital[one] or not has_capital[first]):
                best, most = rivals[one], support
        chosen[word], confidences[best], first = best, np.rint(most / total * 1e4) / 1e4, end
