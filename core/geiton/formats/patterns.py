"""Pattern files: Prodigy's and spaCy's JSON, or a table of phrases and their labels."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, count, islice
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

from geiton.errors import FormatError, InvalidInputError, LimitError, NotFoundError, counted, quoted
from geiton.formats import containers, headings, jsontext
from geiton.formats.drafts import ReadContext
from geiton.formats.separators import Dialect, Row, commonest_width, first_rows
from geiton.formats.source import TextSource
from geiton.labels import UPOS_TAGS
from geiton.patterns import MAX_PATTERNS, Pattern, Patterns
from geiton.patterns.tokens import BeyondSpellingError
from geiton.patterns.words import folded
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer

_JSON = re.compile(r"""\A\s*+(\[\s*+)?(\{\s*+["'}]|\]\s*\Z)|^\{ ?"\w+" ?:""", re.MULTILINE)
_DIALECTS = (Dialect("\t"), Dialect(";"), Dialect(","), Dialect("|"))
_REGEX_HEADINGS = ("regex", "regexp", "regularexpression")
# `entity` may head either column, so it comes last for both.
_LABEL_HEADINGS = (
    *headings.TAG,
    *("type", "category", "entitytype", "kind", "ner", "upos", "pos", "κατηγορια", "τυποσ"),
    *("ειδοσ", "entity"),
)
_PHRASE_HEADINGS = (
    *("pattern", "patterns", "phrase", "name", "names", "term", "terms", "text", "entityname"),
    *(*headings.WORD, "ονομα", "ονοματα", "οροσ", "φραση", "κειμενο", *_REGEX_HEADINGS, "entity"),
)
_USUAL_LABELS = frozenset(
    [*UPOS_TAGS, "PER", "PERSON", "ORG", "LOC", "GPE", "MISC", "PRODUCT", "EVENT", "DATE"]
)
_TOP_ROWS, _SAMPLE_ROWS, _LINES_NAMED = 10, 500, 10
_SHAPE = "Give each row a phrase and its label, with a tab, comma or semicolon between them."

_Items = Iterator[tuple[int, dict[str, Any]]]


def read_patterns(
    path: str | PathLike[str],
    encoding: str | None = None,
    *,
    label: str | None = None,
    follow_lemmas: bool = False,
    sheet: str | None = None,
) -> Patterns:
    """Read a pattern file of Prodigy's or spaCy's, or a table of phrases and their labels.

    With `label`, each line of a plain list is a phrase that gets it. With `follow_lemmas`, phrases
    also match the other forms of their words. What is left out is reported by `warnings.warn`.

        patterns = read_patterns("cities.txt", label="LOC", follow_lemmas=True)
    """
    try:
        with Path(path).open("rb") as file:
            patterns, cautions = parse_patterns(
                file, str(path), encoding, label=label, follow_lemmas=follow_lemmas, sheet=sheet
            )
    except FileNotFoundError as error:
        raise NotFoundError(f"There is no pattern file {path}.") from error
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error
    for caution in cautions:
        warnings.warn(f"{path}: {caution}", stacklevel=2)
    return patterns


def parse_patterns(
    data: bytes | IO[bytes],
    name: str,
    encoding: str | None = None,
    *,
    label: str | None = None,
    follow_lemmas: bool = False,
    sheet: str | None = None,
) -> tuple[Patterns, list[str]]:
    """Read a pattern file's bytes, as `read_patterns` does. Also gives the warnings."""
    source = TextSource(data, name, encoding)
    context = ReadContext(source, Settings(), Tokenizer.default, _refuse, sheet=sheet)
    if source.container:
        source.replace(map(str.encode, containers.text_of(context)))
    items = _records(source) if _JSON.search(source.sample) else _table_items(context, label)
    beyond: dict[str, list[int]] = {}

    def checked() -> Iterator[Pattern]:
        for line, item in items:
            try:
                own = item if item.get("label") or not label else item | {"label": label}
                yield Pattern.of(own, follow_lemmas=follow_lemmas)
            except BeyondSpellingError as error:
                beyond.setdefault(error.need, []).append(line)
            except InvalidInputError as error:
                raise FormatError(name, line, str(error)) from error

    try:
        patterns = _with_one_spelling_of_each_label(Patterns(checked()), context)
    except LimitError as error:
        raise FormatError(name, None, str(error)) from error
    left_out = [
        f"{counted(len(lines), 'pattern')} with {need} {'was' if len(lines) == 1 else 'were'} left "
        f"out, as spelling does not decide that: line {', '.join(map(str, lines[:_LINES_NAMED]))}"
        f"{'…' if len(lines) > _LINES_NAMED else '.'}"
        for need, lines in beyond.items()
    ]
    if not patterns:
        raise FormatError(name, None, " ".join(["It has no pattern.", *(left_out or [_SHAPE])]))
    return patterns, [*left_out, *context.warnings, *_rivals(patterns)]


def _refuse(error: FormatError) -> None:
    raise error


def _with_one_spelling_of_each_label(patterns: Patterns, context: ReadContext) -> Patterns:
    """A list that was typed by hand may have `Person` among its `PERSON`s."""
    usual, names = dict[str, str](), dict[str, str]()
    for label, times in Counter(patterns.labels).most_common():
        if (spelling := usual.setdefault(folded(label), label)) != label:
            names[label] = spelling
            context.warn(f"The label {quoted(label)} was read as {quoted(spelling)}.", times)
    return patterns.relabelled(names)


def _rivals(patterns: Patterns) -> list[str]:
    firsts: dict[tuple[str, str], str] = {}
    later = [p for p in patterns if firsts.setdefault((p.text, p.kind), p.label) != p.label]
    return [
        f"A pattern that has several labels gets the first: {quoted(one.text)} is "
        f"{firsts[one.text, one.kind]}, not {one.label}. (count: {len(later):,})"
        for one in later[:1]
    ]


def _records(source: TextSource) -> _Items:
    shape = '{"label": "LOC", "pattern": "Αθήνα"}'
    for line, record in jsontext.records_in(source):
        if isinstance(record, FormatError):
            raise InvalidInputError(str(record).replace(jsontext.EXAMPLE, shape))
        yield line, record


class _Table(NamedTuple):
    header: list[str]
    body: list[Row]
    phrases: int
    labels: int | None
    """The columns that hold them."""


def _table_items(context: ReadContext, label: str | None) -> _Items:
    filled = ((number, line) for number, line in context.source.lines() if line.strip(" \t,;"))
    lines = list(islice(filled, MAX_PATTERNS + _TOP_ROWS))
    if next(filled, None):
        raise LimitError(
            "The number of patterns", None, MAX_PATTERNS, "Keep those that matter most."
        )
    is_plain = label and not (context.source.container or context.source.ending in (".csv", ".tsv"))
    if is_plain and not any("\t" in line.strip() for _, line in lines):
        rows = [Row(number, [line.strip()]) for number, line in lines]
    else:
        rows = _rows(lines, context)
    rows = [row for row in rows if not (row.cells[0].startswith("# ") and _width(row.cells) == 1)]
    if not rows:
        return
    table = _headed(rows, context, needs_labels=not label) or _unheaded(rows, context, label)
    is_regex = headings.find(table.header, _REGEX_HEADINGS) == table.phrases
    width = len(table.header) or (1 if table.labels is None else 2)
    for line, cells in table.body:
        phrase, own = _cell(cells, table.phrases), _cell(cells, table.labels)
        if _width(cells) > width:
            cause = (
                f"The row that starts with {quoted(cells[0])} has more cells than the others. Put "
                "quotation marks around a phrase that holds a separator."
            )
            raise FormatError(context.name, line, cause)
        if not (phrase and (own or label)):
            cause = f"The row {quoted(max(cells))} has no {'label' if phrase else 'phrase'}."
            raise FormatError(context.name, line, f"{cause} {_SHAPE}")
        if cells != table.header:
            yield line, {"label": own, "regex" if is_regex else "pattern": phrase}


def _cell(cells: Sequence[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _width(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _rows(lines: Sequence[tuple[int, str]], context: ReadContext) -> list[Row]:
    """Split lines into cells, by the separator that gives most of them the same number."""

    def evenness(dialect: Dialect) -> tuple[int, int]:
        rows = [row.cells for row in first_rows(lines[:_SAMPLE_ROWS], dialect, cut=True)[1]]
        filled = ([cell for cell in cells if cell] for cells in rows)
        return commonest_width(filled)[1], commonest_width(rows)[1]

    dialect = max(_DIALECTS[:1] if context.source.container else _DIALECTS, key=evenness)
    if dialect.separator == "\t":
        return first_rows(lines, dialect, cut=False)[1]
    rows, reader = [], dialect.reader(line for _, line in lines)
    while (start := reader.line_num) < len(lines):
        try:
            rows.append(Row(lines[start][0], [cell.strip() for cell in next(reader)]))
        except csv.Error as error:
            cause = f'The row is not valid CSV ({error}). A " in a quoted cell is written "".'
            raise FormatError(context.name, lines[start][0], cause) from error
    return [row for row in rows if any(row.cells)]


def _headed(rows: list[Row], context: ReadContext, *, needs_labels: bool) -> _Table | None:
    """Find a header that names the columns in words that we know."""
    for at, (_, header) in enumerate(rows[:_TOP_ROWS]):
        labels = headings.find(header, _LABEL_HEADINGS) if _width(header) > 1 else None
        others = ["" if column == labels else cell for column, cell in enumerate(header)]
        phrases = headings.find(others, _PHRASE_HEADINGS)
        if phrases is None or (labels is None and (needs_labels or (at and _width(header) == 1))):
            continue
        below = (cells for _, cells in rows[at + 1 :] if cells != header)
        # In a list of types, `name,TYPE` is one more pattern.
        if labels is None or all(_cell(cells, labels) != header[labels] for cells in below):
            context.warn("Rows above the table were left out.", at)
            return _Table(header, rows[at + 1 :], phrases, labels)
    return None


def _unheaded(rows: list[Row], context: ReadContext, label: str | None) -> _Table:
    """Tell the column of labels from that of phrases by their values."""
    titles = next((at for at, row in enumerate(rows[:_TOP_ROWS]) if _width(row.cells) > 1), None)
    if titles is None and label:
        return _Table([], rows, rows[0].cells.index(max(rows[0].cells)), None)
    if titles is None:
        cause = f"The row {quoted(max(rows[0].cells))} has no label. {_SHAPE}"
        raise FormatError(context.name, rows[0].line, f"{cause} Or name a label for them all.")
    for row in rows[:titles]:
        context.warn(f"The row {quoted(max(row.cells))} has no label, and was left out.", None)
    line, top = rows[titles]
    if _width(top) > 2:
        cause = "It has more than two columns. Head the two that count `pattern` and `label`."
        raise FormatError(context.name, line, cause)
    values = {
        column: [cell for row in rows[titles:] if (cell := _cell(row.cells, column))]
        for column in compress(count(), top)
    }
    likeness = {column: _likeness_to_labels(cells) for column, cells in values.items()}
    phrases, labels = sorted(likeness, key=likeness.__getitem__)
    if likeness[phrases] == likeness[labels]:
        context.warn("The first column was taken for the phrases, and the second for labels.", None)
    if not _is_heading(*values[labels]):
        return _Table([], rows[titles:], phrases, labels)
    context.warn(f"The row {', '.join(map(quoted, top))} was taken for a header.", None)
    return _Table(top, rows[titles + 1 :], phrases, labels)


def _likeness_to_labels(cells: Sequence[str]) -> tuple[bool, int, int]:
    """Labels are familiar, or else they repeat, or else they are codes in Latin capitals."""
    distinct = set(cells)
    are_usual = 2 * len(_USUAL_LABELS & distinct) > len(distinct)
    codes = sum(cell.isascii() and cell.isupper() and " " not in cell for cell in distinct)
    return are_usual, len(cells) - len(distinct), codes


def _is_heading(first: str, *labels: str) -> bool:
    """Tell whether the first cell of a column of labels is unlike all the others."""
    is_odd = len(labels) > 1 and not first.isupper() and all(map(str.isupper, labels))
    is_named = bool(labels) and first not in labels and headings.heading(first) in _LABEL_HEADINGS
    return is_odd or is_named
