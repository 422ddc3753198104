"""Lemmas by neighbours, for any engine.

A form that has been labelled gets the lemma that its examples weigh most for. A new one takes the
edit rules of the labelled forms most like it.
"""

import copy
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, chain, filterfalse, pairwise, repeat
from os.path import commonprefix
from typing import Annotated, Self, TypeVar

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from geiton.document import UNNAMED, Sentence, normalised_key, sentence_key
from geiton.errors import InvalidInputError
from geiton.kernels import lemmas as search
from geiton.kernels.lemmas import (
    ACUTE_VOWELS,
    CANDIDATE,
    CANDIDATE_FEATURES,
    DIGRAPH_ENDS,
    DIGRAPH_STARTS,
    ENDING,
    ENDING_CELLS,
    FROM_BASE,
    FROM_CORPUS,
    LEMMA,
    LETTER_TABLE,
    LONGEST_CHANGE,
    MAX_CANDIDATES,
    MAX_LEMMA_VOTERS,
    ROW,
    RULE,
    VOTER,
    VOWELS,
    WORD,
    Integers,
    Records,
    as_letters,
    count_endings,
    guess_lemmas,
    hashes_and_endings,
    look_up,
    records,
)
from geiton.labels import canonical, is_whole, parse
from geiton.memory import Keys
from geiton.modelfile import Contents, Parts
from geiton.results import LemmaNeighbor, Prediction
from geiton.text.lexicon import Lexicon
from geiton.text.spelling import Speller
from geiton.vocabulary import MAX_FORMS, Batch, Vocabulary
from geiton.voting import Tagging

_SHORTEST_PREFIX = 3
"""A form and a lemma that begin alike for less than this may share a stem further in."""
_LONGEST_ALIGNED = 100

LOWER, CAPITALISED, CAPITALS, MIXED, SHAPES = range(5)
"""The shapes of a form: γάτα, Γάτα, ΓΑΤΑ and ΕΑΜικός."""
AS_FORM, FIRST_CAPITAL, NO_CAPITAL, STYLES = range(4)
"""The styles of a lemma's letter case."""


class EditRule(Struct, frozen=True, array_like=True, gc=False):
    """How a form's spelling turns into its lemma's (Chrupała, 2006).

    It changes the beginning, changes the ending, and places the accent. Rules work on lower-case
    words, and letter case is put back afterwards, by one of three styles.
    """

    cut_start: str
    new_start: str
    cut_end: str
    new_end: str
    accent: Annotated[int, Meta(ge=0, lt=2**15)] = 0
    """The vowel that gets the acute accent, counted from the end. 0 leaves accents as they are."""


def edit_rule(form: str, lemma: str) -> EditRule:
    """Find the rule that keeps the longest stem: ανθρώπου, άνθρωπος gives -υ, +ς, third vowel."""
    plain_form, plain_lemma = without_acute([form, lemma])
    start, new_start, size = 0, 0, _shared(plain_form, plain_lemma)
    if size < min(_SHORTEST_PREFIX, len(lemma)) and len(form) + len(lemma) < _LONGEST_ALIGNED:
        inner = SequenceMatcher(None, plain_form, plain_lemma, autojunk=False).find_longest_match()
        if inner.size > max(size, 1):
            start, new_start, size = inner
    end, new_end = start + size, new_start + size
    changes = form[:start], lemma[:new_start], form[end:], lemma[new_end:]
    if form[start:end] == lemma[new_start:new_end]:
        return EditRule(*changes)
    vowels = [
        letter
        for after, letter in pairwise(reversed(f"{lemma} "))
        if letter in VOWELS + ACUTE_VOWELS
        and not (letter in DIGRAPH_STARTS and after in DIGRAPH_ENDS)
    ]
    accents = [place for place, vowel in enumerate(vowels, 1) if vowel in ACUTE_VOWELS]
    if len(accents) == 1:
        return EditRule(*changes, accents[0])
    size = _shared(form, lemma)
    return EditRule("", "", form[size:], lemma[size:])


def _shared(first: str, second: str) -> int:
    return len(commonprefix([first, second]))  # noqa: RUF071 (letters, not paths)


def without_acute(words: Sequence[str]) -> list[str]:
    text = "".join(words)
    for acute, plain in zip(ACUTE_VOWELS, VOWELS, strict=True):
        text = text.replace(acute, plain)  # Several times as fast as `translate` on Greek.
    return [text[start:end] for start, end in pairwise(accumulate(map(len, words), initial=0))]


def shape_of(form: str) -> int:
    if not form[:1].isupper():
        return LOWER
    if form.isalpha() and form.istitle():
        return CAPITALISED
    return CAPITALS if form.isupper() else MIXED


def in_style(style: int, lemma: str, form: str) -> str:
    """Give a lower-case lemma its form's capitals, only a first capital, or none."""
    if style == NO_CAPITAL:
        return lemma
    # The form's own letters keep what a language's casing did to them, as in Turkish İ.
    pairs = zip(lemma, form if style == AS_FORM else form[:1], strict=False)
    start = "".join(_cased_like(letter, model) for letter, model in pairs)
    rest = lemma[len(start) :]
    return start + (rest.upper() if style == AS_FORM and shape_of(form) == CAPITALS else rest)


def _cased_like(letter: str, model: str) -> str:
    if not model.isupper():
        return letter
    return model if model.lower()[0] == letter else letter.upper()


_Text = Annotated[str, Meta(min_length=1)]
_Number = Annotated[int, Meta(ge=0, lt=2**31)]


class LemmaEntry(Struct, frozen=True, array_like=True, gc=False):
    """A form, its tag and its lemma. Model files hold these fields, in this order."""

    form: _Text
    tag: _Text
    lemma: _Text
    priority: _Number
    # The rest follows from the above. It is stored so that a model loads quickly.
    lower_form: _Text
    lower_lemma: _Text
    rule: EditRule
    shape: Annotated[int, Meta(ge=0, lt=SHAPES)]
    styles: Annotated[int, Meta(ge=0, lt=2**STYLES)]
    """A bit for each style of letter case that gives this lemma."""

    @classmethod
    def of(cls, form: str, tag: str, lemma: str, priority: int, speller: Speller) -> Self:
        lower_form, lower_lemma = speller.lower(form), speller.lower(lemma)
        rule = edit_rule(lower_form, lower_lemma)
        styles = sum((in_style(s, lower_lemma, form) == lemma) << s for s in range(STYLES))
        return cls(
            form, tag, lemma, priority, lower_form, lower_lemma, rule, shape_of(form), styles
        )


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
        voters = np.zeros((len(words), MAX_LEMMA_VOTERS if neighbors else 0), VOTER)
        places = np.empty(len(words), np.int64)
        shared = words, letters, plain, self._rows, self._letters, self._plain, places, best, voters
        look_up(*shared)
        is_new, spelled = best["lemma"][:, 0] < 0, ""
        if is_new.any():
            room = len(letters) + LONGEST_CHANGE * len(words)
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
                features = np.empty((MAX_CANDIDATES + 1, CANDIDATE_FEATURES))
            space = np.empty(len(features), CANDIDATE), np.empty(MAX_LEMMA_VOTERS, VOTER), features
            guess_lemmas(*shared, *tables, written, *space)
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


_Labelled = tuple[LemmaEntry | None, ...]
"""A sentence's entries, with None for each word that has no lemma."""
MAX_NEIGHBORS = 32
_NOT_IN_A_LEMMA = re.compile("[\t\n\r\ud800-\udfff]")

_TAG_BITS = 20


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
        return self._table is not None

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
        vars(new).pop("_table", None)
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
                    voters = (LemmaNeighbor(own.form, own.lemma, own.tag, 1.0),)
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
        """Look each pair of a form and a tag up by their numbers, and work out the new pairs."""
        assert self._table is not None
        caches = batch.cache(self)
        cache: dict[int, Answer] = caches.get((leader.tags, neighbors), {})
        keys = (batch.numbers.astype(np.int64) << _TAG_BITS | leader.candidates[:, 0]).tolist()
        if missing := list(set(filterfalse(cache.__contains__, keys))):
            pairs = (divmod(key, 1 << _TAG_BITS) for key in missing)
            queries = [(batch.form(form), leader.tags[tag]) for form, tag in pairs]
            cache.update(zip(missing, self._table.lemmatize(queries, neighbors), strict=True))
            # Other threads may be reading a cache, so one is dropped rather than emptied.
            if len(caches) > 2 or len(cache) > 2 * MAX_FORMS // (1 + neighbors):
                caches.clear()
            else:
                caches[leader.tags, neighbors] = cache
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
    def _table(self) -> LemmaTable | None:
        entries, counts = self._counted()
        return LemmaTable(entries, counts, self._speller, self.lexicon) if counts.any() else None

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
        for index, lemma in enumerate(sentence.lemmas):
            if lemma and (form := speller.normal(forms[index])):
                words[index] = form, whole.get(tags[index]) or guesses[index], lemma
    return found
