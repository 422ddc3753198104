"""Labelled forms as sorted arrays, and the lemmas that they give to any word."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise, repeat
from typing import TypeVar

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton.labels import parse
from geiton.results import LemmaNeighbor
from geiton.tagging.lemmas import known, search
from geiton.tagging.lemmas.entries import LemmaEntry
from geiton.tagging.lemmas.records import (
    CANDIDATE,
    ENDING,
    ENDING_CELLS,
    LEMMA,
    LETTER_TABLE,
    ROW,
    RULE,
    VOTER,
    WORD,
    Integers,
    Records,
    as_letters,
    count_endings,
    hashes_and_endings,
    records,
)
from geiton.tagging.lemmas.rules import AS_FORM, SHAPES, STYLES, in_style, shape_of, without_acute
from geiton.text.lexicon import Lexicon
from geiton.text.spelling import Speller

T = TypeVar("T")
Query = tuple[str, str]
"""A form and its tag."""
Answer = tuple[str, float, tuple[LemmaNeighbor, ...]]
"""A lemma, its confidence, and the forms that voted for it."""

WEIGHTS = np.array(
    [1.41, 0.05, 2.17, 0.4, 4.75, -0.5, -1.52, 0.61, 1.46, -1.61, 1.47, -2.36, 0.25, 0.29, 2.2]
)
"""Of `search`'s features. `python -m benchmarks.lemma_weights` fits them, on dev data of three
languages together, and they serve every language."""
LEXICON_ODDS = (3.0, 0.5)
"""The factors on a new lemma's odds when the word list or the raw text has it, and when not."""
LEXICON_CANDIDATES = 4


class LemmaTable:
    """Entries in the order of their letters, and again in the order of their endings."""

    def __init__(
        self,
        entries: Sequence[LemmaEntry],
        counts: Integers,
        speller: Speller,
        lexicon: Lexicon | None,
    ) -> None:
        self._speller, self._lexicon = speller, lexicon
        keys = without_acute([entry.lower_form for entry in entries])
        order = sorted(np.flatnonzero(counts).tolist(), key=keys.__getitem__)
        self._entries, counts = list(map(entries.__getitem__, order)), counts[order]
        _, tags, spellings, priority, forms, lower_lemmas, rules, shape, styles = zip(
            *map(structs.astuple, self._entries), strict=True
        )
        self._tags, tag = _numbered(tags)
        self._heads, head_of_tag = _numbered(parse(name).head for name in self._tags)
        head = head_of_tag[tag]
        edits, rule = _numbered(rules)
        lemmas, lemma = _numbered(zip(spellings, lower_lemmas, head.tolist(), strict=True))
        spellings, lower_lemmas, lemma_head = zip(*lemmas, strict=True)
        changes = chain.from_iterable(structs.astuple(edit)[:4] for edit in edits)
        self._letters, self._plain, offsets = as_letters([*forms, *lower_lemmas, *changes])
        first_rule = len(forms) + len(lemmas)
        of_forms, of_lemmas = offsets[: len(forms) + 1], offsets[len(forms) : first_rule + 1]

        hashes = hashes_and_endings(self._plain, of_lemmas)[0]
        by_hash = np.lexsort((-np.bincount(lemma, counts), hashes))
        self._spellings = list(map(spellings.__getitem__, by_hash.tolist()))
        self._lemmas = records(LEMMA, hashes, lemma_head, of_lemmas[:-1], of_lemmas[1:])[by_hash]
        seen = np.zeros(ENDING_CELLS, np.float32)
        count_endings(hashes_and_endings(self._letters, of_lemmas)[1], np.array(lemma_head), seen)
        self._lemma_endings = np.log1p(seen)
        labels = np.argsort(by_hash)[lemma], rule, tag, head
        self._rows = records(ROW, of_forms[:-1], of_forms[1:], *labels, priority, counts, shape)
        bounds = (offsets[first_rule + part :: 4][: len(edits)] for part in range(5))
        self._rules = records(RULE, *bounds, [edit.accent for edit in edits])
        self._index_endings(hashes_and_endings(self._letters, of_forms)[1])
        self._styles = _commonest_styles(self._rows, np.array(styles))

    def _index_endings(self, keys: Integers) -> None:
        """Put each row in three groups: its tag's, its head's and that of all."""
        rows, tags, heads = self._rows, len(self._tags), len(self._heads)
        group = np.concatenate([rows["tag"], tags + rows["head"], np.full(len(rows), tags + heads)])
        row = np.tile(np.lexsort((rows["rule"], keys)), 3)
        group = group[row + np.repeat(np.arange(3) * len(rows), len(rows))]
        order = np.argsort(group.astype(np.uint16), kind="stable")
        row, group = row[order], group[order]
        # Forms of one ending and rule count once in a group, however many tags they have had.
        fresh = np.append(True, np.diff([group, keys[row], rows["rule"][row]]).any(axis=0))
        self._endings = records(ENDING, keys[row[fresh]], row[fresh])
        self._starts = np.searchsorted(group[fresh], np.arange(tags + heads + 2)).tolist()

    def _groups(self, tag: str) -> tuple[int, ...]:
        """Give a tag's number, its head's, and the bounds of its three groups of endings."""
        number, head = self._tags.get(tag, -1), self._heads.get(parse(tag).head, -1)
        starts, group = self._starts, len(self._tags) + head
        of_tag = starts[number : number + 2] if number >= 0 else (0, 0)
        of_head = starts[group : group + 2] if head >= 0 else (0, 0)
        return number, head, *of_tag, *of_head, *starts[-2:]

    def lemmatize(
        self,
        queries: Sequence[Query],
        neighbors: int = 0,
        *,
        features: search.Floats | None = None,
    ) -> list[Answer]:
        """Answer one or more queries. `features` gets those of the last new form's candidates."""
        forms, tags = zip(*queries, strict=True)
        lower = [self._speller.lower(form) or form for form in forms]
        letters, plain, offsets = as_letters(lower)
        distinct, tag = _numbered(tags)
        groups = np.array(list(map(self._groups, distinct)))[tag].T
        words = records(WORD, offsets[:-1], offsets[1:], list(map(shape_of, forms)), *groups)
        best = np.zeros((len(words), LEXICON_CANDIDATES if self._lexicon else 1), CANDIDATE)
        voters = np.zeros((len(words), search.MAX_VOTERS if neighbors else 0), VOTER)
        places = np.empty(len(words), np.int64)
        shared = words, letters, plain, self._rows, self._letters, self._plain, places, best, voters
        known.look_up(*shared)
        is_new, spelled = best["lemma"][:, 0] < 0, ""
        if is_new.any():
            room = len(letters) + search.LONGEST_CHANGE * len(words)
            written = np.empty(room * best.shape[1], np.uint32)
            tables = (
                self._lemmas,
                self._rules,
                self._endings,
                self._lemma_endings,
                LETTER_TABLE,
                WEIGHTS,
            )
            if features is None:
                features = np.empty((search.MAX_CANDIDATES + 1, search.FEATURES))
            space = np.empty(len(features), CANDIDATE), np.empty(search.MAX_VOTERS, VOTER), features
            search.guess(*shared, *tables, written, *space)
            spelled = written[: best["end"].max()].tobytes().decode("utf-32-le", "surrogatepass")
        if self._lexicon:
            self._prefer_attested(self._lexicon, best, spelled, is_new)
        chosen = best[:, 0]
        lemmas = list(map(self._spellings.__getitem__, chosen["lemma"].tolist()))
        made = np.flatnonzero(chosen["lemma"] < 0)
        style = self._styles[words["head"][made], words["shape"][made]]
        columns = made, chosen["start"][made], chosen["end"][made], style
        for at, start, end, case in zip(*(column.tolist() for column in columns), strict=True):
            lemma, form = spelled[start:end], forms[at]
            if form != lower[at]:
                unchanged = case == AS_FORM and lemma == lower[at]
                lemma = form if unchanged else in_style(case, lemma, form)
            lemmas[at] = lemma
        evidence = (
            self._evidence(voters, chosen["identity"], neighbors) if neighbors else repeat(())
        )
        return list(zip(lemmas, chosen["probability"].round(4).tolist(), evidence, strict=False))

    def _prefer_attested(
        self, lexicon: Lexicon, best: Records, spelled: str, is_new: NDArray[np.bool_]
    ) -> None:
        """Put first the candidate that is likeliest once the word list has had its say."""
        open_words = np.flatnonzero(is_new & (best["probability"][:, 1] > 0.01))
        rivals = best[open_words]
        unknown = (rivals["lemma"] < 0) & (rivals["probability"] > 0)
        bounds = zip(
            rivals["start"][unknown].tolist(), rivals["end"][unknown].tolist(), strict=True
        )
        texts = [spelled[start:end] for start, end in bounds]
        attested = lexicon.has(texts) | lexicon.has([text.title() for text in texts])
        factors = np.ones(rivals.shape)
        factors[unknown] = np.where(attested, *LEXICON_ODDS)
        # The first candidate is the word's own form, which is on the list whether a lemma or not.
        np.minimum(factors, 1, out=factors, where=rivals["identity"] == 0)
        elsewhere = 1 - rivals["probability"].sum(axis=1, keepdims=True)
        odds = rivals["probability"] * factors
        rivals["probability"] = odds / (odds.sum(axis=1, keepdims=True) + elsewhere)
        best[open_words, 0] = rivals[np.arange(len(rivals)), odds.argmax(axis=1)]

    def _evidence(
        self, voters: Records, choices: Integers, count: int
    ) -> list[tuple[LemmaNeighbor, ...]]:
        """List the forms that voted for each word's lemma, the strongest first."""
        words, slots = np.nonzero((voters["vote"] > 0) & (voters["choice"] == choices[:, None]))
        cast = voters[words, slots]
        # A form may have voted in several groups.
        pairs, inverse = np.unique(words * len(self._rows) + cast["row"], return_inverse=True)
        votes, (words, rows) = np.bincount(inverse, cast["vote"]), np.divmod(pairs, len(self._rows))
        shares = (votes / np.bincount(words, votes)[words]).round(4)
        order = np.lexsort((-votes, words))
        order = order[np.arange(len(order)) - np.searchsorted(words, words) < count]
        entries = map(self._entries.__getitem__, rows[order].tolist())
        listed = tuple(
            LemmaNeighbor(entry.form, entry.lemma, entry.tag, share)
            for entry, share in zip(entries, shares[order].tolist(), strict=True)
        )
        bounds = np.searchsorted(words[order], np.arange(len(voters) + 1)).tolist()
        return [listed[first:end] for first, end in pairwise(bounds)]


def _commonest_styles(rows: Records, styles: Integers) -> Integers:
    """Give (heads + 1, shapes): the style of letter case that fits the most lemmas.

    Where a head has no form of a shape, all heads decide. The last row is for an unknown head.
    """
    cells, size = rows["head"] * SHAPES + rows["shape"], (rows["head"].max() + 2) * SHAPES
    fits = np.stack([np.bincount(cells, styles >> s & 1, size) for s in range(STYLES)], axis=1)
    fits = fits.reshape(-1, SHAPES, STYLES)
    commonest: Integers = (fits + fits.sum(axis=0) / (len(rows) + 1)).argmax(axis=2)
    return commonest


def _numbered(values: Iterable[T]) -> tuple[dict[T, int], Integers]:
    listed = list(values)
    numbers = {value: number for number, value in enumerate(dict.fromkeys(listed))}
    return numbers, np.fromiter(map(numbers.__getitem__, listed), np.int64, len(listed))
