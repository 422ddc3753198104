"""The classic engine: overlap or MVDM over named features, weighted by what they say of the tag.

This module holds the engine, and the cross-validation that tunes it. `model` is the tagger inside,
`distances` learns the weights and the distances between values, and `table` applies the same method
to any table.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any, Self

import numpy as np
from more_itertools import chunked, map_reduce
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from geiton.document import Sentence
from geiton.engines.base import Examples, Matches, Nearest, Voters
from geiton.engines.classic.model import FORM, ClassicModel, Training
from geiton.features import EncodedWords, Extractor, added_features
from geiton.labels import agree, is_whole
from geiton.modelfile import Contents, Parts
from geiton.progress import Progress, portion
from geiton.settings import MAX_FEATURES, MAX_VOTERS, ClassicOptions, Settings
from geiton.settings.features import Feature
from geiton.vocabulary import MAX_FORMS, Words

DEFAULT_FEATURES = (
    Feature("ambitag"),
    Feature("tag", -1),
    Feature("tag", -2),
    Feature("ambitag", 1),
    Feature("ambitag", 2, only="known"),
    Feature("ending", size=2, only="known"),
    Feature("ending", 1, size=2, only="known"),
    Feature("capital", only="known"),
    *(Feature("ambitag", size=size, only="unknown") for size in (1, 3, 4, 6)),
    Feature("beginning", size=1, only="unknown"),
    Feature("shape", only="unknown"),
)
"""Used for any language, unless the settings give `features`."""
_LEAST_SHARE = 1e-3
"""Every neighbour's tag keeps this much of the vote, since none of them is impossible."""

MOST_SCORED_WORDS = 9_000
_RUNS = 60
"""Cross-validation cuts a corpus into about so many runs of sentences."""
_K = ("k", (1, 3, 5, 7, 9, 15, 25))
_CHOICES: dict[str, tuple[tuple[str, tuple[Any, ...]], ...]] = {
    "none": (),
    "k": (_K,),
    "all": (
        ("metric", ("overlap", "mvdm")),
        ("weights", ("none", "information_gain", "gain_ratio")),
        ("votes", ("majority", "inverse", "linear", "exponential")),
        _K,
    ),
}

_FormAndLabel = tuple[str, str]


def features_of(settings: Settings) -> tuple[Feature, ...]:
    """List all the features that the classic engine uses under these settings."""
    own = DEFAULT_FEATURES if settings.features is None else settings.features
    return tuple(dict.fromkeys([*own, *added_features(settings)]))


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """All that a model file needs beside the examples: the memory is rebuilt from those."""

    features: Annotated[tuple[Feature, ...], Meta(max_length=3 * MAX_FEATURES)]
    options: ClassicOptions
    """As given, or as cross-validation chose them."""


class ClassicEngine:
    """Implements `geiton.engines.base.Engine`."""

    def __init__(self, examples: Examples, settings: Settings, recipe: Recipe) -> None:
        self.recipe = recipe
        self.settings = settings
        self._extractor = Extractor(settings)
        training = Training.of(examples, self._extractor)
        self._fitted = self._model = ClassicModel.learn(
            training, recipe.features, recipe.options, settings.seed
        )
        self._table = _ExampleTable.of(
            _forms_and_labels(training.words, training.labelled, examples)
        )
        self._form_voters = _form_voters(self._table, examples.labels, recipe.options.k)

    @classmethod
    def fit(
        cls, examples: Examples, settings: Settings, *, progress: Progress, quick: bool
    ) -> Self:
        options = settings.classic
        if not quick:
            options = tune(examples.sentences, settings, portion(progress, 0, 0.9))
        progress(0.9, "storing examples")
        return cls(examples, settings, Recipe(features_of(settings), options))

    def refit(self, examples: Examples, *, progress: Progress) -> Self:
        progress(0, "storing examples")
        return type(self)(examples, self.settings, self.recipe)

    def amend(self, added: Examples, removed: NDArray[np.int64]) -> Self:
        words = self._extractor.words(added.words)
        # Rows are read by the fitted lexicon, so that the order of amendments cannot matter.
        rows = self._fitted.example_rows(words, added)
        gained, lost = (
            _forms_and_labels(words, added.position, added),
            [self._table[n] for n in removed],
        )
        model = self._model.recount(
            self._extractor.spellings([form for form, _ in gained + lost]),
            [tag for _, tag in gained + lost],
            [1] * len(gained) + [-1] * len(lost),
        )
        new = copy.copy(self)
        new._model = model.amend(rows, added, len(self._table) + np.arange(len(added)), removed)
        new._table = self._table.amend(gained, removed.tolist())
        new._form_voters = _form_voters(new._table, added.labels, self.recipe.options.k)
        return new

    def subset(self, examples: Examples, kept: NDArray[np.int64]) -> Self:
        return type(self)(examples, self.settings, self.recipe)

    def for_corpus(self) -> Self:
        return self

    def match(self, sentences: Words, width: int) -> Matches:
        words = self._extractor.words(sentences)
        voters = Voters.none(len(words), MAX_VOTERS)
        labels, votes, distance = self._model.tag(words, width, voters)
        if len(unsearched := np.flatnonzero(voters.examples[:, 0] < 0)):
            forms, codes = words.column(FORM)
            distinct, inverse = np.unique_inverse(codes[unsearched])
            own = np.stack([self._form_voters(forms[code]) for code in distinct.tolist()], axis=1)
            examples, voter_labels, sizes = own[:, inverse]
            voters.examples[unsearched], voters.labels[unsearched] = examples, voter_labels
            voters.stands_for[unsearched] = sizes
            voters.votes[unsearched] = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1)
        shares = votes / np.maximum(votes.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
        scores = np.log(shares + _LEAST_SHARE)
        return Matches(labels, scores.astype(np.float32), distance.astype(np.float32), voters)

    def nearest(self, sentences: Words, count: int) -> Nearest:
        words = self._extractor.words(sentences)
        tags = self._model.tag(words).classes[:, 0]
        examples, distances = self._model.nearest(words, tags, count)
        return Nearest(examples.astype(np.int32), distances.astype(np.float32))

    def vectors(self, sentences: Words) -> None:
        return None

    def save(self) -> Contents:
        return {"recipe": self.recipe}

    @classmethod
    def load(cls, parts: Parts, examples: Examples, settings: Settings) -> Self:
        recipe = parts.json("recipe", Recipe)
        return cls(examples, settings, recipe)


def _forms_and_labels(
    words: EncodedWords, places: NDArray[np.int64], examples: Examples
) -> list[_FormAndLabel]:
    forms, codes = words.column(FORM)
    pairs = zip(codes[places].tolist(), examples.label.tolist(), strict=True)
    return [(forms[form], examples.labels[label]) for form, label in pairs]


@dataclass(frozen=True)
class _ExampleTable:
    """Each example's form and label, by its number."""

    fitted: list[_FormAndLabel]
    fitted_by_form: dict[str, list[int]]
    later: tuple[_FormAndLabel, ...] = ()
    removed: frozenset[int] = frozenset()

    @classmethod
    def of(cls, fitted: list[_FormAndLabel]) -> Self:
        return cls(fitted, _by_form(fitted, 0))

    def __len__(self) -> int:
        return len(self.fitted) + len(self.later)

    def __getitem__(self, number: int) -> _FormAndLabel:
        past = number - len(self.fitted)
        return self.fitted[number] if past < 0 else self.later[past]

    def amend(self, added: list[_FormAndLabel], removed: list[int]) -> Self:
        return replace(self, later=(*self.later, *added), removed=self.removed.union(removed))

    def examples_of(self, form: str) -> list[int]:
        numbers = (*self.fitted_by_form.get(form, ()), *self._later_by_form.get(form, ()))
        return [number for number in numbers if number not in self.removed]

    @cached_property
    def _later_by_form(self) -> dict[str, list[int]]:
        return _by_form(self.later, len(self.fitted))


def _by_form(pairs: Iterable[_FormAndLabel], first: int) -> dict[str, list[int]]:
    by_form: dict[str, list[int]] = {}
    for number, (form, _) in enumerate(pairs, first):
        by_form.setdefault(form, []).append(number)
    return by_form


def _form_voters(
    table: _ExampleTable, labels: Sequence[str], k: int
) -> Callable[[str], NDArray[np.int32]]:
    """Make a cache of the voters for forms that are tagged without a search: their own examples.

    A form gets (3, MAX_VOTERS): example numbers, labels, and how many examples each stands for.
    All its examples vote alike; about k are listed, and the rest are divided among those.
    """

    def listed(form: str) -> NDArray[np.int32]:
        by_label: dict[str, list[int]] = {}
        for number in table.examples_of(form):
            by_label.setdefault(table[number][1], []).append(number)
        each = max(min(k, MAX_VOTERS) // max(len(by_label), 1), 1)
        commonest = sorted(by_label.items(), key=lambda item: (-len(item[1]), item[0]))
        rows = [
            (number, labels.index(label), len(numbers[rank::each]))
            for label, numbers in commonest
            for rank, number in enumerate(numbers[:each])
        ]
        return np.array([*rows, *[(-1, -1, 0)] * MAX_VOTERS][:MAX_VOTERS], np.int32).T

    return lru_cache(MAX_FORMS)(listed)


@dataclass(frozen=True)
class Fold:
    """Sentences to learn from, and others to score on."""

    training: Training
    held_out: Examples
    words: EncodedWords
    """The held-out sentences' words, labelled or not."""


class Folds:
    """Cross-validation by sentence. With fewer than two distinct sentences, there are no folds.

    Results have one entry per scored word, fold after fold. Each fold learns from all the
    others, but in a large corpus only enough are scored to reach `MOST_SCORED_WORDS`.
    """

    def __init__(self, sentences: Sequence[Sentence], settings: Settings, count: int) -> None:
        self.settings = settings
        labelled = [sentence for sentence in sentences if sentence.labelled]
        self.names = Examples.of(labelled).labels
        runs = shuffled_runs(labelled, settings.seed)
        parts = [list(chain(*runs[part::count])) for part in range(min(count, len(runs)))]
        extractor = Extractor(settings)
        self.folds: list[Fold] = []
        if len(parts) < 2:
            return
        for part in parts:
            if sum(len(fold.held_out) for fold in self.folds) >= MOST_SCORED_WORDS:
                break
            others = [sentence for other in parts if other is not part for sentence in other]
            held_out = Examples.of(first_words(part, MOST_SCORED_WORDS // 2), self.names)
            training = Training.of(Examples.of(others, self.names), extractor)
            self.folds.append(Fold(training, held_out, extractor.words(held_out.words)))

    @cached_property
    def gold(self) -> NDArray[np.int32]:
        """(scored words,): their labels, as indices into `names`."""
        return np.concatenate([np.zeros(0, np.int32), *(f.held_out.label for f in self.folds)])

    def model(
        self, fold: Fold, features: Sequence[Feature], options: ClassicOptions
    ) -> ClassicModel:
        """Learn from the sentences outside a fold."""
        return ClassicModel.learn(fold.training, features, options, self.settings.seed)

    def predict(self, features: Sequence[Feature], options: ClassicOptions) -> NDArray[np.int32]:
        """Tag every scored word with a model that has not seen its sentence."""
        tags = (
            self.model(fold, features, options).tag(fold.words).classes[fold.held_out.position, 0]
            for fold in self.folds
        )
        return np.concatenate([np.zeros(0, np.int32), *tags])

    def right(
        self, predicted: NDArray[np.int32], gold: NDArray[np.int32] | None = None
    ) -> NDArray[np.bool_]:
        """Mark the predicted tags that agree with the label in every attribute that both give."""
        gold = self.gold if gold is None else gold
        right: NDArray[np.bool_] = predicted == gold
        if self._has_partial_labels:
            for word in np.flatnonzero(~right):
                right[word] = agree(self.names[gold[word]], self.names[predicted[word]])
        return right

    @cached_property
    def _has_partial_labels(self) -> bool:
        return not all(map(is_whole, self.names))


def shuffled_runs(sentences: Sequence[Sentence], seed: int) -> list[list[Sentence]]:
    """Cut a corpus into runs of sentences, in a random order.

    Sentences of one document share their rare words, and copies share all: held out apart from
    each other, they would make unknown words seem fewer than they are.
    """
    copies = map_reduce(sentences, attrgetter("forms")).values()
    runs = [list(chain(*run)) for run in chunked(copies, len(copies) // _RUNS + 1)]
    return [runs[number] for number in np.random.default_rng(seed).permutation(len(runs))]


def first_words(sentences: Sequence[Sentence], limit: int) -> Sequence[Sentence]:
    """Take sentences until they hold so many labelled words."""
    so_far = np.cumsum([sentence.labelled for sentence in sentences])
    return sentences[: int(np.searchsorted(so_far, limit)) + 1]


def tune(sentences: Sequence[Sentence], settings: Settings, progress: Progress) -> ClassicOptions:
    """Choose k, or all of the method, by cross-validation, as `settings.classic.tune` asks.

    Options are tried one after another, and a given value stays unless another is strictly better.
    """
    best = settings.classic
    trials = [(name, value) for name, values in _CHOICES[best.tune] for value in values]
    if not trials:
        return best
    folds, features = Folds(sentences, settings, best.folds), features_of(settings)
    most = folds.right(folds.predict(features, best)).sum()
    for done, (name, value) in enumerate(trials):
        progress(done / len(trials), "cross-validating")
        options = structs.replace(best, **{name: value})
        if options == best:
            continue
        right = folds.right(folds.predict(features, options)).sum()
        if right > most:
            best, most = options, right
    return best
