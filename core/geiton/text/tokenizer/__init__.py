"""Raw text to sentences and words, cut as the training corpus cuts them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Self

import msgspec

from geiton.corpus import Sentence, Span
from geiton.errors import InvalidInputError, LimitError
from geiton.runtime.limits import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from geiton.text.tokenizer.evidence import with_real_text
from geiton.text.tokenizer.languages import language_of
from geiton.text.tokenizer.layout import Block, blocks
from geiton.text.tokenizer.multiword import MultiwordExpander, MultiwordRules, Piece
from geiton.text.tokenizer.punctuation import (
    CHUNK,
    UNSPACED_RUN,
    PunctuationRules,
    PunctuationSplitter,
    upcoming_class,
)
from geiton.text.tokenizer.sentences import SentenceRules, SentenceSplitter

__all__ = ["Tokenizer"]

FORMAT = 1
_PLAIN_WORD = re.compile(r"[^\W_\u02bc\u0e00-\U0010ffff]+")
_REMEMBERED_CHUNKS = 1 << 16
_LONGEST_REMEMBERED = 40


class _StoredTokenizer(msgspec.Struct, frozen=True):
    format: int
    language: str | None
    marks: PunctuationRules
    words: MultiwordRules
    boundaries: SentenceRules


class Tokenizer:
    """Cuts text. Get one from `default`, `learn` or `from_bytes`; threads may share it."""

    def __init__(self, stored: _StoredTokenizer) -> None:
        language = language_of(stored.language)
        self._stored = stored
        self._punctuation = PunctuationSplitter(language, stored.marks)
        self._multiword = MultiwordExpander(language, stored.words)
        self._sentences = SentenceSplitter(language, stored.boundaries)
        self._remembered_pieces = lru_cache(_REMEMBERED_CHUNKS)(self._pieces)

    @classmethod
    def default(cls, language: str | None = None) -> Self:
        return cls.learn((), language)

    @classmethod
    def learn(cls, sentences: Iterable[Sentence], language: str | None = None) -> Self:
        """Take on a corpus's habits.

        Sentences that came unlabelled from raw text were cut by a tokenizer, so they count only
        in a corpus that has no others.
        """
        corpus = [sentence for sentence in sentences if sentence.forms]
        corpus = [sentence for sentence in corpus if sentence.rows or sentence.labelled] or corpus
        known, real = language_of(language), with_real_text(corpus)
        written = [sentence for sentence, is_real in zip(corpus, real, strict=True) if is_real]
        marks = PunctuationSplitter.learn(known, corpus, real).rules
        words = MultiwordExpander.learn(known, corpus, real).rules
        return cls(
            _StoredTokenizer(
                FORMAT, language, marks, words, SentenceSplitter.learn(known, written).rules
            )
        )

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self._stored, order="deterministic")

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            stored = msgspec.json.decode(data, type=_StoredTokenizer)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InvalidInputError(f"The model's tokenizer is damaged: {error}.") from error
        if stored.format > FORMAT:
            raise InvalidInputError(
                f"The model's tokenizer has format {stored.format}, and this Geiton reads up to "
                f"{FORMAT}. Upgrade Geiton."
            )
        return cls(stored)

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return self.from_bytes, (self.to_bytes(),)

    def split(self, text: str, *, presegmented: bool = False) -> list[Sentence]:
        """Cut text into unlabelled sentences. With `presegmented`, each line is one sentence."""
        sentences: list[Sentence] = []
        for block in blocks(text, each_line=presegmented):
            forms, spans = self._words_of(text, block)
            ends = [] if presegmented else self._sentences.ends(forms, spans)
            for first, end in _within_limit([0, *ends, len(forms)], spans):
                opens_paragraph = block.opens_paragraph and first == 0
                sentences.append(
                    _sentence(text, forms[first:end], spans[first:end], opens_paragraph)
                )
        return sentences

    def words_of(self, token: str) -> tuple[str, ...]:
        """Give the words of a multiword token, such as σ and το for στο. Any other stays whole."""
        if not token or UNSPACED_RUN.match(token):
            return (token,)
        return tuple([form for form, _, _ in self._multiword.split(token)])

    def _words_of(self, text: str, block: Block) -> tuple[list[str], list[Span]]:
        forms: list[str] = []
        spans: list[Span] = []
        for found in CHUNK.finditer(text, block.start, block.end):
            chunk, offset = found[0], found.start()
            if len(chunk) > _LONGEST_REMEMBERED:
                pieces = _checked(self._pieces(chunk, ""), offset)
            elif chunk[-1] == ".":
                pieces = self._remembered_pieces(chunk, upcoming_class(text, found.end()) or "A")
            else:
                pieces = self._remembered_pieces(chunk)
            for form, start, end in pieces:
                forms.append(form)
                spans.append((offset + start, offset + end))
        return forms, spans

    def _pieces(self, chunk: str, upcoming: str = "") -> Sequence[Piece]:
        if _PLAIN_WORD.fullmatch(chunk):
            return self._multiword.split(chunk)
        if chunk[-1] == "," and _PLAIN_WORD.fullmatch(chunk, 0, len(chunk) - 1):
            return [*self._multiword.split(chunk[:-1]), (",", len(chunk) - 1, len(chunk))]
        return [
            (form, offset + start, offset + end)
            for offset, stop in self._punctuation.cut(chunk, upcoming)
            for form, start, end in self._multiword.split(chunk[offset:stop])
        ]


def _checked(pieces: Sequence[Piece], offset: int) -> Sequence[Piece]:
    for form, start, _ in pieces:
        if len(form) > MAX_WORD_CHARACTERS:
            subject = f"The length of the word {form[:12] + '…'!r} at character {offset + start:,}"
            raise LimitError(subject, len(form), MAX_WORD_CHARACTERS, "Split or remove it.")
    return pieces


def _within_limit(ends: Sequence[int], spans: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """Give each sentence's words, cutting an endless sentence between two tokens."""
    for first, end in pairwise(ends):
        while end - first > MAX_SENTENCE_WORDS:
            cut = first + MAX_SENTENCE_WORDS
            while spans[cut] == spans[cut - 1] and cut > first + 1:
                cut -= 1
            yield first, cut
            first = cut
        if first < end:
            yield first, end


def _sentence(text: str, forms: list[str], spans: list[Span], opens_paragraph: bool) -> Sentence:
    offset, stop = spans[0][0], spans[-1][1]
    return Sentence(
        tuple(forms),
        (None,) * len(forms),
        text[offset:stop],
        tuple([(start - offset, end - offset) for start, end in spans]),
        start=offset,
        comments=("# newpar",) if opens_paragraph else (),
        space_after=not CHUNK.match(text[stop : stop + 1]),
    )
