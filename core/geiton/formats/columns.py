"""Column files: a word to a line, with its tag beside it. Vertical files add markup to that.

The lines are split into a `Grid` of cells, its `Layout` says what each column holds, and the rows
then make sentences. Text like `Dogs/NNS bark/VBP` is turned into such a grid too.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

import msgspec
from more_itertools import chunked, consume

from geiton.document import ENTITIES, LEMMAS, MORPHOLOGY, SYNTAX, UNNAMED, UPOS, XPOS, Document
from geiton.entities import is_iob
from geiton.errors import FormatError, LimitError, counted, quoted
from geiton.formats import drafts, headings
from geiton.formats.drafts import Draft, ReadContext, are_entities, are_mostly_entities, resembles
from geiton.formats.headings import heading
from geiton.formats.separators import Dialect, sniff
from geiton.formats.source import SAMPLE_CHARACTERS, TextSource, numbered_lines
from geiton.labels import NOTHING, UPOS_TAGS, are_upos, parse
from geiton.settings import BUILT_IN_LAYERS, Settings

MAX_COLUMNS = 500
GLUE = "<g/>"
"""In a vertical file, this stands between two words with no space between them."""
STRUCTURE = re.compile(r"<(?P<end>/?)(?P<name>[A-Za-z][\w:.-]*)(?P<attributes> [^<>\t]*)?/?>")

DECLARATION = re.compile(r"# global\.columns = FORM ([a-z][a-z0-9_]*)\t*\r?\n")
"""Opens an export, so that nothing about its two columns is guessed from their values."""

_OTHER_HEADINGS = frozenset(
    (*headings.SENTENCE, *headings.LABELS, *headings.FEATURES, *headings.LEMMA, "id")
)
_MARKER = re.compile(r"(<utt>|</?s>|</?p>|(?P<document>-DOCSTART-).*)[\s,;]*", re.IGNORECASE)
_STATEMENT = re.compile(r"#\s?(new(doc|par)\b|meta::|[\w.]+( id)?\s?=)")
_ATTRIBUTE = re.compile(r"""(?<= )([\w:.-]+) ?= ?(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_ENDS_A_SENTENCE = frozenset(["s", "sentence", "sent", "p", "head", "u", "seg", "div", "corpus"])
_DOCUMENTS = ("doc", "text", "document", "article", "file")
_MISLEADING = re.compile(r'".|[#<].*[\W_]|#new(doc|par)|\ufeff|.*DOCSTART', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")+)"')
# A lone " is often a word between tabs. Spaces also follow commas, so they lose a tie to them.
_TABS = Dialect("\t", is_quoted=False)
_DIALECTS = (_TABS, Dialect(","), Dialect(";"), Dialect(" ", is_quoted=False), Dialect("|"))
_SAMPLE_LINES = 500
_TITLE_LINES = 10
_LINES_IN_A_CELL = 20
_CELLS_A_WORD = 8
_LINES_TO_JUDGE_BY = 5_000

BLANK = ("", NOTHING)
_INDEX = re.compile(r"[^\W\d]{0,10}[ :_#-]{0,2}\d{1,9}([-._:]\w{1,9}){0,3}[.)]?|")
_SENTENCE_HEADING = re.compile(
    r"(sent|sentence|utt|utterance|satz|phrase|frase|προταση|cumle)s?(id|idx|index|n|nr|no|num\w*)?"
)
_PHRASES = {
    *("NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"),
    *("NC", "VC", "PC"),
}
_SAMPLE_ROWS = 2_000
_RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")
_NO_LEMMA = (*BLANK, "<unknown>", "@card@", "@ord@")
_XML_ESCAPE = re.compile(r"&(amp|lt|gt|quot|apos|#\d{2,5});")

_MARKS = "/_|\\#:"
_BREAK = re.compile(r"<utt>|</?s>|={5,}")
_CHUNK_BRACKETS = ("[", "]")
_TAG = re.compile(r"[^\W\d_][\w$*+:.=|,-]*|[^\w\s]{1,2}|\$.|-[A-Z]{3,4}-")
_SAMPLE_WORDS = 5_000


class Line(NamedTuple):
    """A word's cells, a comment, or with neither the end of a sentence."""

    number: int
    cells: Sequence[str] = ()
    comment: str = ""
    document: Document | None = None
    sent_id: str | None = None
    """What markup says of the sentence that follows."""


class Grid(NamedTuple):
    header: Sequence[str]
    """As the file spells it; empty if it has none."""
    lines: list[Line]
    """The first lines, which show the column of the words. Labels are judged by all the lines."""
    width: int
    rest: Iterable[Line] = ()
    is_vertical: bool = False
    is_declared: bool = False


class Layout(NamedTuple):
    """Which column holds what, counted from 0."""

    word: int
    number: int | None
    """Counts the words of each sentence."""
    sentence: int | None
    document: int | None
    layers: dict[str, tuple[int, int | None]]
    """Each layer's column, and that of its features if they have their own."""
    head: int | None = None
    relation: int | None = None


def read(context: ReadContext) -> Iterator[Document]:
    source = context.source
    declared = DECLARATION.match(source.sample)
    if not declared or _is_rearranged(source.sample):
        return _documents(_read_grid(context), context)
    context = context.with_stated_layer(declared[1])
    lines = islice(_lines(source, _TABS, 2), 1, None)
    rest = (_fitted(line, 2, source.name, pad=False) if line.cells else line for line in lines)
    return _documents(Grid((), [], 2, rest, is_declared=True), context)


def _is_rearranged(sample: str) -> bool:
    """Tell whether an export's columns are no longer as it declares them."""
    first = {line.partition("\t")[0] for line in sample_lines(sample)}
    return find_dialect(sample) != (_TABS, 2) or (len(first) > 2 and _are_familiar(first))


def declaration(layer: str) -> str:
    return f"# global.columns = FORM {layer}\n"


def read_vertical(context: ReadContext) -> Iterator[Document]:
    table = _read_grid(context)
    lines, rest = list(map(_unescaped, table.lines)), map(_unescaped, table.rest)
    return _documents(table._replace(lines=lines, rest=rest, is_vertical=True), context)


def _unescaped(line: Line) -> Line:
    cells = [_XML_ESCAPE.sub(lambda found: html.unescape(found[0]), c) for c in line.cells]
    return line._replace(cells=cells)


def _documents(table: Grid, context: ReadContext) -> Iterator[Document]:
    if context.labels:
        table = table._replace(lines=_all_lines(table, context), rest=())
    layout = _find_layout(table, context)
    found = list(_drafts(table.lines, layout, context.name))
    if not table.is_declared:
        drafts.check_plausible(found, context)
    if not context.labels:
        return drafts.finish(_drafts(chain(table.lines, table.rest), layout, context.name), context)
    for draft in found:
        _take_stated_layers(draft, context.settings)
    drafts.assign_layers(found, context)
    return drafts.finish(found, context)


def _all_lines(table: Grid, context: ReadContext) -> list[Line]:
    """Read to the end of the file, unless a sentence proves to have none."""
    lines, wordless = list[Line](), replace(context, labels=False)
    held = context.held(chain(table.lines, table.rest), _weight)
    for chunk in chunked(held, 2 * drafts.MAX_SENTENCE_LINES + _LINES_TO_JUDGE_BY):
        if all(line.cells or line.comment for line in chunk[-drafts.MAX_SENTENCE_LINES :]):
            # Only a column can end these sentences.
            layout = _find_layout(table._replace(lines=chunk), wordless)
            consume(_drafts(chunk, layout, context.name))
        lines += chunk
    return lines


def _weight(line: Line) -> int:
    return 1 + len(line.cells) // _CELLS_A_WORD


def rows_of(forms: Sequence[str], tags: Sequence[str | None]) -> list[str]:
    """Write a line for each word: the word, a tab and its tag, or `_` where it has none.

    rows_of(["Η", "γάτα"], ["DET", None])  # ['Η\\tDET', 'γάτα\\t_']
    """
    pairs = zip(forms, tags, strict=True)
    return [f"{_cell(form)}\t{_cell(tag or NOTHING)}" for form, tag in pairs]


def _cell(value: str) -> str:
    """Quote what would otherwise read back as something else."""
    value = drafts.one_line(value)
    if _MISLEADING.match(value):
        return '"' + value.replace('"', '""') + '"'
    return value


def _read_grid(context: ReadContext) -> Grid:
    """Read the lines, each with as many cells as most of them have."""
    source = context.source
    dialect, width = find_dialect(source.sample)
    if width > MAX_COLUMNS:
        raise LimitError("The number of columns", width, MAX_COLUMNS, "Put each word on a line.")
    rest = _lines(source, dialect, width)
    lines = list(islice(rest, _LINES_TO_JUDGE_BY))
    if any(map(_says_tagger, lines[:_TITLE_LINES])):  # Lines above a header are passed over.
        context.accept_tagger_output()
    header: Sequence[str] = ()
    for index, line in enumerate(islice(lines, _TITLE_LINES)):
        if is_header(line.cells, _layer_headings(context)) and not _recurs(line.cells, lines):
            header, width, lines = line.cells, len(line.cells), lines[index + 1 :]
            break
    else:
        lines = lines[_count_title_lines(lines) :]

    def fitted(unfitted: Iterable[Line]) -> Iterator[Line]:
        for line in unfitted:
            if not line.cells or (len(line.cells) == width and line.cells != header):
                yield line
            elif line.cells != header:
                yield _fitted(line, width, source.name, pad=bool(header))

    return Grid(header, list(fitted(lines)), width, fitted(rest))


def _says_tagger(line: Line) -> bool:
    is_stated = drafts.GENERATED.match(line.comment or "".join(line.cells[:1]))
    return bool(is_stated) or drafts.TAGGED_FIELDS.issubset(line.cells)


def _layer_headings(context: ReadContext) -> set[str]:
    return {
        heading(each.column or each.name) for each in (context.tag_layer, *context.other_layers)
    }


def find_dialect(text: str) -> tuple[Dialect, int]:
    """Find the dialect that gives most lines one number of cells, and that number."""
    lines = sample_lines(text)
    # The line after a line break in a quoted cell would count against the true separator.
    balanced = [line for line in lines if line.count('"') % 2 == 0]
    lines = balanced if len(balanced) > 1 else lines
    has_tabs = 2 * sum("\t" in line for line in lines) >= len(lines)
    best = sniff(lines, [_TABS] if has_tabs else _DIALECTS)[0]
    if has_tabs or best.fitting > (len(lines) // 2 if len(lines) > 2 else 0):
        return best.dialect, best.width
    return _TABS, 1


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


def cells_of(line: str, dialect: Dialect) -> list[str]:
    """Split a line into clean cells, or none if a quotation mark is not closed."""
    if dialect != _TABS:
        return [cell.strip().replace("\t", " ") for cell in dialect.split(line)]
    cells = list(map(str.strip, dialect.split(line)))
    return list(map(_unquoted, cells)) if '"' in line else cells


def _unquoted(cell: str) -> str:
    """Undo a spreadsheet's quoting. A lone quotation mark is a word."""
    found = _QUOTED_CELL.fullmatch(cell)
    return found[1].replace('""', '"') if found else cell


def _lines(source: TextSource, dialect: Dialect, width: int) -> Iterator[Line]:
    documents = next((n for n in _DOCUMENTS if re.search(rf"<{n}[ >]", source.sample, re.I)), "doc")
    for number, line in _joined(source.lines(), dialect, width):
        if not (bare := line.strip()):
            yield Line(number)
        elif marker := _MARKER.fullmatch(bare):
            yield Line(number)
            if marker["document"]:
                yield Line(number, document=Document(None))
        elif bare[0] == "<" and (element := STRUCTURE.fullmatch(bare)):
            yield from _structure(number, element, documents)
        elif _is_comment(line, cells := cells_of(line, dialect), width):
            yield Line(number, comment=line.rstrip("\t "))
        elif not cells:
            cause = 'A quotation mark is not closed. In CSV, the word " is written """".'
            raise FormatError(source.name, number, cause)
        elif not bare.startswith(("<?xml", "<!--")):
            yield Line(number, cells if any(cells) else ())


def _joined(
    lines: Iterator[tuple[int, str]], dialect: Dialect, width: int
) -> Iterator[tuple[int, str]]:
    """Put a row whose quoted cell has line breaks on one line."""
    ahead: list[tuple[int, str]] = []
    while found := ahead.pop(0) if ahead else next(lines, None):
        number, line = found
        if '"' in line and line.count('"') % 2 and _opens_a_cell(line, dialect.separator):
            ahead += islice(lines, _LINES_IN_A_CELL - len(ahead))
            count = next((n for n, (_, on) in enumerate(ahead, 1) if on.count('"') % 2), 0)
            parts = [line, *(later for _, later in ahead[:count])]
            are_rows = all(len(dialect.split(part)) == width for part in parts if part)
            if not are_rows and len(dialect.split(" ".join(parts))) == width:
                line, ahead = " ".join(parts), ahead[count:]
        yield number, line


def _opens_a_cell(line: str, separator: str) -> bool:
    cells = line.split(separator)
    return separator != " " and '"' not in cells and any(cell[:1] == '"' for cell in cells)


def _structure(number: int, element: re.Match[str], documents: str) -> Iterator[Line]:
    """Read the ends of sentences, the documents and the ids in a vertical file's markup."""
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
        yield Line(number, document=Document(" ".join(stated.split()) or None, (), attributes))
    elif name in ("s", "sentence", "sent") and stated:
        yield Line(number, sent_id=stated.strip())


def _is_comment(line: str, cells: Sequence[str], width: int) -> bool:
    """Tell a comment from a word such as # or #Αθήνα, which has its row's other cells."""
    if line[0] != "#":
        return False
    is_marked = line[:2] in ("# ", "##", "#") or (line[:2] == "#\t" and len(cells) > 2)
    return bool(_STATEMENT.match(line)) or (len(cells) != width and is_marked)


def is_header(cells: Sequence[str], custom: Iterable[str] = ()) -> bool:
    """Tell whether a row names a column of words and another, which may have a `custom` name."""
    names = set(map(heading, cells))
    is_label_named = not names.isdisjoint([*_OTHER_HEADINGS, *custom])
    return is_label_named and not names.isdisjoint([*headings.WORD, "text"])


def _count_title_lines(lines: Sequence[Line]) -> int:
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
    stands_apart = rows[1][0] > rows[0][0] + 1 and not any(rows[0][1][1:]) and "" not in tags
    if stands_apart and " " in rows[0][1][0]:
        return rows[0][0] + 1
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
            f"The row that starts with {quoted(cells[0])} has {counted(len(cells), 'column')}, "
            f"and the others have {width}. Correct or remove it; _ stands for a missing tag.",
        )
    return Line(line.number, [*cells[:width], *[""] * (width - len(cells))])


def _find_layout(table: Grid, context: ReadContext) -> Layout:
    if table.is_declared:
        return Layout(0, None, None, None, {UNNAMED: (1, None)} if context.labels else {})
    columns = _Columns(table, context)
    word = columns.word()
    number, sentence = columns.counters(word)
    if (headed := columns.sentence()) is not None:
        sentence = headed
    layout = Layout(word, number, sentence, columns.headed(headings.DOCUMENT), {})
    if not context.labels:
        return layout
    lemma, named = columns.lemma(word), columns.named_layers(word)
    tag = columns.tag(word, lemma, list(named.values()))
    others = columns.evident_layers(word, tag, named) | named | {LEMMAS: lemma}
    for name, column in {UNNAMED: tag, **others}.items():
        if column is not None and (name == UNNAMED or column != tag):
            features = columns.features(column) if context.has_features(name) else None
            layout.layers[name] = column, features
    if context.reads_syntax:
        return layout._replace(head=columns.headed(["head"]), relation=columns.headed(["deprel"]))
    return layout


class _Columns:
    """Works out what each column of a grid holds, from its header or else its values."""

    def __init__(self, table: Grid, context: ReadContext) -> None:
        self._table, self._context = table, context
        self._rows = [line.cells for line in table.lines if line.cells]
        self._values = cache(lambda column: {row[column] for row in self._rows}.difference(BLANK))
        self._leading = self._count_indexes()
        self._rows = [row for row in self._rows if not (self._leading and row[0][:1] == "#")]

    def headed(self, wanted: Iterable[str]) -> int | None:
        return headings.find(self._table.header, wanted)

    def sentence(self) -> int | None:
        names = map(heading, self._table.header)
        alike = [name for name in names if _SENTENCE_HEADING.fullmatch(name)]
        taken = _layer_headings(self._context)
        return self.headed(name for name in (*headings.SENTENCE, *alike) if name not in taken)

    def _count_indexes(self) -> int:
        """Count the first columns that are empty, or that number the rows or the sentences."""
        rows = [row for row in self._rows if row[0][:1] != "#"]
        count = 0
        while count < self._table.width - 1 and rows:
            cells = [row[count] for row in rows]
            if not all(map(_INDEX.fullmatch, set(cells))):
                break
            # In `1 NUM` the number is the word. In `1 Anna` it counts the words.
            may_be_words = any(cells) and count == self._table.width - 2
            if may_be_words and (
                cells[:3] != ["1", "2", "3"] or _are_familiar({r[-1] for r in rows})
            ):
                break
            count += 1
        return count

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
        if (headed := self.headed([*headings.WORD, "text"])) is not None:
            return headed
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

    def named_layers(self, word: int) -> dict[str, int]:
        """Find the columns of the other layers that the header or a setting names."""
        found = {}
        for layer in self._context.other_layers:
            column = self.headed(headings.certain(layer))
            if layer.column and layer.column.isdecimal():
                column = int(layer.column) - 1
            if column is not None and column != word and column in range(self._table.width):
                found[layer.name] = column
        return found

    def evident_layers(
        self, word: int, tag: int | None, named: Mapping[str, int]
    ) -> dict[str, int]:
        """Find further columns of UPOS and of spans by their values, where only one can be each."""
        taken = [tag, *named.values()]
        free = [c for c in range(word + 1, self._table.width) if c not in taken and self._values(c)]
        layers = [layer for layer in self._context.other_layers if layer.name not in named]
        found = {}
        upos = self._with_upos(free)
        if len(upos) == 1 and any(layer.name == MORPHOLOGY for layer in layers):
            found[MORPHOLOGY] = upos[0]
        spans = [column for column in free if are_entities(self._values(column))]
        if tag is not None and _hold_entities(self._values(tag)) and not self._holds_phrases(tag):
            spans = list(filter(self._holds_phrases, spans))  # The others are nested entities.
        if len(spans := self._outermost(spans)) == 1:
            choices = [layer for layer in layers if layer.kind == "span"]
            if self._holds_phrases(spans[0]):
                choices = [layer for layer in choices if layer.name != ENTITIES]
            if layer := drafts.only_layer(choices, self._context):
                found[layer.name] = spans[0]
        return found

    def _with_upos(self, columns: Sequence[int]) -> list[int]:
        clean = [column for column in columns if are_upos(self._values(column))]
        return clean or [c for c in columns if drafts.are_mostly_upos(self._values(c))]

    def _holds_phrases(self, column: int) -> bool:
        kinds = {tag[2:] for tag in self._values(column) if len(tag) > 1}
        return bool(kinds) and kinds <= _PHRASES

    def tag(self, word: int, lemma: int | None, named: Sequence[int]) -> int | None:
        """Find the column of the tags that are looked for first, among those not `named`."""
        context, layer = self._context, self._context.tag_layer
        if (column := context.settings.column) is not None:
            return self._named(column, word)
        if layer.column and layer.column.isdecimal():
            return self._named(layer.column, word)
        if (headed := self.headed(headings.likely(layer))) is not None:
            return headed
        known = [lemma, *named, self.sentence(), self.headed(headings.DOCUMENT)]
        candidates = range(word + 1, self._table.width) or range(self._leading, word)
        filled = [c for c in candidates if c not in known and self._values(c) - {"-"}]
        iob = [column for column in filled if _hold_entities(self._values(column))]
        upos = self._with_upos(filled)
        others = [column for column in filled if column not in iob + upos]
        others = [c for c in others if not all(map(str.isdecimal, self._values(c)))] or others
        if named and layer.name in (MORPHOLOGY, UPOS):
            others = []  # The file names its layers, so its other columns hold something else.
        if "<utt>" in context.source.sample:
            others = others[-1:]  # MBT puts the tag last.
        if layer.name in BUILT_IN_LAYERS:
            iob = self._outermost(iob)
        preferences = {
            MORPHOLOGY: (upos[:1], iob, others),
            UPOS: (upos[:1], others, iob),
            XPOS: (others, upos[:1], iob),
            ENTITIES: (iob, others, upos[:1]),
        }
        chosen = next(filter(None, preferences[headings.built_in_like(layer)]), [])
        if len(chosen) > 1:
            numbers = " or ".join(str(column + 1) for column in chosen[:10])
            cause = f"The tags could be in column {numbers}. Say which with the setting 'column'."
            raise FormatError(self._context.name, None, cause)
        return chosen[0] if chosen else None

    def _outermost(self, columns: list[int]) -> list[int]:
        """Narrow several columns of entities to the one that the others are nested in, if any."""
        if len(columns) < 2:
            return columns
        columns = [column for column in columns if not self._holds_phrases(column)] or columns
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
        found = int(column) - 1 if column.isdecimal() else self.headed([heading(column)])
        if found is not None and found in range(table.width) and found != word:
            return found
        if not table.header and table.width == 2:
            return 1  # A model whose labels came from one of many columns reads the plain kind too.
        names = "".join(f"{quoted(cell)}, " for cell in table.header[:20])
        raise FormatError(
            self._context.name,
            None,
            f"There is no column of tags called {column!r}. Choose among {names}the numbers 1 to "
            f"{table.width}; the words are in {word + 1}.",
        )

    def features(self, tag: int) -> int | None:
        if not drafts.are_mostly_upos(self._values(tag)):
            return None
        for column in range(tag + 1, self._table.width):
            values = self._values(column)
            if values and all(parse(f"X|{value}").head == "X" for value in values):
                return column
        return None


def _hold_entities(tags: set[str]) -> bool:
    return are_entities(tags) or are_mostly_entities(tags)


def _are_familiar(tags: set[str]) -> bool:
    return are_upos(tags) or is_iob(tags)


def _take_stated_layers(draft: Draft, settings: Settings) -> None:
    """Take the layers from the comments in which an export of two columns keeps them."""
    for stated in filter(None, map(drafts.STATED_LAYER.match, list(draft.comments))):
        with suppress(msgspec.DecodeError):
            given = msgspec.json.decode(stated[2], type=list[str | None])
            is_stored = any(layer.name == stated[1] for layer in settings.stored_layers)
            if is_stored and len(given) == len(draft.forms):  # Or words have been edited since.
                draft.layers[stated[1]] = [drafts.one_line(label or "") or None for label in given]
                draft.comments.remove(stated[0])


def _drafts(lines: Iterable[Line], layout: Layout, name: str) -> Iterator[Draft]:
    draft, rows = Draft(), list[Sequence[str]]()
    in_sentence = in_document = ""
    for number, cells, comment, document, sent_id in lines:
        if len(rows) + len(draft.comments) > drafts.MAX_SENTENCE_LINES:
            raise drafts.endless(name, draft.lines[0] if rows else number)
        if cells and layout.word > 0 and cells[0][:1] == "#" and layout.number == 0:
            cells, comment = (), " ".join(cells).strip()  # GermEval names each sentence's source.
        if cells and not cells[layout.word]:
            if any(tag for n, [tag] in _labels([cells], layout).items() if n != LEMMAS):
                raise FormatError(name, number, "The row has no word. Add it or remove the row.")
            cells = ()  # Between sentences, a spreadsheet's row may still have a number or a note.
        if not cells:
            is_stated = drafts.SENT_ID.match(comment) or drafts.NEWDOC.match(comment)
            is_gap = layout.sentence is None and not comment
            is_new = bool(is_gap or is_stated or document or sent_id)
        elif layout.sentence is not None:
            is_new = cells[layout.sentence] not in ("", in_sentence)
            in_sentence = cells[layout.sentence] or in_sentence
        else:
            is_new = bool(rows) and _numbering_restarts(rows[-1], cells, layout.number)
        if (
            cells
            and layout.document is not None
            and cells[layout.document] not in ("", in_document)
        ):
            in_document = cells[layout.document]
            is_new, document = True, Document(in_document)
        if is_new and rows:
            yield _completed(draft, rows, layout)
            draft, rows = Draft(), []
        if document:
            draft.document, draft.start = document, 0 if cells else None
        draft.sent_id = sent_id or draft.sent_id
        if comment == GLUE:
            draft.tokens[-1:] = [(form, words, False) for form, words, _ in draft.tokens[-1:]]
        elif comment:
            draft.comments.append(comment)
        elif cells:
            draft.add(number, cells[layout.word])
            rows.append(cells)
    if rows:
        yield _completed(draft, rows, layout)


def _numbering_restarts(before: Sequence[str], row: Sequence[str], column: int | None) -> bool:
    if column is None or row[column] not in ("0", "1"):
        return False
    last = before[column]
    return last.isdecimal() and len(last) < 9 and int(last) >= int(row[column])


def _completed(draft: Draft, rows: list[Sequence[str]], layout: Layout) -> Draft:
    """Add the labels. A row numbered 2-3, above rows 2 and 3, is the token of those words."""
    numbers = [] if layout.number is None else [row[layout.number] for row in rows]
    for row in reversed(range(len(numbers))):
        if "-" in numbers[row] and (span := _RANGE.fullmatch(numbers[row])):
            words = int(span[2]) - int(span[1]) + 1
            covered = numbers[row + 1 : row + 1 + max(words, 0)]
            if len(covered) == words > 1 and (covered[0], covered[-1]) == span.groups():
                draft.tokens[row : row + 1 + words] = [(draft.forms[row], words, True)]
                del draft.lines[row], draft.forms[row], rows[row]
    draft.layers = _labels(rows, layout)
    if layout.head is not None and layout.relation is not None:
        heads, relations = ([row[n] for row in rows] for n in (layout.head, layout.relation))
        draft.layers |= {SYNTAX: arcs} if (arcs := drafts.arcs_of(heads, relations)) else {}
    return draft


def _labels(rows: Sequence[Sequence[str]], layout: Layout) -> dict[str, list[str | None]]:
    layers = {}
    for name, (column, features) in layout.layers.items():
        blank = _NO_LEMMA if name == LEMMAS else BLANK
        layers[name] = own = [None if row[column] in blank else row[column] for row in rows]
        if features is not None:
            for word, row in enumerate(rows):
                if own[word] and row[features] not in BLANK:
                    own[word] = f"{own[word]}|{row[features]}"
    return layers


class _Style(NamedTuple):
    """How words carry their tags: `Dogs/NNS` has the mark `/` and two cells."""

    mark: str
    width: int
    share: float
    """Of the words that have a tag when the text is read in this way."""


def looks_slashed(text: str) -> bool:
    """Tell tags from paths, dates and `και/ή`: nearly all words have one, and they are few."""
    tokens = _sample_tokens(text)
    style = _find_style(tokens)
    if style.share < 0.75:
        return False
    rows = [cells for token in tokens if (cells := _token_cells(token, style))]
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
            or are_upos(set(tags))
            or (is_prose and (repeat or has_stop))
        ):
            return True
    return False


def read_slashed(context: ReadContext) -> Iterator[Document]:
    style = _find_style(_sample_tokens(context.source.sample))
    rest = _slashed_lines(context, style)
    lines = list(islice(rest, _SAMPLE_WORDS))
    return _documents(Grid((), lines, style.width, rest), context)


def _is_code(tag: str) -> bool:
    """Tell NNS, or NoCm, from a word."""
    head = tag.split("|")[0]
    is_camel_case = head[:1].isupper() and sum(map(str.isupper, head)) > 1
    return head.isupper() or (is_camel_case and len(head) < 9)


def _sample_tokens(text: str) -> list[str]:
    tokens = chain.from_iterable(line.split() for line in sample_lines(text))
    return list(islice(filter(_is_word, tokens), _SAMPLE_WORDS))


def _is_word(token: str) -> bool:
    return token not in _CHUNK_BRACKETS and not _BREAK.fullmatch(token)


def _find_style(tokens: list[str]) -> _Style:
    best = _Style("/", 2, 0.0)
    for mark in _MARKS:
        [(marks, count)] = Counter(t.count(mark) for t in tokens).most_common(1) or [(0, 0)]
        # MBT doubles the slash of an unknown word, and | also separates a tag's features.
        has_lemmas = 1 < marks < 5 and count > 0.8 * len(tokens)
        is_plain = any(2 * mark in t.strip(mark) or "=" in t for t in tokens[:3] if t[0].isalpha())
        style = _Style(mark, marks + 1 if has_lemmas and not is_plain else 2, 0.0)
        rows = filter(None, (_token_cells(token, style) for token in tokens))
        tagged = sum(any(map(_TAG.fullmatch, row[1:])) for row in rows)
        if (share := tagged / max(len(tokens), 1)) > best.share:
            best = style._replace(share=share)
    return best


def _token_cells(token: str, style: _Style) -> list[str] | None:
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
    runs_on = (
        "<utt>" in sample or "\n[ " in sample or len(_sample_tokens(sample)) < 1.2 * len(lines)
    )
    for number, line in context.source.lines():
        if line.startswith("# "):
            yield from (Line(number), Line(number, comment=line.rstrip()))
            continue
        for token in line.split():
            if _BREAK.fullmatch(token):
                yield Line(number)
            elif cells := _token_cells(token, style):
                yield Line(number, cells)
            elif token not in _CHUNK_BRACKETS:
                cause = f"{quoted(token)} has no tag. Write each word as word{style.mark}TAG."
                raise FormatError(context.name, number, cause)
        if not (runs_on and line.strip()):
            yield Line(number)
