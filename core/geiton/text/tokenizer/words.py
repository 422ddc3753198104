"""Cutting a stretch of text into words: first at spaces and marks, then as the corpus does."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import compress, count

from geiton.corpus import Span
from geiton.text.tokenizer import ambiguity, unspaced
from geiton.text.tokenizer.chunks import ChunkCache
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.multiword import MultiwordExpander, Piece
from geiton.text.tokenizer.punctuation import PunctuationSplitter
from geiton.text.tokenizer.segmentation import Cut, WordSegmenter

_PLAIN_WORD = re.compile(r"[^\W_\u02bc\u0e00-\U0010ffff]+")
_CACHED_TOKENS = 1 << 14
_LONGEST_CACHED = 60


class WordCutter:
    def __init__(
        self,
        language: Language,
        punctuation: PunctuationSplitter,
        multiword: MultiwordExpander,
        ambiguous: ambiguity.AmbiguityRules,
        segmenter: WordSegmenter | None,
    ) -> None:
        self._language = language
        self._punctuation = punctuation
        self._multiword = multiword
        self._ambiguous = ambiguous
        self._segmenter = segmenter
        self._cached_pieces = lru_cache(_CACHED_TOKENS)(self._pieces)
        self._units = ChunkCache(partial(self._tokens, by_character=True), 0)
        self._whole_tokens = ChunkCache(self._tokens, 0)
        self._words = ChunkCache(self._usual_words, multiword.longest_word)

    def words(self, text: str, start: int, end: int) -> Cut:
        if self._segmenter:
            return self._expanded(*self._segmenter.join(text, *self.units(text, start, end)))
        if self._ambiguous.alternatives:
            return self._expanded(*self._whole_tokens.cut(text, start, end))
        return self._words.cut(text, start, end)

    def units(self, text: str, start: int, end: int) -> Cut:
        """Cut into what a segmenter joins: tokens, and the characters of unspaced scripts."""
        return self._units.cut(text, start, end)

    def words_of(self, token: str) -> tuple[str, ...]:
        pieces = self._cached_pieces(token) if len(token) <= _LONGEST_CACHED else None
        return tuple([form for form, _, _ in pieces]) if pieces else (token,)

    def _tokens(self, chunk: str, upcoming: str, *, by_character: bool = False) -> list[Piece]:
        """Cut a stretch without spaces at its marks, and cut up each run of an unspaced script."""
        size = len(chunk)
        if _PLAIN_WORD.fullmatch(chunk):
            return [(chunk, 0, size)]
        if chunk[-1] == "," and _PLAIN_WORD.fullmatch(chunk, 0, size - 1):
            return [(chunk[:-1], 0, size - 1), (",", size - 1, size)]
        known, tokens = self._multiword.rules.unspaced, []
        for start, end in self._punctuation.cut(chunk, upcoming):
            token = chunk[start:end]
            if unspaced.is_unspaced(token):
                runs = (
                    unspaced.characters(token)
                    if by_character
                    else unspaced.longest_matches(token, known)
                )
                tokens += [(token[a:b], start + a, start + b) for a, b in runs]
            else:
                tokens.append((token, start, end))
        return tokens

    def _usual_words(self, chunk: str, upcoming: str) -> list[Piece]:
        words = []
        for token, start, end in self._tokens(chunk, upcoming):
            if (expansion := self._multiword.usual(token)).words:
                pieces = self._multiword.expand(token, expansion)
                words += [(form, start + first, start + last) for form, first, last in pieces]
            else:
                words.append((token, start, end))
        return words

    def _pieces(self, token: str) -> Sequence[Piece]:
        """Give the usual words of a token, or none if it always stays whole."""
        expansion = self._multiword.usual(token)
        if expansion.words or self._is_ambiguous(token):
            return self._multiword.expand(token, expansion)
        return ()

    def _is_ambiguous(self, token: str) -> bool:
        alternatives = self._ambiguous.alternatives
        return bool(alternatives) and self._language.fold(token) in alternatives

    def _expanded(self, tokens: list[str], places: list[Span]) -> Cut:
        """Put each multiword token's words in its place."""
        is_short = max(map(len, tokens), default=0) <= _LONGEST_CACHED
        found = list(map(self._cached_pieces if is_short else self._pieces, tokens))
        forms: list[str] = []
        spans: list[Span] = []
        done = 0
        for index in compress(count(), found):
            token, pieces, offset = tokens[index], found[index], places[index][0]
            if self._is_ambiguous(token):
                rarer = ambiguity.alternative(self._language, self._ambiguous, tokens, index)
                pieces = pieces if rarer is None else self._multiword.expand(token, rarer)
            forms += tokens[done:index]
            spans += places[done:index]
            for form, start, end in pieces:
                forms.append(form)
                spans.append((offset + start, offset + end))
            done = index + 1
        return forms + tokens[done:], spans + places[done:]
