"""Column files: a word to a line, with its tag beside it. Vertical files add markup to that."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import msgspec

from geiton.corpus import Sentence
from geiton.errors import FormatError
from geiton.formats import comments, drafts, grid, plausibility, schemes
from geiton.formats.drafts import Draft, Heading
from geiton.formats.grid import Grid, Line
from geiton.formats.layout import BLANK, Layout, find_layout
from geiton.formats.passages import Passage, ReadContext
from geiton.labels import NOTHING

_RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")
_NO_LEMMA = (*BLANK, "<unknown>", "@card@", "@ord@")
_XML_ESCAPE = re.compile(r"&(amp|lt|gt|quot|apos|#\d{2,5});")


def read(context: ReadContext) -> Iterator[Passage]:
    table = grid.read_grid(context.source, context.settings.column, whole=context.labels)
    return of_grid(table, context)


def read_vertical(context: ReadContext) -> Iterator[Passage]:
    table = grid.read_grid(context.source, context.settings.column, whole=context.labels)
    lines, rest = list(map(_unescaped, table.lines)), map(_unescaped, table.rest)
    return of_grid(table._replace(lines=lines, rest=rest, is_vertical=True), context)


def of_grid(table: Grid, context: ReadContext) -> Iterator[Passage]:
    settings, name = context.settings, context.name
    is_mbt = "<utt>" in context.source.sample
    layout = find_layout(table, settings, name, labels=context.labels, mbt=is_mbt)
    if not context.labels:
        plausibility.check(list(_drafts(table.lines, layout, name)), settings, name)
        return drafts.finish(_drafts(chain(table.lines, table.rest), layout, name), context.name)
    found = list(map(_with_stated_lemmas, _drafts(chain(table.lines, table.rest), layout, name)))
    plausibility.check(found, settings, name)
    schemes.settle(found, settings, name)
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
    if stated := comments.value_of(draft.comments, comments.LEMMAS):
        try:
            lemmas = msgspec.json.decode(stated, type=list[str | None])
        except msgspec.DecodeError:
            return draft
        if len(lemmas) == len(draft.forms):  # Otherwise the words have been edited since.
            draft.lemmas = lemmas
            draft.comments = [line for line in draft.comments if not comments.LEMMAS.match(line)]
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
            is_new = ends or bool(comments.SENT_ID.match(comment) or comments.NEWDOC.match(comment))
            heading = None
        if is_new and draft.forms:
            yield _with_multiword_tokens(draft, place.take_numbers(keep=bool(cells)))
            draft = Draft()
        draft.heading = heading or draft.heading
        if comment == grid.GLUE:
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
