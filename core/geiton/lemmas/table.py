"""The labelled forms as arrays, and the lemma of a form that is among them."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise, repeat
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton.kernels.lemmas import (
    CHOICE,
    ENDING,
    LEMMA,
    MAX_LEMMA_VOTERS,
    ROW,
    RULE,
    VOTER,
    WORD,
    Integers,
    Records,
    Spelled,
    look_up,
    records,
)
from geiton.labels import parse
from geiton.lemmas.entries import (
    CAPITALISED,
    CAPITALS,
    FIRST_CAPITAL,
    LemmaEntry,
    as_ending,
    in_style,
    shape_of,
    without_acute,
)
from geiton.results import LemmaNeighbor
from geiton.text.spelling import Speller

T = TypeVar("T")
Voted = tuple[LemmaNeighbor, ...]
Answer = tuple[str, float, Voted]
"""A lemma, its confidence, and the forms that voted for it."""


class LemmaQuery(NamedTuple):
    form: str
    tag: str
    stands_out: bool = False
    """Whether it has a capital where a sentence needs none."""
    is_unsure: bool = False
    """Whether the tag's word class is much in doubt."""


class LemmaTable:
    """Entries in the order of their letters, and again in the order of their endings."""

    def __init__(self, entries: Sequence[LemmaEntry], counts: Integers, speller: Speller) -> None:
        self.speller = speller
        keys = without_acute([entry.lower_form for entry in entries])
        order = sorted(np.flatnonzero(counts).tolist(), key=keys.__getitem__)
        self.entries, counts = list(map(entries.__getitem__, order)), counts[order]
        _, tags, spellings, priority, forms, lower_lemmas, rules, shape, _ = zip(
            *map(structs.astuple, self.entries), strict=True
        )
        self.tags, tag = numbered(tags)
        self.heads, head_of_tag = numbered(parse(name).head for name in self.tags)
        head = head_of_tag[tag]
        edits, both = numbered([*rules, *map(as_ending, self.entries)])
        rule, whole = both.reshape(2, -1)
        lemmas, lemma = numbered(zip(spellings, lower_lemmas, head.tolist(), strict=True))
        spellings, lower_lemmas, lemma_head = zip(*lemmas, strict=True)
        changes = chain.from_iterable((edit.cut_end, edit.new_end) for edit in edits)
        self.texts = texts = Spelled.of([*forms, *lower_lemmas, *changes])
        first_rule = len(forms) + len(lemmas)
        of_forms, of_lemmas = texts.about[: len(forms)], texts.about[len(forms) : first_rule]

        by_hash = np.lexsort((-np.bincount(lemma, counts), of_lemmas["hash"]))
        self.spellings: list[str] = list(map(spellings.__getitem__, by_hash.tolist()))
        self.lower_lemmas: list[str] = list(map(lower_lemmas.__getitem__, by_hash.tolist()))
        self.lemmas = records(LEMMA, of_lemmas, lemma_head)[by_hash]
        labels = np.argsort(by_hash)[lemma], rule, whole, tag, head
        self.rows = records(ROW, of_forms, *labels, priority, counts, shape)
        cut, added = texts.about[first_rule::2], texts.about[first_rule + 1 :: 2]
        inner = [bool(edit.cut_start or edit.new_start) for edit in edits]
        accents = [edit.accent for edit in edits]
        self.rules = records(RULE, cut["start"], added["start"], added["end"], accents, inner)
        self._index_endings()

    def _index_endings(self) -> None:
        """Put each row in three groups: its tag's, its head's and that of all."""
        rows, tags, heads = self.rows, len(self.tags), len(self.heads)
        keys = rows["key"]
        group = np.concatenate([rows["tag"], tags + rows["head"], np.full(len(rows), tags + heads)])
        row = np.tile(np.lexsort((rows["rule"], keys)), 3)
        group = group[row + np.repeat(np.arange(3) * len(rows), len(rows))]
        order = np.argsort(group.astype(np.uint16), kind="stable")
        row, group = row[order], group[order]
        # Forms of one ending and rule count once in a group, however many tags they have had.
        fresh = np.append(True, np.diff([group, keys[row], rows["rule"][row]]).any(axis=0))
        self.endings = records(ENDING, keys[row[fresh]], row[fresh])
        self._starts = np.searchsorted(group[fresh], np.arange(tags + heads + 2)).tolist()

    def _groups(self, tag: str) -> tuple[int, ...]:
        """Give a tag's number, its head's, and the bounds of its three groups of endings."""
        number, head = self.tags.get(tag, -1), self.heads.get(parse(tag).head, -1)
        starts, group = self._starts, len(self.tags) + head
        of_head = starts[group : group + 2] if head >= 0 else (0, 0)
        of_tag = starts[number : number + 2] if number >= 0 else of_head
        return number, head, *of_tag, *of_head, *starts[-2:]

    def words(self, lower: Sequence[str], queries: Sequence[LemmaQuery]) -> tuple[Spelled, Records]:
        """Prepare some spellings in lower case, one for each query, for the kernels."""
        spelled = Spelled.of(lower)
        distinct, tag = numbered(query.tag for query in queries)
        groups = np.array(list(map(self._groups, distinct)))[tag].T
        shapes = [shape_of(query.form) for query in queries]
        return spelled, records(WORD, spelled.about, shapes, *groups)

    def look_up(self, queries: Sequence[LemmaQuery], neighbors: int = 0) -> list[Answer | None]:
        """Answer one or more queries. A form that was not labelled with that head gets None."""
        lower = [self.speller.lower(form) or form for form, *_ in queries]
        spelled, words = self.words(lower, queries)
        chosen = np.zeros(len(words), CHOICE)
        voters = np.zeros((len(words), MAX_LEMMA_VOTERS if neighbors else 0), VOTER)
        look_up(words, *spelled[:2], self.rows, *self.texts[:2], chosen, voters)
        evidence = self.evidence(voters, voters["vote"] > 0, neighbors)
        return [
            (self.spelling(lemma, form), confidence, voted) if lemma >= 0 else None
            for (form, *_), lemma, confidence, voted in zip(
                queries,
                chosen["lemma"].tolist(),
                chosen["probability"].round(4).tolist(),
                evidence,
                strict=False,
            )
        ]

    def spelling(self, lemma: int, form: str) -> str:
        """Spell a known lemma. A name that the corpus has only in capitals is no acronym."""
        spelling = self.spellings[lemma]
        if shape_of(spelling) == CAPITALS and shape_of(form) == CAPITALISED and len(form) > 1:
            lower = self.lower_lemmas[lemma]
            is_the_form = self.speller.bare(form) == self.speller.bare(lower)
            return (
                self.speller.normal(form) if is_the_form else in_style(FIRST_CAPITAL, lower, form)
            )
        return spelling

    def evidence(self, voters: Records, counted: NDArray[np.bool_], count: int) -> Iterable[Voted]:
        """List the forms of each word's `counted` voters, the strongest first."""
        if not count:
            return repeat(())
        words, slots = np.nonzero(counted)
        cast = voters[words, slots]
        # A form may have voted in several groups.
        pairs, inverse = np.unique(words * len(self.rows) + cast["row"], return_inverse=True)
        votes, (words, rows) = np.bincount(inverse, cast["vote"]), np.divmod(pairs, len(self.rows))
        shares = (votes / np.bincount(words, votes)[words]).round(4)
        order = np.lexsort((-votes, words))
        order = order[np.arange(len(order)) - np.searchsorted(words, words) < count]
        entries = map(self.entries.__getitem__, rows[order].tolist())
        listed = tuple(
            LemmaNeighbor(entry.form, entry.lemma, entry.tag, share)
            for entry, share in zip(entries, shares[order].tolist(), strict=True)
        )
        bounds = np.searchsorted(words[order], np.arange(len(voters) + 1)).tolist()
        return [listed[first:end] for first, end in pairwise(bounds)]


def numbered(values: Iterable[T]) -> tuple[dict[T, int], Integers]:
    listed = list(values)
    numbers = {value: number for number, value in enumerate(dict.fromkeys(listed))}
    return numbers, np.fromiter(map(numbers.__getitem__, listed), np.int64, len(listed))
