"""Taking a column file apart into cells: separators, quoting, comments, markup and the header."""

import csv
import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from geiton.errors import FormatError, LimitError
from geiton.formats import comments, headings
from geiton.formats.headings import heading
from geiton.formats.schemes import are_upos
from geiton.formats.source import SAMPLE_CHARACTERS, TextSource, numbered_lines, quoted
from geiton.labels.entities import is_iob

MAX_COLUMNS = 500
GLUE = "<g/>"
"""In a vertical file, this stands between two words with no space between them."""
STRUCTURE = re.compile(r"<(?P<end>/?)(?P<name>[A-Za-z][\w:.-]*)(?P<attributes> [^<>\t]*)?/?>")

_OTHER_HEADINGS = frozenset(
    (*headings.SENTENCE, *headings.LABELS, *headings.FEATURES, *headings.LEMMA, "id")
)
_MARKER = re.compile(r"(<utt>|</?s>|</?p>|(?P<document>-DOCSTART-).*)[\s,;]*", re.IGNORECASE)
_STATEMENT = re.compile(r"#\s?(new(doc|par)\b|meta::|[\w.]+( id)?\s?=)")
_ATTRIBUTE = re.compile(r"""(?<= )([\w:.-]+) ?= ?(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_ENDS_A_SENTENCE = frozenset(["s", "sentence", "sent", "p", "head", "u", "seg", "div", "corpus"])
_DOCUMENTS = ("doc", "text", "document", "article", "file")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")+)"')
_SPACES = re.compile("[ \t]+")
_SEPARATORS = ("\t", " ", ",", ";", "|")
_SAMPLE_LINES = 500
_TITLE_LINES = 10
_LINES_IN_A_CELL = 20
_LINES_TO_JUDGE_BY = 5_000


class Line(NamedTuple):
    """A word's cells, a comment, or with neither the end of a sentence."""

    number: int
    cells: Sequence[str] = ()
    comment: str = ""


class Grid(NamedTuple):
    header: Sequence[str]
    """As the file spells it; empty if it has none."""
    lines: list[Line]
    """The first lines: enough to tell what the columns hold."""
    width: int
    rest: Iterable[Line] = ()
    is_vertical: bool = False


def read_grid(source: TextSource, column: str | None, *, whole: bool) -> Grid:
    """Read the lines, each with as many cells as most of them have. `whole` leaves no `rest`."""
    separator, width = find_separator(source.sample)
    if width > MAX_COLUMNS:
        raise LimitError("The number of columns", width, MAX_COLUMNS, "Put each word on a line.")
    rest = _lines(source, separator, width)
    lines = list(islice(rest, None if whole else _LINES_TO_JUDGE_BY))
    header: Sequence[str] = ()
    for index, line in enumerate(islice(lines, _TITLE_LINES)):
        if is_header(line.cells, column) and not _recurs(line.cells, lines):
            header, width, lines = line.cells, len(line.cells), lines[index + 1 :]
            break
    else:
        lines = lines[_unnamed_heading(lines) :]

    def fitted(unfitted: Iterable[Line]) -> Iterator[Line]:
        for line in unfitted:
            if not line.cells or (len(line.cells) == width and line.cells != header):
                yield line
            elif line.cells != header:
                yield _fitted(line, width, source.name, pad=bool(header))

    return Grid(header, list(fitted(lines)), width, fitted(rest))


def find_separator(text: str) -> tuple[str, int]:
    """Find the separator that gives most lines one number of cells, and that number."""
    sample = sample_lines(text)
    # The line after a line break in a quoted cell would count against the true separator.
    balanced = [line for line in sample if line.count('"') % 2 == 0]
    sample = balanced if len(balanced) > 1 else sample
    best, best_lines = ("\t", 1), len(sample) // 2 if len(sample) > 2 else 0
    for separator in _SEPARATORS:
        split = splitter(separator)
        widths = Counter(len(split(line)) for line in sample)
        del widths[0], widths[1]
        if widths and separator == "\t" and 2 * widths.total() >= len(sample):
            return separator, widths.most_common(1)[0][0]
        # Spaces also come after commas and inside cells, so they have to fit better to win.
        for width, lines in widths.most_common(1):
            if lines > best_lines or (lines == best_lines and best[0] == " " and separator != "|"):
                best, best_lines = (separator, width), lines
    return best


def sample_lines(text: str) -> list[str]:
    """Give the first lines that could hold a word."""
    lines = (line for _, line in numbered_lines(text[:SAMPLE_CHARACTERS]))
    wanted = (
        line
        for line in lines
        if line.strip()
        and not _MARKER.fullmatch(line.strip())
        and not STRUCTURE.fullmatch(line.strip())
        and not _STATEMENT.match(line)
    )
    sample = list(islice(wanted, _SAMPLE_LINES))
    numbered = [line for line in sample if line[0] != "#"]
    return numbered if numbered and all(line[0].isdecimal() for line in numbered) else sample


def splitter(separator: str) -> Callable[[str], list[str]]:
    if separator == " ":
        return lambda line: _SPACES.split(line.strip())
    if separator == "\t":
        return lambda line: [_unquoted(cell.strip()) for cell in line.split("\t")]

    def split(line: str) -> list[str]:
        rows = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
        try:
            return [cell.strip().replace("\t", " ") for cell in next(rows)]
        except csv.Error:
            return []

    return split


def _unquoted(cell: str) -> str:
    """Undo a spreadsheet's quoting. A lone quotation mark is a word."""
    found = _QUOTED_CELL.fullmatch(cell) if cell[:1] == '"' else None
    return found[1].replace('""', '"') if found else cell


def _lines(source: TextSource, separator: str, width: int) -> Iterator[Line]:
    split = splitter(separator)
    documents = next((n for n in _DOCUMENTS if re.search(rf"<{n}[ >]", source.sample, re.I)), "doc")
    for number, line in _joined(source.lines(), separator, width):
        if not (bare := line.strip()):
            yield Line(number)
        elif marker := _MARKER.fullmatch(bare):
            yield Line(number)
            if marker["document"]:
                yield Line(number, comment="# newdoc")
        elif bare[0] == "<" and (element := STRUCTURE.fullmatch(bare)):
            yield from _structure(number, element, documents)
        elif _is_comment(line, cells := split(line), width):
            yield Line(number, comment=line.rstrip("\t "))
        elif not cells:
            cause = 'A quotation mark is not closed. In CSV, the word " is written """".'
            raise FormatError(source.name, number, cause)
        elif not bare.startswith(("<?xml", "<!--")):
            yield Line(number, cells if any(cells) else ())


def _joined(
    lines: Iterator[tuple[int, str]], separator: str, width: int
) -> Iterator[tuple[int, str]]:
    """Put a row whose quoted cell has line breaks on one line."""
    split = splitter(separator)
    ahead: list[tuple[int, str]] = []
    while found := ahead.pop(0) if ahead else next(lines, None):
        number, line = found
        if '"' in line and line.count('"') % 2 and _opens_a_cell(line, separator):
            ahead += islice(lines, _LINES_IN_A_CELL - len(ahead))
            count = next((n for n, (_, on) in enumerate(ahead, 1) if on.count('"') % 2), 0)
            parts = [line, *(later for _, later in ahead[:count])]
            are_rows = all(len(split(part)) == width for part in parts if part)
            if not are_rows and len(split(" ".join(parts))) == width:
                line, ahead = " ".join(parts), ahead[count:]
        yield number, line


def _opens_a_cell(line: str, separator: str) -> bool:
    cells = line.split(separator)
    return separator != " " and '"' not in cells and any(cell[:1] == '"' for cell in cells)


def _structure(number: int, element: re.Match[str], documents: str) -> Iterator[Line]:
    """Turn a vertical file's markup into the comments that say the same."""
    name = element["name"].lower()
    if name == "g":
        yield Line(number, comment=GLUE)
    if name in _ENDS_A_SENTENCE or name in _DOCUMENTS:
        yield Line(number)
    if element["end"]:
        return
    pairs = _ATTRIBUTE.findall(element["attributes"] or "")
    attributes = {key: html.unescape("".join(values)) for key, *values in pairs}
    stated = attributes.pop("id", None) or attributes.pop("xml:id", "")
    if name == documents:
        yield from (Line(number, comment=c) for c in comments.heading_of(stated, attributes))
    elif name in ("s", "sentence", "sent") and stated:
        yield Line(number, comment=f"# sent_id = {stated}")


def _is_comment(line: str, cells: Sequence[str], width: int) -> bool:
    """Tell a comment from a word such as # or #Αθήνα, which has its row's other cells."""
    if line[0] != "#":
        return False
    is_marked = line[:2] in ("# ", "##", "#") or (line[:2] == "#\t" and len(cells) > 2)
    return bool(_STATEMENT.match(line)) or (len(cells) != width and is_marked)


def is_header(cells: Sequence[str], column: str | None) -> bool:
    names = {heading(cell[:100]) for cell in cells}
    is_label_named = not _OTHER_HEADINGS.isdisjoint(names) or (column and heading(column) in names)
    return bool(is_label_named) and not names.isdisjoint(chain(headings.WORD, ["text"]))


def _unnamed_heading(lines: Sequence[Line]) -> int:
    """Count the lines of a title, or of a header in other words, above rows that plainly differ."""
    rows = [(n, line.cells) for n, line in enumerate(lines[:_SAMPLE_LINES]) if line.cells]
    rows = [(n, cells) for n, cells in rows if cells[0] != "#"]
    numbered = [cells[0].isdecimal() and len(cells) > 1 for _, cells in rows]
    for count in (1, 2, 3):
        if len(rows) >= count + 3 and all(numbered[count:]) and not any(numbered[:count]):
            return rows[count - 1][0] + 1
    if len(rows) < 3 or len(rows[0][1]) < 2:
        return 0
    first, tags = rows[0][1][-1], {cells[-1] for _, cells in rows[1:]}
    is_known = next((test for test in (are_upos, is_iob) if test(tags)), None)
    # A mistyped tag is in capitals, and should be reported.
    is_heading = is_known and first.isalpha() and not (first.isupper() or is_known({first}))
    return rows[0][0] + 1 if is_heading else 0


def _recurs(cells: Sequence[str], lines: Sequence[Line]) -> bool:
    """Tell a word such as `Token` with the tag `NE` from a header: other words have its tag too."""
    return any(line.cells[1:] == cells[1:] and line.cells != cells for line in lines)


def _fitted(line: Line, width: int, name: str, *, pad: bool) -> Line:
    cells = line.cells
    if any(cells[width:]) or (len(cells) < width and not (pad and len(cells) > 1)):
        raise FormatError(
            name,
            line.number,
            f"The row that starts with {quoted(cells[0])} has {len(cells)} "
            f"column{'s' * (len(cells) > 1)}, and the others have {width}. Correct or remove it; "
            "_ stands for a missing tag.",
        )
    return Line(line.number, [*cells[:width], *[""] * (width - len(cells))])
