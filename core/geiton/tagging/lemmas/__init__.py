"""Lemmas by neighbours, for any engine.

A form that has been labelled keeps its commonest lemma (`known`). A new one takes the edit rules
of the labelled forms most like it (`search`).
"""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Self, cast

import numpy as np
from msgspec import structs

from geiton.corpus import Sentence, sentence_key
from geiton.errors import InvalidInputError
from geiton.labels import canonical, is_whole
from geiton.results import LemmaNeighbor
from geiton.runtime.caches import LONGEST_CACHED_FORM, MAX_FORMS
from geiton.runtime.modelfile import Contents, Parts
from geiton.tagging.lemmas.entries import FROM_BASE, FROM_CORPUS, LemmaEntry
from geiton.tagging.lemmas.records import Integers
from geiton.tagging.lemmas.table import Answer, LemmaTable, Query
from geiton.text.lexicon import Lexicon
from geiton.text.spelling import Speller

Tagging = Callable[[Sequence[Sequence[str]]], Iterable[Sequence[str]]]
"""Gives the tags of sentences. A word that has a lemma but no whole tag gets one from it."""
_Labelled = tuple[LemmaEntry | None, ...]
"""A sentence's entries, with None for each word that has no lemma."""
MAX_NEIGHBORS = 32
_NOT_IN_A_LEMMA = re.compile("[\t\n\r\ud800-\udfff]")


class Lemmatizer:
    """The lemmas that a tagger has learned. It never changes, and threads may share it."""

    def __init__(
        self,
        entries: list[LemmaEntry],
        base_counts: list[int],
        sentences: dict[str, list[int]],
        language: str | None,
        lexicon: Lexicon | None,
    ) -> None:
        """`sentences` gives each fitted sentence's entries by number, or -1, under its key.
        The first entries are the bases', and `base_counts` says how often each was seen."""
        self._entries, self._base_counts, self._sentences = entries, base_counts, sentences
        self._speller, self._lexicon = Speller(language), lexicon
        self._amendments: dict[str, _Labelled] = {}
        self._answers: dict[int, dict[Query, Answer]] = {0: {}}
        """By the number of neighbours: for none, and for the number last asked for."""

    @classmethod
    def fit(
        cls,
        sentences: Iterable[Sentence],
        bases: Iterable["Lemmatizer | Sequence[Sentence]"],
        tagging: Tagging,
        language: str | None,
        lexicon: Lexicon | None,
    ) -> Self:
        speller, inherited = Speller(language), Counter[LemmaEntry]()
        for base in bases:
            if not isinstance(base, Lemmatizer):
                base = cls.fit(base, (), tagging, language, None)
            for entry, count in zip(*base._counted(), strict=True):
                if count:
                    inherited[structs.replace(entry, priority=FROM_BASE)] += int(count)
        numbers: dict[tuple[str, str, str], int] = {}
        fitted = {
            key: [numbers.setdefault(w, len(inherited) + len(numbers)) if w else -1 for w in words]
            for key, words in _labelled_words(sentences, tagging, speller).items()
            if any(words)
        }
        own = (LemmaEntry.of(*word, FROM_CORPUS, speller) for word in numbers)
        return cls([*inherited, *own], list(inherited.values()), fitted, language, lexicon)

    def __bool__(self) -> bool:
        return self._table is not None

    def amend(self, sentences: Iterable[Sentence], tagging: Tagging) -> Self:
        """Replace these sentences' lemmas. A new one outranks the others of its form and tag."""
        latest = max((entry.priority for entry in self._amended()), default=FROM_CORPUS)
        changed = {}
        for key, words in _labelled_words(sentences, tagging, self._speller).items():
            before, latest = self._of_sentence(key) or (None,) * len(words), latest + 1
            after = tuple(
                word
                and LemmaEntry.of(
                    *word, old.priority if old and old.lemma == word[2] else latest, self._speller
                )
                for word, old in zip(words, before, strict=False)
            )
            if after != before:
                changed[key] = after
        return self._with(self._entries, self._amendments | changed) if changed else self

    def renamed(self, names: Mapping[str, str]) -> Self:
        def rename(entry: LemmaEntry) -> LemmaEntry:
            return structs.replace(entry, tag=names[entry.tag]) if entry.tag in names else entry

        amendments = {
            key: tuple(entry and rename(entry) for entry in words)
            for key, words in self._amendments.items()
        }
        return self._with(list(map(rename, self._entries)), amendments)

    def _with(self, entries: list[LemmaEntry], amendments: dict[str, _Labelled]) -> Self:
        new = copy.copy(self)
        new._entries, new._amendments, new._answers = entries, amendments, {0: {}}
        vars(new).pop("_table", None)
        return new

    def lemmatize(
        self, sentences: Sequence[Sequence[str]], tags: Iterable[str], neighbors: int = 0
    ) -> list[Answer]:
        """Answer for words laid end to end. A lemma given in this very sentence decides."""
        forms = chain.from_iterable(map(self._speller.sentence, sentences))
        answers, first = self._answer(list(zip(forms, tags, strict=True)), neighbors), 0
        for sentence in sentences:
            for index, own in enumerate(self._of_sentence(sentence_key(sentence))[: len(sentence)]):
                if own:
                    voters = (LemmaNeighbor(own.form, own.lemma, own.tag, 1.0),)
                    answers[first + index] = own.lemma, 1.0, voters[:neighbors]
            first += len(sentence)
        return answers

    def _answer(self, queries: Sequence[Query], neighbors: int) -> list[Answer]:
        neighbors = min(neighbors, MAX_NEIGHBORS)
        cache = self._answers.get(neighbors, {})
        found = list(map(cache.get, queries))
        if None in found and self._table is not None:
            gaps = [index for index, answer in enumerate(found) if answer is None]
            missing = list({queries[index] for index in gaps})
            fresh = dict(zip(missing, self._table.lemmatize(missing, neighbors), strict=True))
            for index in gaps:
                found[index] = fresh[queries[index]]
            # Other threads may be reading, so a full cache is replaced rather than emptied.
            if len(cache) + len(fresh) > 2 * MAX_FORMS // (1 + neighbors):
                cache = {}
            cache.update(item for item in fresh.items() if len(item[0][0]) <= LONGEST_CACHED_FORM)
            self._answers = {0: self._answers[0], neighbors: cache}
        return cast(list[Answer], found)

    def _of_sentence(self, key: str) -> _Labelled:
        if key in self._amendments:
            return self._amendments[key]
        if key not in self._sentences:
            return ()
        return tuple(self._entries[n] if n >= 0 else None for n in self._sentences[key])

    def _amended(self) -> Iterable[LemmaEntry]:
        return filter(None, chain.from_iterable(self._amendments.values()))

    def _counted(self) -> tuple[list[LemmaEntry], Integers]:
        """Give the entries, and how many words each one stands for now."""
        kept = (words for key, words in self._sentences.items() if key not in self._amendments)
        numbers = np.fromiter(chain.from_iterable(kept), np.int64)
        counts = np.bincount(numbers[numbers >= 0], minlength=len(self._entries))
        counts[: len(self._base_counts)] += np.array(self._base_counts, np.int64)
        added = Counter(self._amended())
        return [*self._entries, *added], np.append(counts, np.array([*added.values()], np.int64))

    @cached_property
    def _table(self) -> LemmaTable | None:
        entries, counts = self._counted()
        return LemmaTable(entries, counts, self._speller, self._lexicon) if counts.any() else None

    def save(self) -> Contents:
        return {
            "entries": self._entries,
            "base-counts": np.array(self._base_counts, np.int64),
            "sentences": self._sentences,
            "amendments": self._amendments,
        }

    @classmethod
    def load(cls, parts: Parts, language: str | None, lexicon: Lexicon | None) -> Self:
        if parts.format == 1:  # It had no lemmas.
            return cls([], [], {}, language, lexicon)
        entries = parts.json("entries", list[LemmaEntry])
        counts = parts.array("base-counts", np.int64, (None,), within=(0, 2**31)).tolist()
        sentences = parts.json("sentences", dict[str, list[int]])
        numbers = set(chain.from_iterable(sentences.values()))
        in_range = numbers.issubset(range(-1, len(entries))) and len(counts) <= len(entries)
        parts.require(in_range, "its lemmas are out of range")
        loaded = cls(entries, counts, sentences, language, lexicon)
        loaded._amendments = parts.json("amendments", dict[str, _Labelled])
        bool(loaded)  # Sorts the table now, so that the first request does not wait for it.
        return loaded


def _labelled_words(
    sentences: Iterable[Sentence], tagging: Tagging, speller: Speller
) -> dict[str, list[tuple[str, str, str] | None]]:
    """Give each word's (form, tag, lemma), or None, by sentence. Of two copies, the later wins."""
    sentences = [sentence for sentence in sentences if sentence.forms]
    for sentence in sentences:
        if len(sentence.lemmas) not in (0, len(sentence.forms)):
            raise InvalidInputError(
                f"The sentence {sentence.text[:60]!r} has {len(sentence.forms)} words and "
                f"{len(sentence.lemmas)} lemmas. Give one lemma for each word, or None."
            )
        if _NOT_IN_A_LEMMA.search(" ".join(filter(None, sentence.lemmas))):
            raise InvalidInputError(
                f"A lemma in {sentence.text[:60]!r} holds a tab, a line break or half of a "
                f"surrogate pair. Remove it."
            )
    given = {tag for sentence in sentences if sentence.lemmas for tag in sentence.tags}
    whole: dict[str | None, str] = {tag: canonical(tag) for tag in given if tag and is_whole(tag)}
    is_open = [bool(s.lemmas) and not whole.keys() >= set(s.tags) for s in sentences]
    guessed = iter(
        tagging([s.forms for s, wanted in zip(sentences, is_open, strict=True) if wanted])
    )
    found: dict[str, list[tuple[str, str, str] | None]] = {}
    for sentence, wanted in zip(sentences, is_open, strict=True):
        words = found.setdefault(sentence.key, [None] * len(sentence.forms))
        guesses = next(guessed) if wanted else ()
        forms = speller.sentence(sentence.forms)
        for index, lemma in enumerate(sentence.lemmas):
            if lemma and (form := speller.normal(forms[index])):
                words[index] = form, whole.get(sentence.tags[index]) or guesses[index], lemma
    return found
