"""Sentences and documents, as every reader, engine and store sees them."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

from msgspec import Struct, structs

Span = tuple[int, int]


class Token(NamedTuple):
    """A stretch of text and the words in it: one, or several for a multiword token."""

    start: int
    end: int
    words: range


class Sentence(Struct, frozen=True, omit_defaults=True, gc=False):
    """Words, their labels and where they stand in the text. Stored data holds these fields.

    `spans` are code points in `text`, end exclusive. The words of a multiword token share its
    span; any other word is `text[start:end]`. A tag is None while its word is unlabelled, and
    may be partial (see `geiton.labels`).
    """

    forms: tuple[str, ...]
    tags: tuple[str | None, ...]
    text: str
    spans: tuple[Span, ...]
    start: int = 0
    """Where `text` begins in the raw text that it was cut from."""
    sent_id: str | None = None
    comments: tuple[str, ...] = ()
    """The source's comment lines, verbatim and in order, `# sent_id` and `# text` among them."""
    rows: tuple[str, ...] = ()
    """The source's CoNLL-U token lines, verbatim, so that writing keeps lemmas and syntax."""
    space_after: bool = True
    """False where the next sentence followed with no space between."""
    lemmas: tuple[str | None, ...] = ()
    """A lemma or None for each word, or empty when no word has one. See `word_lemmas`."""

    @classmethod
    def of(
        cls,
        forms: Iterable[str],
        tags: Iterable[str | None] | None = None,
        lemmas: Iterable[str | None] | None = None,
    ) -> Self:
        """Make a sentence whose text is its words joined by single spaces."""
        words = tuple(forms)
        spans, position = [], 0
        for form in words:
            spans.append((position, position + len(form)))
            position += len(form) + 1
        labels = (None,) * len(words) if tags is None else tuple(tags)
        return cls(words, labels, " ".join(words), tuple(spans)).with_lemmas(lemmas or ())

    @property
    def key(self) -> str:
        return sentence_key(self.forms)

    @property
    def labelled(self) -> int:
        """The number of words that have a label, whole or partial."""
        return len(self.tags) - self.tags.count(None)

    def with_tags(self, tags: Iterable[str | None]) -> Self:
        return structs.replace(self, tags=tuple(tags))

    @property
    def word_lemmas(self) -> tuple[str | None, ...]:
        """A lemma or None for each word, even when the sentence has no lemmas."""
        return self.lemmas or (None,) * len(self.forms)

    def with_lemmas(self, lemmas: Iterable[str | None]) -> Self:
        given = tuple(lemmas)
        return structs.replace(self, lemmas=given if any(given) else ())

    def unlabelled(self) -> Self:
        """Drop the labels, and the source's rows, which repeat them."""
        return structs.replace(self, tags=(None,) * len(self.forms), lemmas=(), rows=())

    def tokens(self) -> Iterator[Token]:
        first = 0
        for (start, end), group in groupby(self.spans):
            last = first + len(list(group))
            yield Token(start, end, range(first, last))
            first = last


class Document(Struct, frozen=True, omit_defaults=True):
    """Sentences in order, as a file, a `# newdoc` line or a record of a table groups them."""

    id: str
    sentences: tuple[Sentence, ...]
    metadata: dict[str, Any] = {}
    """What came with the text: a record's other fields, or a document's attributes."""
    file: str | None = None
    """The name of the file that it came from."""


def wording(forms: Sequence[str]) -> str:
    """Spell out a sequence of words, whatever its Unicode form. Equal means equally many words."""
    return unicodedata.normalize("NFC", "\t".join([*forms, str(len(forms))]))


def sentence_key(forms: Sequence[str]) -> str:
    """Give a short name for a sentence's wording."""
    spelled = wording(forms).encode(errors="surrogatepass")
    return hashlib.blake2b(spelled, digest_size=10).hexdigest()
