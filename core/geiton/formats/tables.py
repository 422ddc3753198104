"""A table with a text in each row, as CSV or TSV. The other columns are its id and metadata."""

import csv
from collections.abc import Iterator
from dataclasses import replace

from geiton.document import Document
from geiton.errors import FormatError, counted, quoted
from geiton.formats import records
from geiton.formats.drafts import ReadContext
from geiton.formats.fields import is_prose
from geiton.formats.jsontext import Numbered, check_values
from geiton.formats.preview import Preview, find_column
from geiton.limits import MAX_RECORD_CHARACTERS


def read(context: ReadContext) -> Iterator[Document]:
    table = Preview.of(context)
    names, field = _names(table), context.text_field
    if field and field.isdecimal() and field not in names and table.rows:
        context = replace(
            context, text_field=names[find_column(field, [], len(names), context.name)]
        )
    return records.read(_records(table, names), context)


def _records(table: Preview, names: list[str]) -> Iterator[Numbered]:
    context, line, start = table.context, 1, table.skip_title()
    # A column with no name and no value is a spreadsheet's padding.
    padding = {str(n) for n, cell in enumerate(table.header, start=1) if not cell}

    def lines() -> Iterator[str]:
        separators = 0
        for number, text in context.source.lines(MAX_RECORD_CHARACTERS):
            separators = text.count(table.dialect.separator) + (separators if number > line else 0)
            check_values(separators, f"the row at line {line:,}")
            yield text if number >= start else ""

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
        cells = list(map(str.strip, row))
        if len(names) > 1 and not any(cells[1:]) and "".join(row).startswith("# "):
            context.warn("Lines that are comments were left out.")
        elif (any(cells) or len(row) == len(names) == 1) and cells != table.header:
            if len(row) in (len(names), max(table.width, len(names))) and not any(
                cells[len(names) :]
            ):
                pairs = zip(names, row, strict=False)
                yield line, {name: cell for name, cell in pairs if cell or name not in padding}
            else:
                yield line, FormatError(context.name, line, _wrong_width(row, len(names)))
        line = rows.line_num + 1


def _names(table: Preview) -> list[str]:
    """Name every column. Those without a name go by their number, from 1."""
    if not table.header:
        if table.width == 1:
            return ["text"]
        firsts = table.columns[0]
        has_ids = len(set(firsts)) == len(firsts) and not is_prose(firsts)
        is_id = has_ids and table.context.text_field != "1"
        return ["id" if is_id else "1", *map(str, range(2, table.width + 1))]
    names: dict[str, None] = {}
    for number, name in enumerate(table.header, start=1):
        names[name if name and name not in names else f"{name} {number}".strip()] = None
    return list(names)


def _wrong_width(row: list[str], width: int) -> str:
    return (
        f"The row that starts with {quoted(row[0])} has {counted(len(row), 'cell')}, and "
        f"the table has {width}. Put quotation marks around a text that holds a separator or a "
        "line break."
    )
