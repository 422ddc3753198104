"""Records, from JSON or from a table. Their fields' names show which of three kinds a file has.

- A text, with an id and other fields.
- A text with labelled spans: see `annotations` and `spans`.
- Words with their tags: see `tokenlists`.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeVar

from msgspec import structs

from geiton.document import Document
from geiton.errors import FormatError, InvalidInputError, quoted
from geiton.formats import annotations, drafts, headings, jsontext, spans, tokenlists
from geiton.formats.drafts import Draft, ReadContext
from geiton.formats.fields import is_prose
from geiton.formats.jsontext import TASK_ANNOTATIONS, Numbered, Record
from geiton.formats.source import NOT_TEXT
from geiton.limits import MAX_WORD_CHARACTERS

_T = TypeVar("_T")
_CHARACTERS_TO_JUDGE_BY = 5_000_000
_RECORDS_TO_JUDGE_BY = 1_000
_LONG_RUN = re.compile(rf"(?<!\S)\S{{{MAX_WORD_CHARACTERS + 1}}}")


def read_json(context: ReadContext) -> Iterator[Document]:
    return read(jsontext.records_in(context.source), context)


def read(records: Iterable[Numbered], context: ReadContext) -> Iterator[Document]:
    """Make documents of a file's records, whatever format they were parsed from."""
    rest = _with_nested_fields(records, context)
    first = list(_first(rest, _CHARACTERS_TO_JUDGE_BY // (1 if context.labels else 50)))
    sample, every = [record for _, record in first if isinstance(record, dict)], chain(first, rest)
    if sample and ("words" in sample[0] or _is_exported(sample[0])):
        context = context.with_stated_layer(sample[0].get("layer"))
    untagged = [record for record in sample if not tokenlists.have_tags(record, context)]
    span_fields = annotations.span_fields(untagged, context) if context.labels else []
    has_words = not span_fields and tokenlists.have_words(sample, context)
    fields = _Fields(sample[:_RECORDS_TO_JUDGE_BY], context, needs_text=not has_words)
    if span_fields:
        texts = _annotated_texts(every, fields, span_fields, context)
        return drafts.finish(spans.labelled(texts, context), context)
    if not has_words:
        return _texts(every, fields, context)
    found: Iterable[Draft] = _words(every, fields, context)
    if context.labels:
        found = list(context.held(found, drafts.weight))
        tokenlists.assign_layers(found, context)
    return drafts.finish(found, context)


def _first(records: Iterator[Numbered], characters: int) -> Iterator[Numbered]:
    """Take the records that show what kind the file has, but not too much of a long file."""
    for line, record in records:
        yield line, record
        if (characters := characters - len(str(record))) < 0:
            return


def _with_nested_fields(records: Iterable[Numbered], context: ReadContext) -> Iterator[Numbered]:
    """Put the fields that options name where they are looked for, also nested: `payload.text`."""
    paths = [name for name in (context.text_field, context.id_field) if name and "." in name]
    for line, record in records:
        if isinstance(record, dict) and context.word_column in record:
            record["words"] = record.pop(context.word_column)
        for path in paths:
            *outer, last = path.split(".")
            holder: object = record
            for name in outer:
                holder = holder.get(name) if isinstance(holder, dict) else None
            if isinstance(record, dict) and isinstance(holder, dict) and last in holder:
                record[path] = holder.pop(last)
        yield line, record


class _Fields:
    """Knows which of the records' fields hold the text, the id and the tags."""

    def __init__(self, sample: list[Record], context: ReadContext, *, needs_text: bool) -> None:
        self._context = context
        names = [name for name in dict.fromkeys(chain(*sample)) if name != TASK_ANNOTATIONS]
        strings = [name for name in names if any(isinstance(r.get(name), str) for r in sample)]
        has_tags = context.labels and not needs_text
        self.tags = tokenlists.tag_fields(sample, context) if has_tags else {}
        self.id = self._given(names, "id_field") or headings.named(names, headings.ID)
        usual = headings.TEXT if needs_text else ["text"]
        self.text = self._given(names, "text_field") or headings.named(strings, usual)
        self.text = self.text or headings.named(names, usual)
        if self.text is None and needs_text and sample:
            prose = [name for name in strings if is_prose(record.get(name) for record in sample)]
            if len(prose) != 1:
                cause = f"It is not clear which field holds the text. {_listed(names)}"
                raise _open(cause, prose or strings, sample, context)
            self.text = prose[0]

    def _given(self, names: list[str], option: str) -> str | None:
        """Find the field that an option names, however it was typed."""
        given: str | None = getattr(self._context, option)
        if given is None or given in names or not names:
            return given
        if (found := headings.named(names, [headings.heading(given)])) is None:
            wrong = option.replace("_", " ")
            cause = f"There is no field {quoted(given)}. {_listed(names)} Correct the {wrong}."
            raise FormatError(self._context.name, None, cause)
        return found

    def text_of(self, record: Record) -> str:
        if self.text not in record:
            raise InvalidInputError(f"The record has no field {quoted(self.text or 'text')}.")
        text = record[self.text]
        if not isinstance(text, str | None):
            raise InvalidInputError(f"The field {quoted(self.text)} does not hold text.")
        if text and (stray := NOT_TEXT.search(text)):
            raise InvalidInputError(f"The text holds {stray[0]!r}, which no text does.")
        return text or ""

    def id_of(self, record: Record) -> str | int | None:
        found = record.get(self.id) if self.id is not None else None
        if found in (None, ""):
            if self._context.id_field is not None:
                raise InvalidInputError(f"The record has no {quoted(self.id or '')}.")
            return None
        if isinstance(found, dict | list):
            raise InvalidInputError(f"The id in {quoted(self.id or '')} is not text or a number.")
        return found if type(found) is int else str(found)

    def document(self, record: Record, number: int, used: Iterable[str] = ()) -> Document:
        """Make a record's document, whose metadata are the fields that have not been used."""
        taken, file = {self.id, self.text, TASK_ANNOTATIONS, *used}, self._context.name
        metadata = {name: value for name, value in record.items() if name not in taken}
        if (name := self.id_of(record)) is None:
            return drafts.unnamed_document(file, number, metadata=metadata)
        return Document(name, (), metadata, file)

    def parse_each(
        self, records: Iterable[Numbered], parse: Callable[[Record, int], _T]
    ) -> Iterator[tuple[int, Record, _T]]:
        """Give each good record with its number and `parse(record, line)`. Report the others."""
        context = self._context
        for number, (line, record) in enumerate(records, start=1):
            if isinstance(record, FormatError):
                context.bad_record(record)
                continue
            name = None
            try:
                name = self.id_of(record)
                parsed = parse(record, line)
            except InvalidInputError as error:
                place = "" if name is None else f"In the record {quoted(str(name))}: "
                context.bad_record(FormatError(context.name, line, f"{place}{error}"))
            else:
                yield number, record, parsed


def _listed(names: list[str]) -> str:
    return f"The fields are: {', '.join(map(quoted, names[:20])) or 'none'}."


def _open(cause: str, texts: list[str], sample: list[Record], context: ReadContext) -> FormatError:
    """Refuse records, and offer each of `texts` as their text and each list as their words."""
    readings = {}
    for name in texts:
        example = next(record[name] for record in sample if isinstance(record.get(name), str))
        readings[f"--text-field {shlex.quote(name)}"] = f"texts, as {quoted(example)}"
    for name, value in sample[0].items():
        if isinstance(value, list) and value and isinstance(value[0], str):
            readings[f"--word-column {shlex.quote(name)}"] = f"words, as {quoted(value[0])}"
    return drafts.open_reading(context.name, cause, dict(islice(readings.items(), 10)))


def _texts(
    records: Iterable[Numbered], fields: _Fields, context: ReadContext
) -> Iterator[Document]:
    def checked_text(record: Record, line: int) -> tuple[str, int]:
        if context.labels:
            annotations.count_unread(record, context)
        text = fields.text_of(record)
        if _LONG_RUN.search(text):  # Only here can a record still be skipped.
            for part in drafts.of_text(Document(None), [text], context.tokenizer):
                drafts.with_sentences(part, context.tokenizer())
        return text, line

    for number, record, (text, line) in fields.parse_each(records, checked_text):
        document = structs.replace(fields.document(record, number), line=line)
        yield from drafts.of_text(document, [text], context.tokenizer)


def _annotated_texts(
    records: Iterable[Numbered], fields: _Fields, span_fields: Sequence[str], context: ReadContext
) -> Iterable[tuple[Document, spans.AnnotatedText]]:
    """Read texts with spans, and join the records that a tool writes about one text."""

    def parse(record: Record, line: int) -> spans.AnnotatedText:
        text, given = fields.text_of(record), annotations.read(record, span_fields, context)
        return spans.annotated(text, record.get("tokens"), given, line, context)

    def weight(parsed: tuple[int, Record, spans.AnnotatedText]) -> int:
        return (len(parsed[2].words) + 1) * max(len(parsed[2].annotations), 1)

    texts: dict[object, tuple[Document, spans.AnnotatedText]] = {}
    for number, record, found in context.held(fields.parse_each(records, parse), weight):
        _note_generator(record, context)
        name, is_binary = fields.id_of(record), annotations.is_binary(record)
        is_shared = is_binary or (name is not None and annotations.annotation_id(record))
        key = (is_binary, str(name).strip(), found.text) if is_shared else number
        if _is_exported(record) and (home := _stated_document(record)):
            found.sent_id = drafts.one_line(str(record["sent_id"]))
            found.role = role if (role := record.get("role")) in ("dev", "test") else None
            texts[number] = home, found
        elif key not in texts:
            texts[key] = fields.document(record, number, [*span_fields, "tokens", "answer"]), found
        elif is_binary and (earlier := texts[key][1].annotations) and found.annotations:
            earlier[0].spans.extend(found.annotations[0].spans)
        else:
            texts[key][1].annotations += found.annotations
    return texts.values()


def _is_exported(record: Record) -> bool:
    """Tell a sentence as `spans.records` writes it."""
    return record.keys() >= {"spans", "document", "sent_id"}


def _words(records: Iterable[Numbered], fields: _Fields, context: ReadContext) -> Iterator[Draft]:
    def parse(record: Record, line: int) -> list[Draft]:
        return tokenlists.drafts_of(record, fields.tags, line, context)

    current = None
    for number, record, found in fields.parse_each(records, parse):
        opened, sent_id = None, fields.id_of(record)
        _note_generator(record, context)
        if stated := _stated_document(record):
            if found and stated.id != current:
                opened, current = stated, stated.id
            if headings.heading(fields.id or "") != "id":
                sent_id = None
        elif "sentences" in record or not context.labels:
            opened, sent_id = fields.document(record, number, tokenlists.word_fields(record)), None
        if opened:
            found = found or [Draft()]
            found[0].document, found[0].start = opened, found[0].start or 0
        if found and found[0].sent_id is None and sent_id is not None:
            found[0].sent_id = drafts.one_line(str(sent_id))
        yield from found


def _note_generator(record: Record, context: ReadContext) -> None:
    if drafts.GENERATED.match(f"# generator = {record.get('generator')}"):
        context.accept_tagger_output()
        del record["generator"]


def _stated_document(record: Record) -> Document | None:
    """Give the document that a sentence's record says it is in."""
    field = headings.named(record, headings.DOCUMENT)
    name, metadata = None if field is None else record[field], record.get("metadata")
    if not isinstance(name, str | int) or name == "":
        return None
    return Document(name, (), metadata if isinstance(metadata, dict) else {})
