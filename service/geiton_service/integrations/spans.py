"""Between words and spans of text, in both directions. Offsets here are code points."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from msgspec import Struct

from geiton import entities, labels
from geiton.document import Sentence, Span
from geiton.formats.spans import widen
from geiton.labels import Label
from geiton.text.tokenizer import cleaning
from geiton_service.integrations.tagsets import TagParts

QUOTED_CHARACTERS = 60
QUOTED_WORDS = 4


class Mark(NamedTuple):
    """A span that a person labelled."""

    start: int
    end: int
    label: Label
    place: int | None = None
    """Which word is meant, counted from 0, where several share their one letter."""


class Unplaced(Struct, frozen=True):
    """A span that gave no label, or only part of one."""

    where: str
    start: int
    end: int
    text: str
    reason: str


class Region(NamedTuple):
    """A word with its tag, or an entity with its first tag. `words` count through the text."""

    start: int
    end: int
    tag: str
    words: range


@dataclass
class Placed:
    """What became of a text's marks."""

    sentences: list[Sentence] = field(default_factory=list)
    """With the labels of the marks alone."""
    unplaced: list[Unplaced] = field(default_factory=list)
    widened: int = 0
    """The entities that began or ended inside a word, and were taken with the whole of it."""


def word_spans(sentence: Sentence) -> Iterator[Span]:
    """Give each word of a multiword token its own letters: σ|την, and d|u for `de` and `le`.

    Only a token with fewer letters than words is shared.
    """
    for start, end, words in sentence.tokens():
        forms = sentence.forms[words.start : words.stop]
        lengths = list(map(len, forms))
        if len(words) == 1 or end - start < len(words):
            yield from [(start, end)] * len(words)
        elif sum(lengths) == end - start:
            yield from pairwise(accumulate(lengths, initial=start))
        elif spans := cleaning.locate(forms, sentence.text[start:end]):
            yield from ((start + first, start + last) for first, last in spans)
        else:
            yield from pairwise([*range(start, start + len(words)), end])


class AlignedWords:
    """The words of one text, laid end to end, each with its span in that text."""

    def __init__(self, text: str, sentences: Sequence[Sentence]) -> None:
        self.text, self.sentences = text, sentences
        self.spans = [(s.start + a, s.start + b) for s in sentences for a, b in word_spans(s)]
        self.bounds = list(accumulate((len(s.forms) for s in sentences), initial=0))
        self._starts = [start for start, _ in self.spans]
        self._ends = [end for _, end in self.spans]

    def touching(self, start: int, end: int) -> range:
        """Find the words that overlap a span."""
        if start >= end:
            return range(0)
        return range(bisect_right(self._ends, start), bisect_left(self._starts, end))

    def tokens(self) -> dict[Span, range]:
        """Give each token's words, by the token's span."""
        return {
            (s.start + start, s.start + end): range(first + own.start, first + own.stop)
            for s, first in zip(self.sentences, self.bounds, strict=False)
            for start, end, own in s.tokens()
        }

    def labels(self, layer: str) -> list[str | None]:
        """Give each word's label in a layer, or None."""
        return [label for sentence in self.sentences for label in sentence.labels(layer)]

    def with_only(self, layer: str, given: Sequence[str | None]) -> list[Sentence]:
        """Give the sentences with these labels, one for each word, and with no others."""
        return [
            sentence.unlabelled().with_labels(layer, given[first:end])
            for sentence, (first, end) in zip(self.sentences, pairwise(self.bounds), strict=True)
        ]

    def regions(self, tags: Sequence[str | None], tagset: TagParts) -> Iterator[Region]:
        """Give a region for each tagged word, or for each entity."""
        if not tagset.has_spans:
            for word, tag in enumerate(tags):
                if tag:
                    yield Region(*self.spans[word], tag, range(word, word + 1))
            return
        for offset, stop in pairwise(self.bounds):
            for first, end, kind in entities.spans(tags[offset:stop]):
                words = range(offset + first, offset + end)
                yield Region(self._starts[words[0]], self._ends[words[-1]], f"B-{kind}", words)

    def place(
        self, marks: Iterable[Mark], tagset: TagParts, where: str, *, complete: bool = False
    ) -> Placed:
        """Turn marks into labels. If they are `complete`, unmarked words lie outside any entity."""
        reader = _MarkReader(self, tagset, where)
        if tagset.has_spans:
            reader.add_entities(marks, complete=complete)
        else:
            reader.add_words(marks)
        sentences = self.with_only(tagset.layer, reader.tags)
        return Placed(
            sentences, sorted(reader.unplaced, key=lambda span: span.start), reader.widened
        )

    def unplaced(self, where: str, start: int, end: int, reason: str) -> Unplaced:
        quoted = self.text[max(start, 0) : max(min(end, start + QUOTED_CHARACTERS), 0)]
        return Unplaced(where, start, end, quoted, reason)


class _MarkReader:
    """Gives words the tags of marks, and reports the marks that fit no word or no tag."""

    def __init__(self, words: AlignedWords, tagset: TagParts, where: str) -> None:
        self._words, self._tagset, self._where = words, tagset, where
        self.tags: list[str | None] = [None] * len(words.spans)
        self.unplaced: list[Unplaced] = []
        self.widened = 0

    def add_words(self, marks: Iterable[Mark]) -> None:
        disputed = set()
        for mark in marks:
            found = self._covered(mark)
            is_shared = found and self._words.spans[found[0]] == self._words.spans[found[-1]]
            if is_shared and mark.place is not None and mark.place < len(found):
                found = found[mark.place : mark.place + 1]
            if len(found) > 1:
                self._report(mark, f"It covers several words, {self._listed(found)}. Label each.")
            elif found and (tag := self._tag_of(mark)):
                earlier = self.tags[found[0]]
                if earlier and not labels.agree(earlier, tag):
                    self._report(mark, f"The word is labelled both {earlier} and {tag}. Keep one.")
                    disputed.add(found[0])
                else:
                    self.tags[found[0]] = labels.overlay(earlier, tag)
        for word in disputed:
            self.tags[word] = None

    def add_entities(self, marks: Iterable[Mark], *, complete: bool) -> None:
        ordered = sorted(set(marks), key=lambda mark: (mark.start, -mark.end, str(mark.label)))
        fitting = [(found, mark) for mark in ordered if (found := self._entity_words(mark))]
        fitting.sort(key=lambda pair: (pair[0].start, -pair[0].stop))
        taken = 0
        for found, pairs in groupby(fitting, key=lambda pair: pair[0]):
            mark, *rivals = {mark.label: mark for _, mark in pairs}.values()
            if found.start < taken:
                self._report(mark, "It overlaps another entity, and a word has only one tag.")
            elif rivals:
                self._report(mark, "The same words are marked as entities of two types. Keep one.")
            else:
                kind, taken = mark.label.head, found.stop
                self.tags[found.start : taken] = [f"B-{kind}"] + [f"I-{kind}"] * (len(found) - 1)
        if complete:
            self._fill_outside(ordered)

    def _fill_outside(self, ordered: Sequence[Mark]) -> None:
        """Words under a span that was refused are unknown; only those under none are outside."""
        size, position = len(self.tags), 0
        touched = [self._words.touching(mark.start, mark.end) for mark in ordered]
        for found in [*filter(None, touched), range(size, size)]:
            gap = max(found.start - position, 0)
            self.tags[position : position + gap] = [entities.OUTSIDE] * gap
            position = max(position, found.stop)

    def _entity_words(self, mark: Mark) -> range | None:
        start, end = widen(self._words.text, mark.start, mark.end, self._words.spans)
        whole = mark._replace(start=start, end=end) if mark.start < mark.end else mark
        if not ((found := self._covered(whole)) and self._tag_of(mark)):
            return None
        self.widened += whole != mark
        return found

    def _covered(self, mark: Mark) -> range:
        """Find the words that a mark covers exactly, apart from spaces at its ends."""
        spans, found = self._words.spans, self._words.touching(mark.start, mark.end)
        if mark.start < 0 or mark.end > len(self._words.text):
            self._report(mark, f"It lies outside the text's {len(self._words.text):,} characters.")
        elif not found:
            self._report(mark, "It covers no word.")
        elif spans[found[0]][0] < mark.start or spans[found[-1]][1] > mark.end:
            self._report(mark, f"It begins or ends inside a word: {self._listed(found)}.")
        elif self._leaves_sentence(mark, found):
            self._report(mark, "It runs across the end of a sentence.")
        else:
            return found
        return range(0)

    def _leaves_sentence(self, mark: Mark, found: range) -> bool:
        words = self._words
        sentence = words.sentences[bisect_right(words.bounds, found[0]) - 1]
        beyond = (mark.start, sentence.start), (sentence.start + len(sentence.text), mark.end)
        return any(cleaning.surface(words.text[start:end]).strip() for start, end in beyond)

    def _tag_of(self, mark: Mark) -> str | None:
        if mark.label.head == "":
            self._report(mark, "It has no label.")
            return None
        tag, reason = self._tagset.restrict(mark.label)
        if reason:
            self._report(mark, reason)
        return tag

    def _listed(self, found: range) -> str:
        spans = (self._words.spans[word] for word in found[:QUOTED_WORDS])
        listed = ", ".join(f"{self._words.text[a:b]!r:.40} at {a}..{b}" for a, b in spans)
        return f"{listed}, …" if len(found) > QUOTED_WORDS else listed

    def _report(self, mark: Mark, reason: str) -> None:
        self.unplaced.append(self._words.unplaced(self._where, mark.start, mark.end, reason))
