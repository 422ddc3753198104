"""Records, from JSON or from a table: each a text to cut, or words with or without labels."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import msgspec

from geiton import entities
from geiton.document import Document, Sentence, Span
from geiton.errors import FormatError, InvalidInputError, LimitError
from geiton.formats import drafts, headings
from geiton.formats import drafts as comments
from geiton.formats.conllu import COLUMNS
from geiton.formats.drafts import (
    Draft,
    Heading,
    Passage,
    ReadContext,
    are_entities,
    are_upos,
    check_plausible,
    default_id,
    of_text,
    role_comment,
    settle_tags,
    tag_set,
    value_of,
)
from geiton.formats.source import NOT_TEXT, TextSource, numbered_lines, quoted
from geiton.labels import NOTHING, UPOS_TAGS
from geiton.limits import MAX_WORD_CHARACTERS, check_sentence
from geiton.results import TaggedWord
from geiton.settings import Settings

# Texts with labelled spans, as Prodigy, doccano, spaCy and Label Studio write them.


_SPAN_LISTS = ("spans", "entities", "ents", "label", "labels", "annotations", "annotation", "ner")
_SPAN_FIELDS = (*_SPAN_LISTS, "tokens", "answer")
"""What a record's spans are read from. Its other fields are metadata."""
_STARTS = ("start", "start_offset", "start_char", "begin")
_ENDS = ("end", "end_offset", "end_char")
_LABELS = ("label", "labels", "type", "entity", "entity_group", "tag")
_FIRST_IDEOGRAPH = "\u0e00"  # Thai, and the later scripts that put no spaces between words.


class _Entity(NamedTuple):
    start: int
    end: int
    label: str
    text: str | None = None


class _PlacedWord(NamedTuple):
    form: str
    start: int
    end: int
    sentence: int


def _holds_spans(record: Mapping[str, Any], context: ReadContext) -> bool:
    """Tell spans, which come with a text, from a text's classes or its words' tags."""
    match record.get("tokens"):
        case [{"pos": str()} | {"tag": str()}, *_] if context.settings.task != "entities":
            return False
        case list() if not isinstance(record.get(context.text_field or "text"), str):
            return False
    has_tags = any(
        isinstance(tags := record.get(name), list) and tags and isinstance(tags[0], str)
        for name in ("ner_tags", "tags")
    )
    is_cut = has_tags and "tokens" in record
    return not is_cut and "words" not in record and any(True for _ in _stated(record))


def _stated(record: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name in _SPAN_LISTS:
        for span in found if isinstance(found := record.get(name), list) else ():
            is_triple = isinstance(span, list) and len(span) in (3, 4)
            if is_triple or (isinstance(span, dict) and not span.keys().isdisjoint(_STARTS)):
                yield name, span


def _drafts_of_spans(
    text: str, record: Mapping[str, Any], line: int, context: ReadContext
) -> list[Draft]:
    """Cut the text so that every span is whole words of one sentence, and label those."""
    stated = list(_stated(record))
    is_accepted = record.get("answer", "accept") == "accept"
    counts_units = any(name in ("label", "labels") or "start_offset" in s for name, s in stated)
    found = _in_code_points([_entity(span) for _, span in stated], text, counts_units)
    found = _outermost(found if is_accepted else [], text, context)
    try:
        words = _given_words(record.get("tokens"), text) or _cut(context.tokenizer().split(text))
    except LimitError as error:
        raise InvalidInputError(str(error)) from error
    words = list(_split_at(words, sorted({edge for span in found for edge in span[:2]}), text))
    is_labelled = is_accepted and any(isinstance(record.get(name), list) for name in _SPAN_LISTS)
    tags: list[str | None] = [entities.OUTSIDE if is_labelled else None] * len(words)
    starts = [word.start for word in words]
    for span in found:
        first = bisect_left(starts, span.start)
        for index in range(first, bisect_left(starts, span.end)):
            tags[index] = f"{'B' if index == first else 'I'}-{span.label}"
    return list(_span_sentences(words, tags, text, line))


def _entity(span: Any) -> _Entity:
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
    return _Entity(start, end, label.strip(), text if isinstance(text, str) else None)


def _in_code_points(spans: list[_Entity], text: str, counts_units: bool) -> list[_Entity]:
    """Tools in the browser count an emoji as two. Take the count under which the spans fit."""
    readings = [spans]
    if spans and max(text, default="") > "\uffff":
        units = list(accumulate((1 + (character > "\uffff") for character in text), initial=0))
        converted = [
            span._replace(start=bisect_left(units, span.start), end=bisect_left(units, span.end))
            for span in spans
        ]
        readings.insert(0 if counts_units else 1, converted)
    chosen = min(readings, key=lambda reading: sum(_misfit(span, text) for span in reading))
    for span in chosen:
        if _misfit(span, text) > 1:
            raise InvalidInputError(
                f"The span {span.start}..{span.end} ({quoted(text[span.start : span.end])}) does "
                "not cover whole words of the text. Offsets count characters from 0, and the end "
                "is the first character after the span."
            )
    return chosen


def _misfit(span: _Entity, text: str) -> int:
    """Give 0 for a span that fits, 1 for one with a space at its edge, and more if it is wrong."""
    covered = text[span.start : span.end]
    is_inside = 0 <= span.start < span.end <= len(text) and covered.strip()
    if not is_inside or (span.text is not None and span.text.strip() != covered.strip()):
        return 1_000
    cuts = [text[edge - 1 : edge + 1] for edge in span[:2] if 0 < edge < len(text)]
    cuts_a_word = any(
        (pair.isalpha() or pair.isdigit()) and max(pair) < _FIRST_IDEOGRAPH for pair in cuts
    )
    return 1_000 if cuts_a_word and span.text is None else int(covered != covered.strip())


def _outermost(spans: list[_Entity], text: str, context: ReadContext) -> list[_Entity]:
    kept: list[_Entity] = []
    for span in sorted(set(spans), key=lambda span: (span.start, -span.end, span.label)):
        covered = text[span.start : span.end]
        start = span.end - len(covered.lstrip())
        trimmed = span._replace(start=start, end=start + len(covered.strip()))
        if kept and trimmed.start < kept[-1].end:
            context.warn("Where entities overlap, only the first and longest is kept.")
        else:
            kept.append(trimmed)
    return kept


def _cut(sentences: Sequence[Sentence]) -> list[_PlacedWord]:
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
        draft.add(line, word.form, tag)
        draft.tokens.pop()
        shared = draft.tokens.pop()[1] if before and before[1:3] == word[1:3] else 0
        is_spaced = not text[word.end : word.end + 1].strip()
        draft.tokens.append((text[word.start : word.end], shared + 1, is_spaced))
        draft.text, before = text[first : word.end], word
    if draft.forms:
        yield draft


# Choosing which of a record's lists holds the tags, by the lists' names and their values.


def choose_tags(values: Mapping[str, list[Any]], settings: Settings) -> str | None:
    """Give the field's name, or None if the records have no labels. `values` has each field's."""
    tags = {
        name: set(items) - {None, "", NOTHING}
        for name, items in values.items()
        if all(isinstance(item, str | None) for item in items)
    }
    named = _by_name(values, settings)
    readable = [name for name in named if name in tags]
    iob = [name for name in tags if are_entities(tags[name]) and "chunk" not in name.lower()]
    iob = [name for name in iob if name not in ("form", "text", "word", "token", "lemma")]
    if settings.column is None and "form" not in values:
        if settings.task == "entities":
            readable += iob[:1] if len(iob) == 1 else []
        elif settings.task == "morphology":  # As in a column file: UPOS, entities, any other.
            upos = [name for name in readable if are_upos(tags[name])]
            readable = upos + sorted(iob, key=lambda name: name not in named)[:1] + readable
    if readable:
        return readable[0]
    if numbered := [name for name in named if all(type(item) is int for item in values[name])]:
        raise InvalidInputError(
            f"{quoted(numbered[0])} holds numbers in place of labels, and the file does not say "
            "what they stand for. Write the labels' names, such as B-PER. A Hugging Face data set "
            f"has them in dataset.features[{quoted(numbered[0])}].feature.names."
        )
    hints = ("tag", "label", "entit", "span")
    unread = [name for name in values if values[name] and any(h in name.lower() for h in hints)]
    if unread or settings.column is not None:
        choices = ", ".join(map(quoted, (unread or list(values))[:20]))
        raise InvalidInputError(
            f"It is not clear which field has a tag for each token, for the task {settings.task!r}."
            f" Choose among {choices} with the setting 'column'. Spans need the record's text."
        )
    return None


def _by_name(values: Mapping[str, list[Any]], settings: Settings) -> list[str]:
    if settings.column is not None and not settings.column.isdecimal():
        wanted = [headings.heading(settings.column), "tag"]
    elif "form" in values and "tag" in values:
        wanted = ["tag"]  # A reply or an export of ours, whose tag is whole.
    elif "pos" in values and "tag" in values:  # As spaCy names the coarse and the fine tag.
        wanted = ["tag" if settings.task == "xpos" else "pos"]
    else:
        wanted = list(headings.BY_TASK[settings.task])
        wanted += headings.ENTITY + headings.XPOS if settings.task == "morphology" else ()
    return [name for one in wanted for name in values if headings.heading(name[:100]) == one]


# Records whose words are already cut: lists of tokens and tags, or an object for each word.


_WORD_LISTS = ("words", "tokens", "forms", "token", "word", "sentence", "text")
_FORMS = ("form", "text", "word", "token", "orth")
_PYTHON_STRING = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|(-?\d+)""")
_RECORDS_TO_JUDGE_BY = 1_000
_BLANK = (None, "", NOTHING)

_AnyRecord = Mapping[str, Any]


def have_words(sample: Sequence[_AnyRecord], context: ReadContext) -> bool:
    """Tell whether the records are read for their words. Only labels make a text give way."""
    found = sum(bool(_words(record)) or _holds_sentences(record) for record in sample)
    if not context.labels and any(isinstance(record.get("text"), str) for record in sample):
        return any("words" in record for record in sample) and context.text_field is None
    if context.text_field is not None and found:
        return any(isinstance(record.get(context.text_field), list) for record in sample)
    return 2 * found > len(sample) or (found > 0 and not any("text" in r for r in sample))


def document_of(record: _AnyRecord) -> Heading | None:
    names = list(record)
    found = headings.find(names, headings.DOCUMENT)
    name = None if found is None else record[names[found]]
    if not isinstance(name, str | int) or name == "":
        return None
    return Heading(name, metadata if isinstance(metadata := record.get("metadata"), dict) else {})


def tag_field(sample: Sequence[_AnyRecord], context: ReadContext) -> str | None:
    """Choose the list that holds the tags, once for the whole file."""
    if not context.labels:
        return None
    values: dict[str, list[Any]] = {}
    for record in sample[:_RECORDS_TO_JUDGE_BY]:
        for sentence in _sentences(record):
            with suppress(InvalidInputError):
                for name, items in _columns(sentence)[1].items():
                    values.setdefault(name, []).extend(items)
    try:
        return choose_tags(values, context.settings)
    except InvalidInputError as error:
        raise FormatError(context.name, None, str(error)) from error


def drafts_of(
    record: _AnyRecord, tags: str | None, line: int, context: ReadContext
) -> tuple[list[Draft], list[str]]:
    """Give the record's sentences, and the fields that they were read from."""
    drafts = []
    for sentence in _sentences(record):
        if not any(sentence.get(name) == [] for name in _WORD_LISTS):
            forms, lists = _columns(sentence)
            drafts.append(_draft(forms, lists, tags, line, context))
            _add_context(drafts[-1], sentence, lists)
    words = _words(record)
    return drafts, [words[0]] if words else ["sentences", *_WORD_LISTS]


def _sentences(record: _AnyRecord) -> list[_AnyRecord]:
    if not _holds_sentences(record):
        return [record]
    return [item if isinstance(item, dict) else {"words": item} for item in record["sentences"]]


def _columns(record: _AnyRecord) -> tuple[list[Any], dict[str, list[Any]]]:
    """Give the forms, and every other list of the record or field of its words."""
    if not (words := _words(record)):
        raise InvalidInputError("The record has no list of tokens, as the others have.")
    name, items = words
    if all(isinstance(item, list) and item and isinstance(item[0], str) for item in items):
        items = [dict(zip(("form", "tag"), item, strict=False)) for item in items]
    if all(isinstance(item, dict) for item in items):
        keys = dict.fromkeys(key for item in items for key in item)
        lists = {key: [item.get(key) for item in items] for key in keys}
        return _forms_of(lists, record), lists
    listed = {key: _listed(value) for key, value in record.items() if key != name}
    lists = {key: values for key, values in listed.items() if values is not None}
    if isinstance(record[name], str):
        lists |= {key: v.split() for key, v in record.items() if _is_tag_string(key, v, items)}
    if all(isinstance(span, dict) and "token_start" in span for span in lists.get("spans", [0])):
        lists["ner"] = _tags_of_spans(lists.pop("spans"), len(items))
    return items, lists


def _tags_of_spans(spans: list[_AnyRecord], count: int) -> list[str]:
    """Turn Prodigy's spans of tokens, whose end is their last token, into tags."""
    tags = ["O"] * count
    for span in spans:
        first, last, label = span["token_start"], span.get("token_end"), span.get("label")
        if not (type(first) is type(last) is int and 0 <= first <= last < count and label):
            raise InvalidInputError(f"The span {quoted(str(span))} does not fit the tokens.")
        tags[first : last + 1] = [f"B-{label}"] + [f"I-{label}"] * (last - first)
    return tags


def _holds_sentences(record: _AnyRecord) -> bool:
    found = record.get("sentences")
    return isinstance(found, list) and all(isinstance(item, dict | list) for item in found)


def _words(record: _AnyRecord) -> tuple[str, list[Any]] | None:
    names = list(record)
    for wanted in _WORD_LISTS:
        if (found := headings.find(names, [wanted])) is not None:
            name, value = names[found], record[names[found]]
            if items := _listed(value):
                return name, items
            cut = value.split() if isinstance(value, str) else []
            if len(cut) > 1 and any(_is_tag_string(*field, cut) for field in record.items()):
                return name, cut
    return None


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
    is_named = isinstance(value, str) and headings.heading(name[:100]) in headings.LABELS
    return is_named and len(value.split()) == len(words) and value.isupper() and value[0] != "["


def _forms_of(lists: Mapping[str, list[Any]], record: _AnyRecord) -> list[Any]:
    if name := next((name for name in _FORMS if name in lists), None):
        return lists[name]
    try:  # spaCy's tokens have only their offsets.
        spans = zip(lists["start"], lists["end"], strict=True)
        return [record["text"][start:end] for start, end in spans]
    except (KeyError, TypeError):
        raise InvalidInputError("The tokens have no field `form` or `text`.") from None


def _draft(
    forms: list[Any],
    lists: Mapping[str, list[Any]],
    tag_name: str | None,
    line: int,
    context: ReadContext,
) -> Draft:
    nothing: list[Any] = [None] * len(forms)
    tags = lemmas = nothing
    if context.labels:
        names = list(lists)
        if tag_name in lists:
            tags = _tags(lists, tag_name or "", len(forms), context)
        if (found := headings.find(names, headings.LEMMA)) is not None:
            lemmas = _strings(names[found], lists, len(forms))
    draft = Draft()
    for form, tag, lemma in zip(forms, tags, lemmas, strict=True):
        if not isinstance(form, str) or NOT_TEXT.search(form):
            raise InvalidInputError(f"The token {quoted(str(form))} is not text.")
        if form.strip():  # spaCy keeps line breaks as tokens.
            draft.add(line, " ".join(form.split()), tag, lemma)
    if not draft.forms:
        raise InvalidInputError("The record's tokens are all blank.")
    check_sentence(draft.forms)
    return draft


def _tags(lists: Mapping[str, list[Any]], name: str, count: int, context: ReadContext) -> list[Any]:
    settings, names = context.settings, list(lists)
    tags = _strings(name, lists, count)
    features = headings.find(names, headings.FEATURES)
    if features is None or settings.task != "morphology" or any("|" in (t or "") for t in tags):
        return tags
    if not are_upos(set(filter(None, tags))) or len(lists[names[features]]) != count:
        return tags
    spelled = map(_features, lists[names[features]])
    return [tag and tag + rest for tag, rest in zip(tags, spelled, strict=True)]


def _strings(name: str, lists: Mapping[str, list[Any]], count: int) -> list[Any]:
    values = lists[name]
    if len(values) != count:
        raise InvalidInputError(f"There are {count} tokens, but {len(values)} in {quoted(name)}.")
    if not all(isinstance(value, str | None) for value in values):
        raise InvalidInputError(f"{quoted(name)} holds a value that is not text.")
    return [None if value in _BLANK else value for value in values]


def _features(value: Any) -> str:
    if isinstance(value, str) and value[:1] == "{":  # A Python dictionary, printed.
        items = [a or b for a, b, _ in _PYTHON_STRING.findall(value)]
        value = dict(zip(items[::2], items[1::2], strict=False))
    if isinstance(value, dict):
        return "".join(f"|{name}={setting}" for name, setting in value.items())
    return f"|{value}" if isinstance(value, str) and "=" in value else ""


def _add_context(draft: Draft, record: _AnyRecord, lists: Mapping[str, list[Any]]) -> None:
    """Add what our own export, and some others, say about the sentence."""
    text, sent_id = record.get("text"), record.get("sent_id")
    draft.text = text.strip() if isinstance(text, str) else None
    draft.sent_id = str(sent_id) if isinstance(sent_id, str | int) else None
    draft.comments = [line for line in _lines(record, "comments") if line.startswith("#")]
    role = role_comment(str(record.get("role")))
    if comments.ROLE.match(role) and role not in draft.comments:
        draft.comments.append(role)
    cells = [row.split("\t") for row in _lines(record, "rows")]
    if all(len(row) == len(COLUMNS) and all(row) for row in cells):
        forms = [row[1] for row in cells if row[0].isdigit()]
        draft.rows = list(map("\t".join, cells)) if forms == draft.forms else []
    surfaces, starts = lists.get("token"), lists.get("start")
    if "form" in lists and surfaces and starts and len(starts) == len(draft.forms):
        draft.tokens = []
        for index, (form, surface) in enumerate(zip(draft.forms, surfaces, strict=True)):
            is_shared = surface and index and starts[index] == starts[index - 1]
            words = draft.tokens.pop()[1] + 1 if is_shared else 1
            draft.tokens.append((surface if isinstance(surface, str) else form, words, True))
    if record.get("space_after") is False:
        draft.tokens[-1] = (*draft.tokens[-1][:2], False)


def _lines(record: _AnyRecord, name: str) -> list[str]:
    found = record.get(name)
    lines = found if isinstance(found, list) else []
    return [line for line in lines if isinstance(line, str) and not re.search("[\r\n\0]", line)]


Record = dict[str, Any]
Numbered = tuple[int, Record | FormatError]
"""A record with its line, or what is wrong with that line."""
_CHARACTERS_TO_JUDGE_BY = 5_000_000


def read(records: Iterable[Numbered], context: ReadContext) -> Iterator[Passage]:
    rest = _with_nested_fields(records, context)
    first = list(_first(rest, _CHARACTERS_TO_JUDGE_BY // (1 if context.labels else 50)))
    sample = [record for _, record in first if isinstance(record, dict)]
    numbered = enumerate(chain(first, rest), start=1)
    has_spans = context.labels and any(_holds_spans(record, context) for record in sample)
    has_words = not has_spans and have_words(sample, context)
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
        check_plausible(labelled, context.settings, context.name)
    settle_tags(labelled, context.settings, context.name)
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
        self.tags = None if needs_text else tag_field(sample, context)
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
            if context.labels and _holds_spans(record, context):
                context.warn("Spans are read only from a file whose first records have some.")
            name = fields.id_of(record)
            text = fields.text_of(record)
            if max(map(len, text.split()), default=0) > MAX_WORD_CHARACTERS:
                context.tokenizer().split(text)  # Only here can a record still be skipped.
        except InvalidInputError as error:
            _bad(context, line, error, name)
            continue
        name = default_id(context.name, number) if name is None else name
        document = Passage(context.name, name, fields.others(record), line=line, is_named=True)
        yield from of_text(document, [text], context.tokenizer)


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
                found = _drafts_of_spans(fields.text_of(record), record, line, context)
                used: Iterable[str] = _SPAN_FIELDS
            else:
                found, used = drafts_of(record, fields.tags, line, context)
        except InvalidInputError as error:
            _bad(context, line, error, name)
            continue
        if not fields.needs_text and (stated := document_of(record)):
            # Sentences that say which document they are in.
            if found and stated.id != document:
                found[0].heading, document = stated, stated.id
            if found and headings.heading(fields.id or "") == "id":
                _name_sentence(found[0], name)
        elif fields.needs_text or "sentences" in record or not context.labels:
            found = found or [Draft()]
            name = default_id(context.name, number) if name is None else name
            found[0].heading = Heading(name, fields.others(record, used))
        elif found:
            _name_sentence(found[0], name)
        yield from found


def _name_sentence(draft: Draft, name: str | int | None) -> None:
    if draft.sent_id is None and name is not None:
        draft.sent_id = str(name)


def _interpret_spans(found: list[Draft], context: ReadContext) -> None:
    """Settle what only the whole file shows: whether the spans are entities or parts of speech."""
    kinds = {tag[2:] for tag in tag_set(found) - {entities.OUTSIDE}}
    are_parts_of_speech = len(kinds) > 1 and kinds <= set(UPOS_TAGS)
    if are_parts_of_speech or context.settings.task in ("upos", "xpos"):
        for draft in found:
            draft.tags = [(tag or "")[2:] or None for tag in draft.tags]


# JSON: a record on each line, or one list of records. A corpus is written a sentence a line.


_LISTS = ("documents", "data", "rows", "records", "examples", "items", "annotations", "results")
_SHAPE = 'Each line must be one object, like {"id": 1, "text": "Η γάτα."}.'
_GAP = re.compile(r"[\s,]*")
# Python writes NaN for a missing value, which msgspec would refuse.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


def read_json(context: ReadContext) -> Iterator[Passage]:
    source = context.source
    return read(_json_lines(source) if _is_in_lines(source) else _list(source), context)


def describe(
    document: Document, sentence: Sentence, guesses: Sequence[TaggedWord | None] = ()
) -> dict[str, Any]:
    """Give a sentence of a corpus as its line has it. A guess never takes a label's place."""
    words = []
    lemmas = sentence.word_lemmas
    for start, end, members in sentence.tokens():
        for index in members:
            word = {"form": sentence.forms[index], "start": start, "end": end}
            word["tag"] = sentence.tags[index]
            optional = {
                "token": sentence.text[start:end] if len(members) > 1 else None,
                "lemma": lemmas[index],
                "prediction": _prediction(guesses[index]) if guesses else None,
            }
            words.append(word | {name: value for name, value in optional.items() if value})
    role = value_of(sentence.comments, comments.ROLE) or "train"
    line: dict[str, Any] = {
        "sent_id": sentence.sent_id,
        "role": role,
        "text": sentence.text,
        "words": words,
    }
    extras = {
        "document": document.id,
        "metadata": document.metadata,
        "comments": [text for text in sentence.comments if not comments.ROLE.match(text)],
        "rows": sentence.rows,
    }
    line |= {name: value for name, value in extras.items() if value}
    return line if sentence.space_after else line | {"space_after": False}


def _prediction(word: TaggedWord | None) -> dict[str, Any] | None:
    if word is None:
        return None
    return {"tag": word.tag, "lemma": word.lemma, "confidence": word.confidence}


def _is_in_lines(source: TextSource) -> bool:
    """Tell JSON Lines, whose first line may be the bad one, from JSON laid out over many."""
    lines = [line for _, line in numbered_lines(source.sample) if line.strip()]
    if len(lines) > 1 and lines[0].strip() not in ("[", "{", "[{", "[["):
        return any(line.lstrip()[0] in "{[" and line.rstrip()[-1] in "}]" for line in lines[:-1])
    is_list = re.match(r"\s*\[\s*([{\]]|\[\s*\[|\[.*?,\s*\{)", source.sample[:10_000])
    is_list_of_texts = re.match(r'\s*\[\s*"[^"]* [^"]*"\s*(,\s*"|\])', source.sample[:10_000])
    return len(lines) <= 1 and not (is_list or is_list_of_texts)


def _json_lines(source: TextSource) -> Iterator[Numbered]:
    for number, line in source.lines():
        if line.strip():
            yield from _parsed(line, source.name, number)


def _list(source: TextSource) -> Iterator[Numbered]:
    """Read one JSON value. If it is a list, note the line on which each of its items starts."""
    text = source.whole()
    start, line, counted = len(text) - len(text.lstrip()), 1, 0
    is_list = text.startswith("[", start)
    start += is_list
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


def _parsed(text: str, name: str, line: int) -> Iterator[Numbered]:
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        yield line, _invalid(error, name, line)
    else:
        yield from _records(value, text, name, line)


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
    wrapped = isinstance(value, dict) and "text" not in value and "tokens" not in value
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
        case {"data": str() as text, **rest} if "text" not in rest:
            return {"text": text} | {
                str(name): field for name, field in rest.items()
            }  # Older versions of doccano.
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
        case [*_, {"result": list() as results}] if not annotations[-1].get("was_cancelled"):
            return {"spans": [item.get("value") for item in results if isinstance(item, dict)]}
    return {}
