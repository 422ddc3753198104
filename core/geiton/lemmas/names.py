"""The letter case of a new form's lemma, and what a name or an acronym may not become."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from geiton.kernels.lemmas import Integers
from geiton.lemmas.candidates import Flags, LemmaCandidates
from geiton.lemmas.entries import (
    AS_FORM,
    CAPITALISED,
    CAPITALS,
    FIRST_CAPITAL,
    LOWER,
    NO_CAPITAL,
    SHAPES,
    STYLES,
    class_of,
    in_style,
)
from geiton.lemmas.table import LemmaTable

_COMPLETE = 0.9
"""A word list that has this share of the corpus's lemmas is a dictionary of the language."""
_SOME_NAMES = 0.02


class Casing(NamedTuple):
    """What letter case says of each of some candidates."""

    style: Integers
    is_name: Flags
    is_allowed: Flags


class Names:
    """Tells names and acronyms by their tag, their capitals and the word list."""

    def __init__(self, table: LemmaTable, coverage: float) -> None:
        """`coverage` is the share of the corpus's lemmas that the word list has."""
        self._table, self._has_dictionary = table, coverage > _COMPLETE
        rows, size = table.rows, (len(table.heads) + 1) * SHAPES
        styles = np.array([entry.styles for entry in table.entries])
        cells = rows["head"] * SHAPES + rows["shape"]
        counts = [np.bincount(cells, styles >> style & 1, size) for style in range(STYLES)]
        fits = np.stack(counts, axis=1).reshape(-1, SHAPES, STYLES)
        fits += fits.sum(axis=0) / (len(rows) + 1)  # Where a head lacks a shape, all heads decide.
        self._styles = fits.argmax(axis=2)
        """(heads + 1, shapes): the style that fits the most lemmas. The last is for a new head."""
        kept, lost = fits[:, CAPITALISED, FIRST_CAPITAL], fits[:, CAPITALISED, NO_CAPITAL]
        self._has_names = kept > _SOME_NAMES * (kept + lost)
        self._are_acronyms = np.array([len(s) > 1 and s.isupper() for s in table.spellings])
        self._in_capitals: set[str] = set()
        self._genders: defaultdict[int, set[str | None]] = defaultdict(set)
        for row in np.flatnonzero(rows["shape"] > LOWER).tolist():
            entry = table.entries[row]
            self._genders[int(rows["lemma"][row])].add(class_of(entry.tag).gender)
            if entry.shape == CAPITALS:
                self._in_capitals.add(entry.form)

    def is_new_acronym(self, form: str, tag: str) -> bool:
        """Tell whether a tag calls a new form in capitals an abbreviation. It may spell a word."""
        return form.isupper() and "Abbr=Yes" in tag and form not in self._in_capitals

    def casing(self, candidates: LemmaCandidates) -> Casing:
        """Follow what the head's lemmas do in the corpus.

        But a name is easily taken for another word. So a form also keeps its capital if the word
        list has it only so, or a dictionary lacks it. At the start of a sentence, the head must be
        one that has names at times.
        """
        found, is_form = candidates.found, candidates.is_form
        form = candidates.firsts[found["word"]]
        head, shape = (candidates.words[name][found["word"]] for name in ("head", "shape"))
        is_common_word = candidates.in_lower_case[form]
        may_be_acronym = (shape == CAPITALS) & ~is_common_word
        style = self._styles[
            head, np.where((shape == CAPITALS) & is_common_word, CAPITALISED, shape)
        ]
        stands_out = np.array([query.stands_out for query in candidates.queries])[found["word"]]
        is_listed_name = stands_out & candidates.with_capital[form]
        is_unlisted = self._has_dictionary & (stands_out | self._has_names[head])
        style[(shape > LOWER) & ~is_common_word & (is_listed_name | is_unlisted)] = AS_FORM
        style[may_be_acronym & stands_out & (found["known"][form] < 0)] = AS_FORM
        is_name = (shape > LOWER) & (style != NO_CAPITAL)
        style[is_name & (shape == CAPITALS) & ~is_form] = FIRST_CAPITAL

        is_attested = (found["lemma"] >= 0) | (
            candidates.with_capital & candidates.with_capital[form]
        )
        is_unsupported = (found["by_tag"] == 0) & (found["same_head"] == 0)
        is_barred = is_name & (
            is_unsupported
            | (found["offered"] > 0)
            | ((may_be_acronym | (found["inner"] > 0)) & ~is_attested)
        )
        for number in np.flatnonzero(is_name & (found["lemma"] >= 0)).tolist():
            lemma, tag = int(found["lemma"][number]), candidates.queries[found["word"][number]].tag
            genders = self._genders.get(lemma, {None})
            differs = class_of(tag).gender is not None and genders.isdisjoint(
                [None, class_of(tag).gender]
            )
            is_barred[number] |= differs
        is_barred |= (found["lemma"] >= 0) & self._are_acronyms[found["lemma"]]
        return Casing(style, is_name, is_form | ~is_barred)

    def spelled(self, text: str, style: int, form: str, *, is_form: bool) -> str:
        """Give a lemma that the corpus lacks its letter case."""
        if style == NO_CAPITAL or form.islower():
            return text
        form, lower = self._table.speller.normal(form), self._table.speller.lower(form)
        is_unchanged = text == lower or (is_form and form.isupper())
        return form if style == AS_FORM and is_unchanged else in_style(style, text, form)
