"""What all readers share: from a file's lines to documents of checked sentences.

A reader of raw text hands it to `of_text`. A reader of words collects a `Draft` for each sentence,
lets `assign_layers` decide what the file's tags are, and returns what `finish` makes of them.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, filterfalse, pairwise, repeat, zip_longest
from typing import Any, Literal, Self, TypeVar, cast

import msgspec
from msgspec import structs

from geiton import entities, labels
from geiton.document import (
    ENTITIES,
    LEMMAS,
    MORPHOLOGY,
    UNNAMED,
    UPOS,
    XPOS,
    Document,
    Extras,
    Labels,
    Role,
    Sentence,
    Span,
)
from geiton.errors import (
    FormatError,
    InvalidInputError,
    LimitError,
    appended,
    hinted,
    option,
    quoted,
)
from geiton.formats.source import TextSource, unpacked_name
from geiton.labels import UPOS_TAGS, are_upos, compose, parse
from geiton.layers import kind_of
from geiton.limits import MAX_HELD_WORDS, MAX_SENTENCE_WORDS, check_sentence
from geiton.settings import BUILT_IN_LAYERS, Layer, Settings
from geiton.text.tokenizer import Tokenizer, cleaning

DECLARED_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)", re.IGNORECASE)
SENT_ID = re.compile(r"#\s*sent_id\s*=(.*)", re.DOTALL)
TEXT = re.compile(r"#\s*text\s*=(.*)", re.DOTALL)
NEWDOC = re.compile(r"#\s*newdoc(?:(?:[\s_]*id)?\s*=(.*)|\s*)$", re.DOTALL)
NEWPAR = re.compile(r"#\s*newpar\b")
METADATA = re.compile(r"#\s*meta::([^=]+)=(.*)", re.DOTALL)
ROLE = re.compile(r"# geiton_role = (dev|test)$")
STATED_LAYER = re.compile(r"# geiton_(\w+) = (\[.*)", re.DOTALL)
"""An export of two columns keeps each other layer in such a comment."""
GENERATOR = "geiton tagger"
GENERATOR_LINE = f"# generator = {GENERATOR}"
"""Each document of the tagger's output has this comment, or in JSON such a field."""
GENERATED = re.compile(r"#\s*generator\s*=\s*geiton\b", re.IGNORECASE)
TAGGED_FIELDS = frozenset(["form", "tag", "confidence", "uncertainty", "known"])
"""Only our tagger gives words these, so they mark a data frame or a piece of a reply."""

ReadAs = Literal["labels", "suggestions"]

PART_CHARACTERS = 80_000
"""About how much text a reader hands over at a time."""
_BOUNDARY_WINDOW = 500
MAX_SENTENCE_LINES = 10 * MAX_SENTENCE_WORDS
"""With its comments, multiword tokens and empty nodes."""
_T = TypeVar("_T")

_BREAKS = re.compile("[\t\n\r]+")


class TaggerOutputError(FormatError):
    """The file says that a tagger wrote it, and nobody has said what its annotations are."""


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
    layer: str | None = None
    """The layer of the file's tags, if the user has said."""
    tagset: Collection[str] = ()
    """The tags that the model has in its main layer."""
    as_: ReadAs | None = None
    format: str | None = None
    """This and the options below are as the user gave them to `Reading`."""
    word_column: str | None = None
    tag_column: str | None = None
    sheet: str | None = None
    main_text: bool = False
    presegmented: bool = False
    counts: dict[str, int | None] = field(default_factory=dict)
    """How often each warning has applied."""

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def tag_layer(self) -> Layer:
        """The layer whose tags are looked for first, also where the file does not name them."""
        return self.settings.layer(self.layer)

    @cached_property
    def other_layers(self) -> list[Layer]:
        """The other layers of tags, which are read where the file leaves no doubt."""
        stored = self.settings.stored_layers
        return [layer for layer in stored if layer.is_tagged and layer != self.tag_layer]

    @property
    def has_own_layers(self) -> bool:
        return any(layer.name not in BUILT_IN_LAYERS for layer in self.settings.stored_layers)

    @property
    def reads_syntax(self) -> bool:
        """False where another layer has been given its columns."""
        return any(layer.kind == "arc" for layer in self.settings.stored_layers)

    def with_stated_layer(self, name: object) -> Self:
        """Follow an export that names the layer of its tags, unless the user has named one."""
        is_known = any(name == layer.name for layer in (self.tag_layer, *self.other_layers))
        return replace(self, layer=str(name)) if is_known and not self.layer else self

    def has_features(self, layer: str) -> bool:
        """Tell whether parts of speech in a layer, or `UNNAMED` ones, take a file's features."""
        if layer == UNNAMED:
            return self.tag_layer.name not in (UPOS, XPOS)
        return layer == MORPHOLOGY

    def accept_tagger_output(self) -> None:
        """Refuse to take a tagger's guesses for labels, unless the user has chosen."""
        if self.labels and self.as_ is None:
            cause = hinted(
                "This is the output of Geiton's tagger. If a person has checked it, read it as "
                "labels. Otherwise read it as suggestions, which never replace labels.",
                option("as", "labels", "suggestions"),
            )
            raise TaggerOutputError(self.name, None, cause)

    def held(self, items: Iterable[_T], words: Callable[[_T], int]) -> Iterator[_T]:
        """Pass on what a reader will keep in memory, and refuse an upload that has too much."""
        total, is_limited = 0, self.source.max_bytes is not None
        for item in items:
            if is_limited and (total := total + words(item)) > MAX_HELD_WORDS:
                subject = "The number of words in a file that is read whole"
                error = LimitError(subject, None, MAX_HELD_WORDS, "Split the file.")
                raise FormatError(self.name, None, str(error))
            yield item

    def warn(self, text: str, count: int | None = 1) -> None:
        """Count what was left out or changed. `count=None` is for a remark on the whole file."""
        if count is None:
            self.counts[text] = None
        elif count:
            self.counts[text] = (self.counts.get(text) or 0) + count

    @property
    def warnings(self) -> list[str]:
        return [appended(text, f"(count: {n:,})") if n else text for text, n in self.counts.items()]


def weight(sentence: "Draft | Sentence") -> int:
    """Say about how many words' worth of memory a sentence takes."""
    return len(sentence.forms) + len(sentence.comments) + 1


def open_reading(name: str, cause: str, readings: Mapping[str, str]) -> FormatError:
    """Refuse a file that can be read in several ways. `readings` describes each, by its options."""
    if not readings:
        return FormatError(name, None, cause)
    listed = (f"{options}  ({reading})" for options, reading in readings.items())
    flag, _, value = next(iter(readings)).partition(" --")[0].partition(" ")
    keyword = f"{flag[2:].replace('-', '_')}={value}"
    spelled = hinted(cause, *listed, f"In Python or over HTTP: {keyword}, and so on.")
    return FormatError(name, None, spelled)


def endless(name: str, line: int) -> FormatError:
    """Refuse a sentence that has more than `MAX_SENTENCE_LINES`, without reading to its end."""
    way_out = "Split it. (An empty line ends a sentence.)"
    error = LimitError("The number of words in a sentence", None, MAX_SENTENCE_WORDS, way_out)
    return FormatError(name, line, str(error))


def value_of(comments: Iterable[str], pattern: re.Pattern[str]) -> str | None:
    """Give the value of the first comment of a kind: `value_of(["# text = Ναι."], TEXT)`."""
    for found in filter(None, map(pattern.match, comments)):
        return (found[1] or "").strip() or None
    return None


def one_line(value: str) -> str:
    """Change a word or a name no more than it takes to stand in a cell or a comment."""
    return _BREAKS.sub(" ", value).replace("\0", "\ufffd").strip()


def comments_of(sentence: Sentence) -> tuple[str, ...]:
    """Give the comments to write. Text that a tokenizer cut has none of its own."""
    return sentence.comments or (("# newpar",) if sentence.opens_paragraph else ())


def role_comment(sentence: Sentence) -> list[str]:
    return [f"# geiton_role = {sentence.role}"] if sentence.role in ("dev", "test") else []


def is_heading(comment: str) -> bool:
    return bool(NEWDOC.match(comment) or METADATA.match(comment))


def metadata_of(comments: Iterable[str]) -> dict[str, Any]:
    """Give a document's metadata, from comments such as `# meta::year = 1999`."""
    found = filter(None, map(METADATA.match, comments))
    return {_parsed_key(entry[1].strip()): _parsed(entry[2].strip()) for entry in found}


def heading_of(document_id: str, metadata: Mapping[str, Any]) -> Iterator[str]:
    """Give the lines that open a document. `# meta::` is the convention of the GUM corpus."""
    name = one_line(document_id)
    yield f"# newdoc id = {name}" if name else "# newdoc"
    for key, value in metadata.items():
        yield f"# meta::{_spelled_key(key)} = {_spelled(value)}"


def _spelled_key(key: str) -> str:
    if key and key == one_line(key) == _parsed_key(key) and "=" not in key:
        return key
    return msgspec.json.encode(key).decode().replace("=", r"\u003d")


def _parsed_key(text: str) -> str:
    try:
        return msgspec.json.decode(text, type=str)
    except msgspec.DecodeError:
        return text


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


def unnamed_document(file: str, number: int | None = None, **fields: Any) -> Document:
    """Name a document after its file, and after its place there if the file has many."""
    stem = "-".join(unpacked_name(file).stem.split()) or "document"
    name = stem if number is None else f"{stem}-{number}"
    return Document(name, file=file, is_declared=number is not None, has_own_id=False, **fields)


def read_text(context: ReadContext) -> Iterator[Document]:
    return of_text(unnamed_document(context.name), context.source.pieces(), context.tokenizer)


def with_sentences(part: Document, tokenizer: Tokenizer) -> Document:
    """Tokenise a document's raw text, if it has any. Offsets count in the whole document."""
    if part.text is None:
        return part
    tokenizer = tokenizer.keeping_html() if part.is_decoded else tokenizer
    try:
        sentences = tokenizer.split(part.text, presegmented=part.presegmented, offset=part.offset)
    except LimitError as error:
        if part.file is None:
            raise
        raise FormatError(part.file, part.line, str(error)) from error
    if sentences and not part.opens_paragraph:
        sentences[0] = replace(sentences[0], opens_paragraph=False)
    end = sentences[-1].start + len(sentences[-1].text) if sentences else None
    if not part.is_last_part and end == part.offset + len(part.text):
        sentences[-1] = replace(sentences[-1], space_after=False)
    return structs.replace(part, sentences=tuple(sentences))


def of_text(
    document: Document, pieces: Iterable[str], tokenizer: Callable[[], Tokenizer]
) -> Iterator[Document]:
    """Cut a document's text between sentences, so that each part can be tokenised alone."""
    text, start = "", 0
    for piece in pieces:
        text, start = text[start:] + piece, 0
        size = PART_CHARACTERS
        while len(text) - start > size + size // 2:
            try:
                boundary, opens_paragraph = _last_boundary(text[start : start + size], tokenizer)
            except LimitError as error:
                if document.file is None:
                    raise
                raise FormatError(document.file, document.line, str(error)) from error
            if not boundary:
                size *= 2  # The limits on words and sentences bound this.
                continue
            yield structs.replace(document, text=text[start : start + boundary], is_last_part=False)
            document = structs.replace(
                document,
                offset=document.offset + boundary,
                is_first_part=False,
                opens_paragraph=opens_paragraph,
            )
            start, size = start + boundary, PART_CHARACTERS
    yield structs.replace(document, text=text[start:])


def _last_boundary(text: str, tokenizer: Callable[[], Tokenizer]) -> tuple[int, bool]:
    """Find a sentence's start near the end, or 0, and tell whether a paragraph starts there."""
    for empty_line in ("\n\n", "\n\r\n"):
        if (found := text.rfind(empty_line, len(text) // 2)) >= 0:
            return found + len(empty_line), True
    if text.isspace():
        return len(text), True
    window = _BOUNDARY_WINDOW
    while True:
        window, start = 4 * window, max(len(text) - window, 0)
        # The first and the last sentence of a window are fragments, and may mislead.
        sentences = tokenizer().split(text[start:])
        pairs = list(pairwise(sentences[1:] if start else sentences))
        inner = pairs[:-1] or (pairs if start == 0 else [])
        stopped = [after for before, after in inner if before.text[-1] in ".!?;。"]
        if later := stopped or [after for _, after in inner if window > len(text)]:
            return start + later[-1].start, later[-1].opens_paragraph
        if start == 0:
            return 0, True


@dataclass(slots=True)
class Draft:
    """A sentence as its lines are read. One without words stands for an empty document."""

    comments: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    forms: list[str] = field(default_factory=list)
    layers: dict[str, list[str | None]] = field(default_factory=dict)
    """Its labels. Tags whose layer the file does not name are `UNNAMED` until `assign_layers`."""
    main: str | None = None
    """The layer that `tags` will show. By default it is the task's."""
    tokens: list[tuple[str, int, bool]] = field(default_factory=list)
    """Each token's surface, number of words, and whether a space follows."""
    text: str | None = None
    spans: Sequence[Span] = ()
    """Each word's place in `text`, if the reader knows it."""
    sent_id: str | None = None
    role: Role | None = None
    document: Document | None = None
    """The document that it opens. This and the three above win over what the comments say."""
    start: int | None = None
    """Its offset in the document. By default it follows the sentence before, after one space."""
    extras: Extras | None = None
    filled: "Draft | None" = None
    """The same words with the predictions that an export marks, beside their labels."""

    def add(self, line: int, form: str, *, space_after: bool = True) -> None:
        """Add a word that is a token of its own."""
        self.lines.append(line)
        self.forms.append(form := one_line(form))
        self.tokens.append((form, 1, space_after))


def finish(drafts: Iterable[Draft], context: ReadContext) -> Iterator[Document]:
    """Make sentences of the drafts, and give their documents in parts of bounded size."""
    file, sentences = context.name, list[Sentence]()
    part: Document | None = None
    documents = start = size = 0
    for draft in drafts:
        opened = draft.document or _stated_document(draft)
        if part and (opened or size > PART_CHARACTERS):
            yield structs.replace(part, sentences=tuple(sentences), is_last_part=bool(opened))
            part, sentences, size = structs.replace(part, is_first_part=False), [], 0
        if opened:
            documents += 1
            part = structs.replace(opened, file=file)
            if opened.id is None:
                part = unnamed_document(file, documents, metadata=opened.metadata)
        elif part is None:
            documents, part = 1, unnamed_document(file)
        if draft.forms:
            sentences.append(_sentence(draft, start, context))
            start = sentences[-1].start + len(sentences[-1].text) + 1
            size += len(sentences[-1].text)
    if part:
        yield structs.replace(part, sentences=tuple(sentences))


def _stated_document(draft: Draft) -> Document | None:
    if not any(map(NEWDOC.match, draft.comments)):
        return None
    return Document(value_of(draft.comments, NEWDOC), (), metadata_of(draft.comments))


def _sentence(draft: Draft, start: int, context: ReadContext) -> Sentence:
    try:
        check_sentence(draft.forms)
    except InvalidInputError as error:
        cause = f"{error} (An empty line ends a sentence.)"
        raise FormatError(context.name, draft.lines[0], cause) from error
    text = draft.text or value_of(draft.comments, TEXT) or ""
    spans = draft.spans or _find_tokens(draft, text) or _find_cleaned_tokens(draft, text)
    if spans is None:
        text, spans = _spell_out(draft)
    comments, role = draft.comments, draft.role or value_of(draft.comments, ROLE)
    if context.labels and any(map(GENERATED.match, comments)):
        context.accept_tagger_output()
        comments = list(filterfalse(GENERATED.match, comments))
    is_suggested = context.labels and context.as_ == "suggestions"
    return Sentence(
        tuple(draft.forms),
        text=text,
        spans=tuple(spans),
        layers={} if is_suggested else draft.layers,
        main=draft.main or context.settings.task,
        start=start if draft.start is None else draft.start,
        sent_id=draft.sent_id or value_of(comments, SENT_ID),
        comments=tuple(_own_comments(comments) if role else comments),
        space_after=draft.tokens[-1][2],
        opens_paragraph=any(map(NEWPAR.match, comments)) or any(map(NEWDOC.match, comments)),
        role=cast(Role | None, role),
        # Its other cells would be exported as if a person had given them.
        extras=None if is_suggested else draft.extras,
        suggestions=_suggestions(draft, is_whole=is_suggested),
    )


def _own_comments(comments: Iterable[str]) -> Iterator[str]:
    """Leave out an export's role, and the id and text that it added after that and will again."""
    is_added = False
    for line in comments:
        is_added = is_added or bool(ROLE.match(line))
        if not (is_added and any(kind.match(line) for kind in (ROLE, SENT_ID, TEXT))):
            yield line


def _suggestions(draft: Draft, *, is_whole: bool) -> dict[str, Labels]:
    """Give the marked predictions of a sentence or, if it `is_whole`, all its annotations."""
    if not (draft.filled or is_whole):
        return {}
    found = {}
    for name, given in (draft.layers | (draft.filled or draft).layers).items():
        pairs = zip_longest(given, draft.layers.get(name, ()))
        column = tuple(
            new or old if is_whole else None if new == old else new for new, old in pairs
        )
        if any(column):
            found[name] = column
    return found


def _find_tokens(draft: Draft, text: str) -> list[Span] | None:
    """Place the words in the sentence's stated text; None if they do not spell it."""
    spans: list[Span] = []
    end = 0
    for surface, words, _ in draft.tokens:
        start = text.find(surface, end)
        # The tokenizer takes invisible characters for gaps too.
        if start < 0 or ((gap := text[end:start].strip()) and any(map(_is_visible, gap))):
            return None
        end = start + len(surface)
        spans += [(start, end)] * words
    return spans if end == len(text) else None


def _find_cleaned_tokens(draft: Draft, text: str) -> list[Span] | None:
    """Do the same for words that were cut from a text with HTML, or joined across its lines."""
    found = cleaning.locate([surface for surface, _, _ in draft.tokens], text)
    sizes = (words for _, words, _ in draft.tokens)
    return list(chain.from_iterable(map(repeat, found, sizes))) if found else None


def _is_visible(character: str) -> bool:
    return character.isprintable() and character != " "


def _spell_out(draft: Draft) -> tuple[str, list[Span]]:
    parts: list[str] = []
    spans: list[Span] = []
    start = 0
    for surface, words, space_after in draft.tokens:
        spans += [(start, start + len(surface))] * words
        parts.append(f"{surface} " if space_after else surface)
        start += len(parts[-1])
    return "".join(parts)[: spans[-1][1]], spans


def assign_layers(drafts: Sequence[Draft], context: ReadContext) -> None:
    """Move a file's `UNNAMED` tags into their layer, and check the labels of every layer of tags.

    Nothing later looks at the labels' spelling to tell what they are.
    """
    check_labels(drafts, UNNAMED, context)
    decided = layer_of(drafts, context)
    for draft in drafts:
        tags = draft.layers.pop(UNNAMED, None)
        if decided and tags is not None:
            if draft.layers.get(decided.name, tags) != tags:
                context.warn(
                    f"Two columns or fields seem to hold the layer {decided.name}, and one was "
                    "left out. To read both, declare a layer of your own in the settings.",
                    None,
                )
            draft.layers[decided.name] = tags
    if decided:
        _normalise(drafts, decided, context)
    main = main_layer(drafts, context.settings, decided.name if decided else ENTITIES)
    for layer in context.settings.stored_layers:
        if layer != decided and layer.name != LEMMAS:
            with dropped_if_faulty(drafts, layer, context, required=layer.name == main):
                check_labels(drafts, layer.name, context)
                _normalise(drafts, layer, context)
    for draft in drafts:
        draft.main = main


def main_layer(drafts: Sequence[Draft], settings: Settings, second: str = ENTITIES) -> str | None:
    """Name the layer that `tags` shows: the task's or, without any morphology, one that has tags.

    Of those, `second` is preferred. None means that the sentences have no tags to tell by.
    """
    if settings.task != MORPHOLOGY:
        return settings.task
    tagged = (layer.name for layer in settings.stored_layers if layer.is_tagged)
    return next((name for name in (MORPHOLOGY, second, *tagged) if _has(drafts, name)), None)


def _has(drafts: Sequence[Draft], layer: str) -> bool:
    return any(any(draft.layers.get(layer, ())) for draft in drafts)


@contextmanager
def dropped_if_faulty(
    drafts: Sequence[Draft], layer: Layer, context: ReadContext, *, required: bool = False
) -> Iterator[None]:
    """Let a fault refuse the file only in a layer that is `required`, or that the user named."""
    settings = context.settings
    try:
        yield
    except FormatError as error:
        named = (settings.task, context.layer, *settings.layers)
        if required or layer.name in named or layer in named:
            raise
        context.warn(f"Some labels of the layer {layer.name} were not read. {error}", None)
        for draft in drafts:
            draft.layers.pop(layer.name, None)


def layer_of(drafts: Sequence[Draft], context: ReadContext) -> Layer | None:
    """Tell the layer of the `UNNAMED` tags, if there are any, or refuse to guess."""
    if not (tags := tag_set(drafts, UNNAMED)):
        return None
    settings, main = context.settings, context.tag_layer
    if context.layer:
        return main
    is_custom = main.name not in BUILT_IN_LAYERS
    if are_upos(tags) and not settings.column and (main.kind == "span" or is_custom):
        return settings.layer(MORPHOLOGY)
    if is_custom or main.kind == "span":
        return main
    if _are_evidently_entities(drafts, tags, settings):
        usual = settings.layer(ENTITIES)
    elif main.name != MORPHOLOGY or are_mostly_upos(tags):
        return main
    elif context.tagset and not are_mostly_upos(context.tagset):
        return main  # The model keeps a tag set of its own there.
    else:
        usual = settings.layer(XPOS)
    custom = [
        layer
        for layer in context.other_layers
        if layer.name not in BUILT_IN_LAYERS and layer.kind in ("tag", usual.kind)
    ]
    choices = [layer for layer in (usual, *custom) if not _has(drafts, layer.name)]
    return usual if settings.column else only_layer(choices, context) or usual


def only_layer(choices: Sequence[Layer], context: ReadContext) -> Layer | None:
    """Give the one layer that some tags could be of, or refuse if the model learns several such."""
    learned = [layer for layer in choices if layer in context.settings.learned_layers]
    if len(learned) > 1:
        cause = hinted(
            f"The tags could be of the layer {' or '.join(layer.name for layer in learned)}. Name "
            "their column in a header, or choose their layer.",
            option("layer", "NAME"),
            "`geiton train` takes it from --layers.",
        )
        raise FormatError(context.name, None, cause)
    return next(iter(learned or choices), None)


def are_mostly_upos(tags: Collection[str]) -> bool:
    """Tell UPOS, even with a few mistyped tags, from another tag set."""
    heads = {(parse(tag[:1000]).head or "X") for tag in tags}
    return are_upos(tags) or 2 * len(heads.intersection(UPOS_TAGS)) > len(heads)


def warn_of_mistyped_upos(drafts: Sequence[Draft], layer: str, context: ReadContext) -> None:
    heads = {parse(tag).head or "X" for tag in tag_set(drafts, layer)}
    if (others := heads.difference(UPOS_TAGS)) and are_mostly_upos(heads):
        shown = ", ".join(map(quoted, sorted(others)[:5]))
        wrong = {tag for tag in tag_set(drafts, layer) if parse(tag).head in others}
        context.warn(
            f"These tags are not UPOS, as most are, and were read as they are: {shown}.",
            sum(tag in wrong for tag in _labels(drafts, layer)),
        )


def _normalise(drafts: Sequence[Draft], layer: Layer, context: ReadContext) -> None:
    """Give a layer's tags the one spelling that its scheme has."""
    if layer.kind == "span":
        convert_entities(drafts, layer.name, context.name)
    elif layer.name in (MORPHOLOGY, UPOS):
        if are_upos(tags := tag_set(drafts, layer.name)):
            _respell(drafts, layer.name, {tag: _as_upos(tag, layer.name != UPOS) for tag in tags})
        warn_of_mistyped_upos(drafts, layer.name, context)


def tag_set(drafts: Iterable[Draft], layer: str) -> set[str]:
    return set(filter(None, _labels(drafts, layer)))


def _labels(drafts: Iterable[Draft], layer: str) -> Iterator[str | None]:
    return chain.from_iterable(draft.layers.get(layer, ()) for draft in drafts)


def _first_line(drafts: Sequence[Draft], layer: str, label: str) -> int:
    draft = next(draft for draft in drafts if label in draft.layers.get(layer, ()))
    return draft.lines[draft.layers[layer].index(label)]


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


def arcs_of(heads: Sequence[object], relations: Sequence[object]) -> list[str | None]:
    """Join a sentence's heads and relations. Give nothing unless they count words as UD does."""
    numbers = {str(number): number for number in range(len(heads) + 1)}
    arcs: list[str | None] = []
    for word, (head, relation) in enumerate(zip_longest(heads, relations), 1):
        if head in (None, "", labels.NOTHING):
            arcs.append(None)
        elif numbers.get(str(head), word) == word or not (relation and isinstance(relation, str)):
            return []
        else:
            arcs.append(f"{head}:{relation}")
    return arcs if any(arcs) else []


def check_labels(drafts: Sequence[Draft], layer: str, context: ReadContext) -> None:
    """Give every label of a layer its one spelling, or refuse the file at the first bad one."""
    is_tagged = layer == UNNAMED or context.settings.layer(layer).is_tagged
    # Entity tags may still be of another scheme than IOB2.
    check = labels.canonical if is_tagged else kind_of(context.settings.layer(layer)).check
    spelled = {}
    for label in dict.fromkeys(filter(None, _labels(drafts, layer))):
        try:
            spelled[label] = check(label)
        except InvalidInputError as error:
            line = _first_line(drafts, layer, label)
            raise FormatError(context.name, line, str(error)) from error
    _respell(drafts, layer, spelled)


def convert_entities(drafts: Sequence[Draft], layer: str, name: str) -> None:
    """Rewrite entity tags of any common scheme as IOB2. `name` is the file's, for a refusal."""
    _respell(drafts, layer, entities.respelling(tag_set(drafts, layer)) or {})
    tags = dict.fromkeys(filter(None, _labels(drafts, layer)))
    invalid = [tag for tag in tags if not entities.is_entity_scheme([tag])]
    are_bare_labels = entities.OUTSIDE in tags and len(invalid) == len(tags) - 1
    if invalid and not are_bare_labels:
        cause = (
            f"{quoted(invalid[0])} is not an entity tag like O, B-LOC or I-LOC. Correct it, or "
            "choose another task or column."
        )
        raise FormatError(name, _first_line(drafts, layer, invalid[0]), cause)
    for draft in drafts:
        if layer in draft.layers:
            draft.layers[layer] = entities.to_iob2(draft.layers[layer])


def _are_evidently_entities(drafts: Sequence[Draft], tags: set[str], settings: Settings) -> bool:
    if settings.task == "xpos":
        return entities.is_entity_scheme(tags) and are_entities(tags)
    if are_entities(tags) or are_mostly_entities(tags):
        return True
    # Bare labels, as Stanford's tools write them: PERSON PERSON O O.
    outside = sum(draft.layers.get(UNNAMED, []).count(entities.OUTSIDE) for draft in drafts)
    inside = tags - {entities.OUTSIDE}
    words = sum(len(draft.forms) for draft in drafts)
    return 3 * outside > words and not any(are_upos({tag}) for tag in inside)


def _as_upos(tag: str, keep_features: bool) -> str | None:
    label = parse(tag)
    head = label.head and label.head.upper()
    return compose(head, dict(label.features), open=label.open) if keep_features else head


def _respell(drafts: Sequence[Draft], layer: str, spelled: Mapping[str, str | None]) -> None:
    if all(old == new for old, new in spelled.items()):
        return
    for draft in drafts:
        if layer in draft.layers:
            draft.layers[layer] = [tag and spelled[tag] for tag in draft.layers[layer]]
