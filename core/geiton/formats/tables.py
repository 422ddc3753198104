"""A table with a text in each row, as CSV or TSV. The other columns are its id and metadata."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from geiton.entities import is_iob
from geiton.errors import FormatError
from geiton.formats import drafts, headings, records
from geiton.formats.drafts import Passage, ReadContext
from geiton.formats.records import Numbered, is_prose
from geiton.formats.source import SAMPLE_CHARACTERS, numbered_lines, quoted
from geiton.limits import MAX_RECORD_CHARACTERS

_SEPARATORS = "\t,;|"
_COMMENT = re.compile(r"^#[ \t].*", re.MULTILINE)
_TITLE_ROWS = 10
_SAMPLE_ROWS = 200

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))


class _Shape(NamedTuple):
    separator: str
    is_quoted: bool
    rows: list[list[str]]
    """The first rows below the header."""
    header: list[str] | None = None
    skipped: int = 0
    """The rows to pass over: the header, and any title above it."""
    above: Sequence[list[str]] = ()


def looks_like_texts(text: str, text_field: str | None, *, is_table: bool) -> bool:
    """Tell a table of texts from one of words and from prose. `is_table` rules out prose."""
    shape = _shape(_COMMENT.sub("", text), text_field)
    width = _usual_width(shape.rows)
    columns = [[row[n] for row in shape.rows if len(row) == width] for n in range(min(width, 500))]
    if shape.header is None:
        return is_table and any(map(is_prose, columns))
    if text_field is not None:
        return True
    words = headings.find(shape.header, headings.WORD)
    if words is not None and words < len(columns):
        return 2 * sum(cell[:1] == "[" or " " in cell for cell in columns[words]) > len(shape.rows)
    named = headings.find(shape.header, headings.TEXT)
    if named is None or named >= len(columns) or _is_a_word(shape, columns, named):
        return any(map(is_prose, columns)) if is_table else named is not None and not shape.rows
    tags = headings.find(shape.header, headings.LABELS)
    if tags is not None and tags < len(columns) and not any(" " in c for c in columns[named]):
        values = set(columns[tags]) - {""}
        return not (drafts.are_entities(values) or all(map(str.isupper, values)))
    return is_table or width == len(shape.header) > 1


def _is_a_word(shape: _Shape, columns: list[list[str]], named: int) -> bool:
    """Tell whether a supposed header is a tagged word, such as `review NOUN`, among others."""
    if any(" " in cell.strip() for cell in columns[named]):
        return False
    header = shape.header or []
    others = [(cell, column) for cell, column in zip(header, columns, strict=False) if cell]
    return any(sum(map(bool, row)) >= len(others) for row in shape.above) or any(
        cell in column or drafts.are_upos({cell}) or is_iob([cell])
        for cell, column in others
        if cell != header[named]
    )


def read(context: ReadContext) -> Iterator[Passage]:
    return records.read(_records(context), context)


def _rows(lines: Iterable[str], separator: str, is_quoted: bool) -> Iterator[list[str]]:
    return csv.reader(
        (line + "\n" for line in lines),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=separator != "\t",
        strict=True,
    )


def _sample(text: str, separator: str) -> _Shape:
    lines = [line for _, line in numbered_lines(text[:SAMPLE_CHARACTERS])]
    is_cut = len(text) >= SAMPLE_CHARACTERS and len(lines) > 2
    rows: list[list[str]] = []
    try:
        for row in _rows(lines[:-1] if is_cut else lines, separator, True):
            rows += [row] * any(map(str.strip, row))
            if len(rows) == _SAMPLE_ROWS:
                break
    except csv.Error as error:
        # Many programs write TSV without quoting, so a text may begin with a quotation mark.
        if separator == "\t" and not (is_cut and "end of data" in str(error)):
            plain = [row for row in _rows(lines, separator, False) if any(map(str.strip, row))]
            return _Shape(separator, False, plain[:_SAMPLE_ROWS])
    return _Shape(separator, True, rows)


def _shape(text: str, text_field: str | None) -> _Shape:
    shapes = [_sample(text, separator) for separator in _SEPARATORS]
    wanted = [headings.heading(text_field)] if text_field else headings.TEXT + headings.WORD
    headed = [
        shape._replace(
            rows=shape.rows[index + 1 :], header=row, skipped=index + 1, above=shape.rows[:index]
        )
        for shape in shapes
        for index, row in enumerate(shape.rows[:_TITLE_ROWS])
        if headings.find(row, wanted) is not None
        and row[0][:1] != "<"
        and not is_prose([max(row, key=len)])
    ]
    if headed:
        # Tabs win a draw: in a lone column of texts, commas are more likely a part of them.
        return max(headed, key=lambda s: (sum(map(bool, s.header or ())), -s.skipped))
    shape = max(shapes, key=_evenness)
    if not _evenness(shape):
        shape = shapes[0]
    first, *others = shape.rows or [[]]
    is_heading = all(len(cell.split()) < 3 and not cell.strip().isdecimal() for cell in first)
    if others and is_heading and not any(is_prose([cell]) or cell.endswith(".") for cell in first):
        return shape._replace(rows=others, header=first, skipped=1)
    return shape


def _evenness(shape: _Shape) -> int:
    """Count the rows that have the usual number of cells, if most have and it is not one."""
    widths = Counter(len(row) for row in shape.rows if len(row) > 1)
    even = max(widths.values(), default=0)
    return even if even > 0.8 * len(shape.rows) else 0


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def _records(context: ReadContext) -> Iterator[Numbered]:
    shape = _shape(context.source.sample, context.text_field)
    width = _usual_width(shape.rows)
    names = _names(shape, width)
    # A column with no name and no value is a spreadsheet's padding.
    padding = {str(n) for n, cell in enumerate(shape.header or (), start=1) if not cell.strip()}
    rows = _rows((line for _, line in context.source.lines()), shape.separator, shape.is_quoted)
    line, to_skip = 1, shape.skipped
    while True:
        try:
            row = next(rows, None)
        except csv.Error as error:
            cause = f'The row is not valid CSV ({error}). A " in a quoted cell is written "".'
            yield line, FormatError(context.name, line, cause)
            row = []
        if row is None:
            return
        is_filled = any(map(str.strip, row))
        if to_skip:
            to_skip -= is_filled
        elif (is_filled or len(row) == len(names) == 1) and row != shape.header:
            fits = len(row) in (len(names), max(width, len(names)))
            if fits and not any(map(str.strip, row[len(names) :])):
                pairs = zip(names, row, strict=False)
                yield line, {name: cell for name, cell in pairs if cell or name not in padding}
            else:
                yield line, FormatError(context.name, line, _misfit(row, len(names)))
        line = rows.line_num + 1  # type: ignore[attr-defined]


def _names(shape: _Shape, width: int) -> list[str]:
    """Name every column. Those without a name go by their number, from 1."""
    if shape.header is None:
        firsts = [row[0] for row in shape.rows]
        has_ids = width > 1 and len(set(firsts)) == len(firsts) and not is_prose(firsts)
        return (
            ["text"] if width == 1 else ["id" if has_ids else "1", *map(str, range(2, width + 1))]
        )
    names: dict[str, None] = {}
    for number, cell in enumerate(shape.header, start=1):
        name = cell.strip()
        names[name if name and name not in names else f"{name} {number}".strip()] = None
    return list(names)


def _misfit(row: list[str], width: int) -> str:
    return (
        f"The row that starts with {quoted(row[0])} has {len(row)} cell{'s' * (len(row) > 1)}, and "
        f"the table has {width}. Put quotation marks around a text that holds a separator or a "
        "line break."
    )
