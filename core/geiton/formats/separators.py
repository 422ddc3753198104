"""Separated values: splitting a file's lines into cells."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from geiton.limits import MAX_RECORD_CHARACTERS

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))


class Dialect(NamedTuple):
    """How cells are separated. A space stands for any run of spaces and tabs."""

    separator: str
    is_quoted: bool = True
    """Whether quotation marks enclose cells, as in CSV, or are characters like any other."""

    def reader(self, lines: Iterable[str]) -> Any:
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
            return list(next(self.reader([line])))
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


def first_rows(
    lines: Sequence[tuple[int, str]], dialect: Dialect, cut: bool
) -> tuple[Dialect, list[Row]]:
    """Split numbered lines into rows of stripped cells, without empty or badly quoted ones.

    Many programs write tabs without quoting, so that dialect may come back. `cut` says that the
    file goes on after the lines.
    """
    if not dialect.is_quoted:
        split = (Row(n, list(map(str.strip, dialect.split(line)))) for n, line in lines)
        return dialect, [row for row in split if any(row.cells)]
    rows, reader = [], dialect.reader(line for _, line in lines)
    while reader.line_num < len(lines):
        try:
            cells = next(reader)
        except csv.Error as error:
            cells = [] if cut and "end of data" in str(error) else ["\t"]
        if dialect.separator == "\t" and any(cell[:1] == "\t" for cell in cells):
            return first_rows(lines, TABS, cut)  # Quoting makes no sense, or " is a word.
        if any(cells := list(map(str.strip, cells))):
            rows.append(Row(lines[reader.line_num - 1][0], cells))
    return dialect, rows
