"""The lemma of any form: the kernels' choice in its letter case, and rules for the rest."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import islice, pairwise, repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Texts
from geiton.kernels import guessing as kernels
from geiton.kernels.guessing import (
    CHOICE,
    DOUBTFUL,
    LONGEST_CANDIDATE,
    LONGEST_GUESSED,
    MAX_LEMMA_VOTERS,
    Workspace,
)
from geiton.kernels.lemma_queries import IS_COMPOUND, IS_LOWER, IS_PLAIN, IS_SIMPLE, IS_UPPER, SHAPE
from geiton.kernels.lemmas import (
    AS_FORM,
    CAPITALISED,
    CAPITALS,
    FIRST_CAPITAL,
    LOWER,
    NO_CAPITAL,
    VOTER,
    WORD,
    Records,
    records,
)
from geiton.labels import NOTHING, parse
from geiton.lemmas.entries import in_style, shape_of
from geiton.lemmas.table import HYPHEN, LemmaTable, numbered
from geiton.results import LemmaNeighbor
from geiton.text.lazy import lazy_pattern
from geiton.text.lexicon import NO_WORD_LIST, Lexicon
from geiton.text.spelling import Speller, in_bulk
from geiton.unfamiliar import RULE_CONFIDENCE, symbol_kind

Voted = tuple[LemmaNeighbor, ...]
Answer = tuple[str, float, Voted]
"""A lemma, its confidence, and the forms that voted for it."""

_COMMON = LOWER | IS_LOWER | IS_PLAIN | IS_SIMPLE
_LAST_LETTERS = np.array([4, 3, 2, 1])
_LETTER = lazy_pattern(r"[^\W\d_]")


def traits_of(forms: Sequence[str]) -> NDArray[np.int8]:
    """Give what follows from each form alone, which is in its look-up spelling."""
    traits = [
        _COMMON
        if form.isalpha() and form.islower() and len(form) <= LONGEST_GUESSED
        else _traits(form)
        for form in forms
    ]
    return np.array(traits, np.int8)


def _traits(form: str) -> int:
    traits = shape_of(form) | IS_LOWER * form.islower() | IS_UPPER * form.isupper()
    traits |= IS_PLAIN * (form[:1].isalpha() and not form[1:].isupper())
    if len(form) > LONGEST_GUESSED or not _LETTER.search(form) or symbol_kind(form):
        return traits
    return traits | (IS_COMPOUND if "-" in form and HYPHEN.search(form) else IS_SIMPLE)


class LemmaQueries(NamedTuple):
    """One or more `QUERY`s, with their forms. `tags` are places in `tag_set`."""

    given: Callable[[int], str]
    """Gives a word as it came, by its place here."""
    forms: Sequence[str]
    """In their look-up spelling."""
    traits: NDArray[np.int8]
    tag_set: tuple[str, ...]
    tags: NDArray[np.integer]
    stands_out: NDArray[Any]
    is_unsure: NDArray[Any]

    @classmethod
    def of(cls, words: Iterable[tuple[str, str, bool, bool]], speller: Speller) -> Self:
        """Each word is its form, its tag, `stands_out` and `is_unsure`."""
        given, tags, stands_out, is_unsure = zip(*words, strict=True)
        forms = list(map(speller.normal, given))
        context = np.array(stands_out), np.array(is_unsure)
        tag_set, numbers = numbered(tags)
        return cls(given.__getitem__, forms, traits_of(forms), tuple(tag_set), numbers, *context)

    def tag(self, place: int) -> str:
        return self.tag_set[int(self.tags[place])]


class Answers(NamedTuple):
    """Some `Answer`s as columns."""

    lemmas: NDArray[np.object_]
    confidences: NDArray[np.float64]
    voted: NDArray[np.object_]

    @classmethod
    def blank(cls, size: int) -> Self:
        return cls(np.empty(size, object), np.empty(size), np.empty(size, object))

    def take(self, places: Any) -> Self:
        return type(self)(self.lemmas[places], self.confidences[places], self.voted[places])

    def put(self, places: Any, answers: "Answers | Answer") -> None:
        self.lemmas[places], self.confidences[places], self.voted[places] = answers


class Guesser:
    """Gives any form a lemma, from a table of labelled forms and perhaps a word list."""

    def __init__(self, table: LemmaTable, speller: Speller, lexicon: Lexicon | None) -> None:
        self.table, self._speller, self._lexicon = table, speller, lexicon
        self._in_capitals = frozenset(table.names.in_capitals)
        self._groups = lru_cache(maxsize=4)(table.names.groups)

    def lemmatize(self, queries: LemmaQueries, neighbors: int = 0) -> Answers:
        """Answer each query, with up to so many of the forms that voted."""
        forms, traits = queries.forms, queries.traits
        lower = in_bulk(self._speller.lower_case, forms)
        work = Workspace.of(self.table.arrays)
        choices, text, voters = self.choose(queries, lower, work, neighbors)
        answers = Answers(
            np.fromiter(self._spelled(choices, text, queries, lower), object, len(forms)),
            choices["probability"].round(4),
            np.fromiter(self._evidence(voters, neighbors), object, len(forms)),
        )
        is_open, compounds = (choices["lemma"] < 0) & (traits & IS_SIMPLE == 0), []
        for n in (is_open | (traits & IS_UPPER > 0)).nonzero()[0].tolist():
            if forms[n].isupper() and self._is_new_acronym(forms[n], queries.tag(n)):
                answers.put(n, (forms[n], RULE_CONFIDENCE, ()))
            elif is_open[n] and traits[n] & IS_COMPOUND:
                compounds.append(n)
            elif is_open[n]:
                answers.put(n, (queries.given(n), RULE_CONFIDENCE, ()))
        joined = self._compounds(queries, compounds, neighbors) if compounds else []
        for n, answer in zip(compounds, joined, strict=True):
            answers.put(n, answer)
        return answers

    def choose(
        self,
        queries: LemmaQueries,
        lower: Sequence[str],
        work: Workspace,
        neighbors: int = 0,
        doubtful: float = DOUBTFUL,
    ) -> tuple[Records, str, Records]:
        """Run the kernel on forms in `lower` case. Give its choices, their text and the voters."""
        letters, offsets = Texts.of(lower)
        letters = np.append(letters, np.uint32(0))  # It must be writable, and not empty.
        words = records(
            *(WORD, offsets[:-1], offsets[1:], queries.traits & SHAPE),
            *self._groups(queries.tag_set)[:, queries.tags],
            *(queries.stands_out, queries.is_unsure, queries.traits & IS_SIMPLE),
        )
        choices = np.zeros(len(words), CHOICE)
        texts = np.empty(len(words) * LONGEST_CANDIDATE, np.uint32)
        voters = np.zeros((len(words), MAX_LEMMA_VOTERS if neighbors else 0), VOTER)
        listed = self._lexicon.for_kernels if self._lexicon else NO_WORD_LIST
        # Words that end alike have the same voters, which are then in the processor's cache.
        endings = letters.take(offsets[1:, None] - _LAST_LETTERS, mode="clip").astype(np.uint8)
        order = endings.view("<u4")[:, 0].argsort()
        given = words, order, letters, np.empty_like(letters), self.table.arrays, listed, doubtful
        size = kernels.lemmatize(*given, work, choices, texts, voters)
        return choices, texts[:size].tobytes().decode("utf-32-le", "surrogatepass"), voters

    def _spelled(
        self, choices: Records, text: str, queries: LemmaQueries, lower: Sequence[str]
    ) -> list[str]:
        """Give each choice's lemma in its letter case."""
        forms, traits, lemma = queries.forms, queries.traits, choices["lemma"]
        spellings = self.table.names.lemmas
        columns = lemma.tolist(), choices["start"].tolist(), choices["end"].tolist()
        lemmas = [spellings[n] if n >= 0 else text[a:b] for n, a, b in zip(*columns, strict=True)]
        is_guess = choices["end"] > choices["start"]
        (cased,) = (
            is_guess & (choices["style"] != NO_CAPITAL) & (traits & IS_LOWER == 0)
        ).nonzero()
        columns = (
            cased.tolist(),
            *(choices[name][cased].tolist() for name in ("style", "candidate")),
        )
        for n, style, candidate in zip(*columns, strict=True):
            is_unchanged = lemmas[n] == lower[n] or (not candidate and forms[n].isupper())
            is_kept = style == AS_FORM and is_unchanged
            lemmas[n] = forms[n] if is_kept else in_style(style, lemmas[n], forms[n])
        is_acronym = (lemma >= 0) & (self.table.arrays.lemmas["is_acronym"][lemma] > 0)
        for n in (is_acronym & (traits & SHAPE == CAPITALISED)).nonzero()[0].tolist():
            lemmas[n] = self._as_name(lemmas[n], forms[n])
        return lemmas

    def _is_new_acronym(self, form: str, tag: str) -> bool:
        """Tell whether a tag calls a new form in capitals an abbreviation. It may spell a word."""
        return "Abbr=Yes" in tag and form not in self._in_capitals

    def _as_name(self, lemma: str, form: str) -> str:
        """Spell a capitalised form's lemma. A name known only in capitals is no acronym."""
        if shape_of(lemma) != CAPITALS or len(form) == 1:
            return lemma
        lower = self._speller.lower(lemma)
        is_the_form = self._speller.bare(form) == self._speller.bare(lower)
        return form if is_the_form else in_style(FIRST_CAPITAL, lower, form)

    def _compounds(self, queries: LemmaQueries, numbers: list[int], neighbors: int) -> list[Answer]:
        """Lemmatize each part with the head alone: the tag's features are those of one at most."""
        heads = [parse(queries.tag(n)).head or NOTHING for n in numbers]
        parts = [HYPHEN.split(queries.forms[n]) for n in numbers]
        words = [
            (part, head, queries.stands_out[n], queries.is_unsure[n])
            for n, head, own in zip(numbers, heads, parts, strict=True)
            for part in own
        ]
        asked = LemmaQueries.of(words, self._speller)
        found = zip(asked.forms, *self.lemmatize(asked, neighbors), strict=True)
        return [
            self._joined(head, *zip(*islice(found, len(own)), strict=True))
            for head, own in zip(heads, parts, strict=True)
        ]

    def _joined(
        self,
        head: str,
        forms: Sequence[str],
        lemmas: Sequence[str],
        confidences: Sequence[float],
        voted: Sequence[Voted],
    ) -> Answer:
        """Make a compound's lemma of its parts'. A double name, as of a road or a match, stays."""
        if all(lemma[:1].isupper() for lemma in lemmas) or lemmas[0].isupper():
            return "-".join(forms), min(confidences), ()
        if head in self.table.names.inflect_each_part:
            return "-".join(lemmas), round(math.prod(confidences), 4), voted[-1]
        kept = (
            form if lemma[:1].isupper() else self._speller.lower_case(form)
            for form, lemma in zip(forms[:-1], lemmas, strict=False)
        )
        return "-".join([*kept, lemmas[-1]]), confidences[-1], voted[-1]

    def _evidence(self, voters: Records, most: int) -> Iterable[Voted]:
        """List the forms of each word's voters, the strongest first."""
        if not most:
            return repeat(())
        names, table = self.table.names, self.table.arrays.rows
        words, slots = np.nonzero(voters["vote"] > 0)
        cast = voters[words, slots]
        # A form may have voted in several groups.
        pairs, inverse = np.unique(words * len(table) + cast["row"], return_inverse=True)
        votes, (words, rows) = np.bincount(inverse, cast["vote"]), np.divmod(pairs, len(table))
        shares = (votes / np.bincount(words, votes)[words]).round(4)
        order = np.lexsort((-votes, words))
        order = order[np.arange(len(order)) - np.searchsorted(words, words) < most]
        rows = rows[order]
        columns = rows, table["lemma"][rows], table["tag"][rows], shares[order]
        listed = tuple(
            LemmaNeighbor(names.forms[row], names.lemmas[lemma], names.tags[tag], share)
            for row, lemma, tag, share in zip(*(own.tolist() for own in columns), strict=True)
        )
        bounds = np.searchsorted(words[order], np.arange(len(voters) + 1)).tolist()
        return [listed[first:end] for first, end in pairwise(bounds)]
