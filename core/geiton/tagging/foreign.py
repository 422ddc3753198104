"""Tell sentences that are unlike the corpus: in another script, or with hardly a known word.

Each word adds the log of a likelihood ratio: how much likelier it is in foreign text.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Words
from geiton.tagging.memory import Memory

CONFIDENCE = 0.25
"""What the probabilities of a foreign sentence's words are multiplied by."""

_THRESHOLD = 5.5
_OTHER_SCRIPT = 3.0
"""The evidence of an unknown word in a script that the corpus seldom uses. Two are enough."""
_SELDOM = 0.1
_UNKNOWN_WHEN_FOREIGN = 0.95
_LEAST_UNKNOWN = 0.4
"""A sentence with a smaller share of unknown words is not looked at."""
_ONE_SYSTEM = dict.fromkeys(("HIRAGANA", "KATAKANA", "IDEOGRAPHIC"), "CJK")


@lru_cache(maxsize=1 << 14)
def _script(letter: str) -> str:
    """Give a letter's script, or nothing for any other character."""
    name = unicodedata.name(letter, "").partition(" ")[0] if letter.isalpha() else ""
    return _ONE_SYSTEM.get(name, name)


class ForeignTest:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def __call__(self, sentences: Words, known: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Mark the words of the foreign sentences. `known` is (words,)."""
        foreign, flags, first = np.zeros(len(known), np.bool_), known.tolist(), 0
        for forms, end in zip(sentences, accumulate(map(len, sentences)), strict=True):
            own = flags[first:end]
            if own.count(False) >= _LEAST_UNKNOWN * len(own):
                foreign[first:end] = self._is_foreign(forms, own)
            first = end
        return foreign

    def _is_foreign(self, forms: Sequence[str], known: list[bool]) -> bool:
        usual, if_known, if_unknown = self._corpus
        evidence, in_usual_script = 0.0, False
        for form, is_known in zip(forms, known, strict=True):
            script = _script(form[:1])
            if script in usual:
                evidence, in_usual_script = evidence + (if_known if is_known else if_unknown), True
            elif script and not is_known and form.isalnum():
                evidence += _OTHER_SCRIPT
        return evidence > (_THRESHOLD if in_usual_script else 0)

    @cached_property
    def _corpus(self) -> tuple[set[str], float, float]:
        """Give the usual scripts, and the evidence of a known and of an unknown word in them."""
        counts, scripts = self._memory.forms(), Counter[str]()
        for form, count in counts.items():
            scripts[_script(form[:1])] += count
        del scripts[""]
        usual = {name for name, count in scripts.items() if count >= _SELDOM * scripts.total()}
        # Good (1953): forms seen once foretell the unknown. Another genre has many more of them.
        once = list(counts.values()).count(1) / max(counts.total(), 1)
        unknown = min(0.4 + once, _UNKNOWN_WHEN_FOREIGN)
        if_known = math.log((1 - _UNKNOWN_WHEN_FOREIGN) / (1 - unknown))
        return usual, if_known, math.log(_UNKNOWN_WHEN_FOREIGN / unknown)
