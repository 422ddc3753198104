"""Words as patterns see them: without case or accents, and however they were cut."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeVar

from geiton.document import Sentence
from geiton.text.languages import every_language
from geiton.text.lazy import lazy_pattern
from geiton.text.spelling import Speller, without_accents
from geiton.text.tokenizer.unspaced import UNSPACED, is_unspaced

MAX_MATCH_WORDS = 50
"""No match is longer. That keeps the time linear when each word begins a long near-match."""
INSIDE = -1
"""In place of a word's index, at an edge of a piece that is no edge of a word."""
PLAIN_MARKS = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\u05be", "-")
    | dict.fromkeys("`\u00b4\u0384\u2018\u2019\u02bc\u1fbd\u1fbf\u2032", "'")
)
_QUOTES = str.maketrans(dict.fromkeys("«»“”„", '"'))

_SPELLER = Speller()
_UNIT = lazy_pattern(rf"(?V1)[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+|\d+|\S\p{{M}}*", unicode=True)
_INNER_HYPHEN = lazy_pattern(r"(?<=\w)([-\u2010-\u2013])(?=\w)")
_CACHED_WORDS, _LONGEST_CACHED = 1 << 16, 40
_SHORTEST_STEM = 3
_T = TypeVar("_T")


class Stretch(NamedTuple):
    """A word, a part of one, or several. It starts at word `start`, and ends before word `end`."""

    form: str
    lemma: str | None
    start: int
    end: int


class Found(NamedTuple):
    """A match, before those that overlap are settled. The least one wins."""

    negative_length: int
    start: int
    respellings: int
    """0 if it is spelled as its pattern is, 1 in another case, 2 with other accents or endings."""
    pattern: int

    @property
    def end(self) -> int:
        return self.start - self.negative_length


Nested = Iterator[Found]
"""The matches that start at one word, the longest first. Few are ever worked out."""


def cached(function: Callable[[str], _T]) -> Callable[[str], _T]:
    """Remember what a function gives for words of a usual length, so that memory stays small."""
    remembered = lru_cache(_CACHED_WORDS)(function)
    return lambda word: (remembered if len(word) <= _LONGEST_CACHED else function)(word)


@cached
def plain(word: str) -> str:
    """Give a word in one Unicode form, with one kind of hyphen and of apostrophe."""
    if word.isascii():
        return word.replace("`", "'")
    return unicodedata.normalize("NFKC", _SPELLER.normal(word).translate(PLAIN_MARKS))


def unaccented(word: str) -> str:
    """Take off the accents, and keep the case. Capitals do not tell Turkish ı from i."""
    return without_accents(plain(word)).replace("ı", "i")


@cached
def folded(word: str) -> str:
    """Give what all ways to type a word have in common: `ΟΔΟΣ` and `ὁδός` give `οδοσ`."""
    return unaccented(word).casefold().translate(_QUOTES)


_GREEK_LETTERS = lazy_pattern("[ΆΈ-ΊΌΎ-ΡΣ-ώ]+")
_FOLDED_GREEK = str.maketrans(
    {letter: folded(letter) for letter in map(chr, range(ord("Ά"), ord("ώ") + 1))}
)


@cached
def units(word: str) -> tuple[str, ...]:
    """Cut a folded word wherever a tokenizer might: `COVID-19` gives `covid`, `-` and `19`."""
    # The usual words take a short cut, since a long list is indexed while someone waits.
    if word.isascii() and word.isalpha():
        return (word.lower(),)
    if _GREEK_LETTERS.fullmatch(word):
        return (word.translate(_FOLDED_GREEK),)
    key = folded(word)
    return (key,) if key.isalpha() and max(key) < "\u0e00" else tuple(_UNIT.findall(key))


@cached
def stem(key: str) -> str:
    """Blank the ending of a folded noun or adjective: `ενωσησ` gives `ενωσ~`.

    The mark keeps a word that has no ending, such as `ΕΚΤ`, apart from `εκτός`.
    """
    return _ending().sub("~", key, count=1)


@cache
def _ending() -> re.Pattern[str]:
    endings = {folded(end) for data in every_language() for end in data.nominal_endings.split()}
    return re.compile(rf"(?<=\w{{{_SHORTEST_STEM}}})(?:{'|'.join(sorted(endings))})$")


def words_of(forms: Sequence[str], lemmas: Sequence[str | None] = ()) -> list[Stretch]:
    known = lemmas or [None] * len(forms)
    return [Stretch(form, known[n], n, n + 1) for n, form in enumerate(forms)]


def is_word_list(sentence: Sentence) -> bool:
    """Tell a sentence whose text may not show its spacing, since it came as a list of words."""
    return sentence.text == " ".join(sentence.forms)


def tokens_of(sentence: Sentence, words: list[Stretch]) -> list[Stretch] | None:
    """Join the words that are written as one, as σ and την are. None if there are none."""
    is_list, spans = is_word_list(sentence), sentence.spans
    tokens = words[:1]
    for before, word in pairwise(words):
        last, (start, end) = tokens[-1], spans[word.start]
        if is_list:
            form = _contracted(before.form, word.form)
        elif spans[before.start] == (start, end):
            form = sentence.text[start:end]
        elif spans[before.start][1] == start and _are_run_together(before.form, word.form):
            form = last.form + word.form
        else:
            form = None
        if form is None:
            tokens.append(word)
        else:
            tokens[-1] = Stretch(form, None, last.start, word.end)
    return tokens if len(tokens) < len(words) else None


def _are_run_together(first: str, second: str) -> bool:
    return (first[-1:] + second[:1]).isalpha() and not is_unspaced(second[:1])


def _contracted(first: str, second: str) -> str | None:
    """Give the token that two words of a list were probably cut from."""
    contractions, clitics = _contractions()
    if folded(second) in clitics:
        return first + second
    token = contractions.get((folded(first), folded(second)))
    return first + second if token and token == folded(first + second) else token


@cache
def _contractions() -> tuple[dict[tuple[str, ...], str], frozenset[str]]:
    tokens: dict[tuple[str, ...], str] = {}
    for data in every_language():
        fused = [(data.fused_preposition, article) for article in data.fused_articles.split()]
        for token, words in ({"".join(pair): pair for pair in fused} | data.contractions).items():
            tokens[tuple(map(folded, words))] = folded(token)
    clitics = (clitic for data in every_language() for clitic in data.clitics.split())
    return tokens, frozenset(clitic for clitic in clitics if clitic[0].isalpha())


def cut_at_hyphens(words: list[Stretch]) -> list[Stretch] | None:
    """Cut `COVID-19` into three pieces, as spaCy may. None if no word has a hyphen inside."""
    pieces = []
    for word in words:
        *firsts, last = _INNER_HYPHEN.split(word.form)
        if not firsts:
            pieces.append(word)
            continue
        pieces.append(Stretch(firsts[0], None, word.start, INSIDE))
        pieces += [Stretch(part, None, INSIDE, INSIDE) for part in firsts[1:]]
        pieces.append(Stretch(last, None, INSIDE, word.end))
    return pieces if len(pieces) > len(words) else None
