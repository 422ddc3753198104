"""What the parts of a tokenizer share in learning from a corpus."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

from geiton.corpus import Sentence

Choice = TypeVar("Choice")
_NEVER_AFTER_A_SPACE = frozenset(".,")
_FEWEST_YESES = 3
_SMALLEST_SHARE = 0.01


def outvotes(votes: Counter[Choice], usual: Choice, margin: int) -> Choice | None:
    """Give the commonest choice, if it leads the usual one by at least `margin`."""
    winner, count = votes.most_common(1)[0]
    return winner if count - votes[usual] >= margin else None


def with_real_text(sentences: Sequence[Sentence]) -> list[bool]:
    """Tell the sentences whose text is as it was written from those that came as bare words.

    The second kind shows which words exist, but nothing about where a text is cut.
    """
    glued = [
        any(left[1] == right[0] for left, right in pairwise(sentence.spans))
        for sentence in sentences
    ]
    spaced = [
        not is_glued and not _NEVER_AFTER_A_SPACE.isdisjoint(sentence.forms[1:])
        for sentence, is_glued in zip(sentences, glued, strict=True)
    ]
    if sum(glued) <= sum(spaced):
        return glued
    return [not is_spaced for is_spaced in spaced]


def telling_kinds(answers: Counter[tuple[str, bool]]) -> frozenset[str]:
    """Give the kinds of place where the answer is yes often enough to be worth a model's time."""
    return frozenset(
        kind
        for (kind, answer), count in answers.items()
        if answer and count >= max(_FEWEST_YESES, _SMALLEST_SHARE * answers[kind, False])
    )
