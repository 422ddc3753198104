"""WebAnno TSV 3, as INCEpTION exports it: a word to a line, and a column for each feature."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from geiton import entities
from geiton.document import LEMMAS, UNNAMED, Document
from geiton.errors import FormatError, quoted
from geiton.formats import drafts
from geiton.formats.drafts import Draft, ReadContext
from geiton.formats.headings import heading
from geiton.labels import NOTHING, are_upos

_LAYER = re.compile(r"#T_(SP|CH|RL)=(.*)")
_ROW = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})\t")
_STACKED = re.compile(r"(?:\\.|[^\\|])+")
_SPAN_NUMBER = re.compile(r"(?<!\\)\[(\d+)\]$")
_ESCAPE = re.compile(r"\\(.)")
_BY_LAYER = {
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


def read(context: ReadContext) -> Iterator[Document]:
    names: list[str] = []
    blocks = list(_blocks(context, names))
    found, surplus = [], 0  # Offsets count UTF-16 units, of which an emoji has two.
    for block in blocks:
        draft = Draft(text="\n".join(block.text) or None, sent_id=block.sent_id)
        draft.start = block.rows[0].start - surplus
        for row, after in zip(block.rows, [*block.rows[1:], None], strict=True):
            draft.add(row.line, row.form, space_after=after is None or after.start > row.end)
            surplus += sum(character > "\uffff" for character in row.form)
        found.append(draft)
    if context.labels:
        _add_labels(found, blocks, names, context)
        drafts.assign_layers(found, context)
    return drafts.finish(found, context)


def _add_labels(
    found: Sequence[Draft], blocks: Sequence[_Block], names: list[str], context: ReadContext
) -> None:
    rows = [row for block in blocks for row in block.rows]
    width = max((len(row.cells) for row in rows), default=0)
    names = names + [str(column + 4) for column in range(len(names), width)]
    filled = {name: n for n, name in enumerate(names) if any(_values(row, n) for row in rows)}
    for layer, name in _choose_columns(filled, context).items():
        kind = context.tag_layer.kind if layer == UNNAMED else context.settings.layer(layer).kind
        column, is_pos = filled[name], name.startswith("pos.")
        is_span = (kind == "span" and not is_pos) or (
            layer == UNNAMED and _holds_spans(name, column, rows)
        )
        features = filled.get(_FEATURES) if is_pos and context.has_features(layer) else None
        for draft, block in zip(found, blocks, strict=True):
            draft.layers[layer] = (
                _iob2(block.rows, column, context)
                if is_span
                else _tags(block.rows, column, features)
            )


def _blocks(context: ReadContext, names: list[str]) -> Iterator[_Block]:
    """Give the sentences, and add the name of each column that the header declares."""
    block, sentence = _Block(), ""
    for number, line in context.held(context.source.lines(), lambda n: 1 + n[1].count("\t") // 8):
        if len(block.rows) + len(block.text) > drafts.MAX_SENTENCE_LINES:
            raise drafts.endless(context.name, number)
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
            prefix = ("" if layer[1] == "SP" else "relation ") + kind.rpartition(".")[2]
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


def _choose_columns(filled: dict[str, int], context: ReadContext) -> dict[str, str]:
    """Give the name of each layer's column, among the `filled` ones."""
    chosen = {LEMMAS: _LEMMA} if _LEMMA in filled else {}
    for layer in context.other_layers:
        if layer.name in _BY_LAYER:
            named = [name for name in _BY_LAYER[layer.name][:1] if name in filled]
        else:
            named = _called(layer.column or layer.name, filled)
        if len(named) == 1:
            chosen[layer.name] = named[0]
    layer = context.tag_layer
    if context.settings.column is not None and filled:
        found = _called(context.settings.column, filled)
    else:
        usual = [name for name in _BY_LAYER.get(layer.name, ()) if name in filled]
        others = [n for n in filled if not n.startswith(_NOT_LABELS) and n not in chosen.values()]
        found = usual[:1] or _called(layer.column or layer.name, filled) or others
        if not found:
            return chosen
    if len(found) != 1:
        choices = " or ".join(map(quoted, (found or list(filled))[:10]))
        cause = f"The labels could be in {choices}. Say which with the setting 'column'."
        raise FormatError(context.name, None, cause)
    return {layer: name for layer, name in chosen.items() if name != found[0]} | {UNNAMED: found[0]}


def _called(wanted: str, filled: dict[str, int]) -> list[str]:
    """Find the columns with this number, or this name of a layer, of a feature or of both."""
    return [
        name
        for name, column in filled.items()
        if heading(wanted) in (str(column + 4), *map(heading, [name, *name.split(".")]))
    ]


def _holds_spans(name: str, column: int, rows: Sequence[_Row]) -> bool:
    """Tell a layer of entities from one that labels every word."""
    if name.startswith(("pos.", "namedentity.")):
        return name.startswith("namedentity.")
    values = [value for row in rows for value in _values(row, column)]
    if are_upos({label for label, _ in values}):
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


def _tags(rows: Sequence[_Row], column: int, features: int | None) -> list[str | None]:
    def first(row: _Row, column: int | None) -> str | None:
        return next((label for label, _ in _values(row, column)), None)

    pairs = [(first(row, column), first(row, features)) for row in rows]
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
