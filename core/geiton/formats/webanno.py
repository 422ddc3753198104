"""WebAnno TSV 3, as INCEpTION exports it: a word to a line, and a column for each feature."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from geiton import entities
from geiton.errors import FormatError
from geiton.formats import drafts, headings
from geiton.formats.drafts import Draft, Passage, ReadContext
from geiton.formats.source import quoted
from geiton.labels import NOTHING

_LAYER = re.compile(r"#T_(SP|CH|RL)=(.*)")
_ROW = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})\t")
_STACKED = re.compile(r"(?:\\.|[^\\|])+")
_SPAN_NUMBER = re.compile(r"(?<!\\)\[(\d+)\]$")
_ESCAPE = re.compile(r"\\(.)")
_BY_TASK = {
    "morphology": ("pos.coarsevalue", "pos.posvalue", "namedentity.value"),
    "upos": ("pos.coarsevalue", "pos.posvalue"),
    "xpos": ("pos.posvalue", "pos.coarsevalue"),
    "entities": ("namedentity.value",),
}
_LEMMA, _FEATURES = "lemma.value", "morphologicalfeatures.value"
_NOT_LABELS = ("lemma.", "morphologicalfeatures.", "namedentity.identifier", "pos.", "relation ")


class _Row(NamedTuple):
    line: int
    start: int
    end: int
    form: str
    cells: list[str]


@dataclass
class _Block:
    rows: list[_Row] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    sent_id: str | None = None


def read(context: ReadContext) -> Iterator[Passage]:
    names: list[str] = []
    blocks = list(_blocks(context, names))
    rows = [row for block in blocks for row in block.rows]
    width = max((len(row.cells) for row in rows), default=0)
    names += [str(column + 4) for column in range(len(names), width)]
    filled = {
        name: column
        for column, name in enumerate(names)
        if context.labels and any(_values(row, column) for row in rows)
    }
    tag = _tag_column(names, filled, context) if filled else None
    as_spans = tag is not None and _holds_spans(names[tag], tag, rows, context)
    features = filled.get(_FEATURES) if context.settings.task == "morphology" else None
    found, surplus = [], 0  # Offsets count UTF-16 units, of which an emoji has two.
    for block in blocks:
        draft = Draft(text="\n".join(block.text) or None, sent_id=block.sent_id)
        draft.start = block.rows[0].start - surplus
        tags = _iob2(block.rows, tag, context) if as_spans else _tags(block.rows, tag, features)
        for row, after, label in zip(block.rows, [*block.rows[1:], None], tags, strict=True):
            draft.add(row.line, row.form, label, _first(row, filled.get(_LEMMA)))
            draft.tokens[-1] = (row.form, 1, after is None or after.start > row.end)
            surplus += sum(character > "\uffff" for character in row.form)
        found.append(draft)
    drafts.settle_tags(found, context.settings, context.name)
    return drafts.finish(found, context.name)


def _blocks(context: ReadContext, names: list[str]) -> Iterator[_Block]:
    """Give the sentences, and add the name of each column that the header declares."""
    block, sentence = _Block(), ""
    for number, line in context.source.lines():
        row = _ROW.match(line)
        if block.rows and line.strip() and (row is None or row[1] != sentence):
            yield block
            block = _Block()
        if row:
            form, *cells = (cell.strip() for cell in line[row.end() :].rstrip().split("\t"))
            if not form:
                raise FormatError(context.name, number, "The row has no word.")
            if row[2]:
                context.warn("Labels on parts of words are left out.")
            else:
                block.rows.append(_Row(number, int(row[3]), int(row[4]), _plain(form), cells))
            sentence = row[1]
        elif layer := _LAYER.match(line):
            kind, *features = layer[2].strip().lower().split("|")
            prefix = "relation " * (layer[1] != "SP") + kind.rpartition(".")[2]
            names += [f"{prefix}.{feature}" for feature in features or [""]]
        elif line.startswith("#Text="):
            block.text.append(_plain(line.removeprefix("#Text=").rstrip("\t")))
        elif line.startswith("#Sentence.id="):
            block.sent_id = line.partition("=")[2].strip() or None
        elif line.strip() and not line.startswith("#"):
            cause = "A row of WebAnno TSV starts like 1-1, a tab, 0-4, a tab and the word."
            raise FormatError(context.name, number, cause)
    if block.rows:
        yield block


def _tag_column(names: Sequence[str], filled: dict[str, int], context: ReadContext) -> int | None:
    settings = context.settings
    if settings.column is not None:
        wanted = headings.heading(settings.column)
        found = [
            name
            for name, column in filled.items()
            if wanted in (str(column + 4), *map(headings.heading, [name, *name.split(".")]))
        ]
    else:
        usual = [name for name in _BY_TASK[settings.task] if name in filled]
        found = usual[:1] or [name for name in filled if not name.startswith(_NOT_LABELS)]
        if not found:
            return None
    if len(found) != 1:
        choices = " or ".join(map(quoted, (found or list(filled))[:10]))
        cause = f"The labels could be in {choices}. Say which with the setting 'column'."
        raise FormatError(context.name, None, cause)
    return names.index(found[0])


def _holds_spans(name: str, column: int, rows: Sequence[_Row], context: ReadContext) -> bool:
    """Tell a layer of entities from one that labels every word."""
    if context.settings.task == "entities" or name.startswith("namedentity."):
        return True
    values = [value for row in rows for value in _values(row, column)]
    if name.startswith("pos.") or drafts.are_upos({label for label, _ in values}):
        return False
    return len(values) < len(rows) or any(number for _, number in values)


def _values(row: _Row, column: int | None) -> list[tuple[str, str | None]]:
    """Give a cell's labels, each with the number that it shares with its span's other words."""
    cell = NOTHING if column is None or column >= len(row.cells) else row.cells[column]
    values = []
    for value in _STACKED.findall(cell) if cell != NOTHING else ():
        number = _SPAN_NUMBER.search(value)
        label = value[: number.start()] if number else value
        if label != "*":  # An annotation whose feature has no value.
            values.append((_plain(label), number[1] if number else None))
    return values


def _first(row: _Row, column: int | None) -> str | None:
    return next((label for label, _ in _values(row, column)), None)


def _tags(rows: Sequence[_Row], tag: int | None, features: int | None) -> list[str | None]:
    pairs = [(_first(row, tag), _first(row, features)) for row in rows]
    return [f"{head}|{rest}" if head and rest else head for head, rest in pairs]


def _iob2(rows: Sequence[_Row], column: int | None, context: ReadContext) -> list[str | None]:
    spans: dict[tuple[str, str | int], list[int]] = {}
    for index, row in enumerate(rows):
        for label, number in _values(row, column):
            spans.setdefault((label, number or index), []).append(index)
    tags: list[str | None] = [entities.OUTSIDE] * len(rows)
    for (label, _), words in sorted(spans.items(), key=lambda span: -len(span[1])):
        if all(tags[word] == entities.OUTSIDE for word in words):
            for word in words:
                tags[word] = f"{'B' if word == words[0] else 'I'}-{label}"
        else:
            context.warn("Where entities overlap, only the longest is kept.")
    return tags


def _plain(value: str) -> str:
    return _ESCAPE.sub(lambda found: " " if found[1] in "tnr" else found[1], value)
