"""The classic engine: overlap or MVDM over named features, weighted by what they tell."""

import copy
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from geiton.engines.base import Examples, Matches, Nearest, Words
from geiton.engines.classic.defaults import features_of
from geiton.engines.classic.model import ClassicModel
from geiton.engines.classic.training import FORM, Training
from geiton.engines.classic.tuning import tune
from geiton.features import extraction
from geiton.runtime.modelfile import Contents, Parts
from geiton.runtime.progress import Progress, portion
from geiton.settings import MAX_FEATURES, Settings
from geiton.settings.classic import ClassicOptions
from geiton.settings.features import Feature

FORMAT = 1
_LEAST_SHARE = 1e-3
"""Every neighbour's tag keeps this much of the vote, since none of them is impossible."""


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """All that a model file needs beside the examples: the memory is rebuilt from those."""

    format: int
    features: Annotated[tuple[Feature, ...], Meta(max_length=3 * MAX_FEATURES)]
    options: ClassicOptions
    """As given, or as cross-validation chose them."""


_Pair = tuple[str, str]


@dataclass(frozen=True)
class _ExampleTable:
    """Each example's form and label, by its number."""

    fitted: list[_Pair]
    fitted_by_form: dict[str, list[int]]
    later: tuple[_Pair, ...] = ()
    removed: frozenset[int] = frozenset()

    @classmethod
    def of(cls, fitted: list[_Pair]) -> Self:
        by_form: dict[str, list[int]] = {}
        for number, (form, _) in enumerate(fitted):
            by_form.setdefault(form, []).append(number)
        return cls(fitted, by_form)

    def __len__(self) -> int:
        return len(self.fitted) + len(self.later)

    def __getitem__(self, number: int) -> _Pair:
        past = number - len(self.fitted)
        return self.fitted[number] if past < 0 else self.later[past]

    def amend(self, added: list[_Pair], removed: list[int]) -> Self:
        return replace(self, later=(*self.later, *added), removed=self.removed.union(removed))

    def examples_of(self, form: str) -> list[int]:
        later = (n for n, (own, _) in enumerate(self.later, len(self.fitted)) if own == form)
        return [n for n in (*self.fitted_by_form.get(form, ()), *later) if n not in self.removed]


class ClassicEngine:
    """Implements `geiton.engines.base.Engine`."""

    def __init__(self, examples: Examples, settings: Settings, recipe: Recipe) -> None:
        self.recipe = recipe
        self.settings = settings
        self._extractor = extraction.Extractor(settings)
        training = Training.of(examples, self._extractor)
        self._fitted = self._model = ClassicModel.learn(
            training, recipe.features, recipe.options, settings.seed
        )
        self._table = _ExampleTable.of(_taught(training.words, training.labelled, examples))

    @classmethod
    def fit(
        cls, examples: Examples, settings: Settings, *, progress: Progress, quick: bool
    ) -> Self:
        sentences = examples.sentences
        options = (
            settings.classic if quick else tune(sentences, settings, portion(progress, 0, 0.9))
        )
        progress(0.9, "storing examples")
        return cls(examples, settings, Recipe(FORMAT, features_of(settings), options))

    def refit(self, examples: Examples, *, progress: Progress) -> Self:
        progress(0, "storing examples")
        return type(self)(examples, self.settings, self.recipe)

    def amend(self, added: Examples, removed: NDArray[np.int64]) -> Self:
        words = self._extractor.words(added.words)
        # Rows are read by the fitted lexicon, so that the order of amendments cannot matter.
        rows = self._fitted.example_rows(words, added)
        come, gone = _taught(words, added.position, added), [self._table[n] for n in removed]
        model = self._model.recount(
            self._extractor.spellings([form for form, _ in come + gone]),
            [tag for _, tag in come + gone],
            [1] * len(come) + [-1] * len(gone),
        )
        new = copy.copy(self)
        new._model = model.amend(rows, added, len(self._table) + np.arange(len(added)), removed)
        new._table = self._table.amend(come, removed.tolist())
        return new

    def for_corpus(self) -> Self:
        return self

    def match(self, sentences: Words, width: int) -> Matches:
        labels, votes, distance = self._model.tag(self._extractor.words(sentences), width)
        shares = votes / np.maximum(votes.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
        scores = np.log(shares + _LEAST_SHARE)
        return Matches(labels, scores.astype(np.float32), distance.astype(np.float32))

    def nearest(self, sentences: Words, count: int) -> Nearest:
        words = self._extractor.words(sentences)
        tags = self._model.tag(words).classes[:, 0]
        examples, distances = self._model.nearest(words, tags, count)
        forms = words.column(FORM)
        for code, form in enumerate(forms.values):
            if self._model.stands_alone(form):  # Its own examples voted, so they are the evidence.
                own, rows = self._table.examples_of(form)[:count], forms.codes == code
                examples[rows] = own + [-1] * (count - len(own))
                distances[rows] = 0
        return Nearest(examples.astype(np.int32), distances.astype(np.float32))

    def vectors(self, sentences: Words) -> None:
        return None

    def save(self) -> Contents:
        return {"recipe": self.recipe}

    @classmethod
    def load(cls, parts: Parts, examples: Examples, settings: Settings) -> Self:
        recipe = parts.json("recipe", Recipe)
        parts.require(recipe.format == FORMAT, f"its classic engine has format {recipe.format}")
        return cls(examples, settings, recipe)


def _taught(
    words: extraction.EncodedWords, places: NDArray[np.int64], examples: Examples
) -> list[_Pair]:
    forms, codes = words.column(FORM)
    pairs = zip(codes[places].tolist(), examples.label.tolist(), strict=True)
    return [(forms[form], examples.labels[label]) for form, label in pairs]
