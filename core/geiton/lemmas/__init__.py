"""Lemmas by neighbours, for any engine.

A form that has been labelled gets the lemma that its examples weigh most for. A new one takes the
edit rules of the labelled forms most like it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Annotated, NamedTuple, Self, cast

import numpy as np
from msgspec import Meta, Raw, Struct, structs
from numpy.typing import NDArray

from geiton.document import MORPHOLOGY, SYNTAX, UNNAMED, Sentence, normalised_key, sentence_key
from geiton.errors import InvalidInputError
from geiton.kernels.lemma_queries import QUERY, choose_likeliest, list_queries
from geiton.kernels.lemmas import FROM_BASE, FROM_CORPUS, Integers, Records
from geiton.labels import TYPO, canonical, is_typo, is_whole, without_typo
from geiton.lemmas.cache import AnswerCache
from geiton.lemmas.entries import LemmaEntry, class_of
from geiton.lemmas.guessing import Answers, Guesser, LemmaQueries, traits_of
from geiton.lemmas.table import LemmaTable, numbered
from geiton.memory import Keys
from geiton.modelfile import Contents, Parts, nest
from geiton.results import LemmaNeighbor, Prediction
from geiton.text.lazy import lazy_pattern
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
_NOT_IN_A_LEMMA = lazy_pattern("[\t\n\r\ud800-\udfff]")

_PIECE = "Piece=Yes"
"""Ends the stored tag of a word that `goeswith` joins to another."""
_CACHED_ANSWERS = 2 * MAX_FORMS


class _Header(Struct, frozen=True, forbid_unknown_fields=True):
    follows: str | None


class _Fitted(NamedTuple):
    """What a lemmatizer was fitted on. Tagging needs it only for one of these sentences."""

    entries: list[LemmaEntry]
    sentences: dict[str, list[int]]
    """Each fitted sentence's entries by number, or -1, under its key."""
    borrowed: dict[str, list[int]]
    """Those of the bases' sentences, under their normalised keys."""
    normalised: dict[str, str]
    """That key for each of the user's sentences, fitted or amended."""

    @classmethod
    def load(cls, parts: Parts) -> Self:
        entries = parts.json("entries", list[LemmaEntry])
        sentences = parts.json("sentences", dict[str, list[int]])
        borrowed = parts.json("borrowed", dict[str, list[_Number]])
        numbers = set(chain(*sentences.values(), *borrowed.values()))
        parts.require(numbers.issubset(range(-1, len(entries))), "its lemmas are out of range")
        return cls(entries, sentences, borrowed, parts.json("normalised", dict[str, str]))


class Lemmatizer:
    """The lemmas that a tagger has learned. It never changes, and threads may share it.

    A lemma suits the word's tag in the layer that it `follows`, where the model has one.
    """

    def __init__(
        self,
        fitted: _Fitted | Parts,
        keys: Iterable[str],
        amendments: dict[str, _Labelled],
        follows: str | None,
        speller: Speller,
        lexicon: Lexicon | None,
    ) -> None:
        """`keys` are those of the fitted sentences."""
        self._source, self._keys, self._amendments = fitted, frozenset(keys), amendments
        self.follows, self._speller, self.lexicon = follows, speller, lexicon

    @cached_property
    def _fitted(self) -> _Fitted:
        return _Fitted.load(self._source) if isinstance(self._source, Parts) else self._source

    def decode(self) -> None:
        """Read and check the parts of its file that wait for first use."""
        _ = self._fitted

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
        learned = _Fitted([*inherited, *own], fitted, borrowed, _normalised_keys(sentences))
        return cls(learned, fitted, {}, follows, speller, lexicon)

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
        fitted = self._fitted
        own = {key: () for key, normalised in fitted.normalised.items() if normalised in keys}
        if not own and keys.isdisjoint(fitted.borrowed):
            return self
        borrowed = {key: words for key, words in fitted.borrowed.items() if key not in keys}
        return self._with(fitted._replace(borrowed=borrowed), self._amendments | own)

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
        normalised = self._fitted.normalised | _normalised_keys(sentences)
        return self._with(self._fitted._replace(normalised=normalised), self._amendments | changed)

    def renamed(self, layer: str, names: Mapping[str, str]) -> Self:
        if layer != self.follows:
            return self

        def rename(entry: LemmaEntry) -> LemmaEntry:
            return structs.replace(entry, tag=names[entry.tag]) if entry.tag in names else entry

        amendments = {
            key: tuple(entry and rename(entry) for entry in words)
            for key, words in self._amendments.items()
        }
        entries = list(map(rename, self._fitted.entries))
        return self._with(self._fitted._replace(entries=entries), amendments)

    def _with(self, fitted: _Fitted, amendments: dict[str, _Labelled]) -> Self:
        return type(self)(fitted, self._keys, amendments, self.follows, self._speller, self.lexicon)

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
            entries = self._of_sentence(sentence_key(forms))
            for word, own in enumerate(entries[: len(forms)], first):
                if own:
                    tag = own.tag.removesuffix(f"|{_PIECE}")
                    answers.put(
                        word, (own.lemma, 1, (LemmaNeighbor(own.form, own.lemma, tag, 1.0),))
                    )
        lemmas, shares = tuple(answers.lemmas.tolist()), answers.confidences.astype(np.float32)
        return Prediction(
            *(lemmas, batch.offsets, np.arange(len(lemmas), dtype=np.int32)[:, None]),
            *(shares[:, None], 1 - shares, leader.known),
            foreign=leader.foreign,
            neighbors=answers.voted.tolist() if neighbors else None,
        )

    def _answer(self, batch: Batch, leader: Prediction, neighbors: int) -> Answers:
        """Give each word the lemma of its tag, or of its likeliest tags if its form is new."""
        traits = batch.column(traits_of, traits_of)
        queries, keys, rivals = queries_of(batch, traits, leader)

        def compute(places: Integers) -> Answers:
            assert self._guesser is not None
            own = queries[places]
            words = own["word"]
            asked = LemmaQueries(
                lambda place: batch.form(batch.numbers[words[place]]),
                *(batch.spelled(words), traits[words], leader.tags, own["tag"]),
                *(own["stands_out"], own["is_unsure"]),
            )
            return self._guesser.lemmatize(asked, neighbors)

        answers = self._cache(batch, leader.tags, neighbors).get(keys, compute)
        if len(queries) == len(traits):
            return answers
        lemmas, chosen = answers.lemmas[rivals].tolist(), np.arange(len(traits))
        hashes = np.fromiter(map(hash, lemmas), np.int64, len(lemmas))
        has_capital = np.array([lemma[:1].isupper() for lemma in lemmas])
        choose_likeliest(queries, rivals, hashes, has_capital, answers.confidences, chosen)
        return answers.take(chosen)

    def _cache(self, batch: Batch, tags: tuple[str, ...], neighbors: int) -> AnswerCache:
        caches = batch.cache(self)
        if (cache := caches.get((tags, neighbors))) is None:
            if len(caches) > 2:
                caches.clear()
            cache = caches[tags, neighbors] = AnswerCache(_CACHED_ANSWERS, neighbors)
        return cast(AnswerCache, cache)

    def _of_sentence(self, key: str) -> _Labelled:
        if key in self._amendments:
            return self._amendments[key]
        if key not in self._keys:
            return ()
        entries, numbers = self._fitted.entries, self._fitted.sentences[key]
        return tuple(entries[n] if n >= 0 else None for n in numbers)

    def _amended(self) -> Iterable[LemmaEntry]:
        """Give them in the order that a file has, so that saving changes no table."""
        sentences = map(self._amendments.__getitem__, sorted(self._amendments))
        return filter(None, chain.from_iterable(sentences))

    def _unamended(self) -> dict[str, list[int]]:
        sentences = self._fitted.sentences
        return {key: words for key, words in sentences.items() if key not in self._amendments}

    def _by_sentence(self) -> Iterator[tuple[str, Iterable[LemmaEntry]]]:
        """Give each sentence's normalised key, or "" where that is not known, and its entries."""
        fitted = self._fitted
        for key, numbers in fitted.borrowed.items():
            yield key, map(fitted.entries.__getitem__, numbers)
        for key in fitted.sentences | self._amendments:
            if any(words := self._of_sentence(key)):
                yield fitted.normalised.get(key, ""), filter(None, words)

    def _counted(self) -> tuple[list[LemmaEntry], Integers]:
        """Give the entries, and how many words each one stands for now."""
        entries, borrowed = self._fitted.entries, self._fitted.borrowed
        numbers = np.fromiter(chain(*self._unamended().values(), *borrowed.values()), np.int64)
        counts = np.bincount(numbers[numbers >= 0], minlength=len(entries))
        added = Counter(self._amended())
        return [*entries, *added], np.append(counts, np.array([*added.values()], np.int64))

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
        return Guesser(LemmaTable.of(entries, counts, self.lexicon), self._speller, self.lexicon)

    def save(self) -> Contents:
        """Leave out whatever only a replaced or removed sentence had."""
        entries, _, borrowed, normalised = self._fitted
        used = np.flatnonzero(self._counted()[1][: len(entries)]).tolist()
        number = {-1: -1} | {old: new for new, old in enumerate(used)}
        sentences, borrowed = (
            {key: list(map(number.__getitem__, words)) for key, words in part.items()}
            for part in (self._unamended(), borrowed)
        )
        amendments = {key: words for key, words in self._amendments.items() if any(words)}
        held = sentences.keys() | amendments.keys()
        return {
            "header": _Header(self.follows),
            "entries": list(map(entries.__getitem__, used)),
            "sentences": sentences,
            "borrowed": borrowed,
            "normalised": {key: normalised[key] for key in held & normalised.keys()},
            "amendments": amendments,
            **nest("table", self._guesser.table.save() if self._guesser else {}),
        }

    @classmethod
    def load(
        cls, parts: Parts, vocabulary: Vocabulary, lexicon: Lexicon | None, tagging: Tagging
    ) -> Self:
        follows, speller = parts.json("header", _Header).follows, vocabulary.speller
        for part in _Fitted._fields:
            parts.require(part in parts, f"{part} is missing")
        keys = parts.json("sentences", dict[str, Raw])
        amendments = parts.json("amendments", dict[str, _Labelled])
        loaded = cls(parts, keys, amendments, follows, speller, lexicon)
        if "table/names" in parts:  # Else it is derived, as for a file of an earlier format.
            table = LemmaTable.load(parts.under("table"), lexicon)
            loaded._guesser = Guesser(table, speller, lexicon)
        return loaded


def queries_of(
    batch: Batch, traits: NDArray[np.int8], tagged: Prediction
) -> tuple[Records, Integers, Integers]:
    """Give what `list_queries` lists: the queries, their keys, and the rivals."""
    assert len(tagged.candidates) == len(batch.numbers)
    size = tagged.candidates.size
    queries, keys, rivals = (
        np.empty(size, QUERY),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    words = batch.numbers, traits, batch.offsets, tagged.known
    tags = tagged.candidates, tagged.probabilities, _classes(tagged.tags)
    count, listed = list_queries(*words, *tags, queries, keys, rivals)
    return queries[:count], keys[:count], rivals[:listed]


@lru_cache(maxsize=8)
def _classes(tags: tuple[str, ...]) -> Integers:
    return numbered(map(class_of, tags))[1]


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
