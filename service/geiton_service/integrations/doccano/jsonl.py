"""doccano's JSONL: a text and its labelled spans on each line."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from geiton.errors import FormatError
from geiton.formats.source import numbered_lines

SHAPE = 'Each line must be like {"text": "Η Μαρία", "label": [[2, 7, "PER"]]}.'


class LabelledSpan(NamedTuple):
    start: int
    end: int
    label: str


class Example(NamedTuple):
    line: int
    text: str
    spans: list[LabelledSpan]


class _NamedSpan(Struct):
    start_offset: int
    end_offset: int
    label: str


_Spans = list[LabelledSpan | _NamedSpan] | None


class _Line(Struct):
    """Projects with relations export `entities`, and older versions `data` and `labels`."""

    text: str | None = None
    data: object = None
    label: _Spans = None
    labels: _Spans = None
    entities: _Spans = None


def read(content: str, name: str) -> Iterator[Example]:
    # Numbers in quotes, as a spreadsheet or script leaves them, are still numbers.
    decoder = msgspec.json.Decoder(_Line, strict=False)
    for number, line in numbered_lines(content):
        if not line.strip():
            continue
        try:
            found = decoder.decode(line)
        except msgspec.DecodeError as error:
            raise FormatError(name, number, f"{error}. {SHAPE}") from error
        except RecursionError:
            raise FormatError(name, number, f"The JSON is nested too deeply. {SHAPE}") from None
        text = found.data if found.text is None else found.text
        if not isinstance(text, str):
            raise FormatError(name, number, f"There is no `text`. {SHAPE}")
        spans = found.label or found.entities or found.labels or []
        yield Example(number, text, list(map(_plain, spans)))


def write(text: str, spans: list[LabelledSpan], sent_id: str) -> bytes:
    """doccano keeps the further key as the example's metadata."""
    return msgspec.json.encode({"text": text, "label": spans, "sent_id": sent_id}) + b"\n"


def _plain(span: LabelledSpan | _NamedSpan) -> LabelledSpan:
    if isinstance(span, _NamedSpan):
        return LabelledSpan(span.start_offset, span.end_offset, span.label)
    return span
