"""CoNLL-U, read and written."""

import re
import unicodedata
from binascii import crc_hqx
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from geiton import entities, labels
from geiton.document import Sentence
from geiton.errors import FormatError, InvalidInputError
from geiton.formats import drafts, source
from geiton.formats.drafts import DECLARED_COLUMNS, SENT_ID, TEXT, Draft, Passage, ReadContext
from geiton.formats.source import quoted
from geiton.labels import NOTHING, REST_UNKNOWN, UPOS_TAGS, without_stray_spaces
from geiton.limits import MAX_SENTENCE_WORDS
from geiton.results import TaggedWord
from geiton.settings import Settings

# Where a word's label stands in a CoNLL-U row, for reading it and for writing it.


COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)

_ESCAPES = {"\\": r"\\", "|": r"\p", " ": r"\s"}
_ESCAPE = str.maketrans(_ESCAPES)
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPED = re.compile(r"\\[\\ps]")
# CoNLL-U cannot tell an unknown attribute from an absent one, so MISC says which is meant.
_UNKNOWN, _LACKS = "Unknown", "Lacks"


class Place(Protocol):
    name: str
    """The column, or the key of MISC."""

    def __hash__(self) -> int: ...

    def get(self, cells: list[str]) -> str | None: ...

    def put(self, cells: list[str], tag: str | None) -> None: ...


def place_of(settings: Settings) -> Place:
    return _place(settings.task, settings.column)


@lru_cache(maxsize=64)
def _place(task: str, column: str | None) -> Place:
    if column is None or column.isdecimal():  # A number counts the columns of a column file.
        if task == "entities":
            return ENTITIES
        if task == "morphology":
            return Morphology()
        column = task
    name = column.upper()
    if name in ("ID", "FORM", "MISC", "SPACEAFTER"):
        raise InvalidInputError(
            f"{column!r} cannot hold the labels. Name one of {', '.join(COLUMNS[LEMMA:MISC])}, "
            "or a key in MISC such as NER."
        )
    if name in COLUMNS[LEMMA:MISC]:
        return FixedColumn(COLUMNS.index(name))
    key = misc_key(column)
    return MiscKey(key, re.compile(re.escape(key), re.IGNORECASE))


def misc_key(name: str) -> str:
    return re.sub(r"[\s|=]", "_", name)


def get_misc(cells: list[str], key: str) -> str | None:
    if key not in cells[MISC]:
        return None
    entries = (entry.partition("=") for entry in cells[MISC].split("|"))
    values = (value for name, _, value in entries if name == key)
    value = next(values, None)
    return value and _ESCAPED.sub(lambda escape: _UNESCAPES[escape[0]], value)


def put_misc(cells: list[str], key: str, value: str | None) -> None:
    """Set one key of MISC, or with None remove it."""
    kept = [entry for entry in cells[MISC].split("|") if entry.partition("=")[0] not in (key, "_")]
    added = [] if value is None else [f"{key}={value.translate(_ESCAPE)}"]
    cells[MISC] = "|".join(kept + added) or NOTHING


class FixedColumn:
    def __init__(self, index: int) -> None:
        self._index, self.name = index, COLUMNS[index]

    def get(self, cells: list[str]) -> str | None:
        return None if cells[self._index] == NOTHING else cells[self._index]

    def put(self, cells: list[str], tag: str | None) -> None:
        cells[self._index] = tag or NOTHING


class MiscKey:
    """A key of MISC, under any name that `names` matches. `_` marks an unlabelled word."""

    def __init__(self, key: str, names: re.Pattern[str]) -> None:
        self.name, self._names = key, names

    def key_in(self, cells: list[str]) -> str | None:
        keys = (entry.partition("=")[0] for entry in cells[MISC].split("|"))
        return next(filter(self._names.fullmatch, keys), None)

    def get(self, cells: list[str]) -> str | None:
        value = get_misc(cells, self.key_in(cells) or self.name)
        return None if value in ("", NOTHING) else value

    def put(self, cells: list[str], tag: str | None) -> None:
        put_misc(cells, self.key_in(cells) or self.name, tag or NOTHING)


class Morphology:
    """UPOS and FEATS together."""

    name = "UPOS"

    def get(self, cells: list[str]) -> str | None:
        unknown = (get_misc(cells, _UNKNOWN) or "").split(",")
        if cells[UPOS] == NOTHING and "UPOS" not in unknown:
            return None
        parts = [cells[UPOS]] if cells[FEATS] == NOTHING else [cells[UPOS], cells[FEATS]]
        if "FEATS" in unknown:
            lacking = (get_misc(cells, _LACKS) or "").split(",")
            parts += [f"{name}={NOTHING}" for name in lacking if name]
            parts.append(REST_UNKNOWN)
        return "|".join(parts)

    def put(self, cells: list[str], tag: str | None) -> None:
        label = labels.parse(tag or NOTHING)
        present = [f"{name}={value}" for name, value in label.features if value != NOTHING]
        cells[UPOS], cells[FEATS] = label.head or NOTHING, "|".join(present) or NOTHING
        is_partial = tag is not None and not label.whole
        if is_partial or _UNKNOWN in cells[MISC]:
            unknown = ["UPOS"] * (label.head is None) + ["FEATS"] * label.open
            lacking = [name for name, value in label.features if value == NOTHING]
            put_misc(cells, _UNKNOWN, ",".join(unknown) if is_partial else None)
            put_misc(cells, _LACKS, ",".join(lacking) or None)


ENTITIES = MiscKey("NER", re.compile(r"(\w+:)?(NER?|name|ner_tag)", re.IGNORECASE))


# The placeholder tree. UD's validator and scorer refuse a sentence that has no syntax.


def placeholder(parts_of_speech: Sequence[str | None]) -> list[tuple[str, str]]:
    """Give each word's head and relation: all hang from the first that is not punctuation."""
    root = next((index for index, upos in enumerate(parts_of_speech) if upos != "PUNCT"), 0)
    word, mark = (str(root + 1), "dep"), (str(root + 1), "punct")
    tree = [mark if upos == "PUNCT" else word for upos in parts_of_speech]
    tree[root : root + 1] = [("0", "root")][: len(tree)]
    return tree


def has_syntax(rows: Iterable[str]) -> bool:
    """Tell whether CoNLL-U rows hold a tree that someone made, or a part of one."""
    words = [cells for row in rows if (cells := row.split("\t"))[ID].isdigit()]
    return any(cells[HEAD] != NOTHING for cells in words) and not is_placeholder(words)


def is_placeholder(words: Sequence[Sequence[str]]) -> bool:
    tree = [(cells[HEAD], cells[DEPREL]) for cells in words]
    # Words that had no part of speech when the tree was made all hang from the first.
    flat = (placeholder([cells[UPOS] for cells in words]), placeholder([None] * len(words)))
    return tree in flat and all(cells[DEPS] == NOTHING for cells in words)


def plant(words: Sequence[list[str]], *, flat: bool = False) -> None:
    tree = placeholder([None if flat else cells[UPOS] for cells in words])
    for cells, edge in zip(words, tree, strict=True):
        cells[HEAD], cells[DEPREL] = edge


def complete(words: Sequence[list[str]]) -> None:
    """Hang the words that have no head from the root, and keep the heads of the others."""
    loose = [cells for cells in words if cells[HEAD] == NOTHING]
    root = next((cells for cells in words if cells[HEAD] == "0"), None)
    if root is None:
        root = next((cells for cells in loose if cells[UPOS] != "PUNCT"), loose[0])
    for cells in loose:
        relation = "punct" if cells[UPOS] == "PUNCT" else "dep"
        cells[HEAD], cells[DEPREL] = ("0", "root") if cells is root else (root[ID], relation)


# The marks in MISC that tell a model's predictions from people's labels.
#
# `Predicted=LEMMA,UPOS,FEATS` lists what the model filled in: columns, single features, or a key of
# MISC. `PredictedSum` is a checksum of the tag and of the lemma as they were written. By it, a
# prediction that someone has since corrected in another tool is known to be a label.


MARK, CHECKSUM = "Predicted", "PredictedSum"


def fill(cells: list[str], tag: str | None, guess: TaggedWord, place: Place) -> None:
    """Fill in what a row, which has the label `tag`, lacks, and mark that."""
    filled = []
    if cells[LEMMA] == NOTHING and guess.lemma:
        cells[LEMMA] = " ".join(guess.lemma.split()) or NOTHING
        filled.append("LEMMA")
    if isinstance(place, Morphology):
        filled += _fill_morphology(cells, tag, guess.tag)
    elif tag is None:
        place.put(cells, guess.tag)
        filled.append(place.name)
    _mark(cells, filled)


def fill_part_of_speech(cells: list[str]) -> None:
    """Give a word that has no UPOS the one that means "other", as UD's validator wants one."""
    if cells[UPOS] == NOTHING:
        cells[UPOS] = "X"
        _mark(cells, [*filter(None, (get_misc(cells, MARK) or "").split(",")), "UPOS"])


def _mark(cells: list[str], filled: list[str]) -> None:
    if filled:
        put_misc(cells, MARK, ",".join(filled))
        put_misc(cells, CHECKSUM, _checksum(cells, filled))


def remove(cells: list[str]) -> None:
    """Take a row's predictions out again, but for those that have been corrected since."""
    filled, then = (get_misc(cells, MARK) or "").split(","), get_misc(cells, CHECKSUM)
    if then is not None:
        put_misc(cells, CHECKSUM, None)
    if filled == [""] or (then is None and set(filled).isdisjoint(COLUMNS)):
        return  # Someone has accepted it, or the key is another tool's.
    now = _checksum(cells, filled)
    then = then or now
    put_misc(cells, MARK, None)
    if "LEMMA" in filled and now[4:] == then[4:]:
        cells[LEMMA] = NOTHING
    tagged = [name for name in filled if name != "LEMMA"]
    if now[:4] == then[:4]:
        for name in tagged:
            _clear(cells, name)
    elif tagged:
        put_misc(cells, "Unknown", None)
        put_misc(cells, "Lacks", None)
        if cells[UPOS] == "X" and "UPOS" in tagged and "FEATS" not in tagged:
            cells[UPOS] = NOTHING


def _fill_morphology(cells: list[str], tag: str | None, guess: str) -> list[str]:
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


def _clear(cells: list[str], name: str) -> None:
    if name in COLUMNS[LEMMA:MISC]:
        cells[COLUMNS.index(name)] = NOTHING
    elif get_misc(cells, name) is not None:
        put_misc(cells, name, NOTHING)
    else:
        kept = [pair for pair in cells[FEATS].split("|") if pair.partition("=")[0] != name]
        cells[FEATS] = "|".join(kept) or NOTHING


def _checksum(cells: list[str], filled: list[str]) -> str:
    has_morphology = "FEATS" in filled or not set(filled) <= {"LEMMA", "UPOS"}
    values = [
        cells[COLUMNS.index(name)] if name in COLUMNS else get_misc(cells, name) or ""
        for name in filled
        if name != "LEMMA"
    ]
    tag = "\t".join([*values, cells[FEATS] if has_morphology else ""])
    return "".join(f"{crc_hqx(value.encode(), 0):04x}" for value in (tag, cells[LEMMA]))


# Reading CoNLL-U, strictly: a row that is out of shape is a fault in the file.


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
        drafts.check_tags(found, name)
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
            if MARK in cells[MISC]:
                remove(cells)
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
    tags = drafts.tag_set(found)
    if tags and entities.OUTSIDE not in tags and isinstance(place, MiscKey):
        # Some corpora mark only the entities. Ours marks each unlabelled word, with `_`.
        for draft in found:
            words = (cells for row in draft.rows if (cells := row.split("\t"))[ID].isdigit())
            draft.tags = [
                tag if place.key_in(cells) else entities.OUTSIDE
                for tag, cells in zip(draft.tags, words, strict=True)
            ]
    if not (entities.is_iob(tags) and any(tag.startswith("B-") for tag in tags)):
        drafts.convert_entities(found, name)


# CoNLL-U. A sentence that came with rows keeps them, and only its labels change.


_REMEMBERED_NAMES = 500_000


def write(
    sentences: Iterable[Sentence],
    settings: Settings,
    *,
    tagged: Iterable[Sequence[TaggedWord]] | None = None,
    confidence: bool = False,
    replace_lemmas: bool = False,
) -> Iterator[str]:
    """Give each sentence as CoNLL-U, with its own tags or else those of `tagged`.

    Both may be lazy. With `confidence`, each tagged word's MISC says how sure the tagger was.
    The tagger's lemmas fill the empty ones, and with `replace_lemmas` take the others' place.
    """
    place = place_of(settings)
    names = SentenceNames(sentences if isinstance(sentences, Sequence) else ())
    if tagged is None:
        yield from (labelled_block(sentence, place, names, flat=True) for sentence in sentences)
        return
    for sentence, words in zip(sentences, tagged, strict=True):
        rows = tagged_rows(sentence, words, place, confidence, replace_lemmas)
        before, after = around_name(sentence, names.give(sentence.sent_id))
        yield before + after + rows


class SentenceNames:
    """Gives each sentence of one file a `sent_id` of its own, keeping those that it can.

    Its memory is bounded: it forgets the names of a very long file's earlier sentences.
    """

    def __init__(self, sentences: Iterable[Sentence] = ()) -> None:
        self._reserved = {sentence.sent_id for sentence in sentences}
        self._given: set[str] = set()
        self._last_number: Counter[str] = Counter()

    def give(self, sent_id: str | None) -> str:
        name = " ".join((sent_id or "").split())
        if not name or name in self._given:
            stem = f"{name}-" if name else "s"
            number = self._last_number[stem] + 1 if not name else self._last_number[stem] or 2
            while (name := f"{stem}{number}") in self._given or name in self._reserved:
                number += 1
            self._last_number[stem] = number
        if len(self._given) >= _REMEMBERED_NAMES:
            self._given, self._last_number = set(), Counter(s=self._last_number["s"])
        self._given.add(name)
        return name


def labelled_block(
    sentence: Sentence,
    place: Place,
    names: SentenceNames,
    guesses: Sequence[TaggedWord] = (),
    *,
    release: bool = False,
    flat: bool = False,
) -> str:
    """Write a sentence with its own labels, and with `guesses`, marked, in their gaps.

    A `flat` placeholder tree hangs every word from the first, whatever its part of speech.
    """
    rows = _rows(sentence)
    words = _word_rows(rows)
    is_replanted = not sentence.rows or (release and is_placeholder(words))
    for cells, tag in zip(words, sentence.tags, strict=True):
        if (tag is None and isinstance(place, MiscKey)) or place.get(cells) != tag:
            place.put(cells, tag)
    for cells, tag, guess in zip(words, sentence.tags, guesses, strict=False):
        fill(cells, tag, guess, place)
    if release:
        for cells in words:
            fill_part_of_speech(cells)
    has_gaps = any(cells[HEAD] == NOTHING for cells in words)
    if place.name in ("HEAD", "DEPREL"):
        pass  # The tree is the label.
    elif is_replanted:
        plant(words, flat=flat)
    elif release and has_gaps:
        complete(words)
        rows = [cells for cells in rows if "." not in cells[ID] or cells[DEPS] != NOTHING]
    block = "".join(around_name(sentence, names.give(sentence.sent_id))) + _joined(rows)
    return unicodedata.normalize("NFC", block) if release else block


def tagged_rows(
    sentence: Sentence,
    tagged: Sequence[TaggedWord],
    place: Place,
    confidence: bool = False,
    replace_lemmas: bool = False,
) -> str:
    """Write the rows of a sentence with a tagger's labels, and the empty line after them."""
    rows = _rows(sentence)
    words = _word_rows(rows)
    if isinstance(place, Morphology) and entities.is_iob(word.tag for word in tagged):
        place = ENTITIES  # The model was given entities without being told its task.
    if not sentence.rows:
        for cells, word in zip(words, tagged, strict=True):
            cells[UPOS] = word.upos or "X"  # The validator wants one, whatever the task.
        plant(words)
    for cells, word in zip(words, tagged, strict=True):
        if word.lemma and (replace_lemmas or cells[LEMMA] == NOTHING):
            cells[LEMMA] = clean(word.lemma)
        place.put(cells, word.tag)
        if confidence:
            put_misc(cells, "Confidence", f"{word.confidence:.3f}")
    return _joined(rows)


def around_name(sentence: Sentence, name: str | None) -> tuple[str, str]:
    """Give the comments up to the `sent_id` and those after it. A `name` is put in the first."""
    lines = [line for line in sentence.comments if not DECLARED_COLUMNS.match(line)]
    stated = next((index for index, line in enumerate(lines) if SENT_ID.match(line)), len(lines))
    before, after = lines[:stated], lines[stated + 1 :]
    if name is not None:
        is_kept = drafts.value_of(lines[stated:], SENT_ID) == name
        before.append(lines[stated] if is_kept else f"# sent_id = {name}")
    if not any(map(TEXT.match, lines)):
        text = "".join(surface + " " * space for surface, _, space in _surfaces(sentence))
        after.append(f"# text = {text.rstrip()}")
    return "".join(line + "\n" for line in before), "".join(line + "\n" for line in after)


def clean(form: str) -> str:
    return unicodedata.normalize("NFC", " ".join(form.split())) or NOTHING


def _joined(rows: list[list[str]]) -> str:
    return "\n".join([*map("\t".join, rows), "", ""])


def _word_rows(rows: list[list[str]]) -> list[list[str]]:
    return [cells for cells in rows if cells[ID].isdigit()]


def _rows(sentence: Sentence) -> list[list[str]]:
    rows = [row.split("\t") for row in sentence.rows] or _new_rows(sentence)
    if sentence.lemmas:
        for cells, lemma in zip(_word_rows(rows), sentence.lemmas, strict=True):
            if lemma and lemma != cells[LEMMA]:
                cells[LEMMA] = clean(lemma)
    return rows


def _new_rows(sentence: Sentence) -> list[list[str]]:
    rows, blank = [], [NOTHING] * (MISC - LEMMA)
    for surface, words, space_after in _surfaces(sentence):
        misc = NOTHING if space_after else "SpaceAfter=No"
        if len(words) > 1:
            rows.append([f"{words.start + 1}-{words.stop}", surface, *blank, misc])
            rows += [[str(n + 1), clean(sentence.forms[n]), *blank, NOTHING] for n in words]
        else:
            rows.append([str(words.stop), surface, *blank, misc])
    return rows


def _surfaces(sentence: Sentence) -> Iterator[tuple[str, range, bool]]:
    """Give each token as it is written, its words, and whether a space follows."""
    spans = sentence.spans
    for start, end, words in sentence.tokens():
        is_last = words.stop == len(spans)
        space_after = sentence.space_after if is_last else spans[words.stop][0] > end
        surface = sentence.text[start:end] if len(words) > 1 else sentence.forms[words.start]
        yield clean(surface), words, space_after


# CoNLL-U rows for freshly cut text, a column at a time rather than a word at a time.
#
# It writes what `conllu.tagged_rows` writes, which a test holds it to, several times as fast.


_END = "\0"  # Follows each sentence. No text holds it.
_NUMBERS = range(MAX_SENTENCE_WORDS + 1)
_IDS = np.array([f"{number}\t" for number in _NUMBERS], dtype=object)
_EDGES = np.array(
    [("0\troot", f"{number}\tdep", f"{number}\tpunct") for number in _NUMBERS], dtype=object
)
_GAPS = np.array(["", " ", _END], dtype=object)
_RANGE_CELLS = "\t_" * 7


def suits(place: Place) -> bool:
    """Tell whether the label leaves the lemma and the tree alone."""
    return place.name not in ("LEMMA", "HEAD", "DEPREL", "DEPS")


def write_quickly(
    sentences: Sequence[Sentence],
    tags: Sequence[str],
    chosen: NDArray[np.int32],
    lemmas: Sequence[str | None] | None,
    place: Place,
) -> list[str]:
    """Give each sentence's `# text` line and rows. `chosen` has each word's index in `tags`."""
    forms = _cleaned(list(chain.from_iterable(sentence.forms for sentence in sentences)))
    count = len(forms)
    lengths = np.array([len(sentence.forms) for sentence in sentences])
    lasts = np.cumsum(lengths) - 1
    firsts = lasts + 1 - lengths
    numbers = np.arange(1, count + 1) - np.repeat(firsts, lengths)
    spans = chain.from_iterable(chain.from_iterable(sentence.spans for sentence in sentences))
    starts, ends = np.fromiter(spans, np.int64, 2 * count).reshape(count, 2).T
    is_spaced, is_joined = np.ones(count, np.bool_), np.zeros(count, np.bool_)
    is_spaced[:-1], is_joined[:-1] = starts[1:] > ends[:-1], starts[1:] == starts[:-1]
    is_spaced[lasts], is_joined[lasts] = [sentence.space_after for sentence in sentences], False

    used, kinds = np.unique(chosen, return_inverse=True)
    cells = [_tag_cells(tags[tag], place) for tag in used.tolist()]
    is_mark = np.array([middle.startswith("\tPUNCT\t") for middle, _ in cells])[kinds]
    roots = np.minimum.reduceat(np.where(is_mark, MAX_SENTENCE_WORDS + 1, numbers), firsts)
    roots = np.repeat(np.where(roots > MAX_SENTENCE_WORDS, 1, roots), lengths)
    ending = is_spaced.astype(np.int64)
    ids, surfaces = _IDS[numbers].tolist(), forms.copy()

    for first, last in _multiword_tokens(is_joined):
        sentence = sentences[int(np.searchsorted(lasts, first))]
        surface = clean(sentence.text[starts[first] : ends[first]])
        misc = NOTHING if is_spaced[last] else "SpaceAfter=No"
        ids[first] = (
            f"{numbers[first]}-{numbers[last]}\t{surface}{_RANGE_CELLS}\t{misc}\n{ids[first]}"
        )
        surfaces[first : last + 1] = [surface] + [""] * (last - first)
        ending[first : last + 1] = 1
    ending[lasts] += 2
    gaps = is_spaced.astype(np.int64)
    gaps[lasts] = 2

    pieces = ["\t"] * (7 * count)
    pieces[0::7], pieces[1::7] = ids, forms
    pieces[3::7] = _cleaned([lemma or NOTHING for lemma in lemmas]) if lemmas else [NOTHING] * count
    pieces[4::7] = np.array([middle for middle, _ in cells], dtype=object)[kinds].tolist()
    pieces[5::7] = _EDGES[roots, np.where(numbers == roots, 0, 1 + is_mark)].tolist()
    pieces[6::7] = np.array([tails for _, tails in cells], dtype=object)[kinds, ending].tolist()
    spelled = surfaces * 2
    spelled[0::2], spelled[1::2] = surfaces, _GAPS[gaps].tolist()
    texts, rows = ("".join(column).split(_END)[:-1] for column in (spelled, pieces))
    return [f"# text = {text}\n{lines}" for text, lines in zip(texts, rows, strict=True)]


def _cleaned(values: list[str]) -> list[str]:
    """Look at all the values at once, as nearly all text needs no cleaning."""
    joined = "/".join(values)
    if joined.isprintable() and " " not in joined and unicodedata.is_normalized("NFC", joined):
        return values
    spelled = {value: clean(value.replace(_END, " ")) for value in set(values)}
    return list(map(spelled.__getitem__, values))


def _multiword_tokens(is_joined: NDArray[np.bool_]) -> list[list[int]]:
    """Give the first and last word of each token that has several."""
    edges = np.flatnonzero(np.diff(is_joined, prepend=False))
    found: list[list[int]] = edges.reshape(-1, 2).tolist()
    return found


@lru_cache(maxsize=1 << 14)
def _tag_cells(tag: str, place: Place) -> tuple[str, list[str]]:
    """Give a row's cells between the lemma and the head, and its four possible endings."""
    tails, head = [], labels.parse(tag).head
    for end in ("\n", "\n\n" + _END):
        for misc in ("SpaceAfter=No", NOTHING):
            cells = [NOTHING] * len(COLUMNS)
            cells[UPOS], cells[MISC] = head if head in UPOS_TAGS else "X", misc
            place.put(cells, tag)
            tails.append("\t" + "\t".join(cells[DEPS:]) + end)
    return "\t" + "\t".join(cells[UPOS:HEAD]) + "\t", tails
