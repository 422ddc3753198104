"""Raw text to sentences and words, cut as the training corpus cuts them.

`layout` cuts a text into blocks at its line breaks, and `cleaning` takes leftover HTML out of each.
`words` cuts a block at spaces into chunks, and `punctuation` cuts those into tokens. `unspaced`
finds the word boundaries that spaces do not show, `multiword` expands tokens into words, and
`sentences` groups the words. Each starts from what `languages` knows, and learns the rest from a
corpus.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from operator import itemgetter
from typing import NamedTuple, Self

import msgspec
from more_itertools import sliced
from msgspec import structs

from geiton.document import Document, Sentence, Span
from geiton.errors import InvalidInputError, LimitError, hinted, option
from geiton.limits import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from geiton.text.spelling import Speller, is_polytonic
from geiton.text.tokenizer import cleaning, layout
from geiton.text.tokenizer.languages import Assumptions, language_of
from geiton.text.tokenizer.learning import with_real_text
from geiton.text.tokenizer.multiword import (
    AmbiguityRules,
    MultiwordExpander,
    MultiwordRules,
    count_expansions,
    expansions,
    learn_ambiguity,
    without_slips,
)
from geiton.text.tokenizer.punctuation import (
    PunctuationRules,
    PunctuationSplitter,
)
from geiton.text.tokenizer.sentences import SentenceRules, SentenceSplitter
from geiton.text.tokenizer.unspaced import (
    SegmenterRules,
    WordSegmenter,
    is_unspaced,
    learn_segmenter,
    merge_segmenters,
)
from geiton.text.tokenizer.words import WordCutter

WINDOW = 1 << 16
"""The number of characters that `stream` cuts at a time."""

UNSURE_ENDS = hinted(
    "Long stretches of the text have no punctuation, so the ends of their sentences are guessed or "
    "missing. If each line is a sentence, say so.",
    option("presegmented"),
)


class _Block(NamedTuple):
    """A stretch of text that no sentence runs out of."""

    text: str
    cleaned: cleaning.CleanedText
    origin: int
    opens_paragraph: bool


class _StoredTokenizer(msgspec.Struct, frozen=True, omit_defaults=True):
    language: str | None
    marks: PunctuationRules
    words: MultiwordRules
    boundaries: SentenceRules
    ambiguity: AmbiguityRules = AmbiguityRules()
    segmenter: SegmenterRules | None = None
    assumptions: Assumptions = Assumptions()
    monotonic: bool = False
    """Whether polytonic Greek is looked up in monotonic spelling."""


_UNTRAINED = _StoredTokenizer(None, PunctuationRules(), MultiwordRules(), SentenceRules())


class Tokenizer:
    """Cuts text. Get one from `default`, `learn` or `from_bytes`; threads may share it."""

    def __init__(self, stored: _StoredTokenizer) -> None:
        language = self._language = language_of(stored.language, stored.assumptions)
        self._stored = stored
        self.speller = Speller(stored.language, monotonic=stored.monotonic)
        """Gives words the spelling of the corpus."""
        self._splitter = SentenceSplitter(language, stored.boundaries)
        self._cutter = WordCutter(
            language,
            PunctuationSplitter(language, stored.marks),
            MultiwordExpander(language, stored.words),
            stored.ambiguity,
            WordSegmenter(language, stored.segmenter) if stored.segmenter else None,
            self._splitter,
        )
        self._hyphenation = cleaning.by_known_words(language, lambda word: False)
        self._is_by_line = self._keeps_html = False

    @classmethod
    def default(cls, language: str | None = None) -> Self:
        """Give the tokenizer of a `language`, such as `el`, that has learned from no corpus."""
        return cls.learn((), language)

    @classmethod
    def learn(
        cls,
        sentences: Iterable[Sentence],
        language: str | None = None,
        base: Self | None = None,
        common: Iterable[str] = (),
    ) -> Self:
        """Learn how a corpus cuts its text. Where it shows nothing, follow `base` or the language.

        Sentences that came unlabelled from raw text were cut by a tokenizer, so they count only
        when there is nothing else to learn from. A single token does not overrule the base's cut
        of words that are `common` there.

            tokenizer = Tokenizer.learn(read_file("el_gdt-ud-train.conllu", Settings()), "el")
        """
        given = [sentence for sentence in sentences if sentence.forms]
        corpus = [sentence for sentence in given if sentence.extras or sentence.layers]
        if base and not corpus:
            return base
        corpus = corpus or given
        earlier = base._stored if base else _UNTRAINED
        known, real = language_of(language, Assumptions()), with_real_text(corpus)
        votes = count_expansions(known, corpus, real)
        if base:
            votes = without_slips(known, votes, base.words_of, common)
        expanded = (expansions(known, *pair) for pair in zip(corpus, real, strict=True))
        stored = _StoredTokenizer(
            language,
            PunctuationSplitter.learn(known, corpus, real, earlier.marks),
            MultiwordExpander.learn(known, votes, earlier.words if base else None),
            SentenceSplitter.learn(known, corpus, real, earlier.boundaries),
            learn_ambiguity(known, expanded, votes, earlier.ambiguity),
            monotonic=_is_monotonic(corpus, base),
        )
        own = learn_segmenter(known, corpus, cls(stored)._cutter.units)
        if segmenter := merge_segmenters(own, earlier.segmenter):
            return cls(structs.replace(stored, segmenter=segmenter))
        forms = {form for sentence in corpus for form in sentence.forms}
        unspaced = earlier.words.unspaced | frozenset(filter(is_unspaced, forms))
        return cls(structs.replace(stored, words=structs.replace(stored.words, unspaced=unspaced)))

    def knowing(self, is_word: Callable[[str], bool]) -> Self:
        """Give a copy that asks `is_word` whether to drop the hyphen at a line's end."""
        return self._with(_hyphenation=cleaning.by_known_words(self._language, is_word))

    def by_line(self) -> Self:
        """Give a copy that takes every text as `presegmented`."""
        return self._with(_is_by_line=True)

    def keeping_html(self) -> Self:
        """Give a copy that takes `<b>` and `&amp;` for text, as where a page had escaped them."""
        return self._with(_keeps_html=True)

    def _with(self, **attributes: object) -> Self:
        new = object.__new__(type(self))  # `copy` would go through `__reduce__`.
        vars(new).update(vars(self), **attributes)
        return new

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self._stored, order="deterministic")

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            stored = msgspec.json.decode(data, type=_StoredTokenizer)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InvalidInputError(f"The model's tokenizer is damaged: {error}.") from error
        return cls(stored)

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return self.from_bytes, (self.to_bytes(),)

    def split(self, text: str, *, presegmented: bool = False, offset: int = 0) -> list[Sentence]:
        """Cut text into unlabelled sentences. With `presegmented`, each line is one sentence.

        A sentence's `start` and `spans` give the place of its words in `text`, plus `offset`.

            Tokenizer.default("el").split("Πάω στην Πάτρα.")[0].forms
            # ('Πάω', 'σ', 'την', 'Πάτρα', '.')
        """
        return self._split(text, presegmented, offset, 0, True)

    def stream(self, parts: Iterable[str], *, presegmented: bool = False) -> Iterator[Sentence]:
        """Do as `split` for a text that comes in `parts`, holding only a window of it in memory."""
        text, origin, resume, opens, wanted = "", 0, 0, True, WINDOW
        for piece in chain.from_iterable(sliced(part, WINDOW) for part in parts):
            text += piece
            if len(text) < wanted:
                continue
            sentences = self._split(text, presegmented, origin, resume, opens)
            # The last sentence is unfinished, and where it starts may depend on the rest.
            yield from sentences[:-2]
            if len(sentences) > 2:
                resume, opens = sentences[-2].start - origin, sentences[-2].opens_paragraph
                spent = max(resume - layout.LINE_CONTEXT, 0)
                text, origin, resume = text[spent:], origin + spent, resume - spent
            wanted = max(WINDOW, 2 * len(text))
        yield from self._split(text, presegmented, origin, resume, opens)

    def count_unsure(self, document: Document) -> int:
        """Count the sentences, cut from a document's raw text, whose ends no punctuation shows.

        These are long stretches that were left whole, or were cut by guess.
        """
        sentences = () if document.text is None else document.sentences
        presegmented = document.presegmented or self._is_by_line
        return self._splitter.count_unsure(sentences, presegmented=presegmented)

    def words_of(self, token: str) -> tuple[str, ...]:
        """Give the words of a multiword token, such as σ and το for στο. Any other stays whole."""
        return self._cutter.words_of(token) if token else (token,)

    def recut(self, sentence: Sentence) -> Sentence:
        """Give a sentence's text as this tokenizer cuts it, with no labels."""
        text = sentence.text
        cleaned = cleaning.as_spelled(text, cleaning.surfaces(sentence))
        found = self._sentences([_Block(text, cleaned, 0, False)], presegmented=True)
        if len(found) != 1 or len(found[0].text) != len(text):
            return sentence.unlabelled()  # Its new words would be too many, or leave some text out.
        return replace(sentence.unlabelled(), forms=found[0].forms, spans=found[0].spans)

    def _split(
        self, text: str, presegmented: bool, origin: int, resume: int, opens_at_resume: bool
    ) -> list[Sentence]:
        """Cut a text from `resume` on. It stands at `origin` in the whole."""
        blocks = []
        presegmented = presegmented or self._is_by_line
        for start, end, opens in layout.blocks(text, self._language, each_line=presegmented):
            if end <= resume:
                continue
            if start < resume:
                start, opens = resume, opens_at_resume
            block = text[start:end]
            cleaned = cleaning.clean(block, self._hyphenation, keeps_html=self._keeps_html)
            blocks.append(_Block(block, cleaned, origin + start, opens))
        return self._sentences(blocks, presegmented=presegmented)

    def _sentences(self, blocks: Sequence[_Block], *, presegmented: bool) -> list[Sentence]:
        passages, owners, sentences = [], [], []
        for block in blocks:
            text = block.cleaned.text
            for start, end in [(0, len(text))] if presegmented else block.cleaned.passages():
                passages.append((text, start, end))
                owners.append(block)
        cuts = zip(owners, passages, self._cutter.words(passages), strict=True)
        for (written, cleaned, origin, opens), (text, start, end), (forms, spans, cues) in cuts:
            is_sentence = presegmented or layout.is_one_sentence(text, start, end)
            ends = [] if is_sentence else self._splitter.ends(text, forms, spans, cues)
            if cleaning.has_invisible(text, start, end):
                starts = [spans[first][0] for first in ends]
                forms, spans = cleaning.with_invisible(text, start, end, (forms, spans))
                ends = [bisect_right(spans, first, key=itemgetter(1)) for first in starts]
            original = cleaned.original(spans)
            if end - start > MAX_WORD_CHARACTERS:
                _check_lengths(forms, original, origin)
            for first, last in _within_limit([0, *ends, len(forms)], spans):
                own = original[first:last]
                offset, stop = own[0][0], own[-1][1]
                sentence = Sentence(
                    tuple(forms[first:last]),
                    (),
                    written[offset:stop],
                    tuple([(a - offset, b - offset) for a, b in own] if offset else own),
                    origin + offset,
                    opens_paragraph=first == 0 and (opens or start > 0),
                    space_after=last == len(forms) or spans[last - 1][1] < spans[last][0],
                )
                sentences.append(sentence)
        return sentences


def _is_monotonic(corpus: Sequence[Sentence], base: Tokenizer | None) -> bool:
    """Follow the spelling of the corpus's lemmas, or else of its base, or else of its forms."""
    polytonic = is_polytonic(lemma for each in corpus for lemma in each.lemmas if lemma)
    if polytonic is None and base:
        return base.speller.monotonic
    if polytonic is None:
        polytonic = is_polytonic(form for each in corpus for form in each.forms)
    return not polytonic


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
