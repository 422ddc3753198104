"""Cutting a stretch of text into words: first at spaces and marks, then as the corpus does."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count

from geiton.corpus import Span
from geiton.text.tokenizer import ambiguity, unspaced
from geiton.text.tokenizer.atoms import CHUNK
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.marks import upcoming_class
from geiton.text.tokenizer.multiword import MultiwordExpander, Piece
from geiton.text.tokenizer.punctuation import PunctuationSplitter
from geiton.text.tokenizer.segmentation import Cut, WordSegmenter

# Most tokens need no rule: letters or digits before a space, or before a comma and a space.
_PLAIN = r"[0-9A-Za-zΆΈ-ΊΌΎ-ΡΣ-ώ]++|[^\W_\u02bc\u0e00-\U0010ffff]++"
_AT_END = f"(?!{CHUNK.pattern.removesuffix('+')})"
_PLAIN_OR_CHUNK = re.compile(f"((?:{_PLAIN})(?=,?{_AT_END})|,{_AT_END})|{CHUNK.pattern}")
_ANY_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u19ff\u2e80-\U0010ffff]")
_CACHED_TOKENS = 1 << 16
_LONGEST_CACHED = 60
_LONGEST_WITH_CONTEXT = 40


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
        self._cached_cut = lru_cache(_CACHED_TOKENS)(punctuation.cut)
        self._cached_pieces = lru_cache(_CACHED_TOKENS)(self._pieces)

    def words(self, text: str, start: int, end: int) -> Cut:
        if self._segmenter:
            return self._expanded(*self._segmenter.join(text, *self.units(text, start, end)))
        return self._expanded(*self._runs_cut(text, start, end, by_character=False))

    def units(self, text: str, start: int, end: int) -> Cut:
        """Cut into what a segmenter joins: tokens, and the characters of unspaced scripts."""
        return self._runs_cut(text, start, end, by_character=True)

    def words_of(self, token: str) -> tuple[str, ...]:
        pieces = self._cached_pieces(token) if len(token) <= _LONGEST_CACHED else None
        return tuple([form for form, _, _ in pieces]) if pieces else (token,)

    def _tokens(self, text: str, start: int, end: int) -> Cut:
        forms: list[str] = []
        spans: list[Span] = []
        for found in _PLAIN_OR_CHUNK.finditer(text, start, end):
            chunk = found[0]
            if found.lastindex:
                forms.append(chunk)
                spans.append(found.span())
                continue
            offset, stop = found.span()
            if len(chunk) > _LONGEST_WITH_CONTEXT:
                cuts = self._punctuation.cut(chunk, "")
            else:
                upcoming = upcoming_class(text, stop) or "A" if chunk[-1] == "." else ""
                cuts = self._cached_cut(chunk, upcoming)
            for first, last in cuts:
                forms.append(chunk[first:last])
                spans.append((offset + first, offset + last))
        return forms, spans

    def _runs_cut(self, text: str, start: int, end: int, *, by_character: bool) -> Cut:
        """Give the tokens, with each run of an unspaced script cut up."""
        forms, spans = self._tokens(text, start, end)
        if not _ANY_UNSPACED.search(text, start, end):
            return forms, spans
        known, cut = self._multiword.rules.unspaced, []
        for form, (offset, stop) in zip(forms, spans, strict=True):
            if not unspaced.is_unspaced(form):
                cut.append((offset, stop))
                continue
            runs = (
                unspaced.characters(form) if by_character else unspaced.longest_matches(form, known)
            )
            cut += [(offset + first, offset + last) for first, last in runs]
        return [text[first:last] for first, last in cut], cut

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
        # Where no rule splits an affix off, only short words and those with marks can split.
        longest = (
            self._multiword.longest_word if not self._ambiguous.alternatives else _LONGEST_CACHED
        )
        pieces_of = self._cached_pieces
        found = [
            pieces_of(token)
            if len(token) <= longest or (len(token) <= _LONGEST_CACHED and not token.isalpha())
            else ()
            for token in tokens
        ]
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
