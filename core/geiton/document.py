"""Sentences and documents, as every reader, engine and store sees them."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, compress, count, groupby, pairwise
from operator import add, eq
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct

Span = tuple[int, int]
Labels = tuple[str | None, ...]
"""One layer of one sentence: a label for each word, or None where the word has none."""
Role = Literal["train", "dev", "test"]

MORPHOLOGY, UPOS, XPOS = "morphology", "upos", "xpos"
ENTITIES, LEMMAS, SYNTAX = "entities", "lemmas", "syntax"
UNNAMED = "tags"
"""The layer of tags that were given without a name. A model takes them as its main layer."""
_IGNORED = re.compile(r"[\s!-/:-@\[-`{-~\xa1-\xbf\u0300-\u036f\u2000-\u206f\u3001-\u3003]+")
"""Spaces, common punctuation and accents. Indic vowel signs spell words, and stay."""


class Token(NamedTuple):
    """A stretch of text and the words in it: one, or several for a multiword token."""

    start: int
    end: int
    words: range


class Extras(Struct, frozen=True, omit_defaults=True):
    """What a CoNLL-U file says of a sentence outside its layers. It is written back unchanged."""

    columns: dict[str, tuple[str, ...]] = {}
    """Each word's cell in the columns that no layer accounts for, such as DEPS and MISC."""
    nodes: tuple[tuple[str, ...], ...] = ()
    """The ten cells of each multiword token and each empty node."""
    respelled: dict[str, Labels] = {}
    """The labels as they were read, of each layer that the file spells in another way than we
    would. The file's cells stay in `columns`, and are written until the labels change."""


@dataclass(frozen=True, slots=True, init=False)
class Sentence:
    """Words, where they stand in the text, and their labels in any number of layers.

    `spans` are code points in `text`, end exclusive. The words of a multiword token share its
    span; any other word is `text[start:end]`.

        sentence = Sentence.of(["Η", "Άννα"], ["DET", "PROPN"], entities=["O", "B-PER"])
        sentence.labels("entities")  # ('O', 'B-PER')
    """

    forms: tuple[str, ...]
    text: str
    spans: tuple[Span, ...]
    layers: dict[str, Labels] = field(default_factory=dict, hash=False)
    """The labels of each layer that has any. Change them with `with_labels`."""
    main: str = UNNAMED
    """The layer that `tags` shows."""
    start: int = 0
    """Where `text` begins in the raw text that it was cut from."""
    sent_id: str | None = None
    comments: tuple[str, ...] = ()
    """The source's comment lines, verbatim and in order, `# sent_id` and `# text` among them."""
    space_after: bool = True
    """False where the next sentence followed with no space between."""
    opens_paragraph: bool = False
    """Whether a paragraph starts with it."""
    role: Role | None = None
    """`dev` or `test`, where the export that it was read from says so."""
    extras: Extras | None = field(default=None, hash=False)
    """The rest of its CoNLL-U lines, if it was read from any."""
    suggestions: dict[str, Labels] = field(default_factory=dict, hash=False)
    """What a machine says of its words, by layer. Nothing takes these for labels."""

    def __init__(
        self,
        forms: tuple[str, ...],
        tags: Iterable[str | None] = (),
        text: str = "",
        spans: tuple[Span, ...] = (),
        start: int = 0,
        sent_id: str | None = None,
        comments: tuple[str, ...] = (),
        *,
        lemmas: Iterable[str | None] = (),
        layers: Mapping[str, Iterable[str | None]] | None = None,
        main: str = UNNAMED,
        space_after: bool = True,
        opens_paragraph: bool = False,
        role: Role | None = None,
        extras: Extras | None = None,
        suggestions: Mapping[str, Labels] | None = None,
    ) -> None:
        given = {name: tuple(labels) for name, labels in layers.items()} if layers else {}
        if tags := tuple(tags):
            given[main] = tags
        if lemmas := tuple(lemmas):
            given[LEMMAS] = lemmas
        if given:
            given = {name: own for name, own in given.items() if own.count(None) < len(own)}
        assign = object.__setattr__
        assign(self, "forms", forms)
        assign(self, "text", text)
        assign(self, "spans", spans)
        assign(self, "layers", given)
        assign(self, "main", main)
        assign(self, "start", start)
        assign(self, "sent_id", sent_id)
        assign(self, "comments", comments)
        assign(self, "space_after", space_after)
        assign(self, "opens_paragraph", opens_paragraph)
        assign(self, "role", role)
        assign(self, "extras", extras)
        assign(self, "suggestions", dict(suggestions) if suggestions else {})

    @classmethod
    def of(
        cls,
        forms: Iterable[str],
        tags: Iterable[str | None] | None = None,
        lemmas: Iterable[str | None] | None = None,
        **layers: Iterable[str | None],
    ) -> Self:
        """Make a sentence whose text is its words joined by single spaces.

        `tags` are for the main layer of whichever model gets them. Name any other layer as a
        keyword. Each has one label for each word, or None.
        """
        words = tuple(forms)
        letters = list(accumulate(map(len, words), initial=0))
        # Before the nth word there are n spaces.
        spans = zip(map(add, letters, count()), map(add, letters[1:], count()), strict=False)
        tags, lemmas = () if tags is None else tags, () if lemmas is None else lemmas
        return cls(words, tags, " ".join(words), tuple(spans), lemmas=lemmas, layers=layers)

    def labels(self, layer: str) -> Labels:
        """Give each word's label in a layer, or None. A tag may be partial."""
        return self.layers.get(layer) or (None,) * len(self.forms)

    def with_labels(self, layer: str, labels: Iterable[str | None]) -> Self:
        """Give a copy in which one layer has these labels."""
        return replace(self, layers={**self.layers, layer: tuple(labels)})

    def view(self, layer: str) -> Self:
        """Give the same sentence with another main layer, so that `tags` shows that one."""
        return self if layer == self.main else replace(self, main=layer)

    def named(self, layer: str) -> Self:
        """Put tags that were given without a layer's name into this layer."""
        if self.main != UNNAMED:
            return self
        layers = {layer if name == UNNAMED else name: own for name, own in self.layers.items()}
        return replace(self, layers=layers, main=layer)

    @property
    def tags(self) -> Labels:
        """The labels of the main layer."""
        return self.labels(self.main)

    def with_tags(self, tags: Iterable[str | None]) -> Self:
        """Give a copy in which the main layer has these labels."""
        return self.with_labels(self.main, tags)

    @property
    def lemmas(self) -> Labels:
        """A lemma or None for each word, or empty when no word has one."""
        return self.layers.get(LEMMAS, ())

    @property
    def word_lemmas(self) -> Labels:
        """A lemma or None for each word, even when no word has one."""
        return self.labels(LEMMAS)

    def with_lemmas(self, lemmas: Iterable[str | None]) -> Self:
        """Give a copy that has these lemmas."""
        return self.with_labels(LEMMAS, lemmas)

    def unlabelled(self) -> Self:
        """Drop the labels and suggestions of every layer, and the `extras`."""
        return replace(self, layers={}, extras=None, suggestions={})

    def bare(self) -> Self:
        """Keep only what a tagger learns from: drop the comments, `extras` and suggestions."""
        return replace(self, comments=(), extras=None, suggestions={})

    def count(self, layer: str) -> int:
        """Count the words that have a label in a layer, whole or partial."""
        labels = self.layers.get(layer, ())
        return len(labels) - labels.count(None)

    @property
    def labelled(self) -> int:
        """The number of words that have a label in the main layer."""
        return self.count(self.main)

    @property
    def key(self) -> str:
        return sentence_key(self.forms)

    def tokens(self) -> Iterator[Token]:
        first = 0
        for (start, end), group in groupby(self.spans):
            last = first + len(list(group))
            yield Token(start, end, range(first, last))
            first = last

    def entity_edges(self) -> tuple[Span, ...]:
        """Give the words' `spans`, with a token parted at a mark between its words, as `York's`.

        A name ends there for any reader, and for other tools. `στην` stays whole.
        """
        spans = list(self.spans)
        for start, end, words in self.multiword_tokens():
            forms = self.forms[words.start : words.stop]
            is_run_together = any((a[-1:] + b[:1]).isalnum() for a, b in pairwise(forms))
            if "".join(forms) == self.text[start:end] and not is_run_together:
                edges = accumulate(map(len, forms), initial=start)
                spans[words.start : words.stop] = pairwise(edges)
        return tuple(spans)

    def multiword_tokens(self) -> list[Token]:
        """Give the tokens that have several words, without a loop over the others."""
        spans, found = self.spans, list[Token]()
        for word in compress(count(), map(eq, spans, spans[1:])):
            first = found.pop().words.start if found and found[-1].words[-1] == word else word
            found.append(Token(*spans[word], range(first, word + 2)))
        return found


class Dispute(Struct, frozen=True):
    """The words of a sentence to which a file's annotators gave different labels."""

    start: int
    """The sentence's `start`."""
    layer: str
    words: tuple[int, ...]
    readings: tuple[Labels, ...]
    """Each annotator's labels for the whole sentence."""


class Document(Struct, frozen=True, omit_defaults=True):
    """Sentences in order, as a file, a `# newdoc` line or a record of a table groups them.

    It holds `sentences`, or else raw `text` that is still to be cut. A long document comes in
    parts of bounded size, one after another, which share its id.
    """

    id: Any
    """As it was given: text, or a record's number. None for a text that came without one."""
    sentences: tuple[Sentence, ...] = ()
    metadata: dict[str, Any] = {}
    """What came with the text: a record's other fields, or a document's attributes."""
    file: str | None = None
    """The name of the file that it came from."""
    text: str | None = None
    line: int | None = None
    """The line of its record, where a file has a record for each document."""
    is_declared: bool = True
    """False for a file that is one document as a whole, and does not say so."""
    has_own_id: bool = True
    """False where the id was made from the file's name."""
    offset: int = 0
    """Where this part's `text` begins in the whole document's."""
    surrogates: int = 0
    """How many characters of the earlier parts take two units in UTF-16."""
    is_first_part: bool = True
    is_last_part: bool = True
    opens_paragraph: bool = True
    presegmented: bool = False
    """Whether each line of `text` is one sentence."""
    is_decoded: bool = False
    """Whether `text` was taken out of HTML, so that `<b>` or `&amp;` in it is the author's own."""
    disputes: tuple[Dispute, ...] = ()
    """Where its annotators differ. Those words are unlabelled."""


def sentence_id_stem(document_id: object) -> str:
    """Give what a document's sentence ids begin with. CoNLL-U allows no space, and reserves `/`."""
    return "-".join(str(document_id).replace("/", " ").split())


def spelled_out(forms: Sequence[str]) -> str:
    """Spell out a sequence of words, whatever its Unicode form. Equal means equally many words."""
    return unicodedata.normalize("NFC", "\t".join([*forms, str(len(forms))]))


def sentence_key(forms: Sequence[str]) -> str:
    """Give the content hash of a sentence's words, which its duplicates share."""
    spelled = spelled_out(forms).encode(errors="surrogatepass")
    return hashlib.blake2b(spelled, digest_size=10).hexdigest()


def normalised_key(forms: Sequence[str]) -> str:
    """Hash a sentence's letters and digits, whatever their case, accents and cutting into words.

    Nothing with the key of a dev or test sentence is learned.

        normalised_key(["Στο", "σπίτι", "."]) == normalised_key(["σ", "το", "σπιτι"])  # True
    """
    spelled = unicodedata.normalize("NFKD", "".join(forms)).casefold()
    kept = _IGNORED.sub("", spelled) if any(map(str.isalnum, spelled)) else spelled
    return hashlib.blake2b(kept.encode(errors="surrogatepass"), digest_size=8).hexdigest()
