"""Raw text to sentences and words, cut as the training corpus cuts them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Self

import msgspec
from msgspec import structs

from geiton.corpus import Sentence, Span
from geiton.errors import InvalidInputError, LimitError
from geiton.runtime.limits import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from geiton.text.tokenizer.ambiguity import AmbiguityRules, learn_ambiguity
from geiton.text.tokenizer.atoms import CHUNK
from geiton.text.tokenizer.evidence import with_real_text
from geiton.text.tokenizer.languages import language_of
from geiton.text.tokenizer.layout import LINE_CONTEXT, blocks
from geiton.text.tokenizer.multiword import (
    MultiwordExpander,
    MultiwordRules,
)
from geiton.text.tokenizer.punctuation import PunctuationRules, PunctuationSplitter
from geiton.text.tokenizer.segmentation import (
    SegmenterRules,
    WordSegmenter,
    learn_segmenter,
    merged,
)
from geiton.text.tokenizer.sentences import SentenceRules, SentenceSplitter
from geiton.text.tokenizer.treatments import count_expansions, expansions
from geiton.text.tokenizer.unspaced import is_unspaced
from geiton.text.tokenizer.words import WordCutter

__all__ = ["Tokenizer"]

FORMAT = 2
WINDOW = 1 << 16
"""The number of characters that `stream` cuts at a time."""


class _StoredTokenizer(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    language: str | None
    marks: PunctuationRules
    words: MultiwordRules
    boundaries: SentenceRules
    ambiguity: AmbiguityRules = AmbiguityRules()
    segmenter: SegmenterRules | None = None


_NOTHING = _StoredTokenizer(FORMAT, None, PunctuationRules(), MultiwordRules(), SentenceRules())


class Tokenizer:
    """Cuts text. Get one from `default`, `learn` or `from_bytes`; threads may share it."""

    def __init__(self, stored: _StoredTokenizer) -> None:
        language = language_of(stored.language, stored.format)
        self._stored = stored
        self._cutter = WordCutter(
            language,
            PunctuationSplitter(language, stored.marks),
            MultiwordExpander(language, stored.words),
            stored.ambiguity,
            WordSegmenter(language, stored.segmenter) if stored.segmenter else None,
        )
        self._splitter = SentenceSplitter(language, stored.boundaries)

    @classmethod
    def default(cls, language: str | None = None) -> Self:
        return cls.learn((), language)

    @classmethod
    def learn(
        cls, sentences: Iterable[Sentence], language: str | None = None, base: Self | None = None
    ) -> Self:
        """Learn how a corpus cuts its text. Where it shows nothing, follow `base` or the language.

        Sentences that came unlabelled from raw text were cut by a tokenizer, so they count only
        when there is nothing else to learn from.
        """
        given = [sentence for sentence in sentences if sentence.forms]
        corpus = [sentence for sentence in given if sentence.rows or sentence.labelled]
        if base and not corpus:
            return base
        corpus = corpus or given
        earlier = base._stored if base else _NOTHING
        known, real = language_of(language, FORMAT), with_real_text(corpus)
        written = [sentence for sentence, is_real in zip(corpus, real, strict=True) if is_real]
        votes = count_expansions(known, corpus, real)
        treatments = (expansions(known, *pair) for pair in zip(corpus, real, strict=True))
        stored = _StoredTokenizer(
            FORMAT,
            language,
            PunctuationSplitter.learn(known, corpus, real, earlier.marks).rules,
            MultiwordExpander.learn(known, votes, earlier.words if base else None).rules,
            SentenceSplitter.learn(known, written, earlier.boundaries).rules,
            learn_ambiguity(known, treatments, votes, earlier.ambiguity),
        )
        cutter = cls(stored)._cutter
        own = learn_segmenter(known, corpus, lambda text: cutter.units(text, 0, len(text)))
        if segmenter := merged(own, earlier.segmenter):
            return cls(structs.replace(stored, segmenter=segmenter))
        forms = {form for sentence in corpus for form in sentence.forms}
        unspaced = earlier.words.unspaced | frozenset(filter(is_unspaced, forms))
        return cls(structs.replace(stored, words=structs.replace(stored.words, unspaced=unspaced)))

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
        return self._split(text, presegmented, 0, 0)

    def stream(self, parts: Iterable[str], *, presegmented: bool = False) -> Iterator[Sentence]:
        """Cut a text that arrives in parts of any size, holding only a window of it in memory."""
        text, origin, resume, wanted = "", 0, 0, WINDOW
        for part in parts:
            for first in range(0, len(part), WINDOW):
                text += part[first : first + WINDOW]
                if len(text) < wanted:
                    continue
                sentences = self._split(text, presegmented, origin, resume)
                # The last sentence is unfinished, and where it starts may depend on the rest.
                yield from sentences[:-2]
                if len(sentences) > 2:
                    resume = sentences[-2].start - origin
                    spent = max(resume - LINE_CONTEXT, 0)
                    text, origin, resume = text[spent:], origin + spent, resume - spent
                wanted = max(WINDOW, 2 * len(text))
        yield from self._split(text, presegmented, origin, resume)

    def words_of(self, token: str) -> tuple[str, ...]:
        """Give the words of a multiword token, such as σ and το for στο. Any other stays whole."""
        return self._cutter.words_of(token) if token else (token,)

    def _split(self, text: str, presegmented: bool, origin: int, resume: int) -> list[Sentence]:
        """Cut a text from `resume` on. It stands at `origin` in the whole."""
        sentences: list[Sentence] = []
        for start, end, opens_paragraph in blocks(text, each_line=presegmented):
            if end <= resume:
                continue
            if start < resume and CHUNK.search(text, start, resume):
                start, opens_paragraph = resume, False
            forms, spans = self._cutter.words(text, start, end)
            if end - start > MAX_WORD_CHARACTERS:
                _check_lengths(forms, spans, origin)
            ends = [] if presegmented else self._splitter.ends(forms, spans)
            for first, last in _within_limit([0, *ends, len(forms)], spans):
                is_first = opens_paragraph and first == 0
                sentences.append(
                    _sentence(text, forms[first:last], spans[first:last], is_first, origin)
                )
        return sentences


def _check_lengths(forms: Sequence[str], spans: Sequence[Span], origin: int) -> None:
    if max(map(len, forms), default=0) > MAX_WORD_CHARACTERS:
        longest = max(forms, key=len)
        start = origin + spans[forms.index(longest)][0]
        subject = f"The length of the word {longest[:12] + '…'!r} at character {start:,}"
        raise LimitError(subject, len(longest), MAX_WORD_CHARACTERS, "Split or remove it.")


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


def _sentence(
    text: str, forms: list[str], spans: list[Span], opens_paragraph: bool, origin: int
) -> Sentence:
    offset, stop = spans[0][0], spans[-1][1]
    return Sentence(
        tuple(forms),
        (None,) * len(forms),
        text[offset:stop],
        tuple([(start - offset, end - offset) for start, end in spans]),
        start=origin + offset,
        comments=("# newpar",) if opens_paragraph else (),
        space_after=not CHUNK.match(text[stop : stop + 1]),
    )
