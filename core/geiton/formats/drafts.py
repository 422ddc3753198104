"""What all readers share: from a file's lines to checked sentences."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs

from geiton import entities, labels
from geiton.document import Sentence, Span
from geiton.errors import FormatError, InvalidInputError, LimitError
from geiton.formats.source import TextSource, quoted, unpacked_name
from geiton.labels import UPOS_TAGS, compose, parse
from geiton.limits import check_sentence
from geiton.settings import Settings, Task
from geiton.text.spelling import Speller
from geiton.text.tokenizer import Tokenizer

# The comment lines that mean something: ids, a sentence's text, documents and their metadata.


DECLARED_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
SENT_ID = re.compile(r"#\s*sent_id\s*=(.*)", re.DOTALL)
TEXT = re.compile(r"#\s*text\s*=(.*)", re.DOTALL)
NEWDOC = re.compile(r"#\s*newdoc(?:(?:[\s_]*id)?\s*=(.*)|\s*)$", re.DOTALL)
NEWPAR = re.compile(r"#\s*newpar\b")
METADATA = re.compile(r"#\s*meta::([^=]+)=(.*)", re.DOTALL)
ROLE = re.compile(r"# geiton_role = (dev|test)$")
LEMMAS = re.compile(r"# geiton_lemmas = (.*)", re.DOTALL)


def value_of(comments: Iterable[str], pattern: re.Pattern[str]) -> str | None:
    values = (found[1] or "" for line in comments if (found := pattern.match(line)))
    return next(values, "").strip() or None


def role_comment(role: str) -> str:
    return f"# geiton_role = {role}"


def metadata_of(comments: Iterable[str]) -> dict[str, Any]:
    found = filter(None, map(METADATA.match, comments))
    return {entry[1].strip(): _parsed(entry[2].strip()) for entry in found}


def heading_of(document_id: str, metadata: Mapping[str, Any]) -> Iterator[str]:
    """Give the lines that open a document. `# meta::` is the convention of the GUM corpus."""
    name = " ".join(document_id.split())
    yield f"# newdoc id = {name}" if name else "# newdoc"
    for key, value in metadata.items():
        yield f"# meta::{' '.join(key.replace('=', '_').split()) or '_'} = {_spelled(value)}"


def _spelled(value: Any) -> str:
    """Write plain text as it is, and all else, or text that would read back changed, as JSON."""
    is_plain = isinstance(value, str) and value.isprintable() and value == value.strip() != ""
    return value if is_plain and _parsed(value) == value else msgspec.json.encode(value).decode()


def _parsed(text: str) -> Any:
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    return value if msgspec.json.encode(value).decode() == text else text


# Passages: the pieces, of bounded size, in which every reader hands over a file's documents.


PASSAGE_CHARACTERS = 50_000
_SEAM_WINDOW = 500


class Passage(Struct, frozen=True, omit_defaults=True):
    """A document or a stretch of one: raw `text` that is still to be cut, or else `sentences`."""

    file: str
    id: str | int
    metadata: dict[str, Any] = {}
    text: str | None = None
    sentences: tuple[Sentence, ...] = ()
    offset: int = 0
    """Where `text` begins in the document's text."""
    line: int | None = None
    """The line of its record, where a file has a record for each document."""
    is_named: bool = False
    """Whether the file sets this document apart, rather than being one as a whole."""
    opens_document: bool = True
    closes_document: bool = True
    opens_paragraph: bool = True

    def split(self, tokenizer: Tokenizer) -> list[Sentence]:
        """Give the sentences, with offsets in the whole document."""
        if self.text is None:
            return list(self.sentences)
        try:
            sentences = tokenizer.split(self.text)
        except LimitError as error:
            raise FormatError(self.file, self.line, str(error)) from error
        if sentences and not self.opens_paragraph:
            sentences[0] = structs.replace(sentences[0], comments=())
        if sentences and not (self.closes_document or self.text[-1].isspace()):
            sentences[-1] = structs.replace(sentences[-1], space_after=False)
        if self.offset:
            return [structs.replace(s, start=s.start + self.offset) for s in sentences]
        return sentences


@dataclass(frozen=True)
class ReadContext:
    """What a format's reader is given."""

    source: TextSource
    settings: Settings
    tokenizer: Callable[[], Tokenizer]
    bad_record: Callable[[FormatError], None]
    """Raises the error, or notes it if the user chose to skip bad records."""
    labels: bool = True
    text_field: str | None = None
    id_field: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.source.name

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def default_id(file: str, number: int | None = None) -> str:
    """Name a document after its file, and after its place there if the file has many."""
    stem = "-".join(unpacked_name(file).stem.split()) or "document"
    return stem if number is None else f"{stem}-{number}"


def read_text(context: ReadContext) -> Iterator[Passage]:
    whole = Passage(context.name, default_id(context.name))
    return of_text(whole, context.source.pieces(), context.tokenizer)


def of_text(
    document: Passage, pieces: Iterable[str], tokenizer: Callable[[], Tokenizer]
) -> Iterator[Passage]:
    """Cut a document's text between sentences, so that each passage can be tokenised alone."""
    text, start = "", 0
    for piece in pieces:
        text, start = text[start:] + piece, 0
        size = PASSAGE_CHARACTERS
        while len(text) - start > size + size // 2:
            try:
                seam, opens_paragraph = _seam(text[start : start + size], tokenizer)
            except LimitError as error:
                raise FormatError(document.file, document.line, str(error)) from error
            if not seam:
                size *= 2  # The limits on words and sentences bound this.
                continue
            yield structs.replace(document, text=text[start : start + seam], closes_document=False)
            document = structs.replace(
                document,
                offset=document.offset + seam,
                opens_document=False,
                opens_paragraph=opens_paragraph,
            )
            start, size = start + seam, PASSAGE_CHARACTERS
    yield structs.replace(document, text=text[start:])


def _seam(text: str, tokenizer: Callable[[], Tokenizer]) -> tuple[int, bool]:
    """Find a late place where a sentence starts, and tell whether a paragraph does; 0 if none."""
    for empty_line in ("\n\n", "\n\r\n"):
        if (found := text.rfind(empty_line, len(text) // 2)) >= 0:
            return found + len(empty_line), True
    if text.isspace():
        return len(text), True
    window = _SEAM_WINDOW
    while True:
        window, start = 4 * window, max(len(text) - window, 0)
        # The first and the last sentence of a window are fragments, and may mislead.
        sentences = tokenizer().split(text[start:])
        pairs = list(pairwise(sentences))[start > 0 :]
        inner = pairs[:-1] or (pairs if start == 0 else [])
        stopped = [after for before, after in inner if before.text[-1] in ".!?;。"]
        if later := stopped or [after for _, after in inner if window > len(text)]:
            return start + later[-1].start, bool(later[-1].comments)
        if start == 0:
            return 0, True


# What the readers of files with ready-cut words share: from their lines to passages.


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
        if passage and (heading or size > PASSAGE_CHARACTERS):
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
    if not any(map(NEWDOC.match, draft.comments)):
        return None
    name = value_of(draft.comments, NEWDOC)
    return Heading(name, metadata_of(draft.comments))


def _sentence(draft: Draft, start: int, name: str) -> Sentence:
    try:
        check_sentence(draft.forms)
    except InvalidInputError as error:
        cause = f"{error} (An empty line ends a sentence.)"
        raise FormatError(name, draft.lines[0], cause) from error
    text = draft.text or value_of(draft.comments, TEXT) or ""
    spans = _find_tokens(draft, text)
    if spans is None:
        text, spans = _spell_out(draft)
    return Sentence(
        forms=tuple(draft.forms),
        tags=tuple(draft.tags),
        text=text,
        spans=tuple(spans),
        start=start if draft.start is None else draft.start,
        sent_id=draft.sent_id or value_of(draft.comments, SENT_ID),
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


# A file's tags as a whole: which scheme they follow, and their one spelling in it.


def settle_tags(drafts: Sequence[Draft], settings: Settings, name: str) -> None:
    """Check the tags of a file that does not say what they are, and respell them."""
    check_tags(drafts, name)
    tags = tag_set(drafts)
    if settings.task == "entities" or _are_evidently_entities(drafts, tags, settings):
        convert_entities(drafts, name)
    elif settings.task != "xpos" and are_upos(tags):
        _respell(drafts, {tag: _as_upos(tag, settings.task != "upos") for tag in tags})


def tag_set(drafts: Iterable[Draft]) -> set[str]:
    return {tag for draft in drafts for tag in draft.tags if tag is not None}


def are_upos(tags: set[str]) -> bool:
    heads = {head.upper() for tag in tags if (head := parse(tag[:1000]).head)}
    return bool(heads) and heads.issubset(UPOS_TAGS)


def are_entities(tags: set[str]) -> bool:
    """Tell whether tags are of an entity scheme, however it is spelled."""
    if entities.is_entity_scheme(tags):
        return any(tag[0] in "OoBbIi" for tag in tags)
    spelled = set((entities.respelling(tags) or {}).values())
    places = {tag[0].upper() for tag in spelled}
    if f"B-{entities.UNNAMED}" in spelled:  # Single letters can be many things: B, M, E, S.
        return places <= set("BIO") or "O" in places
    return "O" in places or (places == set("BI") and any(tag[1:2] == "_" for tag in tags))


def are_mostly_entities(tags: set[str]) -> bool:
    """Tell entity tags with a few stray values, which are faults, from tags of another kind."""
    right = {tag for tag in tags if entities.is_iob([tag])}
    return entities.OUTSIDE in right and len(right) > 1 and len(right) >= 2 * len(tags - right)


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


def convert_entities(drafts: Sequence[Draft], name: str) -> None:
    """Rewrite entity tags of any common scheme as IOB2."""
    if spelling := entities.respelling(tag_set(drafts)):
        _respell(drafts, spelling)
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


def evident_task(settings: Settings, sentences: Sequence[Sentence]) -> Task:
    """Name the task of a file whose tags would not be valid in CoNLL-U's UPOS column."""
    tags = {tag for sentence in sentences for tag in sentence.tags if tag is not None}
    return task_of(settings, tags, from_conllu=any(map(stands_in_conllu, sentences)))


def task_of(settings: Settings, tags: set[str], *, from_conllu: bool) -> Task:
    if settings.task != "morphology" or not tags or from_conllu:
        return settings.task
    heads = {parse(tag).head or "X" for tag in tags}
    if 2 * len(heads.intersection(UPOS_TAGS)) > len(heads):
        return settings.task
    return "entities" if entities.is_iob(tags) else "xpos"


def stands_in_conllu(sentence: Sentence) -> bool:
    """Tell whether a sentence's first tag is what its CoNLL-U rows have as a part of speech."""
    tag = next(filter(None, sentence.tags), None)
    if tag is None:
        return False
    head = parse(tag).head or labels.NOTHING
    return any(row.split("\t")[3] == head for row in sentence.rows)


def _are_evidently_entities(drafts: Sequence[Draft], tags: set[str], settings: Settings) -> bool:
    if settings.task == "xpos":
        return entities.is_entity_scheme(tags) and are_entities(tags)
    if are_entities(tags) or are_mostly_entities(tags):
        return True
    # Bare labels, as Stanford's tools write them: PERSON PERSON O O.
    outside = sum(draft.tags.count(entities.OUTSIDE) for draft in drafts)
    inside = tags - {entities.OUTSIDE}
    words = sum(len(draft.tags) for draft in drafts)
    return 3 * outside > words and not any(are_upos({tag}) for tag in inside)


def _as_upos(tag: str, keep_features: bool) -> str | None:
    label = parse(tag)
    head = label.head and label.head.upper()
    return compose(head, dict(label.features), open=label.open) if keep_features else head


def _respell(drafts: Sequence[Draft], spelled: dict[str, str] | dict[str, str | None]) -> None:
    for draft in drafts:
        draft.tags = [tag and spelled[tag] for tag in draft.tags]


# Refuses a reading that makes no sense, whatever the format, and names the likely cause.


_COUNTER = re.compile(r"\D{0,10}(?:\d{1,9}[-._:])?(\d{1,9})[.)]?")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_SAMPLE_WORDS = 20_000
_SPELLER = Speller()
_AS_TEXTS = "If each row holds a text, choose the format csv and name its column with text_field."
_CHOOSE = "If another column has the tags, name it with the setting 'column'."


def check_plausible(drafts: Sequence[Draft], settings: Settings, name: str) -> None:
    words = [word for draft in drafts[:_SAMPLE_WORDS] for word in _words(draft)][:_SAMPLE_WORDS]
    labelled = [(form, tag) for form, tag in words if tag is not None]
    cause = _fault_of_words([form for form, _ in words])
    if not cause and labelled and settings.column is None:
        cause = _fault_of_tags(labelled)
    if cause:
        raise FormatError(name, None, cause)


def resembles(form: str, lemma: str) -> bool:
    """Tell whether a value could be a word's lemma, by their first letters."""
    one, other = (_SPELLER.bare(word[:20]) for word in (form, lemma))
    return one == other or (not lemma.isupper() and len(one) > 2 and one[:3] == other[:3])


def _words(draft: Draft) -> Iterator[tuple[str, str | None]]:
    return zip(draft.forms, draft.tags, strict=True)


def _fault_of_words(forms: Sequence[str]) -> str | None:
    counts = [int(found[1]) if (found := _COUNTER.fullmatch(form)) else None for form in forms]
    steps = sum(None not in (a, b) and b == (a or 0) + 1 for a, b in pairwise(counts))
    if steps >= 2 and 3 * steps > len(forms) > 10 * counts.count(None):
        return (
            f"The words would be {', '.join(map(quoted, forms[:3]))}, which count up, so they are "
            "probably row numbers or ids. Give the file a header that names its columns, such as "
            "id, word and tag."
        )
    if 2 * sum(form.count(" ") >= 2 for form in forms) > len(forms):
        longest = max(forms[:10], key=len)
        return f"The words would be whole sentences, such as {quoted(longest)}. {_AS_TEXTS}"
    return None


def _fault_of_tags(labelled: Sequence[tuple[str, str]]) -> str | None:
    forms, tags = {form for form, _ in labelled}, {tag for _, tag in labelled}
    if are_upos(tags) or are_entities(tags):
        return None
    example = f"{quoted(labelled[0][1])} for {quoted(labelled[0][0])}"
    spaces = 1 if len(tags) == len(labelled) > 1 else 2
    phrases = sum(tag.count(" ") >= spaces and not tag.isupper() for _, tag in labelled)
    if 2 * phrases > len(labelled):
        return f"The tags would be whole sentences, such as {example}. {_AS_TEXTS}"
    if len(forms) >= 3 and 2 * sum(resembles(*pair) for pair in set(labelled)) > len(forms):
        return f"The tags would be lemmas or spellings of the words, such as {example}. {_CHOOSE}"
    are_many = len(tags) > 0.8 * len(forms)
    if all(map(_NUMBER.fullmatch, tags)) and (len(tags) > 100 or (are_many and len(tags) >= 8)):
        return f"The tags would be counts, scores or offsets, such as {example}. {_CHOOSE}"
    are_words = 2 * sum(tag[3:].islower() and tag.isalpha() for tag in tags) > len(tags)
    fewest = 8 if are_words else 20 if len(tags) >= len(forms) else 60
    if are_many and len(tags) >= fewest:
        return (
            f"There would be {len(tags):,} different tags for {len(forms):,} different words, such "
            f"as {example}. They are probably lemmas, translations or ids, or the columns are the "
            f"other way round. {_CHOOSE}"
        )
    return None
