"""Reading CoNLL-U, strictly: a row that is out of shape is a fault in the file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from geiton.corpus import Sentence
from geiton.errors import FormatError
from geiton.formats import drafts, predictions, schemes, source
from geiton.formats.comments import DECLARED_COLUMNS
from geiton.formats.drafts import Draft
from geiton.formats.passages import Passage, ReadContext
from geiton.formats.places import (
    COLUMNS,
    FEATS,
    FORM,
    ID,
    LEMMA,
    MISC,
    MiscKey,
    Morphology,
    Place,
    misc_key,
    place_of,
    put_misc,
)
from geiton.formats.source import quoted
from geiton.labels import NOTHING, entities, without_stray_spaces
from geiton.settings import Settings

_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
_FEATURES = re.compile(r"_|[^|=]+=[^|]+(\|[^|=]+=[^|]+)*")
_SENTENCES_AT_ONCE = 1_000

Row = tuple[int, list[str]]


def read(text: str, name: str, settings: Settings, *, labels: bool = True) -> list[Sentence]:
    found = _drafts(source.numbered_lines(text), name, settings, labels)
    return [s for passage in drafts.finish(found, name) for s in passage.sentences]


def read_passages(context: ReadContext) -> Iterator[Passage]:
    found = _drafts(context.source.lines(), context.name, context.settings, context.labels)
    return drafts.finish(found, context.name)


def _drafts(
    lines: Iterable[tuple[int, str]], name: str, settings: Settings, labels: bool
) -> Iterable[Draft]:
    if not labels:
        return (_draft(notes, rows, None, name) for notes, rows in _blocks(lines, name))
    place = place_of(settings)
    labelled = _labelled_drafts(_blocks(lines, name), place, name)
    if settings.task != "entities":
        return labelled
    found = list(labelled)  # Only the whole file shows which scheme its entities follow.
    _complete_entities(found, place, name)
    return found


def _labelled_drafts(
    blocks: Iterator[tuple[list[str], list[Row]]], place: Place, name: str
) -> Iterator[Draft]:
    while batch := list(islice(blocks, _SENTENCES_AT_ONCE)):
        for _, rows in batch if isinstance(place, Morphology) else ():
            _check_features(rows, name)
        found = [_draft(notes, rows, place, name) for notes, rows in batch]
        schemes.check_tags(found, name)
        yield from found


def _blocks(lines: Iterable[tuple[int, str]], name: str) -> Iterator[tuple[list[str], list[Row]]]:
    """Give each sentence's comments and rows. Comments that stand alone go to the next one."""
    columns: Sequence[str] = COLUMNS
    comments: list[str] = []
    rows: list[Row] = []
    for number, line in lines:
        if not line or line.isspace():
            if rows:
                yield comments, rows
                comments, rows = [], []
        elif line[0] != "#":
            cells = _cells(line, columns, name, number)
            if predictions.MARK in cells[MISC]:
                predictions.remove(cells)
            rows.append((number, cells))
        elif rows:
            cause = "A comment stands among a sentence's words. Put an empty line before it."
            raise FormatError(name, number, cause)
        elif declared := DECLARED_COLUMNS.match(line):
            columns = declared[1].split()
            if "FORM" not in columns or "ID" not in columns:
                raise FormatError(name, number, "global.columns must name ID and FORM.")
        else:
            comments.append(line.rstrip("\t"))  # Spreadsheets pad every row with tabs.
    if rows:
        yield comments, rows


def _cells(line: str, columns: Sequence[str], name: str, number: int) -> list[str]:
    cells = [cell.strip() for cell in line.rstrip().split("\t")]
    if len(cells) != len(columns):
        raise FormatError(
            name,
            number,
            f"A CoNLL-U row has {len(columns)} columns with tabs between them, and this one has "
            f"{len(cells)}. Correct it or, if the file is not CoNLL-U, name its format.",
        )
    if "" in cells:
        empty = columns[cells.index("")]
        raise FormatError(name, number, f"The column {empty} is empty. Write _ for nothing.")
    if columns is COLUMNS:
        return cells
    named = dict(zip(columns, cells, strict=True))
    cells = [named.pop(column, NOTHING) for column in COLUMNS]
    for column, value in named.items():
        put_misc(cells, misc_key(column), value)
    return cells


def _check_features(rows: Sequence[Row], name: str) -> None:
    for number, cells in rows:
        if " " in cells[FEATS]:
            cells[FEATS] = without_stray_spaces(cells[FEATS])
        if not _FEATURES.fullmatch(cells[FEATS]):
            cause = (
                f"FEATS is {quoted(cells[FEATS])}. Write features like Case=Acc|Number=Sing, or "
                "choose the task 'upos' to pass over them."
            )
            raise FormatError(name, number, cause)


def _draft(comments: list[str], rows: Sequence[Row], place: Place | None, name: str) -> Draft:
    draft = Draft(comments, ["\t".join(cells) for _, cells in rows])
    covered = range_line = 0  # The last word of the latest multiword token, and its line.
    for number, cells in rows:
        expected = len(draft.forms) + 1
        space_after = "SpaceAfter=No" not in cells[MISC].split("|")
        if cells[ID] == str(expected):
            draft.lines.append(number)
            draft.forms.append(cells[FORM])
            draft.tags.append(place.get(cells) if place else None)
            draft.lemmas.append(cells[LEMMA] if place and cells[LEMMA] != NOTHING else None)
            if expected > covered:
                draft.tokens.append((cells[FORM], 1, space_after))
        elif (span := _RANGE.fullmatch(cells[ID])) and covered < expected == int(span[1]):
            covered, range_line = int(span[2]), number
            if covered <= expected:
                raise FormatError(name, number, f"The range {span[0]} must cover several words.")
            draft.tokens.append((cells[FORM], covered - expected + 1, space_after))
        elif not _EMPTY_NODE.fullmatch(cells[ID]):
            hint = " An empty line goes between sentences." if cells[ID] == "1" else ""
            cause = f"The ID is {quoted(cells[ID])} where word {expected} should come.{hint}"
            raise FormatError(name, number, cause)
    if covered > len(draft.forms):
        raise FormatError(name, range_line, "The range runs past the sentence's last word.")
    if not draft.forms:
        raise FormatError(name, rows[0][0], "The sentence has empty nodes but no words.")
    return draft


def _complete_entities(found: Sequence[Draft], place: Place | None, name: str) -> None:
    tags = schemes.tag_set(found)
    if tags and entities.OUTSIDE not in tags and isinstance(place, MiscKey):
        # Some corpora mark only the entities. Ours marks each unlabelled word, with `_`.
        for draft in found:
            words = (cells for row in draft.rows if (cells := row.split("\t"))[ID].isdigit())
            draft.tags = [
                tag if place.key_in(cells) else entities.OUTSIDE
                for tag, cells in zip(draft.tags, words, strict=True)
            ]
    if not (entities.is_iob(tags) and any(tag.startswith("B-") for tag in tags)):
        schemes.convert_entities(found, name)
