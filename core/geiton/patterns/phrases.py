"""Finding any number of phrases in one pass, by the automaton of Aho and Corasick (1975).

Its symbols are `words.units`, so it does not matter where a tokenizer cut. It reads backwards,
so that on reaching a word it knows the phrases that start there, the longest first.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from geiton.patterns.words import INSIDE, Found, Nested, Stretch, plain, stem, units

_ROOT = 0


class Phrase(NamedTuple):
    text: str
    is_exact: bool
    pattern: int


def symbols(words: Iterable[str]) -> list[str]:
    """Give a phrase's units, as `PhraseIndex` reads them."""
    found = [unit for word in words for unit in units(word)]
    return [u for n, u in enumerate(found) if not _joins(found, n)] if "-" in found else found


def _joins(found: Sequence[str], n: int) -> bool:
    """Tell a hyphen between words, for which people also type a space or nothing."""
    is_inner = found[n] == "-" and 0 < n < len(found) - 1
    return is_inner and found[n - 1][0].isalnum() and found[n + 1][0].isalnum()


def _spelling(words: Iterable[str]) -> str:
    return "".join(map(plain, words)).replace(" ", "").replace("-", "")


class _Text(NamedTuple):
    """A sentence's symbols. A match starts at a key of `starts`, and ends at one of `ends`."""

    symbols: list[str]
    starts: dict[int, int]
    ends: dict[int, int]
    """Both give the index of a piece."""

    @classmethod
    def of(cls, forms: Iterable[str], *, has_endings: bool) -> "_Text":
        cut = [units(form) for form in forms]
        found = [unit for own in cut for unit in own]
        text, n = cls([], {}, {}), 0
        for piece, own in enumerate(cut):
            first = len(text.symbols)
            if "-" in own:
                text.symbols.extend(u for at, u in enumerate(own, n) if not _joins(found, at))
            else:
                text.symbols.extend(own)
            n += len(own)
            if (end := len(text.symbols)) > first:
                text.starts[first] = text.ends[end] = piece
                if own[-1] == "." and end - 1 > first:  # `Inc` is in `Inc.`, as in `Inc .`
                    text.ends[end - 1] = piece
                if has_endings and own[-2:-1] == ("'",) and end - 2 > first:
                    text.ends[end - 2] = piece  # Turkish writes `Ankara'ya`.
        return text


class PhraseIndex:
    """Phrases that match by their folded words or, with `by_stems`, by those words' stems."""

    def __init__(self, phrases: Iterable[Phrase], *, by_stems: bool = False) -> None:
        self._by_stems = by_stems
        by_last_word = defaultdict[str, list[Phrase]](list)
        for phrase in phrases:
            by_last_word[phrase.text.rsplit(maxsplit=1)[-1]].append(phrase)
        self._branches = defaultdict[str, list[Phrase]](list)
        """The phrases that end in each symbol."""
        for word, own in by_last_word.items():
            if found := units(word):
                self._branches[self._read(found)[-1]] += own
                continue
            for phrase in own:  # The word is a stray accent or the like.
                for last in self._read(symbols(phrase.text.split()))[-1:]:
                    self._branches[last].append(phrase)
        self._growing = threading.Lock()
        # These fill as text reaches them, which spares most of the work of building.
        self._children: dict[tuple[int, str], int] = {}
        self._edges = [(_ROOT, "")]
        self._depths = [0]
        self._phrases: dict[int, list[Phrase]] = {}
        self._failures = {_ROOT: _ROOT}
        self._outputs = {_ROOT: _ROOT}
        self._spellings: dict[int, dict[tuple[int, str], int]] = {}

    def _read(self, found: Sequence[str]) -> Sequence[str]:
        return list(map(stem, found)) if self._by_stems else found

    def _grow(self, last: str) -> int:
        """Build the branch of the phrases that end in a symbol, and only then let threads in."""
        with self._growing:
            if (_ROOT, last) not in self._children:
                top = self._new_node(_ROOT, last)
                for phrase in sorted(self._branches[last], key=attrgetter("pattern")):
                    node = top
                    for symbol in reversed(self._read(symbols(phrase.text.split())[:-1])):
                        if (node, symbol) not in self._children:
                            self._children[node, symbol] = self._new_node(node, symbol)
                        node = self._children[node, symbol]
                    self._phrases.setdefault(node, []).append(phrase)
                self._children[_ROOT, last] = top
        return self._children[_ROOT, last]

    def _new_node(self, parent: int, symbol: str) -> int:
        self._edges.append((parent, symbol))
        self._depths.append(self._depths[parent] + 1)
        return len(self._edges) - 1

    def scan(self, pieces: Sequence[Stretch]) -> Iterator[Nested]:
        if not self._branches:
            return
        yield from self._scan(pieces, [piece.form for piece in pieces])
        if self._by_stems and any(piece.lemma for piece in pieces):
            yield from self._scan(pieces, [piece.lemma or piece.form for piece in pieces])

    def _scan(self, pieces: Sequence[Stretch], forms: list[str]) -> Iterator[Nested]:
        text, node = _Text.of(forms, has_endings=self._by_stems), _ROOT
        read = self._read(text.symbols)
        for at in reversed(range(len(read))):
            node = self._step(node, read[at])
            if node != _ROOT and at in text.starts and self._output(node) != _ROOT:
                yield self._nested(node, at, text, pieces)

    def _nested(self, node: int, at: int, text: _Text, pieces: Sequence[Stretch]) -> Nested:
        first = text.starts[at]
        while (node := self._output(node)) != _ROOT:
            if (last := text.ends.get(at + self._depths[node], INSIDE)) != INSIDE:
                spelling = _spelling(piece.form for piece in pieces[first : last + 1])
                if best := self._likest(node, spelling):
                    start = pieces[first].start
                    yield Found(start - pieces[last].end, start, *best)
            node = self._failure(node)

    def _likest(self, node: int, spelling: str) -> tuple[int, int] | None:
        """Choose among the phrases that fold alike: give its `respellings`, and its pattern."""
        if node not in self._spellings:
            known: dict[tuple[int, str], int] = {}
            for phrase in self._phrases[node]:
                keys = _ever_looser(_spelling(phrase.text.split()))
                for key in keys[:1] if phrase.is_exact else keys:
                    known.setdefault(key, phrase.pattern)
            self._spellings[node] = known
        known = self._spellings[node]
        return next(((key[0], known[key]) for key in _ever_looser(spelling) if key in known), None)

    def _step(self, node: int, symbol: str) -> int:
        while (child := self._children.get((node, symbol), _ROOT)) == _ROOT and node != _ROOT:
            node = self._failure(node)
        return self._grow(symbol) if child == _ROOT and symbol in self._branches else child

    def _failure(self, node: int) -> int:
        """Give the node of the longest proper suffix of what leads to this one."""
        if node not in self._failures:
            parent, symbol = self._edges[node]
            is_first = parent == _ROOT
            self._failures[node] = _ROOT if is_first else self._step(self._failure(parent), symbol)
        return self._failures[node]

    def _output(self, node: int) -> int:
        """Give the first node with phrases among this one and its failures, or the root."""
        if node not in self._outputs:
            is_output = node in self._phrases
            self._outputs[node] = node if is_output else self._output(self._failure(node))
        return self._outputs[node]


def _ever_looser(spelling: str) -> list[tuple[int, str]]:
    spelling = spelling.removesuffix(".")
    return list(enumerate([spelling, spelling.casefold(), ""]))
