"""Rules for text that the neighbours say little about: symbols, addresses and foreign sentences."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from geiton.entities import OUTSIDE
from geiton.labels import is_typo, is_whole
from geiton.memory import Memory
from geiton.settings import Layer
from geiton.text.lexicon import fold
from geiton.vocabulary import Batch

SYMBOL = "SYM"

_ADDRESS_KINDS = re.compile(
    r"""(?ix) (?P<link> (?:https?|ftp)://\S+ | (?:[a-z0-9-]+\.)+[a-z]{2,}/\S+ )
    | (?P<site> www\.\S+ )
    | (?P<mail> [\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+ )
    | (?P<handle> @\w+(?:\.\w+)* )
    | (?P<hashtag> \#\d*[^\W\d]\w* )"""
)
_EMOTICON = re.compile(r"[:;=]['-]?(\)+|\(+|[DPp])|<3")
_FIRST_PICTURE = "\u2600"
RULE_CONFIDENCE = 0.9
_HABIT = 3


def symbol_kind(form: str) -> str | None:
    """Name the kind of a form that is no word, number or punctuation."""
    if form.isalnum() or not form:
        return None
    if match := _ADDRESS_KINDS.fullmatch(form):
        return match.lastgroup if match.lastgroup in ("handle", "hashtag") else "address"
    if _EMOTICON.fullmatch(form):
        return "emoji"
    first = unicodedata.category(form[0])
    # Emoji are joined and varied by marks and format characters.
    if first not in ("Sc", "Sm", "So") or any(unicodedata.category(c)[0] in "LNP" for c in form):
        return None
    return "currency" if first == "Sc" else "emoji" if form[0] >= _FIRST_PICTURE else "symbol"


def default_tag(labels: Sequence[str], layer: Layer) -> str | None:
    """Give the tag of a symbol whose kind has no example, in the schemes that have such a tag."""
    if layer.kind == "span":
        return OUTSIDE if OUTSIDE in labels else None
    return SYMBOL if "PUNCT" in labels else None


class SymbolRule:
    """Gives a new symbol, emoji or address the tag that most of its kind have in the corpus."""

    def __init__(self, memory: Memory, default: str | None) -> None:
        self._memory, self._default = memory, default

    def tags(self, batch: Batch, unknown: NDArray[np.bool_]) -> Iterator[tuple[int, str, float]]:
        """Give the place, tag and confidence of each unknown word that it decides."""
        (places,) = unknown.nonzero()
        kinds = map(symbol_kind, batch.spelled(places))
        for place, kind in zip(places.tolist(), kinds, strict=True):
            if kind is None:
                continue
            if not (counts := self._tag_counts.get(kind)):
                if self._default:
                    yield place, self._default, RULE_CONFIDENCE
            elif self._default != OUTSIDE:  # Whether it is in an entity depends on its context.
                [(tag, times)] = counts.most_common(1)
                yield place, tag, RULE_CONFIDENCE * times / counts.total()

    @cached_property
    def _tag_counts(self) -> dict[str, Counter[str]]:
        return _tags_by_kind(self._memory, symbol_kind)


def _tags_by_kind(memory: Memory, kind_of: Callable[[str], str | None]) -> dict[str, Counter[str]]:
    """Count each kind's distinct forms by tag. A base's serve for kinds that the user lacks."""
    kinds = {form: kind for form in memory.forms() if (kind := kind_of(form))}
    own: dict[str, Counter[str]] = {}
    borrowed: dict[str, Counter[str]] = {}
    labelled = (
        (form, tag, record.source is None)
        for record in memory.records()
        if not kinds.keys().isdisjoint(record.forms)
        for form, tag in zip(record.forms, record.tags, strict=True)
        if form in kinds and tag and is_whole(tag)
    )
    for form, tag, is_own in dict.fromkeys(labelled):
        (own if is_own else borrowed).setdefault(kinds[form], Counter())[tag] += 1
    return borrowed | own


def address_kind(form: str) -> str | None:
    """Name the kind of an address, a user's handle, a hashtag or an emoji."""
    if form.isalnum():
        return None
    if match := _ADDRESS_KINDS.fullmatch(form):
        return match.lastgroup
    return "emoji" if symbol_kind(form) == "emoji" else None


def _are_addresses(forms: list[str]) -> NDArray[np.bool_]:
    return np.fromiter((address_kind(form) is not None for form in forms), np.bool_, len(forms))


class AddressRule:
    """Keeps an entity from swallowing an address or the like, whatever its neighbours say.

    Such a word may be outside, or have a tag that the corpus gives its kind: elNER labels some
    `www.` sites as organisations, but never as the end of a person's name.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def allowed(self, batch: Batch) -> Iterator[tuple[int, set[str]]]:
        """Give the place of each such word, and the tags that it may have."""
        (places,) = batch.column(_are_addresses, _are_addresses).nonzero()
        for place, form in zip(places.tolist(), batch.spelled(places), strict=True):
            yield place, {OUTSIDE, *self._tag_counts.get(address_kind(form) or "", ())}

    @cached_property
    def _tag_counts(self) -> dict[str, Counter[str]]:
        return _tags_by_kind(self._memory, address_kind)


def is_usual_misspelling(form: str, times: int) -> bool:
    """Tell whether a form that is marked as a slip so many times is a habit, as `nt` is."""
    return times >= _HABIT and form.islower()


class Misspellings:
    """The forms that the corpus often marks as slips."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def __contains__(self, form: str) -> bool:
        return is_usual_misspelling(form, self._marked[form])

    @cached_property
    def _marked(self) -> Counter[str]:
        distinct = {record.forms: record.tags for record in self._memory.records()}
        words = (word for pair in distinct.items() for word in zip(*pair, strict=True))
        return Counter(form for form, tag in words if tag and is_typo(tag))


class Capitals:
    """Finds the examples of words in a sentence in capitals, which few have in that spelling."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def counts(self, forms: Sequence[str]) -> list[int] | None:
        """Count each word's examples in any case, or give None if they are not in capitals."""
        return self.in_any_spelling(forms) if "".join(forms).isupper() else None

    def in_any_spelling(self, forms: Sequence[str]) -> list[int]:
        """Count each word's examples, whatever their accents and letter case."""
        return [self._folded[form] for form in fold(forms)]

    def seen(self, batch: Batch, seen: NDArray[np.float32]) -> NDArray[np.float32]:
        """Give a copy of `Memory.seen`'s counts, with those of such sentences put right."""
        seen = seen.copy()
        for first, forms in zip(batch.offsets.tolist(), batch.given, strict=False):
            if (counts := self.counts(forms)) is not None:
                seen[first : first + len(forms)] = counts
        return seen

    @cached_property
    def _folded(self) -> Counter[str]:
        counts, folded = self._memory.forms(), Counter[str]()
        for form, times in zip(fold(list(counts)), counts.values(), strict=True):
            folded[form] += times
        return folded


FOREIGN_CONFIDENCE = 0.25
"""What the probabilities of a foreign sentence's words are multiplied by."""

_THRESHOLD = 5.5
_OTHER_SCRIPT = 3.0
"""The evidence of an unknown word in a script that the corpus seldom uses."""
_MOSTLY = 0.8
"""A smaller share of such words are names and loans, as English ones are in a Greek review."""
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
    """Tells sentences that are unlike the corpus: in another script, or with hardly a known word.

    Each word adds the log of a likelihood ratio: how much likelier it is in foreign text.
    """

    def __init__(self, memory: Memory, capitals: Capitals) -> None:
        self._memory, self._capitals = memory, capitals

    def __call__(self, batch: Batch, known: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Mark the words of the foreign sentences. `known` is (words,)."""
        foreign, flags = np.zeros(len(known), np.bool_), known.tolist()
        for first, end in pairwise(batch.offsets.tolist()):
            if flags[first:end].count(False) >= _LEAST_UNKNOWN * (end - first):
                foreign[first:end] = self._is_foreign(batch.spelled(slice(first, end)))
        return foreign

    def _is_foreign(self, forms: Sequence[str]) -> bool:
        usual, if_known, if_unknown = self._corpus
        evidence, in_usual_script, in_others = 0.0, 0, 0
        for form, examples in zip(forms, self._capitals.in_any_spelling(forms), strict=True):
            script = _script(form[:1])
            if script in usual:
                evidence += if_known if examples else if_unknown
                in_usual_script += 1
            elif script and not examples and form.isalnum():
                in_others += 1
        if in_others >= _MOSTLY * (in_usual_script + in_others):
            evidence += _OTHER_SCRIPT * in_others
        return evidence > (_THRESHOLD if in_usual_script else 0)

    @cached_property
    def _corpus(self) -> tuple[set[str], float, float]:
        """Give the usual scripts, and the evidence of a known and of an unknown word in them."""
        counts, scripts = self._memory.forms(), Counter[str]()
        for form, times in counts.items():
            scripts[_script(form[:1])] += times
        del scripts[""]
        usual = {name for name, count in scripts.items() if count >= _SELDOM * scripts.total()}
        # Good (1953): forms seen once foretell the unknown. Another genre has many more of them.
        once = list(counts.values()).count(1) / max(counts.total(), 1)
        unknown = min(0.4 + once, _UNKNOWN_WHEN_FOREIGN)
        if_known = math.log((1 - _UNKNOWN_WHEN_FOREIGN) / (1 - unknown))
        return usual, if_known, math.log(_UNKNOWN_WHEN_FOREIGN / unknown)
