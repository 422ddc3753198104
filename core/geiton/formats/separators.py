"""Separated values: splitting a file's lines into cells."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from geiton.limits import MAX_RECORD_CHARACTERS

if TYPE_CHECKING:
    from _csv import Reader

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))


class Dialect(NamedTuple):
    """How cells are separated. A space stands for any run of spaces and tabs."""

    separator: str
    is_quoted: bool = True
    """Whether quotation marks enclose cells, as in CSV, or are characters like any other."""

    def reader(self, lines: Iterable[str]) -> "Reader":
        """Give a `csv.reader` of the lines. A quoted cell may run over several of them."""
        return csv.reader(
            (line + "\n" for line in lines),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE,
            skipinitialspace=self.separator != "\t",
            strict=True,
        )

    def split(self, line: str) -> list[str]:
        """Give the cells of one line, or none if its quoting is faulty. Strip them yourself."""
        if self.separator == " ":
            return [cell for cell in line.replace("\t", " ").split(" ") if cell]
        if not (self.is_quoted and '"' in line):
            return line.split(self.separator)  # Several times as fast as a reader for each line.
        try:
            return next(self.reader([line]))
        except csv.Error:
            return []


TABS = Dialect("\t", is_quoted=False)


class Row(NamedTuple):
    line: int
    """The number of its last line."""
    cells: list[str]


def commonest_width(rows: Iterable[Sequence[str]]) -> tuple[int, int]:
    """Give the commonest number of cells in rows that have several, or 1, and how many have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def first_rows(lines: Sequence[tuple[int, str]], dialect: Dialect) -> tuple[Dialect, list[Row]]:
    """Split numbered lines into rows of stripped cells, without empty rows or badly quoted ones.

    Many programs write tabs without quoting, so that dialect is returned if quoting makes no sense.
    """
    rows = []
    if not dialect.is_quoted:
        rows = [Row(number, dialect.split(line)) for number, line in lines]
    else:
        reader = dialect.reader(line for _, line in lines)
        while reader.line_num < len(lines):
            start = reader.line_num
            try:
                cells = next(reader)
            except csv.Error:
                # The sample may end inside a quoted cell.
                is_cut = reader.line_num == len(lines) and start > len(lines) // 2 > 10
                if dialect.separator == "\t" and not is_cut:
                    return first_rows(lines, TABS)
                continue
            if dialect.separator == "\t" and any(cell[:1] == "\t" for cell in cells):
                return first_rows(lines, TABS)  # The word " has opened a cell.
            rows.append(Row(lines[reader.line_num - 1][0], cells))
    stripped = (Row(line, list(map(str.strip, cells))) for line, cells in rows)
    return dialect, [row for row in stripped if any(row.cells)]
