"""Named features of words: from sentences to one `Column` of values for each feature.

An `Extractor` gives the features that follow from spelling. It works a value out once for each
distinct form, and spreads it over the words by array look-ups. An `AmbitagLexicon` gives ambitags,
or ambiguity classes: the set of tags that have been seen with a form, or with an ending.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.patterns import Patterns
from geiton.settings import Settings
from geiton.settings.features import HEAD, Feature
from geiton.text.lazy import lazy_pattern
from geiton.text.spelling import Speller

YES, NO = "yes", "no"
EDGE = "<edge>"
"""The value of a feature of a place past the end of the sentence. Only a length is 0 there."""
UNKNOWN = "<unknown>"
"""The ambitag of a spelling that has no labelled example, and the tag of an unlabelled word."""
MIN_SHARE = 0.02
"""A rarer tag is left out of an ambitag, so that one slip does not make a new one."""
_FEW_EXAMPLES = 3
_MARKS = {
    "digit": lazy_pattern(r"\p{Nd}", unicode=True),
    "hyphen": lazy_pattern(r"\p{Dash}", unicode=True),
    "apostrophe": lazy_pattern("['\u2019\u02bc\u1fbd\u1fbf]"),
    "dot": lazy_pattern(r"\."),
    "comma": lazy_pattern(","),
    "latin": lazy_pattern(r"\p{Script=Latin}", unicode=True),
}


class Column(NamedTuple):
    """One feature of many words: word i has the value `values[codes[i]]`."""

    values: list[str]
    codes: NDArray[np.int32]


def encode(values: Iterable[str]) -> Column:
    """Number the distinct values in the order in which they come."""
    numbers: dict[str, int] = {}
    codes = [numbers.setdefault(value, len(numbers)) for value in values]
    return Column(list(numbers), np.array(codes, dtype=np.int32))


def spread(values: Iterable[str], codes: NDArray[np.int32]) -> Column:
    """Make the column in which word i has `values[codes[i]]`, where values may repeat."""
    distinct, numbers = encode(values)
    return Column(distinct, numbers[codes])


def shape(word: str) -> str:
    """Reduce a word to its runs of character classes: "Ab-12" gives "Xx-9"."""
    if word.isalpha() and word[0].isupper() and word[1:].islower():
        return "Xx"
    classes = (
        "X" if c.isupper() else "x" if c.isalpha() else "9" if c.isdigit() else c for c in word
    )
    return "".join(name for name, _ in groupby(classes))[:8]


class Spellings:
    """Distinct forms, and each spelling feature's value for every one of them."""

    def __init__(
        self, forms: list[str], speller: Speller, word_lists: Mapping[str, Collection[str]]
    ) -> None:
        self.forms = forms
        self._speller = speller
        self._word_lists = word_lists

    @cached_property
    def normal(self) -> list[str]:
        return [self._speller.normal(form) for form in self.forms]

    @cached_property
    def lower(self) -> list[str]:
        return [self._speller.lower(form) for form in self.forms]

    @cached_property
    def bare(self) -> list[str]:
        return [self._speller.bare(form) for form in self.forms]

    def restore_accents(self, accented: Mapping[str, str]) -> None:
        """Read a word in capitals as the accented one that it may be. Call this before `values`."""
        self.lower = [
            accented.get(lower, lower) if len(form) > 1 and form.isupper() else lower
            for form, lower in zip(self.forms, self.lower, strict=True)
        ]

    def values(self, feature: Feature) -> list[str]:
        """Give one value per form. The feature's offset plays no part."""
        size = feature.size or 0
        match feature.kind:
            case "form":
                return self.lower
            case "bare":
                return self.bare
            case "ending":
                return [word[-size:] for word in self.lower]
            case "beginning":
                return [word[:size] for word in self.lower]
            case "stem":
                return [word[:-size] for word in self.bare]
            case "letter":
                return [word[-size] if len(word) >= size else "" for word in self.lower]
            case "shape":
                return [shape(word) for word in self.normal]
            case "length":
                return [str(len(word)) for word in self.normal]
            case "word_list":
                listed = self._listed(feature.word_list or "")
                return [YES if word in listed else NO for word in self.bare]
        test = _flag_test(feature.kind)
        return [YES if test(word) else NO for word in self.normal]

    def _listed(self, name: str) -> Collection[str]:
        if name not in self._word_lists:
            names = ", ".join(map(repr, self._word_lists)) or "none"
            raise InvalidInputError(
                f"A feature uses the word list {name!r}, which the settings lack (they have "
                f"{names}). Add it to `word_lists`, or drop the feature."
            )
        return self._word_lists[name]


def _flag_test(kind: str) -> Callable[[str], object]:
    if kind == "capital":
        return lambda word: word[:1].isupper()
    if kind == "all_capitals":
        return lambda word: len(word) > 1 and word.isupper()
    return _MARKS[kind].search


class EncodedWords:
    """Sentences laid end to end. Word i has the form `spellings.forms[forms[i]]`."""

    def __init__(
        self,
        spellings: Spellings,
        forms: NDArray[np.int32],
        lengths: list[int],
        names: Mapping[str, Patterns],
    ) -> None:
        """`names` has the entries of several words, of each word list that has any."""
        self.spellings, self._names = spellings, names
        self.forms = forms
        self.offsets = np.cumsum([0, *lengths], dtype=np.int64)
        self.sentence = np.repeat(np.arange(len(lengths)), lengths)
        self.position = np.arange(len(forms)) - self.offsets[self.sentence]
        self._after = np.array(lengths, dtype=np.int64)[self.sentence] - self.position - 1
        self._columns: dict[Feature, Column] = {}

    def __len__(self) -> int:
        return len(self.forms)

    def shift(self, codes: NDArray[np.int32], offset: int, edge: int) -> NDArray[np.int32]:
        """Give each word the code of the word `offset` places on, or `edge` where there is none."""
        if offset == 0:
            return codes
        inside = self.position >= -offset if offset < 0 else self._after >= offset
        return np.where(inside, np.roll(codes, -offset), np.int32(edge))

    def moved(self, column: Column, offset: int, edge: str = EDGE) -> Column:
        """Turn a column about each word itself into one about the word `offset` places on."""
        if offset == 0:
            return column
        values = column.values if edge in column.values else [*column.values, edge]
        return Column(values, self.shift(column.codes, offset, values.index(edge)))

    def column(self, feature: Feature) -> Column:
        """Extract a feature that follows from spelling alone."""
        itself = feature.at(0)
        if itself not in self._columns:
            values, codes = self.spellings.values(itself), self.forms
            if names := self._names.get(feature.word_list or ""):
                values, codes = [*values, YES], np.where(self._within(names), len(values), codes)
            self._columns[itself] = spread(values, codes)
        edge = "0" if feature.kind == "length" else EDGE
        return self.moved(self._columns[itself], feature.offset, edge)

    def _within(self, names: Patterns) -> NDArray[np.bool_]:
        """Tell for each word whether it is part of one of these names."""
        forms = list(map(self.spellings.forms.__getitem__, self.forms.tolist()))
        starts, within = self.offsets.tolist(), np.zeros(len(self), np.bool_)
        for match in names.find([Sentence.of(forms[a:b]) for a, b in pairwise(starts)]):
            within[starts[match.sentence] :][match.start : match.end] = True
        return within


@lru_cache(maxsize=16)  # Each layer, and each round of a fit, has an extractor.
def _names_of_several_words(entries: tuple[str, ...]) -> Patterns:
    """A no-break space keeps an entry one word."""
    return Patterns.of((entry, YES) for entry in entries if " " in entry.strip())


class Extractor:
    """Reads words by one model's spelling rules and word lists."""

    def __init__(self, settings: Settings) -> None:
        self._speller = Speller(settings.language)
        self._word_lists = {
            name: frozenset(self._speller.bare(word.strip()) for word in words)
            for name, words in settings.word_lists.items()
        }
        self._names = {
            name: _names_of_several_words(tuple(words))
            for name, words in settings.word_lists.items()
        }

    def spellings(self, forms: list[str]) -> Spellings:
        """Prepare distinct forms for the extraction of spelling features."""
        return Spellings(forms, self._speller, self._word_lists)

    def words(self, sentences: Sequence[Sequence[str]]) -> EncodedWords:
        """Lay sentences end to end, with each distinct form numbered."""
        forms, codes = encode(f for words in sentences for f in self._speller.sentence(words))
        return EncodedWords(self.spellings(forms), codes, list(map(len, sentences)), self._names)

    def columns(
        self, features: Iterable[Feature], sentences: Sequence[Sequence[str]]
    ) -> list[Column]:
        """Extract features that follow from spelling alone, as `spelled_features` gives them."""
        words = self.words(sentences)
        return [words.column(feature) for feature in features]


def added_features(settings: Settings) -> tuple[Feature, ...]:
    """List what any engine uses beside its own features: the extra ones, and one per word list."""
    listed = (Feature("word_list", word_list=name) for name in settings.word_lists)
    return tuple(dict.fromkeys([*settings.extra_features, *listed]))


def spelled_features(settings: Settings) -> tuple[Feature, ...]:
    """List the declared features for an engine that learns its own vectors from spelling.

    Such an engine has no tags to read. A feature that reads them is replaced by the spelling that
    they were looked up by, whose learned vector comes to say the same.
    """
    declared = (*(settings.features or ()), *added_features(settings))
    return tuple(dict.fromkeys(source(f) if f.reads_tags else f.unrestricted for f in declared))


def source(feature: Feature) -> Feature:
    """Name the spelling that an ambitag or a tag belongs to: an ending, or the whole form."""
    return Feature("ending" if feature.size else "form", feature.offset, feature.size)


def part(tag: str, attribute: str | None) -> str:
    """Take one attribute's value from a tag, or the whole tag for None."""
    if attribute is None:
        return tag
    label = labels.parse(tag)
    if attribute == HEAD:
        return label.head or UNKNOWN
    return dict(label.features).get(attribute, UNKNOWN if label.open else labels.NOTHING)


def ambitag(counts: Mapping[str, int], without: str | None = None) -> str:
    """Join a spelling's tags in sorted order, leaving out one example of the tag `without`."""
    total = sum(counts.values())
    if without is not None:
        counts, total = {**counts, without: counts.get(without, 0) - 1}, total - 1
    if total <= 0:
        return UNKNOWN
    least = MIN_SHARE * total
    return " ".join(sorted(tag for tag, n in counts.items() if n >= least))


@dataclass(frozen=True)
class AmbitagLexicon:
    """How often each spelling has each tag. `changed` overrides `counts`, which copies share."""

    counts: Mapping[str, Mapping[str, int]]
    ambitags: Mapping[str, str]
    changed: Mapping[str, Counter[str]] = field(default_factory=dict)

    @classmethod
    def count(cls, spellings: Column, tags: Column) -> Self:
        """Count the words that are labelled. The others have the tag code -1."""
        counts: dict[str, dict[str, int]] = {}
        pairs, times = np.unique_counts(_pairs(spellings, tags)[tags.codes >= 0])
        for pair, count in zip(pairs.tolist(), times.tolist(), strict=True):
            spelling, tag = divmod(pair, len(tags.values) + 1)
            counts.setdefault(spellings.values[spelling], {})[tags.values[tag - 1]] = count
        return cls(counts, {spelling: ambitag(seen) for spelling, seen in counts.items()})

    def ambitag(self, spelling: str) -> str:
        """Give a spelling's ambitag, or UNKNOWN."""
        if spelling not in self.changed:
            return self.ambitags.get(spelling, UNKNOWN)
        seen, fitted = self.changed[spelling], self.counts.get(spelling, {})
        # One answer with a new tag may be a slip, and would move the spelling to other neighbours.
        settled = {tag: n for tag, n in seen.items() if n > 1 or tag in fitted}
        return ambitag(settled if sum(settled.values()) > _FEW_EXAMPLES else seen)

    def seen(self, spelling: str) -> Mapping[str, int]:
        """Give the number of times that a spelling has had each tag."""
        return self.changed[spelling] if spelling in self.changed else self.counts.get(spelling, {})

    def commonest(self, spelling: str) -> str:
        """Give a spelling's commonest tag, or UNKNOWN."""
        seen = self.seen(spelling)
        return max(seen, key=seen.__getitem__) if seen else UNKNOWN

    def without_each(self, spellings: Column, tags: Column) -> Column:
        """Give each counted word its leave-one-out ambitag, like the one that a new word gets."""
        pairs, pair_of = np.unique_inverse(_pairs(spellings, tags))
        own = [None, *tags.values]
        values, codes = encode(
            ambitag(self.counts.get(spellings.values[spelling], {}), own[tag])
            for spelling, tag in (divmod(pair, len(own)) for pair in pairs.tolist())
        )
        return Column(values, codes[pair_of])

    def amend(self, changes: Iterable[tuple[str, str, int]]) -> Self:
        """Add to the count of each (spelling, tag), or take from it."""
        fresh: dict[str, Counter[str]] = {}
        for spelling, tag, change in changes:
            if spelling not in fresh:
                fresh[spelling] = Counter(self.seen(spelling))
            fresh[spelling][tag] += change
        left = {spelling: +counts for spelling, counts in fresh.items()}  # Without the zeros.
        return type(self)(self.counts, self.ambitags, {**self.changed, **left})


def _pairs(spellings: Column, tags: Column) -> NDArray[np.int64]:
    return spellings.codes.astype(np.int64) * (len(tags.values) + 1) + tags.codes + 1
