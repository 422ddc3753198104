"""Column files: a word to a line, with its tag beside it. Vertical files add markup to that."""

import csv
import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

import msgspec

from geiton import entities
from geiton.document import Sentence
from geiton.entities import is_iob
from geiton.errors import FormatError, LimitError
from geiton.formats import drafts, headings
from geiton.formats.drafts import (
    Draft,
    Heading,
    Passage,
    ReadContext,
    are_entities,
    are_mostly_entities,
    are_upos,
    resembles,
)
from geiton.formats.headings import heading
from geiton.formats.source import SAMPLE_CHARACTERS, TextSource, numbered_lines, quoted
from geiton.labels import NOTHING, UPOS_TAGS, parse
from geiton.settings import Settings

# Taking a column file apart into cells: separators, quoting, comments, markup and the header.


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
        yield from (Line(number, comment=c) for c in drafts.heading_of(stated, attributes))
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


# Working out what each column of a column file holds, from its header or else its values.


BLANK = ("", NOTHING)
_INDEX = re.compile(r"[^\W\d]{0,10}[ :_#-]{0,2}\d{1,9}([-._:]\w{1,9}){0,3}[.)]?|")
_SENTENCE_HEADING = re.compile(
    r"(sent|sentence|utt|utterance|satz|phrase|frase|προταση|cumle)s?(id|idx|index|n|nr|no|num\w*)?"
)
_PHRASES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_PHRASES |= {"NC", "VC", "PC"}
_SAMPLE_ROWS = 2_000


class Layout(NamedTuple):
    """Which column holds what, counted from 0."""

    word: int
    tag: int | None = None
    features: int | None = None
    lemma: int | None = None
    number: int | None = None
    """Counts the words of each sentence."""
    sentence: int | None = None
    document: int | None = None


def find_layout(table: Grid, settings: Settings, name: str, *, labels: bool, mbt: bool) -> Layout:
    columns = _Columns(table, name)
    word = columns.headed([*headings.WORD, "text"])
    if word is None:
        word = columns.word()
    number, sentence = columns.counters(word)
    if (headed := columns.sentence()) is not None:
        sentence = headed
    layout = Layout(word, None, None, None, number, sentence, columns.headed(headings.DOCUMENT))
    if not labels:
        return layout
    lemma = columns.lemma(word)
    tag = columns.tag(word, lemma, settings, mbt)
    features = columns.features(tag) if settings.task == "morphology" else None
    return layout._replace(tag=tag, features=features, lemma=None if lemma == tag else lemma)


class _Columns:
    def __init__(self, table: Grid, name: str) -> None:
        self._table, self._name = table, name
        self._rows = [line.cells for line in table.lines if line.cells]
        self._values = cache(lambda column: {row[column] for row in self._rows}.difference(BLANK))
        self._leading = self._count_indexes()
        self._rows = [row for row in self._rows if not (self._leading and row[0][:1] == "#")]

    def headed(self, wanted: Iterable[str]) -> int | None:
        return headings.find(self._table.header, wanted)

    def sentence(self) -> int | None:
        names = map(headings.heading, self._table.header)
        alike = [name for name in names if _SENTENCE_HEADING.fullmatch(name)]
        return self.headed([*headings.SENTENCE, *alike])

    def _count_indexes(self) -> int:
        """Count the first columns that are empty, or that number the rows or the sentences."""
        rows = [row for row in self._rows if row[0][:1] != "#"]
        count = 0
        while count < self._table.width - 1 and rows:
            cells = [row[count] for row in rows]
            if not all(map(_INDEX.fullmatch, set(cells))):
                break
            is_last = count == self._table.width - 2
            if any(cells) and is_last and not self._numbers_words(cells, rows):
                break
            count += 1
        return count

    @staticmethod
    def _numbers_words(cells: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
        """Tell `1 Anna` from `1 NUM`, where the number is the word."""
        return cells[:3] == ["1", "2", "3"] and not _are_familiar({row[-1] for row in rows})

    def counters(self, word: int) -> tuple[int | None, int | None]:
        """Find the columns, before the word, that number words and that number sentences."""
        number = sentence = None
        for column in range(min(word, self._leading)):
            cells = [row[column] for row in self._rows]
            runs = 1 + sum(after not in (before, "") for before, after in pairwise(cells))
            if not any(cells):
                continue
            if runs == len(cells) or (runs > 0.8 * len(cells) and all(cells)):
                number = column
            elif runs > 1 and runs == len(set(cells) - {""}):
                sentence = column
        return number, sentence

    def word(self) -> int:
        """Find the first column that is not empty, a count, or plainly a later one's tags."""
        columns = range(self._leading, self._table.width)
        filled = [column for column in columns if any(row[column] for row in self._rows)]
        if len(filled) == 2:
            first, second = map(self._values, filled)
            are_codes = all(map(str.isupper, first)) and not any(map(str.isupper, second))
            is_reversed = _are_familiar(first) or (are_codes and len(first) < len(second))
            if len(first) > 1 and is_reversed and not _are_familiar(second):
                return filled[1]
        return filled[0] if filled else 0

    def lemma(self, word: int) -> int | None:
        if self._table.header:
            return self.headed(headings.LEMMA)
        rows = self._rows[:_SAMPLE_ROWS]
        others = range(word + 1, self._table.width)
        if len(others) < 2 or (len(rows) < 2 and not self._table.is_vertical):
            return None
        lettered = [row for row in rows if row[word][0:1].isalpha()]
        alike = {c: sum(resembles(row[word], row[c]) for row in lettered) for c in others}
        # A column that repeats the word, or lowers its case, is not the lemma if another may be.
        copies = {c for c in others if all(row[c].lower() == row[word].lower() for row in rows)}
        likely = [c for c in others if 2 * alike[c] >= len(lettered) > 0]
        if not likely and self._table.is_vertical and len(others) == 2:
            in_lower_case = [c for c in others if all(row[c].islower() for row in lettered)]
            likely = in_lower_case if len(in_lower_case) == 1 else []
        return min(likely, key=copies.__contains__, default=None)

    def tag(self, word: int, lemma: int | None, settings: Settings, mbt: bool) -> int | None:
        if settings.column is not None:
            return self._named(settings.column, word)
        if (headed := self.headed(headings.BY_TASK[settings.task])) is not None:
            return headed
        known = [lemma, self.sentence(), self.headed(headings.DOCUMENT)]
        candidates = range(word + 1, self._table.width) or range(self._leading, word)
        filled = [c for c in candidates if c not in known and self._values(c) - {"-"}]
        iob = [column for column in filled if _hold_entities(self._values(column))]
        upos = [column for column in filled if are_upos(self._values(column))]
        others = [column for column in filled if column not in iob + upos]
        others = [c for c in others if not all(map(str.isdecimal, self._values(c)))] or others
        if len(others) > 1 and mbt:
            others = others[-1:]
        iob = self._outermost(iob)
        preferences = {
            "morphology": (upos[:1], iob, others),
            "upos": (upos[:1], others, iob),
            "xpos": (others, upos[:1], iob),
            "entities": (iob, others, upos[:1]),
        }
        chosen = next(filter(None, preferences[settings.task]), [])
        if len(chosen) > 1:
            numbers = " or ".join(str(column + 1) for column in chosen[:10])
            cause = f"The tags could be in column {numbers}. Say which with the setting 'column'."
            raise FormatError(self._name, None, cause)
        return chosen[0] if chosen else None

    def _outermost(self, columns: list[int]) -> list[int]:
        """Narrow several columns of entities to the one that the others are nested in, if any."""
        if len(columns) < 2:
            return columns
        kinds = {c: {tag[2:] for tag in self._values(c) if len(tag) > 1} for c in columns}
        columns = [c for c in columns if not (kinds[c] and kinds[c] <= _PHRASES)] or columns
        inside = {
            column: {n for n, row in enumerate(self._rows) if row[column] not in ("O", *BLANK)}
            for column in columns
        }
        for outer in columns:
            if all(10 * len(inside[c] - inside[outer]) <= len(inside[c]) for c in columns):
                return [outer]
        return columns

    def _named(self, column: str, word: int) -> int:
        table = self._table
        found = int(column) - 1 if column.isdecimal() else self.headed([headings.heading(column)])
        if found is not None and found in range(table.width) and found != word:
            return found
        if not table.header and table.width == 2:
            return 1  # A model whose labels came from one of many columns reads the plain kind too.
        names = "".join(f"{quoted(cell)}, " for cell in table.header[:20])
        raise FormatError(
            self._name,
            None,
            f"There is no column of tags called {column!r}. Choose among {names}the numbers 1 to "
            f"{table.width}; the words are in {word + 1}.",
        )

    def features(self, tag: int | None) -> int | None:
        if tag is None or not are_upos(self._values(tag)):
            return None
        for column in range(tag + 1, self._table.width):
            values = self._values(column)
            if values and all(parse(f"X|{value}").head == "X" for value in values):
                return column
        return None


def _hold_entities(tags: set[str]) -> bool:
    return are_entities(tags) or are_mostly_entities(tags)


def _are_familiar(tags: set[str]) -> bool:
    return are_upos(tags) or entities.is_iob(tags)


_RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")
_NO_LEMMA = (*BLANK, "<unknown>", "@card@", "@ord@")
_XML_ESCAPE = re.compile(r"&(amp|lt|gt|quot|apos|#\d{2,5});")


def read(context: ReadContext) -> Iterator[Passage]:
    table = read_grid(context.source, context.settings.column, whole=context.labels)
    return of_grid(table, context)


def read_vertical(context: ReadContext) -> Iterator[Passage]:
    table = read_grid(context.source, context.settings.column, whole=context.labels)
    lines, rest = list(map(_unescaped, table.lines)), map(_unescaped, table.rest)
    return of_grid(table._replace(lines=lines, rest=rest, is_vertical=True), context)


def of_grid(table: Grid, context: ReadContext) -> Iterator[Passage]:
    settings, name = context.settings, context.name
    is_mbt = "<utt>" in context.source.sample
    layout = find_layout(table, settings, name, labels=context.labels, mbt=is_mbt)
    if not context.labels:
        drafts.check_plausible(list(_drafts(table.lines, layout, name)), settings, name)
        return drafts.finish(_drafts(chain(table.lines, table.rest), layout, name), context.name)
    found = list(map(_with_stated_lemmas, _drafts(chain(table.lines, table.rest), layout, name)))
    drafts.check_plausible(found, settings, name)
    drafts.settle_tags(found, settings, name)
    return drafts.finish(found, context.name)


def write(sentences: Iterable[Sentence]) -> Iterator[str]:
    """Give each sentence as lines of a word, a tab and its tag, or `_` where it has none."""
    for sentence in sentences:
        pairs = zip(sentence.forms, sentence.tags, strict=True)
        yield "".join(f"{_cell(form)}\t{_cell(tag or NOTHING)}\n" for form, tag in pairs) + "\n"


def _cell(value: str) -> str:
    """Quote what would otherwise read back as something else."""
    value = " ".join(value.split())
    if (value[0] in '"#<' and len(value) > 1 and not value[1:].isalnum()) or "DOCSTART" in value:
        return '"' + value.replace('"', '""') + '"'
    return value


def _unescaped(line: Line) -> Line:
    cells = [_XML_ESCAPE.sub(lambda found: html.unescape(found[0]), c) for c in line.cells]
    return Line(line.number, cells, line.comment)


def _with_stated_lemmas(draft: Draft) -> Draft:
    """Take the lemmas from the comment in which an export of two columns keeps them."""
    if stated := drafts.value_of(draft.comments, drafts.LEMMAS):
        try:
            lemmas = msgspec.json.decode(stated, type=list[str | None])
        except msgspec.DecodeError:
            return draft
        if len(lemmas) == len(draft.forms):  # Otherwise the words have been edited since.
            draft.lemmas = lemmas
            draft.comments = [line for line in draft.comments if not drafts.LEMMAS.match(line)]
    return draft


def _drafts(lines: Iterable[Line], layout: Layout, name: str) -> Iterator[Draft]:
    draft, place = Draft(), _Position(layout)
    for number, row, comment in lines:
        if row and layout.word > 0 and row[0][:1] == "#" and layout.number == 0:
            row, comment = (), " ".join(row).strip()  # GermEval names each sentence's source.
        # Between sentences, a spreadsheet's row may still have its number or a note.
        cells = row if row and (row[layout.word] or _tag(row, layout)) else ()
        if cells:
            is_new, heading = place.move(cells)
        else:
            ends = layout.sentence is None and not comment
            is_new = ends or bool(drafts.SENT_ID.match(comment) or drafts.NEWDOC.match(comment))
            heading = None
        if is_new and draft.forms:
            yield _with_multiword_tokens(draft, place.take_numbers(keep=bool(cells)))
            draft = Draft()
        draft.heading = heading or draft.heading
        if comment == GLUE:
            draft.tokens[-1:] = [(form, words, False) for form, words, _ in draft.tokens[-1:]]
        elif comment:
            draft.comments.append(comment)
        elif cells:
            if not cells[layout.word]:
                raise FormatError(name, number, "The row has no word. Add it or remove the row.")
            lemma = NOTHING if layout.lemma is None else cells[layout.lemma]
            draft.add(
                number,
                cells[layout.word],
                _tag(cells, layout),
                None if lemma in _NO_LEMMA else lemma,
            )
    if draft.forms:
        yield _with_multiword_tokens(draft, place.take_numbers(keep=False))


class _Position:
    """Follows the columns that number words, sentences and documents."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._sentence = self._document = ""
        self._numbers: list[str] = []

    def move(self, cells: Sequence[str]) -> tuple[bool, Heading | None]:
        """Tell whether this row starts a sentence, and which document it starts."""
        layout, is_new, heading = self._layout, False, None
        if layout.number is not None:
            number, before = cells[layout.number], (self._numbers or [""])[-1]
            is_new = number in ("0", "1") and before.isdecimal() and len(before) < 9
            is_new = is_new and int(before) >= int(number) and layout.sentence is None
            self._numbers.append(number)
        if layout.sentence is not None and cells[layout.sentence] not in ("", self._sentence):
            self._sentence, is_new = cells[layout.sentence], True
        if layout.document is not None and cells[layout.document] not in ("", self._document):
            self._document, is_new = cells[layout.document], True
            heading = Heading(self._document, {})
        return is_new, heading

    def take_numbers(self, *, keep: bool) -> list[str]:
        """Give the finished sentence's numbers. With `keep`, the last is the next sentence's."""
        end = len(self._numbers) - keep
        taken, self._numbers = self._numbers[:end], self._numbers[end:]
        return taken


def _with_multiword_tokens(draft: Draft, numbers: Sequence[str]) -> Draft:
    """Turn a row numbered 2-3, above rows 2 and 3, into the token that holds those words."""
    for row in reversed(range(len(numbers))):
        if "-" in numbers[row] and (span := _RANGE.fullmatch(numbers[row])):
            words = int(span[2]) - int(span[1]) + 1
            covered = numbers[row + 1 : row + 1 + max(words, 0)]
            if len(covered) == words > 1 and (covered[0], covered[-1]) == span.groups():
                draft.tokens[row : row + 1 + words] = [(draft.forms[row], words, True)]
                for values in (draft.lines, draft.forms, draft.tags, draft.lemmas):
                    del values[row]
    return draft


def _tag(cells: Sequence[str], layout: Layout) -> str | None:
    if layout.tag is None or cells[layout.tag] in BLANK:
        return None
    if layout.features is None or cells[layout.features] in BLANK:
        return cells[layout.tag]
    return f"{cells[layout.tag]}|{cells[layout.features]}"


# Text whose words carry their tags: `Dogs/NNS bark/VBP ./.`, or with another mark.


_MARKS = "/_|\\#:"
_BREAK = re.compile(r"<utt>|</?s>|={5,}")
_CHUNK_BRACKETS = ("[", "]")
_TAG = re.compile(r"[^\W\d_][\w$*+:.=|,-]*|[^\w\s]{1,2}|\$.|-[A-Z]{3,4}-")
_SAMPLE_WORDS = 5_000


class _Style(NamedTuple):
    mark: str
    width: int
    share: float
    """Of the words that have a tag when the text is read in this way."""


def looks_slashed(text: str) -> bool:
    """Tell tags from paths, dates and `και/ή`: nearly all words have one, and they are few."""
    tokens = _sample(text)
    style = _style(tokens)
    if style.share < 0.75:
        return False
    rows = [cells for token in tokens if (cells := _cells(token, style))]
    if len(tokens) == 1:
        return rows[0][-1] in UPOS_TAGS
    for column in range(1, style.width):
        tags = [row[column] for row in rows]
        lettered = [tag for tag in tags if any(map(str.isalpha, tag))]
        in_capitals = sum(map(_is_code, lettered))
        repeat = len(tags) >= 8 and len(set(lettered)) <= 0.7 * len(lettered)
        has_stop = any(row[0] == "." for row in rows)
        is_prose = 2 * len(sample_lines(text)) < len(tokens)
        if lettered and (
            2 * in_capitals > len(lettered)
            or drafts.are_upos(set(tags))
            or (is_prose and (repeat or has_stop))
        ):
            return True
    return False


def read_slashed(context: ReadContext) -> Iterator[Passage]:
    style = _style(_sample(context.source.sample))
    rest = _slashed_lines(context, style)
    lines = list(islice(rest, None if context.labels else _SAMPLE_WORDS))
    return of_grid(Grid((), lines, style.width, rest), context)


def _is_code(tag: str) -> bool:
    """Tell NNS, or NoCm, from a word."""
    head = tag.split("|")[0]
    return head.isupper() or (
        head[:1].isupper() and sum(map(str.isupper, head)) > 1 and len(head) < 9
    )


def _sample(text: str) -> list[str]:
    tokens = chain.from_iterable(line.split() for line in sample_lines(text))
    return list(islice(filter(_is_word, tokens), _SAMPLE_WORDS))


def _is_word(token: str) -> bool:
    return token not in _CHUNK_BRACKETS and not _BREAK.fullmatch(token)


def _style(tokens: list[str]) -> _Style:
    best = _Style("/", 2, 0.0)
    for mark in _MARKS:
        [(marks, count)] = Counter(t.count(mark) for t in tokens).most_common(1) or [(0, 0)]
        # MBT doubles the slash of an unknown word, and | also parts a tag's features.
        has_lemmas = 1 < marks < 5 and count > 0.8 * len(tokens)
        is_plain = any(2 * mark in t.strip(mark) or "=" in t for t in tokens[:3] if t[0].isalpha())
        style = _Style(mark, marks + 1 if has_lemmas and not is_plain else 2, 0.0)
        rows = filter(None, (_cells(token, style) for token in tokens))
        tagged = sum(any(map(_TAG.fullmatch, row[1:])) for row in rows)
        if (share := tagged / max(len(tokens), 1)) > best.share:
            best = style._replace(share=share)
    return best


def _cells(token: str, style: _Style) -> list[str] | None:
    if style.mark == "|" and style.width == 2:
        cells = [token[0] + token[1:].partition("|")[0], token[1:].partition("|")[2]]
    else:
        cells = token.rsplit(style.mark, style.width - 1)
    if len(cells) < style.width or not all(cells):
        return None
    if len(cells[0]) > 1 and style.mark == "/":
        cells[0] = cells[0].replace("\\/", "\0").removesuffix("/").replace("\0", "/")
    return cells


def _slashed_lines(context: ReadContext, style: _Style) -> Iterator[Line]:
    """A line is a sentence, unless the file marks sentences itself or has a word to a line."""
    sample = context.source.sample
    lines = sample_lines(sample)
    runs_on = "<utt>" in sample or "\n[ " in sample or len(_sample(sample)) < 1.2 * len(lines)
    for number, line in context.source.lines():
        if line.startswith("# "):
            yield from (Line(number), Line(number, comment=line.rstrip()))
            continue
        for token in line.split():
            if _BREAK.fullmatch(token):
                yield Line(number)
            elif cells := _cells(token, style):
                yield Line(number, cells)
            elif token not in _CHUNK_BRACKETS:
                cause = f"{quoted(token)} has no tag. Write each word as word{style.mark}TAG."
                raise FormatError(context.name, number, cause)
        if not (runs_on and line.strip()):
            yield Line(number)
