"""Lays a layer's patterns over its vote, and learns from people's labels how far to trust each."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache, cached_property
from itertools import chain
from typing import Annotated, NamedTuple, Self

import numpy as np
from more_itertools import chunked
from msgspec import Meta, Struct

from geiton import entities
from geiton.document import ENTITIES, MORPHOLOGY, UPOS, XPOS, Labels, Sentence
from geiton.entities import OUTSIDE
from geiton.errors import InvalidInputError, quoted
from geiton.labels import NOTHING, UPOS_TAGS, agree, compose, is_whole, parse
from geiton.memory import Keys, Memory, StoredSentence, examples_of, is_among, records_of
from geiton.modelfile import Contents, Parts
from geiton.patterns import Match, Pattern, Patterns
from geiton.results import DECIDED_BY, Prediction
from geiton.settings import Layer, Settings
from geiton.text.languages import every_language
from geiton.text.lexicon import Lexicon, fold
from geiton.text.tokenizer.cleaning import locate
from geiton.vocabulary import Batch, Vocabulary, Words
from geiton.voting import Tagging, Voter, put_first, stand_in_vectors, uncertainty

PRIOR_PRECISION, PRIOR_STRENGTH = 0.9, 2
"""A pattern starts as if it had been so precise on so many matches."""
LEAST_VOTE = 0.05
VOTE_WEIGHT = 0.5
"""The vote's log odds against a match count for so much beside the pattern's. With its probability
kept above LEAST_VOTE, it cannot overrule a pattern that no label has contradicted."""
LONGER_NAME_CONFIDENCE = 0.5
"""An entity that holds a match and more is kept if the vote is so sure of all its words."""
FEWEST_ENTITIES = 30
"""With fewer learned, the vote is too often wrong about unknown words to add to the patterns."""
UNMATCHED_CONFIDENCE = 0.9
"""That a word is outside any entity, when all that is known is that no pattern matches it."""
DISTANT_WORDS, MOST_LABELS_FOR_DISTANT = 15_000, 10_000
_MOST_SEARCHED_SENTENCES = 5_000
_LABEL, _SEQUENCE, _PATTERN = map(DECIDED_BY.index, ("label", "sequence", "pattern"))

Lemmatize = Callable[[Words], Sequence[Sequence[str | None]] | None]
_Count = Annotated[int, Meta(ge=0, lt=2**31)]


class PatternScore(NamedTuple):
    """How often people's labels have agreed with a pattern's matches, and how often not."""

    pattern: Pattern
    right: int
    wrong: int
    trusted: bool
    """Whether it is likelier right than wrong. If not, it changes no tag."""


class _Spelling(IntEnum):
    """A name of one word is often another word in lower case, so that earns its trust apart."""

    USUAL = 0
    LOWERED = 1
    """As `νίκη` for `Νίκη`, in a sentence that does use capitals."""
    COMMON = 2
    """As `που` for `ΠΟΥ`: one of a language's commonest words."""


class _Use(NamedTuple):
    pattern: int
    spelling: _Spelling


class TrackRecord:
    """The matches in labelled sentences that were right, and those that were wrong."""

    def __init__(self, counts: Mapping[tuple[_Use, bool], int]) -> None:
        self.counts = Counter(counts)
        lowered = {use for use, _ in counts if use.spelling == _Spelling.LOWERED}
        # Each pattern has one say in this, however common it is.
        shares = [right / (right + wrong) for right, wrong in map(self.of, lowered)]
        lowered_prior = _smoothed(sum(shares), len(shares), PRIOR_PRECISION)
        self._priors = PRIOR_PRECISION, lowered_prior, 1 - PRIOR_PRECISION

    def of(self, use: _Use) -> tuple[int, int]:
        return self.counts[use, True], self.counts[use, False]

    def precision(self, use: _Use) -> float:
        right, wrong = self.of(use)
        return _smoothed(right, right + wrong, self._priors[use.spelling])


def _smoothed(right: float, total: float, prior: float) -> float:
    return (right + PRIOR_STRENGTH * prior) / (total + PRIOR_STRENGTH)


def _odds(probability: float) -> float:
    return probability / (1 - probability)


class Ruler:
    """One layer's patterns. A tagger's amended copies share it, and so do threads."""

    def __init__(self, layer: Layer, patterns: Patterns) -> None:
        if not layer.is_tagged:
            raise InvalidInputError(
                f"Patterns give tags or spans, and the layer {layer.name} holds neither."
            )
        self.layer, self.patterns = layer, patterns
        self._labels = {label: _as_label(label, layer) for label in patterns.labels}
        self._matches: dict[tuple[tuple[str, ...], str], list[Match]] = {}
        self._last: tuple[weakref.ref[Memory], TrackRecord] | None = None
        self._extended: tuple[tuple[str, ...], dict[str, int], tuple[str, ...]] | None = None

    @cached_property
    def tags(self) -> tuple[str, ...]:
        """The whole tags that its patterns can give."""
        given = chain.from_iterable(self._tags_of(label, 2) for label in self._labels)
        outside = [OUTSIDE] if self.layer.kind == "span" else []
        return tuple(sorted({*map(_plainest, given), *outside}))

    def tags_with(self, others: tuple[str, ...]) -> tuple[str, ...]:
        """Give a voter's tags, followed by those that only patterns give."""
        return self._numbered(others)[1]

    def _numbered(self, others: tuple[str, ...]) -> tuple[dict[str, int], tuple[str, ...]]:
        last = self._extended  # Batches are joined soonest if they share one tuple of tags.
        if last is None or last[0] is not others:
            tags = (*others, *sorted(set(self.tags).difference(others)))
            last = self._extended = others, {tag: n for n, tag in enumerate(tags)}, tags
        return last[1:]

    def _tags_of(self, label: str, words: int) -> list[str]:
        own = self._labels[label]
        if self.layer.kind != "span" or own == OUTSIDE:
            return [own] * words
        return [f"B-{own}", *[f"I-{own}"] * (words - 1)]

    def _find(self, sentences: Sequence[Sentence], lemmatize: Lemmatize) -> list[Match]:
        wanted = self.patterns.follows_lemmas
        return self.patterns.find(
            sentences, lemmatize([s.forms for s in sentences]) if wanted else None
        )

    def _read(self, match: Match, forms: Sequence[str]) -> tuple[_Use, list[str]]:
        pattern, words = self.patterns[match.pattern], match.end - match.start
        form, spelling = forms[match.start], _Spelling.USUAL
        is_name = pattern.kind in ("phrase", "lemmas") and not pattern.text.islower()
        if words == 1 and is_name and form != pattern.text and not form.isupper():
            if fold([form])[0] in _common_words():
                spelling = _Spelling.COMMON
            elif form.islower() and not "".join(forms).islower():
                spelling = _Spelling.LOWERED
        return _Use(match.pattern, spelling), self._tags_of(pattern.label, words)

    def renamed(self, layer: str, names: Mapping[str, str]) -> "Ruler":
        patterns = renamed_patterns(
            self.patterns, self.layer, names if layer == self.layer.name else {}
        )
        return self if patterns is self.patterns else Ruler(self.layer, patterns)

    def tally(self, memory: Memory, lemmatize: Lemmatize) -> TrackRecord:
        """Judge the matches in the user's labelled sentences. A base has other conventions."""
        last = self._last
        if last and last[0]() is memory:
            return last[1]
        records = {(r.forms, r.text): r for r in memory.records() if r.source is None}
        earlier = self._matches
        found = {key: earlier.get(key, []) for key in records}
        new = [key for key in records if key not in earlier]
        for match in self._find([_located(*key) for key in new], lemmatize):
            found[new[match.sentence]].append(match)
        counts: Counter[tuple[_Use, bool]] = Counter()
        for key, matches in found.items():
            for match in matches:
                use, tags = self._read(match, key[0])
                if (is_right := self._judge(match, tags, records[key].tags)) is not None:
                    counts[use, is_right] += 1
        tally = TrackRecord(counts)
        self._matches, self._last = found, (weakref.ref(memory), tally)
        return tally

    def _judge(self, match: Match, tags: list[str], labels: Labels) -> bool | None:
        """Give None if the labels do not say, or have the match inside a longer entity."""
        held = labels[match.start : match.end]
        if self.layer.kind == "span" and tags[0] != OUTSIDE:
            for start, end, _ in entities.spans(labels):
                if start <= match.start and match.end <= end and end - start > len(tags):
                    return None
        if not all(agree(tag, label) for tag, label in zip(tags, held, strict=True) if label):
            return False
        return all(held) or None

    def scores(self, tally: TrackRecord) -> list[PatternScore]:
        scores = [PatternScore(pattern, 0, 0, True) for pattern in self.patterns]
        for number in {use.pattern for use, _ in tally.counts}:
            uses = [_Use(number, spelling) for spelling in _Spelling]
            right, wrong = map(sum, zip(*map(tally.of, uses), strict=True))
            is_trusted = tally.precision(_Use(number, _Spelling.USUAL)) >= 0.5
            scores[number] = PatternScore(self.patterns[number], right, wrong, is_trusted)
        return scores

    def apply(
        self,
        voted: Prediction,
        sentences: Sequence[Sentence],
        lemmatize: Lemmatize,
        tally: TrackRecord,
        *,
        is_young: bool,
    ) -> Prediction:
        """Give the prediction of one batch with the trusted matches in it."""
        numbers, tags = self._numbered(voted.tags)
        decided_by = voted.decided_by
        assert decided_by is not None
        ruled = replace(
            voted,
            tags=tags,
            candidates=voted.candidates.copy(),
            probabilities=voted.probabilities.copy(),
            decided_by=(decided_by := decided_by.copy()),
        )
        if is_young:
            for word in _unfounded(voted):
                share = max(_likeliest(voted, word, OUTSIDE)[1], 0.5)
                put_first(
                    numbers[OUTSIDE], share, ruled.candidates[word], ruled.probabilities[word]
                )
                decided_by[word] = _PATTERN
        for match in self._find(sentences, lemmatize):
            use, wanted = self._read(match, sentences[match.sentence].forms)
            first, last = voted.offsets[match.sentence : match.sentence + 2].tolist()
            words = range(first + match.start, first + match.end)
            odds = _odds(tally.precision(use))
            if odds >= 1 and not is_young:
                odds *= _odds(_vote_for(ruled, words, wanted)) ** VOTE_WEIGHT
            if odds < 1:
                continue
            changes = self._changes(ruled, words, wanted, range(first, last), odds / (1 + odds))
            for word, tag, share, rule in changes:
                put_first(numbers[tag], share, ruled.candidates[word], ruled.probabilities[word])
                decided_by[word] = rule
        return replace(ruled, uncertainty=uncertainty(ruled.probabilities))

    def _changes(
        self, found: Prediction, words: range, wanted: list[str], sentence: range, chance: float
    ) -> Iterator[tuple[int, str, float, int]]:
        """Give each word that one match changes, with its tag, its confidence and the rule."""
        decided_by = found.decided_by
        assert decided_by is not None
        options = [_likeliest(found, word, tag) for word, tag in zip(words, wanted, strict=True)]

        def tag_of(word: int) -> str:
            return found.tags[int(found.candidates[word, 0])]

        start, end = words.start, words.stop
        if self.layer.kind == "span":  # Take in the rest of any entity that the match cuts.
            while start > sentence.start and tag_of(start).startswith("I-"):
                start -= 1
            while end < sentence.stop and tag_of(end).startswith("I-"):
                end += 1
        rest = [word for word in range(start, end) if word not in words]
        new = dict(zip(words, options, strict=True))
        if any(decided_by[word] == _LABEL for word in rest) or any(
            decided_by[word] == _LABEL and tag != tag_of(word) for word, (tag, _) in new.items()
        ):
            return
        is_inside = rest and all(tag_of(word).startswith("I-") for word in range(start + 1, end))
        if is_inside and found.probabilities[start:end, 0].min() >= LONGER_NAME_CONFIDENCE:
            return
        for word, (tag, share) in new.items():
            if decided_by[word] != _LABEL:
                # What a partial label leaves open stays as doubtful as the vote found it.
                part = _likeliest(found, word, tag)[1] / share if share else 1
                yield word, tag, max(chance, share) * part, _PATTERN
        for word in rest:
            yield word, OUTSIDE, max(_likeliest(found, word, OUTSIDE)[1], 0.5), _SEQUENCE

    def save(self, tally: TrackRecord) -> Contents:
        """The tally is stored, so that a loaded model need not search its memory to tag."""
        rows = sorted((*use, is_right, count) for (use, is_right), count in tally.counts.items())
        return {"list": self.patterns.to_bytes(), "tally": rows}

    @classmethod
    def load(cls, parts: Parts, layer: Layer, memory: Memory) -> Self:
        with parts.checking():
            ruler = cls(layer, Patterns.from_bytes(parts.bytes("list")))
        rows = parts.json("tally", list[tuple[_Count, _Spelling, bool, _Count]])
        is_sound = all(number < len(ruler.patterns) and count for number, *_, count in rows)
        parts.require(is_sound, "the counts of its patterns are wrong")
        counts = {(_Use(number, how), right): count for number, how, right, count in rows}
        ruler._last = weakref.ref(memory), TrackRecord(counts)
        return ruler


@cache
def _common_words() -> frozenset[str]:
    lists = ((own.linking_words, own.monosyllables, own.common_words) for own in every_language())
    return frozenset(fold(" ".join(chain.from_iterable(lists)).split()))


def _as_label(label: str, layer: Layer) -> str:
    """Give an entity's type, or the tag of each word. A part of speech leaves the features open."""
    if layer.kind == "span":
        return label[2:] if label[:2] in ("B-", "I-") and label[2:] else label
    head, features, _ = parse(label)
    if layer.name == MORPHOLOGY and not features:
        return compose(head, {}, open=True)
    if head is None:
        raise InvalidInputError(f"The label {quoted(label)} has only features. Give a whole tag.")
    return label


def _plainest(label: str) -> str:
    head, features, _ = parse(label)
    return label if is_whole(label) else compose(head, dict(features))


def _likeliest(found: Prediction, word: int, label: str) -> tuple[str, float]:
    """Give a word's likeliest tag among those that fit a label, and the vote for them all."""
    pairs = zip(found.candidates[word].tolist(), found.probabilities[word].tolist(), strict=True)
    tags = [(found.tags[number], share) for number, share in pairs if number >= 0]
    fitting = [
        (tag, share)
        for tag, share in tags
        if tag == label or (tag != NOTHING and not is_whole(label) and agree(label, tag))
    ]
    return (fitting[0][0], sum(s for _, s in fitting)) if fitting else (_plainest(label), 0.0)


def _vote_for(found: Prediction, words: range, labels: Sequence[str]) -> float:
    """Give the vote for the weakest of some words' labels. Half of what no tag has counts too."""
    votes = (
        _likeliest(found, word, label)[1] + (1 - float(found.probabilities[word].sum())) / 2
        for word, label in zip(words, labels, strict=True)
    )
    return min(max(min(votes), LEAST_VOTE), 1 - LEAST_VOTE)


def _unfounded(found: Prediction) -> Iterator[int]:
    """Give the words of the predicted entities that hold an unknown word, and no label."""
    assert found.decided_by is not None
    for first, tags in zip(found.offsets.tolist(), found.chosen(), strict=False):
        for start, end, _ in entities.spans(tags):
            here = slice(first + start, first + end)
            if not found.known[here].all() and _LABEL not in found.decided_by[here]:
                yield from range(here.start, here.stop)


def _located(forms: tuple[str, ...], text: str) -> Sentence:
    spans = locate(forms, text)
    return Sentence(forms, (), text, tuple(spans)) if spans else Sentence.of(forms)


def is_untried(predictor: object) -> bool:
    """Tell a layer with no fit, or with few entities in its labels, bases and suggestions."""
    if not isinstance(predictor, Voter) or predictor.layer.kind != "span":
        return isinstance(predictor, Unfitted)
    memory, rules = predictor.memory, predictor.calibration.spans
    labelled = int(memory.counts[[label[:2] == "B-" for label in memory.labels]].sum())
    return labelled + (rules.suggested if rules else 0) < FEWEST_ENTITIES


def distant_labels(
    layer: Layer, sentences: Sequence[Sentence], tag: Callable[[list[Sentence]], list[list[str]]]
) -> list[Sentence]:
    """Label raw text by its matches, for an encoder with few labels (Mintz et al., 2009).

    A list is never complete, so an unmatched word is outside only if it is in lower case. That
    helps where capitals mark the names, and would mislead elsewhere; the labels show which holds.
    """
    words = Counter(
        (form != form.lower(), label != OUTSIDE)
        for sentence in sentences
        for form, label in zip(sentence.forms, sentence.layers.get(layer.name, ()), strict=False)
        if label
    )
    is_marked = words[True, True] > max(2 * words[False, True], words[True, False] / 2)
    if layer.kind != "span" or not is_marked or words.total() > MOST_LABELS_FOR_DISTANT:
        return []
    pool = [sentence for sentence in sentences if layer.name not in sentence.layers]
    found, room = [], DISTANT_WORDS
    for batch in chunked(pool[:: len(pool) // _MOST_SEARCHED_SENTENCES + 1], 200):
        for sentence, tags in zip(batch, tag(batch), strict=True):
            if room > 0 and set(tags) != {OUTSIDE}:
                pairs = zip(sentence.forms, tags, strict=True)
                labels = (None if own == OUTSIDE and f != f.lower() else own for f, own in pairs)
                found.append(sentence.with_labels(layer.name, labels))
                room -= len(tags)
        if room <= 0:
            break
    return found


def layer_of_patterns(patterns: Patterns, settings: Settings, tags: Iterable[str] = ()) -> str:
    """Name the layer of patterns that were given without one. `tags` are the main layer's.

    It is the main layer, unless that is a part of speech which the labels are not: then they are
    types of entity.
    """
    if settings.task not in (MORPHOLOGY, UPOS, XPOS):
        return settings.task
    heads = {parse(tag).head for tag in tags}.union(UPOS_TAGS if settings.task != XPOS else ())
    is_main = not heads or all(parse(label).head in heads for label in patterns.labels)
    return settings.task if is_main else ENTITIES


def checked_layer(settings: Settings, name: str) -> Layer:
    """Give the layer that patterns are meant for, or refuse them."""
    if (layer := settings.layer(name)) not in settings.learned_layers:
        raise InvalidInputError(
            f"The patterns are for the layer {name}, which the model's layers leave out. Add it to "
            "them, or choose another layer."
        )
    return layer


def renamed_patterns(patterns: Patterns, layer: Layer, names: Mapping[str, str]) -> Patterns:
    """Give patterns under the new names of a layer's tags. A type follows its `B-` tag."""
    new = {label: names[label] for label in patterns.labels if label in names}
    for label in patterns.labels if layer.kind == "span" else ():
        if name := names.get(f"B-{_as_label(label, layer)}"):
            new[label] = _as_label(name, layer)
    return patterns.relabelled(new)


class _Header(Struct, frozen=True, forbid_unknown_fields=True):
    layer: Layer


class Unfitted:
    """A layer that has patterns and awaits its first fit. A label decides its own word only."""

    follows = lexicon = None
    examples = 0

    def __init__(
        self, layer: Layer, vocabulary: Vocabulary, records: Sequence[StoredSentence] = ()
    ) -> None:
        self.layer = layer
        self.memory = Memory(records, examples_of(records, vocabulary), vocabulary)
        default = OUTSIDE if layer.kind == "span" else NOTHING
        self._tags = tuple(dict.fromkeys([default, *map(_plainest, self.memory.labels)]))

    def seen_keys(self) -> Keys:
        return self.memory.keys()

    def holds(self, forms: Sequence[str]) -> bool:
        return self.memory.holds(forms)

    def _holding(self, records: Sequence[StoredSentence]) -> Self:
        return type(self)(self.layer, self.memory.vocabulary, records)

    def amend(self, sentences: Sequence[Sentence], tagging: Tagging | None = None) -> Self:
        changes = self.memory.changes(records_of(s.view(self.layer.name) for s in sentences))
        return self._holding(self.memory.amend(changes)[0].records()) if changes else self

    def without(self, keys: Keys, tagging: Tagging) -> Self:
        return self._holding([own for own in self.memory.fitted if not is_among(own, keys)])

    def renamed(self, layer: str, names: Mapping[str, str]) -> Self:
        is_own = layer == self.layer.name
        return self._holding(self.memory.renamed(names).records()) if is_own else self

    def predict(
        self,
        batch: Batch,
        leader: Prediction | None = None,
        *,
        neighbors: int = 0,
        vectors: bool = False,
    ) -> Prediction:
        found = replace(Prediction.blank(batch.offsets), tags=self._tags)
        tags, shares = found.candidates, found.probabilities
        shares[:, 0] = UNMATCHED_CONFIDENCE if self.layer.kind == "span" else 0
        decided_by = np.zeros(len(tags), np.int8)
        for first, forms in zip(batch.offsets.tolist(), batch.given, strict=False):
            for index, label in self.memory.labels_of(forms).items():
                word = first + index
                tags[word, 0], shares[word, 0] = self._tags.index(_plainest(label)), 1
                decided_by[word] = _LABEL
        return replace(
            found,
            uncertainty=uncertainty(shares),
            known=self.memory.seen(batch) > 0,
            vectors=stand_in_vectors(batch, self._tags, tags, shares) if vectors else None,
            decided_by=decided_by,
            neighbors=[()] * len(tags) if neighbors else None,
        )

    def save(self) -> Contents:
        return {"header": {"layer": self.layer}, "records": self.memory.fitted}

    @classmethod
    def load(
        cls, parts: Parts, vocabulary: Vocabulary, lexicon: Lexicon | None, tagging: Tagging
    ) -> Self:
        with parts.checking():
            records = records_of(parts.json("records", list[StoredSentence]))
            return cls(parts.json("header", _Header).layer, vocabulary, records)
