"""Records, from JSON or from a table. The first ones show which of three kinds a file has.

- A text, with an id and other fields.
- A text with labelled spans, as Prodigy, doccano, spaCy and Label Studio write them.
- Words: lists of tokens and tags, or an object for each word, as in our replies and exports.
"""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain, compress, pairwise
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import structs

from geiton import entities
from geiton.document import (
    ENTITIES,
    LEMMAS,
    MORPHOLOGY,
    SYNTAX,
    UNNAMED,
    UPOS,
    XPOS,
    Document,
    Extras,
    Sentence,
    Span,
    spelled_out,
)
from geiton.errors import FormatError, InvalidInputError, LimitError, quoted
from geiton.formats import conllu, drafts, headings
from geiton.formats.drafts import Draft, ReadContext, are_entities
from geiton.formats.source import NOT_TEXT, TextSource, numbered_lines
from geiton.labels import NOTHING, UPOS_TAGS, are_upos, is_whole
from geiton.limits import (
    MAX_LINE_CHARACTERS,
    MAX_RECORD_CHARACTERS,
    MAX_RECORD_VALUES,
    MAX_SENTENCE_WORDS,
    MAX_WORD_CHARACTERS,
    check_sentence,
    check_size,
)
from geiton.results import field_of
from geiton.settings import CONLLU_COLUMNS

Record = dict[str, Any]
Numbered = tuple[int, Record | FormatError]
"""A record with its line, or what is wrong with that line."""
_T = TypeVar("_T")

_CHARACTERS_TO_JUDGE_BY = 5_000_000
_RECORDS_TO_JUDGE_BY = 1_000

_SPAN_LISTS = ("spans", "entities", "ents", "label", "labels", "annotations", "annotation", "ner")
_SPAN_FIELDS = (*_SPAN_LISTS, "tokens", "answer")
"""What a record's spans are read from. Its other fields are metadata."""
_STARTS = ("start", "start_offset", "start_char", "begin")
_ENDS = ("end", "end_offset", "end_char")
_LABELS = ("label", "labels", "type", "entity", "entity_group", "tag")
_FIRST_IDEOGRAPH = "\u0e00"  # Thai, and the later scripts that put no spaces between words.

_WORD_LISTS = ("words", "tokens", "forms", "token", "word", "sentence", "text")
_FORMS = ("form", "text", "word", "token", "orth")
_PYTHON_STRING = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|(-?\d+)""")
_BLANK = (None, "", NOTHING)

_LISTS = ("documents", "data", "rows", "records", "examples", "items", "annotations", "results")
_SHAPE = 'Each line must be one object, like {"id": 1, "text": "Η γάτα."}.'
_OPENING = re.compile(r'\s*(\[?[\[{]|\{.*"(sentences|documents)": ?\[)\s*')
"""The first line of JSON that is laid out over many, as the tagger's output is."""
_LONG_RUN = re.compile(rf"(?<!\S)\S{{{MAX_WORD_CHARACTERS + 1}}}")
_GAP = re.compile(r"[\s,]*")
# Python writes NaN for a missing value, which msgspec would refuse.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


def read_json(context: ReadContext) -> Iterator[Document]:
    """Read a record on each line, or one list of records."""
    source = context.source
    return read(_json_lines(source) if _is_in_lines(source) else _json_list(source), context)


def _is_in_lines(source: TextSource) -> bool:
    """Tell JSON Lines, whose first line may be the bad one, from JSON laid out over many."""
    lines = [line for _, line in numbered_lines(source.sample) if line.strip()]
    if len(lines) > 1 and not _OPENING.fullmatch(lines[0]):
        return any(line.lstrip()[0] in "{[" and line.rstrip()[-1] in "}]" for line in lines[:-1])
    is_list = re.match(r"\s*\[\s*([{\]]|\[\s*\[|\[.*?,\s*\{)", source.sample[:10_000])
    is_list_of_texts = re.match(r'\s*\[\s*"[^"]* [^"]*"\s*(,\s*"|\])', source.sample[:10_000])
    return len(lines) <= 1 and not (is_list or is_list_of_texts)


def _json_lines(source: TextSource) -> Iterator[Numbered]:
    for number, line in source.lines(MAX_RECORD_CHARACTERS):
        if not line.strip():
            continue
        check_values(line.count(","), f"line {number:,}")
        try:
            value = _DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            yield number, _invalid(error, source.name, number)
        else:
            yield from _records(value, line, source.name, number)


def _json_list(source: TextSource) -> Iterator[Numbered]:
    """Read one JSON value. If it is a list, note the line on which each of its items starts."""
    text = source.whole()
    check_values(text.count(","), "JSON that is not in lines")
    start, line, counted = len(text) - len(text.lstrip()), 1, 0
    is_list = text.startswith("[", start)
    if is_list:
        start += 1
    while (start := _GAP.match(text, start).end()) < len(text):  # type: ignore[union-attr]
        if is_list and text[start] == "]" and not text[start + 1 :].strip():
            return
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _invalid(error, source.name, getattr(error, "lineno", line)) from None
        yield from _records(value, text[start:end], source.name, line)
        start = end
    if is_list:
        raise FormatError(source.name, line, "The JSON is cut short: its list is not closed.")


def check_values(separators: int, place: str) -> None:
    """Refuse before parsing, since a short value takes twenty times its size in memory."""
    if separators > MAX_RECORD_VALUES:
        way_out = "Give each sentence or text a line of its own."
        raise LimitError(f"The number of values in {place}", None, MAX_RECORD_VALUES, way_out)


def _invalid(error: Exception, name: str, line: int) -> FormatError:
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    else:
        cause = "it is nested too deeply, or a number is too long"
    return FormatError(name, line, f"This is not valid JSON ({cause}). {_SHAPE}")


def _records(value: Any, text: str, name: str, line: int) -> Iterator[Numbered]:
    if "\\ud" in text or "\\uD" in text:
        try:
            msgspec.json.encode(value)
        except (UnicodeEncodeError, RecursionError):
            yield line, FormatError(name, line, "The record holds half of a surrogate pair.")
            return
    wrapped = isinstance(value, dict) and value.keys().isdisjoint(["text", "tokens", "words"])
    lists = [value[key] for key in _LISTS if wrapped and isinstance(value.get(key), list)]
    is_task = wrapped and isinstance(value.get("data"), dict)
    for item in lists[0] if lists and not is_task else [value]:
        record = _as_record(item)
        if record is None:
            cause = f"{quoted(json.dumps(item, ensure_ascii=False))} is not a record. {_SHAPE}"
            yield line, FormatError(name, line, cause)
        else:
            yield line, record


def _as_record(value: Any) -> Record | None:
    """Give the other shapes in which tools write an example the shape of a flat record."""
    match value:
        case {"data": dict() as data, **rest} if "text" not in rest:
            fields = {str(name): field for name, field in data.items()}
            return {"id": rest.get("id"), **fields, **_label_studio_spans(rest.get("annotations"))}
        case {"row": dict() as row, "row_idx": int()}:
            return row
        case {"data": str() as text, **rest} if "text" not in rest:  # Older versions of doccano.
            return {"text": text} | {str(name): field for name, field in rest.items()}
        case dict():
            return value
        case [str() as text, dict() as annotations]:
            return {"text": text, **annotations}  # spaCy's training examples.
        case str():
            return {"text": value}
        case [[str(), str() as tag], *_] if tag == tag.upper():
            return {"tokens": value}
        case [[str(), *_], *_]:
            return {"sentences": value}
        case [str(), *_]:
            return {"tokens": value}
    return None


def _label_studio_spans(annotations: Any) -> Record:
    match annotations:
        case [*_, {"parent_prediction": int(), "lead_time": None}]:
            return {}  # It was copied from a prediction, and nobody has saved it since.
        case [*_, {"result": list() as results}] if not annotations[-1].get("was_cancelled"):
            return {"spans": [item.get("value") for item in results if isinstance(item, dict)]}
    return {}


def read(records: Iterable[Numbered], context: ReadContext) -> Iterator[Document]:
    """Make documents of a file's records, whatever format they were parsed from."""
    rest = _with_nested_fields(records, context)
    first = list(_first(rest, _CHARACTERS_TO_JUDGE_BY // (1 if context.labels else 50)))
    sample = [record for _, record in first if isinstance(record, dict)]
    if sample and "words" in sample[0]:
        context = context.with_stated_layer(sample[0].get("layer"))
    has_spans = context.labels and any(_holds_spans(record, context) for record in sample)
    has_words = not has_spans and _have_words(sample, context)
    fields = _Fields(sample[:_RECORDS_TO_JUDGE_BY], context, needs_text=not has_words)
    if not (has_spans or has_words):
        return _texts(chain(first, rest), fields, context)
    found = _drafts(chain(first, rest), fields, context)
    if not context.labels:
        return drafts.finish(found, context)
    labelled = list(context.held(found, drafts.weight))
    if has_spans:
        _spans_as_tags(labelled, context)
    elif not any(draft.text for draft in labelled):
        drafts.check_plausible(labelled, context)
    drafts.assign_layers(labelled, context)
    drafts.assign_layers([draft.filled for draft in labelled if draft.filled], context)
    _take_layers_from_rows([draft for draft in labelled if draft.extras], context)
    return drafts.finish(labelled, context)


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
    """Knows which of the records' fields hold the text, the id and the tags."""

    def __init__(self, sample: list[Record], context: ReadContext, *, needs_text: bool) -> None:
        self._context = context
        names = list(dict.fromkeys(chain.from_iterable(sample)))
        strings = [name for name in names if any(isinstance(r.get(name), str) for r in sample)]
        self.needs_text = needs_text
        self.tags = _tag_field(sample, context) if context.labels and not needs_text else None
        self.id = self._chosen(names, context.id_field, headings.ID, "id_field")
        usual = headings.TEXT if needs_text else ["text"]
        self.text = self._chosen(names, context.text_field, usual, "text_field", strings)
        if self.text is None and needs_text and sample:
            prose = [name for name in strings if is_prose(record.get(name) for record in sample)]
            if len(prose) != 1:
                cause = (
                    f"It is not clear which field holds the text. {_choose('text_field', names)}"
                )
                raise FormatError(context.name, None, cause)
            self.text = prose[0]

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
        taken, file = {self.id, self.text, *used}, self._context.name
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


def _texts(
    records: Iterable[Numbered], fields: _Fields, context: ReadContext
) -> Iterator[Document]:
    def checked_text(record: Record, line: int) -> tuple[str, int]:
        if context.labels and _holds_spans(record, context):
            context.warn("Spans are read only from a file whose first records have some.")
        text = fields.text_of(record)
        if _LONG_RUN.search(text):  # Only here can a record still be skipped.
            for part in drafts.of_text(Document(None), [text], context.tokenizer):
                drafts.with_sentences(part, context.tokenizer())
        return text, line

    for number, record, (text, line) in fields.parse_each(records, checked_text):
        document = structs.replace(fields.document(record, number), line=line)
        yield from drafts.of_text(document, [text], context.tokenizer)


def _drafts(records: Iterable[Numbered], fields: _Fields, context: ReadContext) -> Iterator[Draft]:
    def parse(record: Record, line: int) -> list[Draft]:
        if fields.needs_text:
            return _drafts_of_spans(fields.text_of(record), record, line, context)
        own = (s for s in _sentences(record) if not any(s.get(n) == [] for n in _WORD_LISTS))
        return [_draft_of_words(sentence, fields.tags, line, context) for sentence in own]

    current = None
    for number, record, found in fields.parse_each(records, parse):
        opened, sent_id = None, fields.id_of(record)
        if drafts.GENERATED.match(f"# generator = {record.get('generator')}"):
            context.accept_tagger_output()
            del record["generator"]
        if fields.needs_text:
            opened, sent_id = fields.document(record, number, _SPAN_FIELDS), None
        elif stated := _stated_document(record):
            if found and stated.id != current:
                opened, current = stated, stated.id
            if headings.heading(fields.id or "") != "id":
                sent_id = None
        elif "sentences" in record or not context.labels:
            words = _words(record)
            used = [words[0]] if words else ["sentences", *_WORD_LISTS]
            opened, sent_id = fields.document(record, number, used), None
        if opened:
            found = found or [Draft()]
            found[0].document, found[0].start = opened, found[0].start or 0
        if found and found[0].sent_id is None and sent_id is not None:
            found[0].sent_id = drafts.one_line(str(sent_id))
        yield from found


def _stated_document(record: Record) -> Document | None:
    """Give the document that a sentence's record says it is in."""
    field = _field(record, headings.DOCUMENT)
    name, metadata = None if field is None else record[field], record.get("metadata")
    if not isinstance(name, str | int) or name == "":
        return None
    return Document(name, (), metadata if isinstance(metadata, dict) else {})


def _field(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    listed = list(names)
    found = headings.find(listed, wanted)
    return None if found is None else listed[found]


def _spans_as_tags(found: list[Draft], context: ReadContext) -> None:
    """Take the spans' labels for plain tags, if the file as a whole shows that they are such."""
    tags = [tag or entities.OUTSIDE for draft in found for tag in draft.layers.get(UNNAMED, ())]
    kinds = {tag[2:] for tag in set(tags) - {entities.OUTSIDE}}
    are_tags = len(kinds) > 1 and kinds <= set(UPOS_TAGS)
    if context.tag_layer.name == UPOS:
        are_tags = are_upos(kinds)
    elif context.tag_layer.kind == "tag" and context.tag_layer.name != MORPHOLOGY:
        covers_most = 2 * tags.count(entities.OUTSIDE) < len(tags)
        are_known = not kinds.isdisjoint(context.tagset)
        are_tags = are_tags or covers_most or are_known or bool(context.layer)
    if are_tags:
        for draft in found:
            own = draft.layers.get(UNNAMED, ())
            draft.layers[UNNAMED] = [(tag or "")[2:] or None for tag in own]


def _take_layers_from_rows(found: list[Draft], context: ReadContext) -> None:
    """Read the CoNLL-U rows of our own export, for the layers that the records' words leave out."""
    given = [dict(draft.layers) for draft in found]
    conllu.take_layers_if_valid(found, context)
    for draft, layers in zip(found, given, strict=True):
        draft.layers = {n: own for n, own in draft.layers.items() if n != LEMMAS} | layers


class _LabelledSpan(NamedTuple):
    start: int
    end: int
    label: str
    text: str | None = None


class _PlacedWord(NamedTuple):
    form: str
    start: int
    end: int
    sentence: int


def _holds_spans(record: Record, context: ReadContext) -> bool:
    """Tell spans, which come with a text, from a text's classes or its words' tags."""
    match record.get("tokens"):
        case [{"pos": str()} | {"tag": str()}, *_] if context.tag_layer.kind != "span":
            return False
        case list() if not isinstance(record.get(context.text_field or "text"), str):
            return False
    has_tags = any(
        isinstance(tags := record.get(name), list) and tags and isinstance(tags[0], str)
        for name in ("ner_tags", "tags")
    )
    is_cut = has_tags and "tokens" in record
    return not is_cut and "words" not in record and any(True for _ in _stated_spans(record))


def _stated_spans(record: Record) -> Iterator[tuple[str, Any]]:
    for name in _SPAN_LISTS:
        for span in found if isinstance(found := record.get(name), list) else ():
            is_triple = isinstance(span, list) and len(span) in (3, 4)
            if is_triple or (isinstance(span, dict) and not span.keys().isdisjoint(_STARTS)):
                yield name, span


def _drafts_of_spans(text: str, record: Record, line: int, context: ReadContext) -> list[Draft]:
    """Cut the text so that every span is whole words of one sentence, and label those."""
    if len(text) > MAX_LINE_CHARACTERS:
        raise LimitError(
            "The length of a text with spans", len(text), MAX_LINE_CHARACTERS, "Split it."
        )
    stated = list(_stated_spans(record))
    is_accepted = record.get("answer", "accept") == "accept"
    prefers_utf16 = any(name in ("label", "labels") or "start_offset" in s for name, s in stated)
    found = _in_code_points([_parse_span(span) for _, span in stated], text, prefers_utf16)
    found = _outermost(found if is_accepted else [], text, context)
    try:
        words = _given_words(record.get("tokens"), text) or _placed_words(
            context.tokenizer().split(text)
        )
    except LimitError as error:
        raise InvalidInputError(str(error)) from error
    words = list(_split_at(words, sorted({edge for span in found for edge in span[:2]}), text))
    is_labelled = is_accepted and any(isinstance(record.get(name), list) for name in _SPAN_LISTS)
    if is_labelled and not stated and "Comments" in record and context.as_ is None:
        is_labelled = False
        context.warn(
            "doccano exports untouched examples too, so lines without spans are unlabelled. If "
            "people found no entity in them, read the file with as=labels (--as labels)."
        )
    tags: list[str | None] = [entities.OUTSIDE if is_labelled else None] * len(words)
    starts = [word.start for word in words]
    for span in found:
        first = bisect_left(starts, span.start)
        for index in range(first, bisect_left(starts, span.end)):
            tags[index] = f"{'B' if index == first else 'I'}-{span.label}"
    return list(_span_sentences(words, tags, text, line))


def _parse_span(span: Any) -> _LabelledSpan:
    if isinstance(span, dict):
        keys = (_STARTS, _ENDS, _LABELS)
        start, end, label = (next((span[k] for k in names if k in span), None) for names in keys)
        text = span.get("text")
    else:
        (start, end, label), text = span[:3], None
    label = label[0] if isinstance(label, list) and label else label
    start, end = (int(n[:12]) if isinstance(n, str) and n.isdecimal() else n for n in (start, end))
    if not (type(start) is type(end) is int and isinstance(label, str) and label.strip()):
        raise InvalidInputError(
            f'{quoted(str(span))} is not a span like [2, 7, "PER"] or '
            '{"start": 2, "end": 7, "label": "PER"}.'
        )
    return _LabelledSpan(start, end, label.strip(), text if isinstance(text, str) else None)


def _in_code_points(
    spans: list[_LabelledSpan], text: str, prefers_utf16: bool
) -> list[_LabelledSpan]:
    """Tools in the browser count an emoji as two. Take the count under which the spans fit."""
    readings = [spans]
    if spans and max(text, default="") > "\uffff":
        units = list(accumulate((2 if c > "\uffff" else 1 for c in text), initial=0))
        converted = [
            span._replace(start=bisect_left(units, span.start), end=bisect_left(units, span.end))
            for span in spans
        ]
        readings.insert(0 if prefers_utf16 else 1, converted)
    chosen = min(readings, key=lambda reading: sum(_mismatch(span, text) for span in reading))
    for span in chosen:
        if _mismatch(span, text) > 1:
            raise InvalidInputError(
                f"The span {span.start}..{span.end} ({quoted(text[span.start : span.end])}) does "
                "not cover whole words of the text. Offsets count characters from 0, and the end "
                "is the first character after the span."
            )
    return chosen


def _mismatch(span: _LabelledSpan, text: str) -> int:
    """Give 0 for a span that fits, 1 for one with a space at its edge, and more if it is wrong."""
    covered = text[span.start : span.end]
    is_inside = 0 <= span.start < span.end <= len(text) and covered.strip()
    if not is_inside or (span.text is not None and span.text.strip() != covered.strip()):
        return 1_000
    cuts = [text[edge - 1 : edge + 1] for edge in span[:2] if 0 < edge < len(text)]
    cuts_a_word = any(
        (pair.isalpha() or pair.isdigit()) and max(pair) < _FIRST_IDEOGRAPH for pair in cuts
    )
    if cuts_a_word and span.text is None:
        return 1_000
    return 0 if covered == covered.strip() else 1


def _outermost(spans: list[_LabelledSpan], text: str, context: ReadContext) -> list[_LabelledSpan]:
    kept: list[_LabelledSpan] = []
    for span in sorted(set(spans), key=lambda span: (span.start, -span.end, span.label)):
        covered = text[span.start : span.end]
        start = span.end - len(covered.lstrip())
        trimmed = span._replace(start=start, end=start + len(covered.strip()))
        if kept and trimmed.start < kept[-1].end:
            context.warn("Where entities overlap, only the first and longest is kept.")
        else:
            kept.append(trimmed)
    return kept


def _placed_words(sentences: Sequence[Sentence]) -> list[_PlacedWord]:
    return [
        _PlacedWord(form, sentence.start + start, sentence.start + end, number)
        for number, sentence in enumerate(sentences)
        for form, (start, end) in zip(sentence.forms, sentence.spans, strict=True)
    ]


def _given_words(tokens: Any, text: str) -> list[_PlacedWord]:
    """Take the record's own tokens, if it has any and they spell its text."""
    words, end = [], 0
    for token in tokens if isinstance(tokens, list) else ():
        form = token
        if isinstance(token, dict):
            has_span = type(token.get("start")) is type(token.get("end")) is int
            form = token.get("text", text[token["start"] : token["end"]] if has_span else None)
        if not isinstance(form, str):
            return []
        if form := form.strip():
            while text[end : end + 1].isspace():
                end += 1
            if not text.startswith(form, end):
                return []
            words.append(_PlacedWord(form, end, end + len(form), 0))
            end += len(form)
    return [] if text[end:].strip() else words


def _split_at(
    words: Sequence[_PlacedWord], edges: Sequence[int], text: str
) -> Iterator[_PlacedWord]:
    done = 0
    for word in words:
        inside = edges[bisect_right(edges, word.start) : bisect_left(edges, word.end)]
        if not inside:
            yield word
        elif word.end > done:  # The words of a multiword token share their span.
            pieces: Iterator[Span] = pairwise([word.start, *inside, word.end])
            yield from (_PlacedWord(text[a:b], a, b, word.sentence) for a, b in pieces)
            done = word.end


def _span_sentences(
    words: Sequence[_PlacedWord], tags: Sequence[str | None], text: str, line: int
) -> Iterator[Draft]:
    draft, first, before = Draft(), 0, None
    for word, tag in zip(words, tags, strict=True):
        if before and word.sentence != before.sentence and not (tag or "").startswith("I-"):
            yield draft
            draft = Draft()
        if not draft.forms:
            draft.start = first = word.start
        draft.lines.append(line)
        draft.forms.append(drafts.one_line(word.form))
        draft.layers.setdefault(UNNAMED, []).append(tag)
        shared = draft.tokens.pop()[1] if before and before[1:3] == word[1:3] else 0
        is_spaced = not text[word.end : word.end + 1].strip()
        draft.tokens.append((text[word.start : word.end], shared + 1, is_spaced))
        draft.text, before = text[first : word.end], word
    if draft.forms:
        yield draft


def _tag_field(sample: Sequence[Record], context: ReadContext) -> str | None:
    """Choose the list that holds the tags, once for the whole file. None if there is none."""
    settings, layer = context.settings, context.tag_layer
    values: dict[str, list[Any]] = {}
    for sentence in chain.from_iterable(map(_sentences, sample)):
        with suppress(InvalidInputError):
            for name, items in _columns(sentence)[1].items():
                values.setdefault(name, []).extend(items)
    tags = {
        name: set(items) - {None, "", NOTHING}
        for name, items in values.items()
        if _are_strings(items)
    }
    named = _likely_fields(values, context)
    readable = [name for name in named if name in tags]
    iob = [name for name in tags if are_entities(tags[name]) and "chunk" not in name.lower()]
    iob = [name for name in iob if name not in ("form", "text", "word", "token", "lemma")]
    if settings.column is None and "form" not in values:
        if layer.name == ENTITIES and len(iob) == 1:
            readable += iob
        elif layer.name == MORPHOLOGY:  # As in a column file: UPOS, entities, any other.
            upos = [name for name in readable if drafts.are_mostly_upos(tags[name])]
            readable = upos + sorted(iob, key=lambda name: name not in named)[:1] + readable
    if readable:
        return readable[0]
    hints = ("tag", "label", "entit", "span")
    unread = [name for name in values if values[name] and any(h in name.lower() for h in hints)]
    others = {_field(tags, headings.certain(other)) for other in context.other_layers}
    if numbered := [name for name in named if all(type(item) is int for item in values[name])]:
        cause = (
            f"{quoted(numbered[0])} holds numbers in place of labels, and the file does not say "
            "what they stand for. Write the labels' names, such as B-PER. A Hugging Face data set "
            f"has them in dataset.features[{quoted(numbered[0])}].feature.names."
        )
    elif not others.issuperset(unread) or settings.column is not None:
        choices = ", ".join(map(quoted, (unread or list(values))[:20]))
        cause = (
            f"It is not clear which field has a tag for each token, for the task {settings.task!r}."
            f" Choose among {choices} with the setting 'column'. Spans need the record's text."
        )
    else:
        return None
    raise FormatError(context.name, None, cause)


def _likely_fields(names: Collection[str], context: ReadContext) -> list[str]:
    """Give the fields whose names suggest the tags, the likeliest first."""
    column, layer = context.settings.column, context.tag_layer
    if column is not None and not column.isdecimal():
        wanted = [headings.heading(column), "tag"]
    elif "form" in names and "tag" in names:  # A reply or an export of ours, whose tag is whole.
        wanted = [headings.heading(field_of(layer.name)), "tag"] if context.layer else ["tag"]
    elif "pos" in names and "tag" in names:  # As spaCy names the coarse and the fine tag.
        wanted = ["tag" if layer.name == XPOS else "pos"]
    elif layer.name == MORPHOLOGY:
        wanted = [*headings.likely(layer), *headings.ENTITY, *headings.XPOS]
    else:
        wanted = list(headings.likely(layer))
    return [name for one in wanted for name in names if headings.heading(name) == one]


def _have_words(sample: Sequence[Record], context: ReadContext) -> bool:
    """Tell whether the records are read for their words. Without labels, a text is preferred."""
    found = sum(bool(_words(record)) or _holds_sentences(record) for record in sample)
    if not context.labels and any(isinstance(record.get("text"), str) for record in sample):
        return any("words" in record for record in sample) and context.text_field is None
    if context.text_field is not None and found:
        return any(isinstance(record.get(context.text_field), list) for record in sample)
    return 2 * found > len(sample) or (found > 0 and not any("text" in r for r in sample))


def _sentences(record: Record) -> list[Record]:
    if not _holds_sentences(record):
        return [record]
    return [item if isinstance(item, dict) else {"words": item} for item in record["sentences"]]


def _columns(record: Record) -> tuple[list[Any], dict[str, list[Any]]]:
    """Give the forms, and every other list of the record or field of its words."""
    if not (words := _words(record)):
        raise InvalidInputError("The record has no list of tokens, as the others have.")
    name, items = words
    if all(isinstance(item, list) and item and isinstance(item[0], str) for item in items):
        items = [dict(zip(("form", "tag"), item, strict=False)) for item in items]
    if all(isinstance(item, dict) for item in items):
        keys = dict.fromkeys(chain.from_iterable(items))
        lists = {key: [item.get(key) for item in items] for key in keys}
        return _forms_of(lists, record), lists
    listed = {key: _listed(value) for key, value in record.items() if key != name}
    lists = {key: values for key, values in listed.items() if values is not None}
    if isinstance(record[name], str):
        lists |= {key: _cut(v) for key, v in record.items() if _is_tag_string(key, v, items)}
    if all(isinstance(span, dict) and "token_start" in span for span in lists.get("spans", [0])):
        lists["ner"] = _tags_of_spans(lists.pop("spans"), len(items))
    return items, lists


def _tags_of_spans(spans: list[Record], count: int) -> list[str]:
    """Turn Prodigy's spans of tokens, whose end is their last token, into tags."""
    tags = ["O"] * count
    for span in spans:
        first, last, label = span["token_start"], span.get("token_end"), span.get("label")
        if not (type(first) is type(last) is int and 0 <= first <= last < count and label):
            raise InvalidInputError(f"The span {quoted(str(span))} does not fit the tokens.")
        tags[first : last + 1] = [f"B-{label}"] + [f"I-{label}"] * (last - first)
    return tags


def _holds_sentences(record: Record) -> bool:
    found = record.get("sentences")
    return isinstance(found, list) and all(isinstance(item, dict | list) for item in found)


def _words(record: Record) -> tuple[str, list[Any]] | None:
    """Give the field that holds the record's words, and those."""
    for wanted in _WORD_LISTS:
        if (name := _field(record, [wanted])) is not None:
            if items := _listed(record[name]):
                return name, items
            cut = _cut(record[name]) if isinstance(record[name], str) else []
            if len(cut) > 1 and any(_is_tag_string(*field, cut) for field in record.items()):
                return name, cut
    return None


def _cut(text: str) -> list[str]:
    """Split at spaces, but no further than shows that there are too many words for a sentence."""
    return text.split(maxsplit=MAX_SENTENCE_WORDS)


def _listed(value: Any) -> list[Any] | None:
    """Give a list, or the one that a table's cell spells as JSON, Python or numpy print it."""
    if isinstance(value, list):
        return value
    if not (isinstance(value, str) and value[:1] == "[" and value[-1:] == "]"):
        return None
    try:
        return msgspec.json.decode(value, type=list[Any])
    except (msgspec.DecodeError, RecursionError):
        if _PYTHON_STRING.sub("", value).strip("[], \n"):
            return None
    items = _PYTHON_STRING.findall(value)
    return [int(n[:12]) if n else re.sub(r"\\(.)", r"\1", a or b) for a, b, n in items]


def _is_tag_string(name: str, value: Any, words: Sequence[str]) -> bool:
    """Tell `B-PER O`, a tag for each word, from a class of the whole text."""
    is_named = isinstance(value, str) and headings.heading(name) in headings.LABELS
    return is_named and len(_cut(value)) == len(words) and value.isupper() and value[0] != "["


def _forms_of(lists: Mapping[str, list[Any]], record: Record) -> list[Any]:
    if name := next((name for name in _FORMS if name in lists), None):
        return lists[name]
    try:  # spaCy's tokens have only their offsets.
        spans = zip(lists["start"], lists["end"], strict=True)
        return [record["text"][start:end] for start, end in spans]
    except (KeyError, TypeError):
        raise InvalidInputError("The tokens have no field `form` or `text`.") from None


def _draft_of_words(record: Record, tag_name: str | None, line: int, context: ReadContext) -> Draft:
    forms, lists = _columns(record)
    if len(forms) > drafts.MAX_SENTENCE_LINES:
        check_size(forms)
    layers = _layers(lists, tag_name, len(forms), context) if context.labels else {}
    if set(map(type, forms)) != {str} or NOT_TEXT.search("".join(forms)):
        form = next(form for form in forms if not isinstance(form, str) or NOT_TEXT.search(form))
        raise InvalidInputError(f"The token {quoted(str(form))} is not text.")
    cleaned = list(map(drafts.one_line, forms))  # spaCy keeps line breaks as tokens.
    if not (words := list(filter(None, cleaned))):
        raise InvalidInputError("The record's tokens are all blank.")
    check_sentence(words)
    draft = Draft([], [line] * len(words), words, tokens=[(word, 1, True) for word in words])
    draft.layers = {name: list(compress(own, cleaned)) for name, own in layers.items()}
    if context.labels and all(cleaned) and len(arcs := _arcs(lists, context)) == len(words):
        draft.layers[SYNTAX] = arcs
    _add_details(draft, record, lists, context)
    if context.labels and lists.keys() >= drafts.TAGGED_FIELDS:
        draft.comments.append(drafts.GENERATOR_LINE)
    if context.labels and len(guesses := lists.get("prediction", ())) == len(forms):
        draft.filled = _filled(draft, list(compress(guesses, cleaned)), context)
    return draft


def _arcs(lists: Mapping[str, list[Any]], context: ReadContext) -> list[str | None]:
    return (
        drafts.arcs_of(lists.get("head", ()), lists.get("deprel", ()))
        if context.reads_syntax
        else []
    )


def _filled(draft: Draft, guesses: list[Any], context: ReadContext) -> Draft:
    """Fill the gaps in a sentence's layers with each word's `prediction`."""
    filled = Draft(lines=draft.lines, forms=draft.forms)
    fields = {UNNAMED: "tag", LEMMAS: "lemma"}
    fields |= {layer.name: field_of(layer.name) for layer in context.other_layers}
    lists = {
        field: [guess.get(field) if isinstance(guess, dict) else None for guess in guesses]
        for field in (*fields.values(), "head", "deprel")
    }
    by_layer = {layer: lists[field] for layer, field in fields.items()}
    for layer, given in (by_layer | {SYNTAX: _arcs(lists, context)}).items():
        own = list(draft.layers.get(layer) or [None] * len(guesses))
        for word, (label, new) in enumerate(zip(own, given, strict=False)):
            is_gap = not label or (layer == UNNAMED and not is_whole(label))
            if is_gap and isinstance(new, str) and new not in _BLANK:
                own[word] = new
        if any(own):
            filled.layers[layer] = own
    return filled


def _layers(
    lists: Mapping[str, list[Any]], tag_name: str | None, count: int, context: ReadContext
) -> dict[str, list[Any]]:
    """Give the labels of the chosen field, the lemmas, and each other layer that a field names."""
    named = {layer.name: _field(lists, headings.certain(layer)) for layer in context.other_layers}
    if lists.keys() >= {"form", "start", "tag", MORPHOLOGY}:  # Elsewhere that field has features.
        named[MORPHOLOGY] = MORPHOLOGY
    layers = {}
    for layer, name in named.items():
        if name is not None and name != tag_name:
            try:
                layers[layer] = _strings(name, lists, count)
            except InvalidInputError:
                context.warn(f"{quoted(name)} was not read where it lacks a tag for each token.")
    for layer, name in ((UNNAMED, tag_name), (LEMMAS, _field(lists, headings.LEMMA))):
        if name is not None and name in lists:
            layers[layer] = _strings(name, lists, count)
    if LEMMAS in layers:
        layers[LEMMAS] = [lemma and (drafts.one_line(lemma) or None) for lemma in layers[LEMMAS]]
    features = lists.get(_field(lists, headings.FEATURES) or "", ())
    for layer, tags in layers.items():
        if len(features) == count and context.has_features(layer) and _are_bare_upos(tags):
            pairs = zip(tags, map(_features, features), strict=True)
            layers[layer] = [tag and tag + rest for tag, rest in pairs]
    return layers


def _are_bare_upos(tags: list[str | None]) -> bool:
    given = set(filter(None, tags))
    return "|" not in "".join(given) and drafts.are_mostly_upos(given)


def _are_strings(values: list[Any]) -> bool:
    return set(map(type, values)) <= {str, type(None)}


def _strings(name: str, lists: Mapping[str, list[Any]], count: int) -> list[Any]:
    values = lists[name]
    if len(values) != count:
        raise InvalidInputError(f"There are {count} tokens, but {len(values)} in {quoted(name)}.")
    if not _are_strings(values):
        raise InvalidInputError(f"{quoted(name)} holds a value that is not text.")
    return [None if value in _BLANK else value for value in values]


def _features(value: Any) -> str:
    if isinstance(value, str) and value[:1] == "{":  # A Python dictionary, printed.
        items = [a or b for a, b, _ in _PYTHON_STRING.findall(value)]
        value = dict(zip(items[::2], items[1::2], strict=False))
    if isinstance(value, dict):
        return "".join(f"|{name}={setting}" for name, setting in value.items())
    return f"|{value}" if isinstance(value, str) and "=" in value else ""


def _add_details(
    draft: Draft, record: Record, lists: Mapping[str, list[Any]], context: ReadContext
) -> None:
    """Add what our own export, and some others, say about the sentence."""
    text, sent_id = record.get("text"), record.get("sent_id")
    draft.text = text.strip() if isinstance(text, str) else None
    draft.sent_id = drafts.one_line(str(sent_id)) if isinstance(sent_id, str | int) else None
    draft.comments = [line.rstrip("\t") for line in _lines(record, "comments") if line[:1] == "#"]
    draft.role = role if (role := record.get("role")) in ("dev", "test") else None
    draft.extras = _extras(_lines(record, "rows"), draft.forms, context.name)
    surfaces, starts = lists.get("token"), lists.get("start")
    if "form" in lists and surfaces and starts and len(starts) == len(draft.forms):
        draft.tokens = []
        for index, (form, surface) in enumerate(zip(draft.forms, surfaces, strict=True)):
            is_shared = surface and index and starts[index] == starts[index - 1]
            words = draft.tokens.pop()[1] + 1 if is_shared else 1
            shown = drafts.one_line(surface) if isinstance(surface, str) else ""
            draft.tokens.append((shown or form, words, True))
    if record.get("space_after") is False:
        draft.tokens[-1] = (*draft.tokens[-1][:2], False)


def _extras(rows: list[str], forms: list[str], name: str) -> Extras | None:
    """Give the cells of a record's CoNLL-U rows, if they are sound and have the record's words."""
    cells = [(0, list(map(str.strip, row.split("\t")))) for row in rows]
    if cells and all(len(row) == len(CONLLU_COLUMNS) and all(row) for _, row in cells):
        with suppress(FormatError):
            parsed = conllu.draft_of([], cells, name)
            return parsed.extras if spelled_out(parsed.forms) == spelled_out(forms) else None
    return None


def _lines(record: Record, name: str) -> list[str]:
    found = record.get(name)
    lines = found if isinstance(found, list) else []
    strings = (line for line in lines if isinstance(line, str))
    return [line for line in strings if not ("\n" in line or "\r" in line or "\0" in line)]
