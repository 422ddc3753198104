"""Rules for text that the neighbours say little about: symbols, addresses and foreign sentences."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from geiton.entities import OUTSIDE
from geiton.kernels.hashing import Hashes, hash_values
from geiton.labels import is_typo, is_whole
from geiton.memory import Memory
from geiton.modelfile import Contents, Parts
from geiton.settings import Layer
from geiton.text.lazy import lazy_pattern
from geiton.text.lexicon import fold
from geiton.vocabulary import Batch

SYMBOL = "SYM"

_ADDRESS_KINDS = lazy_pattern(
    r"""(?ix) (?P<link> (?:https?|ftp)://\S+ | (?:[a-z0-9-]+\.)+[a-z]{2,}/\S+ )
    | (?P<site> www\.\S+ )
    | (?P<mail> [\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+ )
    | (?P<handle> @\w+(?:\.\w+)* )
    | (?P<hashtag> \#\d*[^\W\d]\w* )"""
)
_EMOTICON = lazy_pattern(r"[:;=]['-]?(\)+|\(+|[DPp])|<3")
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


_Share = Annotated[float, Meta(ge=0, le=1)]


class _Stored(Struct, frozen=True, forbid_unknown_fields=True):
    symbol_tags: dict[str, tuple[str, _Share]]
    address_tags: dict[str, frozenset[str]]
    misspellings: frozenset[str]
    scripts: frozenset[str]
    seen_once: _Share


class FormStatistics:
    """What the rules know of a memory's forms. Each part is counted on first use, or loaded."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    @cached_property
    def symbol_tags(self) -> dict[str, tuple[str, float]]:
        """By `symbol_kind`: the commonest tag, and its share of the forms."""
        return {
            kind: (tag, times / counts.total())
            for kind, counts in _tags_by_kind(self._memory, symbol_kind).items()
            for tag, times in counts.most_common(1)
        }

    @cached_property
    def address_tags(self) -> dict[str, frozenset[str]]:
        """By `address_kind`: every tag."""
        by_kind = _tags_by_kind(self._memory, address_kind)
        return {kind: frozenset(counts) for kind, counts in by_kind.items()}

    @cached_property
    def misspellings(self) -> frozenset[str]:
        """The forms that the corpus often marks as slips."""
        if not any(map(is_typo, self._memory.labels)):
            return frozenset()
        distinct = {record.forms: record.tags for record in self._memory.records()}
        words = (word for pair in distinct.items() for word in zip(*pair, strict=True))
        marked = Counter(form for form, tag in words if tag and is_typo(tag))
        return frozenset(form for form, n in marked.items() if is_usual_misspelling(form, n))

    @cached_property
    def scripts(self) -> frozenset[str]:
        """Those that are not seldom."""
        scripts = Counter[str]()
        for form, times in self._memory.forms().items():
            scripts[_script(form[:1])] += times
        del scripts[""]
        return frozenset(name for name, n in scripts.items() if n >= _SELDOM * scripts.total())

    @cached_property
    def seen_once(self) -> float:
        """The share of the examples whose form has no other."""
        counts = self._memory.forms()
        return list(counts.values()).count(1) / max(counts.total(), 1)

    @cached_property
    def _folded(self) -> tuple[Hashes, NDArray[np.int32]]:
        """The sorted hashes of the folded forms, and the examples of each."""
        counts = self._memory.forms()
        hashes, inverse = np.unique_inverse(np.append(hash_values(fold(list(counts)), 0), 0))
        return hashes, np.bincount(inverse, [*counts.values(), 0]).astype(np.int32)

    def in_any_spelling(self, forms: Sequence[str]) -> NDArray[np.int32]:
        """Count each form's examples, whatever their accents and letter case."""
        (hashes, counts), wanted = self._folded, hash_values(fold(forms), 0)
        places = hashes.searchsorted(wanted, side="right") - 1
        found: NDArray[np.int32] = counts[places] * (hashes[places] == wanted)
        return found

    def save(self) -> Contents:
        header = _Stored(*(getattr(self, name) for name in _Stored.__struct_fields__))
        return {"header": header, "hashes": self._folded[0], "counts": self._folded[1]}

    @classmethod
    def load(cls, parts: Parts, memory: Memory, tags: Collection[str]) -> Self:
        """`memory` is the one that was saved, amendments and all, and `tags` its tag set."""
        new, header = cls(memory), parts.json("header", _Stored)
        vars(new).update(structs.asdict(header))
        parts.require(all(t in tags for t, _ in header.symbol_tags.values()), "a tag is unknown")
        hashes = parts.array("hashes", np.int64, (None,))
        parts.require(len(hashes), "it has no forms")
        new._folded = hashes, parts.array("counts", np.int32, hashes.shape, within=(0, 2**31))
        return new


def symbol_tags(
    batch: Batch, unknown: NDArray[np.bool_], corpus: FormStatistics, default: str | None
) -> Iterator[tuple[int, str, float]]:
    """Give a new symbol, emoji or address the tag that most of its kind have in the corpus.

    Yields the place, tag and confidence of each `unknown` word that this decides.
    """
    (places,) = (unknown & batch.column(_are_symbols, _are_symbols)).nonzero()
    for place, form in zip(places.tolist(), batch.spelled(places), strict=True):
        if (kind := symbol_kind(form) or "") not in corpus.symbol_tags:
            if default:
                yield place, default, RULE_CONFIDENCE
        elif default != OUTSIDE:  # Whether it is in an entity depends on its context.
            tag, share = corpus.symbol_tags[kind]
            yield place, tag, RULE_CONFIDENCE * share


def _are_symbols(forms: list[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(bool, map(symbol_kind, forms)), np.bool_, len(forms))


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


def allowed_tags(batch: Batch, corpus: FormStatistics) -> Iterator[tuple[int, set[str]]]:
    """Give the place of each address or the like, and the entity tags that it may have.

    It may be outside, or have a tag that the corpus gives its kind: elNER labels some `www.` sites
    as organisations, but never as the end of a person's name.
    """
    (places,) = batch.column(_are_addresses, _are_addresses).nonzero()
    for place, form in zip(places.tolist(), batch.spelled(places), strict=True):
        yield place, {OUTSIDE, *corpus.address_tags.get(address_kind(form) or "", ())}


def is_usual_misspelling(form: str, times: int) -> bool:
    """Tell whether a form that is marked as a slip so many times is a habit, as `nt` is."""
    return times >= _HABIT and form.islower()


def seen_in_capitals(
    batch: Batch, seen: NDArray[np.float32], corpus: FormStatistics
) -> NDArray[np.float32]:
    """Put `Memory.seen`'s counts right, in a copy, for the sentences that are all in capitals."""
    seen = seen.copy()
    for first, forms in zip(batch.offsets.tolist(), batch.given, strict=False):
        if "".join(forms).isupper():
            seen[first : first + len(forms)] = corpus.in_any_spelling(forms)
    return seen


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


def foreign_words(
    batch: Batch, known: NDArray[np.bool_], corpus: FormStatistics
) -> NDArray[np.bool_]:
    """Mark the words of sentences that are in another script, or have hardly a known word."""
    foreign, firsts, ends = np.zeros(len(known), np.bool_), batch.offsets[:-1], batch.offsets[1:]
    unknown = np.add.reduceat(~known, firsts, dtype=np.int64)
    (suspects,) = (unknown >= _LEAST_UNKNOWN * (ends - firsts)).nonzero()
    for suspect in suspects.tolist():
        here = slice(firsts[suspect], ends[suspect])
        forms = batch.spelled(here)
        # Other spellings can only make more words known, and take longer to look up.
        if _is_foreign(forms, known[here].tolist(), corpus):
            foreign[here] = _is_foreign(forms, corpus.in_any_spelling(forms).tolist(), corpus)
    return foreign


def _is_foreign(forms: Sequence[str], examples: Sequence[int], corpus: FormStatistics) -> bool:
    """Each word adds the log of a likelihood ratio: how much likelier it is in foreign text."""
    # Good (1953): forms seen once foretell the unknown. Another genre has many more of them.
    unknown = min(0.4 + corpus.seen_once, _UNKNOWN_WHEN_FOREIGN)
    if_known = math.log((1 - _UNKNOWN_WHEN_FOREIGN) / (1 - unknown))
    if_unknown = math.log(_UNKNOWN_WHEN_FOREIGN / unknown)
    evidence, in_usual_script, in_others = 0.0, 0, 0
    for form, count in zip(forms, examples, strict=True):
        script = _script(form[:1])
        if script in corpus.scripts:
            evidence += if_known if count else if_unknown
            in_usual_script += 1
        elif script and not count and form.isalnum():
            in_others += 1
    if in_others >= _MOSTLY * (in_usual_script + in_others):
        evidence += _OTHER_SCRIPT * in_others
    return evidence > (_THRESHOLD if in_usual_script else 0)
