"""Workbooks and Parquet files, unpacked into the text that the other readers take."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from shlex import quote
from typing import Any

import msgspec

from geiton.errors import FormatError, GeitonError, MissingExtraError, hinted, option, quoted
from geiton.formats import drafts, headings
from geiton.formats.drafts import ReadContext, open_reading
from geiton.formats.preview import check_width, header_index

_ROWS_AT_ONCE = 256
_Rows = list[list[str]]


def text_of(context: ReadContext) -> Iterator[str]:
    """Give a sheet as rows with tabs, and Parquet as JSON Lines unless each row is a word."""
    read = _workbook if context.source.container == "xlsx" else _parquet
    try:
        yield from read(context)
    except GeitonError:
        raise
    except Exception as error:  # Neither library has one class for a bad file.
        cause = f"It is damaged or cut short ({quoted(str(error))}). Save it again."
        raise FormatError(context.name, None, cause) from error


def _workbook(context: ReadContext) -> Iterator[str]:
    import openpyxl

    source = context.source
    file = source.seekable()
    source.count_unpacked(sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()))
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    sheets = {sheet.title: rows for sheet in book.worksheets if (rows := _rows(sheet, context))}
    visible = [name for name in sheets if book[name].sheet_state == "visible"]
    rows = sheets.pop(_chosen(sheets, visible, context)) if sheets else []
    for name, unread in sheets.items():
        warning = f"The rows of the sheet {quoted(name)} were left out. To read it, name it."
        context.warn(hinted(warning, option("sheet", "NAME")), sum(map(any, unread)))
    width = max(map(len, rows), default=0)
    source.count_unpacked(width * len(rows))
    return _tabbed(row + [""] * (width - len(row)) for row in rows)


def _rows(sheet: Any, context: ReadContext) -> _Rows:
    """Give a sheet's rows, without the empty cells and rows at their ends."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs state them wrongly.
    rows, end = _Rows(), 0
    for values in sheet.iter_rows(values_only=True):
        context.source.count_unpacked(1 + sum(len(v) if type(v) is str else 1 for v in values))
        cells = [unescape(_spelled(value)) for value in values]
        del cells[max((n for n, cell in enumerate(cells, 1) if cell), default=0) :]
        check_width(len(cells))
        rows.append(cells)
        end = len(rows) if cells else end
    return rows[:end]


def _chosen(sheets: dict[str, _Rows], visible: list[str], context: ReadContext) -> str:
    """Name the sheet to read: the one asked for, the only one, or the only one with a header."""
    if context.sheet is not None:
        likely = [name for name in sheets if name.casefold() == context.sheet.casefold()]
    elif len(likely := visible) > 1:
        tops = {name: [row for row in sheets[name][:500] if any(row)] for name in visible}
        likely = [name for name in visible if header_index(tops[name], context) is not None]
    if len(likely) == 1:
        return likely[0]
    readings = {f"--sheet {quote(name)}": f"the sheet {quoted(name)}" for name in sheets}
    raise open_reading(context.name, "Choose one of the sheets that have rows:", readings)


def _spelled(value: object) -> str:
    """Write a cell as a spreadsheet shows it, with a date as in ISO 8601."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"
        case datetime() if value.time() == time():
            return str(value.date())
    return str(value)


def _tabbed(rows: Iterable[list[str]]) -> Iterator[str]:
    for row in rows:
        csv.writer(line := io.StringIO(), csv.excel_tab).writerow(row)
        yield line.getvalue() if any(row) else "\n"


def _parquet(context: ReadContext) -> Iterator[str]:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise MissingExtraError("Reading Parquet", "parquet") from None

    data = context.source.seekable()
    file = ParquetFile(data)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
    context.source.count_unpacked(sum(c.total_uncompressed_size + c.num_values for c in chunks))
    schema = file.schema_arrow
    generator = (file.metadata.metadata or {}).get(b"generator", b"").decode(errors="replace")
    if is_ours := drafts.GENERATED.match(f"# generator = {generator}"):
        context.accept_tagger_output()
    stated = msgspec.json.decode((schema.metadata or {}).get(b"huggingface", b"{}"))
    features = stated.get("info", {}).get("features") or {}
    names = [field.name for field in schema if "binary" not in str(field.type)]
    for name in sorted(set(schema.names) - set(names)):
        context.warn(f"The binary values of {quoted(name)} were left out.", file.metadata.num_rows)
    # Strings stay in their dictionaries until `_size` has shown what they come to.
    deltas = {chunk.path_in_schema for chunk in chunks if "DELTA" in "".join(chunk.encodings)}
    file = ParquetFile(data, read_dictionary=list({c.path_in_schema for c in chunks} - deltas))

    def records() -> Iterator[dict[str, Any]]:
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=names, use_threads=False):
            context.source.count_unpacked(sum(map(_size, batch.columns)))
            yield from (_named(record, features) for record in batch.to_pylist())

    is_flat = not any(pyarrow.types.is_nested(schema.field(name).type) for name in names)
    if is_flat and (context.word_column or headings.find(names, headings.WORD) is not None):
        yield from _tabbed([["document" if is_ours and n == "id" else n for n in names]])
        yield from _tabbed(list(map(_spelled, record.values())) for record in records())
    else:
        encode = msgspec.json.Encoder(enc_hook=str).encode
        yield from (encode(record).decode() + "\n" for record in records())


def _size(array: Any) -> int:
    """Say about how many bytes an Arrow array takes, once each string is written out."""
    from pyarrow import compute, types

    if types.is_dictionary(array.type) and "string" in str(array.type.value_type):
        return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if types.is_struct(array.type):
        return sum(map(_size, array.flatten()))
    return _size(array.values) if types.is_nested(array.type) else int(array.nbytes)


def _named(value: Any, feature: Any) -> Any:
    """Put the names that Hugging Face's `feature` gives in place of numbers. -1 is no label."""
    match value, feature:
        case int(), {"_type": "ClassLabel", "names": list() as names}:
            return None if value < 0 else names[value] if value < len(names) else value
        case list(), {"_type": str(), "feature": inner} | [inner]:
            return [_named(item, inner) for item in value]
        case dict(), {"_type": str(), "feature": inner}:  # Older releases: a list in each field.
            return {key: _named(own, [inner.get(key)]) for key, own in value.items()}
        case dict(), dict():
            return {key: _named(own, feature.get(key)) for key, own in value.items()}
    return value
