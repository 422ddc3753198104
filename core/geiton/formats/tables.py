"""A table with a text in each row, as CSV or TSV. The other columns are its id and metadata."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from geiton.document import Document
from geiton.entities import is_iob
from geiton.errors import FormatError, counted, quoted
from geiton.formats import drafts, headings, records
from geiton.formats.drafts import ReadContext
from geiton.formats.records import Numbered, is_prose
from geiton.formats.separators import Dialect, sniff
from geiton.formats.source import SAMPLE_CHARACTERS, numbered_lines
from geiton.labels import are_upos
from geiton.limits import MAX_RECORD_CHARACTERS

_SEPARATORS = "\t,;|"
_COMMENT = re.compile(r"^#[ \t].*", re.MULTILINE)
_TITLE_ROWS = 10


class _Table(NamedTuple):
    """What a table's first lines show."""

    dialect: Dialect
    rows: list[list[str]]
    """The first rows below the header."""
    header: list[str] | None = None
    title: Sequence[list[str]] = ()
    """The rows above the header."""

    @property
    def width(self) -> int:
        return Counter(map(len, self.rows)).most_common(1)[0][0] if self.rows else 0


def read(context: ReadContext) -> Iterator[Document]:
    return records.read(_records(context), context)


def looks_like_texts(text: str, text_field: str | None, *, is_table: bool) -> bool:
    """Tell a table of texts from one of words and from prose. `is_table` rules out prose."""
    table = _first_lines(_COMMENT.sub("", text), text_field)
    width = table.width
    columns = [[row[n] for row in table.rows if len(row) == width] for n in range(min(width, 500))]
    if table.header is None:
        return is_table and any(map(is_prose, columns))
    if text_field is not None:
        return True
    words = headings.find(table.header, headings.WORD)
    if words is not None and words < len(columns):
        return 2 * sum(cell[:1] == "[" or " " in cell for cell in columns[words]) > len(table.rows)
    named = headings.find(table.header, headings.TEXT)
    if named is None or named >= len(columns) or _is_a_word(table, columns, named):
        return any(map(is_prose, columns)) if is_table else named is not None and not table.rows
    tags = headings.find(table.header, headings.LABELS)
    if tags is not None and tags < len(columns) and not any(" " in c for c in columns[named]):
        values = set(columns[tags]) - {""}
        return not (drafts.are_entities(values) or all(map(str.isupper, values)))
    return is_table or width == len(table.header) > 1


def _is_a_word(table: _Table, columns: list[list[str]], named: int) -> bool:
    """Tell whether a supposed header is a tagged word, such as `review NOUN`, among others."""
    if any(" " in cell.strip() for cell in columns[named]):
        return False
    header = table.header or []
    others = [(cell, column) for cell, column in zip(header, columns, strict=False) if cell]
    return any(sum(map(bool, row)) >= len(others) for row in table.title) or any(
        cell in column or are_upos({cell}) or is_iob([cell])
        for cell, column in others
        if cell != header[named]
    )


def _first_lines(text: str, text_field: str | None) -> _Table:
    """Take the separator that shows a header with a known name, or else the most even one."""
    lines = [line for _, line in numbered_lines(text[:SAMPLE_CHARACTERS])]
    is_cut = len(text) >= SAMPLE_CHARACTERS and len(lines) > 2
    dialects = map(Dialect, _SEPARATORS)
    ranked = sniff(lines[:-1] if is_cut else lines, dialects, multiline=True, cut=is_cut)
    # Tabs win a tie: in a lone column of texts, commas are more likely a part of them.
    samples = sorted(ranked, key=lambda sample: _SEPARATORS.index(sample.dialect.separator))
    wanted = [headings.heading(text_field)] if text_field else headings.TEXT + headings.WORD
    headed = [
        _Table(sample.dialect, sample.rows[index + 1 :], row, sample.rows[:index])
        for sample in samples
        for index, row in enumerate(sample.rows[:_TITLE_ROWS])
        if headings.find(row, wanted) is not None
        and row[0][:1] != "<"
        and not is_prose([max(row, key=len)])
    ]
    if headed:
        return max(headed, key=lambda t: (sum(map(bool, t.header or ())), -len(t.title)))
    best = next((each for each in ranked if each.fitting > 0.8 * len(each.rows)), samples[0])
    first, *others = best.rows or [[]]
    is_header = all(len(cell.split()) < 3 and not cell.strip().isdecimal() for cell in first)
    if others and is_header and not any(is_prose([cell]) or cell.endswith(".") for cell in first):
        return _Table(best.dialect, others, first)
    return _Table(best.dialect, best.rows)


def _records(context: ReadContext) -> Iterator[Numbered]:
    table = _first_lines(context.source.sample, context.text_field)
    width, names = table.width, _names(table)
    # A column with no name and no value is a spreadsheet's padding.
    padding = {str(n) for n, cell in enumerate(table.header or (), start=1) if not cell.strip()}
    line, to_skip = 1, 0 if table.header is None else len(table.title) + 1

    def lines() -> Iterator[str]:
        separators = 0
        for number, text in context.source.lines(MAX_RECORD_CHARACTERS):
            separators = text.count(table.dialect.separator) + (separators if number > line else 0)
            records.check_values(separators, f"the row at line {line:,}")
            yield text

    rows = table.dialect.reader(lines())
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
            to_skip -= 1 if is_filled else 0
        elif (is_filled or len(row) == len(names) == 1) and row != table.header:
            fits = len(row) in (len(names), max(width, len(names)))
            if fits and not any(map(str.strip, row[len(names) :])):
                pairs = zip(names, row, strict=False)
                yield line, {name: cell for name, cell in pairs if cell or name not in padding}
            else:
                yield line, FormatError(context.name, line, _wrong_width(row, len(names)))
        line = rows.line_num + 1  # type: ignore[attr-defined]


def _names(table: _Table) -> list[str]:
    """Name every column. Those without a name go by their number, from 1."""
    if table.header is None:
        firsts = [row[0] for row in table.rows]
        if table.width == 1:
            return ["text"]
        has_ids = len(set(firsts)) == len(firsts) and not is_prose(firsts)
        return ["id" if has_ids else "1", *map(str, range(2, table.width + 1))]
    names: dict[str, None] = {}
    for number, cell in enumerate(table.header, start=1):
        name = cell.strip()
        names[name if name and name not in names else f"{name} {number}".strip()] = None
    return list(names)


def _wrong_width(row: list[str], width: int) -> str:
    return (
        f"The row that starts with {quoted(row[0])} has {counted(len(row), 'cell')}, and "
        f"the table has {width}. Put quotation marks around a text that holds a separator or a "
        "line break."
    )
