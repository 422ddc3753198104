"""What the first rows of a table say: its separator, its header, and where its words are.

A header decides. Without one, only a column of tags shows that the rows are words. Whatever that
leaves open is refused, with the options for each likely reading.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import chain, islice, pairwise, takewhile

from geiton.entities import is_iob
from geiton.errors import FormatError, LimitError, quoted
from geiton.formats import drafts, headings
from geiton.formats.drafts import ReadContext, are_entities
from geiton.formats.fields import (
    BLANK,
    NUMBER,
    are_codes,
    are_numbers,
    familiar_kind,
    has_punctuation,
    is_code,
    is_prose,
    kind_of,
)
from geiton.formats.separators import Dialect, Row, commonest_width, first_rows
from geiton.formats.source import SAMPLE_CHARACTERS, numbered_lines
from geiton.labels import UPOS_TAGS

MAX_COLUMNS = 500
MARKER = re.compile(r"(<utt>|</?s>|</?p>|(?P<document>-DOCSTART-).*)[\s,;]*", re.IGNORECASE)
STRUCTURE = re.compile(r"<(?P<end>/?)(?P<name>[A-Za-z][\w:.-]*)(?P<attributes> [^<>\t]*)?/?>")
DECLARATION = re.compile(r"# global\.columns = FORM ([a-z][a-z0-9_]*)\t*\r?\n")
"""Opens an export, so that nothing about its two columns is guessed from their values."""
STATEMENT = re.compile(r"#\s?(new(doc|par)\b|meta::|[\w.]+( id)?\s?=)")
TAGGED_HASHTAG = re.compile(r"#\S++\t++\S|#[^\s,;|]++[ ,;|].*(?<![^ ,;|])[A-Z][A-Z-]*+\s*+$")
"""A row such as `#topic=x O`, which would otherwise be a `STATEMENT`."""

_WORD_ENDINGS = (".iob", ".iob2", ".bio", ".bioes", ".conll", ".vrt", ".vert")
_TABLE_ENDINGS = (".csv", ".tsv", ".tab", *_WORD_ENDINGS)
# Spaces also follow commas, so they lose a tie to them.
_DIALECTS = (Dialect("\t"), Dialect(","), Dialect(";"), Dialect(" ", False), Dialect("|"))
_SAMPLE_LINES, _TITLE_ROWS = 500, 10
_FEWEST_TO_REPEAT = 8
_STOPS = (".", ",", "。", "，")
_INDEX = re.compile(r"[^\W\d]{0,10}[ .:_#-]{0,2}\d{1,9}([-._:]\w{1,9}){0,3}[.)]?|")
_TIGHT = re.compile(r"\t|[,;|](?=[^\s\d])|(?<=\D)[,;|](?=\d)")
"""Prose puts a space after a comma, but for one in a number."""
_SENTENCE_MARKUP = re.compile("<utt>|^<s[ >]", re.MULTILINE)


def sample_lines(text: str) -> list[tuple[int, str]]:
    """Give the first lines that could hold a word, with their numbers."""
    lines = list(numbered_lines(text[:SAMPLE_CHARACTERS]))
    if len(text) > SAMPLE_CHARACTERS and len(lines) > 2:
        del lines[-1]
    wanted = (
        (number, line)
        for number, line in lines
        if (bare := line.strip())
        and not (MARKER.fullmatch(bare) or STRUCTURE.fullmatch(bare) or bare.startswith("<?xml"))
        and (not STATEMENT.match(line) or TAGGED_HASHTAG.match(line))
    )
    return list(islice(wanted, _SAMPLE_LINES))


def _is_known(cell: str) -> bool:
    return cell.split("|")[0] in UPOS_TAGS or is_iob([cell])


def _are_phrases(cells: Sequence[str]) -> bool:
    return 2 * sum(" " in cell or cell[:2] in ("['", '["') for cell in cells) > len(cells)


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise LimitError("The number of columns", width, MAX_COLUMNS, "Remove some.")


def find_column(name: str, header: Sequence[str], width: int, file: str, word: int = -1) -> int:
    """Find the column that an option names, by its number from 1 or by its heading."""
    for names in ([str(n + 1) for n in range(max(width, len(header)))], header):
        if (found := headings.find(names, [headings.heading(name)])) is not None and found != word:
            return found
    listed = "".join(f"{quoted(cell)}, " for cell in header[:20] if cell)
    cause = f"There is no column{' of tags' * (word >= 0)} called {quoted(name)}."
    raise FormatError(file, None, f"{cause} Choose among {listed}the numbers 1 to {width}.")


def header_index(rows: Sequence[Sequence[str]], context: ReadContext) -> int | None:
    """Find the row that names the column of words or of texts. Rows above it are titles."""
    given = [n for n in (context.word_column, context.text_field) if n and not n.isdecimal()]
    wanted = [*map(headings.heading, given), *headings.WORD, *headings.TEXT, "annotationid"]
    found: dict[int, int] = {}
    for index, row in enumerate(_untagged(rows)):
        if (named := headings.find(row[:MAX_COLUMNS], wanted)) is None or is_prose([row[named]]):
            continue
        others = [cell for place, cell in enumerate(row) if cell and place != named]
        # `Token NE` and `review NN` are words with their tags, and so are the rows above them.
        is_first = not any(is_code(cell) for title in rows[:index] for cell in title[1:])
        is_plain = any(row[1:] or row) and not any(map(is_code, others))
        is_plain = is_plain and all(sum(map(bool, title)) <= len(others) for title in rows[:index])
        has_names = is_plain or len(_headings_in(row, rows)) > 1
        below = [cells[named] for cells in rows[index + 1 :] if len(cells) > named]
        if _are_phrases(below) or (is_first and has_names and not _recurs(row, rows)):
            found[index] = len(others)
    return max(found, key=found.__getitem__, default=None)


def _untagged(rows: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """Give the first rows that could be a title or a header."""
    return list(takewhile(lambda row: not any(map(_is_known, row[1:])), islice(rows, _TITLE_ROWS)))


def _headings_in(row: Sequence[str], rows: Sequence[Sequence[str]]) -> set[str]:
    """Give a row's usual headings. `NE` is also a German tag, and `POS` that of English `'s`."""
    found = {cell for cell in row[:MAX_COLUMNS] if headings.heading(cell) in headings.ANY}
    if "NE" in found and not any(_is_known(cell) for other in rows for cell in other[1:]):
        found.remove("NE")
    return set() if row[0].startswith(("'", "’")) else found


def _recurs(row: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row shares a value, other than a usual heading, with another row."""
    names = _headings_in(row, rows)
    own = {(n, cell) for n, cell in enumerate(row) if cell and cell not in names}
    return any(other != row and not own.isdisjoint(enumerate(other)) for other in rows)


def _shapes(row: Sequence[str], names: Collection[str] = ()) -> set[tuple[int, str]]:
    """Say in which columns a row has a number, an id, a tag or a text, other than `names`."""

    def shape(cell: str) -> str | None:
        has = {"number": NUMBER.fullmatch(cell), "id": _INDEX.fullmatch(cell), "tag": is_code(cell)}
        return next(filter(has.get, has), "text" if is_prose([cell]) else None)

    cells = ((n, cell) for n, cell in enumerate(row[:_TITLE_ROWS]) if cell and cell not in names)
    return {(n, found) for n, cell in cells if (found := shape(cell))} - {(0, "tag")}


def _rows_above(rows: Sequence[Row]) -> Sequence[Row]:
    """Find a title and a header in other words: they lack the others' number, tag or text."""
    cells = [row.cells for row in rows]
    counts = Counter(shape for row in cells[1:30] for shape in _shapes(row))
    usual = {shape for shape, count in counts.items() if 2 * count > len(cells[1:30])}
    untagged = _untagged(cells) if usual else []
    top = list(takewhile(lambda row: not usual & _shapes(row, _headings_in(row, cells)), untagged))
    filled = [sum(map(bool, row)) for row in cells]
    if not top or len(cells[-1]) == 1:
        return rows[: len(top[:1])]
    if filled[last := max(range(len(top)), key=filled.__getitem__)] > 1:
        is_full = all(any(top[last][n : n + 1]) for n, _ in usual if n)
        return rows[: last + 1] if is_full and not _recurs(top[last], cells) else []
    # A lone word is a title only if it stands apart, or if several words follow and all have tags.
    is_apart = rows[1].line > rows[0].line + 1 or (len(rows) > 3 and min(filled[1:]) > 1)
    return rows[: len(top)] if is_apart or " " in max(top[0]) else []


class Preview:
    """A file's first rows, in one dialect. Columns are counted from 0."""

    def __init__(self, lines: Sequence[tuple[int, str]], dialect: Dialect, context: ReadContext):
        self.context, source = context, context.source
        self.is_stated = bool(source.container or context.format or source.ending in _TABLE_ENDINGS)
        """Whether the file is a table for certain, and so no prose."""
        self._expects_words = (
            context.format in ("columns", "vertical") or source.ending in _WORD_ENDINGS
        )
        is_cut = len(lines) == _SAMPLE_LINES or len(source.sample) >= SAMPLE_CHARACTERS
        self.dialect, rows = first_rows(lines, dialect, is_cut)
        index = header_index([row.cells for row in rows], context)
        declared = drafts.DECLARED_COLUMNS.match(source.sample)
        if declared and not DECLARATION.match(source.sample):
            rows, index = [Row(1, declared[1].replace(",", " ").split()), *rows], 0
        self.is_named = index is not None
        """Whether the header has a name that we know, or were given, for the words or texts."""
        plain = [row for row in rows if row.cells[0][:1] != "#"] or rows
        self._above = _rows_above(plain) if index is None else rows[: index + 1]
        last = self._above[-1] if self._above else Row(0, [])
        self.header = last.cells if self.is_named or sum(map(bool, last.cells)) > 1 else []
        body = [row for row in plain if row.line > last.line]
        self.width, fitting = commonest_width(row.cells for row in body)
        self._evenness = fitting / max(len(body), 1)
        self._has_gaps = any(b.line > a.line + 1 for a, b in pairwise(body))
        self.rows = [row.cells for row in body if len(row.cells) == self.width]
        self.columns = list(islice(zip(*self.rows, strict=True), MAX_COLUMNS))
        counts = takewhile(lambda cells: all(map(_INDEX.fullmatch, cells)), self.columns)
        filled = [column for column, cells in enumerate(self.columns) if any(cells)]
        self.counters = min(len(list(counts)), max(filled, default=0))
        """The number of first columns that are empty, or that number the rows or the sentences."""
        self._free = [column for column in filled if column >= self.counters]
        self._texts = [column for column in self._free if is_prose(self.columns[column][:50])]
        self._is_tight = sum(bool(_TIGHT.search(line)) for _, line in lines) > len(body) / 2

    @classmethod
    def of(cls, context: ReadContext) -> "Preview":
        """Take the separator that shows a header, or else tabs, or else the most even one."""

        def merit(table: Preview) -> tuple[int, bool, float]:
            names = sum(map(bool, table.header)) if table.is_named else 0
            return names, table.dialect.separator == "\t" and table.width > 1, table._evenness

        lines = sample_lines(context.source.sample)
        top = "".join(line for _, line in lines[: 5 * _TITLE_ROWS])
        dialects = _DIALECTS[:1] if context.source.container else _DIALECTS
        tables = (cls(lines, dialect, context) for dialect in dialects if dialect.separator in top)
        best = max(filter(cls._is_usable, tables), key=merit, default=None)
        check_width(best.width if best and not best.is_named else 0)
        whole = [(number, line.replace("\t", " ")) for number, line in lines]
        return best or cls(whole, _DIALECTS[0], context)

    def _cells(self, column: int | None) -> Sequence[str]:
        return self.columns[column] if column is not None and column < len(self.columns) else ()

    def _is_usable(self) -> bool:
        """Prose has spaces and commas too, so it takes more to show that they part cells."""
        context, mark = self.context, self.dialect.separator
        is_certain = self.is_named and (self.is_stated or (self._is_tight and not self.rows))
        if self.width == 1 or len(self.header) == 1:
            return is_certain and len(self.header) > 1 and not self.rows and mark != " "
        is_doubtful = self._texts and mark != "\t" and not self.is_named
        if self._evenness < (0.8 if is_doubtful else 0.5) and not is_certain:
            return False
        if mark == "\t" or context.word_column:
            return True
        if (self.is_named or self._evenness >= 0.7) and self._has_tokens():
            return True
        if mark == " ":
            return self._expects_words or bool(_SENTENCE_MARKUP.search(context.source.sample))
        is_long = self.is_named or len(self.rows) + len(self._above) >= (2 if self.counters else 4)
        is_data = is_long and self._is_tight and self._evenness >= (0.5 if self.is_named else 0.9)
        return is_data or self.is_stated or bool(context.text_field)

    def _has_tokens(self) -> bool:
        """Look for what no prose has: a column of tags, or stops as words in rows of one width."""

        def are_tags(cells: Sequence[str]) -> bool:
            is_known = 2 * sum(map(_is_known, cells)) > len(cells)
            if is_known or (len(cells) > 2 and are_entities(set(cells))):
                return True
            repeat = len(cells) >= _FEWEST_TO_REPEAT and len(set(cells)) <= 0.7 * len(cells)
            return repeat and (self.is_named or are_codes(filter(str.isascii, cells)))

        if len(self.rows) < 3:
            return any(map(are_tags, self.columns[1 if self.rows[1:] else -1 :]))
        stops = (sum(cell in _STOPS for cell in cells) for cells in self.columns)
        has_stops = self._evenness > 0.95 and any(0 < 3 * n < len(self.rows) for n in stops)
        is_reversed = all(map(_is_known, self.columns[0])) and len(set(self.columns[0])) > 1
        return has_stops or is_reversed or any(map(are_tags, self.columns[1:]))

    def skip_title(self) -> int:
        """Report the rows that are passed over, and give the number of the line after them."""
        warn, shown = self.context.warn, ", ".join(map(quoted, self.header[:5]))
        warn("Rows above the table were left out.", len(self._above) - bool(self.header))
        if self.header and not self.is_named:
            warn(f"The row {shown} was taken for a header.", None)
        return self._above[-1].line + 1 if self._above else 1

    @cached_property
    def word(self) -> int | None:
        """The column of the words: the named one, or else the first after the `counters`."""
        if self.context.word_column:
            return find_column(self.context.word_column, self.header, self.width, self.context.name)
        if self.is_named:
            named = headings.find(self.header, [*headings.WORD, "text"])
            is_record = headings.find(self.header, ["annotationid"]) is not None  # Label Studio's.
            return None if is_record or _are_phrases(self._cells(named)) else named
        free, values = self._free or [0], [set(cells) for cells in self.columns] or [set()]
        coded = [c for c in free if are_codes(values[c]) and "".join(values[c]).isascii()]
        first, *others = free
        # Tags come before their words only if they are familiar, or if the words make sentences.
        is_reversed = len(others) == 1 and coded == [first] and len(values[first]) > 1
        if is_reversed and (familiar_kind(values[first]) or has_punctuation(values[others[0]])):
            first, others = others[0], [first]
        # Tags, speakers and sources are not the words: those are more various, and are no codes.
        fewest = 0 if first in coded else 2 * len(values[first])
        rivals = (values[c] - {*BLANK, "-"} for c in others if not are_codes(values[c]))
        if any(len(cells) > fewest and not are_numbers(cells) for cells in rivals):
            return None
        is_only_tags = not others and len(values[first]) > 1 and familiar_kind(values[first])
        is_headed_as_tags = headings.named(self.header[first : first + 1], headings.LABELS)
        return None if first in self._texts or is_only_tags or is_headed_as_tags else first

    def holds_words(self) -> bool:
        """Tell whether each row is a word: by an option, by the header, or by a column of tags."""
        context, words = self.context, self._cells(self.word)
        if self.word is None or not (self.is_stated or self.width > 1 or context.word_column):
            return False
        if context.word_column or headings.find(self.header, headings.WORD) == self.word:
            return True
        others = [self.columns[column] for column in self._free if column != self.word]
        if set(BLANK).issuperset(chain(*others)):
            return not (self._above or _are_phrases(words))
        tags = [set(cells).difference(BLANK) for cells in others if kind_of(cells, words)]
        if any(map(familiar_kind, tags)):
            return not (self.is_named and " " in "".join(words) and not self._has_gaps)
        if any(all(self.columns[column]) for column in self._texts) and not context.tag_column:
            return False  # No word has a text of its own beside it.
        # Records have classes too, but no sentences.
        has_codes = any(map(are_codes, tags))
        has_sentences = self._has_gaps or has_punctuation(words)
        if self.header:
            return has_codes and has_sentences
        is_told = context.layer or context.settings.column or context.has_own_layers
        is_likely = has_sentences or self._expects_words or is_told
        return bool(context.tag_column or has_codes or (tags and is_likely))

    def format(self) -> str:
        """Say whether the rows are words, texts or prose, or refuse the file."""
        if self.context.text_field:
            return "csv"
        if self.holds_words():
            return "columns"
        if self.width == 1:
            return "csv" if self.is_stated or (self.is_named and len(self.header) > 1) else "text"
        is_table = self.is_stated or self.dialect.separator != "\t"
        if self.is_named or (is_table and len(self._texts) == 1):
            return "csv"
        # Prose has tabs too, as indents, or after a number or a speaker's name.
        is_short = len(self._free) <= 2 and not (self.counters and len(self._texts) > 1)
        last = self._cells(max(self._free, default=None))
        is_speech = is_short and (is_prose(last) or (len(self._free) == 1 and _are_phrases(last)))
        if not self.is_stated and (self._evenness < 0.7 or is_speech or not self._free):
            return "text"
        raise self.refusal()

    def refusal(self) -> FormatError:
        """List the likely readings, each with its options and with what it makes of a row."""
        row = max(self.rows[:5], key=lambda cells: sum(map(bool, cells)), default=[])
        coded = [c for c in self._free if are_codes(self.columns[c])]
        wordy = [c for c in self._free if c not in coded and not are_numbers(self.columns[c])]
        wordy = wordy or self._free
        readings: dict[str, str] = {}
        for word in ([c for c in wordy if not _are_phrases(self.columns[c])] or wordy[:1])[:3]:
            options, shown = f"--word-column {word + 1}", f"words, as {quoted(row[word])}"
            tags = [c for c in coded or self._free if c != word and " " not in row[c]][:2]
            pairs = {f" --tag-column {c + 1}": f", tagged {quoted(row[c])}" for c in tags}
            readings |= {options + more: shown + tag for more, tag in (pairs or {"": ""}).items()}
        for text in (self._texts or wordy)[:3]:
            readings[f"--format csv --text-field {text + 1}"] = f"texts, as {quoted(row[text])}"
        if not self.context.source.container:
            readings["--format text"] = "prose, all of it"
        names = ", ".join(quoted(cell) for cell in self.header[:20] if cell)
        cause = f"The header ({names}) names no" if names else "No header names the"
        cause += " column of words or of texts. Head one `word` or `text`, or choose a reading:"
        return drafts.open_reading(self.context.name, cause, readings)
