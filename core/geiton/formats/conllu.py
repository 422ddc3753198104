"""CoNLL-U, read into layers and written from them. No other module knows its rows.

A reader moves each layer's cells into the sentence's layers, and keeps the rest in its `extras`.
The writer puts both together again, so a treebank comes back byte for byte.

In an export, `Predicted=LEMMA,UPOS,FEATS` in MISC lists what a model filled in: columns, single
features, or keys of MISC. `PredictedSum` has a checksum of each layer as it was written: first the
morphology's and the lemma's, then the others by name, as in `1f0c77e2,NER:09ab,HEAD:5d10`. It
shows a prediction that someone has since corrected in another tool, which is a label.
"""

import re
import unicodedata
from binascii import crc_hqx
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, compress, pairwise, repeat, zip_longest
from typing import Any, NamedTuple

import numpy as np
from more_itertools import peekable
from msgspec import structs
from numpy.typing import NDArray

from geiton import entities, labels, trees
from geiton.document import (
    LEMMAS,
    MORPHOLOGY,
    SYNTAX,
    UNNAMED,
    Document,
    Extras,
    Labels,
    Sentence,
)
from geiton.errors import FormatError, quoted
from geiton.formats import drafts
from geiton.formats.drafts import DECLARED_COLUMNS, SENT_ID, TEXT, Draft, ReadContext
from geiton.kernels import Offsets, offsets_of
from geiton.labels import NOTHING, REST_UNKNOWN, without_stray_spaces
from geiton.layers import kind_of, tree_faults
from geiton.limits import MAX_SENTENCE_WORDS
from geiton.results import Analysis, Prediction, rounded
from geiton.settings import CONLLU_COLUMNS as COLUMNS
from geiton.settings import Layer, Settings
from geiton.text.tokenizer.cleaning import has_noise, surface

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)
Cells = list[str]
Row = tuple[int, Cells]
"""A line's number and its ten cells."""
Columns = dict[str, Sequence[str]]
"""The cells of a sentence's words, by column. A column that is left out has only `_`."""
NO_SPACE = "SpaceAfter=No"

_ESCAPES = {"\\": r"\\", "|": r"\p", " ": r"\s"}
_ESCAPE = str.maketrans(_ESCAPES)
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPED = re.compile(r"\\[\\ps]")
_ENTITY_KEY = re.compile(r"(\w+:)?(NER?|name|ner_tag)", re.IGNORECASE)
# CoNLL-U cannot tell an unknown attribute from an absent one, so MISC says which is meant.
_UNKNOWN, _LACKS = "Unknown", "Lacks"
_MAY_BE_PARTIAL = (MORPHOLOGY, UNNAMED)
_MARK, _CHECKSUM = "Predicted", "PredictedSum"
_ARC = ("HEAD", "DEPREL")

_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
_FEATURES = re.compile(r"_|[^|=]+=[^|]+(\|[^|=]+=[^|]+)*")
_SENTENCES_AT_ONCE, _WORDS_AT_ONCE = 1_000, 100_000
_FEWEST_AT_ONCE = 100
"""A file's last sentences join those before, as a few are too few to tell placeholders by."""
_RARE_PLACEHOLDERS = 0.05
_LONGEST_PLAIN_TREE = 5
_BREAK = re.compile("[\t\n\r]")
# Text without these is composed (NFC) and, but for tabs, printable. A search shows that five times
# as fast as `is_normalized` does.
_UNUSUAL = re.compile(
    r"[^\t -~\xa1-\xac\xae-\u02ff\u0384-\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u0482"
    r"\u1e00-\u1eff\u2010-\u2027\u2030-\u205e\u20a0-\u20bf]"
)
_CLEANED_AT_ONCE = 128
_REMEMBERED_NAMES = 500_000
_NO_LABEL: dict[str, str | None] = {NOTHING: None}
_BLANK_COLUMNS: dict[str, Iterable[str]] = dict.fromkeys(COLUMNS[LEMMA:], repeat(NOTHING))
_IDS = tuple(map(str, range(1, MAX_SENTENCE_WORDS + 1)))


def misc_entries(misc: str) -> dict[str, str]:
    """Give the entries of a MISC cell by their keys: `A=1|B` gives `{"A": "A=1", "B": "B"}`."""
    return {entry.partition("=")[0]: entry for entry in misc.split("|") if entry != NOTHING}


def _misc_value(misc: str, key: str) -> str | None:
    if key not in misc or not (entry := misc_entries(misc).get(key)):
        return None
    return _ESCAPED.sub(lambda escape: _UNESCAPES[escape[0]], entry.partition("=")[2])


@lru_cache(maxsize=1 << 12)
def with_misc(misc: str, key: str, value: str | None) -> str:
    """Set one key of a MISC cell, in its place if it has one, or with None remove it."""
    new = None if value is None else f"{key}={value.translate(_ESCAPE)}"
    old = [entry for entry in misc.split("|") if entry != NOTHING]
    entries = [new if entry.partition("=")[0] == key else entry for entry in old]
    return "|".join(filter(None, entries if new in entries else [*entries, new])) or NOTHING


class _Place:
    """Where a layer's labels stand: in one column or, in a subclass, in some other way."""

    def __init__(self, *names: str) -> None:
        self.names = names

    def read(self, columns: Columns) -> list[str | None]:
        """Give each word's label, or nothing at all if the sentence has none."""
        cells = columns.get(self.names[0], ())
        return list(map(_NO_LABEL.get, cells, cells))

    def write(self, columns: Columns, given: Sequence[str | None]) -> None:
        """Put labels in their cells. A word with None keeps the cells that it has."""
        _put(columns, self.names[0], given)

    def clear(self, columns: Columns, given: Sequence[str | None]) -> None:
        """Empty the cells of the words that have a label."""
        for name in self.names:
            if all(given):
                columns.pop(name, None)
            else:
                _put(columns, name, [label and NOTHING for label in given])

    def names_at(self, columns: Columns, word: int) -> Sequence[str]:
        """Name the columns, or the key as it is spelled there, that hold a word's label."""
        return self.names

    def is_lossless(self, columns: Columns) -> bool:
        """Tell whether writing the labels that were read would give these very cells."""
        return True


def _put(columns: Columns, name: str, cells: Sequence[str | None]) -> None:
    if not all(cells):
        old = columns.get(name) or repeat(NOTHING)
        cells = [cell or before for cell, before in zip(cells, old, strict=False)]
    columns[name] = cells  # type: ignore[assignment]


def _column(columns: Columns, name: str, words: int) -> Sequence[str]:
    return columns.get(name) or (NOTHING,) * words


class _Morphology(_Place):
    """UPOS and FEATS together, with marks in MISC for what a partial label leaves unknown."""

    def read(self, columns: Columns) -> list[str | None]:
        words = max(map(len, columns.values()), default=0)
        upos, feats = (_column(columns, name, words) for name in self.names)
        misc = columns["MISC"] if _has_unknowns(columns) else repeat(NOTHING)
        return list(map(_read_morphology, upos, feats, misc))

    def write(self, columns: Columns, given: Sequence[str | None]) -> None:
        upos, feats, unknown, lacks = zip(*map(_morphology_cells, given), strict=False)
        _put(columns, "UPOS", upos)
        _put(columns, "FEATS", feats)
        if any(unknown) or _has_unknowns(columns):
            marks = zip(_column(columns, "MISC", len(given)), given, unknown, lacks, strict=True)
            columns["MISC"] = [
                with_misc(with_misc(misc, _UNKNOWN, unsure), _LACKS, lacking) if tag else misc
                for misc, tag, unsure, lacking in marks
            ]

    def clear(self, columns: Columns, given: Sequence[str | None]) -> None:
        if _has_unknowns(columns):
            self.write(columns, [tag and "X" for tag in given])  # A whole tag takes the marks away.
        super().clear(columns, given)


def _has_unknowns(columns: Columns) -> bool:
    return _UNKNOWN in "".join(columns.get("MISC", ()))


@lru_cache(maxsize=1 << 14)
def _read_morphology(upos: str, feats: str, misc: str) -> str | None:
    unknown = (_misc_value(misc, _UNKNOWN) or "").split(",")
    if upos == NOTHING and "UPOS" not in unknown:
        return None
    parts = [upos] if feats == NOTHING else [upos, _mended(feats)]
    if "FEATS" in unknown:
        lacking = (_misc_value(misc, _LACKS) or "").split(",")
        parts += [*(f"{name}={NOTHING}" for name in lacking if name), REST_UNKNOWN]
    return "|".join(parts)


def _mended(feats: str) -> str:
    return without_stray_spaces(feats) if " " in feats else feats


@lru_cache(maxsize=1 << 14)
def _morphology_cells(tag: str | None) -> tuple[str | None, ...]:
    """Give a tag's UPOS and FEATS, and the values of its two marks."""
    if tag is None:
        return None, None, None, None
    label = labels.parse(tag)
    present = "|".join(f"{name}={value}" for name, value in label.features if value != NOTHING)
    unknown = ",".join(n for n, is_so in (("UPOS", not label.head), ("FEATS", label.open)) if is_so)
    lacking = ",".join(name for name, value in label.features if value == NOTHING)
    return label.head or NOTHING, present or NOTHING, unknown or None, lacking or None


class _Tree(_Place):
    """HEAD and DEPREL together."""

    def read(self, columns: Columns) -> list[str | None]:
        heads = columns.get("HEAD", ())
        return list(map(_read_arc, heads, _column(columns, "DEPREL", len(heads))))

    def write(self, columns: Columns, given: Sequence[str | None]) -> None:
        heads, relations = zip(*map(_arc_cells, given), strict=False)
        _put(columns, "HEAD", heads)
        _put(columns, "DEPREL", relations)


@lru_cache(maxsize=1 << 14)
def _read_arc(head: str, relation: str) -> str | None:
    return None if head == NOTHING else f"{head}:{relation}"


@lru_cache(maxsize=1 << 14)
def _arc_cells(arc: str | None) -> Sequence[str | None]:
    return arc.split(":", 1) if arc else (None, None)


class _MiscKey(_Place):
    """A key of MISC. `_` marks an unlabelled word, and holds a label's place in `extras`."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self._spellings = _ENTITY_KEY if key == "NER" else re.compile(re.escape(key), re.IGNORECASE)
        self.key_in = lru_cache(maxsize=1 << 12)(self._key_in)

    def _key_in(self, misc: str) -> str | None:
        return next(filter(self._spellings.fullmatch, misc_entries(misc)), None)

    def read(self, columns: Columns) -> list[str | None]:
        cells = columns.get("MISC", ())
        if not any(keys := list(map(self.key_in, cells))):
            return []
        values = (key and _misc_value(misc, key) for misc, key in zip(cells, keys, strict=True))
        return [None if value in ("", NOTHING) else value for value in values]

    def write(self, columns: Columns, given: Sequence[str | None]) -> None:
        cells = list(_column(columns, "MISC", len(given)))
        for word, (key, label) in enumerate(zip(map(self.key_in, cells), given, strict=True)):
            if label or not key:
                cells[word] = with_misc(cells[word], key or self.names[0], label or NOTHING)
        columns["MISC"] = cells

    def names_at(self, columns: Columns, word: int) -> Sequence[str]:
        return [self.key_in(columns["MISC"][word]) or self.names[0]]

    def is_lossless(self, columns: Columns) -> bool:
        return all(self.key_in(misc) and "\\" not in misc for misc in columns["MISC"])

    def clear(self, columns: Columns, given: Sequence[str | None]) -> None:
        pairs = zip(_column(columns, "MISC", len(given)), given, strict=True)
        columns["MISC"] = [
            with_misc(misc, key, NOTHING) if label and (key := self.key_in(misc)) else misc
            for misc, label in pairs
        ]


@lru_cache(maxsize=256)
def _place_of(layer: Layer) -> _Place:
    names = layer.conllu_columns
    if len(names) > 1:
        return _Tree(*names) if layer.kind == "arc" else _Morphology(*names)
    return _Place(*names) if names[0] in COLUMNS else _MiscKey(*names)


def without_respelled(extras: Extras, settings: Settings) -> Extras:
    """Drop the cells that only spell a layer's labels the file's way, before extras are edited."""
    columns: Columns = dict(extras.columns)
    for name, given in extras.respelled.items():
        _place_of(settings.layer(name)).clear(columns, given)
    return Extras(_filled(columns), extras.nodes) if extras.respelled else extras


def _filled(columns: Columns) -> dict[str, tuple[str, ...]]:
    return {name: tuple(own) for name, own in columns.items() if any(map(NOTHING.__ne__, own))}


def read(context: ReadContext) -> Iterator[Document]:
    """Read strictly: a row that is out of shape is a fault in the file."""
    return drafts.finish(_drafts(context), context)


def _drafts(context: ReadContext) -> Iterator[Draft]:
    blocks = _blocks(context.source.lines(), context.name)
    found: Iterable[Draft] = (_with_marks_read(*block, context) for block in blocks)
    # Only the whole file shows for certain which scheme its entities follow.
    is_whole = context.labels and context.settings.layer().kind == "span"
    main = None
    for batch in [list(context.held(found, drafts.weight))] if is_whole else _batches(found):
        if context.labels:
            context = _with_evident_task(batch, context)
            take_layers(batch, context)
            take_layers([draft.filled for draft in batch if draft.filled], context)
            main = main or drafts.main_layer(batch, context.settings)
        else:
            _drop_placeholders(batch, context)
        for draft in batch:
            draft.main = main
        yield from batch


def _batches(found: Iterable[Draft]) -> Iterator[list[Draft]]:
    ahead, batch, words = peekable(found), list[Draft](), 0
    for draft in ahead:
        batch.append(draft)
        words += drafts.weight(draft)
        is_full = len(batch) >= _SENTENCES_AT_ONCE or words >= _WORDS_AT_ONCE
        if is_full and len(ahead[:_FEWEST_AT_ONCE]) == _FEWEST_AT_ONCE:
            yield batch
            batch, words = [], 0
    if batch:
        yield batch


def _with_marks_read(comments: list[str], rows: list[Row], context: ReadContext) -> Draft:
    """Tell a sentence's labels from its marked predictions. For tagging, the marks stay."""
    if not (context.labels and any(_MARK in cells[MISC] for _, cells in rows)):
        return draft_of(comments, rows, context.name)
    labelled, filled = list[Row](), list[Row]()
    forms = [cells[FORM] for _, cells in rows if cells[ID].isdecimal()]
    for number, cells in rows:
        found = _predictions(cells, forms)
        own, guessed, standing = _without_predictions(cells, found), cells.copy(), found or []
        if _is_placeholder(cells, standing):
            guessed[UPOS] = NOTHING
        elif _of_morphology(cells, standing):
            guessed[MISC] = _without_unknowns(cells[MISC])
        labelled.append((number, own))
        filled.append((number, guessed if standing else own))
    draft = draft_of(comments, labelled, context.name)
    draft.filled = draft_of([], filled, context.name)
    return draft


def _with_evident_task(batch: Sequence[Draft], context: ReadContext) -> ReadContext:
    """Decide the layer of a column that the user has named, if they have not named a task."""
    settings, place = context.settings, _place_of(context.settings.layer())
    if settings.task != MORPHOLOGY or "UPOS" in place.names:
        return context
    found = [Draft(forms=d.forms, layers={UNNAMED: place.read(_columns_of(d))}) for d in batch]
    if not (layer := drafts.layer_of(found, context)):
        return context
    return replace(context, settings=structs.replace(settings, task=layer.name), layer=layer.name)


def _columns_of(draft: Draft) -> Columns:
    return dict(draft.extras.columns) if draft.extras else {}


def _blocks(lines: Iterable[tuple[int, str]], name: str) -> Iterator[tuple[list[str], list[Row]]]:
    """Give each sentence's comments and rows. Comments that stand alone go to the next one."""
    columns: Sequence[str] = COLUMNS
    comments: list[str] = []
    rows: list[Row] = []
    for number, line in lines:
        if len(rows) + len(comments) > drafts.MAX_SENTENCE_LINES:
            raise drafts.endless(name, rows[0][0] if rows else number)
        if not line or line.isspace():
            if rows:
                yield comments, rows
                comments, rows = [], []
        elif line[0] != "#":
            rows.append((number, _cells(line, columns, name, number)))
        elif rows:
            cause = "A comment stands among a sentence's words. Put an empty line before it."
            raise FormatError(name, number, cause)
        elif declared := DECLARED_COLUMNS.match(line):
            columns = [n.upper() if n.upper() in COLUMNS else n for n in declared[1].split()]
            if "FORM" not in columns or "ID" not in columns:
                raise FormatError(name, number, "global.columns must name ID and FORM.")
        else:
            comments.append(line.rstrip("\t"))  # Spreadsheets pad every row with tabs.
    if rows:
        yield comments, rows


def _cells(line: str, columns: Sequence[str], name: str, number: int) -> list[str]:
    cells = line.split(maxsplit=len(columns))
    if len(cells) != len(columns) or "\t".join(cells) != line:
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
        cells[MISC] = with_misc(cells[MISC], re.sub("[|=]", "_", column), value)
    return cells


def draft_of(comments: list[str], rows: Sequence[Row], name: str) -> Draft:
    """Make a sentence of its rows, with all their cells in its extras and no layer yet.

    `name` is the file's, for a refusal. `take_layers` comes next.
    """
    words, nodes, ranges = list[Row](), list[tuple[str, ...]](), []
    expected, covered, range_line = 1, 0, 0  # `covered` ends the latest multiword token.
    for row in rows:
        number, cells = row
        if cells[ID] == str(expected):
            words.append(row)
            expected += 1
            continue
        if (span := _RANGE.fullmatch(cells[ID])) and covered < expected == int(span[1]):
            covered, range_line = int(span[2]), number
            if covered <= expected:
                raise FormatError(name, number, f"The range {span[0]} must cover several words.")
            ranges.append((expected - 1, covered, cells))
        elif not _EMPTY_NODE.fullmatch(cells[ID]):
            hint = " An empty line goes between sentences." if cells[ID] == "1" else ""
            cause = f"The ID is {quoted(cells[ID])} where word {expected} should come.{hint}"
            raise FormatError(name, number, cause)
        nodes.append(tuple(cells))
    if covered > len(words):
        raise FormatError(name, range_line, "The range runs past the sentence's last word.")
    if not words:
        raise FormatError(name, rows[0][0], "The sentence has empty nodes but no words.")
    lines, table = zip(*words, strict=True)
    _, forms, *others = zip(*table, strict=True)
    tokens = list(zip(forms, repeat(1), map(_has_space_after, others[-1])))
    for first, end, cells in reversed(ranges):
        tokens[first:end] = [(cells[FORM], end - first, _has_space_after(cells[MISC]))]
    extras = Extras(_filled(dict(zip(COLUMNS[LEMMA:], others, strict=True))), tuple(nodes))
    return Draft(comments, list(lines), list(forms), tokens=tokens, extras=extras)


@lru_cache(maxsize=1 << 12)
def _has_space_after(misc: str) -> bool:
    return NO_SPACE not in misc.split("|")


def take_layers(batch: Sequence[Draft], context: ReadContext) -> None:
    """Move the cells of each layer out of the sentences' extras, and into their layers."""
    doubtful = _drop_placeholders(batch, context)
    tables = list(map(_columns_of, batch))
    respelled: list[dict[str, Labels]] = [{} for _ in batch]
    for layer in context.settings.stored_layers:
        place = _place_of(layer)
        found = [place.read(columns) for columns in tables]
        for number, (draft, own) in enumerate(zip(batch, found, strict=True)):
            if any(own) and not (layer.name == SYNTAX and number in doubtful):
                draft.layers[layer.name] = own
            else:
                draft.layers.pop(layer.name, None)
        with drafts.dropped_if_faulty(batch, layer, context):
            _check_layer(batch, tables, layer, context)
        for draft, columns, own, kept in zip(batch, tables, found, respelled, strict=True):
            if (final := draft.layers.get(layer.name)) is None:
                continue
            if layer.name == context.settings.task or (final == own and place.is_lossless(columns)):
                place.clear(columns, own)
            else:
                kept[layer.name] = tuple(final)
    for draft, columns, kept in zip(batch, tables, respelled, strict=True):
        draft.extras = Extras(_filled(columns), draft.extras.nodes if draft.extras else (), kept)


def take_layers_if_valid(batch: Sequence[Draft], context: ReadContext) -> None:
    """Do as `take_layers`, but leave all the cells in the extras if it would refuse them."""
    try:
        take_layers(batch, context)
    except FormatError:
        for draft in batch:
            draft.layers.clear()


def _check_layer(
    batch: Sequence[Draft], tables: Sequence[Columns], layer: Layer, context: ReadContext
) -> None:
    place = _place_of(layer)
    if isinstance(place, _Morphology):
        _check_features(batch, tables, context.name)
    if layer.name != LEMMAS:
        drafts.check_labels(batch, layer.name, context)
    if layer.kind == "arc":
        _warn_of_faulty_trees(batch, context)
    if "UPOS" in place.names:
        drafts.warn_of_mistyped_upos(batch, layer.name, context)
    if layer.kind != "span" or not (tags := drafts.tag_set(batch, layer.name)):
        return
    if entities.OUTSIDE not in tags and isinstance(place, _MiscKey):
        # Some corpora mark only the entities. Ours marks every word of a sentence, or none.
        pairs = zip(batch, tables, strict=True)
        keys = [list(map(place.key_in, _column(own, "MISC", len(d.forms)))) for d, own in pairs]
        if any(any(own) and not all(own) for own in keys):
            for draft, own in zip(batch, keys, strict=True):
                marked = zip(draft.layers.get(layer.name) or repeat(None), own, strict=False)
                draft.layers[layer.name] = [tag if key else entities.OUTSIDE for tag, key in marked]
    if not (entities.is_iob(tags) and any(tag.startswith("B-") for tag in tags)):
        drafts.convert_entities(batch, layer.name, context.name)


def _warn_of_faulty_trees(batch: Sequence[Draft], context: ReadContext) -> None:
    """A tree may be unfinished, so its faults are kept for someone to correct."""
    for draft in batch:
        arcs = tuple(draft.layers.get(SYNTAX, ()))
        if fault := next(tree_faults(arcs), None):
            where = f"{context.name}, line {draft.lines[fault.words[0]]}"
            context.warn(
                f"Some trees are not valid, and are kept as they are; an audit of the layer syntax "
                f"lists them. {where}: {fault.describe(draft.forms, arcs)}",
                None,
            )
            return


def _check_features(batch: Sequence[Draft], tables: Sequence[Columns], name: str) -> None:
    distinct = set(chain.from_iterable(columns.get("FEATS", ()) for columns in tables))
    if not (faulty := {feats for feats in distinct if not _FEATURES.fullmatch(_mended(feats))}):
        return
    for draft, columns in zip(batch, tables, strict=True):
        for number, feats in zip(draft.lines, columns.get("FEATS", ()), strict=False):
            if feats in faulty:
                cause = (
                    f"FEATS is {quoted(feats)}. Write features like Case=Acc|Number=Sing, or "
                    "choose the task 'upos' to pass over them."
                )
                raise FormatError(name, number, cause)


def _drop_placeholders(batch: Sequence[Draft], context: ReadContext) -> set[int]:
    """Remove from the extras our trees and UPOS `X` that only stand in for annotation.

    Other tools' fillers stay there, and so does a rare tree of our shape, which may be real. Their
    sentences' numbers are returned, so that they are written back but never taken for labels.
    """
    tables = [draft.extras.columns if draft.extras else {} for draft in batch]
    trees = {number: own for number, own in enumerate(tables) if "HEAD" in own}
    flat = {number for number, own in trees.items() if _is_flat(own)}
    made_up = {number for number in flat if "dep" in trees[number]["DEPREL"]}
    doubtful = made_up if len(made_up) <= _RARE_PLACEHOLDERS * len(trees) else set()
    # A word and its punctuation have only one tree, so the other sentences must tell.
    unparsed = [trees[number] for number in flat if len(flat) == len(trees) or made_up != doubtful]
    for columns in unparsed:
        if made_up and context.settings.layer().conllu_columns[0] not in _ARC:
            del columns["HEAD"], columns["DEPREL"]
    if all("FEATS" not in own and set(own.get("UPOS", "X")) == {"X"} for own in unparsed):
        misc = "".join(cell for own in unparsed for cell in own.get("MISC", ()))
        if "=" in misc.replace(NO_SPACE, "") or any({"XPOS", "LEMMA"} & {*o} for o in unparsed):
            for columns in unparsed:
                columns.pop("UPOS", None)
    left = {number: own for number, own in trees.items() if "HEAD" in own}
    long = {number for number, own in left.items() if len(own["HEAD"]) > _LONGEST_PLAIN_TREE}
    fillers = {number for number, own in left.items() if _is_filler(own)}
    # A short tree may be real too, and counts only if all the longer ones are fillers.
    doubtful |= fillers if long and long <= fillers else fillers & long
    if context.labels:
        warning = "Trees that are only placeholders were not read as syntax."
        context.warn(warning, len(doubtful) + len(trees) - len(left))
    return doubtful


def _is_flat(columns: Mapping[str, Sequence[str]]) -> bool:
    """Tell a tree of our placeholders' shape: all words hang from the root as `dep` or `punct`."""
    heads, relations = columns["HEAD"], columns.get("DEPREL", ())
    if "DEPS" in columns or heads.count("0") != 1 or not relations:
        return False
    root = heads.index("0")
    is_flat = heads.count(str(root + 1)) == len(heads) - 1 and relations[root] == "root"
    return is_flat and {*relations[:root], *relations[root + 1 :]} <= {"dep", "punct"}


def _is_filler(columns: Mapping[str, Sequence[str]]) -> bool:
    """Tell a tree with which other tools fill the columns: one head for all, or a chain."""
    if not {NOTHING, "dep", "root"}.issuperset(map(str.lower, columns.get("DEPREL", ()))):
        return False
    arcs = [(n, head) for n, head in enumerate(columns["HEAD"], 1) if head != "0"]
    chains = (all(head == str(n + step) for n, head in arcs) for step in (-1, 1))
    return NOTHING not in columns["HEAD"] and (len({h for _, h in arcs}) <= 1 or any(chains))


def _add_placeholders(words: Sequence[Cells], *, mark: bool) -> None:
    """Give UPOS `X` and a head to each word without, as UD's validator and scorer demand.

    An `X` is marked as a prediction with `mark`, and also beside a real tree, where it would
    otherwise read back as a label.
    """
    loose = [cells for cells in words if cells[HEAD] == NOTHING]
    forms = [cells[FORM] for cells in words]
    for cells in words:
        if cells[UPOS] == NOTHING:
            cells[UPOS] = "X"
            if mark or len(loose) < len(words):
                _mark(cells, [*_listed(cells), "UPOS"], forms)
    if not loose:
        return
    root = next((cells for cells in words if cells[HEAD] == "0"), None)
    root = root or next((cells for cells in loose if cells[UPOS] != "PUNCT"), loose[0])
    for cells in loose:
        relation = "punct" if cells[UPOS] == "PUNCT" else "dep"
        cells[HEAD], relation = ("0", "root") if cells is root else (root[ID], relation)
        if cells[DEPREL] == NOTHING:
            cells[DEPREL] = relation


def gaps_filled(
    own: Sequence[str | None], predicted: Sequence[str], layer: Layer
) -> Sequence[str | None]:
    """Give a predicted label for each word without one of its own, such that they fit together."""
    if not any(own):
        return predicted
    if layer.kind != "arc":
        whole = kind_of(layer).repair(tuple(a or b for a, b in zip(own, predicted, strict=True)))
        return [None if held else label for held, label in zip(own, whole, strict=True)]
    if not {arc.partition(":")[0] for arc in own if arc} <= {"0", *_IDS[: len(own)]}:
        return [None] * len(own)  # Nothing fits around a head that is no word.
    given = [trees.parse_arc(arc) if arc else None for arc in own]
    tree = trees.completed(given, list(map(trees.parse_arc, predicted)))
    return [
        None if new == old else trees.spelled(new) for old, new in zip(given, tree, strict=True)
    ]


def _fill(columns: Columns, sentence: Sentence, predicted: "Predicted", settings: Settings) -> None:
    """Fill in what the words lack, and mark that."""
    filled: list[list[str]] = [[] for _ in sentence.forms]
    sentence, partial = sentence.named(settings.task), list[tuple[str | None, str]]()
    for name in sorted(predicted.labels, key=lambda name: name != LEMMAS):
        layer, guesses = settings.layer(name), predicted.labels[name]
        if isinstance(place := _place_of(layer), _Morphology):
            partial = list(zip(sentence.labels(name), guesses, strict=True))
            continue
        pairs = zip_longest(sentence.labels(name), place.read(columns))
        held = [label or cell for label, cell in pairs]
        if any(new := gaps_filled(held, _cleaned(guesses) if name == LEMMAS else guesses, layer)):
            place.write(columns, new)
            for word in compress(range(len(new)), new):
                # Of a word that has a head already, only the relation is new.
                filled[word] += place.names_at(columns, word)[bool(held[word]) :]
    rows = _rows_by_word(columns, sentence.forms)
    for cells, names, (tag, guess) in zip(rows, filled, partial, strict=False):
        at = names.count("LEMMA")
        names[at:at] = _fill_morphology(cells, tag, guess)
    for cells, names in zip(rows, filled, strict=True):
        _mark(cells, names, sentence.forms)
    columns.update(zip(COLUMNS[LEMMA:], list(zip(*rows, strict=True))[LEMMA:], strict=True))


def _rows_by_word(columns: Columns, forms: Sequence[str]) -> list[Cells]:
    """Give each word's cells, but for its ID."""
    others = (_BLANK_COLUMNS | columns).values()
    return list(map(list, zip(repeat(NOTHING), forms, *others, strict=False)))


def _mark(cells: Cells, filled: list[str], forms: Sequence[str]) -> None:
    if filled:
        cells[MISC] = with_misc(cells[MISC], _MARK, ",".join(filled))
        apart = [name for name in filled if _is_further(cells, name)]
        sums = _checksums(cells, filled, apart, forms)
        named = (f"{name}:{sums[name]}" for name in apart if name != "DEPREL" or "HEAD" not in sums)
        cells[MISC] = with_misc(
            cells[MISC], _CHECKSUM, ",".join([sums[""] + sums["LEMMA"], *named])
        )


def _is_further(cells: Cells, name: str) -> bool:
    """Tell whether a name in a mark is of another layer than the morphology and the lemmas."""
    return name in ("XPOS", *_ARC, "DEPS") or _misc_value(cells[MISC], name) is not None


def _of_morphology(cells: Cells, names: Iterable[str]) -> set[str]:
    return {name for name in names if name != "LEMMA" and not _is_further(cells, name)}


def _listed(cells: Cells) -> list[str]:
    return list(filter(None, (_misc_value(cells[MISC], _MARK) or "").split(",")))


def _predictions(cells: Cells, forms: Sequence[str]) -> list[str] | None:
    """Name what a row's mark lists and nobody has corrected since. None if it has no mark."""
    filled, written = _listed(cells), _misc_value(cells[MISC], _CHECKSUM)
    if not filled or (written is None and set(filled).isdisjoint(COLUMNS)):
        return None  # Someone has accepted it, or the key is another tool's.
    if not written:
        return filled
    first, *named = written.split(",")
    apart = {name: own for name, _, own in (each.rpartition(":") for each in named)}
    if "HEAD" in apart:
        apart["DEPREL"] = apart["HEAD"]
    then, now = (
        {"": first[:4], "LEMMA": first[4:], **apart},
        _checksums(cells, filled, apart, forms),
    )
    keys = (name if name in then else "" for name in filled)
    return list(compress(filled, (then[key] == now[key] for key in keys)))


def _without_predictions(row: Cells, standing: list[str] | None) -> Cells:
    cells = [*row[:MISC], with_misc(row[MISC], _CHECKSUM, None)]
    if standing is None:
        return cells
    cells[MISC] = with_misc(cells[MISC], _MARK, None)
    for name in standing:
        _clear(cells, name)
    if corrected := _of_morphology(row, _listed(row)).difference(standing):
        cells[MISC] = _without_unknowns(cells[MISC])
        if _is_placeholder(cells, corrected):
            cells[UPOS] = NOTHING
    return cells


def _is_placeholder(cells: Cells, marked: Collection[str]) -> bool:
    return cells[UPOS] == "X" and "UPOS" in marked and "FEATS" not in marked


def _without_unknowns(misc: str) -> str:
    return with_misc(with_misc(misc, _UNKNOWN, None), _LACKS, None)


def _fill_morphology(cells: Cells, tag: str | None, guess: str) -> list[str]:
    given, guessed = labels.parse(tag or f"{NOTHING}|*"), labels.parse(guess)
    filled = []
    if given.head is None:
        cells[UPOS] = guessed.head or "X"
        filled.append("UPOS")
    if given.open and cells[UPOS] == guessed.head and (given.features or cells[FEATS] == NOTHING):
        known = dict(given.features)
        added = {name: value for name, value in guessed.features if name not in known}
        cells[FEATS] = labels.compose("X", known | added)[2:] or NOTHING
        filled += added if known else ["FEATS"]
    return filled


def _clear(cells: Cells, name: str) -> None:
    if name in COLUMNS[LEMMA:MISC]:
        cells[COLUMNS.index(name)] = NOTHING
    elif _misc_value(cells[MISC], name) is not None:
        cells[MISC] = with_misc(cells[MISC], name, NOTHING)
    else:
        kept = [pair for pair in cells[FEATS].split("|") if pair.partition("=")[0] != name]
        cells[FEATS] = "|".join(kept) or NOTHING


def _checksums(
    cells: Cells, filled: list[str], apart: Collection[str], forms: Sequence[str]
) -> dict[str, str]:
    """Give a checksum for the lemma, one for each name `apart`, and under "" one for the rest."""

    def value(name: str) -> str:
        return (
            cells[COLUMNS.index(name)] if name in COLUMNS else _misc_value(cells[MISC], name) or ""
        )

    rest = [name for name in filled if name != "LEMMA" and name not in apart]
    has_features = not set(rest) <= {"UPOS"}
    values = {name: value(name) for name in ("LEMMA", *apart)}
    values[""] = "\t".join([*map(value, rest), cells[FEATS] if has_features else ""])
    if "HEAD" in apart:
        # An arc is known by its head's form, since a word that is split renumbers the others.
        head = int(cells[HEAD]) if cells[HEAD].isdecimal() and len(cells[HEAD]) < 9 else 0
        before = forms[:head] or [cells[HEAD]]
        arc = f"{_clean(before[-1])}\t{before.count(before[-1])}\t{cells[DEPREL]}"
        values |= dict.fromkeys(_ARC, arc)
    return {name: f"{crc_hqx(own.encode(), 0):04x}" for name, own in values.items()}


class Predicted(NamedTuple):
    """A tagger's labels for one sentence, and how they meet the sentence's own."""

    labels: Mapping[str, Sequence[str]]
    replacing: Collection[str] = ()
    """The layers in which they replace the sentence's own. In the others they only fill gaps."""
    confidence: Mapping[str, Sequence[float]] = {}
    """By the key of MISC that shows it."""
    is_marked: bool = False
    """Whether they only fill gaps, and MISC tells them from the sentence's own."""


def write(
    sentences: Iterable[Sentence], settings: Settings, *, placeholder_tree: bool = False
) -> Iterator[str]:
    """Write each sentence with its own labels. `geiton.formats.write_documents` does documents.

    `settings` say where each layer goes. `placeholder_tree` adds what UD's validator demands.

        text = "".join(conllu.write([Sentence.of(["Ναι"], ["INTJ"])], Settings()))
    """
    names = SentenceNames(sentences if isinstance(sentences, Sequence) else ())
    for sentence in sentences:
        before, after = comment_lines(sentence)
        rows = "\n".join(rows_of(sentence, settings, placeholder_tree=placeholder_tree))
        yield f"{before}{names.line(sentence.sent_id, sentence.comments)}{after}{rows}\n\n"


class SentenceNames:
    """Gives each sentence of one file a `sent_id` of its own, keeping those that it can.

    The ids of the `upcoming` sentences are kept free for them. Its memory is bounded: it forgets
    the names of a very long file's earlier sentences.
    """

    def __init__(self, upcoming: Iterable[Sentence] = ()) -> None:
        self._reserved = {sentence.sent_id for sentence in upcoming}
        self._next: Collection[str | None] = ()
        self._given: set[str] = set()
        self._last_number: Counter[str] = Counter()

    def expect(self, ids: Iterable[str | None]) -> None:
        """Keep the ids of the next few sentences free too, where not all are known in advance."""
        self._next = set(ids)

    def _is_taken(self, name: str) -> bool:
        return name in self._given or name in self._reserved or name in self._next

    def line(self, sent_id: str | None, comments: Iterable[str] = (), default: str = "") -> str:
        """Give a sentence's `# sent_id` line, as its own comments spell it if the id stays."""
        name = sent_id or default
        name = name if name.isprintable() and " " not in name else drafts.one_line(name)
        if not name or (name in self._given if sent_id else self._is_taken(name)):
            stem = f"{name}-" if name else "s"
            number = max(self._last_number[stem] + 1, 2 if name else 1)
            while self._is_taken(name := f"{stem}{number}"):
                number += 1
            self._last_number[stem] = number
        if len(self._given) >= _REMEMBERED_NAMES:
            self._given, self._last_number = set(), Counter(s=self._last_number["s"])
        self._given.add(name)
        for comment in comments:
            if (found := SENT_ID.match(comment)) and found[1].strip() == name:
                return f"{found[0]}\n"
        return f"# sent_id = {name}\n"


def comment_lines(sentence: Sentence) -> tuple[str, str]:
    """Give the comment lines before a sentence's `# sent_id`, and those after it."""
    if not (sentence.comments or sentence.role):
        return "# newpar\n" * sentence.opens_paragraph, f"# text = {_spelled_text(sentence)}\n"
    before, after, is_named = "", "", False
    for line in chain(drafts.comments_of(sentence), drafts.role_comment(sentence)):
        if not is_named and SENT_ID.match(line):
            is_named = True
        elif DECLARED_COLUMNS.match(line):
            continue
        elif is_named:
            after += f"{line}\n"
        else:
            before += f"{line}\n"
    if not any(map(TEXT.match, sentence.comments)):
        after += f"# text = {_spelled_text(sentence)}\n"
    return before, after


def _spelled_text(sentence: Sentence) -> str:
    text = sentence.text
    if "\n" in text and not has_noise(text) and "".join(sentence.forms).isprintable():
        text = text.replace("\r\n", " ").replace("\n", " ")  # Each is between two words.
    is_plain = _is_clean(text) and "  " not in text and "&" not in text and "<" not in text
    if is_plain and sentence.spans[-1][1] == len(sentence.text):
        return text
    text = sentence.text
    spaces, pieces = _space_cells(sentence), []
    for start, end, words in sentence.tokens():
        own = sentence.forms[words.start : words.stop]
        pieces.append(_clean(surface(text[start:end], own) if len(own) > 1 else own[0]))
        if spaces[words[-1]] != NO_SPACE:
            pieces.append(" ")
    return "".join(pieces).rstrip()


def _space_cells(sentence: Sentence) -> list[str]:
    """Give each word's MISC, as far as it says whether a space follows."""
    text, pairs = sentence.text, pairwise(sentence.spans)
    if "<" in text:  # A tag such as </b> is no space.
        cells = [NOTHING if surface(text[a[1] : b[0]]) else NO_SPACE for a, b in pairs]
    else:
        cells = [NOTHING if b[0] > a[1] else NO_SPACE for a, b in pairs]
    return [*cells, NOTHING if sentence.space_after else NO_SPACE]


def spacing(sentence: Sentence) -> Extras:
    """Give the extras that follow from a sentence's text: `SpaceAfter` and multiword tokens."""
    misc, nodes = _space_cells(sentence), []
    for start, end, words in sentence.multiword_tokens():
        token = _clean(surface(sentence.text[start:end], sentence.forms[words.start : words.stop]))
        blanks = [NOTHING] * (MISC - LEMMA)
        nodes.append((f"{words.start + 1}-{words.stop}", token, *blanks, misc[words[-1]]))
        misc[words.start : words.stop] = [NOTHING] * len(words)
    return Extras({"MISC": tuple(misc)}, tuple(nodes))


def rows_of(
    sentence: Sentence,
    settings: Settings,
    predicted: Predicted | None = None,
    *,
    placeholder_tree: bool = False,
) -> list[str]:
    """Write a sentence's rows from its extras, its layers and any `predicted` labels.

    rows_of(Sentence.of(["Ναι"], ["INTJ"]), Settings())  # ['1\\tΝαι\\t_\\tINTJ\\t_\\t...']
    """
    extras, count = sentence.extras or spacing(sentence), len(sentence.forms)
    columns, nodes = _own_columns(sentence, extras, settings), extras.nodes
    if placeholder_tree and NOTHING in _column(columns, "HEAD", count):
        nodes = tuple(node for node in nodes if "." not in node[ID] or node[DEPS] != NOTHING)
    if predicted and predicted.is_marked:
        _fill(columns, sentence, predicted, settings)
    elif predicted:
        before = dict(columns)
        _add_predicted(columns, predicted, settings)
        if _MARK in "".join(before.get("MISC", ())):
            _renew_marks(before, columns, sentence.forms, predicted, settings)
        if SYNTAX in predicted.labels and SYNTAX in predicted.replacing:
            columns.pop("DEPS", None)  # The enhanced graph holds only with the tree under it.
            nodes = tuple(node for node in nodes if "." not in node[ID])
    elif not sentence.extras and sentence.layers.keys().isdisjoint([settings.task, UNNAMED]):
        _place_of(settings.layer()).write(columns, [None] * count)  # In MISC, that takes a key.
    ids = _IDS if count <= len(_IDS) else map(str, range(1, count + 1))
    forms = sentence.forms if sentence.extras else _cleaned(sentence.forms)
    others = (_BLANK_COLUMNS | columns).values()
    words: Iterable[Sequence[str]] = zip(ids, forms, *others, strict=False)
    if placeholder_tree:
        words = cells = list(map(list, words))
        _add_placeholders(cells, mark=predicted is None or predicted.is_marked)
    rows = list(map("\t".join, words))
    for node in reversed(sorted(nodes, key=node_position) if len(nodes) > 1 else nodes):
        number, rank = node_position(node)
        rows.insert(number - 1 if rank < 0 else min(number, count), "\t".join(node))
    return rows


def is_bare(sentence: Sentence) -> bool:
    """Tell whether a sentence's rows follow from its words, their spans and predictions alone."""
    return not (sentence.layers or sentence.extras or "<" in sentence.text)


def predicted_rows(
    analysis: Analysis, replacing: Collection[str], rated: Mapping[str, Prediction]
) -> list[memoryview]:
    """Give the rows of each sentence of a batch, with its empty line, several times as fast.

    They are those of `rows_of` for each sentence that `is_bare`. `rated` has the layers whose
    confidence is shown, by its key of MISC.
    """
    from geiton.kernels.rows import join_pieces  # A client, which never tags, spares numba.

    sentences, offsets = analysis.sentences, np.array(analysis.offsets)
    words, lengths = np.arange(offsets[-1]), np.diff(offsets)
    is_unspaced, token_starts, token_rows = _batch_spacing(sentences, offsets)
    kinds, row_ends = _row_ends(analysis, replacing, rated, is_unspaced)
    cells = [
        list(chain.from_iterable([each.forms for each in sentences])),
        analysis.layers[LEMMAS].flat if LEMMAS in analysis.layers else [],
        list(map(str, range(1, lengths.max() + 1))),
    ]
    # Each cell is a piece with its tab, and after them come the pieces that have tabs inside.
    tabbed = b"".join(chain.from_iterable(map(_tabbed, cells)))
    others = [
        b"",
        b"\n",
        *(row.encode(errors="surrogatepass") for row in chain(row_ends, token_rows)),
    ]
    tabs = np.flatnonzero(np.frombuffer(tabbed, np.uint8) == ord("\t"))
    bounds = np.concatenate([[0], tabs + 1, len(tabbed) + offsets_of(others)[1:]])

    nothing, line_break, first_row_end = range(len(tabs), len(tabs) + 3)
    rows = np.full((len(words), 6), nothing)
    above, ids, forms, lemmas, ends, below = rows.T
    above[token_starts] = first_row_end + len(row_ends) + np.arange(len(token_rows))
    ids[:] = nothing - lengths.max() + words - np.repeat(offsets[:-1], lengths)
    forms[:] = words
    lemmas[:] = len(words) + words if LEMMAS in analysis.layers else nothing
    ends[:] = first_row_end + kinds
    below[offsets[1:] - 1] = line_break
    text, starts = join_pieces(b"".join([tabbed, *others]), bounds, rows)
    return [text[start:end] for start, end in pairwise(starts[offsets].tolist())]


def _batch_spacing(
    sentences: Sequence[Sentence], offsets: Offsets
) -> tuple[NDArray[np.bool_], NDArray[np.int64], list[str]]:
    """Tell which words get `SpaceAfter=No`, and give each multiword token's first word and row."""
    spans = chain.from_iterable(chain.from_iterable([each.spans for each in sentences]))
    starts, ends = np.fromiter(spans, np.int64, 2 * offsets[-1]).reshape(-1, 2).T
    # These say how each word meets the next.
    is_joined = np.append(starts[1:] <= ends[:-1], False)
    is_fused = np.append((starts[1:] == starts[:-1]) & (ends[1:] == ends[:-1]), False)
    is_joined[offsets[1:] - 1] = [not each.space_after for each in sentences]
    is_fused[offsets[1:] - 1] = False
    follows_fused = np.append(False, is_fused[:-1])
    firsts = np.flatnonzero(is_fused & ~follows_fused)
    lasts = np.flatnonzero(follows_fused & ~is_fused)
    homes, rows = np.searchsorted(offsets, firsts, "right") - 1, []
    tokens = homes, firsts - offsets[homes], lasts + 1 - offsets[homes], is_joined[lasts]
    for home, first, stop, is_unspaced in zip(*(own.tolist() for own in tokens), strict=True):
        sentence = sentences[home]
        start, end = sentence.spans[first]
        cells = _token_cells(sentence.text[start:end], sentence.forms[first:stop])
        rows.append(f"{first + 1}-{stop}\t{cells}\t{NO_SPACE if is_unspaced else NOTHING}\n")
    return is_joined & ~is_fused & ~follows_fused, firsts, rows


@lru_cache(maxsize=1 << 10)
def _token_cells(text: str, forms: tuple[str, ...]) -> str:
    """Give a multiword token's cells between ID and MISC."""
    return "\t".join([_clean(surface(text, forms)), *[NOTHING] * (MISC - LEMMA)])


def _row_ends(
    analysis: Analysis,
    replacing: Collection[str],
    rated: Mapping[str, Prediction],
    is_unspaced: NDArray[np.bool_],
) -> tuple[NDArray[np.int64], list[str]]:
    """Write the distinct ends of rows, after any predicted lemma, and number each word's."""
    layers = {name: own for name, own in analysis.layers.items() if name != LEMMAS}
    keys: list[NDArray[Any]] = [own.candidates[:, 0] for own in layers.values()]
    keys += [own.probabilities[:, 0].view(np.uint32) for own in rated.values()]
    kinds = is_unspaced.astype(np.int64)
    for key in keys:
        kinds = np.unique(kinds << 32 | key, return_inverse=True)[1]
    words = np.zeros(kinds.max() + 1, np.int64)
    words[kinds] = np.arange(len(kinds))  # One word of each kind.
    labels = {
        name: [own.tags[number] for number in own.candidates[words, 0].tolist()]
        for name, own in layers.items()
    }
    confidence = {key: rounded(own.probabilities[words, 0]) for key, own in rated.items()}
    columns: Columns = {"MISC": [NO_SPACE if so else NOTHING for so in is_unspaced[words].tolist()]}
    _add_predicted(columns, Predicted(labels, replacing, confidence), analysis.settings)
    cells = list((_BLANK_COLUMNS | columns).values())[LEMMAS in analysis.layers :]
    return kinds, [f"{row}\n" for row in map("\t".join, zip(*cells, strict=False))]


def node_position(node: Sequence[str]) -> tuple[int, int]:
    """Sort a range before its first word, and an empty node after the word that it follows."""
    first, dot, rank = node[ID].partition(".")
    return (int(first), int(rank)) if dot else (int(first.partition("-")[0]), -1)


def _own_columns(sentence: Sentence, extras: Extras, settings: Settings) -> Columns:
    columns: Columns = dict(extras.columns)
    # The marks of a partial tag hold no place in the extras, so they always go last in MISC.
    for name in sorted({**sentence.layers, **extras.respelled}, key=_MAY_BE_PARTIAL.__contains__):
        own, as_read = sentence.labels(name), extras.respelled.get(name)
        if own == as_read:
            continue
        # With `column` and no task, the reader chose the layer of that column's tags.
        is_main = settings.column and name == sentence.main and settings.task not in sentence.layers
        place = _place_of(settings.layer(None if is_main else name))
        if as_read:
            place.clear(columns, as_read)
        if name == LEMMAS and (not sentence.extras or _BREAK.search("".join(filter(None, own)))):
            own = tuple(lemma and _clean(lemma) for lemma in own)
        place.write(columns, own)
    return columns


def _add_predicted(columns: Columns, predicted: Predicted, settings: Settings) -> None:
    for name, given in predicted.labels.items():
        layer = settings.layer(name)
        place = _place_of(layer)
        guesses = _cleaned(given) if name == LEMMAS else given
        new: Sequence[str | None] = guesses
        if name not in predicted.replacing:
            held = place.read(columns)
            if layer.kind == "span" and any(held):
                continue  # A word outside the file's own spans is no gap.
            if layer.kind == "arc" and not any(held) and "DEPREL" in columns:
                continue  # Relations without heads may belong to another tree than ours.
            new = gaps_filled(held, guesses, layer)
        place.write(columns, new)
    for key, confidence in predicted.confidence.items():
        shares: list[str | None] = [f"{share:.3f}" for share in confidence]
        if key == "SyntaxConfidence":  # It says nothing of the file's own arcs.
            arcs = zip_longest(_Tree().read(columns), predicted.labels[SYNTAX], shares)
            shares = [share if written == ours else None for written, ours, share in arcs]
        misc = _column(columns, "MISC", len(shares))
        columns["MISC"] = list(map(with_misc, misc, repeat(key), shares))


def _renew_marks(
    before: Columns,
    columns: Columns,
    forms: Sequence[str],
    predicted: Predicted,
    settings: Settings,
) -> None:
    """Mark anew the cells that a tagger has replaced, which would otherwise seem corrected."""
    layers = (settings.layer(name) for name in predicted.labels if name in predicted.replacing)
    replaced = [name for layer in layers for name in _place_of(layer).names]
    old, new = _rows_by_word(before, forms), _rows_by_word(columns, forms)
    for earlier, cells in zip(old, new, strict=True):
        if (standing := _predictions(earlier, forms)) is not None:
            cells[MISC] = with_misc(with_misc(cells[MISC], _MARK, None), _CHECKSUM, None)
            _mark(cells, list(dict.fromkeys([*standing, *replaced])), forms)
    columns["MISC"] = [cells[MISC] for cells in new]


def _is_clean(text: str) -> bool:
    if not _UNUSUAL.search(text):
        return "\t" not in text
    return text.isprintable() and unicodedata.is_normalized("NFC", text)


def _clean(value: str) -> str:
    """Spell a word as UD's validator wants it: composed, and on one line."""
    return unicodedata.normalize("NFC", drafts.one_line(value)) or NOTHING


def _cleaned(values: Sequence[str]) -> Sequence[str]:
    """Look at all the values at once, as nearly all text needs no cleaning."""
    joined = "/".join(values)
    is_clean = all(values) and " " not in joined and _is_clean(joined)
    return values if is_clean else list(map(_clean, values))


def _tabbed(values: Sequence[str]) -> Iterator[bytes]:
    """Clean values, and end each with a tab. One odd word slows only the stretch that it is in."""
    for start in range(0, len(values), _CLEANED_AT_ONCE):
        text = "\t".join(stretch := values[start : start + _CLEANED_AT_ONCE])
        is_whole = all(stretch) and text.count("\t") < len(stretch) and " " not in text
        if not is_whole or _UNUSUAL.search(text):
            text = "\t".join(_cleaned(stretch))
        yield from (text.encode(errors="surrogatepass"), b"\t")
