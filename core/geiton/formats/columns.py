"""Column files: a word to a line, with its tag beside it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from geiton.corpus import Sentence
from geiton.errors import FormatError
from geiton.formats import grid, source
from geiton.formats.grid import Grid
from geiton.formats.source import Draft, quoted
from geiton.labels import NOTHING, UPOS_TAGS, compose, entities, parse
from geiton.settings import Settings

_BLANK = ("", NOTHING)
_HEADINGS_BY_TASK = {
    "morphology": grid.UPOS_HEADINGS[:2] + grid.TAG_HEADINGS + grid.UPOS_HEADINGS,
    "upos": grid.UPOS_HEADINGS + grid.TAG_HEADINGS,
    "xpos": grid.XPOS_HEADINGS + grid.UPOS_HEADINGS[2:] + grid.TAG_HEADINGS,
    "entities": grid.ENTITY_HEADINGS + grid.TAG_HEADINGS,
}


class _Layout(NamedTuple):
    """Which column holds what, counted from 0."""

    word: int
    tag: int | None
    features: int | None
    sentence: int | None


def read(text: str, name: str, settings: Settings, *, labels: bool = True) -> list[Sentence]:
    table = grid.read_grid(text, name, settings.column)
    word = _find(table, grid.WORD_HEADINGS) if table.header else None
    if word is None:
        word = _word_column(table)
    tag = _tag_column(table, word, settings, name, "<utt>" in text) if labels else None
    features = _features_column(table, tag) if settings.task == "morphology" else None
    layout = _Layout(word, tag, features, _find(table, grid.SENTENCE_HEADINGS))
    drafts = list(_drafts(table, layout, name))
    source.check_tags(drafts, name)
    tags = source.tag_set(drafts)
    if settings.task == "entities" or _are_entities(tags):
        source.convert_entities(drafts, name)
    elif settings.task != "xpos" and _are_upos(tags):
        _respell_upos(drafts, tags, keep_features=settings.task != "upos")
    return source.finish(drafts, name)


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


def _find(table: Grid, headings: Iterable[str]) -> int | None:
    names = [grid.heading(cell) for cell in table.header]
    return next((names.index(name) for name in headings if name in names), None)


def _values(table: Grid, column: int) -> set[str]:
    return {line.cells[column] for line in table.lines if line.cells}.difference(_BLANK)


def _word_column(table: Grid) -> int:
    """Find the first column that is neither empty, a count, nor plainly the tags of a later one."""
    columns = range(_is_numbered(table), table.width)
    filled = [
        column
        for column in columns
        if any(line.cells[column] for line in table.lines if line.cells)
    ]
    if len(filled) == 2:
        first, second = (_values(table, column) for column in filled)
        if len(first) > 1 and _are_familiar(first) and not _are_familiar(second):
            return filled[1]
    return filled[0] if filled else 0


def _are_familiar(tags: set[str]) -> bool:
    return _are_upos(tags) or entities.is_iob(tags)


def _is_numbered(table: Grid) -> bool:
    """Tell whether the first column counts the words."""
    cells = [line.cells[0] for line in table.lines if line.cells]
    if table.width < 3 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    return all(after in (0, 1, before + 1) for before, after in pairwise(map(int, cells)))


def _tag_column(table: Grid, word: int, settings: Settings, name: str, is_mbt: bool) -> int | None:
    if settings.column is not None:
        return _named_column(table, settings.column, word, name)
    if (headed := _find(table, _HEADINGS_BY_TASK[settings.task])) is not None:
        return headed
    candidates = range(word + 1, table.width) or range(_is_numbered(table), word)
    values = {column: _values(table, column) for column in candidates}
    filled = [column for column, found in values.items() if found - {"-"}]
    iob = [column for column in filled if _are_entities(values[column])]
    upos = [column for column in filled if _are_upos(values[column])]
    others = [column for column in filled if column not in iob + upos]
    if len(others) > 1 and is_mbt:
        others = others[-1:]
    preferences = {
        "morphology": (upos[:1], iob[-1:], others),
        "upos": (upos[:1], others, iob[-1:]),
        "xpos": (others, upos[:1], iob[-1:]),
        "entities": (iob[-1:], others, upos[:1]),
    }
    chosen = next(filter(None, preferences[settings.task]), [])
    if len(chosen) > 1:
        numbers = " or ".join(str(column + 1) for column in chosen[:10])
        cause = f"The tags could be in column {numbers}. Say which with the setting 'column'."
        raise FormatError(name, None, cause)
    return chosen[0] if chosen else None


def _named_column(table: Grid, column: str, word: int, name: str) -> int:
    found = int(column) - 1 if column.isdecimal() else _find(table, [grid.heading(column)])
    if found is not None and found in range(table.width) and found != word:
        return found
    if not table.header and table.width == 2:
        return 1  # A model whose labels came from one of many columns still reads the plain kind.
    headings = "".join(f"{quoted(cell)}, " for cell in table.header[:20])
    raise FormatError(
        name,
        None,
        f"There is no column of tags called {column!r}. Choose among {headings}the numbers 1 to "
        f"{table.width}; the words are in {word + 1}.",
    )


def _features_column(table: Grid, tag: int | None) -> int | None:
    if tag is None or not _are_upos(_values(table, tag)):
        return None
    for column in range(tag + 1, table.width):
        values = _values(table, column)
        if values and all(parse(f"X|{value}").head == "X" for value in values):
            return column
    return None


def _are_entities(tags: set[str]) -> bool:
    return entities.is_entity_scheme(tags) and any(tag[0] in "OoBbIi" for tag in tags)


def _are_upos(tags: set[str]) -> bool:
    heads = {head.upper() for tag in tags if (head := parse(tag[:1000]).head)}
    return bool(heads) and heads.issubset(UPOS_TAGS)


def _respell_upos(drafts: Sequence[Draft], tags: set[str], *, keep_features: bool) -> None:
    spelled: dict[str | None, str | None] = {None: None}
    for tag in tags:
        label = parse(tag)
        head = label.head and label.head.upper()
        spelled[tag] = (
            compose(head, dict(label.features), open=label.open) if keep_features else head
        )
    for draft in drafts:
        draft.tags = [spelled[tag] for tag in draft.tags]


def _drafts(table: Grid, layout: _Layout, name: str) -> Iterator[Draft]:
    draft, current = Draft(), ""
    for number, row, comment in table.lines:
        # Between sentences, a spreadsheet's row may still have its number or a note.
        cells = row if row and (row[layout.word] or _tag(row, layout)) else ()
        if layout.sentence is None:
            is_new = not cells and (not comment or bool(source.SENT_ID.match(comment)))
        else:
            is_new = bool(cells) and cells[layout.sentence] not in ("", current)
            current = cells[layout.sentence] if is_new else current
        if is_new and draft.forms:
            yield draft
            draft = Draft()
        if comment:
            draft.comments.append(comment)
        elif cells:
            if not cells[layout.word]:
                raise FormatError(name, number, "The row has no word. Add it or remove the row.")
            draft.lines.append(number)
            draft.forms.append(cells[layout.word])
            draft.tokens.append((cells[layout.word], 1, True))
            draft.tags.append(_tag(cells, layout))
    if draft.forms:
        yield draft


def _tag(cells: Sequence[str], layout: _Layout) -> str | None:
    if layout.tag is None or cells[layout.tag] in _BLANK:
        return None
    if layout.features is None or cells[layout.features] in _BLANK:
        return cells[layout.tag]
    return f"{cells[layout.tag]}|{cells[layout.features]}"
