"""The possible lemmas of new forms, and what the corpus and the word list know of each."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import lemmas as kernels
from geiton.kernels.lemmas import (
    ACUTE_VOWELS,
    CANDIDATE,
    ENDING,
    LEMMA_NEIGHBORS,
    LETTER_TABLE,
    LONGEST_CHANGE,
    LONGEST_GUESSED,
    MAX_CANDIDATES,
    MAX_LEMMA_VOTERS,
    ROLE,
    VOTER,
    VOWELS,
    Floats,
    Integers,
    Records,
    Spelled,
    records,
)
from geiton.labels import parse
from geiton.lemmas.entries import LOWER, without_acute
from geiton.lemmas.stems import FinalChanges, InnerChanges
from geiton.lemmas.table import LemmaQuery, LemmaTable, numbered
from geiton.text.lexicon import PARADIGM_SIZE, Lexicon

Flags = NDArray[np.bool_]
_Spelling = tuple[str, int, bool, int]
"""A word to search with, and the `form`, `inner` and `offered_by` of its `ROLE`."""

_ASCII = 0x7F
"""Few languages in Latin letters accent every word, so a word in them is a loan, and not bare."""
_SOME_CHANGES = 0.05
_SAMPLED_ROWS = 2_000
_ENDING_BITS = PARADIGM_SIZE - 3
_ACCENTED_VOWELS = 5
"""An accent is looked for on so many of a word's last vowel letters."""
_ACUTE = dict(zip(VOWELS, ACUTE_VOWELS, strict=True))
_SECOND_ACCENT = re.compile("([άέήίόύώ][α-ω]+)([άέήίόύώ])(?=[α-ω]*$)")
"""A Greek word takes one before an enclitic: ο άνθρωπός μου."""


class LemmaCandidates(NamedTuple):
    """The possible lemmas of some forms, laid end to end."""

    queries: Sequence[LemmaQuery]
    words: Records
    """(forms,) of `WORD`."""
    firsts: Integers
    """(forms,): each form's first candidate, which is the form itself."""
    voters: Records
    """(forms, any)"""
    found: Records
    """(candidates,) of `CANDIDATE`. The rest are by candidate too."""
    texts: list[str]
    """In lower case."""
    in_lower_case: Flags
    """Whether the word list has it so."""
    with_capital: Flags
    """Whether the word list has it so, and the form has a capital too."""

    @property
    def is_form(self) -> Flags:
        return np.bincount(self.firsts, minlength=len(self.found)) > 0

    @property
    def is_listed(self) -> Flags:
        return self.in_lower_case | self.with_capital


class Proposer:
    """Lists candidates, from a table of labelled forms and perhaps a word list."""

    def __init__(self, table: LemmaTable, lexicon: Lexicon | None) -> None:
        self._table, self._lexicon = table, lexicon
        rows, lemmas = table.rows, table.lemmas
        has_inner = table.rules["inner"][rows["rule"]]
        self._inner = InnerChanges(compress(table.entries, has_inner))
        share = (np.bincount(rows["tag"], has_inner) + 1) / np.bincount(rows["tag"])
        self._may_change: list[bool] = [*(share > _SOME_CHANGES).tolist(), True]
        """By tag, and last for a new one: whether its forms often change before the stem."""
        of_each_rule = np.unique(rows["rule"] * len(table.heads) + rows["head"], return_index=True)
        self._final = FinalChanges(table.entries, of_each_rule[1].tolist())
        self._hashes = lemmas["hash"].copy()
        self._inflections = kernels.inflections(rows, lemmas, table.texts.plain)
        self._is_accented = bool(np.mean(lemmas["accent"] > 0) > 0.5)
        """Whether words have an accent as a rule, so that one without is bare."""
        order = np.lexsort((lemmas["key"], lemmas["head"]))
        self._lemma_endings = records(ENDING, lemmas["key"][order], order)
        starts = np.searchsorted(lemmas["head"][order], np.arange(len(table.heads) + 1))
        self._lemmas_of_head = np.array([*pairwise(starts.tolist()), (0, 0)])
        self._paradigms = self._paradigms_of(table.lower_lemmas)
        sample = table.entries[:: 1 + len(table.entries) // _SAMPLED_ROWS]
        inflected = [entry for entry in sample if entry.lower_form != entry.lower_lemma]
        listed = compress(inflected, self._listed([entry.lower_form for entry in inflected]))
        has_lemma = self._listed([entry.lower_lemma for entry in listed])
        self.coverage = float((has_lemma.sum() + 1) / (len(has_lemma) + 2))
        """How often the word list has the lemma of an inflected form that it has."""

    def __call__(
        self, queries: Sequence[LemmaQuery], *, widely: bool = False, with_voters: bool = False
    ) -> LemmaCandidates:
        """List the candidates of one or more forms, none longer than `LONGEST_GUESSED`.

        Searching `widely` takes several times as long, and adds words that have no vote.
        """
        spellings = list(self._spellings(queries))
        if widely:
            spellings = sorted([*spellings, *self._offers(spellings, queries)], key=itemgetter(1))
        words, found, texts, voters = self._vote(spellings, queries, with_voters)
        word = found["word"]
        has_capital = words["shape"][word] > LOWER
        for number in np.flatnonzero(found["lemma"] >= 0).tolist():
            texts[number] = self._table.lower_lemmas[found["lemma"][number]]
        is_bare = (found["bare"] > 0) & (found["lemma"] < 0)
        self._restore_accents(texts, is_bare, words["accent"][word] > 0, has_capital)
        firsts = np.searchsorted(word, np.arange(len(words)))
        listed = self._listed(texts), self._listed_with_capital(texts, has_capital)
        return LemmaCandidates(queries, words, firsts, voters, found, texts, *listed)

    def _spellings(self, queries: Sequence[LemmaQuery]) -> Iterator[_Spelling]:
        for number, (form, tag, *_) in enumerate(queries):
            word = self._table.speller.lower(form) or form
            if self._is_accented:
                word = _SECOND_ACCENT.sub(_with_one_accent, word)
            yield word, number, False, -1
            if self._may_change[self._table.tags.get(tag, -1)]:
                for changed in self._inner.undone(word, parse(tag).head):
                    yield changed, number, True, -1

    def _offers(
        self, spellings: list[_Spelling], queries: Sequence[LemmaQuery]
    ) -> Iterator[_Spelling]:
        """Give the lemmas that a changed stem allows, if the corpus or the word list has them."""
        plain = without_acute([spelling[0] for spelling in spellings])
        offers = [
            (text, form, inner, row)
            for word, (_, form, inner, _) in zip(plain, spellings, strict=True)
            for text, row in self._final.offers(word, parse(queries[form].tag).head)
        ]
        texts = [offer[0] for offer in offers]
        hashes = Spelled.of(texts).about["hash"]
        exists = self._hashes.take(self._hashes.searchsorted(hashes), mode="clip") == hashes
        return compress(
            offers, exists | (self._lexicon.has_any_spelling(texts) if self._lexicon else False)
        )

    def likeness(self, candidates: LemmaCandidates) -> Floats:
        """Give (candidates, 5): what `kernels.compare` finds, and the size of the paradigm."""
        texts, known = candidates.texts, candidates.found["known"]
        paradigms = self._paradigms[known] * (candidates.is_listed & (known >= 0))[:, None]
        is_new = candidates.is_listed & (known < 0)
        distinct, number = numbered(compress(texts, is_new))
        paradigms[is_new] = self._paradigms_of(list(distinct))[number]
        bounds = self._lemmas_of_head[candidates.words["head"][candidates.found["word"]]]
        lemmas = self._lemma_endings, self._table.lemmas, self._paradigms
        likeness, space = np.empty((len(texts), 5)), np.empty(LEMMA_NEIGHBORS + 1, VOTER)
        kernels.compare(Spelled.of(texts).about, bounds, paradigms, *lemmas, space, likeness)
        likeness[:, 4] = np.bitwise_count(paradigms).sum(axis=1)
        return likeness

    def _vote(
        self, spellings: list[_Spelling], queries: Sequence[LemmaQuery], with_voters: bool
    ) -> tuple[Records, Records, list[str], Records]:
        """Give the forms as words, their candidates, those candidates' texts, and the voters."""
        table, (lower, forms, inner, offered_by) = self._table, zip(*spellings, strict=True)
        spelled, words = table.words(lower, list(map(queries.__getitem__, forms)))
        is_bare = (
            (words["accent"] == 0) & self._is_accented & (spelled.letters[words["start"]] > _ASCII)
        )
        is_bare |= np.array(offered_by) >= 0
        roles = records(ROLE, forms, is_bare, inner, offered_by)
        owners = roles["form"]
        found = np.zeros(len(queries) * MAX_CANDIDATES + 1, CANDIDATE)
        letters = np.empty((2, len(found) * 2 * (LONGEST_GUESSED + LONGEST_CHANGE)), np.uint32)
        listed = np.zeros((len(words), MAX_LEMMA_VOTERS if with_voters else 0), VOTER)
        given = words, spelled.letters, spelled.plain, roles
        labelled = table.rows, table.texts.letters, table.texts.plain, table.lemmas, table.rules
        learned = table.endings, self._inflections, LETTER_TABLE
        count = kernels.propose(*given, *labelled, *learned, found, letters[0], letters[1], listed)
        ends = found["end"][:count].tolist()
        text = letters[0, : ends[-1]].tobytes().decode("utf-32-le", "surrogatepass")
        texts = [text[start:end] for start, end in pairwise([0, *ends])]
        firsts = np.searchsorted(owners, np.arange(len(queries)))
        ranks = np.arange(len(owners)) - firsts[owners]
        voters = np.zeros((len(queries), ranks.max() + 1, listed.shape[1]), VOTER)
        voters[owners, ranks] = listed
        return words[firsts], found[:count], texts, voters.reshape(len(queries), -1)

    def _restore_accents(
        self, texts: list[str], is_bare: Flags, needs_accent: Flags, has_capital: Flags
    ) -> None:
        """Give bare candidates an accent that they have on the list, in place.

        One that is not there keeps the voters' accent only if it needs one: its form has one.
        """
        numbers = np.flatnonzero(is_bare).tolist()
        tried: list[tuple[int, str]] = []
        for number, plain in zip(numbers, without_acute([texts[n] for n in numbers]), strict=True):
            if self._lexicon:  # Of those that are listed the last wins, so the voters' choice does.
                tried += ((number, each) for each in (*_accentuations(plain), texts[number]))
            if not needs_accent[number]:
                texts[number] = plain
        spellings, capitals = [each for _, each in tried], has_capital[[n for n, _ in tried]]
        is_listed = self._listed(spellings) | self._listed_with_capital(spellings, capitals)
        for number, spelling in compress(tried, is_listed):
            texts[number] = spelling

    def _listed(self, words: Sequence[str]) -> Flags:
        if not (self._lexicon and words):
            return np.zeros(len(words), np.bool_)
        return self._lexicon.has(words)

    def _listed_with_capital(self, words: Sequence[str], wanted: Flags) -> Flags:
        found = wanted.copy()
        found[wanted] = self._listed([word.capitalize() for word in compress(words, wanted)])
        return found

    def _paradigms_of(self, words: Sequence[str]) -> NDArray[np.uint64]:
        """Give (words, any): a bit for each ending that a word's stems take on the list."""
        if not self._lexicon:
            return np.zeros((len(words), 0), np.uint64)
        bits = np.zeros((len(words), -(-_ENDING_BITS // 64) * 64), np.bool_)
        bits[:, :_ENDING_BITS] = self._lexicon.paradigms(words)[:, :_ENDING_BITS]
        return np.packbits(bits, axis=1).view(np.uint64)


def _with_one_accent(match: re.Match[str]) -> str:
    return match[1] + without_acute([match[2]])[0]


def _accentuations(word: str) -> Iterator[str]:
    places = [place for place, letter in enumerate(word) if letter in _ACUTE]
    for place in places[-_ACCENTED_VOWELS:]:
        yield word[:place] + _ACUTE[word[place]] + word[place + 1 :]
