"""Word boundaries that spaces do not show: in 北京大学, in Vietnamese `học sinh`, in `10 000`.

Text is first cut into units: the characters of unspaced scripts, and tokens otherwise. A
linear-chain CRF then decides which neighbours join into a word. Its features are character and
class n-grams and dictionary matches (Neubig et al., 2011).
"""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, NamedTuple

from more_itertools import chunked
from msgspec import Meta, Struct

from geiton.document import Sentence, Span
from geiton.text.lazy import lazy_pattern
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.learning import Decision, LinearModel, fit, frequent_kinds

Cut = tuple[list[str], list[Span]]
"""Pieces of a text, and where they stand in it."""

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""The scripts of Chinese, Japanese, Thai, Lao, Khmer and Burmese."""
UNSPACED_RUN = lazy_pattern(rf"(?V1)[[{UNSPACED}]&&[\p{{L}}\p{{M}}]]+", unicode=True)

_CHARACTER = lazy_pattern(r".\p{M}*", unicode=True)
_KANA_OR_CHARACTER = lazy_pattern(r"[\u30a0-\u30ff]+|[\u0e00-\u109f\u1780-\u17ff]{1,4}|.")
_SPACES = frozenset(" \u00a0\u2009\u202f")
_UNSPACED_CLASSES = frozenset("hgkn")
_LONGEST_WORD = 12
_LONGEST_ENTRY = 6
_MARGIN = 2
_MIN_JOINS = 20
_MAX_TRAINING_GAPS = 300_000
_FOLDS = 10
_L2_PENALTY = 1.0


def is_unspaced(token: str) -> bool:
    may_be = "\u0e00" <= token < "\u1e00" or token >= "\u2e80"  # Not Greek, nor common marks.
    return may_be and bool(UNSPACED_RUN.fullmatch(token))


def characters(run: str) -> Iterator[Span]:
    """Cut a run into characters, each with its vowel signs and tone marks."""
    return (found.span() for found in _CHARACTER.finditer(run))


def longest_matches(run: str, words: Container[str]) -> Iterator[Span]:
    """Cut a run by forward maximum matching, which serves until a segmenter can be trained."""
    start = 0
    while unknown := _KANA_OR_CHARACTER.match(run, start):
        ends = range(min(len(run), start + _LONGEST_WORD), start, -1)
        end = next((end for end in ends if run[start:end] in words), unknown.end())
        while end < len(run) and unicodedata.category(run[end]).startswith("M"):
            end += 1
        yield start, end
        start = end


class SegmenterDictionary(Struct, frozen=True):
    """What the corpus's words say about units. Stored models hold these fields."""

    words: frozenset[str] = frozenset()
    """Those of several units, with a space between units."""
    roles: dict[str, Annotated[str, Meta(min_length=3, max_length=3)]] = {}
    """A digit each for how often a unit occurs, joins to its left, and joins to its right."""


class SegmenterRules(Struct, frozen=True):
    """A trained segmenter. Stored models hold these fields."""

    kinds: frozenset[str]
    """The kinds of gap that can lie inside a word. Any other is a boundary."""
    dictionary: SegmenterDictionary
    model: LinearModel


class WordSegmenter:
    def __init__(self, language: Language, rules: SegmenterRules) -> None:
        self._language = language
        self.rules = rules

    def join(self, text: str, forms: list[str], spans: list[Span]) -> Cut:
        """Put a text's units together into words."""
        units, model = _units(self._language, text, forms, spans), self.rules.model
        continues = [False] * len(forms)
        for chain in _chains(units, self.rules.kinds):
            features = _features(units, chain, self.rules.dictionary)
            continues[chain.start : chain.stop] = model.decode(map(model.logit, features))
        firsts = [index for index, joins in enumerate(continues) if not joins]
        words = [(spans[a][0], spans[b - 1][1]) for a, b in pairwise([*firsts, len(forms)])]
        return [text[start:end] for start, end in words], words


class _Units(NamedTuple):
    keys: list[str]
    classes: list[str]
    gaps: list[str]
    """The kind of gap before each unit; empty where no word can go on."""


def _units(language: Language, text: str, forms: Sequence[str], spans: Sequence[Span]) -> _Units:
    classes = [_class(form[0]) for form in forms]
    keys = [
        "0" * min(len(form), 5) if kind == "0" else language.fold(form)
        for form, kind in zip(forms, classes, strict=True)
    ]
    gaps = [""]
    for (left, right), ((_, end), (start, _)) in zip(
        pairwise(map(str.lower, classes)), pairwise(spans), strict=True
    ):
        if start == end:  # Between other scripts, the rules for punctuation have decided.
            is_open = left in _UNSPACED_CLASSES or right in _UNSPACED_CLASSES
            gaps.append(left + right if is_open else "")
        else:
            gaps.append(f"{left} {right}" if text[end:start] in _SPACES else "")
    return _Units(keys, classes, gaps[: len(forms)])


@lru_cache(maxsize=1 << 13)
def _class(character: str) -> str:
    """Class a unit by its first character.

    It is a digit (0), punctuation (p) or a letter (A, a); or in an unspaced script, a numeral (n),
    katakana (k), hiragana (g) or anything else (h).
    """
    if character.isdigit():
        return "0"
    if not character.isalpha():
        return "p"
    if not is_unspaced(character):
        return "A" if character.isupper() else "a"
    if unicodedata.numeric(character, None) is not None:
        return "n"
    script = unicodedata.name(character, "")
    return "k" if "KATAKANA" in script else "g" if "HIRAGANA" in script else "h"


def _chains(units: _Units, kinds: frozenset[str]) -> Iterator[range]:
    """Give each row of units that may continue the word before them."""
    first = 0
    for index, gap in enumerate([*units.gaps, ""]):
        if not (gap and gap in kinds):
            if first < index:
                yield range(max(first, 1), index)
            first = index + 1


def _features(units: _Units, chain: range, dictionary: SegmenterDictionary) -> Iterable[list[str]]:
    """Describe the gap before each unit of a chain."""
    first, end = chain.start - _MARGIN, chain.stop + _MARGIN - 1
    before, after = ["^"] * -min(first, 0), ["$"] * max(end - len(units.keys), 0)
    keys = before + units.keys[max(first, 0) : end] + after
    classes = "".join(before + units.classes[max(first, 0) : end] + after)
    roles = [dictionary.roles.get(key, "???") for key in keys]
    ending, inside, opening = _matches(keys, dictionary.words)
    for at in range(_MARGIN, len(keys) - _MARGIN + 1):
        a, b, c, d = keys[at - 2 : at + 2]
        left, right = roles[at - 1], roles[at]
        known = f"{inside[at] > 0:d}"
        known_before, known_after = f"{inside[at - 1] > 0:d}", f"{inside[at + 1] > 0:d}"
        # One hiragana says less than one Han character, so it is seen in longer n-grams.
        kana = (
            (
                f"abc {a} {b} {c}",
                f"bcd {b} {c} {d}",
                f"Bcd {classes[at - 1]} {c} {d}",
                f"abC {a} {b} {classes[at]}",
            )
            if "g" in classes[at - 1 : at + 1]
            else ()
        )
        yield [
            "bias",
            *kana,
            *(f"a {a}", f"b {b}", f"c {c}", f"d {d}"),
            *(f"ab {a} {b}", f"bc {b} {c}", f"cd {c} {d}"),
            *(f"bC {b} {classes[at]}", f"Bc {classes[at - 1]} {c}"),
            f"BC {units.gaps[first + at]}",
            f"ABC {classes[at - 2 : at + 1]}",
            f"BCD {classes[at - 1 : at + 2]}",
            f"ABCD {classes[at - 2 : at + 2]}",
            f"doubled {b == c:d}",
            *(f"ending {ending[at]}", f"inside {inside[at]}", f"opening {opening[at]}"),
            f"matches {ending[at]}{inside[at]}{opening[at]}",
            f"insides {known_before}{known}{known_after}",
            f"around {ending[at - 1] > 0:d}{known}{opening[at + 1] > 0:d}",
            *(f"role b {left}", f"role c {right}", f"pull bc {left[2]}{right[1]}"),
            f"pull bc {left[2]}{right[1]}{known}{ending[at] > 0:d}{opening[at] > 0:d}",
            f"pull ab {roles[at - 2][2]}{left[1]}{known_before}",
            f"pull cd {right[2]}{roles[at + 1][1]}{known_after}",
            f"uses {left[0]}{right[0]}{known}",
        ]


def _matches(keys: Sequence[str], words: frozenset[str]) -> tuple[list[int], list[int], list[int]]:
    """Give the longest known word that ends at, spans, and opens at the gap before each unit."""
    ending, inside, opening = ([0] * (len(keys) + 1) for _ in range(3))
    for first, word in enumerate(keys):
        for size, key in enumerate(keys[first + 1 : first + _LONGEST_ENTRY], start=2):
            word = f"{word} {key}"
            if word in words:
                opening[first] = size
                ending[first + size] = max(ending[first + size], size)
                for gap in range(first + 1, first + size):
                    inside[gap] = max(inside[gap], size)
    return ending, inside, opening


def learn_segmenter(
    language: Language, sentences: Sequence[Sentence], cut_units: Callable[[str], Cut]
) -> SegmenterRules | None:
    """Learn from a corpus in which enough words span several units."""
    forms = {form for sentence in sentences for form in sentence.forms}
    if not any(UNSPACED_RUN.search(form) or not _SPACES.isdisjoint(form) for form in forms):
        return None
    labelled = [_labelled(language, sentence, cut_units) for sentence in sentences]
    gaps = Counter(
        pair for units, joins in labelled for pair in zip(units.gaps, joins, strict=True)
    )
    kinds = frequent_kinds(gaps) - {""}
    if sum(gaps[kind, True] for kind in kinds) < _MIN_JOINS:
        return None
    folds = list(chunked(labelled, math.ceil(len(labelled) / _FOLDS)))
    counts = [
        Counter(word for units, joins in fold for word in _words(units, joins)) for fold in folds
    ]
    total = sum(counts, Counter[tuple[str, ...]]())
    stride = math.ceil(sum(gaps[k, True] + gaps[k, False] for k in kinds) / _MAX_TRAINING_GAPS)

    def decisions() -> Iterator[Decision]:
        for fold, own in zip(folds, counts, strict=True):
            # A fold sees only the others' words, so that the model learns how new words look.
            dictionary = _dictionary(total - own)
            for units, joins in fold[::stride]:
                for chain in _chains(units, kinds):
                    features = _features(units, chain, dictionary)
                    for index, named in zip(chain, features, strict=True):
                        yield Decision(named, joins[index], follows=index > chain.start)

    return SegmenterRules(kinds, _dictionary(total), fit(decisions(), _L2_PENALTY))


def merge_segmenters(
    own: SegmenterRules | None, base: SegmenterRules | None
) -> SegmenterRules | None:
    """Keep the segmenter that has seen more words, and give it the other's words too."""
    if not (own and base):
        return own or base
    smaller, larger = sorted([base, own], key=lambda rules: len(rules.dictionary.words))
    dictionary = SegmenterDictionary(
        larger.dictionary.words | smaller.dictionary.words,
        smaller.dictionary.roles | larger.dictionary.roles,
    )
    return SegmenterRules(larger.kinds, dictionary, larger.model)


def _labelled(
    language: Language, sentence: Sentence, cut_units: Callable[[str], Cut]
) -> tuple[_Units, list[bool]]:
    """Cut a sentence into units, and tell for each whether it continues a word."""
    text, starts = _written(sentence)
    forms, spans = cut_units(text)
    return _units(language, text, forms, spans), [start not in starts for start, _ in spans]


def _written(sentence: Sentence) -> tuple[str, set[int]]:
    """Give the text and its tokens' starts. Bare words of unspaced scripts are closed up."""
    tokens = [sentence.text[start:end] for start, end, _ in sentence.tokens()]
    if sentence.text != " ".join(tokens):
        return sentence.text, {start for start, _ in sentence.spans}
    text, starts = "", set()
    for token in tokens:
        if text and not (UNSPACED_RUN.match(text[-1]) or UNSPACED_RUN.match(token)):
            text += " "
        starts.add(len(text))
        text += token
    return text, starts


def _words(units: _Units, joins: Sequence[bool]) -> Iterator[tuple[str, ...]]:
    firsts = [index for index, continues in enumerate(joins) if not continues]
    return (tuple(units.keys[first:end]) for first, end in pairwise([*firsts, len(joins)]))


def _dictionary(words: Counter[tuple[str, ...]]) -> SegmenterDictionary:
    counts: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0, 0])
    for word, count in words.items():
        # A word counts once however common it is, as new words are like rare ones.
        weight = 1 if len(word) > 1 else math.sqrt(count)
        for place, key in enumerate(word):
            counts[key][0] += weight
            counts[key][1] += place > 0
            counts[key][2] += place < len(word) - 1
    return SegmenterDictionary(
        frozenset(" ".join(word) for word in words if 1 < len(word) <= _LONGEST_ENTRY),
        {
            key: f"{min(int(math.sqrt(uses)), 3)}{round(3 * left / uses)}{round(3 * right / uses)}"
            for key, (uses, left, right) in counts.items()
        },
    )
