"""What the readers of labelled files share: lines, comments, labels and the sentence's text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from geiton import labels
from geiton.corpus import Sentence, Span
from geiton.errors import FormatError, InvalidInputError
from geiton.labels import entities
from geiton.runtime.limits import check_sentence

# Not str.splitlines, which also breaks at characters that a word or a comment may hold.
LINE_BREAK = re.compile(r"\r{0,2}\n|\r")
DECLARED_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
SENT_ID = re.compile(r"#\s*sent_id\s*=(.*)", re.DOTALL)
TEXT = re.compile(r"#\s*text\s*=(.*)", re.DOTALL)


@dataclass
class Draft:
    """A sentence as its lines are read."""

    comments: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    forms: list[str] = field(default_factory=list)
    tags: list[str | None] = field(default_factory=list)
    lemmas: list[str | None] = field(default_factory=list)
    tokens: list[tuple[str, int, bool]] = field(default_factory=list)
    """Each token's surface, number of words, and whether a space follows."""


def numbered_lines(text: str) -> Iterable[tuple[int, str]]:
    # Files that were joined end to end have a byte-order mark at each seam.
    return enumerate((line.removeprefix("\ufeff") for line in LINE_BREAK.split(text)), start=1)


def quoted(value: str) -> str:
    """Show a value in a message, however long it is."""
    return repr(value if len(value) <= 40 else value[:40] + "…")


def check_tags(drafts: Sequence[Draft], name: str) -> None:
    """Give every tag its one spelling, or refuse the file at the first bad one."""
    spelled: dict[str | None, str | None] = {None: None}
    for draft in drafts:
        for line, tag in zip(draft.lines, draft.tags, strict=True):
            if tag is not None and tag not in spelled:
                try:
                    spelled[tag] = labels.canonical(tag)
                except InvalidInputError as error:
                    raise FormatError(name, line, str(error)) from error
        draft.tags = [spelled[tag] for tag in draft.tags]


def tag_set(drafts: Sequence[Draft]) -> set[str]:
    return {tag for draft in drafts for tag in draft.tags if tag is not None}


def convert_entities(drafts: Sequence[Draft], name: str) -> None:
    """Rewrite entity tags of any common scheme as IOB2."""
    tags = tag_set(drafts)
    strangers = {tag for tag in tags if not entities.is_entity_scheme([tag])}
    are_bare_labels = strangers and strangers == tags - {entities.OUTSIDE} != tags
    for draft in drafts:
        for line, tag in zip(draft.lines, draft.tags, strict=True):
            if tag is not None and tag in strangers and not are_bare_labels:
                cause = (
                    f"{quoted(tag)} is not an entity tag like O, B-LOC or I-LOC. Correct it, or "
                    "choose another task or column."
                )
                raise FormatError(name, line, cause)
        draft.tags = entities.to_iob2(draft.tags)


def finish(drafts: Iterable[Draft], name: str) -> list[Sentence]:
    """Make the sentences, placed as if their texts were joined by single spaces."""
    sentences, start = [], 0
    for draft in drafts:
        try:
            check_sentence(draft.forms)
        except InvalidInputError as error:
            cause = f"{error} (An empty line ends a sentence.)"
            raise FormatError(name, draft.lines[0], cause) from error
        text = _comment(draft, TEXT) or ""
        spans = _find_tokens(draft, text)
        if spans is None:
            text, spans = _spell_out(draft)
        sentence = Sentence(
            forms=tuple(draft.forms),
            tags=tuple(draft.tags),
            text=text,
            spans=tuple(spans),
            start=start,
            sent_id=_comment(draft, SENT_ID),
            comments=tuple(draft.comments),
            rows=tuple(draft.rows),
            space_after=draft.tokens[-1][2],
            lemmas=tuple(draft.lemmas) if any(draft.lemmas) else (),
        )
        sentences.append(sentence)
        start += len(text) + 1
    return sentences


def _comment(draft: Draft, pattern: re.Pattern[str]) -> str | None:
    values = (found[1].strip() for line in draft.comments if (found := pattern.match(line)))
    return next(values, None) or None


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
