"""What the readers of files with ready-cut words share: from their lines to passages."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import structs

from geiton.corpus import Sentence, Span
from geiton.errors import FormatError, InvalidInputError
from geiton.formats import comments, passages
from geiton.formats.passages import Passage, default_id
from geiton.runtime.limits import check_sentence


class Heading(NamedTuple):
    """The start of a document."""

    id: str | int | None
    metadata: dict[str, Any]


@dataclass(slots=True)
class Draft:
    """A sentence as its lines are read. One without words stands for an empty document."""

    comments: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    forms: list[str] = field(default_factory=list)
    tags: list[str | None] = field(default_factory=list)
    lemmas: list[str | None] = field(default_factory=list)
    tokens: list[tuple[str, int, bool]] = field(default_factory=list)
    """Each token's surface, number of words, and whether a space follows."""
    text: str | None = None
    sent_id: str | None = None
    heading: Heading | None = None
    """These three win over what the comments say."""
    start: int | None = None
    """Its offset in the document, where the file gives one."""

    def add(self, line: int, form: str, tag: str | None, lemma: str | None = None) -> None:
        """Add a word that is a token of its own."""
        self.lines.append(line)
        self.forms.append(form)
        self.tags.append(tag)
        self.lemmas.append(lemma)
        self.tokens.append((form, 1, True))


def finish(drafts: Iterable[Draft], file: str) -> Iterator[Passage]:
    """Make the sentences, placed as if their texts were joined by single spaces."""
    passage: Passage | None = None
    sentences: list[Sentence] = []
    documents = start = size = 0
    for draft in drafts:
        heading = draft.heading or _heading(draft)
        if passage and (heading or size > passages.PASSAGE_CHARACTERS):
            yield structs.replace(
                passage, sentences=tuple(sentences), closes_document=heading is not None
            )
            passage, sentences, size = structs.replace(passage, opens_document=False), [], 0
        if heading:
            documents += 1
            name = default_id(file, documents) if heading.id is None else heading.id
            passage = Passage(file, name, heading.metadata, is_named=True)
            start = 0 if draft.heading else start  # A record's offsets are its own.
        elif passage is None:
            documents, passage = 1, Passage(file, default_id(file))
        if draft.forms:
            sentences.append(_sentence(draft, start, file))
            start = sentences[-1].start + len(sentences[-1].text) + 1
            size += len(sentences[-1].text)
    if passage:
        yield structs.replace(passage, sentences=tuple(sentences))


def _heading(draft: Draft) -> Heading | None:
    if not any(map(comments.NEWDOC.match, draft.comments)):
        return None
    name = comments.value_of(draft.comments, comments.NEWDOC)
    return Heading(name, comments.metadata_of(draft.comments))


def _sentence(draft: Draft, start: int, name: str) -> Sentence:
    try:
        check_sentence(draft.forms)
    except InvalidInputError as error:
        cause = f"{error} (An empty line ends a sentence.)"
        raise FormatError(name, draft.lines[0], cause) from error
    text = draft.text or comments.value_of(draft.comments, comments.TEXT) or ""
    spans = _find_tokens(draft, text)
    if spans is None:
        text, spans = _spell_out(draft)
    return Sentence(
        forms=tuple(draft.forms),
        tags=tuple(draft.tags),
        text=text,
        spans=tuple(spans),
        start=start if draft.start is None else draft.start,
        sent_id=draft.sent_id or comments.value_of(draft.comments, comments.SENT_ID),
        comments=tuple(draft.comments),
        rows=tuple(draft.rows),
        space_after=draft.tokens[-1][2],
        lemmas=tuple(draft.lemmas) if any(draft.lemmas) else (),
    )


def _find_tokens(draft: Draft, text: str) -> list[Span] | None:
    """Place the words in the sentence's stated text; None if they do not spell it."""
    spans: list[Span] = []
    end = 0
    for surface, words, _ in draft.tokens:
        start = end
        while text[start : start + 1].isspace():
            start += 1
        if not text.startswith(surface, start):
            return None
        end = start + len(surface)
        spans += [(start, end)] * words
    return spans if end == len(text) else None


def _spell_out(draft: Draft) -> tuple[str, list[Span]]:
    parts: list[str] = []
    spans: list[Span] = []
    start = 0
    for surface, words, space_after in draft.tokens:
        spans += [(start, start + len(surface))] * words
        parts.append(surface + " " * space_after)
        start += len(parts[-1])
    return "".join(parts)[: spans[-1][1]], spans
