"""Cutting stretches of text into words: first at spaces and marks, then as the corpus does.

A kernel cuts the plain words and their usual marks. It passes on whatever a rule may have a say
in, so the rules alone would give the same words.
"""

import codecs
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, compress, count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.document import Span
from geiton.kernels import Texts
from geiton.kernels import tokenizer as kernels
from geiton.text.lazy import Memo
from geiton.text.spelling import DIRECTION_MARKS, GREEK_LETTERS
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.multiword import (
    AmbiguityRules,
    MultiwordExpander,
    Piece,
    rarer_expansion,
)
from geiton.text.tokenizer.punctuation import SHORT_WORD, PunctuationSplitter, upcoming_class
from geiton.text.tokenizer.sentences import Cue, Cues, SentenceSplitter
from geiton.text.tokenizer.unspaced import (
    Cut,
    WordSegmenter,
    characters,
    is_unspaced,
    longest_matches,
)

Passage = tuple[str, int, int]
"""A text, and the start and end of a stretch of it."""

_LONGEST_WITH_CONTEXT = 40
_CACHED = 1 << 14
_MARKS = {kernels.OPENER: '«(“"[', kernels.CLOSER: '»)”"]', kernels.STOP: ".,:;·!?"}


def _between(*ranges: str) -> str:
    return "".join(chr(code) for ends in ranges for code in range(ord(ends[0]), ord(ends[1]) + 1))


_SEPARATORS = (
    _between("\x00 ", "\x7f\xa0", "\u2000\u200b")
    + f"\u1680\u2028\u2029\u202f\u205f\u3000\ufeff{DIRECTION_MARKS}"
)
_ALPHABETS = _between("AZ", "az", "ÀÖ", "Øö", "øƺ", "Ǎǰ", "Ǵɏ", "Ḁỹ"), GREEK_LETTERS, _between("Ѐѵ")
"""A word in one of them folds letter by letter."""


class _Tables(NamedTuple):
    """What `kernels.cut_passages` is told of the rules."""

    classes: kernels.Bits
    folded: kernels.Folding
    listed: kernels.Bits


class WordCutter:
    """Threads may share it."""

    def __init__(
        self,
        language: Language,
        punctuation: PunctuationSplitter,
        multiword: MultiwordExpander,
        ambiguous: AmbiguityRules,
        segmenter: WordSegmenter | None,
        sentences: SentenceSplitter,
    ) -> None:
        self._language = language
        self._punctuation = punctuation
        self._multiword = multiword
        self._ambiguous = ambiguous
        self._segmenter = segmenter
        self._sentences = sentences
        self._tokens = Memo(self._cut_chunk, _CACHED)
        self._units = Memo(partial(self._cut_chunk, by_character=True), _CACHED)
        self._examined = Memo(self._examine, _CACHED)

    def words(self, passages: Sequence[Passage]) -> Iterator[tuple[list[str], list[Span], Cues]]:
        """Give each passage's words, their spans, and their cues to where sentences end."""
        cuts = self._cut(passages, self._units if self._segmenter else self._tokens)
        for (text, _, _), (tokens, spans, states) in zip(passages, cuts, strict=True):
            if self._segmenter:
                tokens, spans = self._segmenter.join(text, tokens, spans)
                states = [kernels.TO_EXAMINE] * len(tokens)
            yield self._expanded(tokens, spans, states)

    def units(self, text: str) -> Cut:
        """Cut into what a segmenter joins: tokens, and the characters of unspaced scripts."""
        return next(self._cut([(text, 0, len(text))], self._units))[:2]

    def words_of(self, token: str) -> tuple[str, ...]:
        return tuple([form for form, _, _ in self._examined[token][0]]) or (token,)

    @cached_property
    def _tables(self) -> _Tables:
        classes, listed = np.zeros((2, kernels.TABLE_SIZE), np.uint8)
        folded = np.arange(kernels.TABLE_SIZE, dtype=np.uint16)
        classes[_codes(_SEPARATORS)] = kernels.SEPARATOR
        for script, letters in zip(kernels.SCRIPTS, _ALPHABETS, strict=True):
            classes[_codes(letters)] = script
            classes[_codes("".join(filter(str.isupper, letters)))] |= kernels.CAPITAL
            folded[_codes(letters)] = _codes(self._language.fold(letters))
        for kind, marks in _MARKS.items():
            classes[_codes("".join(filter(self._punctuation.stands_free, marks)))] |= kind

        rules, openers = self._multiword.rules, self._sentences.telling_capitals()
        telling_marks = filter(self._sentences.cue, "".join(_MARKS.values()))
        words = {
            kernels.NOTED: [*rules.tokens, *self._ambiguous.alternatives, *telling_marks],
            kernels.NOTED_IF_CAPITAL: [*(openers or ())],
            kernels.NOTED_ENDING: [*rules.endings],
            kernels.NOTED_BEGINNING: [*rules.beginnings],
            kernels.HOLDS_MARKS: [*self._punctuation.named_words()],
        }
        reasons = np.repeat(np.array([*words], np.uint8), [*map(len, words.values())])
        kernels.list_words(*Texts.of([*chain(*words.values())]), reasons, listed)
        if openers is None:
            listed |= kernels.NOTED_IF_CAPITAL
        return _Tables(classes, folded, listed)

    def _cut(
        self, passages: Sequence[Passage], cut_chunk: Memo[list[Piece]]
    ) -> Iterator[tuple[list[str], list[Span], Sequence[int]]]:
        """Give each passage's tokens, their spans, and whether each is still to be examined."""
        every_token, every_span, every_state, firsts = _cut_plain(passages, self._tables)
        for (text, _, _), (done, last) in zip(passages, pairwise(firsts), strict=True):
            tokens: list[str] = []
            spans: list[Span] = []
            states = bytearray()
            while (index := every_state.find(kernels.TO_CUT, done, last)) >= 0:
                tokens += every_token[done:index]
                spans += every_span[done:index]
                states += every_state[done:index]
                chunk, (offset, end) = every_token[index], every_span[index]
                # A final dot may belong to its word or not, depending on what follows.
                if chunk[-1] == "." and len(chunk) <= _LONGEST_WITH_CONTEXT:
                    chunk = f"{chunk} {upcoming_class(text, end) or 'A'}"
                for token, start, end in cut_chunk[chunk]:
                    tokens.append(token)
                    spans.append((offset + start, offset + end))
                    states.append(kernels.TO_EXAMINE)
                done = index + 1
            tokens += every_token[done:last]
            spans += every_span[done:last]
            yield tokens, spans, states + every_state[done:last]

    def _cut_chunk(self, key: str, *, by_character: bool = False) -> list[Piece]:
        """Cut a chunk at its marks, and cut up each run of an unspaced script.

        The key is the chunk, and after a final dot a space and the `upcoming_class`.
        """
        chunk, _, upcoming = key.partition(" ")
        known, tokens = self._multiword.rules.unspaced, []
        for start, end in self._punctuation.cut(chunk, upcoming):
            token = chunk[start:end]
            if is_unspaced(token):
                runs = characters(token) if by_character else longest_matches(token, known)
                tokens += [(token[a:b], start + a, start + b) for a, b in runs]
            else:
                tokens.append((token, start, end))
        return tokens

    def _examine(self, token: str) -> tuple[Sequence[Piece], bool, Cue]:
        """Give a token's usual words, whether it is ambiguous, and its cue.

        One that always stays whole has no words.
        """
        alternatives = self._ambiguous.alternatives
        is_ambiguous = bool(alternatives) and self._language.fold(token) in alternatives
        expansion = self._multiword.usual(token)
        pieces = self._multiword.expand(token, expansion) if expansion.words or is_ambiguous else ()
        return pieces, is_ambiguous, self._sentences.cue(token)

    def _expanded(
        self, tokens: list[str], places: list[Span], states: Sequence[int]
    ) -> tuple[list[str], list[Span], Cues]:
        """Put each multiword token's words in its place, and collect the words' cues."""
        forms: list[str] = []
        spans: list[Span] = []
        cues: Cues = {}
        examined, done = self._examined, 0
        for index in compress(count(), states):
            pieces, is_ambiguous, cue = examined[tokens[index]]
            if not pieces:
                if cue:
                    cues[len(forms) + index - done] = cue
                continue
            if is_ambiguous:
                rarer = rarer_expansion(self._language, self._ambiguous, tokens, index)
                pieces = pieces if rarer is None else self._multiword.expand(tokens[index], rarer)
            forms += tokens[done:index]
            spans += places[done:index]
            offset = places[index][0]
            for form, start, end in pieces:
                if cue := examined[form][2]:
                    cues[len(forms)] = cue
                forms.append(form)
                spans.append((offset + start, offset + end))
            done = index + 1
        if not done:
            return tokens, places, cues
        forms += tokens[done:]
        spans += places[done:]
        return forms, spans, cues


def _cut_plain(
    passages: Sequence[Passage], tables: _Tables
) -> tuple[list[str], list[Span], bytes, list[int]]:
    """Give the kernel's tokens, spans and states, end to end, and each passage's first token."""
    letters, offsets = Texts.of([f"{text[start:end]} " for text, start, end in passages])
    origins, size = np.array([start for _, start, _ in passages], np.int64), len(letters)
    kinds, spelled = np.empty(size, np.uint8), np.empty(2 * size, np.uint32)
    spans, states, firsts = np.empty(2 * size, np.int64), np.empty_like(kinds), offsets.copy()
    written = kernels.cut_passages(
        letters, offsets, origins, *tables, SHORT_WORD, kinds, spelled, spans, states, firsts
    )
    tokens = codecs.utf_32_le_decode(spelled[:written].data, "surrogatepass")[0].split(" ")
    del tokens[-1]
    edges = iter(spans[: 2 * len(tokens)].tolist())
    pairs = list(zip(edges, edges, strict=True))
    return tokens, pairs, states[: len(tokens)].tobytes(), firsts.tolist()


def _codes(text: str) -> NDArray[np.uint32]:
    return Texts.of([text]).letters
