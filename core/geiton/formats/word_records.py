"""Records whose words are already cut: lists of tokens and tags, or an object for each word."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from geiton.errors import FormatError, InvalidInputError
from geiton.formats import comments, headings, schemes
from geiton.formats.drafts import Draft, Heading
from geiton.formats.passages import ReadContext
from geiton.formats.places import COLUMNS
from geiton.formats.source import NOT_TEXT, quoted
from geiton.formats.tag_fields import choose_tags
from geiton.labels import NOTHING
from geiton.runtime.limits import check_sentence

_WORD_LISTS = ("words", "tokens", "forms", "token", "word", "sentence", "text")
_FORMS = ("form", "text", "word", "token", "orth")
_PYTHON_STRING = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|(-?\d+)""")
_RECORDS_TO_JUDGE_BY = 1_000
_BLANK = (None, "", NOTHING)

Record = Mapping[str, Any]


def have_words(sample: Sequence[Record], context: ReadContext) -> bool:
    """Tell whether the records are read for their words. Only labels make a text give way."""
    found = sum(bool(_words(record)) or _holds_sentences(record) for record in sample)
    if not context.labels and any(isinstance(record.get("text"), str) for record in sample):
        return any("words" in record for record in sample) and context.text_field is None
    if context.text_field is not None and found:
        return any(isinstance(record.get(context.text_field), list) for record in sample)
    return 2 * found > len(sample) or (found > 0 and not any("text" in r for r in sample))


def document_of(record: Record) -> Heading | None:
    names = list(record)
    found = headings.find(names, headings.DOCUMENT)
    name = None if found is None else record[names[found]]
    if not isinstance(name, str | int) or name == "":
        return None
    return Heading(name, metadata if isinstance(metadata := record.get("metadata"), dict) else {})


def tag_field(sample: Sequence[Record], context: ReadContext) -> str | None:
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
    record: Record, tags: str | None, line: int, context: ReadContext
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


def _forms_of(lists: Mapping[str, list[Any]], record: Record) -> list[Any]:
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
    if not schemes.are_upos(set(filter(None, tags))) or len(lists[names[features]]) != count:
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


def _add_context(draft: Draft, record: Record, lists: Mapping[str, list[Any]]) -> None:
    """Add what our own export, and some others, say about the sentence."""
    text, sent_id = record.get("text"), record.get("sent_id")
    draft.text = text.strip() if isinstance(text, str) else None
    draft.sent_id = str(sent_id) if isinstance(sent_id, str | int) else None
    draft.comments = [line for line in _lines(record, "comments") if line.startswith("#")]
    role = comments.role_comment(str(record.get("role")))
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


def _lines(record: Record, name: str) -> list[str]:
    found = record.get(name)
    lines = found if isinstance(found, list) else []
    return [line for line in lines if isinstance(line, str) and not re.search("[\r\n\0]", line)]
