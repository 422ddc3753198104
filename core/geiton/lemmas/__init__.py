"""Lemmas by neighbours, for any engine.

A form that has been labelled gets the lemma that its examples weigh most for. A new one takes the
edit rules of the labelled forms most like it.
"""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, filterfalse
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from geiton.document import MORPHOLOGY, SYNTAX, UNNAMED, Sentence, normalised_key, sentence_key
from geiton.errors import InvalidInputError
from geiton.kernels.lemmas import FROM_BASE, FROM_CORPUS, Integers
from geiton.labels import TYPO, canonical, is_typo, is_whole, without_typo
from geiton.lemmas.entries import LemmaEntry, class_of
from geiton.lemmas.guessing import Guesser
from geiton.lemmas.table import Answer, LemmaQuery, LemmaTable, numbered
from geiton.memory import Keys
from geiton.modelfile import Contents, Parts
from geiton.results import LemmaNeighbor, Prediction
from geiton.text.lexicon import Lexicon
from geiton.text.spelling import Speller
from geiton.trees import parse_arc
from geiton.unfamiliar import is_usual_misspelling
from geiton.vocabulary import MAX_FORMS, Batch, Vocabulary
from geiton.voting import Tagging

_Number = Annotated[int, Meta(ge=0, lt=2**31)]
_Labelled = tuple[LemmaEntry | None, ...]
"""A sentence's entries, with None for each word that has no lemma."""
MAX_NEIGHBORS = 32
_NOT_IN_A_LEMMA = re.compile("[\t\n\r\ud800-\udfff]")

_TAG_BITS = 20
_PIECE = "Piece=Yes"
"""Ends the stored tag of a word that `goeswith` joins to another."""
_SURE = 0.7
_RUNNER_UP = 0.15
"""A new form's other tags have a say in its lemma if they are so likely."""


class _Header(Struct, frozen=True, forbid_unknown_fields=True):
    follows: str | None


class Lemmatizer:
    """The lemmas that a tagger has learned. It never changes, and threads may share it.

    A lemma suits the word's tag in the layer that it `follows`, where the model has one.
    """

    def __init__(
        self,
        entries: list[LemmaEntry],
        sentences: dict[str, list[int]],
        borrowed: dict[str, list[int]],
        normalised: dict[str, str],
        follows: str | None,
        speller: Speller,
        lexicon: Lexicon | None,
    ) -> None:
        """`sentences` gives each fitted sentence's entries by number, or -1, under its key.

        `borrowed` does so for the bases' sentences, under their normalised keys. `normalised` has
        that key for each of the user's sentences, fitted or amended.
        """
        self._entries, self._sentences = entries, sentences
        self._borrowed, self._normalised = borrowed, normalised
        self.follows, self._speller, self.lexicon = follows, speller, lexicon
        self._amendments: dict[str, _Labelled] = {}

    @classmethod
    def fit(
        cls,
        sentences: Sequence[Sentence],
        bases: Iterable["Lemmatizer | Sequence[Sentence]"],
        follows: str | None,
        tagging: Tagging,
        speller: Speller,
        lexicon: Lexicon | None,
    ) -> Self:
        inherited: dict[LemmaEntry, int] = {}
        borrowed: dict[str, list[int]] = {}
        for base in bases:
            if not isinstance(base, Lemmatizer):
                base = cls.fit(base, (), follows, tagging, speller, None)
            for key, entries in base._by_sentence():
                demoted = (structs.replace(entry, priority=FROM_BASE) for entry in entries)
                borrowed.setdefault(key, []).extend(
                    inherited.setdefault(entry, len(inherited)) for entry in demoted
                )
        numbers: dict[tuple[str, str, str], int] = {}
        fitted = {
            key: [numbers.setdefault(w, len(inherited) + len(numbers)) if w else -1 for w in words]
            for key, words in _labelled_words(sentences, follows, tagging, speller).items()
            if any(words)
        }
        own = (LemmaEntry.of(*word, FROM_CORPUS, speller) for word in numbers)
        normalised = _normalised_keys(sentences)
        return cls([*inherited, *own], fitted, borrowed, normalised, follows, speller, lexicon)

    def __bool__(self) -> bool:
        return self._guesser is not None

    @property
    def examples(self) -> int:
        """The number of words whose lemma it has learned, a base's included."""
        return int(sum(self._counted()[1]))

    def seen_keys(self) -> Keys:
        """Give the normalised keys of the sentences whose lemmas it has, a base's included."""
        return {key for key, _ in self._by_sentence()}

    def holds(self, forms: Sequence[str]) -> bool:
        return any(self._of_sentence(sentence_key(forms)))

    def without(self, keys: Keys, tagging: Tagging) -> Self:
        """Give a lemmatizer that lacks the sentences with these keys, a base's included."""
        own = {key: () for key, normalised in self._normalised.items() if normalised in keys}
        if not own and keys.isdisjoint(self._borrowed):
            return self
        new = self._with(self._entries, self._amendments | own)
        new._borrowed = {key: words for key, words in self._borrowed.items() if key not in keys}
        return new

    def amend(self, sentences: Sequence[Sentence], tagging: Tagging) -> Self:
        """Replace these sentences' lemmas. Elsewhere, a new one is weighed against the rest."""
        latest = max((entry.priority for entry in self._amended()), default=FROM_CORPUS)
        changed = {}
        for key, words in _labelled_words(sentences, self.follows, tagging, self._speller).items():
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
        if not changed:
            return self
        new = self._with(self._entries, self._amendments | changed)
        new._normalised = self._normalised | _normalised_keys(sentences)
        return new

    def renamed(self, layer: str, names: Mapping[str, str]) -> Self:
        if layer != self.follows:
            return self

        def rename(entry: LemmaEntry) -> LemmaEntry:
            return structs.replace(entry, tag=names[entry.tag]) if entry.tag in names else entry

        amendments = {
            key: tuple(entry and rename(entry) for entry in words)
            for key, words in self._amendments.items()
        }
        return self._with(list(map(rename, self._entries)), amendments)

    def _with(self, entries: list[LemmaEntry], amendments: dict[str, _Labelled]) -> Self:
        new = copy.copy(self)
        new._entries, new._amendments = entries, amendments
        vars(new).pop("_guesser", None)
        return new

    def predict(
        self,
        batch: Batch,
        leader: Prediction | None = None,
        *,
        neighbors: int = 0,
        vectors: bool = False,
    ) -> Prediction:
        """Give the lemmas that suit `leader`'s tags. One given in this very sentence decides."""
        leader = leader or Prediction.blank(batch.offsets)
        answers = self._answer(batch, leader, min(neighbors, MAX_NEIGHBORS))
        for first, forms in zip(batch.offsets.tolist(), batch.given, strict=False):
            for index, own in enumerate(self._of_sentence(sentence_key(forms))[: len(forms)]):
                if own:
                    tag = own.tag.removesuffix(f"|{_PIECE}")
                    voters = (LemmaNeighbor(own.form, own.lemma, tag, 1.0),)
                    answers[first + index] = own.lemma, 1.0, voters[:neighbors]
        lemmas, confidences, evidence = zip(*answers, strict=True)
        shares = np.array(confidences, np.float32)
        return Prediction(
            *(lemmas, batch.offsets, np.arange(len(lemmas), dtype=np.int32)[:, None]),
            *(shares[:, None], 1 - shares, leader.known),
            foreign=leader.foreign,
            neighbors=list(evidence) if neighbors else None,
        )

    def _answer(self, batch: Batch, leader: Prediction, neighbors: int) -> list[Answer]:
        """Give each word the lemma of its tag, or of its likeliest tags if its form is new."""
        has_capital, is_plain = batch.column(_kinds, _kinds).T
        stands_out = has_capital & np.roll(is_plain, 1)
        stands_out[batch.offsets[:-1]] = False
        is_unsure = are_unsure(leader)
        keys = (batch.numbers.astype(np.int64) << 2 | is_unsure << 1 | stands_out) << _TAG_BITS
        words, ranks = np.nonzero(is_unsure[:, None] & (leader.probabilities[:, 1:] >= _RUNNER_UP))
        others = keys[words] | leader.candidates[words, ranks + 1]
        wanted = np.append(keys | leader.candidates[:, 0], others).tolist()
        answers = self._look_up(wanted, batch, leader.tags, neighbors)
        rivals: dict[int, list[tuple[float, Answer]]] = {}
        for word, rank, answer in zip(words.tolist(), ranks, answers[len(keys) :], strict=True):
            own = [(leader.probabilities[word, 0], answers[word])]
            rivals.setdefault(word, own).append((leader.probabilities[word, rank + 1], answer))
        for word, weighted in rivals.items():
            answers[word] = _likeliest(weighted)
        return answers[: len(keys)]

    def _look_up(
        self, keys: list[int], batch: Batch, tags: tuple[str, ...], neighbors: int
    ) -> list[Answer]:
        """Look queries up by the numbers of their forms and tags, and work out the new ones."""
        assert self._guesser is not None
        caches = batch.cache(self)
        cache: dict[int, Answer] = caches.get((tags, neighbors), {})
        if missing := list(set(filterfalse(cache.__contains__, keys))):
            pairs = (divmod(key, 1 << _TAG_BITS) for key in missing)
            queries = [
                LemmaQuery(batch.form(n >> 2), tags[tag], n & 1 > 0, n & 2 > 0) for n, tag in pairs
            ]
            cache.update(zip(missing, self._guesser.lemmatize(queries, neighbors), strict=True))
            # Other threads may be reading a cache, so one is dropped rather than emptied.
            if len(caches) > 2 or len(cache) > 2 * MAX_FORMS // (1 + neighbors):
                caches.clear()
            else:
                caches[tags, neighbors] = cache
        return list(map(cache.__getitem__, keys))

    def _of_sentence(self, key: str) -> _Labelled:
        if key in self._amendments:
            return self._amendments[key]
        if key not in self._sentences:
            return ()
        return tuple(self._entries[n] if n >= 0 else None for n in self._sentences[key])

    def _amended(self) -> Iterable[LemmaEntry]:
        return filter(None, chain.from_iterable(self._amendments.values()))

    def _unamended(self) -> dict[str, list[int]]:
        return {key: words for key, words in self._sentences.items() if key not in self._amendments}

    def _by_sentence(self) -> Iterator[tuple[str, Iterable[LemmaEntry]]]:
        """Give each sentence's normalised key, or "" where that is not known, and its entries."""
        for key, numbers in self._borrowed.items():
            yield key, map(self._entries.__getitem__, numbers)
        for key in self._sentences | self._amendments:
            if any(words := self._of_sentence(key)):
                yield self._normalised.get(key, ""), filter(None, words)

    def _counted(self) -> tuple[list[LemmaEntry], Integers]:
        """Give the entries, and how many words each one stands for now."""
        numbers = np.fromiter(
            chain(*self._unamended().values(), *self._borrowed.values()), np.int64
        )
        counts = np.bincount(numbers[numbers >= 0], minlength=len(self._entries))
        added = Counter(self._amended())
        return [*self._entries, *added], np.append(counts, np.array([*added.values()], np.int64))

    @cached_property
    def _guesser(self) -> Guesser | None:
        entries, counts = self._counted()
        # The lemma of a slip is that of the word that was meant, so it says nothing of the form.
        sound = counts.copy()
        marked = {tag for tag in {entry.tag for entry in entries} if is_typo(tag)}
        for number, entry in enumerate(entries if marked else ()):
            is_habit = is_usual_misspelling(entry.form, counts[number]) and _PIECE not in entry.tag
            sound[number] *= entry.tag not in marked or is_habit
        counts = sound if sound.any() else counts
        if not counts.any():
            return None
        return Guesser(LemmaTable(entries, counts, self._speller), self.lexicon)

    def save(self) -> Contents:
        """Leave out whatever only a replaced or removed sentence had."""
        used = np.flatnonzero(self._counted()[1][: len(self._entries)]).tolist()
        number = {-1: -1} | {old: new for new, old in enumerate(used)}
        sentences, borrowed = (
            {key: list(map(number.__getitem__, words)) for key, words in part.items()}
            for part in (self._unamended(), self._borrowed)
        )
        amendments = {key: words for key, words in self._amendments.items() if any(words)}
        held = sentences.keys() | amendments.keys()
        return {
            "header": _Header(self.follows),
            "entries": list(map(self._entries.__getitem__, used)),
            "sentences": sentences,
            "borrowed": borrowed,
            "normalised": {key: self._normalised[key] for key in held & self._normalised.keys()},
            "amendments": amendments,
        }

    @classmethod
    def load(
        cls, parts: Parts, vocabulary: Vocabulary, lexicon: Lexicon | None, tagging: Tagging
    ) -> Self:
        follows = parts.json("header", _Header).follows
        entries = parts.json("entries", list[LemmaEntry])
        sentences = parts.json("sentences", dict[str, list[int]])
        borrowed = parts.json("borrowed", dict[str, list[_Number]])
        numbers = set(chain(*sentences.values(), *borrowed.values()))
        parts.require(numbers.issubset(range(-1, len(entries))), "its lemmas are out of range")
        normalised, speller = parts.json("normalised", dict[str, str]), vocabulary.speller
        loaded = cls(entries, sentences, borrowed, normalised, follows, speller, lexicon)
        loaded._amendments = parts.json("amendments", dict[str, _Labelled])
        bool(loaded)  # Sorts the table now, so that the first request does not wait for it.
        return loaded


def are_unsure(tagged: Prediction) -> NDArray[np.bool_]:
    """Mark the new forms whose word class is much in doubt. A tag that was given is not."""
    classes = _classes(tagged.tags)[tagged.candidates]
    chance = (tagged.probabilities * (classes == classes[:, :1])).sum(axis=1)
    unsure: NDArray[np.bool_] = ~tagged.known & (chance > 0) & (chance < _SURE)
    return unsure


@lru_cache(maxsize=8)
def _classes(tags: tuple[str, ...]) -> Integers:
    return numbered(map(class_of, tags))[1]


def _kinds(forms: list[str]) -> NDArray[np.bool_]:
    """Give (forms, 2): whether each begins with a capital, and whether the next word needs none."""
    return np.array(
        [(form[:1].isupper(), form[:1].isalpha() and not form[1:].isupper()) for form in forms],
        np.bool_,
    )


def _likeliest(weighted: list[tuple[float, Answer]]) -> Answer:
    """Choose among the answers for several tags, which come with their probabilities."""
    support: defaultdict[str, float] = defaultdict(float)
    for weight, (lemma, confidence, _) in weighted:
        support[lemma] += weight * confidence
    is_name = weighted[0][1][0][:1].isupper()  # No other tag takes a name's capital away.
    answers = (answer for _, answer in weighted if answer[0][:1].isupper() or not is_name)
    lemma, _, voted = max(answers, key=lambda answer: support[answer[0]])
    return lemma, round(float(support[lemma] / sum(weight for weight, _ in weighted)), 4), voted


def _normalised_keys(sentences: Iterable[Sentence]) -> dict[str, str]:
    return {each.key: normalised_key(each.forms) for each in sentences if each.lemmas}


def _labelled_words(
    sentences: Iterable[Sentence], follows: str | None, tagging: Tagging, speller: Speller
) -> dict[str, list[tuple[str, str, str] | None]]:
    """Give each word's (form, tag, lemma), or None, by sentence. Of two copies, the later wins.

    A word that has a lemma but no whole tag gets its tag from `tagging`.
    """
    sentences = [sentence.view(follows or UNNAMED) for sentence in sentences if sentence.forms]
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
        forms, tags = speller.sentence(sentence.forms), sentence.tags
        marks = _slips(sentence) if sentence.lemmas else {}
        for index, lemma in enumerate(sentence.lemmas):
            if lemma and (form := speller.normal(forms[index])):
                tag = whole.get(tags[index]) or guesses[index]
                tag = without_typo(tag) + marks[index] if index in marks else tag
                words[index] = form, tag, lemma
    return found


def _slips(sentence: Sentence) -> dict[int, str]:
    """Give what to add to the tag of each slip, and of each piece of a word typed apart."""
    tags = enumerate(sentence.labels(MORPHOLOGY))
    marks = {index: f"|{TYPO}" for index, tag in tags if tag and is_typo(tag)}
    for index, arc in enumerate(sentence.labels(SYNTAX)):
        if arc and arc.endswith(":goeswith"):
            marks |= dict.fromkeys([index, parse_arc(arc)[0] - 1], f"|{TYPO}|{_PIECE}")
    return marks
