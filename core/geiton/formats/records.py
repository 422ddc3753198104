"""Records, from JSON or from a table: each a text to cut, or words with or without labels."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from geiton.errors import FormatError, InvalidInputError
from geiton.formats import drafts, headings, passages, plausibility, schemes, spans, word_records
from geiton.formats.drafts import Draft, Heading
from geiton.formats.passages import Passage, ReadContext
from geiton.formats.source import NOT_TEXT, quoted
from geiton.labels import UPOS_TAGS, entities
from geiton.runtime.limits import MAX_WORD_CHARACTERS

Record = dict[str, Any]
Numbered = tuple[int, Record | FormatError]
"""A record with its line, or what is wrong with that line."""

_RECORDS_TO_JUDGE_BY = 1_000
_CHARACTERS_TO_JUDGE_BY = 5_000_000


def read(records: Iterable[Numbered], context: ReadContext) -> Iterator[Passage]:
    rest = _with_nested_fields(records, context)
    first = list(_first(rest, _CHARACTERS_TO_JUDGE_BY // (1 if context.labels else 50)))
    sample = [record for _, record in first if isinstance(record, dict)]
    numbered = enumerate(chain(first, rest), start=1)
    has_spans = context.labels and any(spans.has_spans(record, context) for record in sample)
    has_words = not has_spans and word_records.have_words(sample, context)
    fields = _Fields(sample, context, needs_text=not has_words)
    if not (has_spans or has_words):
        return _texts(numbered, fields, context)
    found = _drafts(numbered, fields, context)
    if not context.labels:
        return drafts.finish(found, context.name)
    labelled = list(found)
    if has_spans:
        _interpret_spans(labelled, context)
    elif not any(draft.text for draft in labelled):
        plausibility.check(labelled, context.settings, context.name)
    schemes.settle(labelled, context.settings, context.name)
    return drafts.finish(labelled, context.name)


def _first(records: Iterator[Numbered], characters: int) -> Iterator[Numbered]:
    """Take the records that show what kind the file has, but not too much of a long file."""
    for line, record in records:
        yield line, record
        if (characters := characters - len(str(record))) < 0:
            return


def _with_nested_fields(records: Iterable[Numbered], context: ReadContext) -> Iterator[Numbered]:
    """Let `text_field` and `id_field` reach into a record, as `payload.text` does."""
    paths = [name for name in (context.text_field, context.id_field) if name and "." in name]
    for line, record in records:
        for path in paths:
            *outer, last = path.split(".")
            holder: object = record
            for name in outer:
                holder = holder.get(name) if isinstance(holder, dict) else None
            if isinstance(record, dict) and isinstance(holder, dict) and last in holder:
                record[path] = holder.pop(last)
        yield line, record


class _Fields:
    """Knows which of the records' fields hold the text and the id."""

    def __init__(self, sample: list[Record], context: ReadContext, *, needs_text: bool) -> None:
        self._context = context
        names = list(dict.fromkeys(chain.from_iterable(sample[:_RECORDS_TO_JUDGE_BY])))
        self.needs_text = needs_text
        self.tags = None if needs_text else word_records.tag_field(sample, context)
        self.id = self._chosen(names, context.id_field, headings.ID, "id_field")
        strings = [
            n
            for n in names
            if any(isinstance(r.get(n), str) for r in sample[:_RECORDS_TO_JUDGE_BY])
        ]
        usual = headings.TEXT if needs_text else ["text"]
        self.text = self._chosen(names, context.text_field, usual, "text_field", strings)
        if self.text is None and needs_text and sample:
            self.text = self._only_prose(strings, sample, names)

    def _chosen(
        self,
        names: list[str],
        given: str | None,
        usual: Iterable[str],
        option: str,
        preferred: list[str] | None = None,
    ) -> str | None:
        if given is not None and (given in names or not names):
            return given
        wanted = list(usual) if given is None else [headings.heading(given)]
        for among in (preferred or [], names):
            if (found := headings.find(among, wanted)) is not None:
                return among[found]
        if given is not None:
            cause = f"There is no field {quoted(given)}. {_choose(option, names)}"
            raise FormatError(self._context.name, None, cause)
        return None

    def _only_prose(self, strings: list[str], sample: list[Record], names: list[str]) -> str:
        prose = [
            name
            for name in strings
            if is_prose([r.get(name) for r in sample[:_RECORDS_TO_JUDGE_BY]])
        ]
        if len(prose) != 1:
            cause = f"It is not clear which field holds the text. {_choose('text_field', names)}"
            raise FormatError(self._context.name, None, cause)
        return prose[0]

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
        if found in (None, "") and self._context.id_field is not None:
            raise InvalidInputError(f"The record has no {quoted(self.id or '')}.")
        if isinstance(found, dict | list):
            raise InvalidInputError(f"The id in {quoted(self.id or '')} is not text or a number.")
        return None if found in (None, "") else found if type(found) is int else str(found)

    def others(self, record: Record, used: Iterable[str] = ()) -> dict[str, Any]:
        taken = {self.id, self.text, *used}
        return {name: value for name, value in record.items() if name not in taken}


def is_prose(values: Iterable[object]) -> bool:
    """Tell whether a field's values are mostly running text rather than names, ids or numbers."""
    texts = [value for value in values if isinstance(value, str) and value]
    running = sum(
        sum(word[0].isalpha() for word in text[:200].split()) >= 3
        or (" " in text and text[-1] in ".!?;")
        or text[-1] in "。！？"
        for text in texts
    )
    return 2 * running >= len(texts) > 0


def _choose(option: str, names: list[str]) -> str:
    flag = option.replace("_", "-")
    listed = ", ".join(map(quoted, names[:20])) or "none"
    return f"Name one with {option} (--{flag} on the command line). The fields are: {listed}."


def _bad(context: ReadContext, line: int, error: InvalidInputError, name: object = None) -> None:
    if not isinstance(error, FormatError):
        cause = str(error) if name is None else f"In the record {quoted(str(name))}: {error}"
        error = FormatError(context.name, line, cause)
    context.bad_record(error)


def _texts(
    records: Iterable[tuple[int, Numbered]], fields: _Fields, context: ReadContext
) -> Iterator[Passage]:
    for number, (line, record) in records:
        name = None
        try:
            if isinstance(record, FormatError):
                raise record
            if context.labels and spans.has_spans(record, context):
                context.warn("Spans are read only from a file whose first records have some.")
            name = fields.id_of(record)
            text = fields.text_of(record)
            if max(map(len, text.split()), default=0) > MAX_WORD_CHARACTERS:
                context.tokenizer().split(text)  # Only here can a record still be skipped.
        except InvalidInputError as error:
            _bad(context, line, error, name)
            continue
        name = passages.default_id(context.name, number) if name is None else name
        document = Passage(context.name, name, fields.others(record), line=line, is_named=True)
        yield from passages.of_text(document, [text], context.tokenizer)


def _drafts(
    records: Iterable[tuple[int, Numbered]], fields: _Fields, context: ReadContext
) -> Iterator[Draft]:
    document: object = None
    for number, (line, record) in records:
        name = None
        try:
            if isinstance(record, FormatError):
                raise record
            name = fields.id_of(record)
            if fields.needs_text:
                found = spans.drafts_of(fields.text_of(record), record, line, context)
                used: Iterable[str] = spans.FIELDS
            else:
                found, used = word_records.drafts_of(record, fields.tags, line, context)
        except InvalidInputError as error:
            _bad(context, line, error, name)
            continue
        if not fields.needs_text and (stated := word_records.document_of(record)):
            # Sentences that say which document they are in.
            if found and stated.id != document:
                found[0].heading, document = stated, stated.id
            if found and headings.heading(fields.id or "") == "id":
                _name_sentence(found[0], name)
        elif fields.needs_text or "sentences" in record or not context.labels:
            found = found or [Draft()]
            name = passages.default_id(context.name, number) if name is None else name
            found[0].heading = Heading(name, fields.others(record, used))
        elif found:
            _name_sentence(found[0], name)
        yield from found


def _name_sentence(draft: Draft, name: str | int | None) -> None:
    if draft.sent_id is None and name is not None:
        draft.sent_id = str(name)


def _interpret_spans(found: list[Draft], context: ReadContext) -> None:
    """Settle what only the whole file shows: whether the spans are entities or parts of speech."""
    kinds = {tag[2:] for tag in schemes.tag_set(found) - {entities.OUTSIDE}}
    are_parts_of_speech = len(kinds) > 1 and kinds <= set(UPOS_TAGS)
    if are_parts_of_speech or context.settings.task in ("upos", "xpos"):
        for draft in found:
            draft.tags = [(tag or "")[2:] or None for tag in draft.tags]
