"""Separated values: finding a file's separator, and splitting its lines into cells."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from geiton.limits import MAX_RECORD_CHARACTERS

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))

_SAMPLE_ROWS = 200


class Dialect(NamedTuple):
    """How cells are separated. A space stands for any run of spaces and tabs."""

    separator: str
    is_quoted: bool = True
    """Whether quotation marks enclose cells, as in CSV, or are characters like any other."""

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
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


class Sample(NamedTuple):
    """A file's first rows in one dialect, and how well that fits them."""

    dialect: Dialect
    rows: list[list[str]]
    width: int
    """The commonest number of cells in the rows that have several; 1 if none has."""
    fitting: int
    """The number of rows that have several cells, and just so many."""


def sniff(
    lines: Sequence[str], dialects: Iterable[Dialect], *, multiline: bool = False, cut: bool = False
) -> list[Sample]:
    """Rank dialects by how many of the `lines` they split evenly. In a tie, the earlier wins.

    With `multiline`, a quoted cell may hold line breaks. `cut` says that the file goes on after
    the lines. Unlike `csv.Sniffer`, this allows for titles, and for `"` or `,` as a word.

        sniff(["a;1,5;X", "b;2;Y"], map(Dialect, ",;"))[0].dialect.separator  # ';'
    """
    samples = []
    for dialect in dialects:
        if multiline:
            dialect, rows = _first_rows(lines, dialect, cut)
        else:
            rows = list(map(dialect.split, lines))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        [(width, fitting)] = widths.most_common(1) or [(1, 0)]
        samples.append(Sample(dialect, rows, width, fitting))
    return sorted(samples, key=lambda sample: -sample.fitting)


def _first_rows(
    lines: Sequence[str], dialect: Dialect, cut: bool
) -> tuple[Dialect, list[list[str]]]:
    rows: list[list[str]] = []
    try:
        for row in dialect.reader(lines):
            if any(map(str.strip, row)):
                rows.append(row)
            if len(rows) == _SAMPLE_ROWS:
                break
    except csv.Error as error:
        # Many programs write TSV without quoting, so a text may begin with a quotation mark.
        if dialect == Dialect("\t") and not (cut and "end of data" in str(error)):
            return _first_rows(lines, Dialect("\t", is_quoted=False), cut)
    return dialect, rows
