"""Working out what each column of a column file holds, from its header or else its values."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from geiton.errors import FormatError
from geiton.formats import headings
from geiton.formats.grid import Grid
from geiton.formats.plausibility import resembles
from geiton.formats.schemes import are_entities, are_mostly_entities, are_upos
from geiton.formats.source import quoted
from geiton.labels import NOTHING, entities, parse
from geiton.settings import Settings

BLANK = ("", NOTHING)
_INDEX = re.compile(r"[^\W\d]{0,10}[ :_#-]{0,2}\d{1,9}([-._:]\w{1,9}){0,3}[.)]?|")
_SENTENCE_HEADING = re.compile(
    r"(sent|sentence|utt|utterance|satz|phrase|frase|προταση|cumle)s?(id|idx|index|n|nr|no|num\w*)?"
)
_PHRASES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_PHRASES |= {"NC", "VC", "PC"}
_SAMPLE_ROWS = 2_000


class Layout(NamedTuple):
    """Which column holds what, counted from 0."""

    word: int
    tag: int | None = None
    features: int | None = None
    lemma: int | None = None
    number: int | None = None
    """Counts the words of each sentence."""
    sentence: int | None = None
    document: int | None = None


def find_layout(table: Grid, settings: Settings, name: str, *, labels: bool, mbt: bool) -> Layout:
    columns = _Columns(table, name)
    word = columns.headed([*headings.WORD, "text"])
    if word is None:
        word = columns.word()
    number, sentence = columns.counters(word)
    if (headed := columns.sentence()) is not None:
        sentence = headed
    layout = Layout(word, None, None, None, number, sentence, columns.headed(headings.DOCUMENT))
    if not labels:
        return layout
    lemma = columns.lemma(word)
    tag = columns.tag(word, lemma, settings, mbt)
    features = columns.features(tag) if settings.task == "morphology" else None
    return layout._replace(tag=tag, features=features, lemma=None if lemma == tag else lemma)


class _Columns:
    def __init__(self, table: Grid, name: str) -> None:
        self._table, self._name = table, name
        self._rows = [line.cells for line in table.lines if line.cells]
        self._values = cache(lambda column: {row[column] for row in self._rows}.difference(BLANK))
        self._leading = self._count_indexes()
        self._rows = [row for row in self._rows if not (self._leading and row[0][:1] == "#")]

    def headed(self, wanted: Iterable[str]) -> int | None:
        return headings.find(self._table.header, wanted)

    def sentence(self) -> int | None:
        names = map(headings.heading, self._table.header)
        alike = [name for name in names if _SENTENCE_HEADING.fullmatch(name)]
        return self.headed([*headings.SENTENCE, *alike])

    def _count_indexes(self) -> int:
        """Count the first columns that are empty, or that number the rows or the sentences."""
        rows = [row for row in self._rows if row[0][:1] != "#"]
        count = 0
        while count < self._table.width - 1 and rows:
            cells = [row[count] for row in rows]
            if not all(map(_INDEX.fullmatch, set(cells))):
                break
            is_last = count == self._table.width - 2
            if any(cells) and is_last and not self._numbers_words(cells, rows):
                break
            count += 1
        return count

    @staticmethod
    def _numbers_words(cells: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
        """Tell `1 Anna` from `1 NUM`, where the number is the word."""
        return cells[:3] == ["1", "2", "3"] and not _are_familiar({row[-1] for row in rows})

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

    def tag(self, word: int, lemma: int | None, settings: Settings, mbt: bool) -> int | None:
        if settings.column is not None:
            return self._named(settings.column, word)
        if (headed := self.headed(headings.BY_TASK[settings.task])) is not None:
            return headed
        known = [lemma, self.sentence(), self.headed(headings.DOCUMENT)]
        candidates = range(word + 1, self._table.width) or range(self._leading, word)
        filled = [c for c in candidates if c not in known and self._values(c) - {"-"}]
        iob = [column for column in filled if _hold_entities(self._values(column))]
        upos = [column for column in filled if are_upos(self._values(column))]
        others = [column for column in filled if column not in iob + upos]
        others = [c for c in others if not all(map(str.isdecimal, self._values(c)))] or others
        if len(others) > 1 and mbt:
            others = others[-1:]
        iob = self._outermost(iob)
        preferences = {
            "morphology": (upos[:1], iob, others),
            "upos": (upos[:1], others, iob),
            "xpos": (others, upos[:1], iob),
            "entities": (iob, others, upos[:1]),
        }
        chosen = next(filter(None, preferences[settings.task]), [])
        if len(chosen) > 1:
            numbers = " or ".join(str(column + 1) for column in chosen[:10])
            cause = f"The tags could be in column {numbers}. Say which with the setting 'column'."
            raise FormatError(self._name, None, cause)
        return chosen[0] if chosen else None

    def _outermost(self, columns: list[int]) -> list[int]:
        """Narrow several columns of entities to the one that the others are nested in, if any."""
        if len(columns) < 2:
            return columns
        kinds = {c: {tag[2:] for tag in self._values(c) if len(tag) > 1} for c in columns}
        columns = [c for c in columns if not (kinds[c] and kinds[c] <= _PHRASES)] or columns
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
        found = int(column) - 1 if column.isdecimal() else self.headed([headings.heading(column)])
        if found is not None and found in range(table.width) and found != word:
            return found
        if not table.header and table.width == 2:
            return 1  # A model whose labels came from one of many columns reads the plain kind too.
        names = "".join(f"{quoted(cell)}, " for cell in table.header[:20])
        raise FormatError(
            self._name,
            None,
            f"There is no column of tags called {column!r}. Choose among {names}the numbers 1 to "
            f"{table.width}; the words are in {word + 1}.",
        )

    def features(self, tag: int | None) -> int | None:
        if tag is None or not are_upos(self._values(tag)):
            return None
        for column in range(tag + 1, self._table.width):
            values = self._values(column)
            if values and all(parse(f"X|{value}").head == "X" for value in values):
                return column
        return None


def _hold_entities(tags: set[str]) -> bool:
    return are_entities(tags) or are_mostly_entities(tags)


def _are_familiar(tags: set[str]) -> bool:
    return are_upos(tags) or entities.is_iob(tags)
