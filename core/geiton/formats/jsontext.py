"""From JSON, in a file or in a table's cell, to records and lists."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from geiton.errors import FormatError, LimitError, quoted
from geiton.formats.source import TextSource, numbered_lines
from geiton.limits import MAX_RECORD_CHARACTERS, MAX_RECORD_VALUES

Record = dict[str, Any]
Numbered = tuple[int, Record | FormatError]
"""A record with its line, or what is wrong with that line."""
TASK_ANNOTATIONS = "\0task"
"""Where a Label Studio task's annotations are kept, apart from the fields of its data."""

_LISTS = ("documents", "data", "rows", "records", "examples", "items", "annotations", "results")
EXAMPLE = '{"id": 1, "text": "Η γάτα."}'
_SHAPE = f"Each line must be one object, like {EXAMPLE}."
_OPENING = re.compile(r'\s*(\[?[\[{]|\{.*"(sentences|documents)": ?\[)\s*')
"""The first line of JSON that is laid out over many, as the tagger's output is."""
_GAP = re.compile(r"[\s,]*")
# Python writes NaN for a missing value, which msgspec would refuse.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
PYTHON_STRING = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|(-?\d+)""")
_NESTED = re.compile(r"\[\s*[\[({]")
_LONGEST_LITERAL = 500_000
"""Python's parser takes far more memory than JSON's."""


def records_in(source: TextSource) -> Iterator[Numbered]:
    """Read a record on each line, or one list of records."""
    return _json_lines(source) if _is_in_lines(source) else _json_list(source)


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
        elif wrapped and "generator" in value and "sentences" in record:
            yield line, {"generator": value["generator"], **record}  # A reply says it only once.
        else:
            yield line, record


def _as_record(value: Any) -> Record | None:
    """Give the other shapes in which tools write an example the shape of a flat record."""
    match value:
        case {"data": dict() as data, **rest} if "text" not in rest:
            fields = {str(name): field for name, field in data.items()}
            annotations = rest.get("annotations") or rest.get("completions")  # Before 1.0.
            return {"id": rest.get("id"), **fields, TASK_ANNOTATIONS: annotations}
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


def listed(value: Any) -> list[Any] | None:
    """Give a list, or the one that a table's cell spells as JSON, Python or numpy print it."""
    if isinstance(value, list):
        return value
    if not (isinstance(value, str) and value[:1] == "[" and value[-1:] == "]"):
        return None
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(value, type=list[Any])
    if _NESTED.match(value):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            return msgspec.json.decode(
                msgspec.json.encode(ast.literal_eval(value[:_LONGEST_LITERAL])), type=list[Any]
            )
        return None
    if PYTHON_STRING.sub("", value).strip("[], \n"):
        return None
    items = PYTHON_STRING.findall(value)
    return [int(n[:12]) if n else re.sub(r"\\(.)", r"\1", a or b) for a, b, n in items]
