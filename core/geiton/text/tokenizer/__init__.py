"""Raw text to sentences and words, cut as the training corpus cuts them.

`layout` cuts a text into blocks at its line breaks, and `cleaning` takes leftover HTML out of each.
A block is cut at spaces into chunks, and `punctuation` cuts those into tokens. `unspaced` finds the
word boundaries that spaces do not show, `multiword` expands tokens into words, and `sentences`
groups the words. Each starts from what `languages` knows, and learns the rest from a corpus.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate, chain, compress, count, pairwise
from operator import iadd, itemgetter, not_
from string import ascii_letters, digits
from typing import Any, Self

import msgspec
from more_itertools import sliced
from msgspec import structs

from geiton.document import Document, Sentence, Span
from geiton.errors import InvalidInputError, LimitError, hinted, option
from geiton.limits import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from geiton.text.lazy import Memo, lazy_pattern
from geiton.text.spelling import GREEK_LETTERS, Speller, is_polytonic
from geiton.text.tokenizer import cleaning, layout
from geiton.text.tokenizer.languages import Assumptions, Language, language_of
from geiton.text.tokenizer.learning import with_real_text
from geiton.text.tokenizer.multiword import (
    AmbiguityRules,
    MultiwordExpander,
    MultiwordRules,
    Piece,
    count_expansions,
    expansions,
    learn_ambiguity,
    rarer_expansion,
    without_slips,
)
from geiton.text.tokenizer.punctuation import (
    CHUNK,
    SEPARATORS,
    PunctuationRules,
    PunctuationSplitter,
    upcoming_class,
)
from geiton.text.tokenizer.sentences import Cue, SentenceRules, SentenceSplitter
from geiton.text.tokenizer.unspaced import (
    Cut,
    SegmenterRules,
    WordSegmenter,
    characters,
    is_unspaced,
    learn_segmenter,
    longest_matches,
    merge_segmenters,
)

WINDOW = 1 << 16
"""The number of characters that `stream` cuts at a time."""

UNSURE_ENDS = hinted(
    "Long stretches of the text have no punctuation, so the ends of their sentences are guessed or "
    "missing. If each line is a sentence, say so.",
    option("presegmented"),
)

_SPACED_CHUNK = lazy_pattern(f"[{SEPARATORS}]([{SEPARATORS}]*+[^{SEPARATORS}]*+)")
_PLAIN = GREEK_LETTERS + ascii_letters + digits
_NOT_PLAIN = lazy_pattern(r"[^\x00-\u02bb\u02bd-\u0dff]|[¹²³]")
_LONGEST_WITH_CONTEXT = 40
_CACHED_CHUNKS = 1 << 17
_CACHED_TOKENS = 1 << 14

_Entry = tuple[Any, ...]
"""For each word in a row: its form, its cue, and the steps to its start and on to its end."""
_CuedCut = tuple[list[str], list[Span], list[Cue]]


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
            self._splitter.cue,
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
        cutter = cls(stored)._cutter
        own = learn_segmenter(known, corpus, lambda text: cutter.units(text, 0, len(text)))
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
        found = list(self._block(text, cleaned, 0, is_sentence=True))
        if len(found) != 1 or len(found[0].text) != len(text):
            return sentence.unlabelled()  # Its new words would be too many, or leave some text out.
        return replace(sentence.unlabelled(), forms=found[0].forms, spans=found[0].spans)

    def _split(
        self, text: str, presegmented: bool, origin: int, resume: int, opens_at_resume: bool
    ) -> list[Sentence]:
        """Cut a text from `resume` on. It stands at `origin` in the whole."""
        sentences: list[Sentence] = []
        presegmented = presegmented or self._is_by_line
        for start, end, opens in layout.blocks(text, self._language, each_line=presegmented):
            if end <= resume:
                continue
            if start < resume:
                start, opens = resume, opens_at_resume
            block = text[start:end]
            cleaned = cleaning.clean(block, self._hyphenation, keeps_html=self._keeps_html)
            sentences += self._block(block, cleaned, origin + start, presegmented, opens)
        return sentences

    def _block(
        self,
        text: str,
        cleaned: cleaning.CleanedText,
        origin: int,
        is_sentence: bool,
        opens_paragraph: bool = False,
    ) -> Iterator[Sentence]:
        """Cut a stretch of text that no sentence runs out of."""
        for start, end in [(0, len(cleaned.text))] if is_sentence else cleaned.passages():
            forms, spans, ends = self._passage(cleaned.text, start, end, is_sentence)
            original = cleaned.original(spans)
            if end - start > MAX_WORD_CHARACTERS:
                _check_lengths(forms, original, origin)
            for first, last in _within_limit([0, *ends, len(forms)], spans):
                own = original[first:last]
                offset, stop = own[0][0], own[-1][1]
                yield Sentence(
                    tuple(forms[first:last]),
                    (),
                    text[offset:stop],
                    tuple([(a - offset, b - offset) for a, b in own] if offset else own),
                    start=origin + offset,
                    opens_paragraph=first == 0 and (opens_paragraph or start > 0),
                    space_after=last == len(forms) or spans[last - 1][1] < spans[last][0],
                )

    def _passage(
        self, text: str, start: int, end: int, is_sentence: bool
    ) -> tuple[list[str], list[Span], list[int]]:
        """Give the words of cleaned text, their spans, and the index after each inner sentence."""
        forms, spans, cues = self._cutter.words(text, start, end)
        is_sentence = is_sentence or layout.is_one_sentence(text, start, end)
        ends = [] if is_sentence else self._splitter.ends(text, forms, spans, cues)
        if cleaning.has_invisible(text, start, end):
            starts = [spans[first][0] for first in ends]
            forms, spans = cleaning.with_invisible(text, start, end, (forms, spans))
            ends = [bisect_right(spans, first, key=itemgetter(1)) for first in starts]
        return forms, spans, ends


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


class WordCutter:
    """Cuts a stretch of text into words: first at spaces and marks, then as the corpus does."""

    def __init__(
        self,
        language: Language,
        punctuation: PunctuationSplitter,
        multiword: MultiwordExpander,
        ambiguous: AmbiguityRules,
        segmenter: WordSegmenter | None,
        cue: Callable[[str], Cue],
    ) -> None:
        self._language = language
        self._punctuation = punctuation
        self._multiword = multiword
        self._ambiguous = ambiguous
        self._segmenter = segmenter
        self._cues = Memo(cue, _CACHED_TOKENS)
        self._cached_pieces = Memo(self._pieces, _CACHED_TOKENS)
        self._units = ChunkCache(partial(self._tokens, by_character=True))
        self._whole_tokens = ChunkCache(self._tokens)
        self._words = ChunkCache(self._tokens, self._usual_words, multiword.longest_word, cue)

    def words(self, text: str, start: int, end: int) -> _CuedCut:
        if self._segmenter:
            cut = self._segmenter.join(text, *self.units(text, start, end))
        elif self._ambiguous.alternatives:
            cut = self._whole_tokens.cut(text, start, end)[:2]
        else:
            return self._words.cut(text, start, end)
        forms, spans = self._expanded(*cut)
        return forms, spans, list(map(self._cues.__getitem__, forms))

    def units(self, text: str, start: int, end: int) -> Cut:
        """Cut into what a segmenter joins: tokens, and the characters of unspaced scripts."""
        return self._units.cut(text, start, end)[:2]

    def words_of(self, token: str) -> tuple[str, ...]:
        return tuple([form for form, _, _ in self._cached_pieces[token]]) or (token,)

    def _tokens(self, chunk: str, upcoming: str, *, by_character: bool = False) -> list[str]:
        """Cut a chunk at its marks, and cut up each run of an unspaced script."""
        is_plain = not _NOT_PLAIN.search(chunk)
        if is_plain and (word := chunk.removesuffix(",")).isalnum():
            return [chunk] if word == chunk else [word, ","]
        found = self._punctuation.cut(chunk, upcoming)
        if is_plain:
            return found
        known, tokens = self._multiword.rules.unspaced, []
        for token in found:
            if is_unspaced(token):
                runs = characters(token) if by_character else longest_matches(token, known)
                tokens += [token[start:end] for start, end in runs]
            else:
                tokens.append(token)
        return tokens

    def _usual_words(self, token: str) -> Sequence[Piece]:
        return self._multiword.expand(token, self._multiword.usual(token))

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
        found = list(map(self._cached_pieces.__getitem__, tokens))
        forms: list[str] = []
        spans: list[Span] = []
        done = 0
        for index in compress(count(), found):
            token, pieces, offset = tokens[index], found[index], places[index][0]
            if self._is_ambiguous(token):
                rarer = rarer_expansion(self._language, self._ambiguous, tokens, index)
                pieces = pieces if rarer is None else self._multiword.expand(token, rarer)
            forms += tokens[done:index]
            spans += places[done:index]
            for form, start, end in pieces:
                forms.append(form)
                spans.append((offset + start, offset + end))
            done = index + 1
        return forms + tokens[done:], spans + places[done:]


class ChunkCache:
    """Cuts each chunk once, and each of its tokens. Threads may share it.

    The key is a chunk with all but one of the spaces before it. A final dot may belong to its word
    or not, depending on what follows. Such a chunk has an empty entry, and is kept again with a
    space and the class of the next character behind it.
    """

    def __init__(
        self,
        tokens_of: Callable[[str, str], Sequence[str]],
        words_of: Callable[[str], Sequence[Piece]] = lambda token: [(token, 0, len(token))],
        longest_to_cut: int = 0,
        cue: Callable[[str], Cue] = lambda form: None,
    ) -> None:
        self._tokens_of, self._words_of, self._cue = tokens_of, words_of, cue
        self._longest_to_cut = longest_to_cut
        self._chunks = Memo(self._chunk_entry, _CACHED_CHUNKS)
        self._tokens = Memo(self._token_entry, _CACHED_TOKENS)

    def cut(self, text: str, start: int, end: int) -> _CuedCut:
        passage, chunks = text[start:end], self._chunks
        spaced = passage.replace("\n", " ")
        keys = spaced.split(" ")
        if not (all(keys) and spaced.isprintable()):
            keys = _SPACED_CHUNK.findall(f" {passage}")
            if not CHUNK.search(keys[-1]):
                del keys[-1]
        entries = list(map(chunks.__getitem__, keys))
        done, position = 0, start - 1
        for index in compress(count(), map(not_, entries)):
            position += sum(map(len, keys[done : index + 1])) + index + 1 - done
            done = index + 1
            entries[index] = chunks[f"{keys[index]} {upcoming_class(text, position) or 'A'}"]
        flat: list[Any] = reduce(iadd, entries, [])
        forms, cues, steps = flat[::4], flat[1::4], flat[: len(flat) // 2]
        steps[::2], steps[1::2] = flat[2::4], flat[3::4]
        bounds = accumulate(steps, initial=start - 1)
        next(bounds)
        return forms, list(zip(bounds, bounds, strict=True)), cues

    def _chunk_entry(self, key: str) -> _Entry:
        rest = key.lstrip(_PLAIN)
        if rest in ("", ",") and (size := len(key) - len(rest)) > self._longest_to_cut:
            word = key[:size]
            entry = word, self._cue(word), 1, size
            return entry + self._tokens[","] if rest else entry
        if key[-1] == ".":
            return ()
        found = CHUNK.search(key)
        assert found
        chunk = found[0]
        upcoming = key[found.end() + 1 :] if len(chunk) <= _LONGEST_WITH_CONTEXT else ""
        flat = reduce(iadd, map(self._tokens.__getitem__, self._tokens_of(chunk, upcoming)), [])
        flat[2] = found.start() + 1
        return tuple(flat)

    def _token_entry(self, token: str) -> _Entry:
        if len(token) > self._longest_to_cut and token.isalpha():
            return token, self._cue(token), 0, len(token)
        entry: _Entry = ()
        position = 0
        for form, start, end in self._words_of(token):
            entry += form, self._cue(form), start - position, end - start
            position = end
        return entry
