"""Taking a column file apart into cells: separators, quoting, comments and the header."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from geiton.errors import FormatError, LimitError
from geiton.formats.source import numbered_lines, quoted
from geiton.text.spelling import Speller

MAX_COLUMNS = 500
WORD_HEADINGS = ("form", "word", "token", "words", "tokens", "wordform", "λεξη", "kelime", "sozcuk")
SENTENCE_HEADINGS = ("sentid", "sentenceid", "sentence", "sent", "sentenceno", "προταση", "cumle")
UPOS_HEADINGS = ("upos", "upostag", "pos", "postag", "partofspeech", "μεροστουλογου")
XPOS_HEADINGS = ("xpos", "xpostag")
FEATURE_HEADINGS = ("feats", "features", "morph", "morphology")
ENTITY_HEADINGS = ("ner", "nertag", "nertags", "ne", "entity", "iob", "iob2", "bio")
TAG_HEADINGS = ("tag", "tags", "label", "labels", "class", "ετικετα", "etiket")
_OTHER_HEADINGS = frozenset(
    SENTENCE_HEADINGS
    + UPOS_HEADINGS
    + XPOS_HEADINGS
    + FEATURE_HEADINGS
    + ENTITY_HEADINGS
    + TAG_HEADINGS
    + ("id", "lemma")
)

_MARKER = re.compile(r"(<utt>|</?s>|</?p>|(?P<document>-DOCSTART-).*)[\s,;]*", re.IGNORECASE)
_STATEMENT = re.compile(r"#\s?(new(doc|par)\b|[\w.]+( id)?\s?=)")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")+)"')
_SPACES = re.compile("[ \t]+")
_SEPARATORS = ("\t", " ", ",", ";", "|")
_SAMPLE_LINES = 500
_TITLE_LINES = 10
_SPELLER = Speller()


class Line(NamedTuple):
    """A word's cells, a comment, or with neither the end of a sentence."""

    number: int
    cells: Sequence[str] = ()
    comment: str = ""


class Grid(NamedTuple):
    header: Sequence[str]
    """As the file spells it; empty if it has none."""
    lines: list[Line]
    width: int


def heading(cell: str) -> str:
    """Spell a column's name the same however it was typed."""
    return "".join(filter(str.isalnum, _SPELLER.bare(cell[:100]))).replace("ς", "σ")


def read_grid(text: str, name: str, column: str | None) -> Grid:
    """Read the lines, each with as many cells as most of them have."""
    separator, width = find_separator(text)
    if width > MAX_COLUMNS:
        raise LimitError("The number of columns", width, MAX_COLUMNS, "Put each word on a line.")
    lines = list(_lines(text, name, separator, width))
    header: Sequence[str] = ()
    for index, line in enumerate(islice(lines, _TITLE_LINES)):
        if _is_header(line.cells, column) and not _recurs(line.cells, lines):
            header, width = line.cells, len(line.cells)
            lines = [line for line in lines[index + 1 :] if line.cells != header]
            break
    for index, line in enumerate(lines):
        if line.cells and len(line.cells) != width:
            lines[index] = _fitted(line, width, name, pad=bool(header))
    return Grid(header, lines, width)


def find_separator(text: str) -> tuple[str, int]:
    """Find the separator that gives most lines one number of cells, and that number."""
    sample = sample_lines(text)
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
    lines = (line for _, line in numbered_lines(text[:100_000]))
    wanted = (
        line
        for line in lines
        if line.strip() and not _MARKER.fullmatch(line.strip()) and not _STATEMENT.match(line)
    )
    return list(islice(wanted, _SAMPLE_LINES))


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


def _lines(text: str, name: str, separator: str, width: int) -> Iterator[Line]:
    split = splitter(separator)
    for number, line in numbered_lines(text):
        if not line.strip():
            yield Line(number)
        elif marker := _MARKER.fullmatch(line.strip()):
            yield Line(number)
            if marker["document"]:
                yield Line(number, comment="# newdoc")
        elif _is_comment(line, cells := split(line), width):
            yield Line(number, comment=line.rstrip("\t "))
        elif not cells:
            cause = 'A quotation mark is not closed. In CSV, the word " is written """".'
            raise FormatError(name, number, cause)
        else:
            yield Line(number, cells if any(cells) else ())


def _is_comment(line: str, cells: Sequence[str], width: int) -> bool:
    """Tell a comment from a word such as # or #Αθήνα, which has its row's other cells."""
    if line[0] != "#":
        return False
    return bool(_STATEMENT.match(line)) or (len(cells) != width and line[:2] in ("# ", "##", "#"))


def _is_header(cells: Sequence[str], column: str | None) -> bool:
    names = set(map(heading, cells))
    is_label_named = not _OTHER_HEADINGS.isdisjoint(names) or (column and heading(column) in names)
    return bool(is_label_named) and not names.isdisjoint(WORD_HEADINGS)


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
