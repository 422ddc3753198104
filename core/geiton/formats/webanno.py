"""WebAnno TSV 3, as INCEpTION exports it: a word to a line, and a column for each feature."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from geiton.document import LEMMAS, UNNAMED, Document
from geiton.errors import FormatError, quoted
from geiton.formats import drafts
from geiton.formats.annotations import StatedSpan
from geiton.formats.drafts import Draft, ReadContext
from geiton.formats.headings import heading
from geiton.formats.spans import WIDENED, outermost, tags_of
from geiton.labels import NOTHING, are_upos

_LAYER = re.compile(r"#T_(SP|CH|RL)=(.*)")
_ROW = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})\t")
_QUOTED = re.compile(r'(?<![^\t])"((?:[^"\t]|"")++)"(?![^\t])')
"""A cell as a spreadsheet saves it."""
_STACKED = re.compile(r"(?:\\.|[^\\|])+")
_SPAN_NUMBER = re.compile(r"(?<!\\)\[(\d+)\]$")
_ESCAPE = re.compile(r"\\([][\\|_;*tnrfb]|-(?=>))")
_BY_LAYER = {
    "morphology": ("pos.coarsevalue", "pos.posvalue", "namedentity.value"),
    "upos": ("pos.coarsevalue", "pos.posvalue"),
    "xpos": ("pos.posvalue", "pos.coarsevalue"),
    "entities": ("namedentity.value",),
}
_LEMMA, _FEATURES, _ENTITY = "lemma.value", "morphologicalfeatures.value", "namedentity.value"
_NOT_LABELS = ("lemma.", "morphologicalfeatures.", "namedentity.identifier", "pos.", "relation ")


class _Row(NamedTuple):
    line: int
    start: int
    end: int
    form: str
    cells: list[str]
    parts: list["_Row"]
    """The rows for annotations of a part of the word."""


class _Value(NamedTuple):
    label: str | None
    """None for an annotation whose feature has no value."""
    number: str | None
    """What it shares with the other words of its span."""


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
            surplus += _units(row.form) - len(row.form)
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
    units = [unit for row in rows for unit in (row, *row.parts)]
    filled = {
        name: n
        for n, name in enumerate(names)
        if any(value.label or name == _ENTITY for unit in units for value in _values(unit, n))
    }
    chosen, read = _choose_columns(filled, context), set()
    for layer, name in chosen.items():
        kind = context.tag_layer.kind if layer == UNNAMED else context.settings.layer(layer).kind
        column, is_pos = filled[name], name.startswith("pos.")
        is_span = (kind == "span" and not is_pos) or (
            layer == UNNAMED and _holds_spans(name, column, rows)
        )
        features = filled.get(_FEATURES) if is_pos and context.has_features(layer) else None
        read |= {names[n].partition(".")[0] for n in (column, features) if n is not None}
        numbers: set[str] = set()
        for draft, block in zip(found, blocks, strict=True):
            draft.layers[layer] = (
                _iob2(block.rows, column, numbers, context)
                if is_span
                else _tags(block.rows, column, features, context)
            )
    if unread := sorted({name.partition(".")[0] for name in filled} - read):
        context.warn(f"These layers are not read: {', '.join(map(quoted, unread[:10]))}.", None)


def _blocks(context: ReadContext, names: list[str]) -> Iterator[_Block]:
    """Give the sentences, and add the name of each column that the header declares."""
    block, sentence = _Block(), ""
    for number, raw in context.held(context.source.lines(), lambda n: 1 + n[1].count("\t") // 8):
        if len(block.rows) + len(block.text) > drafts.MAX_SENTENCE_LINES:
            raise drafts.endless(context.name, number)
        line = _QUOTED.sub(lambda cell: cell[1].replace('""', '"'), raw) if '"' in raw else raw
        row = _ROW.match(line)
        if block.rows and line.strip() and (row is None or row[1] != sentence):
            yield block
            block = _Block()
        if row:
            form, *cells = (cell.strip() for cell in line[row.end() :].rstrip().split("\t"))
            start, end, sentence = int(row[3]), int(row[4]), row[1]
            if row[2] and form and block.rows:
                block.rows[-1].parts.append(_Row(number, start, end, form, cells, []))
            elif row[2] or (start == end and not form):
                context.warn("Annotations that cover no text are left out.", context.labels)
            elif form:
                # INCEpTION writes a word as it is, and other programs escape or quote it.
                spellings = (raw.split("\t")[2].strip(), form)
                form = next((s for s in spellings if _units(s) == end - start), _plain(form))
                block.rows.append(_Row(number, start, end, form, cells, []))
            else:
                raise FormatError(context.name, number, "The row has no word.")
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
    if (given := context.tag_column or context.settings.column) and filled:
        found = _called(given, filled)
    else:
        usual = [name for name in _BY_LAYER.get(layer.name, ()) if name in filled]
        others = [n for n in filled if not n.startswith(_NOT_LABELS) and n not in chosen.values()]
        found = usual[:1] or _called(layer.column or layer.name, filled) or others
        if not found:
            return chosen
    if len(found) != 1:
        readings = {
            f"--tag-column {filled[name] + 4}": f"tags from {quoted(name)}"
            for name in (found or list(filled))[:10]
        }
        raise drafts.open_reading(
            context.name, "It is not clear which column has the tags.", readings
        )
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
    if are_upos({label for label, _ in values if label}):
        return False
    return len(values) < len(rows) or any(number for _, number in values)


def _values(row: _Row, column: int | None) -> list[_Value]:
    cell = NOTHING if column is None or column >= len(row.cells) else row.cells[column]
    values = []
    for value in _STACKED.findall(cell) if cell != NOTHING else ():
        number = _SPAN_NUMBER.search(value)
        label = value[: number.start()] if number else value
        values.append(_Value(None if label == "*" else _plain(label), number and number[1]))
    return values


def _tags(
    rows: Sequence[_Row], column: int, features: int | None, context: ReadContext
) -> list[str | None]:
    def only(row: _Row, column: int | None) -> str | None:
        labels = {label for label, _ in _values(row, column) if label}
        parts = sum(bool(_values(part, column)) for part in row.parts)
        context.warn("Tags and lemmas on parts of words are left out.", parts)
        context.warn("Words with two values in one layer are unlabelled in it.", len(labels) > 1)
        return labels.pop() if len(labels) == 1 else None

    pairs = [(only(row, column), only(row, features)) for row in rows]
    return [f"{head}|{rest}" if head and rest else head for head, rest in pairs]


def _iob2(
    rows: Sequence[_Row], column: int, numbers: set[str], context: ReadContext
) -> list[str | None]:
    """Tag a sentence's entities. `numbers` gathers those of the spans in earlier sentences."""
    spans: dict[tuple[str | None, str | int], list[int]] = {}
    widened = set()
    for index, row in enumerate(rows):
        for unit in (row, *row.parts):
            for label, number in _values(unit, column):
                spans.setdefault((label, number or index), []).append(index)
                if unit is not row:
                    widened.add((label, number or index))
    own = {number for _, number in spans if isinstance(number, str)}
    context.warn("Entities that run into another sentence are cut in two.", len(own & numbers))
    context.warn(WIDENED, len(widened))
    numbers |= own
    given = [StatedSpan(words[0], words[-1] + 1, label) for (label, _), words in spans.items()]
    return tags_of(outermost(given, context), range(len(rows)))


def _units(text: str) -> int:
    return len(text) + sum(character > "\uffff" for character in text)


def _plain(value: str) -> str:
    return _ESCAPE.sub(lambda found: " " if found[1] in "tnrfb" else found[1], value)
