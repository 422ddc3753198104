"""Column files: a word to a line, with its tag beside it. Vertical files add markup to that.

The lines are split into cells, a `Layout` says what each column holds, and the rows then make
sentences. Text like `Dogs/NNS bark/VBP` is turned into such rows too.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from itertools import chain, islice, pairwise
from operator import eq
from typing import NamedTuple

import msgspec
from more_itertools import chunked, consume, peekable

from geiton.document import LEMMAS, SYNTAX, UNNAMED, Document
from geiton.errors import FormatError, counted, quoted
from geiton.formats import drafts, fields, headings, preview
from geiton.formats.drafts import Draft, ReadContext
from geiton.formats.fields import BLANK, Field, are_codes, kind_of
from geiton.formats.headings import heading
from geiton.formats.preview import Preview, find_column, sample_lines
from geiton.formats.separators import TABS, Dialect
from geiton.labels import NOTHING, UPOS_TAGS, parse
from geiton.settings import Settings
from geiton.text.lazy import lazy_pattern

GLUE = "<g/>"
"""In a vertical file, this stands between two words with no space between them."""

_ATTRIBUTE = lazy_pattern(r"""(?<= )([\w:.-]+) ?= ?(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_ENDS_A_SENTENCE = frozenset(["s", "sentence", "sent", "p", "head", "u", "seg", "div", "corpus"])
_DOCUMENTS = ("doc", "text", "document", "article", "file")
_MISLEADING = lazy_pattern(r'(?i)".|[#<].*[\W_]|#new(doc|par)|\ufeff|.*DOCSTART')
_QUOTED_CELL = lazy_pattern(r'"(?:[^"]|"")+"')
_LINES_IN_A_CELL = 20
_CELLS_A_WORD = 8
_LINES_TO_JUDGE_BY = 5_000

_RANGE = lazy_pattern(r"(\d{1,9})-(\d{1,9})")
_NO_LEMMA = (*BLANK, "<unknown>", "@card@", "@ord@")
_XML_ESCAPE = lazy_pattern(r"&(amp|lt|gt|quot|apos|#\d{2,5});")

_MARKS = "/_|\\#:"
_BREAK = lazy_pattern(r"<utt>|</?s>|={5,}")
_CHUNK_BRACKETS = ("[", "]")
_TAG = lazy_pattern(r"[^\W\d_][\w$*+:.=|,-]*|[^\w\s]{1,2}|\$.|-[A-Z]{3,4}-")
_SAMPLE_WORDS = 5_000
_TAGGED_SHARE = 0.75


class Line(NamedTuple):
    """A word's cells, a comment, or with neither the end of a sentence."""

    number: int
    cells: Sequence[str] = ()
    comment: str = ""
    document: Document | None = None
    sent_id: str | None = None
    """What markup says of the sentence that follows."""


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
    declared, table = preview.DECLARATION.match(context.source.sample), Preview.of(context)
    # A spreadsheet may have saved an export in another way, or with its columns moved.
    firsts = {row[0] for row in table.rows}
    is_reversed = table.word == 1 and len(firsts) > 2 and fields.familiar_kind(firsts)
    is_changed = is_reversed or (table.rows and (table.dialect.separator, table.width) != ("\t", 2))
    if not declared or is_changed or context.word_column:
        return _documents(*_rows(table), context, table)
    context = context.with_stated_layer(declared[1])
    lines = islice(_lines(context, TABS, 2), 1, None)
    rest = (_fitted(line, 2, context.name, pad=False) if line.cells else line for line in lines)
    return _documents(rest, 2, replace(context, tag_column="2"))


def declaration(layer: str) -> str:
    return f"# global.columns = FORM {layer}\n"


def read_vertical(context: ReadContext) -> Iterator[Document]:
    def unescaped(line: Line) -> Line:
        cells = [_XML_ESCAPE.sub(lambda found: html.unescape(found[0]), c) for c in line.cells]
        return line._replace(cells=cells)

    lines, width = _rows(table := Preview.of(context))
    return _documents(map(unescaped, lines), width, context, table)


def _documents(
    rest: Iterator[Line], width: int, context: ReadContext, table: Preview | None = None
) -> Iterator[Document]:
    """The first lines show where sentences end. Labels are judged by all the lines."""
    lines = list(islice(rest, _LINES_TO_JUDGE_BY))
    layout = _Columns(lines, width, context, table).unlabelled
    if not context.labels:
        return drafts.finish(_drafts(chain(lines, rest), layout, context.name), context)
    held, lines = context.held(chain(lines, rest), lambda _: 1 + width // _CELLS_A_WORD), []
    for chunk in chunked(held, 2 * drafts.MAX_SENTENCE_LINES):
        if all(line.cells or line.comment for line in chunk[-drafts.MAX_SENTENCE_LINES :]):
            consume(_drafts(chunk, layout, context.name))  # It refuses a sentence with no end.
        lines += chunk
    found = list(_drafts(lines, _Columns(lines, width, context, table).labelled(), context.name))
    for draft in found:
        _take_stated_layers(draft, context.settings)
    drafts.assign_layers(found, context)
    return drafts.finish(found, context)


def rows_of(forms: Sequence[str], tags: Sequence[str | None]) -> list[str]:
    """Write a line for each word: the word, a tab and its tag, or `_` where it has none.

    rows_of(["Η", "γάτα"], ["DET", None])  # ['Η\\tDET', 'γάτα\\t_']
    """
    pairs = zip(forms, tags, strict=True)
    return [f"{_cell(form)}\t{_cell(tag or NOTHING)}" for form, tag in pairs]


@lru_cache(maxsize=1 << 14)
def _cell(value: str) -> str:
    """Quote what would otherwise read back as something else."""
    value = drafts.one_line(value)
    if _MISLEADING.match(value):
        return '"' + value.replace('"', '""') + '"'
    return value


def _rows(table: Preview) -> tuple[Iterator[Line], int]:
    """Read the lines below the header, each with as many cells as most have, and that number."""
    context, header = table.context, table.header
    width = len(header) if table.is_named else table.width
    preview.check_width(width)
    if table.word is None:
        raise table.refusal()
    start, dialect = table.skip_title(), TABS if table.dialect.separator == "\t" else table.dialect

    def lines() -> Iterator[Line]:
        for line in _lines(context, dialect, width):
            if line.number < start or (line.cells and line.cells == header):
                stated = line.comment or "".join(line.cells[:1])
                if drafts.GENERATED.match(stated) or drafts.TAGGED_FIELDS.issubset(line.cells):
                    context.accept_tagger_output()
            elif len(line.cells) in (0, width):
                yield line
            else:
                yield _fitted(line, width, context.name, pad=table.is_named)

    return lines(), width


def _cells(line: str, dialect: Dialect) -> list[str]:
    """Split a line into clean cells, or none if a quotation mark is not closed."""
    if dialect != TABS:
        return [cell.strip().replace("\t", " ") for cell in dialect.split(line)]
    cells = list(map(str.strip, dialect.split(line)))
    if '"' not in line:
        return cells
    # A spreadsheet's quoting is undone. A lone quotation mark is a word.
    return [c[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(c) else c for c in cells]


def _lines(context: ReadContext, dialect: Dialect, width: int) -> Iterator[Line]:
    source = context.source
    documents = next((n for n in _DOCUMENTS if re.search(rf"<{n}[ >]", source.sample, re.I)), "doc")
    for number, line in _joined(source.lines(), dialect, width):
        if not (bare := line.strip()):
            yield Line(number)
        elif marker := preview.MARKER.fullmatch(bare):
            yield Line(number)
            if marker["document"]:
                yield Line(number, document=Document(None))
        elif bare[0] == "<" and (element := preview.STRUCTURE.fullmatch(bare)):
            yield from (read := list(_structure(number, element, documents)))
            context.warn("Elements of other markup were passed over.", not (read or element["end"]))
        elif _is_comment(line, cells := _cells(line, dialect), width):
            yield Line(number, comment=line.rstrip("\t "))
        elif not cells:
            cause = 'A quotation mark is not closed. In CSV, the word " is written """".'
            raise FormatError(source.name, number, cause)
        elif not bare.startswith(("<?xml", "<!--")):
            yield Line(number, cells if any(cells) else ())


def _joined(
    numbered: Iterable[tuple[int, str]], dialect: Dialect, width: int
) -> Iterator[tuple[int, str]]:
    """Put a row whose quoted cell has line breaks on one line."""
    for number, line in (lines := peekable(numbered)):
        cells = line.split(dialect.separator) if line.count('"') % 2 else []
        if dialect.separator != " " and '"' not in cells and any(c[:1] == '"' for c in cells):
            ahead = [later for _, later in lines[:_LINES_IN_A_CELL]]
            count = next((n for n, later in enumerate(ahead, 1) if later.count('"') % 2), 0)
            parts = [line, *ahead[:count]]
            are_rows = all(len(dialect.split(part)) == width for part in parts if part)
            if not are_rows and len(dialect.split(" ".join(parts))) == width:
                line = " ".join(parts)
                consume(lines, count)
        yield number, line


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
    is_statement = bool(preview.STATEMENT.match(line))
    if len(cells) == width:
        return is_statement and not preview.TAGGED_HASHTAG.match(line)
    return is_marked or is_statement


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


class _Columns:
    """Works out what the columns beside the words hold, from the header or else their values."""

    def __init__(self, lines: list[Line], width: int, context: ReadContext, table: Preview | None):
        self._context, self._width = context, width
        self._header, self._is_named = (table.header, table.is_named) if table else ([], False)
        self._word, self._counters = (table.word or 0, table.counters) if table else (0, 0)
        self._names = [*self._header, *[""] * width]
        rows = [line.cells for line in lines if line.cells]
        rows = [row for row in rows if not (self._counters and row[0][:1] == "#")]
        self._cells = cache(lambda column: [row[column] for row in rows])
        self._values = cache(lambda column: set(self._cells(column)).difference(BLANK))
        document = self._headed(headings.DOCUMENT)
        if drafts.TAGGED_FIELDS.issubset(self._header) and "id" in self._header:
            document = self._header.index("id")  # Our data frames number the sentences of each.
        self.unlabelled = Layout(self._word, *self._numbering(), document, {})

    def _headed(self, wanted: Iterable[str]) -> int | None:
        return headings.find(self._header[: self._width], wanted)

    def _numbering(self) -> tuple[int | None, int | None]:
        """Find the columns that number words and that number sentences."""
        number = sentence = None
        for column in filter(self._values, range(min(self._word, self._counters))):
            cells = self._cells(column)
            runs = 1 + sum(after not in (before, "") for before, after in pairwise(cells))
            if runs == len(cells) or (runs > 0.8 * len(cells) and all(cells)):
                number = column
            elif runs > 1 and runs == len(self._values(column)):
                sentence = column
        taken = {heading(each.column or each.name) for each in self._context.settings.stored_layers}
        names = [n for n in map(heading, self._header) if headings.SENTENCE.fullmatch(n)]
        headed = self._headed(sorted(set(names) - taken, key=len, reverse=True))
        return number, sentence if headed is None else headed

    def labelled(self) -> Layout:
        """Find the columns of the layers, and count the cells of those that are left over."""
        context, layout, named = self._context, self.unlabelled, self._named_layers()
        if context.reads_syntax:
            layout = layout._replace(head=self._headed(["head"]), relation=self._headed(["deprel"]))
        known = [*layout, *named.values()]
        free = [c for c in range(self._counters, self._width) if c not in known]
        chosen = fields.layers_of(self._fields(free), named, context, self._given())
        found = named | {name: int(key) - 1 for name, key in chosen.items()}
        for name, column in found.items():
            if name == UNNAMED or column != found.get(UNNAMED):
                features = self._features(column) if context.has_features(name) else None
                layout.layers[name] = column, features
        for column in sorted(set(free).difference(*layout.layers.values())):
            fields.count_unread(self._names[column] or column + 1, self._cells(column), context)
        return layout

    def _fields(self, free: list[int]) -> dict[str, Field]:
        kinds = {c: kind_of(self._cells(c), self._cells(self._word)) for c in free}
        tagged = [column for column in free if kinds[column]]
        likely = [column for column in tagged if column > self._word] or tagged
        likely = likely[-1:] if "<utt>" in self._context.source.sample else likely  # As in MBT.
        return {
            str(c + 1): Field(self._names[c], self._cells(c), kinds[c] if c in likely else None)
            for c in free
        }

    def _given(self) -> str | None:
        """Give the number of the column of tags that an option or a setting names."""
        context, own = self._context, self._context.tag_layer.column
        numbered = own if own and own.isdecimal() else None
        if not (given := context.tag_column or context.settings.column or numbered):
            return None
        # A model whose labels came from one of many columns reads the plain kind too.
        if self._width == 2 and not (self._header or self._word or context.tag_column):
            return "2"
        return str(find_column(given, self._header, self._width, context.name, self._word) + 1)

    def _named_layers(self) -> dict[str, int]:
        """Find the lemmas, and the other layers whose columns a header or a setting names."""
        found = fields.named_layers(self._header[: self._width], self._context)
        for layer in self._context.other_layers:
            if layer.column and layer.column.isdecimal():
                found[layer.name] = int(layer.column) - 1
        if not self._is_named and self._width - self._counters > 2:
            found[LEMMAS] = self._lemma()
        return {n: c for n, c in found.items() if c != self._word and c in range(self._width)}

    def _lemma(self) -> int:
        """Give the column that resembles the words, or -1."""
        words, later = self._cells(self._word), range(self._word + 1, self._width)
        likely = [column for column in later if fields.are_lemmas(self._cells(column), words)]
        # A column that repeats the word, or lowers its case, is not the lemma if another may be.
        lower = [word.lower() for word in words]
        copies = {c: sum(map(eq, lower, map(str.lower, self._cells(c)))) for c in likely}
        return min(copies, key=copies.__getitem__, default=-1)

    def _features(self, tag: int) -> int | None:
        tags = self._values(tag)
        lacks_features = drafts.are_mostly_upos(tags) and not any("|" in own for own in tags)
        later = range(tag + 1, self._width) if lacks_features else ()
        filled = filter(self._values, later)
        return next(
            (c for c in filled if all(parse(f"X|{v}").head == "X" for v in self._values(c))), None
        )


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


def is_slashed(text: str) -> bool:
    """Tell tags from paths, dates and `και/ή`: nearly all words have one, and they are few."""
    tokens = _sample_tokens(text)
    if max(map("".join(tokens).count, _MARKS)) < _TAGGED_SHARE * len(tokens):
        return False  # Prose, quickly.
    style = _find_style(tokens)
    if style.share < _TAGGED_SHARE:
        return False
    words, *others = zip(*filter(None, (_token_cells(t, style) for t in tokens)), strict=True)
    if len(tokens) == 1:
        return others[-1][0] in UPOS_TAGS
    has_sentences = fields.has_punctuation(words)
    return any(are_codes(tags) or (has_sentences and kind_of(tags, words)) for tags in others)


def read_slashed(context: ReadContext) -> Iterator[Document]:
    style = _find_style(_sample_tokens(context.source.sample))
    return _documents(_slashed_lines(context, style), style.width, context)


def _sample_tokens(text: str) -> list[str]:
    tokens = chain.from_iterable(line.split() for _, line in sample_lines(text))
    words = (token for token in tokens if not (token in _CHUNK_BRACKETS or _BREAK.fullmatch(token)))
    return list(islice(words, _SAMPLE_WORDS))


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
    is_a_list = len(_sample_tokens(sample)) < 1.2 * len(sample_lines(sample))
    runs_on = is_a_list or "<utt>" in sample or "\n[ " in sample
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
            elif token == "[":
                context.warn("Brackets around phrases were passed over.")
        if not (runs_on and line.strip()):
            yield Line(number)
