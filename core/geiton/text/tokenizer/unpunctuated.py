"""Sentence ends for a corpus that has no punctuation, such as transcripts or inscriptions.

Logistic regression gives every gap a probability from the words around it. Few gaps are likely by
themselves, so a text is read until one end is expected, and is cut at the likeliest gap so far.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice
from typing import Annotated

from msgspec import Meta, Struct

from geiton.document import Sentence, Span
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.learning import Decision, LinearModel, fit

_MAX_TRAINING_GAPS = 200_000
_SHORTEST_TO_CUT = 40
_L2_PENALTY = 2.0
_LINE_BREAK_LOGIT = 4.0
_SHORTEST_SENTENCE = 2


class UnpunctuatedRules(Struct, frozen=True):
    """Stored models hold these fields."""

    longest: Annotated[int, Meta(ge=1)]
    """A text of so many words may well be one of the corpus's sentences, and is not cut."""
    model: LinearModel


def learn_unpunctuated(language: Language, sentences: Sequence[Sentence]) -> UnpunctuatedRules:
    """Learn from sentences, taking each to be followed by the next."""
    lengths = [len(sentence.forms) for sentence in sentences]
    forms = list(islice(chain.from_iterable(s.forms for s in sentences), _MAX_TRAINING_GAPS))
    ends = set(accumulate(lengths))
    decisions = (Decision(_features(language, forms, n), n in ends) for n in range(1, len(forms)))
    longest = max(sorted(lengths)[len(lengths) * 99 // 100], _SHORTEST_TO_CUT)
    return UnpunctuatedRules(longest, fit(decisions, _L2_PENALTY))


def unpunctuated_ends(
    language: Language,
    rules: UnpunctuatedRules,
    text: str,
    forms: Sequence[str],
    spans: Sequence[Span],
) -> Iterator[int]:
    """Give the index after each sentence's last word, for all but the last sentence."""
    chances = [0.0] * len(forms)
    for gap in range(1, len(forms) - _SHORTEST_SENTENCE + 1):
        start, end = spans[gap - 1][1], spans[gap][0]
        if start < end or (start == end and forms[gap].isalpha() and forms[gap - 1].isalpha()):
            logit = rules.model.logit(_features(language, forms, gap))
            logit += _LINE_BREAK_LOGIT if len(f"{text[start:end]} ".splitlines()) > 1 else 0
            chances[gap] = (1 + math.tanh(logit / 2)) / 2
    gap, best, expected = _SHORTEST_SENTENCE, 0, 0.0
    while gap < len(forms):
        expected += chances[gap]
        best = gap if chances[gap] > chances[best] else best
        gap += 1
        if best and (expected >= 1 or chances[best] > 0.5):
            yield best
            gap, best, expected = best + _SHORTEST_SENTENCE, 0, 0.0


def _features(language: Language, forms: Sequence[str], gap: int) -> list[str]:
    earlier, before, after, later = (
        language.fold(forms[index]) if 0 <= index < len(forms) else ""
        for index in range(gap - 2, gap + 2)
    )
    cases = "".join("aA"[form[:1].isupper()] for form in forms[gap - 1 : gap + 2])
    is_capital = forms[gap][:1].isupper()
    return [
        *("bias", f"cases {cases}", f"-2 {earlier}", f"-1 {before}", f"+2 {later}"),
        *(f"+1 {after}", f"+1 {after} {is_capital:d}", f"+1 +2 {after} {later[-2:]}"),
        *(f"-1 ends {before[-2:]}", f"-1 ends {before[-4:]}", f"+1 ends {after[-3:]}"),
        f"lengths {min(len(before), 5)} {min(len(after), 5)} {is_capital:d}",
    ]
