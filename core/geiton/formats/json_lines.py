"""JSON: a record on each line, or one list of records. A corpus is written a sentence a line."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from geiton.corpus import Document, Sentence
from geiton.errors import FormatError
from geiton.formats import comments, records
from geiton.formats.passages import Passage, ReadContext
from geiton.formats.records import Numbered, Record
from geiton.formats.source import TextSource, numbered_lines, quoted
from geiton.results import TaggedWord

_LISTS = ("documents", "data", "rows", "records", "examples", "items", "annotations", "results")
_SHAPE = 'Each line must be one object, like {"id": 1, "text": "Η γάτα."}.'
_GAP = re.compile(r"[\s,]*")
# Python writes NaN for a missing value, which msgspec would refuse.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


def read(context: ReadContext) -> Iterator[Passage]:
    source = context.source
    return records.read(_lines(source) if _is_in_lines(source) else _list(source), context)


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
    role = comments.value_of(sentence.comments, comments.ROLE) or "train"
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


def _lines(source: TextSource) -> Iterator[Numbered]:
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
