"""Tables as TiMBL reads them: one example a line, with its class last."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice
from operator import eq
from typing import NamedTuple

from geiton.errors import FormatError, InvalidInputError, LimitError, counted, quoted
from geiton.formats.separators import Dialect, commonest_width
from geiton.formats.source import decode, numbered_lines

SEPARATORS = {"C4.5": ",", "Columns": " ", "Tabbed": "\t", "ARFF": ",", "Semicolons": ";"}
"""The formats, and what each one writes between values."""
MAX_FEATURES = 2_500

_CLASS_HEADINGS = frozenset(["class", "label", "tag", "target", "category"])
_DIALECTS = {name: Dialect(SEPARATORS[name], is_quoted=False) for name in SEPARATORS}
_ARFF_CELL = re.compile(r"""[ \t]*+(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")[ \t]*+(?=,|$)|[^,]*""")
_SAMPLE_LINES = 100
_FEWEST_TO_DOUBT = 5

_Line = tuple[int, str]


class Table(NamedTuple):
    """Examples. Their values are composed (NFC) and unquoted, so that equal text is equal."""

    format: str
    rows: list[list[str]]
    classes: list[str]
    lines: list[int]
    """Where each example stands in its file."""
    texts: list[str]
    """Each example as it is written back: spelled as it came, with plain separators."""


def read_table(
    data: bytes, name: str, *, format: str | None = None, encoding: str | None = None
) -> Table:
    """Read a file's bytes. `name` is for messages. Without a `format`, the first lines decide.

    read_table(b"the,dog,NOUN", "pets.data").classes  # ['NOUN']
    """
    text = decode(data, name, encoding)
    lines = [(n, line.rstrip(" \t")) for n, line in numbered_lines(text) if line.strip(" \t,;")]
    format = _named(format) if format else _guess([line for _, line in lines[:_SAMPLE_LINES]])
    if format == "ARFF":
        lines = list(_arff_data(lines, name))
    examples = [(number, _cells(line, format)) for number, line in lines]
    if all(len(cells) > 1 and not cells[-1] for _, cells in examples):  # Each ends in a separator.
        examples = [(number, cells[:-1]) for number, cells in examples]
    _check(examples, name, format)
    if _has_header(examples, name):
        del examples[0]
    values = [[_value(cell) for cell in cells] for _, cells in examples]
    return Table(
        format,
        [cells[:-1] for cells in values],
        [cells[-1] for cells in values],
        [number for number, _ in examples],
        [SEPARATORS[format].join(cells) for _, cells in examples],
    )


def _named(format: str) -> str:
    for known in SEPARATORS:
        if known.lower() == format.lower():
            return known
    raise InvalidInputError(
        f"{quoted(format)} is not a table format that Geiton reads. "
        f"Choose from {', '.join(SEPARATORS)}."
    )


def _guess(sample: list[str]) -> str:
    """Take the format that gives most lines one width, and then most values. Commas win a tie."""
    if any(line.strip().lower().startswith(("@relation ", "@attribute ")) for line in sample):
        return "ARFF"

    def fit(name: str) -> tuple[int, int]:
        rows = list(map(_DIALECTS[name].split, sample))
        cells = (cell.strip(" \t") for row in rows if len(row) > 1 for cell in row)
        return commonest_width(rows)[1], sum(cell not in ("", ",", ";") for cell in cells)

    return max((name for name in _DIALECTS if name != "ARFF"), key=fit)


def _cells(line: str, format: str) -> list[str]:
    found = _arff_cells(line) if format == "ARFF" else _DIALECTS[format].split(line)
    cells = [cell.strip(" \t") for cell in found]
    if format not in ("Columns", "Tabbed"):
        # The line may end with a dot. A dot that stands alone is the class of a full stop.
        cells[-1] = cells[-1].removesuffix(".").rstrip(" \t") or cells[-1]
    return cells


def _arff_cells(line: str) -> Iterator[str]:
    start = 0
    while start <= len(line) and (cell := _ARFF_CELL.match(line, start)):
        yield cell[0]
        start = cell.end() + 1


def _arff_data(lines: list[_Line], name: str) -> Iterator[_Line]:
    rest = list(dropwhile(lambda line: line[1].strip(" \t,;").lower() != "@data", lines))
    if not rest:
        raise FormatError(name, None, "An ARFF file needs a line @data before its examples.")
    for number, line in islice(rest, 1, None):
        if line.strip().startswith("{") and line.strip().endswith("}") and " " in line.strip():
            raise FormatError(name, number, "This is sparse ARFF. Save it with every value given.")
        if not line.lstrip().startswith("%"):
            yield number, line


def _check(examples: list[tuple[int, list[str]]], name: str, format: str) -> None:
    if not examples:
        raise FormatError(name, None, "There are no examples in it.")
    widths = Counter(len(cells) for _, cells in examples)
    width = max(widths, key=lambda width: (widths[width], width))
    if width - 1 > MAX_FEATURES:
        way_out = "Check that each example has a line of its own."
        raise LimitError(f"The number of features in {name}", width - 1, MAX_FEATURES, way_out)
    for number, cells in examples:
        if width == 1:
            cause = "An example needs features and then a class, parted by commas or spaces."
        elif len(cells) != width:
            cause = (
                f"Read as {format}, the line that starts with {quoted(cells[0])} has "
                f"{counted(len(cells), 'value')}, and most lines have {width}. Correct or remove "
                "it, or name another format."
            )
        elif not cells[-1]:
            cause = (
                "The class, which comes last, is empty. Write ? for one that is not known, or "
                "remove the line if it is a title or a total."
            )
        else:
            continue
        raise FormatError(name, number, cause)


def _has_header(examples: list[tuple[int, list[str]]], name: str) -> bool:
    """Tell a header by a heading such as `class` above a last column that never repeats it."""
    (number, first), *rest = examples
    named = [cell for cell in first if _value(cell).lower() in _CLASS_HEADINGS]
    if not named or any(cells[-1] == first[-1] for _, cells in rest):
        return False
    if first[-1] != named[-1]:
        shares_a_value = any(any(map(eq, first, cells)) for _, cells in rest)
        if len(rest) < _FEWEST_TO_DOUBT or shares_a_value:
            return False  # It may be an example about the word "class".
        cause = f"This seems a header, but {quoted(named[-1])} is not last. Move the class there."
        raise FormatError(name, number, cause)
    if not rest:
        raise FormatError(name, number, "There are no examples below this header.")
    return True


def _value(cell: str) -> str:
    is_quoted = len(cell) > 2 and cell[0] == cell[-1] == '"'
    return unicodedata.normalize("NFC", cell[1:-1] if is_quoted else cell)
